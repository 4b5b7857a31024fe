"""The segments of bars and legends: counts by state, each linked to the list behind it."""

from collections.abc import Mapping

from dashboard.accounts.models import Account
from dashboard.mirror.models import Job, Pool
from dashboard.mirror.states import NODE_STATES, named
from dashboard.mirror.summary import AccountSummary
from dashboard.web.components.markup import BarSegment


def node_segments(counts: Mapping[str, int], owner: Account | Pool | None = None) -> list[BarSegment]:
    """Return a segment for each state, linked to the owner's nodes. A table's bars need no links."""
    states = [state for state in {**NODE_STATES, **counts} if counts.get(state)]
    urls = {state: owner.get_page_url("nodes", {"state": state}) if owner else "" for state in states}
    return [BarSegment(*named(state, NODE_STATES), counts[state], urls[state]) for state in states]


def task_segments(job: Job, *, linked: bool = True) -> list[BarSegment]:
    def tasks(**query: str) -> str:
        return job.get_page_url("tasks", query) if linked else ""

    running = ("Last seen running", "quiet") if job.gone_at else ("Running", "busy")
    waiting = "Last seen queued" if job.cut_short else "Not finished" if job.finished else "Queued"
    return [
        BarSegment("Succeeded", "ok", job.succeeded_tasks, tasks(result="success")),
        BarSegment("Failed", "bad", job.failed_tasks, tasks(result="failure")),
        BarSegment("Deleted, result not known", "spot", job.unknown_tasks, tasks(deleted="only")),
        BarSegment(*running, job.running_tasks, tasks(state="running,preparing")),
        BarSegment(waiting, "quiet", job.active_tasks, tasks(state="active")),
    ]


def account_task_segments(summary: AccountSummary) -> list[BarSegment]:
    jobs, tasks = summary.account.get_page_url("jobs"), summary.tasks
    return [
        BarSegment("Succeeded", "ok", tasks["succeeded"], f"{jobs}?has_succeeded=true"),
        BarSegment("Failed", "bad", tasks["failed"], f"{jobs}?has_failures=true&ordering=-failed_tasks"),
        BarSegment("Running", "busy", tasks["running"], f"{jobs}?has_running=true&ordering=-running_tasks"),
        BarSegment("Queued", "quiet", tasks["queued"], f"{jobs}?has_queued=true&ordering=-active_tasks"),
    ]
