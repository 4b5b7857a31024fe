"""A job's counts, when its client deletes tasks."""

from collections import Counter

import pytest

from dashboard.mirror.models import Job, Poll, Recheck
from dashboard.mirror.sync.foreground import sync_account
from dashboard.mirror.tally.attribution import Clues, attribute
from dashboard.mirror.watch import recheck
from dashboard.simulator.engines import Nextflow, Tes
from dashboard.simulator.engines.plans import Step


class Unnamed(Tes):
    """Deletes what it is told to, in a job whose id gives nothing away."""

    def job_for(self, step):
        return self.only_job(step.kind)


def steps(number, seconds, fails=lambda n: False, kind="work", every=0):
    return [Step(f"s{n}", kind, seconds + n % 7, delay=n * every, fails=fails(n)) for n in range(number)]


def tally(job):
    job.refresh_from_db()
    assert job.listed_tasks == job.tasks.living().count()
    return job.succeeded_tasks, job.failed_tasks, job.unknown_tasks, job.total_tasks


def watch(workers, seconds, each_round=lambda: None):
    """Polls fall due every 15 s, so the seconds between are skipped."""
    paths = []
    for _ in range(seconds // 15):
        paths += workers.work(1)
        each_round()
        workers.clock.shift(14)
    return paths


def test_a_client_that_deletes_everything_is_counted_beside_one_that_keeps_it(azure, account, workers):
    pool = azure.add_pool("p1", 2, slots=2)
    watch(workers, 15)
    azure.add_job("keeps")
    azure.add_tasks("keeps", 6, seconds=20)
    run = Unnamed(azure, steps(30, 8, lambda n: n % 5 == 0), pool=pool)
    totals = []

    def check():
        assert account.pools.get().running_tasks <= 4
        for job in account.jobs.filter(name="work"):
            assert job.running_tasks <= 4
            totals.append(job.total_tasks)

    paths = watch(workers, 270, check)

    assert run.results == {"success": 24, "failure": 6}
    assert tally(account.jobs.get(name="work")) == (24, 6, 0, 30)
    assert totals == sorted(totals)
    keeps = account.jobs.get(name="keeps")
    assert (tally(keeps), keeps.inferred_tasks) == ((6, 0, 0, 6), 0)
    assert sum(path.startswith("/jobs/work/") for path in paths) <= 25


@pytest.mark.embedded_only
def test_a_long_queue_is_counted_between_its_sweeps(azure, account, workers, monkeypatch):
    monkeypatch.setattr("dashboard.mirror.sync.tasks.TASKS_PER_PAGE", 2)
    pool = azure.add_pool("p1", 2)
    watch(workers, 15)
    run = Nextflow(azure, steps(80, 2), pool=pool)
    totals = set()

    watch(workers, 150, lambda: totals.update(Job.objects.values_list("total_tasks", flat=True)))

    job = account.jobs.get()
    assert totals == {80}
    assert job.outdated_active_tasks > 10
    assert run.results["success"] / 2 < tally(job)[0] <= run.results["success"]


def test_the_first_sync_counts_hours_of_deleted_tasks(azure, account, workers, api_as, pages_as):
    run = Nextflow(azure, steps(300, 100, lambda n: n % 30 == 0), pool=azure.add_pool("p1", 2))
    workers.clock.shift(3 * 3600)
    results = run.results

    assert sync_account(account, threads=1) == []

    job = account.jobs.get()
    assert tally(job) == (results["success"], results["failure"], 0, 300)
    shown = api_as("viewer").get(f"/api/v1/accounts/prod/jobs/{job.name}/").json()
    assert shown["total_tasks"] == 300
    assert shown["inferred_tasks"] == shown["deleted_tasks"] > 190
    assert "are inferred from the nodes" in pages_as("viewer").get(job.get_absolute_url()).text


def test_the_first_sync_gives_no_successes_to_a_step_that_awaits_its_turn(azure, account, workers):
    plan = [Step(f"s{n}", "AB"[n % 2], 100) for n in range(40)]
    run = Nextflow(azure, plan, pool=azure.add_pool("p1", 2))
    workers.clock.shift(650)

    assert sync_account(account, threads=1) == []

    assert [tally(job) for job in account.jobs.order_by("key")] == [(run.results["success"], 0, 0, 20), (0, 0, 0, 20)]


@pytest.mark.embedded_only
def test_queued_tasks_that_a_person_deletes_were_cancelled(azure, account, sync, workers):
    azure.add_pool("p1", 1, ago=600)
    azure.add_job("j1")
    tasks = azure.add_tasks("j1", 20, seconds=3600)
    sync()
    for task in tasks[5:]:
        task.remove()
    workers.clock.shift(60)

    sync()

    job = account.jobs.get()
    assert (tally(job), job.cancelled_tasks) == ((0, 0, 0, 5), 15)


@pytest.mark.embedded_only
def test_tasks_whose_node_left_with_its_counts_are_unknown(azure, account, sync, workers):
    pool = azure.add_pool("p1", 1, ago=600)
    Unnamed(azure, steps(5, 20), pool=pool)
    workers.clock.shift(5)
    sync()
    workers.clock.shift(600)
    pool.nodes.all()[0].remove()

    for _ in range(2):
        sync()
        workers.clock.shift(300)

    job = account.jobs.get()
    assert (tally(job), job.cancelled_tasks) == ((0, 0, 5, 5), 0)


@pytest.mark.embedded_only
def test_a_throttled_recheck_of_a_finished_job_is_tried_again(azure, account, workers):
    azure.add_job("j1", ago=3600).terminate(ago=3000)
    watch(workers, 15)
    azure.jobs["j1"].remove()
    azure.faults.throttle(path="/jobs/j1$", retry_after=1, times=1)
    recheck(account.jobs.get())

    watch(workers, 15)
    assert Recheck.objects.filter(poll__kind=Poll.Kind.JOBS).exists()
    watch(workers, 30)

    assert account.jobs.get().gone_at


@pytest.mark.parametrize(
    ("clues", "expected"),
    [
        # A node that names its deleted tasks leaves no doubt.
        (Clues(named=[(2, "failure"), (1, "success")], running=Counter({1: 1, 2: 1})), {1: "success", 2: "failure"}),
        # Job 1 keeps its failures.
        (Clues(running=Counter({1: 1, 2: 1}), failure_rates={1: 0, 2: 0.1}), {1: "success", 2: "failure"}),
        # The failure may be another job's retry.
        (Clues(running=Counter({1: 1}), failure_rates={1: 0.5}, stray_failures=True), {1: "success"}),
        (Clues(weights={"success": {1: 1}, "failure": {1: 1}}, stray_failures=True), {1: "success"}),
        (Clues(), {}),
    ],
)
def test_a_success_and_a_failure_go_where_the_evidence_points(clues, expected):
    credits = attribute(Counter(success=1, failure=1), clues)

    assert sorted((each.job, each.result, each.tasks) for each in credits) == [(*each, 1) for each in expected.items()]


def test_single_ends_are_shared_in_proportion():
    clues = Clues(weights={"success": {1: 3, 2: 1}})

    given = Counter(attribute(Counter(success=1), clues, turn)[0].job for turn in range(100))

    assert 73 <= given[1] <= 77
