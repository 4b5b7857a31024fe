"""A job: its states, its pool, the placing of its tasks on nodes, and its preparation and release tasks."""

import itertools
import math
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Protocol

from dashboard.simulator.errors import ServiceError
from dashboard.simulator.formats import UNLIMITED, Json, drop_nulls, iso, maybe_iso, pairs, parse_duration
from dashboard.simulator.model.base import ResourceTable
from dashboard.simulator.model.node import Node
from dashboard.simulator.model.outcome import SUCCESS, Outcome, SideTaskRun, outcome_of_command
from dashboard.simulator.model.pool import Pool, PoolTable
from dashboard.simulator.model.task import BaseJob, SharedDefinition, Task, script_of_command
from dashboard.simulator.model.task_queue import TaskQueue, exit_options
from dashboard.simulator.model.task_table import TaskTable

EMPTY_JOB_SECONDS = 10
_PREPARE = {"id": "jobpreparation", "commandLine": "./prepare.sh"}
_MANAGER_ONLY = ("id", "killJobOnCompletion", "runExclusive", "allowLowPriorityNode")
_SCHEDULING_ERRORS = {
    "PoolQuotaReached": "AutoPoolCreationFailedWithQuotaReached",
    "AutoScalingFormulaSyntaxError": "InvalidAutoScaleFormulaInAutoPool",
    "InvalidApplicationPackageReferences": "InvalidApplicationPackageReferencesInAutoPool",
}


def with_job_defaults(props: Json) -> Json:
    defaults = {
        "priority": 0,
        "maxParallelTasks": -1,
        "usesTaskDependencies": False,
        "allowTaskPreemption": False,
        "onAllTasksComplete": "noaction",
        "onTaskFailure": "noaction",
    }
    constraints = {"maxWallClockTime": UNLIMITED, "maxTaskRetryCount": 0} | props.get("constraints", {})
    return defaults | props | {"constraints": constraints}


@dataclass
class Preparation:
    run: SideTaskRun
    release: SideTaskRun | None = None


class JobOwner(Protocol):
    """A schedule as its jobs see it."""

    auto_pool: Pool | None

    def job_closed(self, job: "Job") -> None: ...


class Job(BaseJob):
    collection, noun = "jobs", "Job"

    def __init__(self, jobs: "JobTable", id: str, props: Json, schedule: JobOwner | None = None) -> None:
        super().__init__(jobs.pools.account, id, with_job_defaults(props))
        self.schedule = schedule
        self.tasks = TaskTable()
        self.queue = TaskQueue(self.tasks, self.wake_pool)
        self.preparations: dict[Node, Preparation] = {}
        self.preparation_failure: Outcome | None = None
        self.preparation_hangs = False
        self.ended: float | None = None
        self.terminate_reason: str | None = None
        self.scheduling_error: Json | None = None
        self.stuck = False  # Terminating or deleting does not end, unless forced.
        self.when_completed: Callable[[Job], object] | None = None
        self.pool_id: str | None = None
        self._jobs, self._pools = jobs, jobs.pools
        jobs[id] = self
        self.find_pool()
        self.watch_wall_clock()
        if (manager := props.get("jobManagerTask")) and self.state == "active":
            self.submit(manager["id"], {name: value for name, value in manager.items() if name not in _MANAGER_ONLY})

    @property
    def pool(self) -> Pool | None:
        return self._pools.get(self.pool_id) if self.pool_id else None

    def find_pool(self) -> None:
        self._leave_pool()
        self.pool_id = self.props["poolInfo"].get("poolId") or self._provide_auto_pool()
        if self.pool_id:
            self._pools.open_jobs[self.pool_id.lower()].append(self)
            self.pool_changed()

    def _provide_auto_pool(self) -> str | None:
        """Return the id of its auto pool. Where none can be made, the job completes with a scheduling error."""
        wanted = self.props["poolInfo"]["autoPoolSpecification"]
        owner = self.schedule if wanted["poolLifetimeOption"] == "jobschedule" else None
        if owner and owner.auto_pool:
            return owner.auto_pool.id
        id = "_".join(filter(None, (wanted.get("autoPoolIdPrefix"), self.account.new_guid().upper())))
        try:
            pool = self._pools.create(id, wanted.get("pool", {}))
        except ServiceError as error:
            self.fail_scheduling(_SCHEDULING_ERRORS.get(error.code, "InvalidAutoPoolSettings"), Reason=error.message)
            return None
        if owner:
            owner.auto_pool = pool
        return id

    def pool_changed(self) -> None:
        self.queue.pool_changed()

    def _leave_pool(self) -> None:
        if self.pool_id and self in (jobs := self._pools.open_jobs[self.pool_id.lower()]):
            jobs.remove(self)

    def wake_pool(self) -> None:
        if pool := self.pool:
            pool.wake()

    def watch_wall_clock(self) -> None:
        def allowed() -> float:
            return self.created + parse_duration(self.props["constraints"]["maxWallClockTime"]) - self.timeline.now

        def expire() -> None:
            if allowed() < 0.001:  # The limit may have been raised since.
                self.terminate("MaxWallClockTimeExpiry")

        if allowed() < math.inf:
            self.timeline.after(allowed(), expire)

    def submit(self, id: str, props: Json) -> Task:
        script = script_of_command(props["commandLine"], self.account.timings.task)
        task = Task(SharedDefinition(self, props, script, self.timeline.stamp()), id, len(self.tasks.rows))
        self.tasks.extend([task])
        self.queue.add(task)
        return task

    def _tasks_on(self, node: Node) -> list[Task]:
        return [task for task in node.running if isinstance(task, Task) and task.job is self and task.node is node]

    def task_counts(self) -> Counter[str]:
        """Count its tasks as autoscale does: queued ones only while the job is active."""
        return self.tasks.counts if self.state == "active" else Counter({**self.tasks.counts, "active": 0})

    def move_task(self, task: Task, state: str, outcome: Outcome | None = None) -> None:
        self.tasks.move(task, state, self.timeline.now, outcome)
        if state == "active":
            self.queue.add(task)
        elif state == "completed":
            self._task_completed(task)

    def task_edited(self, task: Task) -> None:
        self.tasks.changed(task)

    def task_removed(self, task: Task) -> None:
        self.tasks.discard(task)
        self.check_progress()

    def _task_completed(self, task: Task) -> None:
        self.queue.unblock(task.id)
        manager = self.props.get("jobManagerTask", {})
        if manager.get("id") == task.id and manager.get("killJobOnCompletion", True):
            self.terminate("JMComplete")
        elif task.result == "failure" and self.props["onTaskFailure"] == "performexitoptionsjobaction":
            action = exit_options(task).get("jobAction", "terminate")
            if action == "terminate":
                self.terminate("TaskFailed")
            elif action == "disable" and self.state == "active":
                self.disable("requeue")
        self.check_progress()

    def check_progress(self) -> None:
        if self.state == "disabling" and not self.tasks.running:
            self.set_timer(self.account.timings.disable, lambda: self.move_to("disabled"))
        if self.props["onAllTasksComplete"] == "terminatejob":
            if self.tasks:
                self._end_if_all_complete()
            else:
                # A job with no tasks counts as complete too, though the service takes a while to see it.
                self.timeline.after(EMPTY_JOB_SECONDS, self._end_if_all_complete)

    def _end_if_all_complete(self) -> None:
        if self.state == "active" and self.tasks.counts["completed"] == len(self.tasks):
            self.terminate("AllTasksComplete")

    def _stop(self, state: str, option: str) -> None:
        self.timer.cancel()
        if self.state != state:
            self.move_to(state)
        nodes = self.pool.nodes.all() if self.pool and self.tasks.running else []
        for task in [task for node in nodes for task in self._tasks_on(node)]:
            task.interrupt(option)

    def disable(self, option: str = "requeue", *, ago: float = 0) -> None:
        with self.timeline.moment(ago):
            if self.state != "disabled":
                self._stop("disabling", option)
                self.check_progress()

    def enable(self) -> None:
        def resume() -> None:
            self.move_to("active")
            self.wake_pool()
            self.check_progress()

        with self.timeline.moment():
            self.move_to("enabling")
            self.set_timer(self.account.timings.disable, resume)

    def terminate(
        self, reason: str = "UserTerminate", *, force: bool = False, stuck: bool = False, ago: float = 0
    ) -> None:
        """End the job and its running tasks. Queued ones stay active for ever."""
        with self.timeline.moment(ago):
            if self.state in ("completed", "deleting") or (self.state == "terminating" and not force):
                return
            self.terminate_reason = self.terminate_reason or reason
            self._stop("terminating", "terminate")
            if "jobReleaseTask" in self.props:
                for preparation in self.preparations.values():
                    preparation.release = preparation.release or SideTaskRun(self.timeline.now)
            self._finish_after(self.account.timings.terminate, self.complete, force, stuck)

    def delete(self, *, force: bool = False, stuck: bool = False, ago: float = 0) -> None:
        with self.timeline.moment(ago):
            self._stop("deleting", "terminate")
            self._finish_after(self.account.timings.delete, self.remove, force, stuck)

    def _finish_after(self, seconds: float, action: Callable[[], None], force: bool, stuck: bool) -> None:
        self.stuck = (self.stuck or stuck) and not force
        if not self.stuck:
            self.set_timer(0 if force else seconds, action)

    def complete(self) -> None:
        self.move_to("completed")
        self.ended = self.timeline.now
        for preparation in self.preparations.values():
            if preparation.release:
                preparation.release.ended, preparation.release.outcome = self.ended, SUCCESS
        self._close()
        if self.when_completed:
            self.when_completed(self)

    def _close(self) -> None:
        self._leave_pool()
        wanted, pool = self.props["poolInfo"].get("autoPoolSpecification"), self.pool
        if wanted and pool and not wanted.get("keepAlive") and not (self.schedule and self.schedule.auto_pool is pool):
            pool.delete()
        if self.schedule:
            self.schedule.job_closed(self)

    def remove(self) -> None:
        """Remove the job at once."""
        with self.timeline.moment():
            if self._jobs.get(self.id) is self:
                self._stop("deleting", "terminate")
                del self._jobs[self.id]
                self._close()

    def fail_scheduling(
        self, code: str = "AutoPoolCreationFailedWithQuotaReached", message: str = "", *, ago: float = 0, **details: str
    ) -> None:
        with self.timeline.moment(ago):
            message = message or "The auto pool of the job could not be created"
            error = {"category": "UserError", "code": code, "message": message, "details": pairs(details)}
            self.scheduling_error = drop_nulls(error)
            self.timer.cancel()
            self.complete()

    def fail_preparation(self, exit_code: int = 1, stderr: str = "", *, ago: float = 0) -> None:
        """Fail the preparation task on every node, now and again until `preparation_failure` is None."""
        with self.timeline.moment(ago):
            self.props.setdefault("jobPreparationTask", dict(_PREPARE))
            self.preparation_failure = Outcome(exit_code, stderr)
            for node in self.pool.nodes.all() if self.pool else ():
                self.preparations[node] = Preparation(SideTaskRun(self.timeline.now))
                self._prepared(node, self.preparations[node].run)

    def hang_preparation(self, *nodes: Node, ago: float = 0) -> None:
        """Start a preparation task that never ends, so that the tasks which come to these nodes stay preparing.

        Without `nodes`, it hangs on every node, now and again until `preparation_hangs` is False.
        """
        with self.timeline.moment(ago):
            self.props.setdefault("jobPreparationTask", dict(_PREPARE))
            self.preparation_hangs = not nodes
            for node in nodes or (self.pool.nodes.all() if self.pool else ()):
                self.preparations[node] = Preparation(SideTaskRun(self.timeline.now))

    def side_runs(self, node: Node) -> Iterator[tuple[str, SideTaskRun, str]]:
        """Yield the preparation and release runs on one node, each with its kind and directory."""
        if preparation := self.preparations.get(node):
            for kind, run in (("Preparation", preparation.run), ("Release", preparation.release)):
                if run:
                    yield kind, run, self.directory(self.props[f"job{kind}Task"].get("id", f"job{kind.lower()}"))

    def _may_use(self, node: Node) -> bool:
        outcome = self.preparations[node].run.outcome if node in self.preparations else None
        return outcome is None or outcome.result == "success"

    def node_booted(self, node: Node) -> None:
        """Forget a preparation that failed there or never ended, so that it is tried again."""
        if node in self.preparations and not (self.preparations[node].run.outcome and self._may_use(node)):
            del self.preparations[node]
            self.wake_pool()

    def dispatch(self, pool: Pool) -> None:
        """Start queued tasks on the pool's free nodes, until one does not fit."""
        limit = self.props["maxParallelTasks"]
        while self.state == "active" and pool.free_nodes and not 0 <= limit <= self.tasks.running:
            if not (task := self.queue.peek(pool.slots, bool(pool.props.get("enableInterNodeCommunication")))):
                return
            room = pool.slots - task.slots
            fitting = (node for node in pool.free_nodes if node.used_slots <= room and self._may_use(node))
            nodes = list(itertools.islice(fitting, task.instances))
            if len(nodes) < task.instances:
                return
            self.queue.pop()
            for node in nodes:
                node.take(task)
            task.subtask_nodes = tuple(nodes[1:])
            self._start(task, nodes[0])

    def _start(self, task: Task, node: Node) -> None:
        if "jobPreparationTask" in self.props and node not in self.preparations:
            run = SideTaskRun(self.timeline.now)
            self.preparations[node] = Preparation(run)
            if not self.preparation_hangs:
                self.timeline.after(self.account.timings.prepare, lambda: self._prepared(node, run))
        waits = self.props.get("jobPreparationTask", {}).get("waitForSuccess", True)
        if waits and node in self.preparations and not self.preparations[node].run.outcome:
            task.node = node
            self.move_task(task, "preparing")
        else:
            task.run(node)

    def _prepared(self, node: Node, run: SideTaskRun) -> None:
        if node not in self.preparations or self.preparations[node].run is not run:
            return
        run.ended = self.timeline.now
        run.outcome = self.preparation_failure or outcome_of_command(self.props["jobPreparationTask"]["commandLine"])
        for task in self._tasks_on(node):
            if run.outcome.result == "failure":
                task.return_to_queue()
            elif task.state == "preparing":
                task.run(node)

    def wire(self) -> Json:
        execution = {
            "startTime": iso(self.created),
            "endTime": maybe_iso(self.ended),
            "poolId": self.pool_id,
            "schedulingError": self.scheduling_error,
            "terminateReason": self.terminate_reason,
        }
        return self.wire_with(execution)


class JobTable(ResourceTable[Job]):
    def __init__(self, pools: PoolTable) -> None:
        super().__init__(Job.noun)
        self.pools = pools
