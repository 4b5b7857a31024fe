"""Adds up a job's tasks a batch at a time, in memory that does not grow with their number."""

import math
from bisect import bisect_right
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from datetime import UTC, datetime
from itertools import repeat
from operator import add, truediv
from typing import Any, NamedTuple

from dashboard.analytics.figures import Figures, HistogramBin, NodeResult, Point, SlowTask, Spread

MAX_POINTS = 160
MAX_NODES = 10_000
MAX_WORST_NODES = 10
MAX_BANDS = 14

ADDED, SUCCEEDED, FAILED, UNFINISHED = range(4)
# Lengths are counted in steps of 1%, so that a percentile is within 0.5%.
_STEP = math.log(1.01)
_MIN_SECONDS = 0.001
_ROUND_SECONDS = (
    *(0, 0.1, 0.2, 0.5, 1, 2, 5, 10, 15, 30),
    *(60 * minutes for minutes in (1, 2, 5, 10, 15, 30)),
    *(3600 * hours for hours in (1, 2, 4, 8, 12, 24, 48, 96, 168, 336, 720, 2160, 4320)),
)


class TaskRow(NamedTuple):
    """A task. Its times are in milliseconds since 1970."""

    outcome: int
    created: int | None
    # Azure keeps only the latest start, so a task that ran again has none: its wait would not be time in the queue.
    first_started: int | None
    ended: int | None
    gone: int | None
    run_seconds: float | None
    pool_name: str
    node_name: str | None


class EventSlots:
    """Events by slot of time. The slots double in length whenever there are too many."""

    def __init__(self) -> None:
        self.seconds = 1
        self.slots: dict[int, list[int]] = {}

    def add(self, times: Iterable[int | None], series: int) -> None:
        known = [time for time in times if time is not None]
        if not known:
            return
        for time in (min(known), max(known)):
            self.slots.setdefault(time // (1000 * self.seconds), [0] * 4)
        while max(self.slots) - min(self.slots) >= MAX_POINTS:
            self._double()
        length = 1000 * self.seconds
        for slot, events in Counter([time // length for time in known]).items():
            self.slots.setdefault(slot, [0] * 4)[series] += events

    def _double(self) -> None:
        finer, self.slots, self.seconds = self.slots, {}, self.seconds * 2
        for slot, counts in finer.items():
            self.slots[slot // 2] = list(map(add, counts, self.slots.get(slot // 2, [0] * 4)))

    def points(self) -> list[Point]:
        points, totals = [], [0] * 4
        for slot in range(min(self.slots, default=1), max(self.slots, default=0) + 1):
            totals = list(map(add, totals, self.slots.get(slot, [0] * 4)))
            points.append(Point(datetime.fromtimestamp((slot + 1) * self.seconds, UTC), *totals))
        return points


class Lengths:
    def __init__(self) -> None:
        self.steps: Counter[tuple[int, int]] = Counter()
        self.total, self.least, self.most = 0.0, math.inf, 0.0

    def add(self, lengths: Sequence[float], outcome: int) -> None:
        if not lengths:
            return
        clipped = [each if each > _MIN_SECONDS else _MIN_SECONDS for each in lengths]
        steps = Counter(map(round, map(truediv, map(math.log, clipped), repeat(_STEP))))
        self.steps.update({(step, outcome): tasks for step, tasks in steps.items()})
        self.total += sum(lengths)
        self.least, self.most = min(self.least, min(lengths)), max(self.most, max(lengths))

    def spread(self) -> Spread | None:
        if not self.steps:
            return None
        median, p90, p99 = map(self._percentile, (0.5, 0.9, 0.99))
        return Spread(self.steps.total(), round(self.total, 3), self.least, median, p90, p99, self.most, self._bands())

    def _length(self, step: float) -> float:
        return min(self.most, max(self.least, round(math.exp(step * _STEP), 3)))

    def _percentile(self, share: float) -> float:
        wanted = share * self.steps.total()
        for (step, _), tasks in sorted(self.steps.items()):
            wanted -= tasks
            if wanted <= 0:
                return self._length(step)
        return self.most

    def _bands(self) -> list[HistogramBin]:
        edges = self._edges()
        counts = [[0] * 4 for _ in edges[1:]]
        for (step, outcome), tasks in self.steps.items():
            # By the step's upper end, so that a length right on an edge falls in the band that starts there.
            counts[bisect_right(edges, self._length(step + 0.5)) - 1][outcome] += tasks
        return [HistogramBin(edges[index], edges[index + 1], *count[SUCCEEDED:]) for index, count in enumerate(counts)]

    def _edges(self) -> list[float]:
        """Choose round edges: evenly spaced where the tasks are alike, and growing where they differ widely."""
        if self.most <= 12 * self._percentile(0.5):
            # A band must be several steps wide.
            narrowest = max(1, (self.most - self.least) / (MAX_BANDS - 1), self.most / 25)
            width = next((each for each in _ROUND_SECONDS if each >= narrowest), narrowest)
            return [width * index for index in range(int(self.least // width), int(self.most // width) + 2)]
        ladder = [*_ROUND_SECONDS, max(self.most, _ROUND_SECONDS[-1]) + 1]
        edges = ladder[bisect_right(ladder, self.least) - 1 : bisect_right(ladder, self.most) + 1]
        return [edges[0], *edges[1:][-MAX_BANDS:]]


class TaskAggregator:
    def __init__(self, *, with_unseen: bool = False) -> None:
        """`with_unseen` leaves the ends of the tasks that vanished to `add_unseen`."""
        self.tasks, self._with_unseen = 0, with_unseen
        self.deleted: Counter[int] = Counter()
        self._timeline, self._run, self._queue = EventSlots(), Lengths(), Lengths()
        self._nodes: dict[tuple[str, str | None], NodeResult] = {}

    def add(self, tasks: Sequence[tuple[Any, ...]]) -> None:
        """Add tasks with the fields of `TaskRow`, a column at a time, which is several times faster."""
        self.tasks += len(tasks)
        for outcome in (SUCCEEDED, FAILED, UNFINISHED):
            if alike := [task for task in tasks if task[0] == outcome]:
                self._add_alike(alike, outcome)

    def _add_alike(self, tasks: list[tuple[Any, ...]], outcome: int) -> None:
        _, created, first_started, ended, gone, run_seconds, pools, nodes = zip(*tasks, strict=True)
        self._timeline.add(created, ADDED)
        waits = zip(created, first_started, strict=True)
        self._queue.add([(end - start) / 1000 if end > start else 0 for start, end in waits if start and end], outcome)
        vanished = list(filter(None, gone))
        self.deleted[outcome] += len(vanished)
        if outcome == UNFINISHED:
            self._timeline.add(() if self._with_unseen else vanished, UNFINISHED)
            return
        self._timeline.add([end or start for start, end in zip(created, ended, strict=True)], outcome)
        self._run.add([seconds for seconds in run_seconds if seconds is not None], outcome)
        by_node = defaultdict(list)
        for key, seconds in zip(zip(pools, nodes, strict=True), run_seconds, strict=True):
            by_node[key].append(seconds or 0)
        for key, lengths in by_node.items():
            if key[1]:
                node = self._node(key)
                node.succeeded += len(lengths) * (outcome == SUCCEEDED)
                node.failed += len(lengths) * (outcome == FAILED)
                node.run_seconds += sum(lengths)

    def add_unseen(self, outcome: int, tasks: int, after: int, before: int, rowless: int) -> None:
        """Spread ends that were not seen evenly between two times. So many of the tasks have no row to add them."""
        times = [before - (before - after) * index // tasks for index in range(tasks)]
        self._timeline.add(times, outcome)
        self._timeline.add([times[index * tasks // rowless] for index in range(rowless)], ADDED)

    def add_earlier_failures(self, pool_name: str, node_name: str, number: int) -> None:
        node = self._node((pool_name, node_name))
        node.failed += number
        node.failed_earlier += number

    def _node(self, key: tuple[str, str | None]) -> NodeResult:
        if key not in self._nodes:
            key = key if len(self._nodes) < MAX_NODES else ("", None)
            self._nodes.setdefault(key, NodeResult(*key))
        return self._nodes[key]

    def nodes(self) -> list[NodeResult]:
        """List the nodes' results: most failures first, then slowest."""
        return sorted(self._nodes.values(), key=lambda node: (-node.failed, -(node.mean_seconds or 0), node.pk))

    def figures(self, slowest: list[SlowTask], failed_on_unknown_nodes: int = 0) -> Figures:
        named = [node for node in self.nodes() if node.node_id]
        return Figures(
            progress=self._timeline.points(),
            run_time=self._run.spread(),
            queue_time=self._queue.spread(),
            slowest=slowest,
            node_count=len(named),
            worst_nodes=named[:MAX_WORST_NODES],
            failed_on_unknown_nodes=failed_on_unknown_nodes,
        )
