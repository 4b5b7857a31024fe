"""Shares out a node's unexplained ends among jobs, using the firmest evidence first. Jobs go by their primary keys."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from itertools import accumulate, pairwise
from typing import NamedTuple

from dashboard.mirror.tally.books import FAILURE, RESULTS, SUCCESS

# Stands for the jobs that cannot be given ends: deleted ones, and those whose tasks were not read.
NOBODY = 0
_GOLDEN_RATIO = 0.6180339887


class Credit(NamedTuple):
    job: int
    result: str
    tasks: int
    # See `UnseenEnds.split_from`.
    split_from: int = 0


@dataclass
class Clues:
    """What points to each job, for one node."""

    # The job and result of each task that the node names, and that no row shows to have ended.
    named: Sequence[tuple[int, str]] = ()
    # Tasks that vanished from this node, and from the queue. The second is shared by all nodes, and is used up.
    running: Counter[int] = field(default_factory=Counter)
    queued: Counter[int] = field(default_factory=Counter)
    # By result: the jobs that may have run tasks which were never seen, and how likely each is.
    weights: Mapping[str, Mapping[int, float]] = field(default_factory=dict)
    # How likely each job's deleted tasks are to have failed: 0 if its client keeps failures.
    failure_rates: Mapping[int, float] = field(default_factory=dict)
    # Retries and the tasks of deleted jobs count as failures too, so a failure needs a task to go with it.
    stray_failures: bool = False


def attribute(ends: Counter[str], clues: Clues, turn: int = 0) -> list[Credit]:
    """Return the jobs' parts of these ends. Some may be left. Each `turn` rounds a split in other jobs' favour."""
    left, running, credits = Counter(ends), Counter(clues.running), []

    def give(job: int, result: str, most: int, split_from: int = 0) -> None:
        if tasks := min(most, left[result]):
            credits.append(Credit(job, result, tasks, split_from))
            left[result] -= tasks
            clues.queued[job] -= min(clues.queued[job], max(0, tasks - running[job]))
            running[job] -= min(running[job], tasks)

    for job, result in clues.named:
        give(job, result, 1)

    by_rate = sorted(+running, key=lambda job: (clues.failure_rates.get(job, 0), job))
    may_fail = [job for job in reversed(by_rate) if clues.failure_rates.get(job)]
    doubt = Counter(left) if len(may_fail) > 1 and left[SUCCESS] and left[FAILURE] else Counter()
    turns = [(FAILURE, may_fail), (SUCCESS, by_rate)]
    for result, jobs in reversed(turns) if clues.stray_failures else turns:
        for job in jobs:
            give(job, result, running[job], doubt[result])

    for result in RESULTS:
        weights = clues.weights.get(result, {})
        queued = {job: clues.queued[job] for job in weights if clues.queued[job]}
        whole = left[result]
        if not (result == FAILURE and clues.stray_failures):
            likely = {job: tasks * weights[job] for job, tasks in queued.items()}
            for job, tasks in _split(min(whole, sum(queued.values())), likely, turn).items():
                give(job, result, min(tasks, queued[job]), whole if len(queued) > 1 else 0)
            for job, tasks in _split(left[result], weights, turn).items():
                give(job, result, tasks, whole if len(weights) > 1 else 0)
    return credits


def _split(whole: int, weights: Mapping[int, float], turn: int) -> dict[int, int]:
    """Split a whole number by weight. Over many turns, even ones and twos come out in proportion."""
    total = sum(weights.values())
    if not (whole and total):
        return {}
    offset = turn * _GOLDEN_RATIO % 1
    edges = [0, *(min(whole, int(offset + whole * part / total)) for part in accumulate(weights.values()))]
    edges[-1] = whole
    return {job: high - low for job, (low, high) in zip(weights, pairwise(edges), strict=True)}
