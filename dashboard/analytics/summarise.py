"""Adds a job's tasks up into its summary."""

from collections.abc import Iterator
from itertools import islice
from typing import Any

import msgspec
from django.db.models import Case, Count, F, Field, Q, QuerySet, Sum, When
from django.utils import timezone

from dashboard.accounts.models import Account
from dashboard.analytics.aggregate import FAILED, SUCCEEDED, UNFINISHED, TaskAggregator
from dashboard.analytics.figures import SlowTask
from dashboard.analytics.models import SIGNS_OF_CHANGE, JobSummary
from dashboard.base.isolation import run_each
from dashboard.base.leases import after
from dashboard.base.sql import snapshot, unix_ms
from dashboard.mirror.models import FailedAttempt, Job, Task, UnseenEnds

TASKS_PER_SECOND_OF_REST = 1000
MAX_SLOW_TASKS = 100
_ROWS_AT_A_TIME = 4000
EVERY_SECONDS = 10
# No further job is begun after this much of a run, however many have changed.
TIME_LIMIT_SECONDS = 0.4
_ALSO_READ = ("cancelled_tasks", "inferred_succeeded_tasks", "inferred_failed_tasks")
_SAME = Q(**{f"summary__{name}": F(name) for name in SIGNS_OF_CHANGE})
# Jobs whose summary is missing or behind their tasks.
UNSUMMARISED = (Q(summary=None) | ~_SAME) & Q(tasks_expired_at=None, last_task_change__isnull=False)


def summarise(job_pk: int) -> None:
    job = Job.objects.filter(pk=job_pk, tasks_expired_at=None)
    # Read before the tasks, so that a change made meanwhile leaves the summary due again.
    began_at, signs = timezone.now(), job.values(*SIGNS_OF_CHANGE, *_ALSO_READ).first()
    if signs is None:
        return
    cancelled, *inferred = map(signs.pop, _ALSO_READ)
    totals = TaskAggregator(with_unseen=any(inferred))
    # Deleted tasks count: some clients delete each one as it succeeds.
    tasks = Task.objects.filter(job=job_pk)
    attempts = FailedAttempt.objects.filter(job=job_pk)
    with snapshot():
        by_node = attempts.exclude(node_name=None).values_list("pool_name", "node_name").annotate(Count("pk"))
        for pool_name, node_name, number in by_node.order_by():
            totals.add_earlier_failures(pool_name, node_name or "", number)
        rows = _rows(tasks)
        while batch := list(islice(rows, _ROWS_AT_A_TIME)):
            totals.add(batch)
        if any(inferred):
            _add_unseen(totals, job_pk, (signs["total_tasks"] + cancelled - totals.tasks) / sum(inferred))
        figures = totals.figures(_slowest(tasks), _unseen_retries(tasks, attempts))
    if not job.exists():
        return
    JobSummary(
        job_id=job_pk,
        made_at=began_at,
        rests_until=after(totals.tasks // TASKS_PER_SECOND_OF_REST),
        deleted_succeeded=totals.deleted[SUCCEEDED],
        deleted_failed=totals.deleted[FAILED],
        deleted_unfinished=totals.deleted[UNFINISHED],
        stored_figures=msgspec.to_builtins(figures),
        stored_nodes=msgspec.to_builtins(totals.nodes()),
        **signs,
    ).save()


def _rows(tasks: QuerySet[Task]) -> Iterator[tuple[Any, ...]]:
    """Read each `TaskRow`, in one query and in no order, so that no plan can make it worse than one pass."""
    cases = When(~Q(state="completed"), UNFINISHED), When(result="failure", then=FAILED)
    outcome = Case(*cases, default=SUCCEEDED, output_field=Field())
    first_start = Case(When(retry_count=0, requeue_count=0, then=unix_ms("start_time")))
    times = unix_ms("creation_time"), first_start, unix_ms("end_time"), unix_ms("gone_at")
    # The condition on the key leads SQLite to the index that is nearest to the order of the table.
    rows = tasks.filter(key__gt="").values_list(outcome, *times, "run_seconds", "pool_name", "node_name")
    return rows.iterator(_ROWS_AT_A_TIME)


def _add_unseen(totals: TaskAggregator, job_pk: int, rowless_part: float) -> None:
    """Add the ends that no row shows. This part of those with a result have no row at all."""
    lots = UnseenEnds.objects.filter(job=job_pk).values_list("result", "tasks", unix_ms("after"), unix_ms("before"))
    owed = 0.0
    for result, tasks, *times in lots.iterator(_ROWS_AT_A_TIME):
        rowless, owed = divmod(owed + tasks * bool(result) * min(1, max(0, rowless_part)), 1)
        outcome = {"success": SUCCEEDED, "failure": FAILED}.get(result, UNFINISHED)
        totals.add_unseen(outcome, tasks, times[0], times[1], int(rowless))


def _unseen_retries(tasks: QuerySet[Task], attempts: QuerySet[FailedAttempt]) -> int:
    """Count the retries that Azure counted, before a rerun too, less those whose node is known."""
    total = Sum("retry_count", default=0)
    counted = sum(rows.filter(retry_count__gt=0).aggregate(total=total)["total"] for rows in (tasks, attempts))
    return max(0, int(counted) - attempts.filter(retried=True).count())


def _slowest(tasks: QuerySet[Task]) -> list[SlowTask]:
    timed = tasks.filter(state="completed", run_seconds__isnull=False).order_by("-run_seconds", "key")
    rows = timed.values_list("name", "run_seconds", "result", "pool_name", "node_name", "gone_at")
    return [
        SlowTask(name, seconds or 0, result, pool, node, gone_at is not None)
        for name, seconds, result, pool, node, gone_at in rows[:MAX_SLOW_TASKS]
    ]


def summarise_changed(account: Account) -> bool:
    """Renew summaries. Return True while some job has none at all: that work is done once, so it is not paced."""
    # A job whose tasks have had their last read gets its last summary without a rest.
    rested = Q(summary=None) | Q(summary__rests_until__lte=timezone.now()) | Q(poll__due_at=None)
    changed = account.jobs.filter(UNSUMMARISED, rested, unsettled=True)
    due = changed.exclude(poll__swept_at=None, poll__due_at__isnull=False)
    pks = due.order_by(F("summary__rests_until").asc(nulls_first=True)).values_list("pk", flat=True)[:500]
    run_each(summarise, pks, seconds=TIME_LIMIT_SECONDS)
    return due.filter(summary=None).exists()


def bring_up_to_date(job_pks: list[int]) -> None:
    """Renew the summaries of jobs that are about to lose their task rows."""
    for pk in list(Job.objects.filter(UNSUMMARISED, pk__in=job_pks).values_list("pk", flat=True)):
        summarise(pk)
