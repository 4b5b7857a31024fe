"""How much longer a job of like tasks will take, from its pace. Plain arithmetic: times are seconds on one clock."""

import math
import statistics
from bisect import bisect_right
from collections.abc import Callable, Sequence
from enum import StrEnum
from itertools import pairwise
from typing import NamedTuple

# How many of the latest changed tasks, and of the running ones, a forecast looks at.
MAX_CHANGES = 1500
MAX_RUNNING = 500
MIN_FINISHED = 5
ARRIVAL_SECONDS = 120
MAX_ARRIVAL_GAP = 3600
STALL_SECONDS = 180

# The chance, at each end, that the last tasks' own luck takes the finish outside the range.
_TAIL = 0.07
_SAMPLE_SIZE = 30


class Unknown(StrEnum):
    """Why there is no range."""

    ARRIVING = "arriving"
    MORE_TO_COME = "more-to-come"
    EVERLASTING = "everlasting"
    TOO_EARLY = "too-early"
    UNSEEN_STAGES = "unseen-stages"
    BEHIND_OTHERS = "behind-others"
    NO_NODES = "no-nodes"
    SCALING = "scaling"
    STALLED = "stalled"
    STUCK = "stuck"
    HELD_UP = "held-up"
    TIME_LIMIT = "time-limit"
    NEAR_TIME_LIMIT = "near-time-limit"
    PAUSED = "paused"
    STALE = "stale"


class Bounds(NamedTuple):
    least: float
    most: float


class AtLeast(NamedTuple):
    least: float
    why: Unknown


TimeLeft = Bounds | AtLeast | Unknown


class Capacity(NamedTuple):
    """The slots that a job can count on, that are open to it now, and that it may yet get. Each is at least one."""

    least: int
    present: int
    most: int
    slots_per_node: int = 1
    # Its `maxParallelTasks`.
    max_tasks: float = math.inf

    def speed(self, slots_per_task: float) -> Bounds:
        """Return the factors by which the job's pace may change as slots come and go."""
        least, present, most = (max(1, min(self.max_tasks, slots / slots_per_task)) for slots in self[:3])
        return Bounds(least / present, most / present)


STEADY = Bounds(1, 1)


class ForecastInput(NamedTuple):
    now: float
    queued: int
    running: int
    # When (some of) the running tasks started.
    starts: Sequence[float]
    # Of the latest changed tasks: (start, end) of the finished, and when all were added.
    runs: Sequence[tuple[float, float]]
    additions: Sequence[float]


def without_range(left: TimeLeft, why: Unknown) -> AtLeast | Unknown:
    return why if isinstance(left, Unknown) else AtLeast(left.least, why)


def forecast(seen: ForecastInput, speed: Bounds = STEADY) -> Bounds | Unknown:
    if is_arriving(seen.now, seen.additions):
        return Unknown.ARRIVING
    lengths = sorted(max(0.1, end - start) for start, end in seen.runs)
    idle = seen.now - max([*seen.starts, *(end for _, end in seen.runs)], default=-math.inf)
    if not seen.running and idle > STALL_SECONDS:
        return Unknown.STALLED
    if len(lengths) < MIN_FINISHED:
        return Unknown.TOO_EARLY
    if idle > max(STALL_SECONDS, 3 * lengths[-1]):
        return Unknown.STALLED

    ages = sorted(max(0, seen.now - start) for start in seen.starts)
    slow, fast, watched = _rates(seen, ages)
    noise = statistics.pstdev(lengths) / statistics.fmean(lengths) / math.sqrt(len(lengths))
    margin = _margin(noise, seen.queued / fast, watched)
    least = _last_end(seen, lengths, ages, fast * speed.most * margin, _TAIL)
    most = _last_end(seen, lengths, ages, slow * speed.least / margin, 1 - _TAIL)
    # Tasks that run in step start in waves, up to half a task's length from where a steady rate puts them.
    wave = statistics.median(lengths) * (0.5 if seen.queued else 0.05)
    return Bounds(max(0, least - wave), most + wave)


def forecast_from_backlog(now: float, marks: Sequence[Sequence[float]], speed: Bounds = STEADY) -> Bounds | Unknown:
    """Forecast a job whose tasks are deleted before their ends are seen. `marks` are (time, tasks left, running)."""
    growth = [index for index in range(1, len(marks)) if marks[index][1] > marks[index - 1][1]]
    if growth and growth[-1] == len(marks) - 1:
        return Unknown.ARRIVING
    marks = marks[max(growth, default=0) :]
    last, left, running = marks[-1]
    (first, at_first, _), (middle, at_middle, _) = marks[0], marks[(len(marks) - 1) // 2]
    if at_first - left < MIN_FINISHED:
        return Unknown.TOO_EARLY
    gap = last - marks[-2][0]
    if at_middle == left or now - last > max(5 * STALL_SECONDS, 3 * gap):
        return Unknown.STALLED
    rates = (at_first - left) / (last - first), (at_middle - left) / (last - middle)
    margin = _margin(1 / math.sqrt(at_first - left), left / max(rates), last - first)
    # No task's length is known, only their mean. The longest of the last wave may be several times that.
    last_wave = max(mark[2] for mark in marks) / max(rates) * math.log1p(running)
    least = left / max(rates) / speed.most / margin
    most = left / min(rates) / speed.least * margin + 0.8 * last_wave
    return Bounds(max(0, last + least - now), max(gap, last + most - now))


def is_arriving(now: float, additions: Sequence[float], moment: float = ARRIVAL_SECONDS) -> bool:
    """Tell whether tasks were added a moment ago, or come in batches of which the next is not yet overdue."""
    times = sorted(additions)
    gaps = [later - earlier for earlier, later in pairwise(times) if later - earlier > ARRIVAL_SECONDS / 2]
    wait = min(MAX_ARRIVAL_GAP, 2 * statistics.median(gaps)) if gaps else moment
    return bool(times) and now - times[-1] < wait


def _rates(seen: ForecastInput, ages: list[float]) -> tuple[float, float, float]:
    """Return the lowest and highest of several readings of tasks per second, and how long the job was watched."""
    runs = sorted(seen.runs, key=lambda run: run[1])
    lengths = [max(0.1, end - start) for start, end in runs]
    mean, watched = statistics.fmean(lengths), max(1, seen.now - min(start for start, _ in runs))
    lately = max(40, 4 * seen.running, len(runs) // 4)
    if len(runs) > min(lately, MAX_CHANGES / 4):
        counted = runs[-lately:]
        rates = [len(counted) / max(1, seen.now - counted[0][1])]
    else:
        # Running tasks are part done. Leaving them out would make a young job look slow.
        part_done = seen.running * statistics.fmean(min(1, age / mean) for age in ages) if ages else 0
        rates = [(len(runs) + part_done / 2) / watched]
    if seen.running:
        rates += [seen.running / mean, seen.running / statistics.fmean(lengths[-max(20, len(runs) // 3) :])]
    return min(rates), max(rates), watched


def _margin(noise: float, ahead: float, watched: float) -> float:
    """Return the factor by which the rate may yet change. It grows as the forecast reaches past the evidence."""
    return 1.05 + 0.8 * noise + 0.06 * math.log1p(ahead / watched)


def _last_end(seen: ForecastInput, lengths: list[float], ages: list[float], rate: float, chance: float) -> float:
    """Find the time by which, with this chance, every task has ended, if queued ones start at `rate`."""
    longer = _survival(lengths)
    last_wave = min(seen.queued, max(1, math.ceil(rate * lengths[-1])))
    # A task that has yet to start has a negative age.
    waiting = [-(seen.queued - index) / rate for index in _sample(range(last_wave))]
    groups = [(waiting, last_wave), (_sample(ages), seen.running)]
    tasks = [(age, longer(age), number / len(group)) for group, number in groups for age in group]
    low, high = 0.0, seen.queued / rate + 20 * max([lengths[-1], *ages])
    for _ in range(22):
        time = (low + high) / 2
        all_ended = math.prod((1 - longer(age + time) / so_far) ** weight for age, so_far, weight in tasks)
        low, high = (time, high) if all_ended < chance else (low, time)
    return high


def _survival(lengths: list[float]) -> Callable[[float], float]:
    """Build the share of tasks that run longer than a given time. Some will outlast every one seen so far."""
    steepness = min(30, 1 / max(0.01, math.log(lengths[-1] / lengths[len(lengths) * 3 // 4])) + 2)

    def longer(seconds: float) -> float:
        if seconds > lengths[-1]:
            return max(1e-200, math.pow(lengths[-1] / seconds, steepness) / (len(lengths) + 1))
        return 1 - bisect_right(lengths, seconds) / (len(lengths) + 1)

    return longer


def _sample(values: Sequence[float]) -> Sequence[float]:
    return values[:: math.ceil(len(values) / _SAMPLE_SIZE) or 1]
