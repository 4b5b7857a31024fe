"""What a node says of its tasks."""

from typing import Any

import msgspec

from dashboard.mirror.parse import Object


class _Execution(msgspec.Struct, rename="camel", frozen=True):
    result: str = ""
    end_time: str | None = None
    failure_info: Object | None = None


class RecentTask(msgspec.Struct, rename="camel"):
    job_id: str = ""
    task_id: str = ""
    task_state: str = ""
    execution_info: _Execution = _Execution()

    @property
    def failed(self) -> bool:
        return self.execution_info.result.lower() == "failure" or self.execution_info.failure_info is not None


class NodeReport(msgspec.Struct, rename="camel"):
    recent_tasks: list[RecentTask] = []
    total_tasks_run: int = 0
    total_tasks_succeeded: int = 0

    @property
    def failures(self) -> int:
        return self.total_tasks_run - self.total_tasks_succeeded


def report_of(description: Any) -> NodeReport:
    """Read a node's description. One that makes no sense reports nothing."""
    try:
        return msgspec.convert(description, NodeReport, strict=False)
    except msgspec.ValidationError:
        return NodeReport()
