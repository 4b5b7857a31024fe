"""How jobs become runs, and how a run is judged."""

import time
from datetime import datetime, timedelta
from unittest.mock import Mock

import pytest
from django.utils import timezone

from dashboard.history.models import Price
from dashboard.mirror.models import Task
from dashboard.simulator.engines import DataFactory, Nextflow, Step, Tes
from dashboard.status.workload_card import workload_card
from dashboard.upkeep.periodic import PERIODIC_TASKS
from dashboard.workloads import follow
from tests.workloads.conftest import API, DAY, HOUR, MINUTE, since_due


def test_a_new_workload_has_its_past_runs_at_once_and_keeps_them_past_retention(ran, look, make, runs, account, clock):
    for days in (0, 1, 3):
        ran(f"nightly-load-{days}", since_due(days) - 30, failing=days == 1)
        ran(f"Nightly-report-{days}", since_due(days) - 15 * MINUTE, tasks=1)
    ran("other", HOUR)
    look()
    Price.objects.create(vm_size="standard_d2s_v3", dedicated=1.2, currency="USD")

    assert make(finish_within="PT4H")["run"]["verdict"] == "Finished on time"

    before = runs()
    assert [run["state"] for run in before] == ["succeeded", "failed", "missed", "succeeded"]
    assert [run["due_at"] for run in before] == [f"2027-03-{day:02}T02:00:00Z" for day in (10, 9, 8, 7)]
    assert [before[0][name][:19] for name in ("started_at", "ended_at")] == [
        "2027-03-10T02:00:30",
        "2027-03-10T02:20:00",
    ]
    assert before[1]["reason"] == "of 9 tasks, 1 failed, in nightly-load"
    # Nine tasks of five minutes, at 1.20 an hour.
    assert before[0]["estimated_cost"] == pytest.approx(0.9)
    clock.shift(40 * DAY)
    while PERIODIC_TASKS["retention"].work(account):
        pass
    look()
    assert not Task.objects.exists()
    assert runs()[-4:] == before


def test_a_run_is_judged_by_its_tasks_whoever_ended_its_job(azure, ran, look, make, runs):
    ran("nightly-5", since_due(5), ends=False)
    ran("nightly-4", since_due(4), failing=8)
    azure.add_job("nightly-3", "missing", ago=since_due(3))
    azure.add_tasks("nightly-3", 2, ago=since_due(3))
    azure.jobs["nightly-3"].terminate("AllTasksComplete", ago=since_due(3) - HOUR)
    azure.add_job("nightly-2", ago=since_due(2)).terminate(ago=since_due(2) - MINUTE)
    managed = ran("nightly-1", since_due(1), ends=False, jobManagerTask={"id": "boss", "commandLine": "sleep 9999"})
    managed.terminate(ago=since_due(1) - HOUR)
    azure.add_job("nightly-0", ago=HOUR).fail_scheduling("InvalidAutoPoolSettings")
    look()
    make()

    assert list(zip(runs("state"), runs("reason"), strict=True)) == [
        ("failed", "nightly could not start"),
        ("succeeded", ""),
        ("failed", "its job ended without a task"),
        ("failed", "of 2 tasks, 2 never finished"),
        ("failed", "of 8 tasks, 8 failed"),
        ("succeeded", ""),
    ]


def test_a_run_is_not_over_while_a_usual_step_has_yet_to_come(azure, ran, look, make, runs, api):
    for days in (1, 2, 3):
        ran(f"nightly-load-{days}", since_due(days))
        ran(f"nightly-report-{days}", since_due(days) - HOUR - 10 * MINUTE, tasks=1)
    ran("nightly-load-0", since_due(0))
    look()
    make()
    look()
    run = runs()[0]
    assert (run["state"], run["awaited"], run["percent"]) == ("running", ["nightly-report"], 88)
    assert run["earliest"] < "2027-03-10T03:15:00Z" < run["latest"]

    assert look(3 * HOUR)["run-failed"].summary.endswith("failed: nightly-report never came.")
    assert api.post(f"{API}nightly/relearn/").json()["run"]["state"] == "succeeded"
    assert look() == {}


def test_with_no_schedule_quiet_gaps_tell_runs_apart(ran, look, make, runs):
    for name, ago in (("a", 9 * HOUR), ("b", 9 * HOUR - 25 * MINUTE), ("c", 7 * HOUR), ("d", 2 * HOUR)):
        ran(f"nightly-{name}", ago)
    look()
    make(schedule="")
    assert runs("total_tasks") == [8, 8, 16]
    assert runs("due_at") == [None] * 3


def test_an_early_job_is_the_coming_runs_and_a_repeat_hours_later_is_another(ran, look, make, runs):
    ran("nightly-early", since_due(1) + 5 * MINUTE, failing=1)
    ran("nightly-early-2", since_due(1) - 9 * HOUR)
    ran("nightly-early-3", since_due(1) - 13 * HOUR)
    look()
    make(schedule="0 2 9 * *")
    assert list(zip(runs("due_at"), runs("state"), strict=True)) == [
        (None, "succeeded"),
        ("2027-03-09T02:00:00Z", "failed"),
    ]


@pytest.mark.parametrize("job", ["adfv2-p1", "nightly-for-ever"])
def test_in_an_everlasting_job_a_run_is_the_tasks_of_its_period(azure, pool, look, make, runs, job):
    azure.add_job(job, ago=30 * DAY)
    for days, failing in ((2, 0), (1, 1), (0, 0)):
        azure.add_tasks(job, 3 + days, state="completed", ago=since_due(days) - 10 * MINUTE, exit_code=failing)
    look()
    make(jobs=[job])
    assert list(zip(runs("state"), runs("total_tasks"), strict=True)) == [
        ("succeeded", 3),
        ("failed", 4),
        ("succeeded", 5),
    ]

    look(23 * HOUR + MINUTE)
    azure.add_tasks(job, 2, seconds=600)
    look(MINUTE)
    assert (runs("state")[0], runs("total_tasks")) == ("running", [2, 3, 4, 5])
    look(15 * MINUTE)
    assert runs("state") == ["succeeded", "succeeded", "failed", "succeeded"]


def test_a_job_that_turns_out_to_be_reused_is_split(azure, ran, look, make, runs):
    ran("nightly-x", since_due(0), ends=False)
    look()
    make()
    look(23 * HOUR + MINUTE)
    azure.add_tasks("nightly-x", 3, exit_code=1)
    look(5 * MINUTE)
    assert list(zip(runs("state"), runs("total_tasks"), strict=True)) == [("failed", 3), ("succeeded", 8)]


def chain(*kinds, tasks=3, fails=()):
    """Each kind waits for the one before."""
    return [
        Step(f"{kind}{n}", kind, 100, (f"{before}{n}",) if before else (), fails=f"{kind}{n}" in fails)
        for before, kind in zip((None, *kinds), kinds, strict=False)
        for n in range(tasks)
    ]


@pytest.mark.embedded_only
def test_nextflow_runs_on_one_pool_are_told_apart_by_process_and_work_folder(azure, look, make, runs, api):
    pool = azure.add_pool("p1", 4, slots=4)
    make(schedule="", jobs=[], pools=["p1"])
    Nextflow(azure, chain("NF_TRIM", "NF_ALIGN", "NF_CALL"), pool=pool)
    type("Elsewhere", (Nextflow,), {"work_folder": "other"})(azure, chain("FETCH", "COUNT", tasks=2), pool=pool)
    look(60)
    Nextflow(azure, chain("NF_TRIM", "NF_ALIGN", "NF_CALL", tasks=1), pool=pool)
    for _ in range(9):
        look(60)

    details = [api.get(f"{API}nightly/runs/{pk}/").json() for pk in runs("id")]
    assert sorted([step["label"] for step in run["steps"]] for run in details) == [
        ["FETCH", "COUNT"],
        *[["NF_TRIM", "NF_ALIGN", "NF_CALL"]] * 2,
    ]
    assert sorted(runs("total_tasks")) == [3, 4, 9]
    assert runs("state") == ["succeeded"] * 3


@pytest.mark.embedded_only
def test_a_pipeline_that_waits_for_one_long_task_as_usual_is_not_called_late(azure, look, make, runs):
    pool = azure.add_pool("p1", 4, slots=4)
    make(schedule="", jobs=[], pools=["p1"], finish_within="PT7H")
    aligned = [Step(f"ALIGN{n}", "ALIGN", 600 if n else 5 * HOUR) for n in range(12)]
    steps = [*aligned, Step("CALL", "CALL", 600, tuple(step.id for step in aligned))]
    for waits in [(60, 900, 4.8 * HOUR, 900, HOUR)] * 3 + [(60, 900, 4.5 * HOUR)]:
        Nextflow(azure, steps, pool=pool)
        end = time.time() + 5 * HOUR + 600
        for seconds in waits:
            found = look(seconds)
    assert "run-late" not in found
    assert datetime.fromisoformat(runs("earliest")[0]).timestamp() < end
    assert datetime.fromisoformat(runs("latest")[0]).timestamp() > end


@pytest.mark.embedded_only
@pytest.mark.parametrize(("retries", "state"), [(1, "succeeded"), (0, "failed")])
def test_a_failure_that_nextflow_tried_again_does_not_fail_the_run(azure, look, make, runs, retries, state):
    make(schedule="", jobs=["job-*"])
    run = Nextflow(
        azure, chain("TRIM", "ALIGN", tasks=4, fails=["TRIM0"]), pool=azure.add_pool("p1", 4), retries=retries
    )
    first = run.outcome
    run.outcome = lambda step: first(step._replace(fails=step.fails and len(run.tasks) < 4))
    for _ in range(8):
        found = look(60)
    assert (runs("state"), runs("failed_tasks"), "run-failed" in found) == ([state], [1], state == "failed")


@pytest.mark.embedded_only
@pytest.mark.parametrize("engine", [Tes, DataFactory])
def test_a_pause_between_an_engines_steps_does_not_end_its_run(azure, look, make, runs, engine):
    pool = azure.add_pool("tes-p1", 3)
    make(schedule="", jobs=[], pools=["tes-*"])
    look()
    engine(azure, [step._replace(delay=200 * bool(step.parents)) for step in chain("A", "B")], pool=pool)
    for seconds in (60, 60, 60, 150, 60, 60, 60, 15 * MINUTE):
        look(seconds)
    assert (runs("state"), runs("succeeded_tasks")) == (["succeeded"], [6])


def test_any_one_match_of_id_pool_or_metadata_selects(azure, ran, look, make, runs, api_as):
    azure.add_pool("Labelled", 4, ago=DAY, metadata=[{"name": "Pipeline", "value": "RNA [v2]"}])
    azure.add_pool("gpu-1", 4, ago=DAY)
    ran("by-id", 20 * HOUR, tasks=1)
    ran("by-pool", 16 * HOUR, tasks=2, pool="gpu-1")
    ran("by-label", 12 * HOUR, tasks=3, metadata=[{"name": "team", "value": "Risk"}])
    ran("by-pools-label", 8 * HOUR, tasks=4, pool="Labelled")
    ran("byXid", 4 * HOUR, tasks=5, metadata=[{"name": "team", "value": "risky"}])
    look()
    make(schedule="", jobs=["BY-ID", "by_*"], pools=["GPU-*"], metadata={"TEAM": "risk", "pipeline": "rna [v*"})
    ran("later", 30 * MINUTE, tasks=6, metadata=[{"name": "team", "value": "risk"}])
    look()
    assert runs("total_tasks") == [6, 4, 3, 2, 1]
    assert api_as("viewer").get(f"{API}nightly/").json()["metadata"] is None


def test_a_job_schedule_is_a_workload_for_as_long_as_it_lasts(azure, pool, look, make, runs, api):
    azure.add_schedule("Nightly", every=HOUR, work=lambda job: azure.add_tasks(job.id, 2))
    look(10 * MINUTE)
    look(HOUR)
    assert runs("state") == ["succeeded"] * 2
    assert api.get(f"{API}nightly/").json()["next_due_at"] == "2027-03-10T05:00:00Z"
    assert api.delete(f"{API}nightly/").status_code == 409
    assert "job schedule sets" in api.patch(f"{API}nightly/", {"jobs": ["x"]}).text

    # Its name was not anyone's choice, so it makes way.
    make()
    assert runs("state", "nightly-prod") == ["succeeded"] * 2
    azure.schedules["nightly"].remove()
    look(MINUTE)
    assert [each["name"] for each in api.get(API).json()["results"]] == ["nightly"]


def test_an_old_job_whose_tasks_were_never_read_is_no_missed_run(account, azure, ran, look, make, runs, workers):
    azure.add_job("nightly-q1", state="completed", ago=since_due(68) - 60)
    azure.add_tasks("nightly-q1", 8, state="completed", ago=since_due(68) - 600)
    workers.work(3)
    assert not account.jobs.get().tasks_read
    make(schedule="0 2 1 1 *")
    assert runs("verdict") == ["Finished, with no failure seen"]
    workers.work(3)
    assert look() == {}
    assert runs("succeeded_tasks") == [8]


def test_a_change_of_selection_redoes_the_runs_and_a_new_time_leaves_the_past_alone(ran, look, make, runs, api):
    for days in (0, 1):
        ran(f"nightly-{days}", since_due(days))
    look(MINUTE)
    make(jobs=["nigthly-*"])
    assert runs("state") == ["missed"]
    assert api.patch(f"{API}nightly/", {"jobs": ["nightly-*"]}).status_code == 200
    assert runs("state") == ["succeeded"] * 2

    look(DAY + MINUTE)
    assert runs("state") == ["missed", "succeeded", "succeeded"]
    api.patch(f"{API}nightly/", {"schedule": "0 4 * * *"})
    assert runs("due_at") == ["2027-03-10T02:00:00Z", "2027-03-09T02:00:00Z"]
    assert look() == {}


def test_only_so_many_runs_are_kept(look, make, runs, account, monkeypatch):
    look()
    make(schedule="0 * * * *")
    look(6 * HOUR)
    monkeypatch.setattr(follow, "MAX_RUNS", 3)
    follow.forget_old_runs(account)
    assert runs("state") == ["expected", "missed", "missed"]
    assert account.workloads.get().next_due_at == timezone.now() + timedelta(hours=1)


@pytest.mark.parametrize(
    ("tasks", "unwatched", "verdict"),
    [(20, 2 * HOUR, "Finished, with no failure seen"), (0, 20, "Finished, with no failure seen"), (20, 20, "Failed")],
)
def test_a_deleted_job_fails_its_run_only_if_it_cannot_have_finished(
    azure, pool, look, make, runs, clock, tasks, unwatched, verdict
):
    job = azure.add_job("nightly-0")
    azure.add_tasks(job.id, tasks, seconds=300)
    look(6 * MINUTE)
    make(finish_within="PT2H")
    clock.shift(unwatched)
    job.remove()
    assert ("run-failed" in look(), runs("verdict")) == (verdict == "Failed", [verdict])


def test_a_job_that_gets_its_tasks_in_waves_is_not_over_after_the_first(azure, pool, look, make, runs):
    for days in (3, 2, 1):
        job = azure.add_job(f"nightly-{days}", ago=since_due(days))
        for wave in (300, 900, 1500):
            azure.add_tasks(job.id, 4, state="completed", seconds=300, ago=since_due(days) - wave)
        job.terminate(ago=since_due(days) - 1600)
    azure.add_job("nightly-0", ago=400)
    azure.add_tasks("nightly-0", 4, state="completed", seconds=300, ago=100)
    look()
    make()
    assert (runs("state")[0], runs("percent")[0]) == ("running", 33)
    look(HOUR)
    assert runs("verdict")[0] == "Finished, with fewer tasks"


def test_a_workload_that_is_made_before_the_first_sync_has_the_same_past(ran, look, make, runs):
    make()
    for days in (0, 2):
        ran(f"nightly-{days}", since_due(days))
    assert (look(), runs("state")) == ({}, ["succeeded", "missed", "succeeded"])


def test_a_status_page_is_not_green_once_a_run_has_fallen_due_unseen(ran, look, make, account):
    ran("nightly-0", since_due(0))
    look()
    make()
    look(DAY, synced=False)
    card = workload_card(account.workloads.get(), None, Mock(), trusted=False)
    assert card.label == "Not known"
