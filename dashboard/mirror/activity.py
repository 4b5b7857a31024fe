"""What a job or pool is doing, where Azure says only "active".

It is worked out in SQL alone, so that a badge, the API and the filter cannot disagree.
"""

from datetime import timedelta
from typing import Any, TypeVar

from django.db.models import Case, DateTimeField, Exists, F, OuterRef, Q, QuerySet, TextField, Value, When
from django.db.models.functions import Coalesce
from django.utils import timezone

from dashboard.mirror.engines import EVERLASTING_JOB
from dashboard.mirror.models import OPEN_JOB, Job, Poll, Pool, Task, UnseenEnds

Rows = TypeVar("Rows", bound=QuerySet[Any])

# How long a failure speaks for a job that goes on to other work.
FAILURE_LASTS = timedelta(days=1)


def with_activity(rows: Rows) -> Rows:
    """Give each pool or job its `activity`. Other kinds of row have none."""
    if rows.model not in (Pool, Job) or "activity" in rows.query.annotations:
        return rows
    return rows.annotate(activity=_of_pool() if rows.model is Pool else _of_job())


def activity_of(row: Pool | Job) -> str:
    """Return the row's activity. That takes a query, unless it came through `with_activity`."""
    if not hasattr(row, "activity"):
        own: QuerySet[Any] = with_activity(type(row).objects.filter(pk=row.pk))
        row.activity = own.values_list("activity", flat=True).first() or "unknown"
    return row.activity


def _of_job() -> Case:
    unscheduled, has_failures = Q(scheduling_error__isnull=False), Q(failed_tasks__gt=0)
    last_work = Coalesce(OuterRef("last_task_change"), OuterRef("last_unseen_end"), output_field=DateTimeField())
    failed_lately = has_failures & EVERLASTING_JOB & _failed_after(timezone.now() - FAILURE_LASTS)
    ended_badly = has_failures & ~EVERLASTING_JOB & (Q(state="completed") | _failed_after(last_work - FAILURE_LASTS))
    failed = When(unscheduled | failed_lately | ended_badly, then=Value("failed"))
    return Case(
        When(gone_at__isnull=False, then=Value("deleted")),
        When(state="completed", then=Case(failed, default=Value("completed"))),
        When(~Q(state="active"), then=F("state")),
        When(running_tasks__gt=0, then=Value("running")),
        When(_unread(job=OuterRef("pk")), then=Value("unknown")),
        When(active_tasks__gt=0, then=Value("waiting")),
        failed,
        default=Value("idle"),
        output_field=TextField(),
    )


def _of_pool() -> Case:
    jobs = Job.objects.filter(OPEN_JOB, account=OuterRef("account"), pool_key=OuterRef("key"))
    # A node shows the tasks that came and went between two reads of their job.
    busy_nodes = Q(node_counts__dedicated__running__gt=0) | Q(node_counts__spot__running__gt=0)
    return Case(
        When(gone_at__isnull=False, then=Value("deleted")),
        When(state="deleting", then=F("state")),
        When(Q(running_tasks__gt=0) | busy_nodes, then=Value("running")),
        When(Exists(jobs.filter(_unread(job=OuterRef("pk")))), then=Value("unknown")),
        When(queued_tasks__gt=0, then=Value("waiting")),
        When(current_dedicated_nodes=0, current_low_priority_nodes=0, then=Value("empty")),
        When(_unread(pool=OuterRef("pk")), then=Value("unknown")),
        default=Value("idle"),
        output_field=TextField(),
    )


def _unread(**owner: OuterRef) -> Exists:
    """Test whether a job's tasks, or a pool's nodes, have yet to be read in full or cannot be read now."""
    return Exists(Poll.objects.filter(Q(swept_at=None) | ~Q(error=""), **owner))


def _failed_after(time: Any) -> Q:
    seen = Task.objects.filter(job=OuterRef("pk"), result="failure", end_time__gt=time)
    unseen = UnseenEnds.objects.filter(job=OuterRef("pk"), result="failure", before__gt=time)
    return Q(Exists(seen)) | Q(Exists(unseen))
