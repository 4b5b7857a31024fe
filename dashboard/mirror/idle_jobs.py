"""Tells an idle job that was left open from one that its client will come back to.

A client that comes back to a terminated job fails, so any doubt keeps the job.
"""

from collections.abc import Callable, Mapping, Sequence
from datetime import datetime, timedelta
from functools import cache, cached_property
from itertools import zip_longest

from dashboard.base.batches import grouped
from dashboard.base.times import latest_of, parse_time
from dashboard.base.words import span
from dashboard.mirror.engines import Engine, engine_of
from dashboard.mirror.models import Job, Pool
from dashboard.mirror.parse import Object
from dashboard.mirror.recent_tasks import node_descriptions, recent_tasks

LEFT_AFTER = timedelta(days=1)
# The next run of a schedule waits for its job, and will have a job of its own.
SCHEDULED_LEFT_AFTER = timedelta(minutes=15)
# A job that got tasks after standing idle this long is being reused.
PAUSE = timedelta(hours=6)
# Long enough for a weekly client to come back, and a monthly one.
OVER_A_WEEK, OVER_A_MONTH = timedelta(days=8), timedelta(days=35)
# Jobs this close in time may be steps of one run. On one pool, tasks that we never saw may have bridged a wider gap.
SAME_RUN, SAME_RUN_UNSEEN = timedelta(hours=12), timedelta(days=2)
SHARED_PREFIX = 8
# How long after its last task a pool may still be changing because of it.
_TIME_TO_SCALE_IN = timedelta(hours=2)


def last_activity(job: Job) -> datetime:
    return latest_of((job.last_task_activity, job.state_transition_time, job.creation_time)) or job.changed_at


def left_after(job: Job) -> timedelta:
    """How long a job must have had nothing to do. Only a schedule can give a job an id with a colon in it."""
    return SCHEDULED_LEFT_AFTER if ":" in job.key else LEFT_AFTER


def longest_pause(job: Job) -> float:
    """Return the most seconds for which the job stood idle, and then got another task."""
    longest, busy_until = timedelta(), None
    times = job.tasks.filter(creation_time__isnull=False).order_by("creation_time")
    for added, changed in times.values_list("creation_time", "state_transition_time").iterator(5000):
        assert added
        if busy_until:
            longest = max(longest, added - busy_until)
        elif job.creation_time and added - job.creation_time > OVER_A_WEEK - 2 * LEFT_AFTER:
            # Its earlier tasks have probably been deleted.
            longest = min(added - job.creation_time, OVER_A_MONTH / 3)
        busy_until = latest_of((busy_until, added, changed))
    return longest.total_seconds()


class IdleJobs:
    """Judges idle jobs among an account's unfinished jobs and its pools, by key.

    `nodes_of` gives the descriptions of a pool's nodes, and `pause_of` stands for `longest_pause`.
    """

    def __init__(
        self,
        jobs: Sequence[Job],
        pools: Mapping[str, Pool],
        now: datetime,
        nodes_of: Callable[[Pool], list[Object]] = lambda pool: node_descriptions(pool.pk) if pool.node_states else [],
        pause_of: Callable[[Job], float | None] = longest_pause,
    ) -> None:
        self._jobs, self._pools, self._now = jobs, pools, now
        self._nodes_of, self._pause_of = cache(nodes_of), pause_of
        self._by_pool = grouped(jobs, lambda job: job.pool_key)
        self._reported, self._unexplained = cache(self._find_reported), cache(self._find_unexplained)

    def why_kept(self, job: Job) -> str:
        """Return why something may come back to this idle job, fit to follow "because". Return "" if nothing will."""
        engine, idle = engine_of(job), self._now - last_activity(job)
        if idle < left_after(job):
            return f"it was in use in the last {span(left_after(job))}"
        if ":" in job.key:
            return ""
        if engine is Engine.DATA_FACTORY:
            return "Data Factory adds every activity run on this pool to it"
        if job.key == job.pool_key:
            return "it is named after its pool, and so meant to last as long" if job.key in self._pools else ""
        if engine is Engine.NEXTFLOW:
            return "its Nextflow run may still be going" if job.pk in self._of_live_runs else ""
        if sibling := self._working_sibling(job):
            return f"it may be a step of the same run as job {sibling.name}, which still has work"
        return self._why_reused(job, idle)

    def possible_siblings(self, job: Job) -> list[Job]:
        """List the other jobs that may be of its Nextflow run, the latest at work first."""
        nextflow = self._nextflow if engine_of(job) is Engine.NEXTFLOW else []
        near = (each for each in nextflow if each.pk != job.pk and _created(each) < last_activity(job) + SAME_RUN)
        return sorted((each for each in near if last_activity(each) + SAME_RUN > _created(job)), key=last_activity)[
            ::-1
        ]

    def _why_reused(self, job: Job, idle: timedelta) -> str:
        if job.deleted_tasks and idle < OVER_A_MONTH:
            return "its client deletes its tasks but keeps the job, probably to use it again"
        if (worked := self._unseen_work(job)) and self._now - worked < OVER_A_MONTH:
            return f"tasks that ran on its pool {span(self._now - worked, parts=1)} ago may have been its own"
        if job.total_tasks and last_activity(job) - _created(job) > PAUSE:
            pause = timedelta(seconds=self._pause_of(job) or 0)
            if pause > PAUSE and idle < max(OVER_A_WEEK, 3 * pause):
                return "it has been given more tasks after a long pause before"
        return ""

    def _has_work(self, job: Job) -> bool:
        return bool(job.running_tasks or (job.queued_tasks and job.pool_key in self._pools))

    @cached_property
    def _working_by_prefix(self) -> dict[str, list[Job]]:
        return grouped(filter(self._has_work, self._jobs), lambda job: job.key[:SHARED_PREFIX])

    def _working_sibling(self, job: Job) -> Job | None:
        for other in self._working_by_prefix.get(job.key[:SHARED_PREFIX], ()):
            # Ids that go on with a number are runs of their own, and those that go on with a word are steps.
            parted = next((pair for pair in zip_longest(job.key, other.key, fillvalue="") if pair[0] != pair[1]), ())
            if "".join(parted).isalpha() and abs(_created(other) - _created(job)) < SAME_RUN:
                return other
        return None

    @cached_property
    def _nextflow(self) -> list[Job]:
        return [job for job in self._jobs if engine_of(job) is Engine.NEXTFLOW]

    @cached_property
    def _of_live_runs(self) -> set[int]:
        """The Nextflow jobs that were at work lately, and those that lead up to them in time. A job names no run."""

        def lately(time: datetime | None) -> bool:
            return time is not None and self._now - time < LEFT_AFTER

        def near(job: Job, began: datetime | None, gap: timedelta) -> bool:
            return began is not None and last_activity(job) + gap > began

        def grown(live: list[Job]) -> list[Job]:
            while live:
                began = {key: min(map(_created, jobs)) for key, jobs in grouped(live, lambda job: job.pool_key).items()}
                first, known = min(began.values()), set(live)
                more = [
                    job
                    for job in self._nextflow
                    if job not in known
                    and (
                        near(job, first, SAME_RUN)
                        or (not job.deleted_tasks and near(job, began.get(job.pool_key), SAME_RUN_UNSEEN))
                    )
                ]
                if not more:
                    break
                live += more
            return live

        live = grown([job for job in self._nextflow if self._has_work(job) or lately(last_activity(job))])
        # The nodes are read only for the jobs that this leaves.
        rest = set(self._nextflow).difference(live)
        return {job.pk for job in grown([*live, *(job for job in rest if lately(self._unseen_work(job)))])}

    def _unseen_work(self, job: Job) -> datetime | None:
        """Find when the job last ran a task that has been deleted, or may have."""
        pool = self._pools.get(job.pool_key)
        # A client that deletes tasks keeps no success.
        if pool is None or job.succeeded_tasks > job.deleted_succeeded_tasks:
            return None
        worked = self._reported(pool).get(job.key) or self._unexplained(pool)
        return worked if worked and worked > _created(job) else None

    def _find_reported(self, pool: Pool) -> dict[str, datetime]:
        """Find, by job, when the pool's nodes say that they last ran a task that succeeded or has not ended."""
        tasks = (task for task in recent_tasks(self._nodes_of(pool)) if task.succeeded or not task.end)
        return {key: at for at, key in sorted((task.end or self._now, task.job_key) for task in tasks)}

    def _find_unexplained(self, pool: Pool) -> datetime | None:
        """Find when the pool last stopped working, if no task that is known of ended then."""
        nodes = self._nodes_of(pool)
        times = list(map(_unreported_end, nodes))
        changed = pool.allocation_state_transition_time
        if (
            not nodes
            and pool.follows_tasks
            and changed
            and changed - (pool.creation_time or changed) > _TIME_TO_SCALE_IN
        ):
            times.append(changed - _TIME_TO_SCALE_IN)
        worked = latest_of(times)
        if worked is None or pool.running_tasks:
            return None
        since = worked - SCHEDULED_LEFT_AFTER
        known = [task.end or self._now for task in recent_tasks(nodes)]
        known += [job.last_task_change for job in self._by_pool.get(pool.key, ()) if job.last_task_change]
        ended = Job.objects.filter(account=pool.account_id, pool_key=pool.key, creation_time__gt=since - OVER_A_MONTH)
        return None if any(at > since for at in known) or ended.filter(last_task_change__gt=since).exists() else worked


def _unreported_end(node: Object) -> datetime | None:
    """Return when the node last began or stopped working, if it has run tasks that it does not name."""
    changed, booted = parse_time(node.get("stateTransitionTime")), parse_time(node.get("lastBootTime"))
    if node.get("totalTasksRun", 0) <= len(node.get("recentTasks") or ()):
        return None
    return None if changed and booted and changed - booted < timedelta(minutes=1) else changed


def _created(job: Job) -> datetime:
    return job.creation_time or job.changed_at
