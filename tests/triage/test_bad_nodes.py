"""Nodes that fail every task, and work that would fail anywhere."""

import pytest

from dashboard.actions.catalog.nodes import DRAIN
from dashboard.alerts.models import Channel, Delivery
from dashboard.alerts.plan import plan_alerts
from dashboard.simulator import SUCCESS
from dashboard.simulator.engines import Nextflow, Step, Tes
from dashboard.triage.collect import group_failures
from dashboard.triage.models import Incident
from tests.triage.conftest import HOUR, MINUTE, labels

NODE, JOB = "node-failing-tasks", "tasks-failing"


def pool_with(azure, nodes, bad, **options):
    pool = azure.add_pool("p1", nodes, ago=HOUR, **options)
    for node in pool.nodes.all()[:bad]:
        node.fail_tasks(139)
    return pool


def plain(azure, jobs=1, tasks=200, **options):
    for number in range(jobs):
        azure.add_job(f"j{number}")
        azure.add_tasks(f"j{number}", tasks, **options)


def roots(found):
    return [each for each in found if not each.caused_by_id]


@pytest.fixture
def watch(account, workers):
    """Works at the real cadence, and returns each alert's event, rule and count."""
    Channel.objects.create(name="Pager", kind="Webhook", remind_minutes=0)
    workers.with_triage().work(1)

    def run(seconds):
        # Every poll and periodic task is due on a multiple of five seconds.
        for _ in range(seconds // 10):
            for _ in range(2):
                workers.clock.shift(4)
                workers.work(1)
            plan_alerts()
            group_failures(account)
        sent = Delivery.objects.order_by("pk")
        return [(each.event, each.message["rule"], each.message["count"]) for each in sent]

    return run


@pytest.mark.embedded_only
def test_bad_nodes_are_one_alert_about_them_before_any_peer_has_finished_a_task(azure, watch):
    pool_with(azure, 5, 2)
    plain(azure, jobs=3, tasks=20, seconds=HOUR)

    assert watch(110) == [("opened", NODE, 2)]
    assert Delivery.objects.get().message["text"].startswith("2 nodes of pool p1 failed all of their last ")


@pytest.mark.embedded_only
@pytest.mark.parametrize(("nodes", "seconds"), [(4, 30), (1, 40)])
def test_a_job_that_fails_on_every_node_is_not_kept_waiting(azure, watch, nodes, seconds):
    pool_with(azure, nodes, 0)
    plain(azure, seconds=5, exit_code=1)

    assert watch(seconds) == [("opened", JOB, 1)]


def test_a_job_waits_only_so_long_for_the_other_nodes_to_try_its_tasks(azure, triage, later):
    pool_with(azure, 3, 0)
    azure.add_job("j1")
    azure.add_tasks("j1", 2, prefix="align", seconds=HOUR)
    azure.add_tasks("j1", 100, prefix="report", seconds=5, exit_code=1)
    later(30)
    assert triage() == {}
    later(140)
    assert triage().keys() == {JOB}


def ran(azure, job, node, tasks, exit_code=0, **options):
    if job not in azure.jobs:
        azure.add_job(job, ago=HOUR)
    options = {"seconds": 5, "over": 5 * MINUTE, "ago": 5 * MINUTE} | options
    return azure.add_tasks(job, tasks, state="completed", exit_code=exit_code, node=node, **options)


def test_work_that_fails_on_one_node_only_because_it_ran_only_there_is_not_the_nodes_fault(azure, triage, later):
    a, b, c, d, *good = azure.add_pool("p1", 8, ago=HOUR).nodes.all()
    ran(azure, "kinds", a, 12, 1, prefix="report")
    ran(azure, "step", b, 12, 2)
    for run in range(6):
        ran(azure, f"load-{run}a{run}f", c, 1, 3, ids=["load"])
    # It broke at one moment: what had begun still passed, and the next node to take a task failed it too.
    ran(azure, "broke", d, 12, 4, over=MINUTE)
    ran(azure, "broke", good[0], 1, 4, over=0)
    for node in good:
        ran(azure, "broke", node, 3, ago=7 * MINUTE)
        ran(azure, "kinds", node, 5, prefix="align")

    found = triage(several=True)

    assert {each.rule for each in found} == {JOB}
    assert {"kinds", "step", "broke"} <= {each.subject_name for each in found}


def test_a_node_that_went_bad_is_blamed_until_the_work_fails_elsewhere_too(azure, triage, later):
    bad, *good = azure.add_pool("p1", 3, ago=HOUR).nodes.all()
    for node in (bad, *good):
        ran(azure, "j1", node, 4, ago=11 * MINUTE)
    ran(azure, "j1", bad, 7, 1)
    assert [(each.rule, each.subject_name) for each in roots(triage(several=True))] == [(NODE, bad.id)]

    for node in good:
        ran(azure, "j1", node, 6, 1, ago=0, over=MINUTE)

    assert [each.rule for each in roots(triage(several=True))] == [JOB]


def test_a_node_that_was_blamed_does_not_answer_for_what_fails_after_its_cure(azure, triage, later):
    bad, good = pool_with(azure, 2, 1).nodes.all()
    ran(azure, "old", bad, 8)
    ran(azure, "old", good, 4)
    assert triage().keys() == {NODE, JOB}
    bad.reimage()
    later(MINUTE)
    assert triage() == {}
    later(20 * MINUTE)
    ran(azure, "new", bad, 6, 1, over=MINUTE)
    ran(azure, "new", bad, 4, ago=0, over=MINUTE)
    assert triage()[JOB].subject == "jobs/new"


@pytest.mark.embedded_only
@pytest.mark.parametrize("engine", [Nextflow, Tes])
@pytest.mark.parametrize("bad", [0, 2])
def test_one_sync_tells_bad_nodes_from_a_few_failures_when_tasks_are_deleted(azure, triage, later, engine, bad):
    steps = [Step(f"s{number}", "align", 20, fails=number % 31 == 0) for number in range(900)]
    run = engine(azure, steps, pool=pool_with(azure, 5, bad))
    later(8 * MINUTE if bad else 50 * MINUTE)
    assert run.results["failure"] > 20

    found = [(each.rule, labels(each)) for each in roots(triage(several=True))]

    assert found == [(NODE, ["Drain 2 nodes", "Replace 2 nodes"])] * bool(bad)


FORMULA = {"autoScaleFormula": "$TargetDedicatedNodes = 5;", "autoScaleEvaluationInterval": "PT5M"}
HOLD = {"targetDedicatedNodes": 5, "hours": 1}


@pytest.mark.embedded_only
@pytest.mark.parametrize(
    ("kind", "verb"),
    [("fixed", "Drain"), ("autoscale", "Replace"), ("held", "Replace"), ("spot", "Replace")],
)
def test_a_remedy_takes_every_bad_node_out_and_the_pool_works_on(
    azure, triage, press, later, api_as, carry_out, kind, verb
):
    options = {"dedicated": 0, "spot": 5} if kind == "spot" else {"dedicated": 5} | (FORMULA if kind != "fixed" else {})
    pool = azure.add_pool("p1", ago=4 * MINUTE, **options)
    for number, node in enumerate(pool.nodes.all()):
        if number < 2:
            node.fail_tasks()
        ran(azure, "j1", node, 6, int(number < 2), rerun=SUCCESS, ago=0, over=MINUTE)
    if kind == "held":
        triage(several=True)
        assert api_as("operator").post("/api/v1/accounts/prod/pools/p1/hold/", HOLD, format="json").status_code == 202
        assert carry_out().state == "succeeded"
    [incident] = roots(triage(several=True))
    assert ("Drain 2 nodes" in labels(incident)) == (kind != "autoscale")

    press(incident, f"{verb} 2 nodes")
    assert triage() == {}
    press(Incident.objects.get(pk=incident.pk), "Rerun their 12 failures in j1")
    later(6 * MINUTE)

    assert triage() == {}
    assert not incident.account.operations.exclude(state="succeeded").exists()
    assert azure.jobs["j1"].tasks.counts["success"] == 30
    assert sum(node.state == "idle" for node in pool.nodes.all()) == (3 if verb == "Drain" else 5)


def test_draining_a_node_of_an_autoscale_pool_says_that_it_still_counts(azure, sync, account):
    azure.add_pool("p1", 1, **FORMULA)
    sync()
    assert "Autoscale still counts it" in " ".join(DRAIN.effect(account.pools.get().nodes.get(), {}))


def test_the_last_node_that_takes_tasks_is_not_offered_for_draining(azure, triage, press, later):
    bad, good = pool_with(azure, 2, 1).nodes.all()
    ran(azure, "j1", bad, 8)
    ran(azure, "j1", good, 4)
    good.remove()
    [incident] = roots(triage(several=True))
    assert labels(incident) == ["Replace the node", "Rerun its 8 failures in j1"]
    press(incident, "Replace the node")
    assert triage() == {}
