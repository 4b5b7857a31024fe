"""The chargeback page: what each team, or each of its workloads, cost in each month."""

from typing import Any

from django import forms
from django.http import HttpRequest, HttpResponse
from django.http.response import HttpResponseBase
from django.utils.safestring import SafeString

from dashboard.access.roles import access_of, admin_access
from dashboard.access.teams import UNOWNED
from dashboard.base.paging import BadQuery
from dashboard.base.urls import reverse_cached
from dashboard.history.chargeback import Chargeback, ChargebackLine
from dashboard.history.charges.restart import restart_charges
from dashboard.history.figures import percent
from dashboard.history.periods import Grain
from dashboard.history.serializers import ChargebackSerializer
from dashboard.history.usage import Usage
from dashboard.history.uses import ALL, BUSY, NOT_BUSY
from dashboard.web.components.amounts import cost, hours
from dashboard.web.components.dialogs import form_dialog, posted
from dashboard.web.components.export import csv_response
from dashboard.web.components.frame import HtmxRequest
from dashboard.web.components.links import chips
from dashboard.web.components.markup import NOTHING, html, link, with_note
from dashboard.web.components.tables import Column
from dashboard.web.views.history.usage import OBSERVED, figure_column, period_name, show_report, table_page, usage_frame

_TEMPLATE = "history/chargeback.html"


def chargeback(request: HttpRequest) -> HttpResponseBase:
    try:
        found = Chargeback.from_query(request.GET, access_of(request))
        by = "workload" if found.by_workload else "team"
        if request.GET.get("format") == "csv":
            return csv_response(f"chargeback by {by}", ChargebackSerializer.stream(found.lines))
        context = table_page(request, f"By {by} and month", _columns(found), found.lines)
    except BadQuery as error:
        return show_report(request, None, {"error": str(error)}, _TEMPLATE, status=400)
    splits = chips(request, "split", {"": "Teams", "workload": "Workloads"}, request.GET.get("split", ""))
    context |= {"splits": splits, "provisional": found.provisional, "total": _total(found)}
    return show_report(request, found.report.scope, context, _TEMPLATE)


def restart(request: HtmxRequest) -> HttpResponse:
    access = admin_access(request)
    return form_dialog(
        request,
        forms.Form(posted(request)),
        lambda _: restart_charges(actor=access.name),
        heading="Assign all past usage again",
        text="Every month of every account goes to the teams that own its pools and jobs now. Who owned them at the "
        "time is forgotten, and that cannot be undone. Totals do not change. Download the CSV of any month that you "
        "have already billed.",
        button="Assign again",
        danger=True,
        done="Workers will assign the past again, starting within a minute.",
        back="chargeback",
        **usage_frame(request),
    )


def _total(found: Chargeback) -> dict[str, Any]:
    total, currency = found.report.total, found.report.prices.currency
    if not total.sums:
        return {}
    unowned = Usage.total_of(line for line in found.lines if line.team == UNOWNED)
    return {
        "cost": cost(total, ALL, currency),
        "idle": cost(total, NOT_BUSY, currency),
        "unowned": unowned.hours() and cost(unowned, ALL, currency),
        "hours": hours(total.hours()),
        "unpriced": total.unpriced_hours() and hours(total.unpriced_hours()),
        "observed": percent(total.observed),
        "has_gaps": total.observed < 0.999,
    }


def _columns(found: Chargeback) -> list[Column[Any]]:
    scope, currency = found.report.scope, found.report.prices.currency

    def team(line: ChargebackLine) -> SafeString:
        if line.team_deleted:
            return with_note(html("{}", line.team), "deleted")
        assert line.start
        last = min(scope.last, line.last_day)
        days = {"from": max(scope.first, line.start), "to": last, "team": line.team}
        query = days | ({"account": scope.accounts[0].name} if len(scope.accounts) < len(scope.access.accounts) else {})
        return link(reverse_cached("usage-pools", query), "Unowned" if line.team == UNOWNED else line.team)

    def workload(line: ChargebackLine) -> SafeString:
        return html("{}", line.workload) if line.workload else html('<span class="faint">Other and idle</span>')

    return [
        Column("Team", team, css="lead"),
        *([Column("Workload", workload)] if found.by_workload else []),
        Column[Usage]("Month, UTC", lambda line: period_name(line, Grain.MONTH, year=True)),
        figure_column("Node-hours", lambda line: hours(line.hours())),
        figure_column(f"Busy, {currency}", lambda line: cost(line, BUSY), wide=True),
        figure_column(f"Idle, {currency}", lambda line: cost(line, NOT_BUSY) if line.hours(NOT_BUSY) else NOTHING),
        figure_column(f"Cost, {currency}", lambda line: html("<b>{}</b>", cost(line))),
        OBSERVED,
    ]
