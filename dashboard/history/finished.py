"""Counts the tasks that finished in a range from the mirror, which catches up after a gap as samples cannot."""

from collections.abc import Iterator, Mapping
from datetime import datetime, timedelta
from typing import NamedTuple

from django.db.models import Count, F, Q, QuerySet, Sum
from django.db.models.functions import Lower

from dashboard.access.roles import Access
from dashboard.accounts.models import Account
from dashboard.actions.targets import account_of
from dashboard.history.series import Owner
from dashboard.mirror.freshness import JUDGED_FIELDS, is_current
from dashboard.mirror.models import Event, FailedAttempt, Job, Poll, Pool, Task, UnseenEnds

# A timeline refreshes itself, so it reads no more rows than these.
MAX_JOBS, MAX_TASKS = 1000, 50_000
# A range's first samples hold tasks that finished up to this long before it.
SAMPLE_DELAY = timedelta(minutes=10)
# In a longer gap, a job or task can run and be deleted, or run again, and leave no trace.
MAX_UNOBSERVED_MINUTES = 5
_UNOBSERVED = "what was deleted or rerun while nothing was observed is not known"
_INFERRED = "some were deleted unseen, and are inferred from the nodes' counts"
_TOO_MANY, _NOT_KEPT = "there are too many to count one by one", "some are no longer kept"
_JOB_COLUMNS = (
    *("account", "creation_time", "end_time", "gone_at", "pool_key", "last_task_change", "tasks_expired_at"),
    *(f"{name}_tasks" for name in ("total", "active", "running", "succeeded", "failed")),
    *("last_unseen_end", "inferred_succeeded_tasks", "inferred_failed_tasks"),
    *(f"poll__{name}" for name in (*JUDGED_FIELDS, "swept_at")),
)


class Finished(NamedTuple):
    """How many tasks finished. One that was rerun counts each time."""

    succeeded: int
    failed: int
    # Why there may have been more, as a clause. Empty if that is all.
    incomplete: str = ""

    @property
    def total(self) -> int:
        return self.succeeded + self.failed


def finished_tasks(
    access: Access, owner: Owner, start: datetime, end: datetime, sampled: Mapping[str, int], minutes: int
) -> Finished:
    """Count tasks. `sampled`, the sums of the samples of the owner's `minutes` in the range, gives a lower bound."""
    if isinstance(owner, Pool):
        start, end = max(start, owner.creation_time or start), min(end, owner.gone_at or end)
    earlier = start - SAMPLE_DELAY
    jobs = [owner] if isinstance(owner, Job) else _jobs(access, owner, earlier, end)
    changed = [job for job in jobs if job.last_task_activity and job.last_task_activity >= earlier]
    at_least = _lower_bound(owner, changed, start, end, sampled)
    seen = sampled["succeeded"] + sampled["failed"]
    if at_least.total > MAX_TASKS or len(jobs) > MAX_JOBS:
        return at_least._replace(incomplete=_TOO_MANY)
    if any(job.tasks_expired_at for job in changed):
        return at_least._replace(incomplete=_NOT_KEPT)
    here = Q(job__in=changed)
    if isinstance(owner, Pool):
        here &= Q(pool_name__iexact=owner.name) | Q(pool_name="", job__pool_key=owner.key)
    rows = Task.objects.filter(here, state_transition_time__lt=end)
    completed = Q(state="completed")
    ended = completed & Q(state_transition_time__gte=start)
    tasks = rows.filter(state_transition_time__gte=earlier)[: MAX_TASKS + 1].aggregate(
        read=Count("pk"),
        since_earlier=Count("pk", filter=completed),
        ended=Count("pk", filter=ended),
        failed=Count("pk", filter=ended & Q(result="failure")),
    )
    rerun = FailedAttempt.objects.filter(here, retried=False, end_time__gte=earlier, end_time__lt=end).aggregate(
        failed=Count("pk", filter=Q(end_time__gte=start)), since_earlier=Count("pk")
    )
    if tasks["read"] > MAX_TASKS:
        return at_least._replace(incomplete=_TOO_MANY)
    # Those that cannot be placed in time count only in a range that holds all the times that they could have.
    within = Q(before__gte=start) & (Q(unwatched=False) | Q(after__gte=start))
    unseen = UnseenEnds.objects.filter(here, job__in=[job for job in changed if job.inferred_tasks])
    inferred = unseen.filter(before__gte=earlier, before__lt=end).aggregate(
        since_earlier=Sum("tasks", default=0),
        **{result: Sum("tasks", filter=within & Q(result=result), default=0) for result in ("success", "failure")},
    )
    if seen > sum(each["since_earlier"] or 0 for each in (tasks, rerun, inferred)):
        return at_least._replace(incomplete=_NOT_KEPT)
    unobserved = minutes - sampled["minutes"] > MAX_UNOBSERVED_MINUTES
    incomplete = next(_reasons_incomplete(owner, jobs, start, end), _UNOBSERVED if unobserved else "")
    succeeded = tasks["ended"] - tasks["failed"] + (inferred["success"] or 0)
    failed = tasks["failed"] + rerun["failed"] + (inferred["failure"] or 0)
    return Finished(succeeded, failed, _INFERRED if inferred["since_earlier"] else incomplete)


def active_jobs(access: Access, owner: Account | Pool, start: datetime, end: datetime) -> list[QuerySet[Job]]:
    """Select the visible jobs that may have run tasks in the range, in parts that each have an index of their own."""
    jobs = _jobs_alive(access, owner, start, end)
    parts = [
        jobs.filter(unsettled=True),
        jobs.filter(state_transition_time__gte=start),
        jobs.filter(gone_at__isnull=False, gone_at__gte=start, end_time=None),
    ]
    if isinstance(owner, Account):
        return parts
    # The index of pools would lead through every job that a long-lived pool has ever had.
    key = F("pool_key") if owner.gone_at else Lower("pool_key")
    return [part.alias(pool=key).filter(pool=owner.key) for part in parts]


def _jobs_alive(access: Access, owner: Account | Pool, start: datetime, end: datetime) -> QuerySet[Job]:
    visible = account_of(owner).jobs.visible_to(access)
    return visible.exclude(creation_time__gte=end).exclude(gone_at__lt=start).exclude(end_time__lt=start)


def _jobs(access: Access, owner: Account | Pool, start: datetime, end: datetime) -> list[Job]:
    """Load the active jobs and, for a pool, those that have moved off it."""
    parts = active_jobs(access, owner, start, end)
    if isinstance(owner, Pool):
        latest = owner.account.jobs.visible_to(access).order_by("-state_transition_time").values("pk")[:MAX_JOBS]
        moves = Event.objects.filter(noun="job", resource_pk__in=latest, at__gte=start, change="pool")
        moved = [pk for pk, pool in moves.values_list("resource_pk", "before") if str(pool).lower() == owner.key]
        parts.append(_jobs_alive(access, owner, start, end).filter(pk__in=moved))
    return list({job for part in parts for job in part.select_related("poll").only(*_JOB_COLUMNS)[: MAX_JOBS + 1]})


def _lower_bound(owner: Owner, jobs: list[Job], start: datetime, end: datetime, sampled: Mapping[str, int]) -> Finished:
    """Take the greater of what the samples saw and the totals of the jobs that lie wholly in the range."""
    inside = [
        job
        for job in jobs
        if job.creation_time and job.last_task_change and start <= job.creation_time and job.last_task_change < end
        if not isinstance(owner, Pool) or job.pool_key == owner.key
    ]
    succeeded, failed = sum(job.succeeded_tasks for job in inside), sum(job.failed_tasks for job in inside)
    return max(
        Finished(succeeded, failed),
        Finished(sampled["succeeded"], sampled["failed"]),
        key=lambda bound: bound.total,
    )


def _reasons_incomplete(owner: Owner, jobs: list[Job], start: datetime, end: datetime) -> Iterator[str]:
    if not isinstance(owner, Job) and not _is_read(account_of(owner).polls.filter(kind=Poll.Kind.JOBS).first(), end):
        yield "the jobs could not be read lately"
    for job in jobs:
        poll = getattr(job, "poll", None)
        if job.gone_at and (job.running_tasks or (job.cut_short and job.active_tasks) or not job.tasks_read):
            yield "a job was deleted before all its results were seen"
        elif not job.tasks_read or (poll and poll.due_at and not _is_read(poll, end)):
            yield "some tasks have yet to be read"
    # Deleted tasks have no index, so a long queue is not searched for them.
    short = [job for job in jobs if job.active_tasks <= MAX_TASKS // len(jobs)]
    deleted = Task.objects.filter(gone_at__gte=start).exclude(creation_time__gte=end)
    searches = ((jobs, "running"), (jobs, "preparing"), (short, "active"))
    if any(deleted.filter(job__in=some, state=state).exists() for some, state in searches):
        yield "some were deleted before their results were seen"


def _is_read(poll: Poll | None, end: datetime) -> bool:
    return is_current(poll) or bool(poll and poll.synced_at and poll.synced_at >= end)
