"""What every engine does: submit each step once it is ready, and watch its task until it ends."""

from abc import ABC, abstractmethod
from collections import Counter, defaultdict
from collections.abc import Callable, Sequence
from functools import partial
from typing import ClassVar

from dashboard.simulator.account import Account
from dashboard.simulator.engines.plans import Step
from dashboard.simulator.formats import Json
from dashboard.simulator.model.job import Job
from dashboard.simulator.model.outcome import SUCCESS, Outcome
from dashboard.simulator.model.pool import Pool
from dashboard.simulator.model.task import Task

_PLANNED_FAILURE = Outcome(1, "ERROR: too few distinct reads to extrapolate from\n")


class Engine(ABC):
    """One run of an engine, which begins at once. It makes a pool of up to `nodes` nodes, unless it is given one.

    A step that fails is submitted again `retries` times. Then the run goes on without it, or `stops_on_failure`.
    """

    poll_seconds: ClassVar[float] = 10
    # The results of the tasks that it deletes once it has read them.
    deletes: tuple[str, ...] = ()

    def __init__(
        self,
        account: Account,
        steps: Sequence[Step],
        *,
        pool: Pool | None = None,
        nodes: int = 8,
        retries: int = 0,
        stops_on_failure: bool = False,
    ) -> None:
        self.account, self.retries, self.stops_on_failure = account, retries, stops_on_failure
        # These apply to each task or job as it is submitted, so changing them injects a fault.
        self.outcome: Callable[[Step], Outcome] = lambda step: _PLANNED_FAILURE if step.fails else SUCCESS
        self.task_props: Json = {}
        self.job_props: Json = {}
        self.jobs: list[Job] = []
        # Every task that it submitted, deleted or not.
        self.tasks: list[Task] = []
        self.finished_at: float | None = None
        # What someone else did that ended the run.
        self.broken: str | None = None
        self._watched: dict[Task, Step] = {}
        self._polling = False
        self._attempts: Counter[str] = Counter()
        self._parents_left = {step.id: len(step.parents) for step in steps}
        self._children: defaultdict[str, list[Step]] = defaultdict(list)
        with account.timeline.moment():
            self.pool = pool or self.make_pool(nodes)
            for step in steps:
                for parent in step.parents:
                    self._children[parent].append(step)
                if not step.parents:
                    self._schedule(step)

    @property
    def results(self) -> Counter[str]:
        """How its tasks have really ended: `success` and `failure`."""
        self.account.timeline.catch_up()
        return Counter(task.result for task in self.tasks if task.result)

    @abstractmethod
    def make_pool(self, nodes: int) -> Pool: ...

    @abstractmethod
    def job_for(self, step: Step) -> Job: ...

    @abstractmethod
    def describe(self, step: Step, outcome: Outcome) -> Json:
        """Return the arguments of `add_tasks` that make the step's task."""

    def task_read(self, task: Task) -> None:
        if task.result in self.deletes:
            task.remove()

    def clean_up(self) -> None:  # noqa: B027
        """Do what the engine does to its jobs and pool at the end of a run."""

    def new_job(self, id: str) -> Job:
        self.jobs.append(self.account.add_job(id, self.pool.id, **self.job_props))
        return self.jobs[-1]

    def only_job(self, id: str) -> Job:
        """Return the run's one job, which an earlier run may have made."""
        if not self.jobs and id in self.account.jobs:
            self.jobs.append(self.account.jobs[id])
        return self.jobs[0] if self.jobs else self.new_job(id)

    def random_hex(self, length: int) -> str:
        return f"{self.account.random.getrandbits(4 * length):0{length}x}"

    def crash(self) -> None:
        """Stop as a killed process does, leaving its jobs and tasks as they are."""
        with self.account.timeline.moment():
            self.finished_at = self.account.timeline.now

    def _schedule(self, step: Step) -> None:
        self.account.timeline.after(step.delay, partial(self._submit, step))

    def _submit(self, step: Step) -> None:
        if self.finished_at:
            return
        job = self.job_for(step)
        if job.state in ("terminating", "completed", "deleting"):
            return self._end(f"Job {job.id} was {job.state} when {step.id} was to be added.")
        outcome = self.outcome(step)
        arguments: Json = {"seconds": step.seconds, "outcome": outcome, **self.describe(step, outcome)}
        [task] = self.account.add_tasks(job.id, **arguments | self.task_props)
        self.tasks.append(task)
        self._watched[task] = step
        self._attempts[step.id] += 1
        self._poll_later()

    def _poll_later(self) -> None:
        if self._watched and not self._polling:
            self._polling = True
            self.account.timeline.after(self.poll_seconds, self._poll)

    def _poll(self) -> None:
        self._polling = False
        for task in list(self._watched):
            if self.finished_at:
                return
            if task.state == "deleted" or task.job.state == "deleting":
                self._end(f"Task {task.id} was deleted before it was read.")
            elif task.state == "completed":
                self._step_ended(self._watched.pop(task), task)
        self._poll_later()

    def _step_ended(self, step: Step, task: Task) -> None:
        self.task_read(task)
        if task.result == "failure" and self._attempts[step.id] <= self.retries:
            return self._submit(step)
        del self._parents_left[step.id]
        for child in self._children[step.id]:
            self._parents_left[child.id] -= 1
            if not self._parents_left[child.id]:
                self._schedule(child)
        if not self._parents_left or (task.result == "failure" and self.stops_on_failure):
            self._end()

    def _end(self, broken: str | None = None) -> None:
        self.broken, self.finished_at = broken, self.account.timeline.now
        for task in self._watched:
            if task.state in ("active", "preparing", "running"):
                task.terminate()
        self.clean_up()
