"""Lists how a job's latest tasks ended, whether they are kept, were deleted since, or were never seen to end."""

from datetime import datetime
from operator import attrgetter
from typing import NamedTuple

from dashboard.mirror.models import Job


class Ends(NamedTuple):
    """One task that was seen to end, or several that ended alike unseen."""

    at: datetime
    # "success", "failure", or empty where it is not known.
    result: str
    node_name: str | None
    tasks: int = 1
    # For unseen ends, the earliest that they can have been. `at` is then the latest.
    after: datetime | None = None
    # See `UnseenEnds.split_from`.
    split_from: int = 0
    failure_code: str = ""
    exit_code: int | None = None

    @property
    def seen(self) -> bool:
        return self.after is None


def latest_ends(job: Job, since: datetime, most: int) -> list[Ends]:
    """List up to `most` seen ends since then, and as many lots of unseen ones, newest first."""
    rows = job.tasks.filter(result__in=("success", "failure"), state_transition_time__gt=since)
    columns = ("state_transition_time", "result", "node_name", "failure_code", "exit_code")
    ends = [
        Ends(at, result, node, failure_code=code, exit_code=exit_code)
        for at, result, node, code, exit_code in rows.order_by("-state_transition_time").values_list(*columns)[:most]
    ]
    if job.inferred_tasks or job.unknown_tasks:
        # What vanished from the queue may never have run.
        unseen = job.unseen_ends.filter(before__gt=since, node_name__isnull=False).order_by("-before")
        lots = unseen.values_list("before", "result", "node_name", "tasks", "after", "split_from")[:most]
        ends += [Ends(*lot) for lot in lots]
    return sorted(ends, key=attrgetter("at"), reverse=True)
