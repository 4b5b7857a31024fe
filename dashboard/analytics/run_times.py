"""How long the tasks of each stage take, going by those that have run."""

import math
import statistics
from bisect import bisect_right
from collections import defaultdict
from collections.abc import Sequence
from random import Random

from dashboard.analytics.graph import Graph, Stage

_SHORTEST = 0.05
# The spread of the logarithms of a stage's run times, until it has shown its own.
_USUAL_SPREAD = 0.6
# So many stages that take about as long show that their names or positions make no difference.
_ENOUGH_ALIKE = 3
# Tasks that are submitted together are alike, so a stage's first hundred say little more than this many.
_INDEPENDENT = 16


class RunTimes:
    """The run times of one stage, from the `lengths` of one or more finished tasks and the `ages` of the running.

    Short tasks end first, so the finished alone would flatter a stage that has just begun.
    """

    # Batch may start the tasks in a luckier order than any that is played, and finish in this share of the time.
    luck = 0.82
    # False where it is known only how long they take at least.
    bounded = True

    def __init__(self, lengths: Sequence[float], ages: Sequence[float] = ()) -> None:
        self.lengths = sorted(max(_SHORTEST, length) for length in lengths)
        self.finished, self.longest = len(self.lengths), self.lengths[-1]
        self.mean, median = statistics.fmean(self.lengths), self.lengths[self.finished // 2]
        # Kaplan and Meier's estimate of the share that has ended by each length, leaving room for one longer task.
        self._ended: list[float] = []
        by_age, left = sorted(ages), 1.0
        for rank, length in enumerate(self.lengths):
            left *= 1 - 1 / (self.finished - rank + len(by_age) - bisect_right(by_age, length) + 1)
            self._ended.append(1 - left)
        # Only the upper half: how much the quick ones differ says nothing of how long the slow ones can be.
        squares = [math.log(length / median) ** 2 for length in self.lengths[self.finished // 2 :]]
        self._spread = min(1, math.sqrt((sum(squares) + _USUAL_SPREAD**2) / (len(squares) + 0.5)))
        # How far past the longest a task may run. The more outlast all that have ended, the less those say.
        self._reach = 0.5 * self._spread + 0.4 * left

    def factor(self, queued: int, *, slow: bool) -> float:
        """Return the factor by which the queued tasks may, on the whole, be slower or faster than those seen."""
        unseen = queued / (queued + self.finished)
        doubt = 0.03 + 0.9 * self._spread / math.sqrt(min(_INDEPENDENT, self.finished)) + 0.15 * unseen**2
        return math.exp(0.7 * doubt if slow else -doubt)

    def rest(self, chance: Random, age: float, *, slow: bool) -> float:
        """Draw the time that a running task has left."""
        return self.draw(chance, age, slow=slow) - age

    def draw(self, chance: Random, age: float = 0, *, slow: bool) -> float:
        """Draw the whole run time of a task that has run for `age`."""
        passed = bisect_right(self.lengths, age) if age else 0
        least = self._ended[passed - 1] if passed else 0
        rank = bisect_right(self._ended, least + (1 - least) * chance.random())
        if rank < self.finished:
            return self.lengths[rank]
        reach = self._reach if slow else min(0.05, self._reach)
        return max(age, self.longest) * math.exp(reach * min(2, chance.expovariate(1)))


def times_so_far(graph: Graph, now: float) -> tuple[dict[Stage, list[float]], dict[Stage, list[float]]]:
    """List, by stage, the run times of the finished tasks and the ages of the running."""
    lengths: dict[Stage, list[float]] = defaultdict(list)
    ages: dict[Stage, list[float]] = defaultdict(list)
    for task, stage in zip(graph.tasks, graph.stages, strict=True):
        if task.start is not None and task.end is not None:
            lengths[stage].append(task.end - task.start)
        elif task.start is not None:
            ages[stage].append(now - task.start)
    return lengths, ages


def learn(graph: Graph, now: float) -> dict[Stage, RunTimes]:
    """Find the run times of each stage that has been seen, or that is evidently like others that have."""
    lengths, ages = times_so_far(graph, now)
    known = {stage: RunTimes(each, ages[stage]) for stage, each in lengths.items()}
    for family in _families(graph):
        seen = family & lengths.keys()
        if _are_alike(sorted(statistics.median(lengths[stage]) for stage in seen)):
            all_ages = [age for stage in family for age in ages[stage]]
            shared = RunTimes([length for stage in seen for length in lengths[stage]], all_ages)
            known |= {stage: shared for stage in family if len(lengths.get(stage, ())) < _ENOUGH_ALIKE}
    return known


def _families(graph: Graph) -> list[set[Stage]]:
    """List the stages that may turn out to be one: the rounds of each kind, and the kinds that wait for nothing."""
    rounds: dict[str, set[Stage]] = defaultdict(set)
    for stage in graph.stages:
        rounds[stage.kind].add(stage)
    first = {stage for task, stage in zip(graph.tasks, graph.stages, strict=True) if not task.depends_on}
    return [*rounds.values(), first]


def _are_alike(medians: list[float]) -> bool:
    if len(medians) > 2 * _ENOUGH_ALIKE:
        # Of many, the odd ones out are luck.
        odd = len(medians) // 4
        return medians[-1 - odd] <= 2.25 * medians[odd]
    return len(medians) >= _ENOUGH_ALIKE and medians[-1] <= 1.5 * medians[0]
