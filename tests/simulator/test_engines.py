"""Each engine leaves the account as the real one does."""

import re

import pytest

from dashboard.simulator import Account
from dashboard.simulator.engines import (
    Airflow,
    DataFactory,
    Nextflow,
    Snakemake,
    Step,
    Tes,
    activities,
    read_graph,
    read_pipeline,
    sequencing,
)
from tests.shared import workload_data

HOUR, DAY = 3600, 86400
ONE_FAILS = [Step("a", "first", 60), Step("b", "first", 60, fails=True), Step("c", "second", 60, ("a", "b"))]


@pytest.fixture
def azure():
    account = Account()
    account.clock.freeze()
    return account


def test_nextflow_keeps_a_job_open_for_each_process_and_only_its_failures(azure):
    run = Nextflow(azure, ONE_FAILS)
    azure.clock.advance(100)
    first, second = run.jobs
    assert re.fullmatch(r"job-[0-9a-f]{20}-first", first.id)
    assert first.state == "active"
    [failure] = first.tasks.all()
    assert (failure.outcome.stderr, failure.outcome.stdout[:6]) == ("", "ERROR:")
    assert second.tasks.running == 1
    azure.clock.advance(100)
    assert [job.state for job in run.jobs] == ["completed", "completed"]
    assert run.results == {"success": 2, "failure": 1}


def test_tes_deletes_failures_too_and_breaks_if_its_job_is_terminated(azure):
    run = Tes(azure, [*ONE_FAILS, Step("d", "third", 60, ("c",), delay=HOUR)], retries=1)
    azure.clock.advance(HOUR / 2)
    [job] = run.jobs
    assert job.id == run.pool.id
    assert not job.tasks
    assert run.results == {"success": 2, "failure": 2}
    job.terminate()
    azure.clock.advance(HOUR)
    assert run.broken == f"Job {job.id} was completed when d was to be added."


def test_data_factory_goes_on_in_one_job(azure):
    DataFactory(azure, activities(1), nodes=2)
    azure.clock.advance(DAY)
    run = DataFactory(azure, ONE_FAILS, pool=azure.pools["data-factory"])
    azure.clock.advance(HOUR)
    [job] = azure.jobs.all()
    assert run.jobs == [job]
    assert job.state == "active"
    assert job.tasks.counts["completed"] == 96 + 12 + 1 + 3


def test_snakemake_stops_at_a_failure_and_takes_its_job_and_pool_away(azure):
    run = Snakemake(azure, ONE_FAILS, stops_on_failure=True)
    azure.clock.advance(HOUR)
    assert [task.props["displayName"] for task in run.tasks] == ["first", "first"]
    assert not azure.jobs
    assert not azure.pools


def test_airflow_terminates_each_job_however_its_task_ended(azure):
    run = Airflow(azure, ONE_FAILS)
    azure.clock.advance(HOUR)
    assert [job.terminate_reason for job in run.jobs] == ["UserTerminate"] * 3


@pytest.mark.parametrize(
    "plan",
    [
        sequencing,
        lambda: read_graph(workload_data("graphs/montage-2mass-015d-001.csv")),
        lambda: read_pipeline(workload_data("pipelines/methylseq.csv")),
    ],
)
def test_every_step_of_a_plan_runs_once(azure, plan):
    steps = plan()
    azure.quotas.dedicated_cores = 2000
    run = Nextflow(azure, steps, nodes=100)
    azure.clock.advance(5 * DAY)
    assert run.finished_at
    assert run.results["failure"] == sum(step.fails for step in steps)
    assert run.results.total() == len(steps)
    assert not run.pool.nodes
