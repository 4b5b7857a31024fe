"""A compute node: booting, running tasks, breaking and leaving."""

from abc import ABC, abstractmethod
from collections import deque
from collections.abc import Callable
from typing import Protocol

from dashboard.simulator.catalog import VmSize
from dashboard.simulator.clock import Timer
from dashboard.simulator.formats import Json, drop_nulls, iso, maybe_iso, pairs
from dashboard.simulator.model.base import ById, Resource
from dashboard.simulator.model.disk import Disk
from dashboard.simulator.model.outcome import SUCCESS, Outcome, SideTaskRun, outcome_of_command

DEFAULT_IDENTITY = {"autoUser": {"scope": "pool", "elevationLevel": "nonadmin"}}
READY = ("idle", "running", "offline")
_SECONDS_BETWEEN_RETRIES = 60
_ERROR_MESSAGES = {
    "DiskFull": "There is not enough disk space on the node",
    "ApplicationPackageError": "One or more application packages specified for the pool are invalid",
    "MountConfigurationError": "A file system could not be mounted on the node",
}


def node_errors(code: str | None, message: str = "", **details: str) -> list[Json]:
    message = message or _ERROR_MESSAGES.get(code or "", "The node met an error")
    return [drop_nulls({"code": code, "message": message, "errorDetails": pairs(details)})] if code else []


class NodeTask(Protocol):
    """A task as the node that runs it sees it."""

    state: str
    node: "Node | None"

    @property
    def slots(self) -> int: ...
    def interrupt(self, option: str) -> None: ...
    def summary(self) -> Json: ...


class BasePool(Resource, ABC):
    """A pool as its nodes, allocation and autoscale see it: no jobs, only machines."""

    nodes: ById["Node"]
    size: VmSize
    slots: int
    windows: bool
    target_dedicated: int
    target_spot: int
    start_task_failure: Outcome | None = None
    start_task_hang: Outcome | None = None  # Holds what the start task writes before it hangs.
    boot_errors: list[Json] | None = None

    @property
    def current_dedicated(self) -> int:
        return sum(node.dedicated for node in self.nodes.all())

    @property
    def current_spot(self) -> int:
        return len(self.nodes) - self.current_dedicated

    @abstractmethod
    def node_changed(self, node: "Node", has_room: bool) -> None: ...

    @abstractmethod
    def node_booted(self, node: "Node") -> None: ...

    @abstractmethod
    def node_removed(self, node: "Node") -> None: ...


class Node:
    def __init__(self, pool: BasePool, dedicated: bool, number: int) -> None:
        self.pool = pool
        self.timeline = pool.timeline
        self.id = f"tvmps_{pool.account.random.getrandbits(256):064x}_{'d' if dedicated else 'p'}"
        self.dedicated = dedicated
        self.number = number
        self.state = "creating"
        self.since = self.allocated = self._counted_at = self.timeline.now
        self.booted: float | None = None
        self.scheduling = True
        self.errors: list[Json] = []
        self.start_task: Json | None = None
        self.start_run: SideTaskRun | None = None
        self.running: dict[NodeTask, Timer] = {}
        self.used_slots = self.tasks_run = self.tasks_succeeded = 0
        self.recent: deque[NodeTask] = deque(maxlen=5)
        self.users: ById[Json] = ById("NodeUser")
        self.disk = Disk(self.timeline)
        self.task_failure: Outcome | None = None
        self.seconds_to_fail = 5.0
        self.props: Json = {}  # Laid over the node's JSON.
        self._lasting_errors: list[Json] | None = None
        self._lasting_start_failure: Outcome | None = None
        self._when_empty: Callable[[], object] | None = None
        self._timer = Timer()
        pool.nodes[self.id] = self
        self._count(1)

    def __repr__(self) -> str:
        return f"<Node {self.id} {self.state}>"

    @property
    def url(self) -> str:
        return f"{self.pool.url}/nodes/{self.id}"

    @property
    def public_address(self) -> tuple[str, int]:
        return f"203.0.113.{sum(self.pool.id.encode()) % 250 + 1}", 50000 + self.number

    def _count(self, change: int) -> None:
        self._counted_at = max(self._counted_at, self.timeline.now)
        self.pool.account.record.count_node(self.pool.id, self.dedicated, self.state, self._counted_at, change)

    def _move_to(self, state: str) -> None:
        if state != self.state:
            self._count(-1)
            self.state, self.since = state, self.timeline.now
            self._count(1)
        self.pool.node_changed(self, state in READY and self.scheduling and self.used_slots < self.pool.slots)

    def _refresh(self) -> None:
        self._move_to("running" if self.running else "idle" if self.scheduling else "offline")

    def _after(self, seconds: float, action: Callable[[], object]) -> None:
        self._timer = self.timeline.after(seconds, action)

    def _take_down(self, state: str, option: str, then: Callable[[], object] | None = None) -> None:
        self._timer.cancel()
        self._when_empty = None
        self._move_to(state)
        for task in list(self.running):
            if task in self.running:  # Ending one task can end its whole job.
                task.interrupt(option)
        if self.running:
            self._when_empty = then
        elif then:
            then()

    def take(self, task: NodeTask) -> None:
        self.running[task] = Timer()
        self.used_slots += task.slots
        if task not in self.recent:
            self.recent.append(task)
        if self.state in READY:
            self._refresh()

    def release(self, task: NodeTask) -> None:
        self.running.pop(task).cancel()
        self.used_slots -= task.slots
        if self.state in READY:
            self._refresh()
        elif self._when_empty and not self.running:
            then, self._when_empty = self._when_empty, None
            then()

    def count_result(self, task: NodeTask, outcome: Outcome) -> None:
        self.tasks_run += 1
        self.tasks_succeeded += outcome.result == "success"
        if task not in self.recent:
            self.recent.append(task)

    def start(self) -> None:
        self.errors, self.start_run = [], None
        self._move_to("starting")
        self._after(self.pool.account.timings.boot, self.finish_boot)

    def finish_boot(self, *, at_once: bool = False) -> None:
        self.booted, self.start_task = self.timeline.now, self.pool.props.get("startTask")
        self.pool.node_booted(self)
        errors = self.pool.boot_errors if self._lasting_errors is None else self._lasting_errors
        if errors is not None:
            self.errors = errors
            self._move_to("unusable")
        elif not self.start_task:
            self._refresh()
        else:
            self._begin_start_task(self.pool.start_task_hang or SUCCESS)
            failure = self._lasting_start_failure or self.pool.start_task_failure
            outcome = failure or outcome_of_command(self.start_task["commandLine"])
            if at_once:
                self._start_task_ended(outcome)
            elif not self.pool.start_task_hang:
                self._after(self.pool.account.timings.start_task, lambda: self._start_task_ended(outcome))

    @property
    def _waits_for_start_task(self) -> bool:
        return bool((self.start_task or {}).get("waitForSuccess", True))

    def _begin_start_task(self, so_far: Outcome, retries: int = 0) -> None:
        self._timer.cancel()
        self.start_run = SideTaskRun(self.timeline.now, so_far=so_far, retries=retries)
        if self._waits_for_start_task:
            self._take_down("waitingforstarttask", "requeue")
        else:
            self._refresh()

    def _start_task_ended(self, outcome: Outcome) -> None:
        assert self.start_run
        # Only an exit code is retried. A limited number of retries takes no time.
        retries = (self.start_task or {}).get("maxTaskRetryCount", 0) if outcome.exit_code else 0
        if retries == -1:
            backdated = int(self.timeline.present - self.timeline.now) // _SECONDS_BETWEEN_RETRIES
            self._begin_start_task(outcome, self.start_run.retries + 1 + backdated)
            return self._after(_SECONDS_BETWEEN_RETRIES, lambda: self._start_task_ended(outcome))
        self.start_run = SideTaskRun(self.start_run.started, self.timeline.now, outcome, retries=retries)
        if outcome.result == "failure" and self._waits_for_start_task:
            self._move_to("starttaskfailed")
        else:
            self._refresh()

    def reboot(self, option: str = "requeue") -> None:
        with self.timeline.moment():
            self._take_down("rebooting", option, lambda: self._after(self.pool.account.timings.reboot, self.start))

    def reimage(self, option: str = "requeue") -> None:
        def wipe() -> None:
            self.disk.wipe()
            self.task_failure = self._lasting_errors = self._lasting_start_failure = None
            self._after(self.pool.account.timings.reimage, self.start)

        with self.timeline.moment():
            self._take_down("reimaging", option, wipe)

    def deallocate(self, option: str = "requeue") -> None:
        seconds = self.pool.account.timings.reboot
        with self.timeline.moment():
            self._take_down("deallocating", option, lambda: self._after(seconds, lambda: self._move_to("deallocated")))

    def leave(self, option: str) -> None:
        self._take_down("leavingpool", option, lambda: self._after(self.pool.account.timings.resize, self.remove))

    def set_scheduling(self, enabled: bool, option: str = "requeue", *, ago: float = 0) -> None:
        with self.timeline.moment(ago):
            self.scheduling = enabled
            if self.state in READY:
                if not enabled:
                    self._take_down(self.state, option)
                self._refresh()

    def remove(self, *, orphan_tasks: bool = False) -> None:
        """Remove the node at once. With `orphan_tasks`, its tasks still claim to be running on it."""
        with self.timeline.moment():
            for timer in self.running.values() if orphan_tasks else ():
                timer.cancel()
            self._take_down("leavingpool", "leave" if orphan_tasks else "requeue")
            self._count(-1)
            self.pool.node_removed(self)

    def force_state(self, state: str, *, ago: float = 0) -> None:
        """Put the node in any state, where it stays until something acts on it."""
        with self.timeline.moment(ago):
            self._take_down(state, "requeue")

    def make_unusable(
        self, code: str | None = "DiskFull", message: str = "", *, lasting: bool = False, ago: float = 0, **details: str
    ) -> None:
        """Break the node until a reboot or, if `lasting`, a reimage. With no code, it is unreachable."""
        with self.timeline.moment(ago):
            self.errors = node_errors(code, message, **details)
            self._lasting_errors = self.errors if lasting else None
            self._take_down("unusable", "requeue")

    def fail_start_task(
        self,
        exit_code: int | None = 1,
        stderr: str = "",
        *,
        stdout: str = "",
        code: str | None = None,
        lasting: bool = False,
        ago: float = 0,
    ) -> None:
        """Fail the start task until a reboot or, if `lasting`, a reimage."""
        with self.timeline.moment(ago):
            outcome = Outcome(exit_code, stderr, code, stdout=stdout)
            self._lasting_start_failure = outcome if lasting else None
            self.hang_start_task()
            self._start_task_ended(outcome)

    def hang_start_task(self, stderr: str = "", *, stdout: str = "", ago: float = 0) -> None:
        """Begin a start task that writes this, and runs until a reboot."""
        with self.timeline.moment(ago):
            self.start_task = self.pool.props.setdefault("startTask", {"commandLine": "./setup.sh"})
            self._begin_start_task(Outcome(stderr=stderr, stdout=stdout))

    def preempt(self, *, seconds: float | None = None, ago: float = 0) -> None:
        """Take the node away. It comes back under the same id after `seconds`, or never."""
        with self.timeline.moment(ago):
            self._take_down("preempted", "requeue")
            self.disk.wipe()
            if seconds is not None:
                self._after(seconds, self.start)

    def fail_tasks(self, exit_code: int = 1, stderr: str = "", *, seconds: float = 5) -> None:
        """Fail every task that starts here within `seconds`, until the node is reimaged."""
        with self.timeline.moment():
            self.task_failure, self.seconds_to_fail = Outcome(exit_code, stderr), seconds

    def directory_info(self, directory: str) -> Json:
        return {
            "taskRootDirectory": directory.replace("/", "\\") if self.pool.windows else directory,
            "taskRootDirectoryUrl": f"{self.url}/files/{directory}",
        }

    def placement(self, directory: str) -> Json:
        where = {"affinityId": f"TVM:{self.id}", "nodeUrl": self.url, "poolId": self.pool.id, "nodeId": self.id}
        return where | self.directory_info(directory)

    def wire(self) -> Json:
        pool, (address, port) = self.pool, self.public_address
        name, backend = ("RDPRule", 3389) if pool.windows else ("SSHRule", 22)
        endpoint = {
            "name": f"{name}.{self.number}",
            "protocol": "tcp",
            "publicIPAddress": address,
            "publicFQDN": f"{pool.id.lower()}.cloudapp.example",
            "frontendPort": port,
            "backendPort": backend,
        }
        recent = [
            task.summary()
            for task in dict.fromkeys((*self.recent, *self.running))
            if task in self.running or (task.node is self and task.state == "completed")
        ]
        run = self.start_run
        retried = {"retryCount": run.retries, "lastRetryTime": iso(run.started) if run.retries else None} if run else {}
        fields = {
            "id": self.id,
            "url": self.url,
            "state": self.state,
            "schedulingState": "enabled" if self.scheduling else "disabled",
            "stateTransitionTime": iso(self.since),
            "lastBootTime": maybe_iso(self.booted),
            "allocationTime": iso(self.allocated),
            "ipAddress": f"10.0.{self.number // 250 % 256}.{self.number % 250 + 4}",
            "affinityId": f"TVM:{self.id}",
            "vmSize": pool.props["vmSize"],
            "totalTasksRun": self.tasks_run,
            "totalTasksSucceeded": self.tasks_succeeded,
            "runningTasksCount": len(self.running),
            "runningTaskSlotsCount": self.used_slots,
            "recentTasks": recent or None,
            "startTask": self.start_task,
            "startTaskInfo": run and run.wire() | drop_nulls(retried),
            "certificateReferences": pool.props.get("certificateReferences"),
            "errors": self.errors or None,
            "isDedicated": self.dedicated,
            "endpointConfiguration": {"inboundEndpoints": [endpoint]},
            "nodeAgentInfo": self.booted and {"lastUpdateTime": iso(self.booted), "version": "1.12.4"},
            "virtualMachineInfo": {"imageReference": pool.props["virtualMachineConfiguration"]["imageReference"]},
        }
        return drop_nulls(fields | self.props)
