"""Prints how far the tally is from the simulator's truth. It is slow, so pytest runs it only when it is named."""

import random
from collections import Counter

import pytest

from dashboard.simulator.engines import Nextflow, Tes
from dashboard.simulator.engines.plans import Step
from tests.mirror.test_tally import watch


@pytest.mark.parametrize(("engine", "seconds", "failing"), [(Nextflow, 25, 0.03), (Nextflow, 3, 0.03), (Tes, 25, 0.2)])
def test_measure(azure, account, workers, engine, seconds, failing):
    chance = random.Random(1)
    steps = [
        Step(
            f"s{n}", f"P{n % 3}", seconds * chance.lognormvariate(0, 0.4), delay=2 * n, fails=chance.random() < failing
        )
        for n in range(150)
    ]
    pool = azure.add_pool("p1", 4, slots=2)
    watch(workers, 15)
    run, totals, falls = engine(azure, steps, pool=pool), {}, Counter()

    def note_totals():
        for pk, total in account.jobs.values_list("pk", "total_tasks"):
            falls[pk] += total < totals.get(pk, 0)
            totals[pk] = total

    watch(workers, 720, note_totals)

    assert run.finished_at
    for job in account.jobs.all():
        truth = Counter(task.result for task in run.tasks if task.job.id == job.name)
        print(
            f"\n{engine.__name__}, {seconds} s: {job.succeeded_tasks} of {truth['success']} successes, "
            f"{job.failed_tasks} of {truth['failure']} failures, {job.inferred_tasks} inferred, "
            f"{job.unknown_tasks} unknown, {job.cancelled_tasks} cancelled; the total fell {falls[job.pk]} times"
        )
