"""Each scenario holds a fault beside its look-alikes, and ends with the recovery."""

import math

import pytest

from dashboard.simulator import SUCCESS, Outcome, catalog
from dashboard.triage.models import Evidence
from dashboard.web.components.incidents import url_of
from tests.actions.forms import fill_in
from tests.triage.conftest import DAY, HOUR, MINUTE, labels, only

PREPARED = {"jobPreparationTask": {"commandLine": "fetch"}}


def test_a_node_that_fails_what_its_peers_pass_is_blamed_and_not_the_job(azure, triage, later):
    bad, *good = azure.add_pool("p1", 4, ago=50 * MINUTE).nodes.all()
    azure.add_job("j1", ago=HOUR)
    azure.add_tasks("j1", 12, state="completed", exit_code=139, node=bad, over=10 * MINUTE)
    for node in good:
        azure.add_tasks("j1", 4, state="completed", node=node, over=10 * MINUTE)

    found = triage()

    incident = only(found, "node-failing-tasks")
    assert incident.subject == f"pools/p1/nodes/{bad.id}"
    assert incident.summary == (
        "A node of pool p1 failed all of its last 12 tasks (exit code 139, a segmentation fault), "
        "while the other nodes passed 100% of the same work."
    )
    assert labels(incident) == ["Drain the node", "Replace it", "Rerun its 12 failures in j1"]
    assert found["tasks-failing"].caused_by == incident
    bad.set_scheduling(False)
    assert triage() == {}
    incident.refresh_from_db()
    assert labels(incident) == ["Rerun its 12 failures in j1"]


def test_when_every_node_fails_alike_it_is_the_job(azure, triage, later):
    azure.add_job("j1", ago=HOUR)
    for node in azure.add_pool("p1", 2, ago=50 * MINUTE).nodes.all():
        azure.add_tasks("j1", 6, state="completed", exit_code=137, node=node, rerun=SUCCESS, seconds=1, over=MINUTE)
    upload = Outcome(0, code="FileUploadAccessDenied")
    azure.add_tasks("j1", 3, state="completed", outcome=upload, rerun=SUCCESS, seconds=1)
    azure.add_tasks("j1", 5, state="completed")
    azure.add_job("a-few")
    azure.add_tasks("a-few", 6, state="completed", exit_code=1, ago=2 * HOUR)
    azure.add_tasks("a-few", 94, state="completed", ago=2 * HOUR)

    incident = only(triage(), "tasks-failing")

    assert incident.summary == (
        "15 of the last 20 tasks of job j1 failed (75%), in 2 ways: "
        "most often exit code 137, usually a kill when out of memory."
    )
    for task in azure.jobs["j1"].tasks.all():
        if task.result == "failure":
            task.reactivate()
    later(MINUTE)
    assert triage() == {}


def test_a_client_that_deletes_its_successes_is_not_mistaken_for_a_failing_job(azure, triage):
    azure.add_pool("p1", 60)
    azure.add_job("j1")
    azure.add_tasks("j1", 6, state="completed", exit_code=1, ago=MINUTE)
    done = azure.add_tasks("j1", 60, state="completed")
    assert triage() == {}

    for task in done:
        task.remove()

    assert triage() == {}


def test_a_missing_pool_is_one_fault_however_many_jobs_name_it(azure, triage):
    for name, tasks in (("j1", 5), ("j2", 2), ("no-work", 0)):
        azure.add_job(name, "gone", ago=HOUR)
        azure.add_tasks(name, tasks, ago=HOUR)
    azure.timings.resize = HOUR
    own = {"vmSize": "standard_d2s_v3", "targetDedicatedNodes": 1}
    own["virtualMachineConfiguration"] = catalog.UBUNTU.configuration()
    azure.add_job("auto", poolInfo={"autoPoolSpecification": {"poolLifetimeOption": "job", "pool": own}})
    azure.add_tasks("auto", 3)

    found = triage(several=True)

    [root] = [incident for incident in found if not incident.caused_by_id]
    assert root.summary == "5 tasks of job j1 cannot run because pool gone does not exist."
    assert (root.rule, root.severity) == ("job-pool-missing", "critical")
    assert {incident.subject for incident in found} == {"jobs/j1", "jobs/j2"}
    azure.add_pool("gone", 7)
    assert triage() == {}


def test_tasks_that_fit_no_node_are_told_that_more_nodes_will_not_help(azure, triage):
    azure.add_pool("p1", 2, slots=4)
    azure.add_job("j1")
    large = azure.add_tasks("j1", 3, requiredSlots=8)
    azure.add_job("fits")
    azure.add_tasks("fits", 5, requiredSlots=4)

    incident = only(triage(), "tasks-too-large")

    assert incident.summary == "3 tasks of job j1 can never run: each needs 8 slots, and a node of pool p1 has only 4."
    assert incident.advice.startswith("More nodes will not help.")
    for task in large:
        task.remove()
    assert triage() == {}


def test_a_failed_parent_is_named_with_its_dependants_by_id_or_range(azure, triage, later):
    azure.add_pool("p1", 2)
    lenient = {"exitCodes": [{"code": 3, "exitOptions": {"dependencyAction": "satisfy"}}]}
    for job, conditions in (("j1", {}), ("lenient", {"exitConditions": lenient})):
        azure.add_job(job, usesTaskDependencies=True)
        azure.add_tasks(job, ids=["1", "3"], state="completed")
        azure.add_tasks(job, ids=["2"], state="completed", exit_code=3, stderr="no input", rerun=SUCCESS, **conditions)
        azure.add_tasks(job, 4, prefix="by-id", dependsOn={"taskIds": ["2"]})
        azure.add_tasks(job, 2, prefix="by-range", dependsOn={"taskIdRanges": [{"start": 1, "end": 3}]})

    incident = only(triage(), "tasks-blocked")

    assert (
        incident.summary == "6 tasks of job j1 cannot start because they depend on task 2, which failed (exit code 3)."
    )
    assert labels(incident) == ["Rerun 2"]
    assert Evidence.objects.get(pk__in=incident.evidence).text == "no input"
    azure.jobs["j1"].tasks["2"].reactivate()
    assert triage() == {}


def test_a_parent_that_does_not_exist_gets_time_to_be_added(azure, triage, later):
    azure.add_pool("p1", 1)
    azure.add_job("j1", usesTaskDependencies=True)
    azure.add_tasks("j1", ids=["1", "2", "4"], state="completed")
    azure.add_tasks("j1", 2, dependsOn={"taskIdRanges": [{"start": 1, "end": 4}]})
    assert triage() == {}
    later(16 * MINUTE)

    incident = only(triage(), "tasks-blocked")

    assert incident.summary == "2 tasks of job j1 cannot start because they depend on task 3, which does not exist."
    azure.add_tasks("j1", ids=["3"])
    assert triage() == {}


def test_a_slow_task_that_shares_only_its_command_with_the_others_is_a_notice(azure, triage):
    azure.add_pool("p1", 3, ago=DAY)
    for job, usual in (("j1", 2 * MINUTE), ("long-by-nature", 2 * HOUR)):
        azure.add_job(job, ago=DAY)
        azure.add_tasks(job, 8, state="completed", seconds=usual, ago=3 * HOUR)
        azure.add_tasks(job, ids=["slow"], state="running", seconds=math.inf, ago=3 * HOUR)

    incident = only(triage(), "tasks-stuck")

    assert incident.summary == (
        "Task slow of job j1 may be stuck: it has run for 3 h, while the job's other tasks take about 2 min."
    )
    assert incident.severity == "notice"
    assert labels(incident) == ["See the log", "Terminate 1 task", "Then rerun it"]
    azure.jobs["j1"].tasks["slow"].terminate()
    assert triage() == {}


def test_a_task_whose_node_has_gone_is_stuck_once_azure_has_had_time_to_requeue_it(azure, triage, later):
    azure.add_pool("p1", 2)
    azure.add_job("j1")
    task, _ = azure.add_tasks("j1", 2, seconds=math.inf)
    triage()
    task.node.remove(orphan_tasks=True)
    assert triage() == {}
    later(16 * MINUTE)

    assert only(triage(), "tasks-stuck").summary == (
        "Task t0 of job j1 is probably stuck: its node has left the pool or stopped answering."
    )


def test_a_job_with_nothing_running_for_15_minutes_says_why(azure, triage, later):
    pool = azure.add_pool("p1", 0, ago=HOUR)
    for job, ago in (("j1", 20 * MINUTE), ("young", 5 * MINUTE), ("terminated", HOUR)):
        azure.add_job(job, ago=ago)
        azure.add_tasks(job, 4, ago=ago, seconds=HOUR)
    azure.jobs["terminated"].terminate(ago=HOUR / 2)
    later(5)

    incident = only(triage(), "job-waiting")

    assert incident.summary == (
        "4 tasks of job j1 are waiting because pool p1 has no nodes, and nobody has asked for any."
    )
    assert incident.severity == "critical"
    pool.resize(incident.remedies[0].values["targetDedicatedNodes"], 0)
    later(10)
    assert triage() == {}


def test_waiting_behind_other_jobs_is_only_a_notice_and_only_after_an_hour(azure, triage, later):
    azure.add_pool("p1", 1)
    for job in ("ahead", "behind"):
        azure.add_job(job)
        azure.add_tasks(job, 1, seconds=DAY)
    later(50 * MINUTE)
    assert triage() == {}
    later(20 * MINUTE)

    incident = only(triage(), "job-waiting")

    assert incident.summary == (
        "1 task of job behind is waiting because the only slot of pool p1 is in use by job ahead (1 running)."
    )
    assert incident.severity == "notice"


@pytest.mark.parametrize("stuck", ["behind a failed parent", "behind a missing parent", "too large"])
def test_the_wait_for_a_slot_begins_when_a_task_could_take_one(azure, triage, later, stuck):
    azure.add_pool("p1", 1, ago=DAY)
    azure.add_job("ahead", ago=DAY)
    azure.add_tasks("ahead", 1, seconds=DAY)
    job = azure.add_job("behind", usesTaskDependencies=stuck != "too large", ago=DAY)
    if stuck == "behind a failed parent":
        azure.add_tasks("behind", ids=["first"], state="completed", exit_code=1, ago=3 * HOUR)
    needs = {"requiredSlots": 2} if stuck == "too large" else {"dependsOn": {"taskIds": ["first"]}}
    azure.add_tasks("behind", 3, ago=3 * HOUR, **needs)
    if "first" in job.tasks:
        job.tasks["first"].reactivate()
    else:
        azure.add_tasks("behind", ids=["first"])

    assert "job-waiting" not in triage()
    later(61 * MINUTE)
    assert triage()["job-waiting"].diagnosis == "busy"


def test_a_failed_preparation_task_comes_with_its_stderr(azure, triage, later):
    pool = azure.add_pool("p1", 2)
    job = azure.add_job("j1", **PREPARED)
    job.fail_preparation(2, "cannot reach the data share")
    azure.add_tasks("j1", 5, seconds=HOUR)
    azure.add_pool("p2", 1)
    azure.add_job("prepared", "p2", **PREPARED)
    azure.add_tasks("prepared", 5, seconds=HOUR)
    azure.faults.page_size = 1
    later(10)

    incident = only(triage(), "job-preparation-failed")

    assert incident.summary == "The preparation task of job j1 failed on both nodes of pool p1: exit code 2."
    assert Evidence.objects.get(pk__in=incident.evidence).text == "cannot reach the data share"
    job.preparation_failure = None
    for node in pool.nodes.all():
        node.reboot()
    later(20)
    assert triage() == {}


def test_a_scheduling_error_pages_only_while_it_is_new(azure, triage, later):
    azure.add_job("j1").fail_scheduling("AutoPoolCreationFailedWithQuotaReached")
    azure.add_job("last-week", ago=7 * DAY).fail_scheduling("InvalidAutoPoolSettings", ago=7 * DAY)
    azure.add_job("done", state="completed")

    incident = only(triage(), "job-scheduling-failed")

    assert incident.summary == (
        "Azure ended job j1 before it could run, because the job's own pool would exceed the account's pool quota."
    )
    assert incident.severity == "critical"
    later(2 * HOUR)
    assert triage()["job-scheduling-failed"].severity == "notice"
    azure.jobs["j1"].remove()
    assert triage() == {}


def test_a_job_that_will_not_end_is_offered_force(azure, triage, pages_as, carry_out):
    job = azure.add_job("j1", ago=DAY, jobReleaseTask={"commandLine": "clean"}, **PREPARED)
    job.terminate(stuck=True, ago=HOUR)
    azure.add_job("just-now").terminate(stuck=True, ago=5 * MINUTE)

    incident = only(triage(), "job-stuck-terminating")

    assert incident.summary.startswith("Job j1 has been terminating for 1 h: it is probably waiting to run its release")
    fill_in(pages_as("operator"), url_of(incident.remedies[0], incident))
    assert carry_out().state == "succeeded"
    assert job.state == "completed"
    assert triage() == {}


def test_a_late_schedule_names_the_job_in_its_way(azure, triage, later):
    azure.add_schedule("nightly", every=HOUR, jobSpecification={"onAllTasksComplete": "noaction"})
    azure.add_schedule("daily", every=DAY)
    azure.add_schedule("off", every=HOUR).move_to("disabled")
    later(HOUR + 20 * MINUTE)

    incident = only(triage(), "schedule-missed")

    assert incident.summary == (
        "Schedule nightly is 20 min late for its next run because its last job, nightly:job-1, "
        "has nothing left to do but is still active."
    )
    azure.jobs["nightly:job-1"].terminate()
    later(10)
    assert triage() == {}
