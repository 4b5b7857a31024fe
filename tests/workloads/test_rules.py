"""`run-missed`, `run-late` and `run-failed`, and the nodes that are offered to a late run."""

from datetime import timedelta

import pytest

from dashboard.access.roles import Access
from dashboard.actions.holds import end_holds
from dashboard.actions.models import Hold
from dashboard.alerts.models import Channel
from dashboard.history.models import Price
from dashboard.quotas.limits import save_typed_quotas
from dashboard.simulator import Outcome
from dashboard.triage.respond import silence
from tests.workloads.conftest import API, DAY, HOUR, MINUTE, sent, since_due


def offered(incident):
    return next((remedy.values for remedy in incident.remedies if remedy.action), None)


@pytest.fixture
def tonight(azure, ran, look, make, clock):
    """Ten nights of 40 tasks in 50 minutes, and tonight's with tasks so many times slower. It is 02:25."""

    def start(slower=4, earlier=10, tasks=40, **job):
        clock.shift(23 * HOUR)
        for days in range(1, earlier + 1):
            ran(f"nightly-{days}", days * DAY, tasks=40, seconds=290 + 2 * days)
        azure.add_job("nightly-0", **job)
        azure.add_tasks("nightly-0", tasks, seconds=300 * slower)
        look(25 * MINUTE)
        make(finish_within="PT2H")
        return look()

    return start


def test_a_run_that_does_not_start_pages_once_until_it_does(azure, ran, look, make, runs):
    ran("nightly-1", since_due(1))
    look()
    make(start_within="PT90M", finish_within="PT4H")
    assert (look(), runs("state")[0]) == ({}, "expected")

    azure.add_job("nightly-0")
    missed = look(31 * MINUTE)["run-missed"]
    assert (missed.subject, missed.severity) == ("workloads/nightly", "critical")
    assert missed.summary == (
        "nightly was due at 02:00 UTC, and has not started. Job nightly-0 was made, but has no tasks. "
        "It is needed by 06:00 UTC."
    )
    # The next night's being due shows nothing.
    assert look(22.5 * HOUR) == {"run-missed": missed}
    azure.add_tasks("nightly-0", 2)
    assert look(30) == {}
    assert (len(sent()), len(sent("resolved"))) == (1, 1)


def test_nothing_is_raised_or_resolved_on_stale_data(azure, ran, look, make, runs, account):
    ran("nightly-1", since_due(1))
    look()
    make(start_within="PT90M")
    assert look(2 * HOUR, synced=False) == {}
    assert runs("verdict")[0] == "Not known"

    azure.add_job("nightly-0", ago=100 * MINUTE)
    azure.add_tasks("nightly-0", 2, seconds=2 * HOUR, ago=100 * MINUTE)
    assert look() == {}
    assert runs("state") == ["running", "succeeded"]


def test_a_late_run_pages_early_with_why_and_what_would_save_it(tonight, look, api, runs):
    Price.objects.create(vm_size="standard_d2s_v3", dedicated=1.2, currency="USD")
    late = tonight()["run-late"]

    assert late.severity == "warning"
    assert late.summary.startswith("nightly will miss 04:00 UTC. Its tasks are 4x slower than in its last 10 runs. ")
    nodes = offered(late)["targetDedicatedNodes"] - 4
    assert f"{nodes} more nodes would finish it by 03:" in late.summary
    assert 4 <= nodes <= 8
    assert "for about" in late.summary
    # The job's own page gives the same finish.
    own = api.get("/api/v1/accounts/prod/jobs/nightly-0/estimate/").json()
    assert [own[name] for name in ("earliest", "latest")] == [runs(name)[0] for name in ("earliest", "latest")]

    fact = look(96 * MINUTE)["run-late"]
    assert (fact, fact.severity) == (late, "critical")
    assert fact.summary.startswith("nightly has missed 04:00 UTC, and is 60% done.")
    assert look(2 * HOUR) == {}
    assert runs("verdict")[0] == "Finished late"


@pytest.mark.parametrize("earlier", [0, 3])
def test_a_run_that_is_on_course_raises_nothing(tonight, runs, earlier):
    assert tonight(slower=1.1, earlier=earlier) == {}
    assert runs("verdict")[0] == "On course to finish on time"


def test_no_nodes_are_offered_where_they_would_not_help(tonight):
    assert offered(tonight(earlier=3, maxParallelTasks=4)["run-late"]) is None


def test_no_nodes_are_offered_to_tasks_that_are_all_running(tonight, look):
    tonight(slower=40, earlier=3, tasks=4)
    assert offered(look(96 * MINUTE)["run-late"]) is None


@pytest.mark.parametrize(("cores", "nodes"), [(8, None), (10, None), (16, 8)])
def test_the_nodes_offered_fit_the_quota(tonight, account, cores, nodes):
    save_typed_quotas(account, {"dedicated": cores}, actor="admin")
    values = offered(tonight(earlier=3)["run-late"])
    assert (values and values["targetDedicatedNodes"]) == nodes


def test_a_run_is_not_called_late_while_its_pool_is_still_growing_for_it(azure, ran, look, make, runs, clock):
    formula = "$TargetDedicatedNodes = min(20, max(1, $PendingTasks.GetSample(1)));"
    azure.add_pool("auto", 1, autoScaleFormula=formula, autoScaleEvaluationInterval="PT15M")
    for days in (1, 2, 3):
        ran(f"nightly-{days}", since_due(days), tasks=40, seconds=300)
    azure.add_job("nightly-0", "auto")
    azure.add_tasks("nightly-0", 40, seconds=300)
    look()
    make(finish_within="PT2H30M")
    for _ in range(4):
        assert look(7 * MINUTE) == {}
    assert runs("verdict")[0] == "Finished on time"


@pytest.mark.parametrize("silenced", [False, True])
def test_a_late_run_folds_under_the_fault_of_its_pool_unless_that_is_silenced(
    account, pool, tonight, look, person, silenced
):
    tonight(slower=1.5, earlier=3)
    for node in pool.nodes.all()[:3]:
        node.make_unusable("DiskFull")
    if silenced:
        broken = account.incidents.create(rule="nodes-unusable", subject="pools/p1", severity="warning")
        silence(Access(person("operator")), broken, timedelta(hours=10))
    late = look(MINUTE)["run-late"]

    assert (late.caused_by and late.caused_by.rule) == (None if silenced else "nodes-unusable")
    assert [message["rule"] for message in sent()] == ["run-late" if silenced else "nodes-unusable"]
    assert offered(late) is None


def test_one_broken_node_does_not_hide_a_late_run(azure, tonight):
    azure.add_pool("p2", 6).nodes.all()[0].make_unusable("DiskFull")
    assert tonight(slower=8, earlier=3, pool="p2")["run-late"].caused_by is None


def test_a_failed_run_pages_until_a_later_one_succeeds(azure, ran, look, make, runs):
    ran("nightly-1", since_due(1), failing=8)
    ran("nightly-0", since_due(0), tasks=40, seconds=60, failing=1)
    look()
    make()
    failed = look()["run-failed"]
    assert failed.summary == "The 02:00 UTC run of nightly failed: of 40 tasks, 1 failed."

    look(23 * HOUR)
    azure.add_job("nightly-next")
    azure.add_tasks("nightly-next", 4, seconds=600)
    assert look(MINUTE) == {"run-failed": failed}
    assert look(10 * MINUTE) == {}
    assert [message["rule"] for message in sent()] == ["run-failed"]


def test_a_rerun_that_passes_ends_the_failure_and_a_few_can_be_allowed(azure, ran, look, make, runs, api):
    job = ran("nightly-0", since_due(0), tasks=40, seconds=60, ends=False)
    [task] = azure.add_tasks(job.id, state="completed", exit_code=1, rerun=Outcome())
    look()
    make(failures_allowed=3)
    assert (look(), runs("state"), runs("verdict")) == ({}, ["failed"], ["Finished, with a few failures"])
    api.patch(f"{API}nightly/", {"failures_allowed": 2})
    assert look().keys() == {"run-failed"}

    task.reactivate()
    assert look(2 * MINUTE) == {}
    assert runs("state") == ["succeeded"]


def test_a_run_whose_tasks_all_fail_is_one_page(azure, pool, look, make, clock):
    clock.shift(23 * HOUR)
    make()
    azure.add_job("nightly-0")
    azure.add_tasks("nightly-0", 8, exit_code=1, stderr="KeyError: 'EUR'\n")
    azure.jobs["nightly-0"].props["onAllTasksComplete"] = "terminatejob"
    assert look(5 * MINUTE)["run-failed"].caused_by.rule == "tasks-failing"
    look(HOUR)
    look(DAY - 2 * HOUR)
    assert [message["rule"] for message in sent()] == ["tasks-failing"]


@pytest.mark.parametrize("also_by_cron", [False, True])
def test_a_job_schedules_missed_run_alerts_once(azure, pool, look, make, runs, also_by_cron):
    azure.add_schedule("hourly", every=HOUR)
    azure.add_tasks("hourly:job-1", 1)
    look(MINUTE)
    if also_by_cron:
        make(jobs=["hourly:*"], schedule="0 * * * *", start_within="PT2M")
    for minutes in (62, 4, 4, 4):
        found = look(minutes * MINUTE)
    assert runs("state", "hourly") == ["missed", "succeeded"]
    assert found["run-missed"].caused_by.rule == "schedule-missed"
    assert [message["rule"] for message in sent()] == ["schedule-missed"]


def test_each_new_finish_is_announced_once_and_wakes_nobody(azure, ran, look, make):
    Channel.objects.bulk_create(
        [Channel(name="Pager", kind="PagerDuty"), Channel(name="Night", least_severity="critical")]
    )
    ran("nightly-0", since_due(0))
    look()
    make(announce=True)
    look(23 * HOUR)
    azure.add_job("nightly-next")
    azure.add_tasks("nightly-next", 4, seconds=600)
    for seconds in (MINUTE, 10 * MINUTE, 10 * MINUTE):
        look(seconds)
    [message] = sent("finished")
    assert message["title"] == "Succeeded: nightly (prod)"
    assert message["text"] == "nightly ran 4 tasks in 10 min. It usually takes 10 min."


@pytest.mark.parametrize("formula", [None, "$TargetDedicatedNodes = 4;"])
def test_a_hold_for_a_run_that_goes_on_ends_at_its_limit(pool, tonight, look, api, carry_out, account, formula):
    if formula:
        pool.autoscale.enable(formula, "PT5M")
    tonight(slower=40, earlier=0)
    hold = "/api/v1/accounts/prod/pools/p1/hold/"
    assert api.post(hold, {"targetDedicatedNodes": 6, "hours": 1, "workload": "other"}).status_code == 409
    assert api.post(hold, {"targetDedicatedNodes": 6, "hours": 1, "workload": "Nightly"}).status_code == 202
    assert carry_out().state == "succeeded"
    end_holds(account)
    assert (pool.target_dedicated, account.operations.count()) == (6, 1)

    look(HOUR)
    end_holds(account)
    carry_out()
    assert (pool.target_dedicated, pool.props.get("autoScaleFormula"), Hold.objects.count()) == (4, formula, 0)
    # Where the size is put back, no task is interrupted for it.
    assert formula or sum(task.state == "running" for task in pool.account.jobs["nightly-0"].tasks.all()) == 6


def test_runs_are_missed_though_the_next_is_due_before_their_time_is_up(look, make):
    look()
    make(schedule="*/5 * * * *", start_within="PT10M")
    assert look(9 * MINUTE) == {}
    missed = look(3 * MINUTE)["run-missed"]
    assert look(5 * MINUTE) == {"run-missed": missed}


def test_a_failure_that_is_first_seen_once_the_next_run_is_due_pages(azure, ran, look, make):
    look()
    make(schedule="*/5 * * * *")
    look(5 * MINUTE + 10, synced=False)
    ran("nightly-0", 5 * MINUTE, seconds=60, failing=1)
    assert look().keys() == {"run-failed"}

    look(10 * MINUTE, synced=False)
    ran("nightly-2", 5 * MINUTE, seconds=60)
    assert look() == {}


def test_a_failure_stays_open_while_it_is_rerun(azure, ran, look, make, clock):
    ran("nightly-0", since_due(0))
    look()
    make()
    clock.shift(DAY)
    ran("nightly-next", HOUR, ends=False)
    [task] = azure.add_tasks("nightly-next", state="completed", seconds=600, exit_code=1, rerun=Outcome())
    failed = look()["run-failed"]
    task.reactivate()
    assert look(MINUTE) == {"run-failed": failed}


def test_a_run_is_still_late_when_the_next_falls_due(azure, pool, look, make):
    look()
    make(schedule="0 * * * *", finish_within="PT30M")
    azure.add_job("nightly-0")
    azure.add_tasks("nightly-0", 2, seconds=2 * HOUR)
    late = look(35 * MINUTE)["run-late"]
    assert look(26 * MINUTE) == {"run-late": late}


def test_a_long_runs_failure_is_not_ended_by_a_short_one_that_passed_beside_it(azure, pool, look, make):
    make(schedule="")
    for name, seconds, exit_code in (("long", 2 * HOUR, 1), ("short", 60, 0)):
        azure.add_job(f"nightly-{name}")
        azure.add_tasks(f"nightly-{name}", seconds=seconds, exit_code=exit_code)
        look(40 * MINUTE)
    failed = look(HOUR)["run-failed"]
    assert look(MINUTE) == {"run-failed": failed}


def test_a_run_that_is_due_every_minute_has_two_to_start(look, make):
    look()
    make(schedule="* * * * *")
    assert look(40) == {}
    assert look(90).keys() == {"run-missed"}


def test_disabling_a_job_schedule_ends_its_missed_run(azure, pool, look, api):
    schedule = azure.add_schedule("hourly", every=HOUR)
    azure.add_tasks("hourly:job-1", 1)
    look(MINUTE)
    api.patch(f"{API}hourly/", {"start_within": "PT5M"})
    assert look(80 * MINUTE).keys() == {"run-missed"}
    schedule.set_enabled(False)
    assert look(MINUTE) == {}


def test_no_nodes_are_offered_that_would_cut_someones_own_hold_short(tonight, look, api, carry_out):
    tonight(earlier=3)
    api.post("/api/v1/accounts/prod/pools/p1/hold/", {"targetDedicatedNodes": 5, "hours": 48})
    carry_out()
    assert offered(look(7 * MINUTE)["run-late"]) is None


def test_a_pool_that_is_held_for_two_runs_waits_for_both(azure, pool, look, make, api, carry_out, account):
    for name, seconds, nodes in (("long", 3 * HOUR, 5), ("short", HOUR, 6)):
        azure.add_job(name)
        azure.add_tasks(name, seconds=seconds)
        look(MINUTE)
        make(name=name, jobs=[name], schedule="")
        api.post("/api/v1/accounts/prod/pools/p1/hold/", {"targetDedicatedNodes": nodes, "hours": 5, "workload": name})
        carry_out()
    look(2 * HOUR)
    end_holds(account)
    assert account.operations.count() == 2

    api.delete(f"{API}long/")
    end_holds(account)
    carry_out()
    assert (pool.target_dedicated, Hold.objects.count()) == (4, 0)
