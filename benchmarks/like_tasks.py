"""How often the finish-time range holds on made-up jobs of like tasks, which real workflows do not cover.

    uv run python -m benchmarks.like_tasks [--jobs N] [--seed N] [--tuning]

Each job is played out on a model of a pool, and asked for its estimate at three random moments. The forecast's
constants were chosen on the TUNING shapes with seed 0, so judge it on the others and on other seeds.
"""

import argparse
import heapq
import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from random import Random
from typing import NamedTuple

from benchmarks.estimates import HEADINGS, Trial, score
from dashboard.analytics.forecast import (
    MAX_CHANGES,
    MAX_RUNNING,
    Bounds,
    ForecastInput,
    Unknown,
    forecast,
    forecast_from_backlog,
)

SWEEP_SECONDS = 300


@dataclass(frozen=True)
class Shape:
    # A task's length against the job's usual one, given how far through the job's tasks it is.
    length: Callable[[Random, float], float] = lambda random, place: random.lognormvariate(0, 0.4)
    # When a slot first takes work, and when it last does, as shares of the job's nominal duration.
    joins: Callable[[Random], float] = lambda random: 0
    leaves: Callable[[Random], float] = lambda random: math.inf
    # How long a slot is away after a task, against the usual length.
    pause: Callable[[Random], float] = lambda random: 0
    # When a task is added, as a share of the nominal duration.
    added: Callable[[float], float] = lambda place: 0
    # A stretch in which nothing starts, as a share of the nominal duration.
    outage: float = 0
    deletes: bool = False


TUNING = {
    "alike": Shape(length=lambda random, place: random.uniform(0.97, 1.03)),
    "varied": Shape(),
    "exponential": Shape(length=lambda random, place: random.expovariate(1)),
    "long tail": Shape(length=lambda random, place: random.lognormvariate(0, 1)),
    "pool grows": Shape(joins=lambda random: random.choice((0, random.uniform(0, 0.4)))),
    "tasks get longer": Shape(length=lambda random, place: random.lognormvariate(0, 0.3) * (1 + 0.3 * place)),
    "shared pool": Shape(pause=lambda random: random.expovariate(1) * (random.random() < 0.3)),
    "client deletes": Shape(deletes=True),
    "deletes, exponential": Shape(length=lambda random, place: random.expovariate(1), deletes=True),
}
HELD_OUT = {
    "two kinds of task": Shape(length=lambda random, place: random.gauss(1, 0.1) * random.choice((0.4, 0.4, 0.4, 3))),
    "even spread": Shape(length=lambda random, place: random.uniform(0.1, 1.9)),
    "stragglers": Shape(
        length=lambda random, place: random.gammavariate(9, 1 / 9) * (6 if random.random() < 0.01 else 1)
    ),
    "power-law tail": Shape(length=lambda random, place: random.paretovariate(2.5) * 0.6),
    "quick failures, retries": Shape(
        length=lambda random, place: random.gauss(1, 0.15) * random.choices((0.03, 1, 2), (2, 7, 1))[0]
    ),
    "tasks get shorter": Shape(length=lambda random, place: random.weibullvariate(1, 3) * (1.2 - 0.4 * place)),
    "lengths swing": Shape(
        length=lambda random, place: random.gammavariate(6, 1 / 6) * (1 + 0.3 * math.sin(15 * place))
    ),
    "Spot preemptions": Shape(pause=lambda random: random.uniform(2, 6) * (random.random() < 0.04)),
    "pool loses nodes": Shape(leaves=lambda random: random.uniform(0, 1) if random.random() < 0.25 else math.inf),
    "slow start": Shape(joins=lambda random: random.uniform(0, 0.25)),
    "added in batches": Shape(added=lambda place: 0.08 * int(5 * place)),
    "an outage": Shape(outage=0.1),
    "deletes, skewed": Shape(length=lambda random, place: random.gammavariate(2, 1 / 2), deletes=True),
}


class Run(NamedTuple):
    added: float
    start: float
    end: float


def play(shape: Shape, random: Random) -> list[Run]:
    """A job of 40 to 10,000 tasks, 20 s to 30 min each, that takes at least about half an hour."""
    usual = _between(random, 20, 1800)
    waves = max(_between(random, 4, 80), 1800 / usual)
    slots = round(min(max(_between(random, 2, 400), 40 / waves), 10_000 / waves))
    tasks, nominal = round(slots * waves), waves * usual
    outage = random.uniform(0, nominal)
    free = [
        (shape.joins(random) * nominal, shape.leaves(random) * nominal if slot else math.inf) for slot in range(slots)
    ]
    heapq.heapify(free)
    runs: list[Run] = []
    while len(runs) < tasks:
        ready, leaves = heapq.heappop(free)
        if ready > leaves:
            continue
        added = shape.added(len(runs) / tasks) * nominal
        start = max(ready, added) + random.uniform(0.2, 2)
        if outage < start < outage + shape.outage * nominal:
            start = outage + shape.outage * nominal
        runs.append(Run(added, start, start + usual * max(0.01, shape.length(random, len(runs) / tasks))))
        heapq.heappush(free, (runs[-1].end + shape.pause(random) * usual, leaves))
    return runs


def ask(shape: Shape, runs: list[Run], now: float) -> Bounds | Unknown:
    """The forecast from only what the mirror would hold at `now`."""
    if shape.deletes:
        sweeps = range(SWEEP_SECONDS, int(now), SWEEP_SECONDS)
        marks = {left: time for time in reversed(sweeps) if (left := sum(run.end > time for run in runs)) < len(runs)}
        backlog = sorted((time, left, sum(run.start <= time < run.end for run in runs)) for left, time in marks.items())
        return forecast_from_backlog(now, backlog) if len(backlog) > 1 else Unknown.TOO_EARLY
    known = [run for run in runs if run.added <= now]
    latest = heapq.nlargest(MAX_CHANGES, known, key=lambda run: max(time for time in run if time <= now))
    starts = [run.start for run in known if run.start <= now < run.end]
    queued = sum(run.start > now for run in known)
    ended = [(run.start, run.end) for run in latest if run.end <= now]
    return forecast(ForecastInput(now, queued, len(starts), starts[:MAX_RUNNING], ended, [run.added for run in latest]))


def trials(name: str, shape: Shape, jobs: int, seed: int) -> Iterator[Trial]:
    """One moment from each third of the stretch between 5% and 95% of each job."""
    random = Random(f"{name} {seed}")
    for _ in range(jobs):
        runs = play(shape, random)
        finish = max(run.end for run in runs)
        for third in range(3):
            now = finish * (0.05 + 0.3 * (third + random.random()))
            yield Trial(finish - now, ask(shape, runs, now))


def _between(random: Random, least: float, most: float) -> float:
    return math.exp(random.uniform(math.log(least), math.log(most)))


def main() -> None:
    parser = argparse.ArgumentParser(description="Measure the finish-time range on simulated jobs.")
    parser.add_argument("--jobs", type=int, default=100, help="jobs of each shape")
    parser.add_argument("--seed", type=int, default=31)
    parser.add_argument("--tuning", action="store_true", help="use the shapes that the constants were chosen on")
    options = parser.parse_args()
    shapes = TUNING if options.tuning else HELD_OUT
    results = {name: list(trials(name, shape, options.jobs, options.seed)) for name, shape in shapes.items()}
    results["all"] = [trial for each in results.values() for trial in each]
    print(f"{'shape':<26}{HEADINGS}")
    for name, each in results.items():
        print(f"{name:<26}{score(each)}")


if __name__ == "__main__":
    main()
