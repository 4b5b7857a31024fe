"""How often the finish-time range holds on the timings of real workflows, and how wide it is.

    uv run python -m benchmarks.estimates [--tuning] [--ids numbers] [--order any] [--earlier N] [--slower X]

Each run is one job with `dependsOn`, played on pools of 4 to 200 slots, and asked for its finish at evenly spaced
moments. Nothing is known of earlier runs. The constants were chosen on the TUNING runs, so judge them on the others.
With `--earlier`, each of the repeated runs knows that many of its repeats, which take `--slower` times less.
"""

import argparse
import heapq
import math
import statistics
from collections import defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path
from random import Random
from typing import NamedTuple

from dashboard.analytics.forecast import AtLeast, Bounds, Capacity, TimeLeft
from dashboard.analytics.graph import Graph, SeenTask
from dashboard.analytics.playout import forecast_stages
from dashboard.analytics.precedent import Comparison, UsualStage, profile_of, usual_stages
from dashboard.mirror.task_kinds import kind_of
from dashboard.simulator.engines import Step, read_graph

GRAPHS = Path(__file__).resolve().parents[2] / "shared" / "workloads" / "graphs"
TUNING = (
    *("1000genome-8ch-100k-001", "1000genome-10ch-100k-001", "blast-medium-001", "blast-medium-002"),
    *("blast-medium-003", "bwa-small-001", "bwa-small-002", "bwa-small-003"),
    *("montage-2mass-015d-001", "montage-dss-10d-001"),
)
POOLS, MOMENTS = (4, 8, 16, 32, 64, 200), 19


class Trial(NamedTuple):
    left: float
    said: TimeLeft


class Score(NamedTuple):
    offered: float
    held: float
    # Against the time that was truly left.
    median_width: float
    p90_width: float
    # How often it said "not before" instead, and how often that was true.
    not_before: float
    not_before_held: float

    def __str__(self) -> str:
        return "".join(f"{figure:>12.0%}" for figure in self).replace("nan%", "   -")


HEADINGS = "".join(f"{each:>12}" for each in ("range", "held", "width", "p90", "not before", "held"))


def score(trials: Sequence[Trial]) -> Score:
    ranges = [(left, said) for left, said in trials if isinstance(said, Bounds)]
    floors = [said.least <= left for left, said in trials if isinstance(said, AtLeast)]
    widths = sorted((said.most - said.least) / left for left, said in ranges) or [float("nan")]
    return Score(
        len(ranges) / len(trials),
        _share([said.least <= left <= said.most for left, said in ranges]),
        statistics.median(widths),
        widths[len(widths) * 9 // 10],
        len(floors) / len(trials),
        _share(floors),
    )


def _share(outcomes: Sequence[bool]) -> float:
    return statistics.fmean(outcomes) if outcomes else float("nan")


def play(steps: Sequence[Step], slots: int, chance: Random | None = None) -> dict[str, float]:
    """Return when each step starts. Ready ones go in turn or, given `chance`, in any order and after a delay."""
    waits, children = {step.id: len(step.parents) for step in steps}, defaultdict(list)
    for step in steps:
        for parent in step.parents:
            children[parent].append(step)
    ready, running, starts, clock = [step for step in steps if not step.parents], [], {}, 0.0
    while ready or running:
        while ready and len(running) < slots:
            step = ready.pop(chance.randrange(len(ready)) if chance else 0)
            starts[step.id] = clock + (chance.uniform(0.5, 2) if chance else 0)
            heapq.heappush(running, (starts[step.id] + step.seconds, step.id))
        clock, ended = heapq.heappop(running)
        for child in children[ended]:
            waits[child.id] -= 1
            if not waits[child.id]:
                ready.append(child)
    return starts


def numbered(steps: Sequence[Step]) -> list[Step]:
    """Give the steps ids that say nothing."""
    ids = {step.id: str(number) for number, step in enumerate(steps)}
    return [step._replace(id=ids[step.id], parents=tuple(map(ids.get, step.parents))) for step in steps]


def graph_at(steps: Sequence[Step], starts: dict[str, float], now: float) -> Graph:
    """Give only what the mirror would hold at `now`."""
    tasks = []
    for step in steps:
        start, end = (time if time <= now else None for time in (starts[step.id], starts[step.id] + step.seconds))
        depends_on = {"taskIds": step.parents} if step.parents else None
        tasks.append(SeenTask(step.id.lower(), kind_of(step.id), 0, start, end, end is not None, 1, depends_on))
    return Graph(tasks)


def ask(
    steps: Sequence[Step], starts: dict[str, float], slots: int, now: float, usual: Sequence[UsualStage] = ()
) -> TimeLeft:
    graph = graph_at(steps, starts, now)
    return forecast_stages(graph, Capacity(slots, slots, slots), now, Comparison(graph, usual, now) if usual else None)


def learned_from(runs: Sequence[Sequence[Step]]) -> list[UsualStage]:
    return usual_stages(profile_of(graph_at(steps, play(steps, 8), math.inf)) for steps in runs)


def trials(
    steps: Sequence[Step],
    slots: int,
    moments: int = MOMENTS,
    chance: Random | None = None,
    usual: Sequence[UsualStage] = (),
) -> Iterator[Trial]:
    starts = play(steps, slots, chance)
    finish = max(starts[step.id] + step.seconds for step in steps)
    for moment in range(1, moments + 1):
        now = finish * moment / (moments + 1)
        yield Trial(finish - now, ask(steps, starts, slots, now, usual))


def repeats_of(path: Path, number: int) -> list[Path]:
    """List the repeats that come before this run, going round from the last."""
    family = sorted(GRAPHS.glob(f"{path.stem.rpartition('-')[0]}-*.csv"))
    place = family.index(path)
    return (family[place + 1 :] + family[:place])[-number:] if len(family) > number else []


def main() -> None:
    parser = argparse.ArgumentParser(description="Measure the finish-time range on real workflows.")
    parser.add_argument("--tuning", action="store_true", help="use the runs that the constants were chosen on")
    parser.add_argument("--ids", choices=("names", "numbers"), default="names")
    parser.add_argument("--order", choices=("turn", "any"), default="turn", help="in which ready tasks start")
    parser.add_argument("--earlier", type=int, default=0, help="how many earlier runs are known")
    parser.add_argument("--slower", type=float, default=1, help="how many times longer the tasks take than in those")
    options = parser.parse_args()
    by_workflow, by_pool = defaultdict(list), defaultdict(list)
    for path in sorted(GRAPHS.glob("*.csv")):
        earlier = repeats_of(path, options.earlier) if options.earlier else []
        if (path.stem in TUNING) == options.tuning and len(earlier) == options.earlier:
            steps, *others = (
                numbered(read_graph(each)) if options.ids == "numbers" else read_graph(each)
                for each in (path, *earlier)
            )
            steps, usual = (
                [step._replace(seconds=options.slower * step.seconds) for step in steps],
                learned_from(others),
            )
            for slots in POOLS:
                chance = Random(slots) if options.order == "any" else None
                found = list(trials(steps, slots, chance=chance, usual=usual))
                by_workflow[path.stem.split("-")[0]] += found
                by_pool[f"{slots} slots"] += found
    everything = [trial for each in by_pool.values() for trial in each]
    print(f"{'':<14}{'asked':>6}{HEADINGS}")
    for name, each in (by_workflow | by_pool | {"all": everything}).items():
        print(f"{name:<14}{len(each):>6}{score(each)}")


if __name__ == "__main__":
    main()
