"""Azure's states in words, each with a tone for its colour."""

from typing import NamedTuple

from dashboard.mirror.activity import activity_of
from dashboard.mirror.models import Job, Pool, Resource, Task


class Status(NamedTuple):
    label: str
    # ok, busy, wait, bad, spot or quiet.
    tone: str


# In the order in which they are shown: problems first.
NODE_STATES = {
    "unusable": Status("Unusable", "bad"),
    "starttaskfailed": Status("Start task failed", "bad"),
    "unknown": Status("Unreachable", "bad"),
    "preempted": Status("Preempted", "spot"),
    "creating": Status("Creating", "wait"),
    "starting": Status("Starting", "wait"),
    "waitingforstarttask": Status("Running start task", "wait"),
    "rebooting": Status("Rebooting", "wait"),
    "reimaging": Status("Reimaging", "wait"),
    "upgradingos": Status("Upgrading OS", "wait"),
    "running": Status("Running", "busy"),
    "idle": Status("Idle", "ok"),
    "offline": Status("Drained", "quiet"),
    "leavingpool": Status("Leaving", "quiet"),
    "deallocating": Status("Deallocating", "quiet"),
    "deallocated": Status("Deallocated", "quiet"),
}
JOB_STATES = {
    "active": Status("Active", "busy"),
    "enabling": Status("Enabling", "wait"),
    "disabling": Status("Disabling", "wait"),
    "disabled": Status("Disabled", "wait"),
    "terminating": Status("Terminating", "wait"),
    "completed": Status("Completed", "quiet"),
    "deleting": Status("Deleting", "wait"),
}
TASK_STATES = {
    "active": Status("Queued", "quiet"),
    "preparing": Status("Preparing", "wait"),
    "running": Status("Running", "busy"),
    "completed": Status("Completed", "quiet"),
}
ALLOCATION_STATES = {
    "resizing": Status("Resizing", "wait"),
    "stopping": Status("Stopping resize", "wait"),
}
JOB_ACTIVITIES = JOB_STATES | {
    "running": Status("Running", "busy"),
    "waiting": Status("Waiting", "wait"),
    "idle": Status("Idle", "quiet"),
    "failed": Status("Failed", "bad"),
    "unknown": Status("Not known", "quiet"),
}
# Idle nodes are paid for.
POOL_ACTIVITIES = JOB_ACTIVITIES | {"idle": Status("Idle", "wait"), "empty": Status("Empty", "quiet")}
_BY_NOUN = {"node": NODE_STATES, "schedule": JOB_STATES, "task": TASK_STATES, "pool": JOB_STATES}


def named(state: str, states: dict[str, Status]) -> Status:
    """Return a state's label and tone. One that is new to us is shown as Azure spells it."""
    return states.get(state) or Status(state.capitalize() or "Not reported", "quiet")


def status_of(row: Resource) -> Status:
    if row.gone_at:
        return Status("Deleted", "quiet")
    if isinstance(row, Task):
        if row.state == "completed":
            return Status("Failed", "bad") if row.failed else Status("Succeeded", "ok")
        if row.state == "active" and row.job.finished and not row.job.cut_short:
            return Status("Did not finish" if row.has_run else "Never ran", "quiet")
        if row.job.gone_at:
            return Status(f"Last seen {named(row.state, TASK_STATES).label.lower()}", "quiet")
    if isinstance(row, Pool) and row.state != "deleting":
        if row.allocation_state != "steady":
            return named(row.allocation_state, ALLOCATION_STATES)
        if row.troubled:
            return Status("Formula failing" if row.auto_scale_error else "Resize failed", "bad")
        return named(activity_of(row), POOL_ACTIVITIES)
    if isinstance(row, Job):
        return named(activity_of(row), JOB_ACTIVITIES)
    return named(row.state, _BY_NOUN[row.noun])
