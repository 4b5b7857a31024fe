"""Which of a job's queued tasks may run next."""

from collections import defaultdict, deque
from collections.abc import Callable, Iterator

from dashboard.simulator.formats import Json
from dashboard.simulator.model.task import Task
from dashboard.simulator.model.task_table import TaskTable


def exit_options(task: Task) -> Json:
    """Return what a failed task's `exitConditions` say about the way it ended."""
    conditions, code = task.props.get("exitConditions", {}), task.exit_code
    options: Json | None
    if code is None:
        options = conditions.get("preProcessingError")
    elif code == 0:
        options = conditions.get("fileUploadError")
    else:
        matches = [each for each in conditions.get("exitCodes", ()) if each["code"] == code]
        matches += [each for each in conditions.get("exitCodeRanges", ()) if each["start"] <= code <= each["end"]]
        options = matches[0]["exitOptions"] if matches else None
    return options or conditions.get("default") or {}


def _parents(task: Task) -> Iterator[str]:
    # Last first: that one tends to finish last, so a long range is walked about once.
    depends = task.props.get("dependsOn", {})
    yield from reversed(depends.get("taskIds", ()))
    for span in depends.get("taskIdRanges", ()):
        yield from map(str, range(span["end"], span["start"] - 1, -1))


def _satisfies(parent: Task | None) -> bool:
    if parent is None or parent.outcome is None:
        return False
    return parent.result == "success" or exit_options(parent).get("dependencyAction") == "satisfy"


class TaskQueue:
    def __init__(self, tasks: TaskTable, wake_pool: Callable[[], None]) -> None:
        self._tasks = tasks
        self._wake_pool = wake_pool
        self._ready: deque[Task] = deque()
        self._blocked: defaultdict[str, list[Task]] = defaultdict(list)
        self._too_large: list[Task] = []

    def add(self, *tasks: Task) -> None:
        self._ready += tasks
        self._wake_pool()

    def peek(self, slots_per_node: int, nodes_communicate: bool) -> Task | None:
        """Return the next task that can run, after setting aside those that cannot."""
        takes_multi_instance = nodes_communicate and slots_per_node == 1
        while self._ready:
            task = self._ready[0]
            if task.state == "active":
                if task.definition.slots > slots_per_node or (not takes_multi_instance and task.instances > 1):
                    self._too_large.append(task)
                elif parent := next((id for id in _parents(task) if not _satisfies(self._tasks.get(id))), None):
                    self._blocked[parent.lower()].append(task)
                else:
                    return task
            self._ready.popleft()
        return None

    def pop(self) -> None:
        self._ready.popleft()

    def unblock(self, parent_id: str) -> None:
        if dependants := self._blocked.pop(parent_id.lower(), None):
            self.add(*dependants)

    def pool_changed(self) -> None:
        tasks, self._too_large = self._too_large, []
        self.add(*tasks)
