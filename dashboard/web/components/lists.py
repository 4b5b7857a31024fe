"""A list page: search, quick filters, a sortable table, paging and export."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from django.http import HttpRequest
from django.http.response import HttpResponseBase

from dashboard.access.roles import Access, access_of
from dashboard.base.filters import COMMON_PARAMETERS, PAGING_PARAMETERS, BaseFilterSet
from dashboard.base.paging import BadQuery, every_page, paginate
from dashboard.base.queries import without
from dashboard.web.components.export import csv_response
from dashboard.web.components.frame import show
from dashboard.web.components.queries import corrections
from dashboard.web.components.tables import Column, table

ROWS_ON_A_PAGE = 50


@dataclass(frozen=True, kw_only=True)
class ListPage:
    noun: str
    filterset_class: type[BaseFilterSet]
    columns: Sequence[Column[Any]]
    # A label and the filters that it stands for.
    shortcuts: Mapping[str, Mapping[str, str]] = field(default_factory=dict)
    # Filters that the template has controls for. Shortcuts leave them as they are.
    controlled: Sequence[str] = ()
    # Query parameters that the view reads itself. They choose the page, not its rows.
    view_parameters: Sequence[str] = ()
    template: str = "lists/page.html"
    # The export's name, if not the noun's plural.
    csv_name: str = ""
    # Loads, for a page of rows at once, what their cells and CSV lines need.
    prepare: Callable[[Access, Sequence[Any]], None] | None = None


def list_page(
    request: HttpRequest,
    page: ListPage,
    rows: Any,
    context: dict[str, Any],
    *,
    exported: Callable[[Any], Mapping[str, Any]],
    **frame: Any,
) -> HttpResponseBase:
    """Render a page of the rows, or export them all.

    `rows` is whatever the page's filter set takes. `exported` gives a row's CSV line. `frame` goes to `show`.
    """
    query = request.GET
    filterset = page.filterset_class(without(query, "gone", *page.view_parameters), rows)
    given = {name: value for name, value in filterset.data.items() if value and name not in COMMON_PARAMETERS}
    chosen = {name: value for name, value in given.items() if name not in ("search", *page.controlled)}

    def url(**changes: str | None) -> str:
        changed = without(query, "cursor", *changes)
        changed.update({name: value for name, value in changes.items() if value})
        return f"{request.path}?{changed.urlencode(safe=',')}".removesuffix("?")

    def prepared(part: list[Any]) -> list[Any]:
        if page.prepare:
            page.prepare(access_of(request), part)
        return part

    shortcuts = [
        {"label": label, "url": url(**dict.fromkeys(chosen) | dict(filters)), "current": filters == chosen}
        for label, filters in {"All": {}, **page.shortcuts}.items()
    ]
    shown: dict[str, Any] = {
        "noun": page.noun,
        "search": query.get("search", ""),
        "kept": [(name, value) for name, value in query.items() if name not in ("search", "cursor")],
        "shortcuts": shortcuts,
        "other_filters": [
            {"label": f"{name.replace('_', ' ')}: {value}", "url": url(**{name: None})}
            for name, value in chosen.items()
            if not any(shortcut["current"] for shortcut in shortcuts)
        ],
        "filtered": bool(given),
        "unfiltered_url": url(**dict.fromkeys([*given, *PAGING_PARAMETERS])),
        "export_url": url(format="csv"),
        "first_url": url() if query.get("cursor") else None,
    }
    try:
        if query.get("format") == "csv":
            parts = every_page(filterset.matches(), filterset.sort)
            lines = (exported(row) for part in parts for row in prepared(part))
            return csv_response(page.csv_name or f"{page.noun}s", lines)
        found = paginate(filterset.matches(), query, ROWS_ON_A_PAGE, filterset.sort)
    except BadQuery as error:
        shown |= {"error": str(error), "corrections": corrections(request, error), "other_filters": []}
        return show(request, page.template, context | {"list": shown}, status=400, **frame)
    shown["rows"] = prepared(found.rows)
    shown["next_url"] = found.next_cursor and url(cursor=found.next_cursor)
    shown["table"] = table(
        page.columns, found.rows, ordering=filterset.ordering, sort_url=lambda name: url(ordering=name)
    )
    return show(request, page.template, context | {"list": shown}, **frame)
