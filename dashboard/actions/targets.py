"""What an action is aimed at: a resource or, where it makes one, the account."""

from typing import Any

from dashboard.accounts.models import Account
from dashboard.mirror.lookup import route
from dashboard.mirror.models import Resource

AnyTarget = Account | Resource


def account_of(target: AnyTarget) -> Account:
    account: Account = target if isinstance(target, Account) else target.account
    return account


def team_of(target: AnyTarget) -> int | None:
    return None if isinstance(target, Account) else target.team_id


def subject_of(target: AnyTarget) -> str:
    return "" if isinstance(target, Account) else target.subject


def route_of(kind: type) -> str:
    """Return the Django route of the target's page, and of its API twin."""
    return "accounts/<str:account>/" + (f"{route(kind)}/" if issubclass(kind, Resource) else "")


def joined(*parts: str) -> str:
    return "/".join(filter(None, parts))


def deleted(target: Any) -> Resource | None:
    """Return the target or its job, if that is gone."""
    return next((row for row in (getattr(target, "job", None), target) if getattr(row, "gone_at", None)), None)
