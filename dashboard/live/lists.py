"""Lists outside the mirror. Azure neither sorts nor searches, so each is read whole and that is done here."""

import re
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from django.utils import timezone
from django_filters import CharFilter

from dashboard.access.models import Role
from dashboard.access.roles import Access
from dashboard.accounts.models import Account
from dashboard.base.filters import AnyOf, BaseFilterSet
from dashboard.batch import BatchClient
from dashboard.live.reads import cached_read, read_all
from dashboard.mirror.items import snake_cased
from dashboard.mirror.models import Resource
from dashboard.mirror.parse import Object
from dashboard.mirror.redact import redacted


class LiveItem(dict[str, Any]):
    """An item as the API gives it. A field that Azure left out reads as None."""

    def __missing__(self, name: str) -> None:
        return None

    @property
    def pk(self) -> str:
        """A key that tells a table's rows apart, in characters that need no escaping."""
        return str(self["id"]).encode(errors="replace").hex()


class LiveFilterSet(BaseFilterSet):
    """A filter set for rows in memory. Unless it is asked for an order, they stay in the one that they came in."""

    default_ordering = ""

    def __init__(self, data: Mapping[str, Any], rows: list[LiveItem]) -> None:
        self.data, self.rows, self.filters = data, rows, self.base_filters

    def matches(self) -> list[LiveItem]:  # type: ignore[override]
        self.check_parameters()
        rows = self.rows
        for name in self.filters.keys() & self.data.keys() - {"search"}:
            wanted = set(AnyOf.values(self.data[name]))
            rows = [row for row in rows if str(row[name]).lower() in wanted]
        if text := self.data.get("search", "").lower():
            rows = [row for row in rows if any(text in str(row[name] or "").lower() for name in self.searched)]
        if not (sort := self.sort):
            return rows
        valued = [row for row in rows if row[sort.column] is not None]
        valued.sort(key=lambda row: natural_key(row[sort.column]), reverse=sort.descending)
        return valued + [row for row in rows if row[sort.column] is None]


@dataclass(frozen=True, kw_only=True, eq=False)
class LiveList:
    """The one declaration behind a list's page, panel, export and API twin."""

    noun: str
    # An item's name in the API's schema, where that is not the noun.
    schema_name: str = ""
    owner: type[Account] | type[Resource]
    # Below the owner's path.
    path: str
    # Takes the owner and who is asking. Returns the rows, those that need attention first.
    read: Callable[[Any, Access], list[LiveItem]]
    # What every row has, and a CSV line holds. Rows can be sorted by those that are not lists or objects.
    fields: Mapping[str, type]
    searched: tuple[str, ...] = ("id",)
    filters: tuple[str, ...] = ()

    @cached_property
    def filterset_class(self) -> type[LiveFilterSet]:
        members = {
            "search": CharFilter(help_text=f"Part of: {', '.join(self.searched)}."),
            **{name: AnyOf(help_text="Values separated by commas.") for name in self.filters},
            "searched": self.searched,
            "orderings": [name for name, kind in self.fields.items() if kind not in (list, dict)],
        }
        return type("LiveFilterSet", (LiveFilterSet,), members)


def natural_key(value: Any) -> Any:
    """Return a sort key that puts frame2 before frame10."""
    if not isinstance(value, str):
        return value
    return re.sub(r"[0-9]+", lambda digits: digits[0].zfill(20), value.lower())


def live_items(items: Iterable[Object]) -> list[LiveItem]:
    """Stamp these items as read just now."""
    now = timezone.now()
    return [LiveItem(item, synced_at=now) for item in items]


def read_redacted(
    owner: Resource, what: str, read: Callable[[BatchClient], Iterable[Object]], access: Access
) -> list[LiveItem]:
    """Read Azure's items as this person may see them. Viewers and operators share one read, and no secret is held."""

    def both(client: BatchClient) -> list[list[LiveItem]]:
        items = read_all(iter(read(client)))
        return [live_items(snake_cased(redacted(item, operator=role)) for item in items) for role in (False, True)]

    return cached_read(owner.account, (what,), both)[access.has(Role.OPERATOR, owner)]
