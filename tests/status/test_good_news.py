"""A page is green only on fresh and complete evidence, and agrees with the job's own finish time."""

import pytest

from dashboard.simulator.engines import DataFactory, Nextflow, Step
from dashboard.upkeep.models import PeriodicRun
from tests.status.test_board import read

NOON = "2027-03-01T12:00Z"


@pytest.fixture
def board(share, api_as):
    viewer = api_as("viewer")

    def make(*jobs, **choices):
        page = share(**{"jobs": list(jobs), "needed_by": NOON} | choices)
        return viewer.get(f"/api/v1/status-pages/{page['id']}/board/").json() | {"link": page["link"]}

    return make


@pytest.fixture
def steady(azure):
    """Adds a job that takes until 09:30, on a pool of its own."""

    def add(name, **props):
        azure.add_pool(f"for-{name}", dedicated=2)
        job = azure.add_job(name, pool=f"for-{name}", **props)
        azure.add_tasks(name, 60, seconds=60)
        return job

    return add


def test_a_job_that_cannot_finish_is_not_on_time_anywhere(azure, steady, catch_up, board, estimate):
    steady("well", constraints={"maxWallClockTime": "PT2H"})
    steady("limited", constraints={"maxWallClockTime": "PT15M"})
    steady("tight", constraints={"maxWallClockTime": "PT30M"})
    azure.add_tasks(steady("large").id, 1, requiredSlots=4)
    azure.add_tasks(steady("blocked").id, 1, ids=["bad"], state="completed", exit_code=1)
    azure.add_tasks("blocked", 1, dependsOn={"taskIds": ["bad"]})
    emptied, homeless, disabled, drained = map(steady, ("emptied", "homeless", "disabled", "drained"))
    catch_up(570)
    emptied.pool.resize(0)
    homeless.pool.delete()
    disabled.disable()
    for node in drained.pool.nodes.all():
        node.make_unusable()
    catch_up(30)
    expected = {
        "limited": ("time-limit", "Likely to be stopped by its time limit", "bad"),
        "tight": ("near-time-limit", "May be stopped by its time limit", "wait"),
        "large": ("held-up", "Held up", "bad"),
        "blocked": ("held-up", "Held up", "bad"),
        "homeless": ("held-up", "Held up", "bad"),
        "drained": ("held-up", "Held up", "bad"),
        "disabled": ("paused", "Paused", "wait"),
    }
    for name, (reason, headline, tone) in expected.items():
        alone, together = board(name), board(name, "well")
        assert (estimate(name), alone["headline"], alone["tone"]) == (reason, headline, tone), name
        assert (alone["latest"], together["latest"], together["tone"]) == (None, None, tone), name
    assert estimate("emptied") in ("no-nodes", "held-up")
    assert board("emptied")["tone"] in ("wait", "bad")
    assert board("well")["headline"] == "On course to finish on time"
    PeriodicRun.objects.update(error="A rule crashed.")
    assert board("well")["headline"] == "Running"


def test_every_chosen_job_must_be_there_and_have_done_its_work(azure, steady, catch_up, board):
    steady("well")
    for name in ("done", "cut", "deleted"):
        azure.add_job(name)
        azure.add_tasks(name, 3, state="completed")
        azure.add_tasks(name, name != "done")
    azure.add_job("empty")
    catch_up(600)
    azure.jobs["cut"].terminate()
    azure.jobs["deleted"].remove()
    catch_up(10)
    page = board("done", "second", "third-*")
    assert (page["headline"], page["tone"]) == ("2 jobs not started", "quiet")
    assert page["missing_jobs"] == ["second", "third-*"]
    assert "secondNot started There is no such job at present" in read(page)
    assert board("done", "second", needed_by="2027-03-01T09:05Z")["headline"] == "Late, and not yet finished"
    for other in ("second", "empty", "cut", "deleted"):
        for page in (board("done", other), board("well", other)):
            assert page["tone"] != "ok", other
            assert "on time" not in page["headline"].lower(), other
    assert board("well", "done")["tone"] == "ok"


def test_a_stage_that_cannot_end_in_time_is_late_without_a_range(azure, steady, catch_up, board):
    azure.add_tasks(steady("j1").id, 60, prefix="later", dependsOn={"taskIds": ["t59"]})
    catch_up(600)
    page = board("j1")
    assert (page["headline"], page["latest"]) == ("Running", None)
    assert "Finishes not before today at 09:2" in read(page)
    assert board("j1", needed_by="2027-03-01T09:15Z")["headline"] == "Likely to finish late"


def test_failures_count_when_a_time_limit_caused_them_or_they_were_deleted(azure, steady, catch_up, board):
    job = steady("j1")
    limited = azure.add_tasks("j1", 2, seconds=9000, constraints={"maxWallClockTime": "PT1M"})
    azure.add_tasks("j1", 20)
    catch_up(1950)
    assert board("j1")["headline"] == "On time, but with failures"
    for task in limited:
        task.remove()
    catch_up(600)
    job.terminate()
    catch_up(10)
    assert board("j1")["headline"] == "Finished with failures"


@pytest.mark.parametrize("engine", [Nextflow, DataFactory])
def test_an_engines_job_has_not_succeeded_while_it_waits_for_more(azure, catch_up, board, engine):
    steps = [Step("a", "align", 60), Step("b", "align", 60, ("a",), delay=3000)]
    run = engine(azure, steps, pool=azure.add_pool("p1", dedicated=1))
    run.deletes = ()
    catch_up(300)
    page = board(run.jobs[0].id)
    assert (page["headline"], page["tone"]) == ("Waiting for more tasks", "quiet")
