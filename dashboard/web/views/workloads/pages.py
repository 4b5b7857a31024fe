"""The list of workloads, and the pages of a workload and of a run."""

from typing import Any

from django.db.models import Q
from django.http import HttpRequest, HttpResponse
from django.http.response import HttpResponseBase
from django.urls import reverse

from dashboard.access.models import Role
from dashboard.access.roles import access_of
from dashboard.history.prices.table import PriceTable
from dashboard.mirror.models import Poll
from dashboard.triage.run_failures import failures_of
from dashboard.upkeep.verdict import untrusted
from dashboard.web.components.frame import Link, Shows, show
from dashboard.web.components.gantt import Gantt
from dashboard.web.components.incidents import rows_of
from dashboard.web.components.lists import ListPage, list_page
from dashboard.web.components.runs import (
    cost_cell,
    expected_tasks,
    run_charts,
    run_columns,
    run_name,
    schedule_of,
    task_segments,
    verdict_on,
    workload_columns,
)
from dashboard.web.components.tables import table
from dashboard.workloads.filters import RunFilterSet, WorkloadFilterSet
from dashboard.workloads.manage import find_run, find_workload
from dashboard.workloads.models import Run, RunState, Workload
from dashboard.workloads.serializers import RunSerializer, WorkloadExportSerializer
from dashboard.workloads.usual import Usual, usual_for
from dashboard.workloads.verdict import finish_of

RUNS_CHARTED, RUNS_LISTED, MAX_CAUSES = 30, 10, 12


def crumbs(workload: Workload | None = None) -> list[Link]:
    own = [Link(workload.name, workload.get_absolute_url())] if workload else []
    return [Link("Workloads", reverse("workload-list")), *own]


def workload_list(request: HttpRequest) -> HttpResponseBase:
    access = access_of(request)
    page = ListPage(
        noun="workload",
        filterset_class=WorkloadFilterSet,
        template="workloads/list.html",
        shortcuts={"Need attention": {"attention": "true"}, "Running": {"running": "true"}},
        columns=workload_columns(untrusted(access.accounts), name_accounts=len(access.accounts) > 1),
    )
    context = {"title": "Workloads", "may_add": bool(access.accounts_with(Role.OPERATOR))}
    rows, exported = Workload.objects.visible_to(access).for_list(), WorkloadExportSerializer().to_representation
    return list_page(request, page, rows, context, exported=exported, shows=Shows.MIRROR)


def workload_detail(request: HttpRequest, workload: str) -> HttpResponse:
    access, prices = access_of(request), PriceTable.in_use()
    found = find_workload(access, workload)
    runs, doubted = list(found.runs.visible_to(access).order_by("-at")[:RUNS_CHARTED]), untrusted([found.account])
    context = {
        **_workload_context(request, found),
        "table": runs and table(run_columns(doubted, prices), runs[:RUNS_LISTED]),
        "charts": sum(bool(run.started_at) for run in runs) > 1 and run_charts(runs[::-1], prices),
        "selection": found.describe(operator=access.has(Role.OPERATOR, found)),
    }
    if run := found.leading_run:
        context |= _run_context(request, run, usual_for(run), doubted, prices)
    return show(request, "workloads/workload.html", context, account=found.account, about=found)


def run_list(request: HttpRequest, workload: str) -> HttpResponseBase:
    access = access_of(request)
    found = find_workload(access, workload)
    doubted = untrusted([found.account])
    page = ListPage(
        noun="run",
        filterset_class=RunFilterSet,
        shortcuts={"Failed": {"state": "failed"}, "Missed": {"state": "missed"}},
        columns=run_columns(doubted, PriceTable.in_use()),
    )
    context = _workload_context(request, found) | {"base": "workloads/base.html"}
    exported = RunSerializer(context={"untrusted": doubted}).to_representation
    return list_page(
        request, page, found.runs.visible_to(access), context, exported=exported, account=found.account, about=found
    )


def run_detail(request: HttpRequest, workload: str, run: int) -> HttpResponse:
    access = access_of(request)
    found = find_run(access, workload, run)
    usual, is_operator = usual_for(found), access.has(Role.OPERATOR, found.workload)
    context = {
        **_run_context(request, found, usual, untrusted([found.account]), PriceTable.in_use()),
        "title": f"{found.workload.name}, {run_name(found)}",
        "crumbs": [*crumbs(found.workload), Link("Runs", found.workload.get_page_url("runs"))],
        "workload": found.workload,
        "gantt": (found.members or found.state == RunState.EXPECTED) and Gantt(found, usual),
        "failures": [(each, each.line_for(operator=is_operator)) for each in failures_of(found)[:MAX_CAUSES]],
    }
    polls = Q(account=found.account, kind=Poll.Kind.JOBS)
    return show(request, "workloads/run.html", context, account=found.account, about=found.workload, polls=polls)


def _workload_context(request: HttpRequest, workload: Workload) -> dict[str, Any]:
    tabs = [Link("Overview", workload.get_absolute_url()), Link("Runs", workload.get_page_url("runs"))]
    return {
        "title": workload.name,
        "crumbs": crumbs(),
        "tabs": tabs,
        "workload": workload,
        "schedule": schedule_of(workload),
    }


def _run_context(request: HttpRequest, run: Run, usual: Usual, doubted: set[int], prices: PriceTable) -> dict[str, Any]:
    """Return the context of `workloads/summary.html`."""
    access = access_of(request)
    incidents = run.account.incidents.visible_to(access).filter(subject=run.workload.subject, resolved_at=None)
    rows = rows_of(access, list(incidents.order_by("-rank", "pk"))) if run.current else []
    return {
        "run": run,
        "verdict": verdict_on(run, doubted),
        "estimate": finish_of(run),
        "segments": task_segments(run),
        "expected_tasks": expected_tasks(run),
        "cost": cost_cell(run, prices),
        "slower_step": usual.slower_step(run),
        # Their links would lead back here.
        "incident_rows": [row._replace(buttons=[each for each in row.buttons if each.in_dialog]) for row in rows],
    }
