"""Reads from the mirror what a forecast needs. Each reader but `queue_by_kind` takes a bounded number of rows."""

from collections import Counter
from collections.abc import Sequence
from datetime import datetime, timedelta

from django.db.models import QuerySet

from dashboard.analytics.forecast import ARRIVAL_SECONDS, MAX_CHANGES, MAX_RUNNING, ForecastInput
from dashboard.analytics.graph import SeenTask
from dashboard.base.sql import snapshot, unix_ms
from dashboard.mirror.models import Job, Task
from dashboard.mirror.task_kinds import kind_of

# Once this share of the tasks that left did so unseen, the ends that were seen no longer give the pace.
UNSEEN_SHARE = 0.1
_PROBE = 50
_MAX_KINDS = 10_000
_MAX_LOTS = 3000


def every_task(job: Job, most: int) -> list[SeenTask]:
    """Read the living tasks, and the deleted ones that changed last, up to `most` of each."""
    tasks = _read(_tasks(job).filter(gone_at=None), most)
    if job.deleted_tasks:
        tasks += _read(_latest(job).filter(gone_at__isnull=False), most)
    return tasks


def some_tasks(job: Job, most: int = MAX_CHANGES) -> list[SeenTask]:
    """Read the tasks that changed last, and both ends of the queue by id: another kind of task shows in one of them."""
    tasks = _read(_latest(job), most)
    if len(tasks) == most:
        queue, keys = _tasks(job).filter(gone_at=None, state="active"), {task.key for task in tasks}
        ends = {task.key: task for order in ("key", "-key") for task in _read(queue.order_by(order), _PROBE)}
        tasks += [task for key, task in ends.items() if key not in keys]
    return tasks


@snapshot()
def queue_by_kind(job: Job) -> tuple[Counter[str], int]:
    """Add up the slots that the queued tasks need, by kind, and count those that have parents. It reads them all."""
    slots: Counter[str] = Counter()
    queue = _tasks(job).filter(gone_at=None, state="active")
    for key, display_name, needed in queue.values_list("key", "display_name", "required_slots").iterator(5000):
        kind = kind_of(key, display_name)
        slots[kind if kind in slots or len(slots) < _MAX_KINDS else ""] += needed
    return slots, queue.filter(depends_on__isnull=False).count() if job.uses_task_dependencies else 0


def pace_of(job: Job, tasks: Sequence[SeenTask], now: datetime) -> ForecastInput:
    """Describe the pace of a job of like tasks, given `some_tasks` of it."""
    additions = [task.added for task in tasks]
    if len(tasks) >= MAX_CHANGES:
        # In a busy job, the latest changes may not reach back to a batch that has only just come.
        lately = now - timedelta(seconds=ARRIVAL_SECONDS)
        just_added = _latest(job).filter(state_transition_time__gt=lately, creation_time__gt=lately)
        additions += [task.added for task in _read(just_added, 1)]
    running = _tasks(job).filter(gone_at=None, state="running").order_by("key")
    starts = running.values_list("state_transition_time", flat=True)[:MAX_RUNNING] if job.running_tasks else ()
    managing = bool(_manager(job)) and job.tasks.living().filter(key=_manager(job), state="running").exists()
    return ForecastInput(
        now=now.timestamp(),
        queued=job.active_tasks,
        running=job.running_tasks - managing,
        starts=[start.timestamp() for start in starts if start],
        runs=[(task.start, task.end) for task in tasks if task.start is not None and task.end is not None],
        additions=additions,
    )


def ends_go_unseen(job: Job) -> bool:
    """Tell whether tasks are deleted before their ends are seen. If most successes stay, the rest were cancelled."""
    kept = job.succeeded_tasks - job.deleted_succeeded_tasks
    return job.deleted_tasks > kept and job.inferred_tasks + job.unknown_tasks > UNSEEN_SHARE * job.deleted_tasks


def backlog_of(job: Job, seen_ends: Sequence[float]) -> list[tuple[float, float, float]]:
    """Trace the tasks left and running back through the tally, to each time at which some were found to have ended."""
    lots = list(job.unseen_ends.order_by("-before").values_list("before", "tasks")[:_MAX_LOTS])
    ended: Counter[float] = Counter()
    for before, tasks in lots:
        ended[before.timestamp()] += tasks
    marks, left = [], job.active_tasks + job.running_tasks
    for time, tasks in ended.items():
        marks.append((time, float(left + sum(end > time for end in seen_ends)), float(job.running_tasks)))
        left += tasks
    return marks[::-1]


def _manager(job: Job) -> str:
    return str(job.properties.get("jobManagerTask", {}).get("id", "")).lower()


def _tasks(job: Job) -> QuerySet[Task]:
    # A job manager runs for as long as its job does, whatever the other tasks take.
    return Task.objects.filter(job=job).exclude(key=_manager(job))


def _latest(job: Job) -> QuerySet[Task]:
    return _tasks(job).filter(state_transition_time__isnull=False).order_by("-state_transition_time")


def _read(tasks: QuerySet[Task], most: int) -> list[SeenTask]:
    times = map(unix_ms, ("creation_time", "state_transition_time", "start_time", "end_time", "gone_at"))
    rows = tasks.values_list("key", "display_name", "state", "required_slots", "depends_on", *times)[:most]
    seen = []
    for key, display_name, state, slots, depends_on, added, changed, start, end, gone in rows:
        if state == "completed" and start and end:
            start, end = start / 1000, end / 1000
        else:
            # A retried task keeps the times of its last attempt until the next begins.
            start, end = changed / 1000 if changed and state in ("preparing", "running") and not gone else None, None
        kind, done = kind_of(key, display_name), state == "completed" or gone is not None
        seen.append(SeenTask(key, kind, (added or 0) / 1000, start, end, done, slots, depends_on))
    return seen
