"""Reads what nodes say of their latest tasks. It is the only trace of a task that was deleted before it was seen."""

from collections.abc import Iterable, Iterator
from datetime import datetime
from typing import NamedTuple

from django.db.models import F

from dashboard.base.times import parse_time
from dashboard.mirror.models import Node
from dashboard.mirror.parse import Object

MAX_NODES_READ = 100


class RecentTask(NamedTuple):
    job_key: str
    name: str
    start: datetime | None
    # None while it runs.
    end: datetime | None
    succeeded: bool


def node_descriptions(pool_pk: int) -> list[Object]:
    """List the stored descriptions of some of a pool's nodes: those whose state changed last."""
    nodes = Node.objects.living().filter(pool=pool_pk).order_by(F("state_transition_time").desc(nulls_last=True))
    return list(nodes.values_list("properties", flat=True)[:MAX_NODES_READ])


def recent_tasks(nodes: Iterable[Object]) -> Iterator[RecentTask]:
    for node in nodes:
        for task in node.get("recentTasks") or ():
            run = task.get("executionInfo") or {}
            start, end = parse_time(run.get("startTime")), parse_time(run.get("endTime"))
            succeeded = str(run.get("result")).lower() == "success"
            yield RecentTask(str(task.get("jobId", "")).lower(), str(task.get("taskId", "")), start, end, succeeded)
