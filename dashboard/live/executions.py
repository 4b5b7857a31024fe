"""What ran on nodes beside a job's tasks: preparation and release tasks, and the subtasks of a multi-instance task."""

from collections.abc import Iterator
from datetime import datetime

from dashboard.access.roles import Access
from dashboard.base.times import parse_time
from dashboard.batch import BatchClient, Conflict
from dashboard.live.lists import LiveItem, LiveList, natural_key, read_redacted
from dashboard.mirror.models import Job, Task
from dashboard.mirror.parse import Object

STAGES = {"preparation": "job_preparation_task_execution_info", "release": "job_release_task_execution_info"}
_WORST_FIRST = {"failed": 0, "running": 1, "preparing": 1}


def outcome(execution: Object | None) -> str | None:
    """Return `succeeded` or `failed` once it has completed, and until then its state."""
    if not execution or execution.get("state") != "completed":
        return execution.get("state") if execution else None
    return "failed" if execution.get("result") == "failure" or execution.get("failure_info") else "succeeded"


def _preparations(job: Job, access: Access) -> list[LiveItem]:
    path = f"/{job.subject}/jobpreparationandreleasetaskstatus"
    try:
        rows = read_redacted(job, path, lambda client: client.items(path), access)
    except Conflict as error:
        if error.code != "JobPreparationTaskOrReleaseTaskNotSpecified":
            raise
        return []
    for row in rows:
        row.update({stage: outcome(row[field]) for stage, field in STAGES.items()})
        execution = row[STAGES["preparation"]] or {}
        state = min(filter(None, (row[stage] for stage in STAGES)), key=_rank, default=None)
        row.update(
            id=f"{row['pool_id']}/{row['node_id']}", state=state, start_time=parse_time(execution.get("start_time"))
        )
    return _worst_first(rows, "state")


def _subtasks(task: Task, access: Access) -> list[LiveItem]:
    path = f"/{task.subject}/subtasksinfo"

    def read(client: BatchClient) -> Iterator[Object]:
        return (subtask.pop("nodeInfo", {}) | subtask for subtask in client.items(path))

    rows = read_redacted(task, path, read, access)
    for row in rows:
        row.update({name: parse_time(row[name]) for name in ("start_time", "end_time")}, outcome=outcome(row))
    return _worst_first(rows, "outcome")


def _rank(outcome: str) -> int:
    return _WORST_FIRST.get(outcome, 2)


def _worst_first(rows: list[LiveItem], field: str) -> list[LiveItem]:
    return sorted(rows, key=lambda row: (_rank(row[field]), natural_key(str(row["id"]))))


PREPARATIONS = LiveList(
    noun="preparation",
    owner=Job,
    path="jobpreparationandreleasetaskstatus",
    read=_preparations,
    fields={
        "pool_id": str,
        "node_id": str,
        "state": str,
        "start_time": datetime,
        **dict.fromkeys(STAGES, str),
        **dict.fromkeys(STAGES.values(), dict),
    },
    filters=("state", "node_id"),
)

SUBTASKS = LiveList(
    noun="subtask",
    owner=Task,
    path="subtasksinfo",
    read=_subtasks,
    fields={
        "id": int,
        "state": str,
        "outcome": str,
        "exit_code": int,
        "pool_id": str,
        "node_id": str,
        "start_time": datetime,
        "end_time": datetime,
        "failure_info": dict,
    },
    searched=("id", "node_id"),
    filters=("state", "outcome"),
)
