"""How much longer a job of several stages will take, found by playing out the rest of it on its slots."""

import math
import statistics
from collections import Counter, deque
from collections.abc import Mapping, Sequence
from heapq import heapify, heappop, heappush
from itertools import accumulate
from random import Random

from dashboard.analytics.forecast import (
    MIN_FINISHED,
    STALL_SECONDS,
    AtLeast,
    Bounds,
    Capacity,
    TimeLeft,
    Unknown,
    is_arriving,
    without_range,
)
from dashboard.analytics.graph import Graph, Stage
from dashboard.analytics.precedent import Comparison, UsualTimes
from dashboard.analytics.run_times import RunTimes, learn

# Each case is played as often as fits in this many tasks, within these limits.
_TASKS_PLAYED, _FEWEST_PLAYS, _MOST_PLAYS = 3000, 2, 12
# A graph is submitted in one go, so a short pause shows that all of it is there.
_ARRIVAL_SECONDS = 30
# What is allowed for a task of an unseen stage, against the mean of the longest stage seen.
_UNSEEN_LENGTH = 1.5
# A range whose end is further off than so many times its start says no more than "not before", unless that is soon.
_WIDEST, _SOON_SECONDS = 7, 120


def forecast_stages(graph: Graph, capacity: Capacity, now: float, usual: Comparison | None = None) -> TimeLeft:
    left = play_out(graph, learn(graph, now) | dict(usual.times() if usual else {}), capacity, now)
    added = [] if usual and usual.has_all_tasks else [task.added for task in graph.tasks]
    arriving = graph.incomplete or is_arriving(now, added, _ARRIVAL_SECONDS)
    return without_range(left, Unknown.ARRIVING) if arriving else left


def play_out(graph: Graph, times: Mapping[Stage, RunTimes], capacity: Capacity, now: float) -> TimeLeft:
    """Play a quick case and a slow one. A stage that `times` lacks takes no time in them, and is allowed for after."""
    if graph.cyclic:
        return Unknown.HELD_UP
    rest = _Rest(graph, times, capacity, now)
    overdue = [_is_overdue(age, times.get(graph.stages[place])) for place, age in rest.ages.items()]
    last_change = max((task.end or task.start or task.added for task in graph.tasks), default=now)
    if all(overdue) and now - last_change > STALL_SECONDS:
        return Unknown.STALLED
    if not (times and rest.places):
        return Unknown.TOO_EARLY
    ahead = {rest.times[place] for place in rest.places}
    least = min((each or RunTimes).luck for each in ahead) * min(rest.plays(slow=False))
    unseen = [graph.stages[place] for place in rest.places if graph.stages[place] not in times]
    why = Unknown.UNSEEN_STAGES if unseen else Unknown.TOO_EARLY
    if any(overdue):
        return AtLeast(least, Unknown.STUCK)
    is_known = all(isinstance(each, UsualTimes) for each in ahead)
    too_early = not is_known and sum(task.end is not None for task in graph.tasks) < MIN_FINISHED
    if too_early or not all(each.bounded for each in ahead if each) or not _are_few(len(unseen), len(graph.tasks)):
        return AtLeast(least, why)
    most = max(rest.plays(slow=True))
    if unseen:
        allowed = _UNSEEN_LENGTH * max(each.mean for each in times.values())
        # It is unlikely that every one of several stages is as long as that.
        most += max(0, max(rest.plays(slow=True, unseen=allowed)) - most) / math.sqrt(len(set(unseen)))
    return _range_if_useful(least, most, why)


def forecast_in_bulk(
    queued: Mapping[str, int], dependent: int, times: Mapping[str, RunTimes], capacity: Capacity
) -> TimeLeft:
    """Forecast a job too large to play, from the slots that its queue needs by kind and how many have parents."""
    if not times:
        return Unknown.TOO_EARLY
    work = sum(slots * times[kind].mean for kind, slots in queued.items() if kind in times)
    unseen = sum(slots for kind, slots in queued.items() if kind not in times)
    least = 0.75 * work / min(capacity.most, capacity.max_tasks * capacity.slots_per_node)
    if not _are_few(tail := max(unseen, dependent), sum(queued.values())):
        return AtLeast(least, Unknown.UNSEEN_STAGES if unseen else Unknown.TOO_EARLY)
    slots, longest = min(capacity.least, capacity.max_tasks), max(each.longest for each in times.values())
    most = 1.3 * work / slots + longest * (1 + _UNSEEN_LENGTH * (tail / slots + min(tail, 3)))
    return _range_if_useful(least, most, Unknown.TOO_EARLY)


def _range_if_useful(least: float, most: float, why: Unknown) -> TimeLeft:
    return Bounds(least, most) if most <= max(_WIDEST * least, _SOON_SECONDS) else AtLeast(least, why)


def _are_few(unseen: int, tasks: int) -> bool:
    """Tell whether the tasks of unseen stages are a tail, such as a merge, and not a share of the work."""
    return unseen <= min(tasks / 5, 5 + tasks / 20)


def _is_overdue(age: float, times: RunTimes | None) -> bool:
    return times is not None and times.finished >= MIN_FINISHED and age > max(STALL_SECONDS, 3 * times.longest)


class _Rest:
    """The unfinished tasks of a job, ready to be played many times."""

    def __init__(self, graph: Graph, times: Mapping[Stage, RunTimes], capacity: Capacity, now: float) -> None:
        self.graph, self.capacity, tasks = graph, capacity, graph.tasks
        self.places = [place for place, task in enumerate(tasks) if not task.done]
        self.ages = {place: max(0, now - start) for place in self.places if (start := tasks[place].start) is not None}
        self.times = [times.get(stage) for stage in graph.stages]
        self.queued = Counter(self.times[place] for place in self.places if place not in self.ages)
        self.shut = [sum(not tasks[parent].done for parent in gate.parents) for gate in graph.gates]
        held = {child for gate, shut in zip(graph.gates, self.shut, strict=True) if shut for child in gate.children}
        self.ready = [place for place in self.places if place not in held and place not in self.ages]
        # Tasks of three slots leave one of a node's four unused, unless a smaller task takes it.
        per_node = capacity.slots_per_node
        self.slots: list[float] = [min(per_node, max(1, task.slots)) for task in tasks]
        self.padded = [per_node / (per_node // slots) for slots in self.slots]
        if len({self.slots[place] for place in self.places}) == 1:
            self.slots = self.padded
        ready_times = _ready_times(graph)
        at_once, self.delay = _dispatching(graph, ready_times)
        self.fewest_slots: float = capacity.least
        taken = at_once * max(self.padded)
        if taken < capacity.present and any(now - ready_times[place] > STALL_SECONDS for place in self.ready):
            # Slots that its tasks have had time to take, and have not, may be closed to them.
            self.fewest_slots = min(capacity.least, taken)

    def plays(self, *, slow: bool, unseen: float = 0) -> list[float]:
        # The same draws each time, so that the answer changes only when the job does.
        number = min(_MOST_PLAYS, max(_FEWEST_PLAYS, _TASKS_PLAYED // len(self.places)))
        slots, widths = (self.fewest_slots, self.padded) if slow else (self.capacity.most, self.slots)
        chances = map(Random, range(number))
        return [self._play(self._lengths(chance, slow, unseen), widths, slots, chance) for chance in chances]

    def _lengths(self, chance: Random, slow: bool, unseen: float) -> dict[int, float]:
        """Draw the time that each task has yet to run."""
        lengths, delay = {}, self.delay * slow
        factors = {each: each.factor(number, slow=slow) for each, number in self.queued.items() if each}
        for place in self.places:
            times, age = self.times[place], self.ages.get(place)
            if times is None:
                lengths[place] = (max(unseen, 2 * (age or 0)) if unseen else 0) + delay
            elif age is None:
                lengths[place] = times.draw(chance, slow=slow) * factors[times] + delay
            else:
                lengths[place] = times.rest(chance, age, slow=slow)
        return lengths

    def _play(self, lengths: Mapping[int, float], widths: Sequence[float], slots: float, chance: Random) -> float:
        """Start each task when its parents have ended and there is room. Return when the last one ends."""
        gates, opens, shut = self.graph.gates, self.graph.opens, self.shut.copy()
        # Azure promises no order among the tasks that are ready.
        ready = deque(chance.sample(self.ready, len(self.ready)))
        running = [(lengths[place], place) for place in self.ages]
        heapify(running)
        clock, free, most = 0.0, slots + 1e-6 - sum(widths[place] for place in self.ages), self.capacity.max_tasks
        while ready or running:
            while ready and (not running or (widths[ready[0]] <= free and len(running) < most)):
                place = ready.popleft()
                free -= widths[place]
                heappush(running, (clock + lengths[place], place))
            clock, place = heappop(running)
            free += widths[place]
            for number in opens[place]:
                shut[number] -= 1
                if not shut[number]:
                    ready += (child for child in gates[number].children if child in lengths and child not in self.ages)
        return clock


def _ready_times(graph: Graph) -> list[float]:
    """Find when each task was added or, if later, when the last of its finished parents ended."""
    ready = [task.added for task in graph.tasks]
    for parents, children in graph.gates:
        opened = max(graph.tasks[parent].end or 0 for parent in parents)
        for child in children:
            ready[child] = max(ready[child], opened)
    return ready


def _dispatching(graph: Graph, ready: Sequence[float]) -> tuple[int, float]:
    """Find the most tasks that have run at once, and how long Batch has lately taken to fill a free slot."""
    starts = sorted(
        (task.start, since) for task, since in zip(graph.tasks, ready, strict=True) if task.start is not None
    )
    ends = sorted(task.end for task in graph.tasks if task.end is not None)
    steps = sorted([*((start, 1) for start, _ in starts), *((end, -1) for end in ends)])
    at_once = max([1, *accumulate(step for _, step in steps)])
    # With so many at once, each start had to wait for the end that came so many places before it.
    freed = [-math.inf] * at_once + ends
    delays = [start - max(since, end) for (start, since), end in zip(starts, freed, strict=False)][-100:]
    return at_once, min(30, max(0, statistics.median(delays))) if delays else 0
