"""Tells which jobs' clients delete which tasks, and so which jobs can have run tasks that were never seen."""

from collections.abc import Collection, Sequence
from datetime import datetime, timedelta
from functools import cached_property
from typing import Any

from django.db.models import Count, F, Max, Min, Q, Sum

from dashboard.mirror.engines import Engine, engine_of
from dashboard.mirror.models import Job, Pool, Task
from dashboard.mirror.recent_tasks import node_descriptions, recent_tasks
from dashboard.mirror.tally.books import FAILURE, RESULTS, SUCCESS

_DELETED_BY = {Engine.NEXTFLOW: (SUCCESS,), Engine.TES: RESULTS}
# A client that deletes a task once it has read it has done so by then.
TIME_TO_DELETE = timedelta(minutes=5)
# The rows of a larger job are not searched for gaps.
MAX_TASKS_SEARCHED = 100_000
# The weight of a job that seems not to have started. It is not 0, since no other job may fit.
_UNLIKELY = 0.001
_WAVES, _MUCH_OF_THE_POOL = 3, 0.3


def listed(job: Job, result: str) -> int:
    return job.listed_failed_tasks if result == FAILURE else job.succeeded_tasks - job.deleted_succeeded_tasks


def deletes(job: Job, result: str) -> bool:
    """Tell whether the job's client is known to delete the tasks with this result. One here and there is no habit."""
    deleted = job.deleted_failed_tasks if result == FAILURE else job.deleted_succeeded_tasks
    if 2 * deleted > listed(job, result):
        return True
    engine = engine_of(job)
    # Anyone can name a job after its pool.
    named = engine is not Engine.TES or job.key.startswith("tes-")
    return bool(engine and named and result in _DELETED_BY.get(engine, ()))


def is_tidied(job: Job) -> bool:
    """Tell whether more of the job's tasks are likely to be deleted soon."""
    return job.last_unseen_end is not None or any(deletes(job, result) for result in RESULTS)


def may_delete(job: Job, result: str) -> bool:
    """Tell whether the job's client deletes such tasks, or has yet to be seen keeping one."""
    keeps_failures = result == FAILURE and engine_of(job) in (Engine.NEXTFLOW, Engine.DATA_FACTORY)
    return deletes(job, result) or not (listed(job, result) or keeps_failures)


def failure_rate(job: Job) -> float:
    """Guess how likely a task that the job's client deletes is to have failed."""
    return (job.failed_tasks + 0.5) / (job.succeeded_tasks + job.failed_tasks + 1) if may_delete(job, FAILURE) else 0


def likelihood(job: Job, result: str) -> float:
    """Weigh a job that may have had such a result unseen. Some of any job's results are seen, so a few are telling."""
    seen = (
        job.failed_tasks - job.inferred_failed_tasks
        if result == FAILURE
        else job.succeeded_tasks - job.inferred_succeeded_tasks
    )
    return 0.5 + min(seen, 5)


def may_hide_tasks(counted: int, jobs: Sequence[Job]) -> bool:
    """Tell whether nodes that have run so many tasks may have run some that these jobs no longer show."""
    surplus = counted - sum(job.succeeded_tasks + job.failed_tasks for job in jobs)
    return bool(counted) and any(
        is_tidied(job) or job.failed_tasks > job.succeeded_tasks or surplus > listed(job, SUCCESS) for job in jobs
    )


class Past:
    """Judges which of a pool's jobs ran tasks that were deleted while nobody was watching."""

    def __init__(self, pool: Pool, jobs: Sequence[Job], now: datetime, named: Collection[str]) -> None:
        """`named` has the keys of the jobs among the nodes' recent tasks."""
        self.pool, self.jobs, self.now, self.named = pool, jobs, now, named

    def weights(self, result: str, after: datetime, before: datetime) -> dict[int, float]:
        """Weigh the jobs that may have run a node's unexplained tasks between two times."""
        return {
            job.pk: part * (_UNLIKELY if result == SUCCESS and self.fails_throughout(job) else self._size(job))
            for job in self.jobs
            if (part := part_open(job, after, before)) and (deletes(job, result) or self._suspect(job, result, part))
        }

    def fails_throughout(self, job: Job) -> bool:
        """Tell whether its kept failures, in several waves, took so much of the pool that few tasks can have passed."""
        rows = self._rows.get(job.pk)
        if not rows or rows["first_success"] or not rows["failed_slot_seconds"] or job.key in self._seen_passing:
            return False
        span = self._since(job.creation_time) - (0 if job.running_tasks else self._since(rows["last_end"]))
        slots = max(self.pool.max_running_tasks, rows["nodes"] * self.pool.task_slots_per_node)
        waves = span / max(1, rows["seconds"] / max(1, job.listed_failed_tasks))
        return bool(waves >= _WAVES and rows["failed_slot_seconds"] >= _MUCH_OF_THE_POOL * span * slots)

    @cached_property
    def _seen_passing(self) -> set[str]:
        return {task.job_key for task in recent_tasks(node_descriptions(self.pool.pk)) if task.succeeded}

    def _size(self, job: Job) -> float:
        if self._awaits_its_turn(job):
            return _UNLIKELY
        return 1 + min(job.failed_tasks + job.running_tasks + job.active_tasks, 20)

    def _awaits_its_turn(self, job: Job) -> bool:
        """Tell whether the tasks that came with the job are still queued, and nothing shows that any has run."""
        rows = self._rows.get(job.pk)
        if not rows or rows["first_start"] or job.completed_tasks or job.key in self.named:
            return False
        return self._since(job.creation_time) - self._since(rows["first_added"]) < 60

    def _suspect(self, job: Job, result: str, part: float) -> bool:
        """Tell a client that deletes from one that came after a job which was deleted whole."""
        if job.listed_tasks > MAX_TASKS_SEARCHED or engine_of(job) not in (None, Engine.TES):
            return False
        rows = self._rows.get(job.pk)
        if rows is None:
            # An empty job may have been left open by mistake, and must not be blamed for another's failures.
            return result == SUCCESS and part >= 0.9 and not job.finished
        kept_since = rows[f"first_{result}"]
        began = rows["first_start"] if job.listed_failed_tasks > 2 else job.creation_time
        span = ((self.now if job.running_tasks else rows["last_end"] or self.now) - (began or self.now)).total_seconds()
        if kept_since and (self.now - kept_since).total_seconds() > min(span / 4, 12 * TIME_TO_DELETE.total_seconds()):
            return False
        # How many tasks its rows show running at once, on average, beside how many it must have kept running.
        busy = (rows["seconds"] + job.running_tasks * self._since(rows["oldest_running"])) / max(span, 1)
        waited = rows["longest_wait"] and rows["longest_wait"].total_seconds() > span / 2
        expected = job.running_tasks or (self.pool.max_running_tasks if waited else 0)
        has_gaps = span > TIME_TO_DELETE.total_seconds() and busy < expected / 2
        if result == FAILURE:
            return has_gaps and (not rows["first_success"] or self._suspect(job, SUCCESS, part))
        return has_gaps or part >= 0.9 or (part >= 0.5 and busy < self.pool.max_running_tasks / 2)

    def _since(self, time: datetime | None) -> float:
        return (self.now - time).total_seconds() if time else 0

    @cached_property
    def _rows(self) -> dict[int, Any]:
        jobs = [job.pk for job in self.jobs if 0 < job.listed_tasks <= MAX_TASKS_SEARCHED]
        figures = Task.objects.living().filter(job__in=jobs).values("job").order_by()
        return {
            row["job"]: row
            for row in figures.annotate(
                seconds=Sum("run_seconds", default=0),
                failed_slot_seconds=Sum(F("run_seconds") * F("required_slots"), filter=Q(result=FAILURE)),
                nodes=Count("node_name", distinct=True),
                first_added=Min("creation_time"),
                first_start=Min("start_time"),
                last_end=Max("end_time"),
                oldest_running=Min("start_time", filter=Q(state="running")),
                longest_wait=Max(F("start_time") - F("creation_time")),
                **{f"first_{result}": Min("end_time", filter=Q(result=result)) for result in RESULTS},
            )
        }


def part_open(job: Job, after: datetime, before: datetime) -> float:
    """Return the part of a stretch of time in which the job was open. A node's first minutes go on starting."""
    created, ended = job.creation_time or after, job.gone_at or job.end_time or before
    if created > before or ended < after:
        return 0
    start = after if created < after + TIME_TO_DELETE else created
    return max(0.001, (min(ended, before) - start) / (before - after)) if before > after else 1
