"""How a process on a node behaves: a task, a start task, or a job's preparation or release task."""

import re
from dataclasses import dataclass, field

from dashboard.simulator.formats import Json, drop_nulls, iso, maybe_iso, pairs


@dataclass(frozen=True, slots=True)
class Outcome:
    """How a process ended. With a `code` it failed whatever the exit code, which is None if it never ran."""

    exit_code: int | None = 0
    stderr: str = ""
    code: str | None = None
    message: str = "The task failed"
    details: dict[str, str] = field(default_factory=dict)
    # Its last words on stdout.
    stdout: str = ""

    @property
    def result(self) -> str:
        return "failure" if self.code or self.exit_code else "success"

    def wire(self) -> Json:
        failure = None
        if self.code:
            failure = {"code": self.code, "message": self.message, "details": pairs(self.details)}
        elif self.exit_code:
            failure = {
                "code": "FailureExitCode",
                "message": "The task exited with an exit code representing a failure",
                "details": pairs({"Message": "The task process exited with an unexpected exit code"}),
            }
        info = failure and drop_nulls({"category": "UserError", **failure})
        return drop_nulls({"exitCode": self.exit_code, "failureInfo": info, "result": self.result})


SUCCESS = Outcome()
ENDED_BY_USER = Outcome(None, code="TaskEnded", message="Task Was Ended by User Request")
OUT_OF_TIME = Outcome(None, code="TaskEnded", message="The task ran longer than its maxWallClockTime")


def outcome_of_command(command: str) -> Outcome:
    match = re.search(r"\bexit (?:/b )?(\d{1,9})", command)
    code = int(match[1]) if match else 0
    return Outcome(code, f"exit status {code}\n") if code else SUCCESS


@dataclass(slots=True)
class SideTaskRun:
    """One run of a start, preparation or release task."""

    started: float
    ended: float | None = None
    outcome: Outcome | None = None
    so_far: Outcome = SUCCESS  # Holds what it has written, while it has no outcome.
    retries: int = 0

    def wire(self) -> Json:
        state = "completed" if self.outcome else "running"
        times = drop_nulls({"state": state, "startTime": iso(self.started), "endTime": maybe_iso(self.ended)})
        return times | (self.outcome.wire() if self.outcome else {})
