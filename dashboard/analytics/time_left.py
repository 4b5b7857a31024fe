"""Works out how much longer a job's tasks will take, by the method that suits them."""

import math
from bisect import bisect_right
from collections import Counter
from collections.abc import Sequence
from datetime import datetime

from dashboard.analytics import observe
from dashboard.analytics.forecast import (
    STALL_SECONDS,
    Capacity,
    TimeLeft,
    Unknown,
    forecast,
    forecast_from_backlog,
    is_arriving,
    without_range,
)
from dashboard.analytics.graph import Graph, SeenTask, common_kinds
from dashboard.analytics.models import precedent_of
from dashboard.analytics.playout import forecast_in_bulk, forecast_stages
from dashboard.analytics.precedent import Comparison
from dashboard.analytics.run_times import RunTimes
from dashboard.base.batches import grouped
from dashboard.mirror.models import Job

# The most tasks that are read and played out for a page, and on a worker.
MAX_PLAYED_AT_ONCE, MAX_PLAYED = 2500, 30_000
# A client that adds tasks within this long of others' ends, so many times, is waiting for results.
_REACTION_SECONDS, _REACTIONS = 60, 3


class Forecaster:
    """Forecasts the tasks that a job has, on any number of slots. `now` is on the service's clock."""

    def __init__(self, job: Job, now: datetime, *, on_worker: bool = False) -> None:
        self._job, self._now, self._on_worker = job, now, on_worker
        self._fits = job.listed_tasks <= (MAX_PLAYED if on_worker else MAX_PLAYED_AT_ONCE)
        stages = precedent_of(job)
        whole = self._fits and (job.uses_task_dependencies or bool(stages))
        graph = Graph(observe.every_task(job, MAX_PLAYED) if whole else observe.some_tasks(job))
        if self._fits and not (whole or graph.is_uniform or len(graph.tasks) >= job.total_tasks):
            graph = Graph(observe.every_task(job, MAX_PLAYED))
        self._graph, self._usual = graph, Comparison(graph, stages, now.timestamp()) if stages else None

    @property
    def slowdown(self) -> float | None:
        return self._usual.slowdown if self._usual else None

    def time_left(self, capacity: Capacity) -> TimeLeft | None:
        """Return None if that takes a worker."""
        job, graph, usual = self._job, self._graph, self._usual
        if graph.is_uniform and not (usual and self._fits and not observe.ends_go_unseen(job)):
            left = _from_pace(job, graph.tasks, capacity, self._now)
        elif self._fits:
            left = forecast_stages(graph, capacity, self._now.timestamp(), usual)
        elif self._on_worker:
            left = _in_bulk(job, capacity, self._now)
        else:
            return None
        lacks_stages = usual and usual.lacks_stages and self._fits and not job.ends_with_its_tasks
        if left is not Unknown.STALLED and (lacks_stages or _waits_for_results(graph.tasks)):
            return without_range(left, Unknown.MORE_TO_COME)
        return left


def _from_pace(job: Job, tasks: Sequence[SeenTask], capacity: Capacity, now: datetime) -> TimeLeft:
    seen = observe.pace_of(job, tasks, now)
    speed = capacity.speed(max(1, tasks[0].slots) if tasks else 1)
    # Tasks that are yet to come can only make the job longer.
    left: TimeLeft = forecast(seen._replace(additions=()), speed)
    if observe.ends_go_unseen(job) and job.poll.synced_at:
        marks = observe.backlog_of(job, [end for _, end in seen.runs])
        # One deletion alone is someone cancelling tasks, which says nothing of the pace.
        if len(marks) > 1:
            from_backlog = forecast_from_backlog(job.poll.synced_at.timestamp(), marks, speed)
            left = left if from_backlog is Unknown.STALLED else from_backlog
    return without_range(left, Unknown.ARRIVING) if is_arriving(seen.now, seen.additions) else left


def _in_bulk(job: Job, capacity: Capacity, now: datetime) -> TimeLeft:
    queued, dependent = observe.queue_by_kind(job)
    tasks, seconds = observe.some_tasks(job, MAX_PLAYED), now.timestamp()
    kinds = common_kinds(queued + Counter(task.kind for task in tasks))
    slots: Counter[str] = Counter()
    for kind, number in queued.items():
        slots[kinds[kind]] += number
    times = {}
    for kind, alike in grouped(tasks, lambda task: kinds[task.kind]).items():
        started = [(task.start, task.end) for task in alike if task.start is not None]
        if lengths := [end - start for start, end in started if end is not None]:
            times[kind] = RunTimes(lengths, [seconds - start for start, end in started if end is None])
    idle = seconds - (job.last_task_activity or now).timestamp()
    if times and idle > max(STALL_SECONDS, 3 * max(each.longest for each in times.values())):
        return Unknown.STALLED
    left = forecast_in_bulk(slots, dependent, times, capacity)
    return without_range(left, Unknown.ARRIVING) if is_arriving(seconds, [task.added for task in tasks]) else left


def _waits_for_results(tasks: Sequence[SeenTask]) -> bool:
    """Tell whether the client adds tasks as others end and its queue runs dry, as a workflow engine does."""
    ends = sorted(task.end for task in tasks if task.end is not None)
    reactions, last_added, queued_until = 0, -math.inf, -math.inf
    for task in sorted(tasks, key=lambda task: task.added):
        ended = bisect_right(ends, task.added)
        prompt = ended > 0 and task.added - ends[ended - 1] < _REACTION_SECONDS
        reactions += prompt and task.added > max(last_added + 5, queued_until)
        last_added = task.added
        queued_until = max(queued_until, task.start or (task.added if task.done else math.inf))
    return reactions >= _REACTIONS
