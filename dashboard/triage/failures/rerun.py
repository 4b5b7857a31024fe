"""Tells how many of a group's failures can be rerun, and when that is no use."""

from dashboard.mirror.engines import Engine, engine_of
from dashboard.mirror.models import Job
from dashboard.mirror.tally.books import SUCCESS
from dashboard.mirror.tally.habits import deletes
from dashboard.triage.models import FailureGroup


def rerunnable(job: Job, group: FailureGroup) -> int:
    """Count the group's tasks that Azure still has."""
    return group.tasks.count() if job.deleted_failed_tasks and group.count else group.count


def why_not_rerun(job: Job) -> str | None:
    if job.finished:
        return "The job has ended, so its tasks can only be run again in a new job."
    engine = engine_of(job)
    # Anyone can name a job after its pool, so TES is told by what it deletes.
    if (engine and engine is not Engine.TES) or deletes(job, SUCCESS) or job.inferred_tasks:
        client = engine or "The job's client"
        return f"{client} would not notice a rerun here, so run the work again from there."
    return None
