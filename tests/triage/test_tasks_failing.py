"""`tasks-failing` on jobs that engines run, tidy and end."""

import pytest

from dashboard.simulator.engines import Airflow, DataFactory, Nextflow, Tes
from dashboard.simulator.engines.plans import Step
from tests.mirror.test_tally import Unnamed, steps
from tests.triage.conftest import DAY, HOUR, MINUTE, labels

RULE = "tasks-failing"
pytestmark = pytest.mark.embedded_only


@pytest.mark.parametrize("client", [Nextflow, Unnamed])
def test_a_few_failures_among_deleted_successes_are_quiet(azure, triage, later, client):
    run = client(azure, steps(400, 30, lambda n: n % 33 == 0), pool=azure.add_pool("p1", 2))
    run.deletes = ("success",)

    for seconds in (90 * MINUTE, MINUTE):
        later(seconds)
        assert RULE not in triage()

    assert run.results["failure"] >= 10


@pytest.mark.parametrize(("every", "alerts"), [(1, True), (8, False)])
def test_a_first_sync_does_not_credit_a_failing_step_with_its_siblings_successes(azure, triage, later, every, alerts):
    first = [Step(f"a{n}", "A", 30) for n in range(200)]
    second = [Step(f"b{n}", "B", 30, ("a199",), 2 * n, fails=n % every == 0) for n in range(40)]
    third = [Step(f"c{n}", "C", 120, ("a199",), 10 * n) for n in range(30)]
    run = Nextflow(azure, [*first, *second, *third], pool=azure.add_pool("p1", 2, slots=4))
    later(26 * MINUTE)

    found = triage()

    assert run.results["failure"] == 40 // every
    assert (RULE in found) is alerts
    assert not alerts or found[RULE].summary.startswith("All 40 tasks")


def test_kept_failures_prove_nothing_once_their_nodes_have_left(azure, triage, later):
    pool = azure.add_pool("p1", 1)
    Nextflow(azure, steps(60, 5, lambda n: n % 10 == 0), pool=pool)
    later(20 * MINUTE)
    pool.nodes.all()[0].remove()

    assert RULE not in triage()


def test_the_successes_of_a_deleted_job_do_not_hide_the_next_ones_failures(azure, triage, later):
    azure.add_pool("p1", 2)
    azure.add_job("earlier")
    azure.add_tasks("earlier", 100)
    later(2 * HOUR)
    azure.jobs["earlier"].remove()
    azure.add_job("j1")
    azure.add_tasks("j1", 40, exit_code=1)
    later(10 * MINUTE + 5)

    assert triage()[RULE].summary == "All of the last 20 tasks of job j1 failed: exit code 1."


@pytest.mark.parametrize("client", [Tes, Unnamed])
def test_deleted_failures_open_an_incident_that_lasts_until_tasks_pass(azure, triage, later, client):
    run = client(azure, steps(350, 20, lambda n: n < 30, every=15), pool=azure.add_pool("TES-pool", 2))
    later(6 * MINUTE + 13)
    incident = triage()[RULE]
    assert "going by the nodes' counts" in incident.summary
    assert not any("Rerun" in label for label in labels(incident))

    later(MINUTE)
    assert triage()[RULE] == incident

    later(2 * HOUR)
    assert RULE not in triage()
    assert run.results == {"failure": 30, "success": 320}


def test_an_incident_is_not_resolved_by_results_that_nobody_knows(azure, triage, later):
    azure.add_pool("p1", 1, slots=80)
    azure.add_job("j1")
    failed = azure.add_tasks("j1", 6, state="completed", exit_code=1)
    running = azure.add_tasks("j1", 80, seconds=HOUR)
    assert labels(triage()[RULE]) == ["See the causes", "Rerun these 6"]

    for task in (*failed, *running):
        task.remove()
    later(MINUTE)

    incident = triage()[RULE]
    assert labels(incident) == ["See the causes"]
    assert incident.facts == [["6 tasks", "Exit code 1"], ["Not known", "How 80 other deleted tasks ended"]]


def test_an_everlasting_job_is_not_blamed_for_old_failures(azure, triage, later):
    azure.add_pool("p1", 2, ago=90 * DAY)
    azure.add_job("j1", ago=90 * DAY)
    azure.add_tasks("j1", 40, state="completed", exit_code=137, ago=60 * DAY)
    azure.add_tasks("j1", 9, state="completed", exit_code=1, ago=60 * DAY)
    azure.add_tasks("j1", 1, state="completed", exit_code=1, ago=MINUTE)
    assert RULE not in triage()

    azure.add_tasks("j1", 5, state="completed", exit_code=1)
    incident = triage()[RULE]

    assert incident.summary == "All of the last 6 tasks of job j1 failed: exit code 1."
    assert (incident.affected, labels(incident)) == ("6 failed tasks", ["See the causes"])
    assert (incident.opened_at - incident.began_at).total_seconds() < HOUR


def test_one_failure_in_a_data_factory_job_is_news_for_an_hour_and_a_notice_for_a_day(azure, triage, later):
    DataFactory(azure, steps(4, 60, lambda n: n == 2, every=600), pool=azure.add_pool("p1", 1))
    later(15 * MINUTE)
    assert RULE not in triage()

    later(20 * MINUTE)
    incident = triage()[RULE]
    assert incident.summary == "1 of the last 4 tasks of job adfv2-p1 failed: exit code 1."
    assert (incident.severity, labels(incident)) == ("warning", ["See the causes"])

    later(HOUR)
    assert triage()[RULE].severity == "notice"
    later(DAY)
    assert RULE not in triage()


def test_a_job_that_ended_is_reported_if_its_tasks_failed_by_themselves(azure, triage, later):
    pool = azure.add_pool("p1", 8)
    airflow = Airflow(azure, [Step("load", "load", 5, fails=True)], pool=pool)
    for name, failed, running in (("three", 3, 0), ("many", 200, 2), ("deleted", 4, 0), ("healthy", 1, 5)):
        azure.add_job(name)
        azure.add_tasks(name, failed, state="completed", exit_code=len(name))
        azure.add_tasks(name, running, seconds=HOUR)
    later(MINUTE)
    triage(several=True)
    for name in ("three", "many", "healthy"):
        azure.jobs[name].terminate()
    azure.jobs["deleted"].remove()
    later(MINUTE)

    found = {each.subject[5:]: each for each in triage(several=True) if each.rule == RULE}

    assert found.keys() == {"three", "many", "deleted", airflow.jobs[0].id}
    assert found["three"].summary == "All 3 tasks of job three failed: exit code 5."
    assert {label for each in found.values() for label in labels(each)} == {"See the causes"}
    later(2 * HOUR)
    assert not [each for each in triage(several=True) if each.rule == RULE]
