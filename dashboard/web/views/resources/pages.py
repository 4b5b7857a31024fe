"""The lists of pools, nodes, jobs, tasks and schedules, and the page of each."""

from dataclasses import replace
from functools import partial
from typing import Any

from django.db.models import Prefetch, Q
from django.http import HttpRequest, HttpResponse
from django.http.response import HttpResponseBase
from django.shortcuts import render

from dashboard.access.models import Role
from dashboard.access.roles import Access, access_of
from dashboard.access.teams import ALL
from dashboard.accounts.connect import CALL_FAILURES
from dashboard.actions.submit import forbidden
from dashboard.base.times import parse_duration
from dashboard.bulk.select import bulk_actions
from dashboard.mirror.activity import with_activity
from dashboard.mirror.items import properties_seen_by
from dashboard.mirror.lookup import PARENTS, children, task_definition
from dashboard.mirror.models import (
    UNFINISHED_JOB,
    FailedAttempt,
    Job,
    Node,
    Pool,
    Resource,
    Schedule,
    Task,
)
from dashboard.mirror.watch import covering
from dashboard.web.components.frame import Shows
from dashboard.web.components.heat_map import heat_map
from dashboard.web.components.links import bulk_url
from dashboard.web.components.lists import list_page
from dashboard.web.components.markup import html, name_link
from dashboard.web.components.properties import sections
from dashboard.web.components.resource_columns import (
    ALL_JOBS,
    ALL_POOLS,
    LIST_PAGES,
    TASKS,
    exported,
    job_columns,
    node_link,
    pool_link,
    run_time,
)
from dashboard.web.components.segments import node_segments, task_segments
from dashboard.web.components.tables import Column, table
from dashboard.web.views.resources.common import polls_for, resource_at, resource_context, show_resource

# How many rows the tables on a resource's page show.
MAX_POOL_JOBS = 10
MAX_SCHEDULE_JOBS = 15
MAX_JOB_TASKS = 8
MAX_NODE_TASKS = 25
MAX_ATTEMPTS = 10
MAX_TASK_SLOTS = 256

_TICK = '<label class="tick"><input type="checkbox" data-tick autocomplete="off" aria-label="Choose {}"></label>{}'
_NODE_TASK_COLUMNS = [
    *(column for column in TASKS.columns if column.label != "Node"),
    Column[Task]("Job", lambda task: name_link(task.job.get_absolute_url(), task.job.name), css="wide"),
]


def resource_list(request: HttpRequest, kind: type[Resource], **ids: str) -> HttpResponseBase:
    """Show or export the resources of one kind, in an account or in the pool or job that the address names."""
    access, page = access_of(request), LIST_PAGES[kind]
    account, above = access.account(ids["account"]), PARENTS.get(kind)
    parent = resource_at(request, above, ids) if above and above.noun in ids else account
    if isinstance(parent, Resource):
        base, polls = "resources/base.html", polls_for(parent)
    else:
        # Watching every pool's nodes at once would use up the budget.
        base, polls = "accounts/base.html", covering(account, Pool if kind is Node else kind)
    filters = {name: value for name, value in request.GET.items() if name in page.filterset_class.base_filters}
    filters |= {"team": access.team_filter.key if access.team_filter else ALL} if access.teams else {}
    actions = [] if getattr(parent, "gone_at", None) else bulk_actions(kind)
    allowed = [action for action in actions if not forbidden(access, action, parent)]
    bulk_links = [(action, bulk_url(action.name, parent, **filters)) for action in allowed]
    if bulk_links:
        lead, *others = page.columns
        page = replace(page, columns=[replace(lead, cell=lambda row: html(_TICK, row.name, lead.cell(row))), *others])
    rows = children(parent, kind).visible_to(access).for_list()
    context = resource_context(parent) | {"base": base, "kind": kind.noun, "bulk_links": bulk_links}
    return list_page(request, page, rows, context, exported=partial(exported, access), account=account, polls=polls)


def list_across_accounts(request: HttpRequest, kind: type[Pool | Job]) -> HttpResponseBase:
    """Show or export the pools or jobs of every account that the reader may see."""

    def line(row: Resource) -> dict[str, Any]:
        return {"account": row.account.name} | exported(access_of(request), row)

    others = [(name, value) for name, value in request.GET.items() if name not in ("account", "cursor")]
    context = {"title": f"{kind.noun.title()}s", "kind": kind.noun, "others": others}
    page = ALL_POOLS if kind is Pool else ALL_JOBS
    return list_page(request, page, access_of(request), context, exported=line, shows=Shows.MIRROR)


def pool_detail(request: HttpRequest, **ids: str) -> HttpResponse:
    pool = resource_at(request, Pool, ids)
    properties = properties_seen_by(access_of(request), pool)
    jobs = pool.account.jobs.visible_to(access_of(request)).living().filter(pool_key=pool.key).for_list()
    jobs = with_activity(jobs)
    if pool.gone_at:
        # Later ones belong to the next pool with this id.
        jobs = jobs.filter(creation_time__lt=pool.gone_at)
    shown = list(jobs.filter(UNFINISHED_JOB).order_by("-running_tasks", "-active_tasks", "key")[:MAX_POOL_JOBS])
    shown = shown or list(jobs.order_by("-creation_time")[:MAX_POOL_JOBS])
    run = properties.get("autoScaleRun", {})
    context = {
        "segments": node_segments(pool.node_states, pool),
        "heat_map": heat_map(pool),
        "slots": pool.usable_nodes * pool.task_slots_per_node,
        "auto_scale_run": run,
        "auto_scale_results": dict(pair.partition("=")[::2] for pair in str(run.get("results", "")).split(";") if pair),
        "jobs": shown and table(job_columns(pool=False), shown),
        "is_shared": _has_unseen_jobs(access_of(request), pool),
        "sections": sections(properties, without=("resizeErrors", "autoScaleRun")),
    }
    return show_resource(request, "resources/pool.html", pool, context)


def _has_unseen_jobs(access: Access, pool: Pool) -> bool:
    if pool.gone_at or access.sees_all_of(pool.account):
        return False
    jobs = pool.account.jobs.filter(UNFINISHED_JOB, pool_key=pool.key)
    return jobs.count() > jobs.visible_to(access).count()


def node_detail(request: HttpRequest, **ids: str) -> HttpResponse:
    node = resource_at(request, Node, ids)
    # A node's id is used again, in other pools too.
    here = Q(node_name=node.name, pool_name__iexact=node.pool.name, job__account=node.account)
    if node.creation_time:
        here &= ~Q(end_time__lt=node.creation_time)
    if node.gone_at:
        here &= Q(end_time__lte=node.gone_at)
    access, jobs = access_of(request), Prefetch("job", node.account.jobs.all())
    tasks = Task.objects.visible_to(access).filter(here).prefetch_related(jobs).order_by("-state_transition_time")
    running = list(tasks.living().filter(state__in=("running", "preparing"), job__gone_at=None)[:MAX_TASK_SLOTS])
    ran = list(tasks.filter(state="completed")[:MAX_NODE_TASKS])
    attempts = FailedAttempt.objects.visible_to(access).filter(here).prefetch_related(jobs)
    context = {
        "running": running and table(_NODE_TASK_COLUMNS, running),
        "ran": ran and table(_NODE_TASK_COLUMNS, ran),
        "attempts": attempts.order_by("-end_time")[:MAX_ATTEMPTS],
        "sections": sections(properties_seen_by(access_of(request), node), without=("errors", "startTaskInfo")),
    }
    return show_resource(request, "resources/node.html", node, context)


def job_detail(request: HttpRequest, **ids: str) -> HttpResponse:
    job = resource_at(request, Job, ids)
    latest = list(job.tasks.living().order_by("-state_transition_time")[:MAX_JOB_TASKS])
    context = {
        "segments": task_segments(job),
        "percent": 100 * job.completed_tasks // (job.total_tasks or 1),
        "first_listing": not (job.gone_at or job.tasks_read),
        "pool_link": pool_link(job),
        "latest": latest and table(TASKS.columns, latest),
        "sections": sections(properties_seen_by(access_of(request), job)),
    }
    return show_resource(request, "resources/job.html", job, context)


def task_detail(request: HttpRequest, **ids: str) -> HttpResponse:
    task = resource_at(request, Task, ids)
    context = {
        "run_time": run_time(task),
        "pool_link": pool_link(task),
        "node_link": node_link(task),
        "attempts": task.job.failed_attempts.filter(task_key=task.key).order_by("-pk")[:MAX_ATTEMPTS],
    }
    return show_resource(request, "resources/task.html", task, context)


def definition(request: HttpRequest, **ids: str) -> HttpResponse:
    """Show the task's definition. It is loaded after the page, so that a slow Azure never holds the page up."""
    task = resource_at(request, Task, ids, Role.OPERATOR)
    context: dict[str, Any]
    try:
        context = {"sections": sections(task_definition(task), without=("executionInfo", "nodeInfo", "state"))}
    except CALL_FAILURES as error:
        context = {"error": str(error)}
    return render(request, "resources/definition.html", context)


def schedule_detail(request: HttpRequest, **ids: str) -> HttpResponse:
    schedule = resource_at(request, Schedule, ids)
    jobs = schedule.account.jobs.visible_to(access_of(request)).of_schedule(schedule.key)
    shown = list(with_activity(jobs).living().for_list().order_by("-creation_time")[:MAX_SCHEDULE_JOBS])
    properties = properties_seen_by(access_of(request), schedule)
    # Azure's own next run time means nothing unless the schedule is active.
    execution = {name: value for name, value in properties.get("executionInfo", {}).items() if name != "nextRunTime"}
    context = {
        "interval": parse_duration(schedule.properties.get("schedule", {}).get("recurrenceInterval")),
        "jobs": shown and table(job_columns(pool=True), shown),
        "sections": sections(
            properties | {"executionInfo": execution}, without=() if execution else ("executionInfo",)
        ),
    }
    return show_resource(request, "resources/schedule.html", schedule, context)
