"""When a job will finish, going by its tasks and its pool. A page's cost does not grow with the job.

Pages ask `triage/outlook.py`, which also knows what is wrong with the job.
"""

from dataclasses import dataclass, replace
from datetime import datetime, timedelta

from django.core.cache import cache
from django.db.models import F, Q, QuerySet
from django.utils import timezone

from dashboard.accounts.models import Account
from dashboard.analytics.capacity import capacity_of, may_yet_grow
from dashboard.analytics.forecast import AtLeast, Bounds, Capacity, TimeLeft, Unknown
from dashboard.analytics.models import StoredEstimate
from dashboard.analytics.time_left import MAX_PLAYED_AT_ONCE, Forecaster
from dashboard.base.isolation import run_each
from dashboard.base.leases import after
from dashboard.base.times import latest_of, parse_duration
from dashboard.mirror.engines import Engine, engine_of
from dashboard.mirror.freshness import is_stale
from dashboard.mirror.models import UNFINISHED_JOB, Job, Poll, Pool

CACHE_SECONDS = 15
# A large job's estimate rests for this long, and a second for so many tasks. It is too old a while after that.
_REST_SECONDS, _TASKS_PER_SECOND_OF_REST, _GRACE = 20, 2000, timedelta(minutes=5)

_WHY = {
    Unknown.ARRIVING: "Tasks are still being added.",
    Unknown.MORE_TO_COME: "Its tasks are added as they become ready, so more may follow.",
    Unknown.EVERLASTING: "The job stays open for new tasks, so it has no finish of its own.",
    Unknown.TOO_EARLY: "Too few tasks have finished to tell.",
    Unknown.UNSEEN_STAGES: "Some of its stages have not been seen to finish a task.",
    Unknown.BEHIND_OTHERS: "It is waiting behind other work.",
    Unknown.NO_NODES: "No machine is ready to run it.",
    Unknown.SCALING: "Its pool may still be growing to meet it.",
    Unknown.STALLED: "Nothing is moving.",
    Unknown.STUCK: "Some tasks are probably stuck.",
    Unknown.HELD_UP: "It cannot finish until a fault is put right.",
    Unknown.TIME_LIMIT: "At this pace, its time limit will stop it first.",
    Unknown.NEAR_TIME_LIMIT: "Its time limit may stop it first.",
    Unknown.PAUSED: "The job is paused.",
    Unknown.STALE: "The figures are out of date.",
}


@dataclass(frozen=True)
class Estimate:
    """When a job will finish: a range, or else the reason why there is none and perhaps a `not_before`."""

    earliest: datetime | None = None
    latest: datetime | None = None
    not_before: datetime | None = None
    unknown: Unknown | None = None
    # When Azure will end the job, finished or not.
    time_limit: datetime | None = None
    # How many times longer its tasks take than in its workload's earlier runs.
    slowdown: float | None = None

    @property
    def why(self) -> str:
        return _WHY[self.unknown] if self.unknown else ""

    def without_range(self, why: Unknown) -> "Estimate":
        return replace(self, earliest=None, latest=None, not_before=self.earliest or self.not_before, unknown=why)

    def without_times(self, why: Unknown) -> "Estimate":
        return Estimate(unknown=why, time_limit=self.time_limit, slowdown=self.slowdown)


def select_estimate_inputs(jobs: QuerySet[Job]) -> QuerySet[Job]:
    """Load the poll that `estimate_finish` reads along with the jobs, which saves a query for each."""
    return jobs.select_related("poll")


def expects_more(job: Job) -> Unknown | None:
    """Tell whether the job belongs to an engine that may add to it, and in which way."""
    if job.finished or job.ends_with_its_tasks:
        return None
    engine = engine_of(job)
    # TES names a job after its pool, and deletes its tasks, whatever the pool is called.
    if engine in (Engine.TES, Engine.DATA_FACTORY) or (job.key == job.pool_key and job.deleted_tasks):
        return Unknown.EVERLASTING
    return Unknown.MORE_TO_COME if engine else None


def estimate_finish(job: Job, pool: Pool | None, *, stopped: bool) -> Estimate | None:
    """Estimate a job's finish, or return None if it has nothing left to run. `stopped`: no worker is reading Azure."""
    if job.finished or not (job.active_tasks or job.running_tasks):
        return None
    poll: Poll | None = getattr(job, "poll", None)
    if stopped or job.account.paused or (poll and (poll.error or is_stale(poll))):
        return Estimate(unknown=Unknown.STALE)
    if job.state in ("disabled", "disabling"):
        return Estimate(unknown=Unknown.PAUSED)
    if (clocks := clocks_of(job)) is None:
        return Estimate(unknown=Unknown.TOO_EARLY)
    ours, theirs = clocks
    key = f"estimate-{basis_of(job, pool)}-{theirs.timestamp() // CACHE_SECONDS}"
    found: Estimate | None = cache.get(key)
    if found is None:
        found = _work_out(job, pool, ours, theirs)
        cache.set(key, found, 4 * CACHE_SECONDS)
    now = timezone.now()
    if found.earliest and found.latest:
        found = replace(found, earliest=max(found.earliest, now), latest=max(found.latest, now))
    elif found.not_before and found.not_before <= now:
        found = replace(found, not_before=None)
    limit = parse_duration(job.properties.get("constraints", {}).get("maxWallClockTime"), max_days=36_500)
    return _within(found, ours + (job.creation_time + limit - theirs)) if limit and job.creation_time else found


def basis_of(job: Job, pool: Pool | None) -> str:
    """Sum up, for a cache key, what makes an answer about the job wrong at once if it changes."""
    parts = job.pk, job.changed_at.timestamp(), job.total_tasks, job.failed_tasks, bool(job.running_tasks)
    nodes = (pool.pk, pool.changed_at.timestamp(), pool.usable_nodes) if pool else ()
    return "-".join(map(str, (*parts, *nodes)))


def clocks_of(job: Job) -> tuple[datetime, datetime] | None:
    """Return when the job's tasks were last read, on our clock and on the service's. None until all have been."""
    poll: Poll | None = getattr(job, "poll", None)
    if not (poll and poll.swept_at and poll.synced_at and poll.watermark):
        return None
    # The service's clock is past the watermark where it runs ahead of ours.
    return poll.synced_at, latest_of((poll.watermark, job.last_task_change)) or poll.watermark


def _work_out(job: Job, pool: Pool | None, ours: datetime, theirs: datetime) -> Estimate:
    capacity, shortage = capacity_of(job, pool)
    more = expects_more(job)
    if shortage is Unknown.NO_NODES:
        return Estimate(unknown=shortage)
    if more is Unknown.EVERLASTING:
        return Estimate(unknown=more)
    forecaster = Forecaster(job, theirs)
    left, slowdown = forecaster.time_left(capacity), forecaster.slowdown
    found = _stored(job, capacity) if left is None else _dated(left, ours)
    found = replace(found, slowdown=slowdown and round(slowdown, 2))
    if pool and job.active_tasks and may_yet_grow(pool, job, theirs):
        return found.without_times(Unknown.SCALING)
    if shortage:
        return found.without_range(shortage)
    return found.without_range(more) if more and found.unknown not in (Unknown.STALLED, Unknown.STUCK) else found


def _dated(left: TimeLeft, start: datetime) -> Estimate:
    def at(seconds: float) -> datetime:
        return start + timedelta(seconds=min(seconds, 10**9))

    if isinstance(left, Bounds):
        return Estimate(at(left.least), at(left.most))
    return (
        Estimate(not_before=at(left.least), unknown=left.why) if isinstance(left, AtLeast) else Estimate(unknown=left)
    )


def _within(found: Estimate, limit: datetime) -> Estimate:
    """Promise no finish that the job's `maxWallClockTime` would cut short."""
    found, soonest = replace(found, time_limit=limit), found.earliest or found.not_before
    if soonest and soonest > limit:
        return found.without_times(Unknown.TIME_LIMIT)
    return found.without_range(Unknown.NEAR_TIME_LIMIT) if found.latest and found.latest > limit else found


def _stored(job: Job, capacity: Capacity) -> Estimate:
    """Return what a worker made of a large job, unless the job or its slots have changed too much since."""
    now = timezone.now()
    stored = StoredEstimate.objects.filter(job=job, rests_until__gt=now - _GRACE).first()
    if stored and stored.total_tasks != job.total_tasks:
        return Estimate(unknown=Unknown.ARRIVING)
    if not (stored and 0.8 < capacity.present / stored.slots < 1.25) or (stored.latest and stored.latest < now):
        return Estimate(unknown=Unknown.STALE if stored else Unknown.TOO_EARLY)
    return Estimate(
        stored.earliest, stored.latest, stored.not_before, Unknown(stored.unknown) if stored.unknown else None
    )


def estimate_large_jobs(account: Account) -> bool:
    """Renew the stored estimates of the jobs that are too large for a page to read. Return whether more are due."""
    at_work = account.jobs.filter(UNFINISHED_JOB, Q(active_tasks__gt=0) | Q(running_tasks__gt=0), state="active")
    large = at_work.filter(total_tasks__gt=MAX_PLAYED_AT_ONCE, poll__swept_at__isnull=False)
    due = large.filter(Q(estimate=None) | Q(estimate__rests_until__lte=timezone.now()))
    oldest_first = select_estimate_inputs(due).order_by(F("estimate__rests_until").asc(nulls_first=True))
    return run_each(_store, oldest_first[:100], seconds=1) and due.filter(estimate=None).exists()


def _store(job: Job) -> None:
    capacity, _ = capacity_of(job, job.account.pools.living().filter(key=job.pool_key).first())
    found = Estimate(unknown=Unknown.TOO_EARLY)
    if (clocks := clocks_of(job)) and (left := Forecaster(job, clocks[1], on_worker=True).time_left(capacity)):
        found = _dated(left, clocks[0])
    StoredEstimate(
        job=job,
        rests_until=after(_REST_SECONDS + job.listed_tasks // _TASKS_PER_SECOND_OF_REST),
        total_tasks=job.total_tasks,
        slots=capacity.present,
        earliest=found.earliest,
        latest=found.latest,
        not_before=found.not_before,
        unknown=found.unknown or "",
    ).save()
