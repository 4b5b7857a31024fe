"""Finds the workloads whose runs need updating, and the jobs that have changed for each. It reads only the mirror."""

from collections.abc import Iterable, Sequence
from datetime import timedelta
from typing import Any

from django.db.models import Count, F, Q, QuerySet
from django.utils import timezone

from dashboard.accounts.models import Account
from dashboard.base.batches import batched, delete_in_steps, run_steps
from dashboard.base.isolation import run_each
from dashboard.base.times import earliest_of, latest_of
from dashboard.mirror.freshness import ACCOUNT_WIDE, JUDGED_FIELDS, is_current
from dashboard.mirror.models import Job, Poll, Pool, Reassignment, Schedule
from dashboard.mirror.watch import request_poll
from dashboard.workloads.forecasts import Finishes, forecast_runs, remember_ended
from dashboard.workloads.job_schedules import adopt_schedules
from dashboard.workloads.models import UNDECIDED_STATES, Run, RunState, Step, Workload
from dashboard.workloads.steps import SIGNED, signature
from dashboard.workloads.update import Sight, Update

TIME_LIMIT_SECONDS = 3
MAX_RUNS = 10_000
# The jobs whose end has yet to be noted in their runs.
STILL_IN_A_RUN = Q(steps__running_tasks__gt=0) | Q(steps__queued_tasks__gt=0)
# How many of its latest jobs a new workload gets, and among how many metadata is looked for.
MAX_JOBS, _MAX_SCHEDULE_JOBS, _MAX_SEARCHED = 5000, 500, 20_000
# So many of a new workload's latest jobs are read, even if they are too old to be read otherwise.
_OLD_JOBS_READ = 10
_REST = timedelta(seconds=25)
_COLUMNS = ("account", "team", "key", "pool_key", "changed_at", "creation_time", "end_time", *SIGNED)
_POLL_COLUMNS = [f"poll__{name}" for name in ("job", "kind", "swept_at", *JUDGED_FIELDS)]


def follow_workloads(account: Account, finishes: Finishes) -> bool:
    """Update the account's workloads, those that have waited longest first. Return True if some are left."""
    listings = {poll.kind: poll for poll in account.polls.filter(ACCOUNT_WIDE)}
    if account.paused or not all(is_current(listings.get(kind)) for kind in (Poll.Kind.JOBS, Poll.Kind.SCHEDULES)):
        return False
    workloads, schedules = adopt_schedules(account, list(account.workloads.all()))
    if not workloads:
        return False
    by_metadata = any(each.metadata for each in workloads)
    jobs = _glance(account.jobs.filter(unsettled=True), metadata=by_metadata)
    pools = _pools_of(account, jobs) if by_metadata else {}
    steps = Step.objects.filter(job__account=account, job__unsettled=True).order_by("started_at")
    measured = {(pk, job): said for pk, job, said in steps.values_list("run__workload", "job", "signature")}
    undecided = Run.objects.filter(workload__account=account, state__in=UNDECIDED_STATES)
    overdue = {run.workload_id: run.checked_at for run in undecided.only(*_TIMES) if _needs_a_look(run)}
    # A team and its workload can be made together, and its past jobs are known only once they have their owner.
    unfilled = [each for each in workloads if each.limited_to_id and not each.filled]
    if unfilled and Reassignment.objects.filter(account=account).exists():
        workloads = [each for each in workloads if each not in unfilled]
    now, work = timezone.now(), []
    for workload, covered in _covered(workloads, jobs, pools):
        changed = [job for job in filter(_has_begun, covered) if measured.get((workload.pk, job.pk)) != job.signed]
        schedule = schedules.get(workload.job_schedule)
        retimed = workload.job_schedule and workload.next_due_at != (schedule and schedule.next_run_time)
        is_due = (workload.schedule and (workload.next_due_at or now) <= now) or retimed
        awaits_batch = schedule and schedule.next_run_time and schedule.next_run_time <= now
        if changed or is_due or awaits_batch or not workload.filled or workload.pk in overdue:
            work.append((workload, covered, changed, schedule))

    def follow(each: tuple[Workload, list[Any], list[Any], Schedule | None]) -> None:
        workload, covered, changed, schedule = each
        try:
            if not workload.filled:
                covered = changed = past_jobs(workload)
            _update(workload, covered, changed, schedule, listings[Poll.Kind.JOBS], finishes)
        except Exception:
            # Its jobs may be settled, and so out of sight, before the fault is mended.
            Workload.objects.filter(pk=workload.pk).update(filled=False)
            raise

    work.sort(key=lambda each: (not each[0].filled, overdue.get(each[0].pk) or now))
    return run_each(follow, work, seconds=TIME_LIMIT_SECONDS)


def fill(workload: Workload) -> None:
    """Work out the runs of a workload that has just been saved, from all that the mirror has. Finishes come later."""
    account, jobs = workload.account, past_jobs(workload)
    listing = None if account.paused else account.polls.filter(kind=Poll.Kind.JOBS).first()
    schedule = account.schedules.living().filter(key=workload.job_schedule).first() if workload.job_schedule else None
    _update(workload, jobs, jobs, schedule, listing if is_current(listing) else None, None)


def past_jobs(workload: Workload, most: int = MAX_JOBS) -> list[Any]:
    """List the workload's latest jobs, newest first, with only some of their columns."""
    newest = workload.account.jobs.order_by("-creation_time")
    most = min(most, _MAX_SCHEDULE_JOBS) if workload.job_schedule else most
    if not workload.metadata:
        return _glance(newest.filter(workload.covered_by_id())[:most], metadata=False)
    jobs = _glance(newest[:_MAX_SEARCHED], metadata=True)
    [(_, covered)] = _covered([workload], jobs, _pools_of(workload.account, jobs))
    return covered[:most]


def in_full(account: Account, jobs: Sequence[Job]) -> list[Job]:
    """Load all but the secrets of the jobs that have been read and have work."""
    pks = [job.pk for job in jobs if _has_begun(job)]
    rows = account.jobs.select_related("poll").defer("encrypted_properties")
    return [job for batch in batched(pks, 1000) for job in rows.filter(pk__in=batch) if _has_begun(job)]


def forget_old_runs(account: Account) -> bool:
    """Keep each workload's latest runs only. Return True if there may be more to drop."""
    long = account.workloads.annotate(number=Count("runs")).filter(number__gt=MAX_RUNS)
    old = [each.runs.filter(at__lte=each.runs.order_by("-at")[MAX_RUNS].at) for each in long]
    return run_steps(delete_in_steps(*old))


_TIMES = ("workload", "state", "start_by", "finish_by", "checked_at")


def _needs_a_look(run: Run) -> bool:
    """Tell whether a run should be judged again, though none of its jobs has changed."""
    now, checked_at = timezone.now(), run.checked_at
    if checked_at is None or not now - _REST < checked_at <= now:
        return True
    if run.state == RunState.EXPECTED:
        return bool(run.start_by and run.start_by < now)
    return bool(run.finish_by and checked_at <= run.finish_by < now)


def _glance(jobs: QuerySet[Job], *, metadata: bool) -> list[Any]:
    """Load what shows whether each job is selected, has changed and has been read. Each gets its `signed`."""
    columns = [*_COLUMNS, *_POLL_COLUMNS, *["encrypted_properties"] * metadata]
    found: list[Any] = list(jobs.select_related("poll").only(*columns).annotate(summarised_at=F("summary__made_at")))
    for job in found:
        job.signed = signature(job, job.summarised_at)
    return found


def _pools_of(account: Account, jobs: Sequence[Job]) -> dict[str, Pool]:
    pools = account.pools.only("account", "key", "encrypted_properties").order_by("creation_time")
    keys = sorted({job.pool_key for job in jobs})
    return {pool.key: pool for batch in batched(keys, 1000) for pool in pools.filter(key__in=batch)}


def _covered(
    workloads: Sequence[Workload], jobs: Sequence[Job], pools: dict[str, Pool]
) -> Iterable[tuple[Workload, list[Any]]]:
    for workload in workloads:
        covers = workload.coverage()
        yield workload, [job for job in jobs if covers(job, pools.get(job.pool_key))]


def _is_being_read(job: Job) -> bool:
    """Tell whether its tasks have yet to be read to the end, or once more since it ended."""
    poll = getattr(job, "poll", None)
    return poll is not None and poll.due_at is not None and not job.gone_at and (poll.swept_at is None or job.finished)


def _has_begun(job: Job) -> bool:
    return bool(job.total_tasks or job.finished) and not _is_being_read(job)


def _update(
    workload: Workload,
    covered: Sequence[Job],
    changed: Sequence[Job],
    schedule: Schedule | None,
    listing: Poll | None,
    finishes: Finishes | None,
) -> None:
    now, is_new = timezone.now(), not workload.filled
    polls = [poll for job in covered if not job.finished and (poll := getattr(job, "poll", None))]
    read_at = earliest_of(poll.synced_at for poll in (listing, *polls) if poll) if listing else None
    unread_until = latest_of(job.end_time or now for job in covered if _is_being_read(job))
    update = Update(workload, Sight(read_at, unread_until, schedule))
    update.take_in(in_full(workload.account, changed), judge_all_current=is_new)
    if finishes:
        forecast_runs(update, finishes)
    else:
        for run in update.touched.values():
            run.checked_at = None if run.state == RunState.RUNNING else run.checked_at
    if not update.save():
        return
    remember_ended(update)
    # A job with nothing to do is read seldom, and it may be about to show that a run is not missing after all.
    limit = latest_of(run.start_by for run in update.runs.all if run.state == RunState.EXPECTED)
    wanted = [poll.pk for poll in polls if limit and limit < now and poll.synced_at and poll.synced_at <= limit]
    wanted += [job.poll.pk for job in covered[:_OLD_JOBS_READ] if is_new and not job.tasks_read and job.poll.deferred]
    if wanted:
        request_poll(Poll.objects.filter(pk__in=wanted))
