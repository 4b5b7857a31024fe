"""Pools that shrink as their tasks end, and pools that only seem to have no work."""

import pytest

from dashboard.mirror.models import Pool
from dashboard.simulator.engines import Nextflow, Step, Tes
from dashboard.triage.rules.autoscale import _corrected_formula, _option
from dashboard.triage.waiting.answer import why_waiting
from tests.triage.conftest import HOUR, MINUTE, labels, only

GENTLY = "$NodeDeallocationOption = taskcompletion;"


def draining(azure, name, to, formula=None, seconds=5 * HOUR):
    pool = azure.add_pool(name, 3)
    azure.add_job(name, name)
    azure.add_tasks(name, 3, seconds=seconds)
    if formula:
        pool.autoscale.enable(f"$TargetDedicatedNodes = {to};{GENTLY}", "PT5M")
        pool.props["autoScaleFormula"] = f"$TargetDedicatedNodes = {formula};{GENTLY}"
    else:
        pool.resize(to, 0, "taskcompletion")
    return pool


def test_a_shrink_that_waits_for_tasks_matters_only_to_the_work_behind_it(azure, account, triage, frozen):
    draining(azure, "nothing-queued", 0, "0")
    for name, to, formula in (("stopped", 0, "9"), ("slowed", 1, "9"), ("capped", 1, "1"), ("by-hand", 1, None)):
        draining(azure, name, to, formula)
        azure.add_tasks(name, 4, seconds=HOUR)
    frozen(10 * MINUTE)
    assert triage() == {}
    frozen(2 * HOUR)

    found = {each.subject_name: each for each in triage(several=True) if not each.caused_by_id}

    assert {name: each.severity for name, each in found.items()} == {"stopped": "critical", "slowed": "warning"}
    assert found["stopped"].summary == (
        "Pool stopped cannot grow for its 4 queued tasks, as it has been shrinking for 2 h "
        "while 3 leaving nodes finish their tasks."
    )
    assert labels(found["stopped"]) == ["See the nodes"]
    assert why_waiting(account.jobs.get(key="stopped")).sentence == (
        "4 tasks are waiting because pool stopped is shrinking, "
        "and cannot grow while 3 leaving nodes finish their tasks."
    )


def test_the_end_of_a_long_shrink_is_no_slow_resize(azure, triage, frozen):
    azure.timings.resize = 2 * MINUTE
    draining(azure, "p1", 0, "0", seconds=HOUR)
    for seconds in (HOUR - MINUTE, 2 * MINUTE, 2 * MINUTE):
        frozen(seconds)
        assert triage() == {}


def test_nodes_that_keep_their_files_wake_nobody_but_those_that_will_not_leave_do(azure, triage, frozen):
    for name, option in (("retained", "retaineddata"), ("stuck", "requeue"), ("by-hand", None)):
        pool = azure.add_pool(name, 1)
        pool.stick_resize(0, 0)
        [node] = pool.nodes.all()
        node.tasks_run = 3
        node.force_state("leavingpool")
        if option:
            pool.autoscale.enable(f"$TargetDedicatedNodes = 0; $NodeDeallocationOption = {option};")
    timed_out = draining(azure, "timed-out", 1)
    timed_out.fail_resize("AllocationTimedout")
    triage()
    frozen(HOUR)

    found = triage(several=True)

    assert {each.subject_name: each.severity for each in found} == {"stuck": "warning", "by-hand": "notice"}


@pytest.mark.parametrize("engine", [Nextflow, Tes])
def test_a_pool_whose_tasks_are_deleted_is_idle_only_once_its_nodes_say_so(azure, triage, frozen, engine):
    pool = azure.add_pool("p1", 3, taskSchedulingPolicy={"nodeFillType": "Pack"}, slots=4)
    engine(azure, [Step("late", "align", 60, delay=2 * HOUR)], pool=pool)
    frozen(2 * HOUR + 10 * MINUTE)
    assert triage() == {}

    frozen(2 * HOUR)

    assert only(triage(), "pool-idle").summary.startswith("Pool p1 has had no work for 2 h, and its 3 idle nodes")


@pytest.mark.parametrize(
    "formula",
    [
        "$TargetDedicatedNodes = 1",
        "$TargetDedicatedNodes = 1; // $NodeDeallocationOption = taskcompletion;",
        "$NodeDeallocationOption = requeue; $TargetDedicatedNodes = 1",
        "$NodeDeallocationOption = 1 > 0 ?\n requeue : terminate // Hurry.",
    ],
)
def test_any_formula_that_requeues_is_mended(azure, formula):
    def as_mirrored(text):
        run = azure.add_pool(f"p{len(azure.pools)}", 0).autoscale.evaluate(text)[0]
        assert "error" not in run
        return Pool(enable_auto_scale=True, properties={"autoScaleFormula": text, "autoScaleRun": run})

    pool = as_mirrored(formula)

    assert _option(pool) == "requeue"
    assert _option(as_mirrored(_corrected_formula(pool)["autoScaleFormula"])) == "taskcompletion"
