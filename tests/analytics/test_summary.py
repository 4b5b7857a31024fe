import csv
import io
import random
import tracemalloc
from datetime import UTC, datetime

import pytest
from django.db import connection
from django.test.utils import CaptureQueriesContext
from django.utils import timezone

from dashboard.analytics import aggregate, summarise
from dashboard.analytics.aggregate import SUCCEEDED, Lengths, TaskAggregator, TaskRow
from dashboard.analytics.models import JobSummary
from dashboard.mirror.models import Job, Task

API, PAGE = "/api/v1/accounts/prod/jobs/j1/analytics/", "/accounts/prod/jobs/j1/analytics/"


@pytest.fixture
def finished(azure, catch_up):
    """Two nodes ran ten tasks of a minute, then two failures of five minutes."""
    azure.add_pool("p1", dedicated=2)
    job = azure.add_job("j1", pool="p1")
    azure.add_tasks("j1", 10, seconds=60)
    azure.add_tasks("j1", 2, prefix="slow", seconds=300, exit_code=1)
    catch_up(700)
    return job


def exported(client, table):
    reply = client.get(f"{PAGE}?format=csv&table={table}")
    return list(csv.DictReader(io.StringIO(reply.getvalue().decode("utf-8-sig"))))


def test_the_figures_agree_with_what_ran(finished, api_as):
    report = api_as("viewer").get(API).json()
    figures = report["figures"]

    assert report["current"]
    assert [figures["progress"][-1][name] for name in ("added", "succeeded", "failed")] == [12, 10, 2]
    halfway = next(point for point in figures["progress"] if point["at"] >= "2027-03-01T09:02:30Z")
    assert (halfway["succeeded"], halfway["failed"]) == (4, 0)
    assert figures["run_time"]["median_seconds"] == pytest.approx(60, 0.005)
    assert figures["run_time"]["most_seconds"] == 300
    assert figures["run_time"]["total_seconds"] == 1200
    assert [
        (band["from_seconds"], band["succeeded"], band["failed"])
        for band in figures["run_time"]["bands"]
        if band["succeeded"] or band["failed"]
    ] == [(60, 10, 0), (300, 0, 2)]
    assert (figures["queue_time"]["least_seconds"], figures["queue_time"]["most_seconds"]) == pytest.approx((0, 300))
    assert [task["id"] for task in figures["slowest"][:2]] == ["slow0", "slow1"]
    nodes = api_as("viewer").get(f"{API}nodes/").json()["results"]
    assert {(node["node_id"], node["succeeded"], node["failed"]) for node in nodes} == {
        (node.id, 5, 1) for node in finished.pool.nodes.all()
    }


def test_each_table_exports_and_an_unknown_one_is_refused(finished, pages_as):
    viewer = pages_as("viewer")
    assert exported(viewer, "progress")[-1]["failed"] == "2"
    assert sum(int(band["succeeded"]) for band in exported(viewer, "queue_time")) == 10
    assert sum(int(band["failed"]) for band in exported(viewer, "run_time")) == 2
    assert len(exported(viewer, "slowest")) == 12
    assert len(exported(viewer, "nodes")) == 2
    refused = viewer.get(f"{PAGE}?format=csv&table=cats")
    assert refused.status_code == 400
    assert "is not one of progress" in refused.text


def test_the_page_reads_no_task_and_outlives_them(finished, account, pages_as, catch_up):
    viewer = pages_as("viewer")
    with CaptureQueriesContext(connection) as queries:
        assert "No task has been seen to change since" in viewer.get(PAGE).text
    # The job's badge looks for one late failure, on an index.
    assert not [query for query in queries if '"mirror_task"' in query["sql"] and '"activity"' not in query["sql"]]

    Job.objects.update(tasks_expired_at=timezone.now(), succeeded_tasks=11)
    Task.objects.all().delete()
    catch_up(3600)
    page = viewer.get(PAGE).text
    assert "slow0" in page
    assert "tasks/slow0" not in page
    assert "1 h ago" in page


def test_tasks_that_the_client_deleted_still_count(finished, catch_up, api_as, monkeypatch):
    for name in ("t0", "t1", "t2"):
        finished.tasks[name].remove()
    catch_up(10)
    finished.account.add_tasks("j1", 1, ids=["t1"], seconds=60)
    monkeypatch.setattr(summarise, "_ROWS_AT_A_TIME", 4)
    catch_up(70)
    assert api_as("viewer").get(API).json()["figures"]["progress"][-1]["succeeded"] == 11


def test_only_changed_jobs_are_summed_up_and_a_large_one_rests(azure, account, catch_up, monkeypatch, pages_as):
    monkeypatch.setattr(summarise, "TASKS_PER_SECOND_OF_REST", 0.1)
    azure.add_pool("p1", dedicated=1)
    for name, state in (("j1", "active"), ("quiet", "completed")):
        azure.add_job(name, pool="p1")
        azure.add_tasks(name, 30, state=state)
    catch_up()
    start = timezone.now()

    def made():
        return {job: (at - start).seconds for job, at in JobSummary.objects.values_list("job__name", "made_at")}

    catch_up(200)
    assert made() == {"j1": 0, "quiet": 0}
    assert "Tasks have changed since" in pages_as("viewer").get(PAGE).text
    catch_up(200)
    assert made() == {"j1": 400, "quiet": 0}
    azure.jobs["j1"].terminate()
    catch_up(30)
    assert made() == {"j1": 430, "quiet": 0}


def test_a_turn_stops_when_its_time_is_up_and_the_oldest_go_first(azure, account, sync, catch_up, clock, monkeypatch):
    azure.add_pool("p1", dedicated=30)
    for name in "abc":
        azure.add_job(name, pool="p1")
        azure.add_tasks(name, 2)
    monkeypatch.setattr(summarise, "TIME_LIMIT_SECONDS", -1)
    catch_up()
    assert JobSummary.objects.count() == 3
    clock.shift(100)
    sync()
    for done in (1, 2, 3):
        assert summarise.summarise_changed(account) is False
        assert JobSummary.objects.filter(succeeded_tasks=2).count() == done


def test_a_job_is_summed_up_on_demand_before_its_tasks_go(azure, sync, pages_as):
    azure.add_job("j1")
    azure.add_tasks("j1", 3, state="completed")
    sync()
    assert "being summed up" in pages_as("viewer").get(PAGE).text
    summarise.bring_up_to_date([Job.objects.get().pk])
    assert JobSummary.objects.get().figures.run_time.tasks == 3


@pytest.mark.parametrize("seed", range(40))
def test_percentiles_are_within_a_percent_and_the_bands_hold_every_task(seed):
    chance = random.Random(seed)
    usual, spread = chance.uniform(-3, 16), chance.choice((0, 0.01, 0.3, 3))
    values = sorted(round(chance.lognormvariate(usual, spread), 3) * (chance.random() > 0.01) for _ in range(200))
    lengths = Lengths()
    lengths.add(values[::2], SUCCEEDED)
    lengths.add(values[1::2], SUCCEEDED)
    found = lengths.spread()
    wanted = pytest.approx([values[99], values[179], values[197]], rel=0.006, abs=0.002)
    assert [found.median_seconds, found.p90_seconds, found.p99_seconds] == wanted
    assert sum(band.succeeded for band in found.bands) == 200
    assert len(found.bands) <= aggregate.MAX_BANDS + 1
    assert found.bands[0].from_seconds <= values[0] <= values[-1] < found.bands[-1].to_seconds


def test_memory_does_not_grow_with_the_tasks_or_their_nodes(monkeypatch):
    monkeypatch.setattr(aggregate, "MAX_NODES", 100)
    start, counted, held = int(datetime(2027, 1, 1, tzinfo=UTC).timestamp() * 1000), TaskAggregator(), []
    tracemalloc.start()
    for batch in range(120):
        times = {number: start + 60_000 * number for number in range(100 * batch, 100 * batch + 100)}
        counted.add([TaskRow(SUCCEEDED, at, at, at, None, 1 + n % 500, "p", f"n{n}") for n, at in times.items()])
        if batch in (20, 119):
            held.append(tracemalloc.get_traced_memory()[0])
    tracemalloc.stop()
    assert held[1] < 1.3 * held[0]
    assert sum(node.succeeded for node in counted.nodes()) == counted.figures([]).progress[-1].succeeded == 12_000
