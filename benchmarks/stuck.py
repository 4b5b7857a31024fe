"""How `tasks-stuck` judges the timings of real workflows: its false alarms, and how soon it finds a hang.

python -m benchmarks.run stuck.tuned_on stuck.held_out
"""

import math
import random
from collections import Counter
from statistics import median

from dashboard.simulator.formats import DAY, HOUR
from tests.shared import workload_data
from tests.triage import real_runs

TUNED_ON = ("eager", "1000genome", "blast", "montage")
CLIENTS = (real_runs.job_for_each_step, real_runs.named_in_one_job, real_runs.unnamed_in_one_job)
HANGS_PER_RUN, WITHIN = 10, 7 * DAY


def tuned_on():
    _judge([path for path in _paths() if path.name.startswith(TUNED_ON)])


def held_out():
    _judge([path for path in _paths() if not path.name.startswith(TUNED_ON)])


def _paths():
    return sorted(path for folder in ("pipelines", "graphs") for path in workload_data(folder).glob("*.csv"))


def _judge(paths):
    graphs = [path for path in paths if path.parent.name == "graphs"]
    for title, runs in (
        ("As they ran", [real_runs.timings(path) for path in paths]),
        (f"Graphs, {real_runs.SLOWED} times slower", [real_runs.timings(path, real_runs.SLOWED) for path in graphs]),
    ):
        print(f"{title}: {len(runs)} runs, {sum(map(len, runs)):,} tasks")
        for client in CLIENTS:
            said, hangs, chance = Counter(), [], random.Random(0)
            for jobs in map(client, runs):
                alarms = [verdict for job in jobs for verdict in real_runs.false_alarms(job).values()]
                said.update(set(alarms))
                places = [(job, place) for job in jobs for place in range(len(job))]
                hangs += [real_runs.hang(*each, WITHIN) for each in chance.sample(places, HANGS_PER_RUN)]
            found, paged = (_how_soon(times) for times in zip(*hangs, strict=True))
            print(
                f"  {client.__name__}: runs with a false alert {said['alert']}, with a false notice {said['notice']}; "
                f"hangs found {found}, paged {paged}",
                flush=True,
            )


def _how_soon(times):
    share = sum(time is not None for time in times) / len(times)
    return f"{share:.0%} (median {median(time or math.inf for time in times) / HOUR:.1f} h)"
