"""Measures a job as a step of a run: whole or, if it is everlasting, by the minutes in which its tasks were added."""

import re
from collections.abc import Iterable, Sequence
from datetime import datetime, timedelta
from typing import Any, NamedTuple

from django.db.models import Count, ExpressionWrapper, F, IntegerField, Max, Min, Q, Sum
from django.utils import timezone

from dashboard.analytics.figures import Figures
from dashboard.base.sql import unix_ms
from dashboard.base.times import latest_of
from dashboard.mirror.engines import Engine, engine_of, process_of
from dashboard.mirror.models import Job, Task
from dashboard.mirror.task_kinds import kind_of
from dashboard.workloads.models import Step

# The columns of a job that `signature` reads.
SIGNED = ("state", "gone_at", "total_tasks", "running_tasks", "succeeded_tasks", "failed_tasks", "last_task_change")
QUARTERS = (0.25, 0.5, 0.75)
# A client may delete its job as soon as it ends. Work that was this near its end is taken to have reached it.
_UNSEEN_SECONDS = 120
_LONG_UNWATCHED = 600
# History's last sample of a job comes within this time.
_SAMPLED_WITHIN = timedelta(minutes=3)
_MAX_MINUTES = 100_000
_JOBS_SEARCHED, _TASKS_SEARCHED = 100, 10_000
_ERRORS = {"maxwallclocktimeexpiry": "reached its time limit", "taskfailed": "was ended by a task's failure"}


def signature(job: Job, summarised_at: datetime | None) -> str:
    """Sum up the job, so that it is measured again only when it has changed."""
    sampled = timezone.now() - (job.last_task_change or job.changed_at) > _SAMPLED_WITHIN
    return " ".join(map(str, (*(getattr(job, name) for name in SIGNED), summarised_at, sampled)))


def new_step(job: Job, at: datetime) -> Step:
    name = process_of(job).lower() or kind_of(job.name)
    label = process_of(job) or job.display_name or re.sub(r"[\W_]*#[#\W_t]*(?![a-z])", " ", name).strip() or job.name
    engine = engine_of(job) or ""
    return Step(job=job, name=name, label=label, engine=engine, pool_key=job.pool_key, started_at=at, changed_at=at)


def measure_whole(step: Step, job: Job, figures: Figures | None) -> None:
    step.total_tasks, step.succeeded_tasks, step.unknown_tasks = job.total_tasks, job.succeeded_tasks, job.unknown_tasks
    step.failed_tasks, step.running_tasks, step.queued_tasks = job.failed_tasks, job.tasks_running_now, job.queued_tasks
    step.inferred_tasks = job.inferred_tasks if job.tasks_read else None
    step.pool_key, step.closed_at = job.pool_key, _closed_at(job)
    step.error = "could not start" if job.scheduling_error else _ERRORS.get(job.terminate_reason.lower(), "")
    if job.failed_tasks and _manager_ended_with(job):
        step.failed_tasks, step.succeeded_tasks = step.failed_tasks - 1, step.succeeded_tasks + 1
    if figures and figures.run_time:
        step.mean_seconds = figures.run_time.total_seconds / figures.run_time.tasks
        step.marks = _marks(step, [(point.at, point.succeeded + point.failed) for point in figures.progress])
    ended_unseen = step.dropped_tasks or not job.last_task_activity
    step.changed_at = latest_of((step.started_at, job.last_task_activity, step.closed_at if ended_unseen else None))  # type: ignore[assignment]
    queue_seconds = job.active_tasks * (step.mean_seconds or _UNSEEN_SECONDS) / max(1, job.running_tasks)
    unwatched = _seconds_unwatched(job)
    if job.cut_short and queue_seconds < max(_UNSEEN_SECONDS, unwatched):
        step.unknown_tasks += step.dropped_tasks
    if job.cut_short and (not job.total_tasks or (step.unknown_tasks and unwatched > _LONG_UNWATCHED)):
        # Neither what it went on to do nor when it ended is known.
        step.inferred_tasks, step.changed_at = None, job.last_task_activity or step.started_at
    # A time limit that ends a job with all its work done has done no harm.
    step.error = step.error if job.scheduling_error or step.succeeded_tasks < step.total_tasks else ""


def _seconds_unwatched(job: Job) -> float:
    """Return how long a job can have gone on between the last reading of its tasks and its deletion."""
    poll = getattr(job, "poll", None)
    return (job.gone_at - poll.synced_at).total_seconds() if job.gone_at and poll and poll.synced_at else 0


def _closed_at(job: Job) -> datetime | None:
    return (job.end_time or job.gone_at or job.state_transition_time) if job.finished else None


def _manager_ended_with(job: Job) -> bool:
    """Tell whether the job's manager task counts as failed only because it was still running when its job ended."""
    manager = str(job.properties.get("jobManagerTask", {}).get("id", "")).lower()
    ended_in_order = manager and job.finished and job.total_tasks > 1 and not job.active_tasks
    return bool(ended_in_order) and job.tasks.filter(key=manager, failure_code__iexact="TaskEnded").exists()


def _marks(step: Step, ended: Sequence[tuple[datetime, int]]) -> list[float]:
    """Find the quarters in a running count of the tasks that had ended."""
    if not (ended and ended[-1][1]):
        return []
    times = (next(at for at, tasks in ended if tasks >= part * ended[-1][1]) for part in QUARTERS)
    return [max(0, round((at - step.started_at).total_seconds())) for at in times]


def note_last_failures(steps: Iterable[Step]) -> None:
    """Find when each step of an engine last had a failure, and last got a task. That tells whether it was retried."""
    by_job = {step.job_id: step for step in steps if step.engine and step.failed_tasks and step.since is None}
    rows = Task.objects.filter(job__in=by_job).values_list("job").order_by()
    for pk, added, failed in rows.annotate(Max("creation_time"), last=Max("end_time", filter=Q(result="failure"))):
        by_job[pk].last_added_at, by_job[pk].last_failure_at = added, failed


def note_last_additions(steps: Sequence[Step]) -> None:
    """Find when the latest plain jobs with no work left last got a task. That tells whether they come in waves."""
    idle = [step for step in steps if not (step.engine or step.since or step.busy)]
    by_job = {step.job_id: step for step in idle[-_JOBS_SEARCHED:] if 1 < step.total_tasks <= _TASKS_SEARCHED}
    for pk, added in Task.objects.filter(job__in=by_job).values_list("job").order_by().annotate(Max("creation_time")):
        by_job[pk].last_added_at = added


class Minute(NamedTuple):
    """The tasks that were added to a job in one minute."""

    first_added: datetime
    last_added: datetime
    changed_at: datetime | None
    last_failure: datetime | None
    succeeded: int
    failed: int
    running: int
    queued: int
    slot_seconds: float
    seconds: float


def is_everlasting(job: Job) -> bool:
    return engine_of(job) in (Engine.DATA_FACTORY, Engine.TES)


def may_be_reused(job: Job) -> bool:
    """Tell whether the job could be getting the tasks of one run after another."""
    return not (engine_of(job) or ":" in job.key or job.ends_with_its_tasks or job.tasks_expired_at)


def minutes_of(job: Job, since: datetime | None) -> list[Minute]:
    """Add up the tasks that were added since then, oldest first."""
    tasks = Task.objects.filter(job=job, creation_time__isnull=False)
    # The second condition follows from the first, and has an index.
    tasks = tasks.filter(creation_time__gte=since, state_transition_time__gte=since) if since else tasks
    minute = ExpressionWrapper(unix_ms("creation_time") / 60_000, IntegerField())
    ended, living = Q(state="completed"), Q(gone_at=None)
    rows: Any = tasks.values(minute=minute).annotate(
        first_added=Min("creation_time"),
        last_added=Max("creation_time"),
        changed=Max("state_transition_time"),
        last_failure=Max("end_time", filter=Q(result="failure")),
        succeeded=Count("pk", filter=ended & ~Q(result="failure")),
        failures=Count("pk", filter=ended & Q(result="failure")),
        running=Count("pk", filter=living & Q(state__in=("preparing", "running"))),
        queued=Count("pk", filter=living & Q(state="active")),
        slot_seconds=Sum(F("run_seconds") * F("required_slots"), default=0.0),
        seconds=Sum("run_seconds", default=0.0),
    )
    return [Minute(*list(row.values())[1:]) for row in rows.order_by("-minute")[:_MAX_MINUTES]][::-1]


def measure_period(step: Step, job: Job, minutes: Sequence[Minute], until: datetime | None) -> None:
    """Measure the part of an everlasting job from its minutes, and the ends that were inferred before `until`."""
    seen = {name: sum(getattr(each, name) for each in minutes) for name in Minute._fields[4:]}
    unseen, last_unseen = dict.fromkeys(("success", "failure", ""), 0), {}
    if job.inferred_tasks or job.unknown_tasks:
        lots = job.unseen_ends.filter(Q(before__lt=until) if until else Q(), before__gte=step.since)
        for result, tasks, last in lots.values_list("result").annotate(Sum("tasks"), Max("before")).order_by():
            unseen[result], last_unseen[result] = tasks, last
    step.succeeded_tasks, step.failed_tasks = seen["succeeded"] + unseen["success"], seen["failed"] + unseen["failure"]
    step.unknown_tasks, step.inferred_tasks = unseen[""], unseen["success"] + unseen["failure"]
    step.total_tasks = step.done_tasks + seen["running"] + seen["queued"]
    step.running_tasks, step.queued_tasks = (0, 0) if job.finished else (seen["running"], seen["queued"])
    step.closed_at, step.last_added_at = _closed_at(job), minutes[-1].last_added
    step.last_failure_at = latest_of((last_unseen.get("failure"), *(each.last_failure for each in minutes)))
    step.changed_at = latest_of((*last_unseen.values(), *(each.changed_at for each in minutes))) or step.started_at
    timed = seen["succeeded"] + seen["failed"]
    step.mean_seconds = seen["seconds"] / timed if timed else None
    ends, ended = sorted((each.changed_at or each.last_added, each.succeeded + each.failed) for each in minutes), 0
    step.marks = _marks(step, [(at, ended := ended + tasks) for at, tasks in ends])
