"""Finds the finished tasks that are like a running one, and how long they allow it. Times are in seconds."""

import re
from collections import Counter
from collections.abc import Collection, Hashable, Mapping, Sequence
from statistics import median
from typing import NamedTuple

import msgspec

from dashboard.base.batches import grouped
from dashboard.mirror.task_kinds import kind_of

MIN_STUCK = 30 * 60
ENOUGH_TO_COMPARE = 5
TIMES_THE_MEDIAN, TIMES_THE_LONGEST = 5, 2
# To page, a task must outlast the longest of its like by between these factors: the more they vary, the higher.
LEAST_MARGIN, MOST_MARGIN = 3, 30
# The quickest of a wave finish first, so while many are still running the finished ones look too short.
IN_A_CROWD = 4
# Where nothing tells a job's steps apart, what was added this close together is probably one step.
ADDED_TOGETHER, MIN_STUCK_AS_A_NEW_STEP = 120, 6 * 3600

_MAX_WORDS = 60
_NAME_WORD, _LETTERS = re.compile(r"[^\W_]+"), re.compile(r"[^\W\d_]+")
# A number, or a part of a GUID or a hash.
_RANDOM = re.compile(r"(?<![^\W_])(?:[0-9a-f]{4,}+|\d++)(?![^\W_])")
_SAYS_NOTHING = {"t", "task", "job", "step"}


class Run(NamedTuple):
    """A task's latest attempt."""

    key: str
    # Its display name, or else its id.
    name: str
    added: float
    start: float
    # How long it took, or has run so far.
    seconds: float
    slots: int = 1
    # How many tasks lead up to it.
    stage: int = 0
    # The same number for tasks whose command lines are alike. None if its own is not known.
    command: int | None = None


class Usual(msgspec.Struct, frozen=True):
    """What some finished tasks took, and so after how long one like them is worth a notice, and an alert."""

    compared: int
    median: float
    longest: float
    notice_after: float
    # None where they may not be like it at all.
    alert_after: float | None

    @property
    def suspect_after(self) -> float:
        """After this it may be stuck, if its command line shows the long ones among them to be other work."""
        return max(MIN_STUCK, TIMES_THE_MEDIAN * self.median)


def shapes(words: Mapping[str, Sequence[str]], finished: Collection[str], fixed: int = 0) -> dict[str, tuple[str, ...]]:
    """Reduce each list of words to its first `fixed`, and those that name the work rather than one task's input.

    Among lists that are alike so far, a word counts if most of the finished tasks still have two others like them.
    """
    found = {key: tuple(each[:fixed]) for key, each in words.items()}
    for place in range(fixed, min(_MAX_WORDS, max(map(len, words.values()), default=0))):
        finer = {key: (*shape, "".join(words[key][place : place + 1])) for key, shape in found.items()}
        sizes = Counter(finer[key] for key in finished)
        so_far = Counter(found[key] for key in finished)
        alike = Counter(found[key] for key in finished if sizes[finer[key]] >= min(3, so_far[found[key]]))
        found = {
            key: finer[key] if alike[shape] >= 0.6 * so_far[shape] else (*shape, "") for key, shape in found.items()
        }
    return found


def compare(running: Sequence[Run], finished: Sequence[Run]) -> list[tuple[list[Run], Usual]]:
    """Group the running tasks by what they are like. Those that are like no finished task are left out."""
    names, done = {run.key: run.name.lower() for run in (*running, *finished)}, {run.key for run in finished}
    kinds = {key: kind_of(name) for key, name in names.items()}
    words = {key: _NAME_WORD.findall(_RANDOM.sub("", name)) for key, name in names.items()}
    # The words of the name tell `part1-7` from `part2-7`. Leaving some out joins `align-liver` to `align-lung`.
    exact = shapes({key: [kinds[key], *words[key]] for key in names}, done, fixed=1)
    loose = shapes(words, done)
    of_kind = grouped(finished, lambda run: (exact[run.key], run.slots, run.stage))
    near_kind = grouped(finished, lambda run: (loose[run.key], run.slots, run.stage))

    def traits(run: Run) -> Hashable:
        kind = exact[run.key], run.slots, run.stage
        return kind if kind in of_kind else (None, loose[run.key], *kind[1:]), run.command

    found = []
    for runs in grouped(running, traits).values():
        first = runs[0]
        if like := of_kind.get((exact[first.key], first.slots, first.stage)):
            found += _against(runs, like, named=_says_something(kinds[first.key]))
        elif len(like := near_kind.get((loose[first.key], first.slots, first.stage), [])) >= ENOUGH_TO_COMPARE:
            named = _says_something(" ".join(loose[first.key]))
            # With no word in common, only one task on its own is suspect. Several that share a name are a step.
            if named or len({kinds[run.key] for run in runs}) == len(runs):
                found += _against(runs, like, named=named, sure=named)
    return found


def _says_something(kind: str) -> bool:
    return not _SAYS_NOTHING.issuperset(_LETTERS.findall(kind))


def _against(runs: list[Run], like: list[Run], *, named: bool, sure: bool = True) -> list[tuple[list[Run], Usual]]:
    known = [run for run in like if run.command is not None]
    if runs[0].command is not None and len(known) >= min(ENOUGH_TO_COMPARE, len(like)):
        keys = {run.key for run in runs}
        like = [run for run in like if run.command == runs[0].command or run.key in keys]
    elif not named:
        last_added = max(run.added for run in like) + ADDED_TOGETHER
        return [
            (some, _usual(some, like, sure=False, least=MIN_STUCK_AS_A_NEW_STEP if new else MIN_STUCK))
            for new, some in grouped(runs, lambda run: run.added > last_added).items()
        ]
    return [(runs, _usual(runs, like, sure=sure))] if like else []


def _usual(runs: list[Run], like: list[Run], *, sure: bool, least: float = MIN_STUCK) -> Usual:
    number, usual, longest = len(like), median(run.seconds for run in like), max(run.seconds for run in like)
    few, crowd = number < ENOUGH_TO_COMPARE, IN_A_CROWD if _in_a_crowd(runs, like, longest) else 1
    notice = max(least, crowd * max(TIMES_THE_MEDIAN * (longest if few else usual), TIMES_THE_LONGEST * longest))
    spread = longest / max(usual, 1)
    margin = min(MOST_MARGIN, max(LEAST_MARGIN, 2 * spread**2) * (1 + 10 / number))
    return Usual(number, usual, longest, notice, max(notice, crowd * margin * longest) if sure and not few else None)


def _in_a_crowd(runs: list[Run], like: list[Run], longest: float) -> bool:
    """Tell whether many have outlasted the finished ones. Not if they came later: then something has changed."""
    starts = [run.start for run in runs if run.seconds > longest]
    if len(starts) <= max(1, len(like) / 5):
        return False
    began = median(starts)
    return sum(run.start < began - run.seconds / 2 for run in like) < max(ENOUGH_TO_COMPARE, 0.8 * len(like))
