"""Sorting and paging, for every list: the only reader of `?ordering=`, `?page_size=` and `?cursor=`.

A queryset is paged by keyset, so that the thousandth page costs what the first does:

    page = paginate(Task.objects.all(), request.GET, 50, Sort.named("-exit_code", ["id", "exit_code"]))

Anything else that can be sliced is taken to be in order already, and is paged by offset:

    page = paginate(report.periods, request.GET, 50)

Either way, `page.rows` is shown and `page.next_cursor` goes into the link to the next page.
"""

import base64
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Generic, Protocol, TypeVar

import msgspec
from django.core.exceptions import ValidationError
from django.db.models import Q, QuerySet

from dashboard.base.words import listed

MAX_PAGE_SIZE = 1000
# Well within SQLite's limit on a query's parameters.
_MAX_MERGED = 10_000

Row = TypeVar("Row")
Row_co = TypeVar("Row_co", covariant=True)


class BadQuery(Exception):
    """A request for a list that cannot be answered. The message says which parameter is at fault, and why."""


class Sliceable(Protocol[Row_co]):
    """A list, or an object that works out only the rows that are asked of it."""

    def __getitem__(self, part: slice, /) -> Sequence[Row_co]: ...


@dataclass(frozen=True)
class Page(Generic[Row]):
    rows: list[Row]
    next_cursor: str | None


@dataclass(frozen=True)
class Sort:
    """An order by one column, then by a tie-breaker and the primary key. Rows without a value come last."""

    column: str
    descending: bool = False
    tie_breaker: str = "pk"
    # Divides the rows into groups, such as accounts, where an index has the order only within each.
    merging: tuple[Q, ...] = ()

    @classmethod
    def named(cls, ordering: str, orderings: Collection[str]) -> "Sort":
        """Parse `?ordering=`, where a leading minus means descending.

        `orderings` holds the names allowed, or maps each to its column, or to a column and its tie-breaker.
        """
        name = ordering.removeprefix("-")
        if name not in orderings:
            raise BadQuery(f"ordering: {ordering!r} is not one of {listed(list(orderings), 'or')}.")
        found = orderings[name] if isinstance(orderings, Mapping) else name
        column, tie_breaker = (found, "pk") if isinstance(found, str) else found
        return cls(column, ordering.startswith("-"), tie_breaker)

    @property
    def columns(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys((self.column, self.tie_breaker, "pk")))


def paginate(
    rows: QuerySet[Any, Row] | Sliceable[Row], query: Mapping[str, Any], default_size: int, sort: Sort | None = None
) -> Page[Row]:
    """Return the page that a request's `page_size` and `cursor` ask for."""
    size = query.get("page_size") or str(default_size)
    if not (size.isdecimal() and len(size) < 9 and 1 <= int(size) <= MAX_PAGE_SIZE):
        raise BadQuery(f"page_size: give a whole number from 1 to {MAX_PAGE_SIZE}.")
    return page_of(rows, sort, int(size), query.get("cursor"))


def page_of(
    rows: QuerySet[Any, Row] | Sliceable[Row], sort: Sort | None, size: int, cursor: str | None = None
) -> Page[Row]:
    """Return the page that starts at `cursor`. Only a queryset is put in the order of `sort`."""
    try:
        if sort and isinstance(rows, QuerySet):
            return _page_by_keyset(rows, sort, size, cursor)
        start = _offset(cursor)
    except (ValidationError, ValueError, TypeError, OverflowError) as error:
        if not cursor:
            raise
        raise BadQuery("cursor: this is not a place in this list. Start again from the first page.") from error
    found = list(rows[start : start + size + 1])
    return Page(found[:size], str(start + size) if len(found) > size else None)


def every_page(rows: QuerySet[Any, Row] | Sequence[Row], sort: Sort | None) -> Iterator[list[Row]]:
    """Yield the whole list a page at a time, holding neither all of it nor a transaction."""
    page = page_of(rows, sort, MAX_PAGE_SIZE)
    yield page.rows
    while page.next_cursor:
        page = page_of(rows, sort, MAX_PAGE_SIZE, page.next_cursor)
        yield page.rows


def _offset(cursor: str | None) -> int:
    if cursor and not (cursor.isascii() and cursor.isdecimal() and len(cursor) < 10):
        raise ValueError(cursor)
    return int(cursor or 0)


def _page_by_keyset(rows: QuerySet[Any, Row], sort: Sort, size: int, cursor: str | None) -> Page[Row]:
    found: list[Row] = []
    for part in _parts_after(rows, sort, _decode(cursor, sort)):
        found += _first(part, size + 1 - len(found), sort.merging)
        if len(found) > size:
            last = [getattr(found[size - 1], column) for column in sort.columns]
            return Page(found[:size], base64.urlsafe_b64encode(msgspec.json.encode(last)).decode())
    return Page(found, None)


def _first(rows: QuerySet[Any, Row], number: int, groups: tuple[Q, ...]) -> list[Row]:
    """Take the first rows. With groups, only the first of each are sorted, by the database for its collation's sake."""
    if len(groups) < 2:
        return list(rows[:number])
    pks: list[Any] = []
    for group in groups:
        # The group's condition comes first, or SQLite may go by a wider one on the same column, and sort.
        pks += (rows.model._default_manager.filter(group) & rows).values_list("pk", flat=True)[:number]
        if len(pks) > _MAX_MERGED:
            pks = list(rows.filter(pk__in=pks).values_list("pk", flat=True)[:number])
    return list(rows.filter(pk__in=pks)[:number])


def _decode(cursor: str | None, sort: Sort) -> dict[str, Any] | None:
    if not cursor:
        return None
    values = msgspec.json.decode(base64.urlsafe_b64decode(cursor), type=list[str | int | float | bool | None])
    return dict(zip(sort.columns, values, strict=True))


def _parts_after(rows: QuerySet[Any, Row], sort: Sort, last: dict[str, Any] | None) -> Iterator[QuerySet[Any, Row]]:
    """Yield what follows the last row, as ranges that an index can each serve. One query with ORs would scan."""
    sign, beyond = ("-", "lt") if sort.descending else ("", "gt")
    rest = [sign + column for column in sort.columns[1:]]
    ordered = rows.order_by(sign + sort.column, *rest)
    valued = ordered.filter(**{f"{sort.column}__isnull": False})
    if last is None:
        yield valued
    else:
        if ties := _after_ties(sort.columns[1:], beyond, last):
            yield rows.filter(ties, **{sort.column: last[sort.column]}).order_by(*rest)
        if last[sort.column] is None:
            return
        yield valued.filter(**{f"{sort.column}__{beyond}": last[sort.column]})
    if any(field.name == sort.column and field.null for field in rows.model._meta.fields):
        yield rows.filter(**{sort.column: None}).order_by(*rest)


def _after_ties(columns: tuple[str, ...], beyond: str, last: dict[str, Any]) -> Q:
    if not columns:
        return Q()
    first, value = columns[0], last[columns[0]]
    past = Q(**{f"{first}__{beyond}": value})
    if len(columns) == 1:
        return past
    return Q(**{f"{first}__{beyond}e": value}) & (past | _after_ties(columns[1:], beyond, last))
