"""Lists how a job's latest tasks ended, whether they are kept, were deleted since, or were never seen to end."""

from datetime import datetime
from operator import attrgetter
from typing import NamedTuple

from dashboard.mirror.models import Job, UnseenEnds

MAX_LOTS = 5000


class Ends(NamedTuple):
    """One task that was seen to end, or several that ended alike unseen."""

    at: datetime
    # "success", "failure", or empty where it is not known.
    result: str
    node_name: str | None
    tasks: int = 1
    # The entry behind unseen ends, for which `at` is the latest that they can have been.
    unseen: UnseenEnds | None = None
    # Someone terminated it, or its job.
    interrupted: bool = False


def latest_ends(job: Job, after: datetime, until: datetime | None, most: int) -> list[Ends]:
    """List the latest `most` seen ends between two times, and the unseen ones, newest first."""
    rows = job.tasks.filter(result__in=("success", "failure"), state_transition_time__gt=after)
    rows = rows.filter(state_transition_time__lte=until) if until else rows
    columns = ("state_transition_time", "result", "node_name", "failure_code", "failure_info__message")
    ends = [
        Ends(at, result, node, interrupted=_was_interrupted(code, str(message)))
        for at, result, node, code, message in rows.order_by("-state_transition_time").values_list(*columns)[:most]
    ]
    if job.inferred_tasks or job.unknown_tasks:
        # What vanished from the queue may never have run.
        unseen = job.unseen_ends.filter(before__gt=after, node_name__isnull=False, tasks__gt=0)
        unseen = unseen.filter(before__lte=until) if until else unseen
        lots = unseen.order_by("-before")[:MAX_LOTS]
        ends += [Ends(lot.before, lot.result, lot.node_name, lot.tasks, lot) for lot in lots]
    return sorted(ends, key=attrgetter("at"), reverse=True)


def _was_interrupted(failure_code: str, message: str) -> bool:
    """A task that outran its time limit has the same code, and only the message can tell."""
    return failure_code.lower() == "taskended" and "wallclock" not in message.lower().replace(" ", "")
