"""What an incident offers to do. It is stored with the incident, and a page turns it into a button."""

from collections.abc import Iterable
from itertools import islice
from typing import Any

import msgspec

from dashboard.mirror.models import Resource

MAX_TARGETS = 1000


class Remedy(msgspec.Struct, frozen=True, omit_defaults=True):
    label: str
    # An action's name, or empty for a link.
    action: str = ""
    # The target or, with `filters`, the parent of the targets. Empty for the account.
    subject: str = ""
    values: dict[str, Any] = {}
    filters: dict[str, str] = {}
    # The targets' rows, where no filter describes them.
    targets: list[int] = []
    url: str = ""
    # Still worth doing once the incident has resolved.
    afterwards: bool = False


def act(label: str, action: str, target: Resource, **values: Any) -> Remedy:
    return Remedy(label, action, target.subject, values)


def act_on_all(label: str, action: str, parent: Resource, *, afterwards: bool = False, **filters: str) -> Remedy:
    return Remedy(label, action, parent.subject, filters=filters, afterwards=afterwards)


def act_on_each(label: str, action: str, pks: Iterable[int], **values: Any) -> Remedy:
    return Remedy(label, action, values=values, targets=list(islice(pks, MAX_TARGETS)))


def link_to(label: str, url: str) -> Remedy:
    return Remedy(label, url=url)
