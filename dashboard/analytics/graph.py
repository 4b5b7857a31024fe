"""A job's tasks as a graph: what each waits for, and which of them make one stage."""

import re
from bisect import bisect_left, bisect_right
from collections import Counter, defaultdict
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

# Beyond about this many links, the long lists of parents are thinned.
_MAX_LINKS = 50_000
_FEWEST_OF_A_KIND = 3
_FIRST_WORD = re.compile(r"[^\W\d_]*")


class SeenTask(NamedTuple):
    """A task as last seen. Times are seconds on the service's clock."""

    key: str
    kind: str
    added: float
    # Of its latest attempt. One that is done has neither if it was deleted before its end was seen.
    start: float | None = None
    end: float | None = None
    done: bool = False
    slots: int = 1
    # Azure's `dependsOn`.
    depends_on: Mapping[str, Any] | None = None

    @property
    def queued(self) -> bool:
        return self.start is None and not self.done


class Stage(NamedTuple):
    """Tasks that are expected to take about as long as each other."""

    kind: str
    # How many of its kind lead up to it. Where ids say nothing, this alone tells the stages apart.
    position: int


class Gate(NamedTuple):
    """Tasks that wait for the same parents. Both are places in the list of tasks."""

    parents: Sequence[int]
    children: list[int]


class Graph:
    def __init__(self, tasks: Sequence[SeenTask]) -> None:
        self.tasks = tasks
        # Whether a queued task depends on one that has not been seen.
        self.incomplete = False
        self.gates = self._link()
        # For each task, the gates that wait for it.
        self.opens: list[list[int]] = [[] for _ in tasks]
        for number, gate in enumerate(self.gates):
            for parent in gate.parents:
                self.opens[parent].append(number)
        kinds = common_kinds(Counter(task.kind for task in tasks))
        self.stages, self.cyclic = self._place([kinds[task.kind] for task in tasks])

    @property
    def is_uniform(self) -> bool:
        """Whether the tasks are of one kind and size, and wait for nothing."""
        alike = len(set(self.stages)) <= 1 and len({task.slots for task in self.tasks}) <= 1
        return alike and not any(task.depends_on for task in self.tasks)

    def _link(self) -> list[Gate]:
        waiting: dict[tuple[tuple[str, ...], tuple[tuple[int, int], ...]], list[int]] = defaultdict(list)
        for place, task in enumerate(self.tasks):
            if task.depends_on:
                spans = tuple(
                    (int(each["start"]), int(each["end"])) for each in task.depends_on.get("taskIdRanges", ())
                )
                waiting[tuple(task.depends_on.get("taskIds", ())), spans].append(place)
        # Of two tasks that have had one id, the later counts.
        places = {task.key: place for place, task in sorted(enumerate(self.tasks), key=lambda each: each[1].added)}
        numbered = dict(sorted((int(key), place) for key, place in places.items() if key.isascii() and key.isdecimal()))
        numbers, in_order = list(numbered), list(numbered.values())
        gates, most = [], max(20, _MAX_LINKS // max(1, len(waiting)))
        for (names, spans), children in waiting.items():
            parents = [places[key] for name in names if (key := str(name).lower()) in places]
            named = len(names)
            for start, end in spans:
                parents += in_order[bisect_left(numbers, start) : bisect_right(numbers, end)]
                named += end - start + 1
            if len(parents) < named:
                self.incomplete |= any(
                    self.tasks[child].start is None and not self.tasks[child].done for child in children
                )
            if parents:
                gates.append(Gate(parents[:: -(1 + len(parents) // most)], children))
        return gates

    def _place(self, kinds: list[str]) -> tuple[list[Stage], bool]:
        """Give each task its stage, parents first. Also tell whether some task waits, through others, for itself."""
        positions, shut = [0] * len(kinds), [len(gate.parents) for gate in self.gates]
        gated = {child for gate in self.gates for child in gate.children}
        reached = [place for place in range(len(kinds)) if place not in gated]
        for place in reached:
            for number in self.opens[place]:
                shut[number] -= 1
                if not shut[number]:
                    parents, children = self.gates[number]
                    after: dict[str, int] = {}
                    for parent in parents:
                        after[kinds[parent]] = max(after.get(kinds[parent], 0), positions[parent] + 1)
                    for child in children:
                        positions[child] = after.get(kinds[child], 0)
                    reached += children
        return list(map(Stage, kinds, positions)), len(reached) < len(kinds)


def common_kinds(counts: Mapping[str, int]) -> dict[str, str]:
    """Map each kind to the one that it counts as. Where most are rare, the ids name samples and not kinds of work."""
    kinds = {kind: kind for kind in counts}
    shorteners: tuple[Callable[[str], str], ...] = (_first_word, lambda kind: "")
    for shorten in shorteners:
        sizes: Counter[str] = Counter()
        for kind, number in counts.items():
            sizes[kinds[kind]] += number
        rare = {kind for kind, size in sizes.items() if size < _FEWEST_OF_A_KIND}
        if len(rare) < 2 * _FEWEST_OF_A_KIND or 2 * sum(sizes[kind] for kind in rare) < sizes.total():
            break
        kinds = {kind: shorten(short) if short in rare else short for kind, short in kinds.items()}
    return kinds


def _first_word(kind: str) -> str:
    found = _FIRST_WORD.match(kind)
    return found[0] if found else ""
