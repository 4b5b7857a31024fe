"""Reads what nodes did with the tasks that they were given, whether those were kept, retried, rerun or deleted."""

from collections.abc import Collection, Iterator
from datetime import datetime, timedelta
from typing import Any, NamedTuple

from django.db.models import F, OuterRef, Q, QuerySet, Subquery, Value

from dashboard.mirror.models import FailedAttempt, Pool, Task, UnseenEnds
from dashboard.mirror.task_kinds import kind_of
from dashboard.triage.context import RuleContext

_MAX_RUNNING = 1000
_COLUMNS = ("node_name", "job", "job__key", "key", "display_name", "start_time")


class Attempt(NamedTuple):
    """One run of a task on a node, or several that ended alike unseen."""

    node: str
    job: int
    job_key: str
    # None for tasks that were never seen.
    kind: str | None
    failed: bool
    # For unseen tasks, the earliest and the latest that they can have ended. For one that is running, `ended` is now.
    began: datetime
    ended: datetime
    tasks: int = 1
    failure_code: str = ""
    exit_code: int | None = None
    running: bool = False

    @property
    def took(self) -> timedelta:
        return self.ended - self.began


def ended(
    pool: Pool,
    period: tuple[datetime, datetime],
    most: int,
    *,
    newest: bool = True,
    apart_from: Collection[str] = (),
    **where: Any,
) -> list[Attempt]:
    """List the period's newest or oldest attempts on the nodes, or in the jobs, that `where` selects. Newest first."""

    def select(rows: QuerySet[Any], time: str) -> QuerySet[Any]:
        here = Q(pool_name__iexact=pool.name, job__account=pool.account_id, node_name__isnull=False)
        rows = rows.filter(here, **where, **{f"{time}__range": period}).exclude(node_name__in=apart_from)
        return rows.order_by(f"-{time}" if newest else time)

    # Each is the time that has an index, beside the job or the node.
    time = "state_transition_time" if "job__in" in where else "end_time"
    # Terminating a job fails whatever is running.
    cut_short = Q(failure_code__iexact="TaskEnded") & ~Q(job__state="active", job__gone_at=None)
    tasks = select(Task.objects.filter(result__in=("success", "failure")).exclude(cut_short), time)
    named = Task.objects.filter(job=OuterRef("job"), key=OuterRef("task_key")).values("display_name")[:1]
    earlier = FailedAttempt.objects.annotate(key=F("task_key"), display_name=Subquery(named), result=Value("failure"))
    attempts = [*_seen(tasks, most), *_seen(select(earlier, "end_time"), most)]
    unseen = select(UnseenEnds.objects.exclude(result="").filter(tasks__gt=0), "before")
    for node, job, key, result, after, before, number in unseen.values_list(
        "node_name", "job", "job__key", "result", "after", "before", "tasks"
    )[:most]:
        attempts.append(Attempt(node, job, key, None, result == "failure", after, before, number))
    # Of those that cannot be told apart in time, the successes count as the later.
    return sorted(attempts, key=lambda each: (each.ended, not each.failed), reverse=True)


def _seen(rows: QuerySet[Any], most: int) -> Iterator[Attempt]:
    values = rows.values_list(*_COLUMNS, "end_time", "result", "failure_code", "exit_code")
    for node, job, job_key, key, name, start, end, result, code, exit_code in values[:most]:
        if end:
            kind = kind_of(key, name or "")
            yield Attempt(node, job, job_key, kind, result == "failure", start or end, end, 1, code, exit_code)


def running(context: RuleContext, pool: Pool) -> list[Attempt]:
    """List the tasks that are running on the pool, the longest first."""
    jobs = [job for job in context.jobs_on(pool) if job.running_tasks and not job.finished]
    rows = Task.objects.living().filter(
        job__in=jobs, state="running", node_name__isnull=False, start_time__isnull=False
    )
    return [
        Attempt(node, job, job_key, kind_of(key, name), False, start, context.now, running=True)
        for node, job, job_key, key, name, start in rows.order_by("start_time").values_list(*_COLUMNS)[:_MAX_RUNNING]
    ]
