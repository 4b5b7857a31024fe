"""Changes a job's counts. Its task poll and its pool's ledger both do, so each change is a step, not a value."""

from collections import Counter
from typing import Any

from django.db.models import F

from dashboard.mirror.models import Job

_ENDED = {"success": "succeeded_tasks", "failure": "failed_tasks"}


def counter_of(state: str, result: str) -> str:
    """Name the column of Job that counts such a task. One in an unknown state is only in the total."""
    if state == "completed":
        return _ENDED.get(result, "succeeded_tasks")
    return {"active": "active_tasks", "preparing": "running_tasks", "running": "running_tasks"}.get(state, "")


def inferred(result: str, tasks: int) -> Counter[str]:
    """Return the steps that count these tasks as having ended unseen."""
    return Counter({f"{part}{_ENDED[result]}": tasks for part in ("", "deleted_", "inferred_")})


def lock_queue(job: Job) -> None:
    """Lock the job's row for this transaction, and read afresh the counts that both writers decide from."""
    row = Job.objects.select_for_update(no_key=True).filter(pk=job.pk)
    job.active_tasks, job.outdated_active_tasks = row.values_list("active_tasks", "outdated_active_tasks").get()


def take_steps(job: Job, steps: Counter[str], **also: Any) -> None:
    taken = {column: step for column, step in steps.items() if column and step}
    if taken or also:
        Job.objects.filter(pk=job.pk).update(**{name: F(name) + step for name, step in taken.items()}, **also)
    for name, step in taken.items():
        setattr(job, name, getattr(job, name) + step)
