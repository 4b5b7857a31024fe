"""The columns and quick filters of each list."""

from dataclasses import replace
from functools import partial
from typing import Any

from django.utils import timezone
from django.utils.safestring import SafeString

from dashboard.access.roles import Access
from dashboard.accounts.models import Account
from dashboard.base.urls import reverse_cached
from dashboard.base.words import count, span
from dashboard.history.costs import add_usage, length_and_cost
from dashboard.history.figures import percent
from dashboard.mirror.activity import activity_of
from dashboard.mirror.filters import (
    AllJobsFilterSet,
    AllPoolsFilterSet,
    JobFilterSet,
    NodeFilterSet,
    PoolFilterSet,
    ScheduleFilterSet,
    TaskFilterSet,
)
from dashboard.mirror.items import csv_row, owner
from dashboard.mirror.models import BROKEN_NODE_STATES, STARTING_NODE_STATES, Job, Node, Pool, Resource, Schedule, Task
from dashboard.mirror.problems import problem
from dashboard.mirror.states import status_of
from dashboard.web.components.amounts import cost
from dashboard.web.components.lists import ListPage
from dashboard.web.components.markup import (
    NOTHING,
    ago,
    badge,
    bar,
    html,
    joined,
    name_link,
    number,
    or_nothing,
    with_note,
)
from dashboard.web.components.segments import node_segments, task_segments
from dashboard.web.components.tables import Column

_DELETED = {"Deleted": {"deleted": "only"}}
# A pool's cost is given with the share of the time that was observed, if that is less than this.
_WELL_OBSERVED = 0.95


def _activities(*names: str) -> dict[str, dict[str, str]]:
    return {name.capitalize(): {"activity": name} for name in names}


def _named(row: Resource, note: str = "", *problems: str) -> SafeString:
    return joined(
        [
            name_link(row.get_absolute_url(), row.name),
            html('<span class="note">{}</span>', note) if note else "",
            *(html('<span class="note {}">{}</span>', "" if row.gone_at else "bad", text) for text in problems),
        ]
    )


def _meaning(error: dict[str, Any] | None) -> list[str]:
    return [problem(error).meaning] if error else []


def _pool(pool: Pool, *, account: bool = False) -> SafeString:
    note = f"{pool.account.name} · " * account + pool.vm_size + " · autoscale" * pool.enable_auto_scale
    if pool.gone_at:
        return _named(pool, note)
    errors = [pool.auto_scale_error] if pool.auto_scale_error else pool.resize_errors if pool.troubled else []
    broken = [f"{count(pool.broken_nodes, 'node')} cannot run tasks."] if pool.broken_nodes else []
    return _named(pool, note, *dict.fromkeys(problem(error).meaning for error in errors), *broken)


def _state(row: Pool | Job) -> SafeString:
    status = status_of(row)
    if row.gone_at or not row.running_tasks:
        return badge(status)
    note = count(row.running_tasks, "task") if status.label == "Running" else f"{row.running_tasks:,} running"
    return html('{}<span class="note wide">{}</span>', badge(status), note)


def _node_bar(pool: Pool) -> SafeString:
    # Idle nodes are waste, so they are not green beside a cost.
    segments = [each._replace(tone="quiet") if each.tone == "ok" else each for each in node_segments(pool.node_states)]
    return NOTHING if pool.gone_at else bar(segments, pool.target_nodes)


def _of_target(pool: Pool, current: int, target: int) -> SafeString:
    if pool.gone_at or not (current or target):
        return NOTHING
    figures = '<span class="figure {}">{}</span><span class="faint"> / {}</span>'
    return html(figures, "" if current == target else "wait", f"{current:,}", f"{target:,}")


def _node(node: Node) -> SafeString:
    note = " · ".join(filter(None, (node.pool.name, "" if node.is_dedicated else "Spot", node.ip_address)))
    errors = [problem(error).meaning for error in node.errors]
    return _named(node, note, *errors, *_meaning(node.start_task_info.get("failureInfo")))


def _task(task: Task) -> SafeString:
    """Name a task and explain its failure, unless that is a plain one: the state and the exit code already say so."""
    failure = None if task.failure_code == "FailureExitCode" else task.failure_info
    return _named(task, task.display_name, *_meaning(failure))


def _account_link(account: Account, noun: str, name: str) -> SafeString:
    """Link a pool or job that is known only by its id."""
    return name_link(reverse_cached(f"{noun}-detail", account=account.name, **{noun: name}), name) if name else NOTHING


def pool_link(owner: Job | Task) -> SafeString:
    return _account_link(owner.account, "pool", owner.pool_name)


def node_link(task: Task) -> SafeString:
    if not (task.pool_name and task.node_name):
        return NOTHING
    url = reverse_cached("node-detail", account=task.account.name, pool=task.pool_name, node=task.node_name)
    return html('<a class="name clipped" href="{0}" title="{1}"><bdi>{1}</bdi></a>', url, task.node_name)


def run_time(task: Task) -> str:
    if task.state == "running" and task.start_time and not task.deleted_at:
        return span(int((timezone.now() - task.start_time).total_seconds()))
    return NOTHING if task.run_seconds is None else span(task.run_seconds)


def _job(job: Job, *, account: bool = False, pool: bool = True) -> SafeString:
    where = html("on {}", pool_link(job)) if pool and job.pool_name else ""
    note = joined(filter(None, (job.account.name if account else "", where, job.display_name)), " · ")
    return _named(job, note, *_meaning(job.scheduling_error))


def _length(seconds: int | None, parts: int = 2) -> str:
    return NOTHING if seconds is None else span(seconds, parts=1 if seconds < 3600 else parts)


def _cost(row: Pool | Job) -> SafeString:
    usage = row.usage
    if isinstance(row, Job) and row.tasks_read and row.total_tasks == row.active_tasks and not row.first_task_start:
        return NOTHING
    if usage is None:
        return html('<span class="faint" title="{}">Unknown</span>', "Its use of nodes was not observed")
    amount = cost(usage, currency=usage.currency, brief=True)
    if isinstance(row, Pool) and usage.cost() is not None and usage.observed < _WELL_OBSERVED:
        why = f"Only {percent(usage.observed)} of the time was observed"
        return html('<span title="{}"><small>at least</small> {}</span>', why, amount)
    return amount


def exported(access: Access, row: Resource) -> dict[str, Any]:
    """Return a row's CSV line. That of a pool or job needs its list's `prepare`."""
    more = {"activity": activity_of(row), **length_and_cost(row)} if isinstance(row, Pool | Job) else {}
    return csv_row(row) | more | owner(row, access)


def _progress(job: Job) -> SafeString:
    if not job.total_tasks:
        return html('<span class="faint">{}</span>', "No tasks" if job.tasks_read else "Tasks not read")
    done = f"{'about ' * bool(job.inferred_tasks)}{job.completed_tasks:,} of {job.total_tasks:,}"
    return with_note(bar(task_segments(job, linked=False), job.total_tasks), done)


def _failed(job: Job) -> SafeString:
    known = job.failed_tasks or job.tasks_read
    return number(job.failed_tasks, "bad", job.get_page_url("tasks", {"result": "failure"})) if known else NOTHING


POOLS = ListPage(
    noun="pool",
    filterset_class=PoolFilterSet,
    prepare=add_usage,
    shortcuts={
        "Need attention": {"attention": "true"},
        **_activities("running", "waiting", "idle"),
        "Resizing": {"allocation_state": "resizing,stopping"},
        "Autoscale": {"enable_auto_scale": "true"},
    }
    | _DELETED,
    columns=[
        Column("Pool", _pool, "id", "lead"),
        Column("State", _state, "-running_tasks"),
        Column("Nodes", _node_bar, "-broken_nodes", "wide meter"),
        Column[Pool](
            "Dedicated",
            lambda pool: _of_target(pool, pool.current_dedicated_nodes, pool.target_dedicated_nodes),
            "-current_dedicated_nodes",
            "num",
        ),
        Column[Pool](
            "Spot",
            lambda pool: _of_target(pool, pool.current_low_priority_nodes, pool.target_low_priority_nodes),
            "-current_low_priority_nodes",
            "num",
        ),
        Column[Pool]("Queued", lambda pool: number(pool.queued_tasks), "-queued_tasks", "num"),
        Column[Pool]("Age", lambda pool: _length(pool.age_seconds, 1), "-creation_time", "num wide"),
        Column("7-day cost", _cost, css="num cost"),
    ],
)

NODES = ListPage(
    noun="node",
    filterset_class=NodeFilterSet,
    shortcuts={
        "Broken": {"state": ",".join(BROKEN_NODE_STATES)},
        "Running": {"state": "running"},
        "Idle": {"state": "idle"},
        "Starting": {"state": ",".join(STARTING_NODE_STATES)},
        "Preempted": {"state": "preempted"},
        "Removed": {"deleted": "only"},
    },
    columns=[
        Column("Node", _node, "id", "lead"),
        Column("State", badge, "state"),
        Column[Node](
            "Since", lambda node: ago(node.gone_at or node.state_transition_time), "-state_transition_time", "num"
        ),
        Column[Node]("Running", lambda node: number(node.running_tasks_count), "-running_tasks_count", "num"),
        Column[Node]("Tasks run", lambda node: number(node.total_tasks_run), "-total_tasks_run", "num wide"),
        Column[Node]("Succeeded", lambda node: number(node.total_tasks_succeeded), css="num wide"),
        Column[Node]("Booted", lambda node: ago(node.last_boot_time), "-last_boot_time", "num wide"),
    ],
)

JOBS = ListPage(
    noun="job",
    filterset_class=JobFilterSet,
    prepare=add_usage,
    shortcuts={
        **_activities("running", "waiting", "idle", "failed"),
        "Unfinished": {"finished": "false"},
        "Finished": {"finished": "true"},
    }
    | _DELETED,
    columns=[
        Column("Job", _job, "id", "lead"),
        Column("State", _state, "-running_tasks"),
        Column("Progress", _progress, "-total_tasks", "meter"),
        Column[Job]("Queued", lambda job: number(job.queued_tasks), "-active_tasks", "num wide"),
        Column("Failed", _failed, "-failed_tasks", "num"),
        Column[Job]("Length", lambda job: _length(job.run_seconds), css="num"),
        Column("Cost", _cost, css="num cost"),
        Column[Job]("Created", lambda job: ago(job.creation_time), "-creation_time", "num wide"),
    ],
)

TASKS = ListPage(
    noun="task",
    filterset_class=TaskFilterSet,
    shortcuts={
        "Failed": {"result": "failure"},
        "Running": {"state": "running,preparing"},
        "Queued": {"state": "active"},
        "Succeeded": {"result": "success"},
        "Retried": {"retried": "true"},
    }
    | _DELETED,
    columns=[
        Column("Task", _task, "id", "lead"),
        Column("State", badge, "state"),
        Column[Task]("Exit code", lambda task: or_nothing(task.exit_code), css="num"),
        Column("Ran for", run_time, "-run_seconds", "num"),
        Column[Task]("Retries", lambda task: number(task.retry_count), css="num wide"),
        Column("Node", node_link, css="wide"),
        Column[Task]("Changed", lambda task: ago(task.state_transition_time), "-state_transition_time", "num wide"),
    ],
)

SCHEDULES = ListPage(
    noun="schedule",
    filterset_class=ScheduleFilterSet,
    shortcuts={"Active": {"state": "active"}, "Disabled": {"state": "disabled"}, "Completed": {"state": "completed"}}
    | _DELETED,
    columns=[
        Column[Schedule]("Schedule", lambda schedule: _named(schedule, schedule.display_name), "id", "lead"),
        Column("State", badge, "state"),
        Column[Schedule]("Next run", lambda schedule: ago(schedule.next_run_time), "next_run_time", "num"),
        Column[Schedule]("Latest job", lambda row: _account_link(row.account, "job", row.recent_job_name), css="wide"),
        Column[Schedule]("Created", lambda schedule: ago(schedule.creation_time), "-creation_time", "num wide"),
    ],
)


def job_columns(*, pool: bool) -> list[Column[Job]]:
    """Return the columns of the few jobs on another resource's page, which do without their cost."""
    lead, *others = JOBS.columns
    return [replace(lead, cell=partial(_job, pool=pool)), *(column for column in others if column.cell is not _cost)]


def _across_accounts(page: ListPage, filterset_class: type[AllPoolsFilterSet | AllJobsFilterSet]) -> ListPage:
    lead, *others = page.columns
    named: Any = lead.cell
    columns = [replace(lead, cell=partial(named, account=True)), *others]
    return replace(
        page, filterset_class=filterset_class, columns=columns, controlled=("account",), template="lists/accounts.html"
    )


ALL_POOLS, ALL_JOBS = _across_accounts(POOLS, AllPoolsFilterSet), _across_accounts(JOBS, AllJobsFilterSet)
LIST_PAGES: dict[type[Resource], ListPage] = {Pool: POOLS, Node: NODES, Job: JOBS, Task: TASKS, Schedule: SCHEDULES}
