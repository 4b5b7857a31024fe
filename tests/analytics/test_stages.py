"""Finish times that rest on more than a job's pace: its stages, its slots, its engine."""

import pytest
from django.db import connection
from django.test.utils import CaptureQueriesContext
from django.utils.html import strip_tags

from dashboard.analytics import estimate as estimating
from dashboard.analytics import time_left
from dashboard.simulator.engines import DataFactory, Nextflow, Snakemake, Step, Tes
from tests.analytics.conftest import from_now

STEPS = [Step(f"a{n}", "align", 100) for n in range(60)]


@pytest.fixture
def pool(azure):
    return azure.add_pool("p1", dedicated=4)


def test_a_later_stage_that_is_unseen_gives_only_not_before(azure, pool, catch_up, estimate, pages_as):
    azure.add_job("j1", pool="p1")
    azure.add_tasks("j1", 40, prefix="", seconds=60)
    after_those = {"taskIdRanges": [{"start": 0, "end": 39}]}
    azure.add_tasks("j1", 40, prefix="", seconds=300, dependsOn=after_those)
    catch_up(270)
    assert estimate() == "unseen-stages"
    assert 200 < from_now(estimate.said["not_before"]) < 330
    assert "not before today at 09:08" in strip_tags(pages_as("viewer").get("/accounts/prod/jobs/j1/").text)
    catch_up(1030)
    least, most = estimate()
    assert 1400 < least < 2300 < most < 3200


def test_display_names_tell_kinds_apart_where_nothing_depends_on_anything(azure, pool, catch_up, estimate):
    azure.add_job("j1", pool="p1")
    azure.add_tasks("j1", 40, seconds=60, displayName="poll")
    azure.add_tasks("j1", 20, seconds=3000, displayName="load")
    catch_up(270)
    assert estimate() == "unseen-stages"


def test_a_growing_pool_brings_the_finish_nearer_unless_the_job_may_not_use_it(azure, catch_up, estimate):
    for name, limit in (("free", -1), ("capped", 2)):
        azure.add_pool(name, dedicated=2)
        azure.add_job(f"j-{name}", pool=name, maxParallelTasks=limit)
        azure.add_tasks(f"j-{name}", 200, seconds=60)
    catch_up(600)
    for pool in azure.pools.all():
        pool.resize(10)
    catch_up(10)
    assert estimate("j-free")[0] < 1200
    assert 4000 < estimate("j-capped")[0] < 5400


def test_other_jobs_on_the_pool_count(azure, pool, catch_up, estimate):
    azure.add_job("nearly-done", pool="p1")
    azure.add_tasks("nearly-done", 3, seconds=700)
    azure.add_job("j1", pool="p1")
    azure.add_tasks("j1", 100, seconds=60)
    catch_up(630)
    least, most = estimate()
    assert least < 1400 < most
    azure.add_job("urgent", pool="p1", priority=100)
    azure.add_tasks("urgent", 50, seconds=600)
    catch_up(40)
    assert estimate() == "behind-others"


@pytest.mark.parametrize(
    ("engine", "reason"),
    [(Nextflow, "more-to-come"), (Snakemake, "more-to-come"), (Tes, "everlasting"), (DataFactory, "everlasting")],
)
def test_an_engines_job_gets_no_range(azure, pool, catch_up, estimate, engine, reason):
    run = engine(azure, STEPS, pool=pool)
    for seconds in (250, 200, 200):
        catch_up(seconds)
    assert estimate(run.jobs[0].id) == reason
    if reason == "more-to-come":
        assert 300 < from_now(estimate.said["not_before"]) < 850
    else:
        assert estimate.said["not_before"] is None


def test_a_client_that_waits_for_results_is_known_by_what_it_does(azure, pool, catch_up, estimate, clock):
    azure.add_job("j1", pool="p1")
    for number in (4, 4, 4, 60):
        azure.add_tasks("j1", number, seconds=100)
        clock.shift(110)
    catch_up(600)
    assert estimate() == "more-to-come"


@pytest.mark.parametrize("most_played", [1000, 50])
def test_a_large_job_is_left_to_a_worker(azure, pool, catch_up, estimate, monkeypatch, most_played):
    monkeypatch.setattr(estimating, "MAX_PLAYED_AT_ONCE", 20)
    monkeypatch.setattr(time_left, "MAX_PLAYED_AT_ONCE", 20)
    monkeypatch.setattr(time_left, "MAX_PLAYED", most_played)
    azure.add_job("j1", pool="p1")
    azure.add_tasks("j1", 200, prefix="", seconds=60)
    azure.add_tasks("j1", 1, prefix="merge", dependsOn={"taskIdRanges": [{"start": 0, "end": 199}]})
    catch_up(630)
    with CaptureQueriesContext(connection) as queries:
        least, most = estimate()
    assert 1500 < least < 2430 < most < 3600
    assert all("LIMIT" in each["sql"] for each in queries if 'FROM "mirror_task"' in each["sql"])
    azure.add_tasks("j1", 100, prefix="")
    catch_up(1)
    assert estimate() == "arriving"


def test_a_job_of_higher_priority_that_is_at_its_parallel_limit_holds_nobody_up(azure, pool, catch_up, estimate):
    azure.add_job("urgent", pool="p1", priority=100, maxParallelTasks=1)
    azure.add_tasks("urgent", 50, seconds=600)
    azure.add_job("j1", pool="p1")
    azure.add_tasks("j1", 100, seconds=60)
    catch_up(630)
    least, most = estimate()
    assert 0 < least < most
