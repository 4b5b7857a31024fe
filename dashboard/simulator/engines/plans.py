"""The work that an engine is given: read from the timings of a real run, or made up."""

import csv
import random
import re
from bisect import bisect_right
from pathlib import Path
from typing import NamedTuple

from dashboard.simulator.formats import DAY, HOUR, MINUTE

# Kind, usual seconds, cores, and whether it waits for every sample.
_SEQUENCING = (
    ("TRIM_READS", 4 * MINUTE, 2, False),
    ("ALIGN_READS", 35 * MINUTE, 8, False),
    ("SORT_ALIGNMENTS", 6 * MINUTE, 4, False),
    ("CALL_VARIANTS", 20 * MINUTE, 4, False),
    ("JOINT_GENOTYPING", 50 * MINUTE, 16, True),
    ("REPORT", 2 * MINUTE, 1, True),
)
# Kind, usual seconds, how often, and when first.
_ACTIVITIES = (
    ("poll_inbox", MINUTE, 15 * MINUTE, 0),
    ("convert_orders", 9 * MINUTE, 2 * HOUR, 20 * MINUTE),
    ("load_warehouse", 3 * HOUR, DAY, 2 * HOUR),
)


class Step(NamedTuple):
    """One piece of work, which becomes a task once its parents have ended."""

    id: str
    kind: str
    seconds: float
    parents: tuple[str, ...] = ()
    # From the end of its last parent, or from the start of the run, until it is submitted.
    delay: float = 0
    cores: int = 1
    memory_gb: float = 0
    fails: bool = False


def read_graph(path: Path) -> list[Step]:
    """Read a CSV file of `id`, `seconds` and `parents`. An id begins with its kind."""
    return [
        Step(row["id"], re.split(r"_ID\d|_\d", row["id"])[0], float(row["seconds"]), tuple(row["parents"].split()))
        for row in _rows(path)
    ]


def read_pipeline(path: Path) -> list[Step]:
    """Read a CSV file of a Nextflow run. Each task is taken to wait for the last that ended before it was submitted."""
    rows = _rows(path)
    ends = sorted((float(row["ended"]), number) for number, row in enumerate(rows))
    steps = []
    for number, row in enumerate(rows):
        submitted = float(row["submitted"])
        before = bisect_right(ends, (submitted, -1))
        ready, parents = (ends[before - 1][0], (str(ends[before - 1][1]),)) if before else (0, ())
        seconds, cores = float(row["ended"]) - float(row["started"]), max(1, round(float(row["cpus"])))
        size = cores, float(row["memory_gb"])
        steps.append(
            Step(str(number), row["process"], seconds, parents, submitted - ready, *size, row["failed"] == "1")
        )
    return steps


def _rows(path: Path) -> list[dict[str, str]]:
    with path.open(encoding="utf-8", newline="") as file:
        return list(csv.DictReader(file))


def sequencing(samples: int = 24, *, every: float = 0, seed: int = 0) -> list[Step]:
    """Make up a pipeline: four steps for each sample, then two over them all. A sample arrives `every` so often."""
    chance = random.Random(seed)
    steps: list[Step] = []
    last: list[Step] = []
    for kind, seconds, cores, gathers in _SEQUENCING:
        ids = tuple(step.id for step in last)
        parents = [ids] if gathers else [ids[n : n + 1] for n in range(samples)]
        last = [
            Step(f"{kind}_{n}", kind, seconds * chance.lognormvariate(0, 0.25), after, 0 if after else n * every, cores)
            for n, after in enumerate(parents)
        ]
        steps += last
    return steps


def activities(days: float = 1, *, seed: int = 0) -> list[Step]:
    """Make up a data platform's timetable: polls of a minute, conversions, and a load of three hours each night."""
    chance = random.Random(seed)
    return [
        Step(f"{kind}_{n}", kind, seconds * chance.lognormvariate(0, 0.15), delay=due)
        for kind, seconds, every, first in _ACTIVITIES
        for n, due in enumerate(range(int(first), int(days * DAY), int(every)))
    ]
