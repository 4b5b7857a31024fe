"""A job's failure groups, and the tasks in each."""

from dataclasses import replace
from typing import Any

from django.http import HttpRequest, HttpResponse
from django.http.response import HttpResponseBase
from django.views.decorators.http import require_http_methods

from dashboard.access.models import Role
from dashboard.access.roles import Access, access_of
from dashboard.actions.catalog import ACTIONS
from dashboard.actions.submit import forbidden
from dashboard.mirror.items import csv_row
from dashboard.mirror.models import Job, Task
from dashboard.triage.failures.rerun import rerunnable, why_not_rerun
from dashboard.triage.lookup import find_group
from dashboard.triage.models import FailureGroup
from dashboard.triage.wording import short
from dashboard.web.components.frame import HtmxRequest
from dashboard.web.components.incidents import Button
from dashboard.web.components.lists import list_page
from dashboard.web.components.resource_columns import TASKS
from dashboard.web.views.bulk.dialog import bulk_dialog
from dashboard.web.views.resources.common import polls_for, resource_at, resource_context, show_resource

MAX_GROUPS_SHOWN = 50
RERUN = ACTIONS["task.rerun"]

_TASKS = replace(TASKS, shortcuts={}, template="triage/group.html")


def groups_context(access: Access, job: Job, limit: int) -> dict[str, Any]:
    """Return the context of `triage/groups.html`."""
    groups = list(job.failure_groups.order_by("-count", "pk")[: limit + 1])
    rows = _group_rows(access, job, groups[:limit])
    return {
        "groups": [row for row in rows if row["group"].count],
        "past_groups": [row for row in rows if not row["group"].count],
        "more_groups": len(groups) > limit,
    }


def _group_rows(access: Access, job: Job, groups: list[FailureGroup]) -> list[dict[str, Any]]:
    is_operator = access.has(Role.OPERATOR, job)
    why_not = forbidden(access, RERUN, job) or why_not_rerun(job)
    # A deleted job's id may be in use again, so the links to its tasks name their rows.
    samples = job.tasks.filter(key__in=[group.sample_task.lower() for group in groups if job.gone_at])
    queries = {name: {"gone": pk} for name, pk in samples.order_by("pk").values_list("name", "pk")}
    return [
        {
            "group": group,
            "line": group.line if is_operator or group.line_is_public else "",
            "sample_url": Task(job=job, name=group.sample_task).get_page_url("detail", queries.get(group.sample_task)),
            "worst_nodes": [(node, short(node), number) for node, number in group.worst_nodes[:3]],
            "buttons": [Button(f"Rerun {tasks:,}", group.get_rerun_url(), True, why_not)]
            if is_operator and (tasks := rerunnable(job, group))
            else [],
        }
        for group in groups
    ]


def group_list(request: HttpRequest, **ids: str) -> HttpResponse:
    job = resource_at(request, Job, ids)
    return show_resource(
        request, "triage/failures.html", job, groups_context(access_of(request), job, MAX_GROUPS_SHOWN)
    )


def group_detail(request: HttpRequest, group: int, **ids: str) -> HttpResponseBase:
    job = resource_at(request, Job, ids)
    found = find_group(job, group)
    return list_page(
        request,
        _TASKS,
        found.tasks,
        resource_context(job) | {"row": _group_rows(access_of(request), job, [found])[0]},
        exported=csv_row,
        account=job.account,
        polls=polls_for(job),
    )


@require_http_methods(["GET", "POST"])
def rerun_group(request: HtmxRequest, group: int, **ids: str) -> HttpResponse:
    job = resource_at(request, Job, ids, Role.OPERATOR)
    found = find_group(job, group)
    return bulk_dialog(request, RERUN, job.account, found.tasks, description=found.description)
