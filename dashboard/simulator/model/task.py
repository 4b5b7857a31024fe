"""A task. There can be a million, so what tasks share lives in one `SharedDefinition`."""

import json
import math
import re
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

from dashboard.simulator.formats import UNLIMITED, Json, etag, iso, parse_duration
from dashboard.simulator.model.base import Resource
from dashboard.simulator.model.node import DEFAULT_IDENTITY, Node
from dashboard.simulator.model.outcome import ENDED_BY_USER, OUT_OF_TIME, Outcome, outcome_of_command


class BaseJob(Resource, ABC):
    """A job as its tasks see it: they report each change, and it keeps the books."""

    def directory(self, task_id: str) -> str:
        name, _, run = self.id.partition(":")
        return f"workitems/{name}/{run or 'job-1'}/{task_id}"

    @abstractmethod
    def move_task(self, task: "Task", state: str, outcome: Outcome | None = None) -> None: ...

    @abstractmethod
    def task_edited(self, task: "Task") -> None: ...

    @abstractmethod
    def task_removed(self, task: "Task") -> None: ...


class SharedDefinition:
    __slots__ = ("created", "job", "modified", "props", "script", "slots")

    def __init__(self, job: BaseJob, props: Json, script: "Script", created: float) -> None:
        retries = job.props["constraints"]["maxTaskRetryCount"]
        limits = {"maxWallClockTime": UNLIMITED, "retentionTime": "P7D", "maxTaskRetryCount": retries}
        self.props = {"userIdentity": DEFAULT_IDENTITY, "requiredSlots": 1, **props}
        self.props["constraints"] = limits | props.get("constraints", {})
        self.job = job
        self.script = script
        self.slots: int = self.props["requiredSlots"]
        self.created = self.modified = created


@dataclass(frozen=True, slots=True)
class AttemptHistory:
    retries: int = 0
    last_retry: float = 0
    requeues: int = 0
    last_requeue: float = 0
    reactivations: int = 0


_NO_HISTORY = AttemptHistory()


class Task:
    __slots__ = (
        "definition", "history", "id", "index", "node", "outcome", "previous", "previous_since", "since", "started",
        "state", "subtask_nodes",
    )  # fmt: skip

    def __init__(self, definition: SharedDefinition, id: str, index: int) -> None:
        self.definition = definition
        self.id = id
        self.index = index
        self.state = "active"
        self.since = self.previous_since = definition.created
        self.previous: str | None = None
        self.started: float | None = None
        self.node: Node | None = None
        self.subtask_nodes: Sequence[Node] = ()  # The other nodes of a multi-instance task.
        self.outcome: Outcome | None = None
        self.history = _NO_HISTORY

    def __repr__(self) -> str:
        return f"<Task {self.id} {self.state}>"

    @property
    def job(self) -> BaseJob:
        return self.definition.job

    @property
    def props(self) -> Json:
        return self.definition.props

    @property
    def slots(self) -> int:
        return self.definition.slots

    @property
    def instances(self) -> int:
        return int(self.props.get("multiInstanceSettings", {}).get("numberOfInstances", 1))

    @property
    def url(self) -> str:
        return f"{self.job.url}/tasks/{self.id}"

    @property
    def modified(self) -> float:
        return self.definition.modified

    @property
    def result(self) -> str | None:
        return self.outcome.result if self.outcome else None

    @property
    def exit_code(self) -> int | None:
        return self.outcome.exit_code if self.outcome else None

    @property
    def ended(self) -> float | None:
        return self.since if self.outcome else None

    @property
    def files_expired(self) -> bool:
        kept = parse_duration(self.props["constraints"]["retentionTime"])
        return self.ended is not None and self.ended + kept < self.job.timeline.now

    def write_file(self, path: str, content: bytes | str, *, size: int | None = None) -> None:
        if not self.node:
            raise ValueError(f"Task {self.id} has not been on a node.")
        self.node.disk.write(f"{self.job.directory(self.id)}/{path}", content, size=size)

    def edit(self, **props: object) -> None:
        """Give the task a definition of its own, and a new eTag."""
        old = self.definition
        self.definition = SharedDefinition(old.job, old.props | props, old.script, old.created)
        self.definition.modified = old.job.timeline.stamp()
        old.job.task_edited(self)

    def run(self, node: Node) -> None:
        self.node, self.started = node, self.job.timeline.now
        self.job.move_task(self, "running")
        self.set_timer(node)

    def set_timer(self, node: Node) -> None:
        script, timeline = self.definition.script, self.job.timeline
        seconds, outcome = script.seconds_of(self), script.outcome_of(self)
        if node.task_failure:
            seconds, outcome = min(seconds, node.seconds_to_fail), node.task_failure
        if seconds > (limit := parse_duration(self.props["constraints"]["maxWallClockTime"])):
            seconds, outcome = limit, OUT_OF_TIME
        node.running[self].cancel()
        if seconds < math.inf:
            node.running[self] = timeline.after(self.since + seconds - timeline.now, lambda: self._exit(outcome))

    def _exit(self, outcome: Outcome) -> None:
        allowed = self.props["constraints"]["maxTaskRetryCount"]
        if outcome.exit_code and (allowed == -1 or self.history.retries < allowed) and self.job.state == "active":
            self.history = replace(self.history, retries=self.history.retries + 1, last_retry=self.job.timeline.now)
            self.return_to_queue()
        else:
            self.finish(outcome)

    def finish(self, outcome: Outcome, *, ago: float = 0) -> None:
        with self.job.timeline.moment(ago):
            if self.node and self.state == "running":
                self.node.count_result(self, outcome)
            self._leave_nodes()
            self.job.move_task(self, "completed", outcome)

    def return_to_queue(self) -> None:
        self._leave_nodes()
        self.job.move_task(self, "active")

    def requeue(self, *, ago: float = 0) -> None:
        with self.job.timeline.moment(ago):
            self.history = replace(self.history, requeues=self.history.requeues + 1, last_requeue=self.job.timeline.now)
            self.return_to_queue()

    def interrupt(self, option: str) -> None:
        """Apply a deallocation or disable option. The others let the task finish."""
        if option == "requeue":
            self.requeue()
        elif option == "terminate":
            self.finish(ENDED_BY_USER)

    def terminate(self) -> None:
        with self.job.timeline.moment():
            self.edit()
            self.finish(ENDED_BY_USER)

    def reactivate(self) -> None:
        with self.job.timeline.moment():
            self.edit()
            self.history = AttemptHistory(reactivations=self.history.reactivations + 1)
            self.node = self.started = None
            self.return_to_queue()

    def hang(self) -> None:
        """Keep a running task from ending, until it is terminated or requeued."""
        with self.job.timeline.moment():
            if not self.node or self.state != "running":
                raise ValueError(f"Only a running task can hang; {self.id} is {self.state}.")
            self.node.running[self].cancel()

    def remove(self) -> None:
        with self.job.timeline.moment():
            self._leave_nodes()
            self.job.task_removed(self)

    def _leave_nodes(self) -> None:
        if self.node and self in self.node.running:
            for node in (self.node, *self.subtask_nodes):
                node.release(self)

    def execution_info(self) -> Json:
        history = self.history
        info: Json = {} if self.started is None else {"startTime": iso(self.started)}
        if self.outcome:
            info["endTime"] = iso(self.since)
            info |= self.outcome.wire()
        info["retryCount"], info["requeueCount"] = history.retries, history.requeues
        if history.retries:
            info["lastRetryTime"] = iso(history.last_retry)
        if history.requeues:
            info["lastRequeueTime"] = iso(history.last_requeue)
        return info

    def summary(self) -> Json:
        """Return its entry in a node's `recentTasks`."""
        names = {"taskUrl": self.url, "jobId": self.job.id, "taskId": self.id}
        return names | {"taskState": self.state, "executionInfo": self.execution_info()}

    def wire(self) -> Json:
        definition = self.definition
        fields = {
            "id": self.id,
            "url": self.url,
            "eTag": etag(definition.modified),
            "creationTime": iso(definition.created),
            "lastModified": iso(definition.modified),
            "state": self.state,
            "stateTransitionTime": iso(self.since),
            **definition.props,
            "executionInfo": self.execution_info(),
        }
        if "outputFiles" in fields and (account := definition.job.account).serves_storage:
            uploads = json.dumps(fields["outputFiles"])
            fields["outputFiles"] = json.loads(re.sub(r"https://\w+\.blob\.[\w.]+", account.storage_url, uploads))
        if self.previous:
            fields["previousState"], fields["previousStateTransitionTime"] = self.previous, iso(self.previous_since)
        if self.node:
            fields["nodeInfo"] = self.node.placement(definition.job.directory(self.id))
        elif self.outcome:
            fields["nodeInfo"] = {}
        return fields


@dataclass(slots=True)
class Script:
    """What a task does when it runs. Each part is a value, or a function of the task."""

    seconds: float | Callable[[Task], float]
    outcome: Outcome | Callable[[Task], Outcome]
    rerun: Outcome | None  # The outcome once reactivated, where that differs.
    stdout: str | Callable[[Task], str]

    def seconds_of(self, task: Task) -> float:
        return self.seconds(task) if callable(self.seconds) else self.seconds

    def outcome_of(self, task: Task) -> Outcome:
        if self.rerun and task.history.reactivations:
            return self.rerun
        return self.outcome(task) if callable(self.outcome) else self.outcome


def script_of_command(command: str, seconds: float) -> Script:
    """Read `sleep N`, `exit N` and `echo TEXT` from a command line. Nothing is executed."""
    sleep = re.search(r"\bsleep (\d{1,9}(?:\.\d+)?)", command)
    echoed = "".join(f"{text.strip()}\n" for text in re.findall(r"\becho ([^;&|'\"]*)", command))
    return Script(float(sleep[1]) if sleep else seconds, outcome_of_command(command), None, echoed)
