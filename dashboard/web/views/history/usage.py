"""Usage and waste: by pool, by job, and by day or month."""

from collections.abc import Callable, Sequence
from functools import wraps
from typing import Any

from django.http import HttpRequest, HttpResponse
from django.http.response import HttpResponseBase
from django.urls import reverse
from django.utils.safestring import SafeString

from dashboard.access.roles import access_of
from dashboard.base import words
from dashboard.base.paging import BadQuery, Sliceable, page_of
from dashboard.base.urls import reverse_cached
from dashboard.history import serializers
from dashboard.history.charges.past import is_being_charged
from dashboard.history.figures import percent
from dashboard.history.periods import Grain
from dashboard.history.ranking import DEFAULT_ORDERINGS, Ranking
from dashboard.history.scope import GRAINS, PRESETS, Scope, scope_in
from dashboard.history.usage import Usage, UsageReport
from dashboard.history.uses import ALL, USES, WASTED, Use
from dashboard.mirror.models import Job, Pool
from dashboard.web.components.amounts import cost, hours, use_bar
from dashboard.web.components.charts import Series, bar_chart
from dashboard.web.components.export import csv_response
from dashboard.web.components.frame import Link, Shows, show
from dashboard.web.components.links import chips, here_with
from dashboard.web.components.lists import ROWS_ON_A_PAGE
from dashboard.web.components.markup import NOTHING, html, link, name_link, number, with_note
from dashboard.web.components.queries import View
from dashboard.web.components.tables import Column, table

_TABS = {"Pools": "usage-pools", "Jobs": "usage-jobs", "By day and month": "usage-periods"}
_SHARED = ("range", "from", "to", "account", "pool", "team")


def usage_frame(request: HttpRequest) -> dict[str, Any]:
    """Build the title, crumbs and tabs. The tabs keep the days and accounts that were chosen."""
    own = [name for name in request.GET if name not in _SHARED]
    tabs = [Link(label, here_with(request, *own, path=reverse(route))) for label, route in _TABS.items()]
    tabs.append(Link("Chargeback", here_with(request, *own, "pool", path=reverse("chargeback"))))
    tabs += [Link("Budgets", reverse("budget-list")), Link("Prices", reverse("price-list"))]
    return {"title": "Usage and cost", "crumbs": [Link("Usage and cost", reverse("usage-pools"))], "tabs": tabs}


def _reporting(view: Callable[[HttpRequest, UsageReport], HttpResponseBase]) -> View:
    @wraps(view)
    def checked(request: HttpRequest) -> HttpResponseBase:
        try:
            return view(request, UsageReport(scope_in(request.GET, access_of(request))))
        except BadQuery as error:
            return show_report(request, None, {"error": str(error)}, status=400)

    return checked


@_reporting
def by_pool(request: HttpRequest, report: UsageReport) -> HttpResponseBase:
    rows = Ranking.from_query(report, Pool, request.GET)
    if request.GET.get("format") == "csv":
        return csv_response("pool usage", serializers.PoolUsageSerializer.stream(rows))
    heading = "Pools, by waste" if rows.ordering == DEFAULT_ORDERINGS[Pool] else "Pools"
    shown = table_page(request, heading, _pool_columns(report), rows, rows.ordering)
    return show_report(request, report.scope, _overview(report) | shown)


@_reporting
def by_job(request: HttpRequest, report: UsageReport) -> HttpResponseBase:
    rows = Ranking.from_query(report, Job, request.GET)
    if request.GET.get("format") == "csv":
        return csv_response("job usage", serializers.JobUsageSerializer.stream(rows))
    shown = table_page(request, "Jobs", _job_columns(report), rows, rows.ordering)
    return show_report(request, report.scope, shown | {"of_jobs": True})


@_reporting
def by_period(request: HttpRequest, report: UsageReport) -> HttpResponseBase:
    by = report.scope.grain.name.lower()
    if request.GET.get("split", "pool") != "pool":
        raise BadQuery("split: its only value is pool.")
    if request.GET.get("format") == "csv":
        if "split" in request.GET:
            split = report.pool_periods(Ranking(report, Pool, "slot_hours").pks())
            return csv_response(f"pool usage by {by}", serializers.PoolPeriodUsageSerializer.stream(split))
        return csv_response(f"usage by {by}", serializers.PeriodUsageSerializer.stream(report.periods))
    shown = table_page(request, f"By {by}", _period_columns(report), report.periods[::-1])
    shown["split_csv"] = here_with(request, format="csv", split="pool")
    shown["grains"] = chips(request, "by", {name: f"{name.title()}s" for name in GRAINS}, by)
    return show_report(request, report.scope, _overview(report) | shown)


def show_report(
    request: HttpRequest,
    scope: Scope | None,
    context: dict[str, Any],
    template: str = "history/usage.html",
    *,
    status: int = 200,
) -> HttpResponse:
    """Show a report under its choice of days and account. It has no scope if that choice was refused."""
    query, of_teams = request.GET, scope and not all(map(scope.access.sees_all_of, scope.accounts))
    picker = {
        "type": "date",
        "from": scope and scope.first.isoformat(),
        "to": scope and scope.last.isoformat(),
        "choices": chips(request, "range", PRESETS, scope.preset if scope else "", "from", "to"),
    }
    names = {"": "All accounts"} | {account.name: account.name for account in access_of(request).accounts}
    frame = usage_frame(request) | {
        "picker": picker,
        "hidden_fields": {name: query.get(name) for name in ("account", "pool", "by", "ordering", "split", "team")},
        "of_teams": of_teams,
        "provisional": scope and of_teams and is_being_charged(scope.accounts),
        "account_choices": len(names) > 2 and chips(request, "account", names, query.get("account", ""), "pool"),
        "all_pools_url": here_with(request, "pool"),
    }
    return show(request, template, frame | context, shows=Shows.MIRROR, live=False, status=status)


def table_page(
    request: HttpRequest, heading: str, columns: Sequence[Column[Any]], rows: Sliceable[Any], ordering: str = ""
) -> dict[str, Any]:
    """Build a page of the table. Only a ranking has an `ordering`, and can be sorted and searched."""
    page = page_of(rows, None, ROWS_ON_A_PAGE, request.GET.get("cursor"))
    sort_url = (lambda by: here_with(request, ordering=by)) if ordering else None
    return {
        "heading": heading,
        "table": page.rows and table(columns, page.rows, ordering=ordering, sort_url=sort_url),
        "searchable": bool(ordering),
        "csv": here_with(request, format="csv"),
        "next_url": page.next_cursor and here_with(request, cursor=page.next_cursor),
        "first_url": request.GET.get("cursor") and here_with(request),
    }


def _overview(report: UsageReport) -> dict[str, Any]:
    total, currency = report.total, report.prices.currency
    if not total.sums:
        return {}
    whole = total.hours() or 1
    return {
        "total": {
            "cost": cost(total, ALL, currency),
            "waste": cost(total, WASTED, currency),
            "hours": hours(total.hours()),
            "spot": f"{total.hours_of('spot') / whole:.0%}",
            "wasted_hours": hours(total.hours(WASTED)),
            "wasted_share": f"{total.hours(WASTED) / whole:.0%}",
            "observed": percent(total.observed),
        },
        "unpriced_pools": Ranking(report, Pool).count_unpriced() if total.unpriced else 0,
        "charts": _charts(report),
    }


def _charts(report: UsageReport) -> list[SafeString]:
    periods, grain = report.periods, report.scope.grain
    labels = [period_name(usage, grain, year=grain is Grain.MONTH) for usage in periods]
    observed = [usage.observed if usage.expected or usage.sums else None for usage in periods]

    def chart(unit: str, value: Callable[[Usage, tuple[str, ...]], float]) -> SafeString:
        series = [
            Series(use.label, use.tone, [value(usage, (use.name,)) if usage.sums else None for usage in periods])
            for use in USES
        ]
        return bar_chart(f"{unit} by {grain.name.lower()}", labels, series, unit=unit, observed=observed, whole=False)

    charts = [chart("Node-hours", Usage.hours)]
    if report.total.priced():
        partly = ", of what has a price" if report.total.unpriced else ""
        charts.append(chart(f"Estimated cost in {report.prices.currency}{partly}", Usage.priced))
    return charts


def _pool_columns(report: UsageReport) -> list[Column[Usage]]:
    def node_hours(usage: Usage) -> SafeString:
        if usage.owner.name == words.HIDDEN:
            return hours(usage.hours())
        days = {"from": report.scope.first, "to": report.scope.last}
        query = {"account": usage.owner.account.name, "pool": usage.owner.name, **days}
        return link(reverse_cached("usage-periods", query), hours(usage.hours()))

    def name(usage: Usage) -> SafeString:
        return _owner(usage, usage.owner.vm_size.removeprefix("standard_"))

    return [Column("Pool", name, "id", "lead"), *_node_time(report, node_hours)]


def _period_columns(report: UsageReport) -> list[Column[Usage]]:
    grain = report.scope.grain
    name = Column[Usage](f"{grain.name.title()}, UTC", lambda usage: period_name(usage, grain, year=True), css="lead")
    return [name, *_node_time(report, lambda usage: hours(usage.hours()))]


def _job_columns(report: UsageReport) -> list[Column[Usage]]:
    return [
        Column("Job", lambda usage: _owner(usage, usage.owner.pool_name), "id", "lead"),
        figure_column("Slot-hours", lambda usage: hours(usage.sums["slots"] / 60), "-slot_hours"),
        figure_column("Node-hours", lambda usage: hours(usage.hours()), "-node_hours"),
        figure_column("Succeeded", lambda usage: number(usage.sums["succeeded"]), wide=True),
        figure_column("Failed", lambda usage: number(usage.sums["failed"], "bad"), wide=True),
        figure_column(f"Cost, {report.prices.currency}", cost, "-cost"),
        OBSERVED,
    ]


def period_name(usage: Usage, grain: Grain, *, year: bool) -> str:
    assert usage.start
    name = words.day(usage.start, year=year)
    return name if grain is Grain.DAY else name.partition(" ")[2]


def _node_time(report: UsageReport, node_hours: Callable[[Usage], SafeString]) -> list[Column[Usage]]:
    def of_use(use: Use) -> Column[Usage]:
        return figure_column(use.name.title(), lambda usage: hours(usage.hours((use.name,))), wide=True)

    currency = report.prices.currency
    return [
        Column("Use", use_bar, css="meter"),
        figure_column("Node-hours", node_hours, "-node_hours"),
        *map(of_use, USES),
        figure_column("On Spot", lambda usage: hours(usage.hours_of("spot")), wide=True),
        figure_column(f"Cost, {currency}", cost, "-cost"),
        figure_column(f"Waste, {currency}", lambda usage: html("<b>{}</b>", cost(usage, WASTED)), "-waste"),
        OBSERVED,
    ]


def figure_column(label: str, cell: Callable[[Usage], Any], ordering: str = "", *, wide: bool = False) -> Column[Usage]:
    return Column(label, lambda usage: cell(usage) if usage.sums else NOTHING, ordering, "num wide" if wide else "num")


def _owner(usage: Usage, detail: str) -> SafeString:
    owner = usage.owner
    note = " · ".join(filter(None, (owner.account.name, detail, owner.gone_at and "deleted")))
    name = name_link(owner.get_page_url("timeline"), owner.name) if usage.in_sight else html("{}", owner.name)
    return with_note(name, note)


OBSERVED = Column[Usage](
    "Observed", lambda usage: html('<span class="faint">{}</span>', percent(usage.observed)), css="num"
)
