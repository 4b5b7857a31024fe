"""Each scenario holds a fault beside its look-alikes, and ends with the recovery."""

import pytest

from dashboard.simulator import catalog
from dashboard.triage.models import Evidence
from dashboard.web.components.incidents import url_of
from tests.actions.forms import fill_in
from tests.triage.conftest import DAY, HOUR, MINUTE, labels, only


def test_a_quota_fault_is_named_with_its_numbers_and_never_offered_a_retry(azure, account, triage, later):
    account.quotas.create(source="typed", dedicated=100)
    pool = azure.add_pool("p1", 4, ago=HOUR / 2)
    pool.fail_resize("AccountCoreQuotaReached", dedicated=20, ago=20 * MINUTE)
    azure.add_pool("old-error", 0).fail_resize("AccountCoreQuotaReached", dedicated=0, ago=DAY)
    azure.add_pool("stopped", 1).fail_resize("ResizeStopped", dedicated=5)

    incident = only(triage(), "resize-failed")

    assert incident.summary == (
        "Pool p1 stopped at 4 of 20 nodes because it hit the account's quota of dedicated cores."
    )
    assert (incident.subject, incident.severity) == ("pools/p1", "warning")
    assert (incident.opened_at - incident.began_at).total_seconds() == pytest.approx(20 * MINUTE, abs=30)
    assert ["Dedicated cores", "10 used of 100, by p1 (8) and stopped (2)"] in incident.facts
    assert labels(incident) == ["See who holds the quota", "Settle for 4 nodes"]
    pool.resize(20, 0)
    later(10)
    assert triage() == {}


def test_a_full_quota_points_at_its_idle_holder_and_a_resize_is_offered_only_once_there_is_room(
    azure, account, triage, later
):
    account.quotas.create(source="typed", dedicated=8)
    holder, pool = azure.add_pool("holder", 4), azure.add_pool("p1", 0)
    pool.fail_resize("AccountCoreQuotaReached", dedicated=3)

    incident = only(triage(), "resize-failed")
    assert incident.summary.endswith("quota of 8 dedicated cores is used up; the idle pool holder holds 8.")
    assert labels(incident) == ["Shrink holder", "See who holds the quota"]

    holder.resize(0, 0)
    later(10)
    assert labels(triage()["resize-failed"]) == labels(triage()["resize-failed"]) == ["Resize it now"]

    # Azure still refuses, so the limit that was typed in must be wrong.
    pool.fail_resize("AccountCoreQuotaReached", dedicated=3)
    assert labels(triage()["resize-failed"]) == ["See who holds the quota"]


@pytest.mark.parametrize(
    ("code", "values", "because", "retry"),
    [
        ("AccountVMSeriesCoreQuotaReached", {}, "the account's core quota for the VM family of standard_d2s_v3", False),
        ("AccountLowPriorityCoreQuotaReached", {}, "the account's quota of Spot cores", False),
        ("AllocationTimedout", {}, "Azure did not find the standard_d2s_v3 nodes before the resize timed out", True),
        ("AllocationFailed", {"Reason": "We do not have sufficient capacity"}, "Azure has no standard_d2s_v3", True),
        ("AllocationFailed", {"Reason": "Subnet batch does not have enough capacity"}, "its subnet has no", False),
        ("AllocationFailed", {"Reason": "It would exceed the approved Cores quota"}, "a quota of the subscr", False),
        ("SomethingNew", {"Reason": "The moon is full"}, "(the moon is full)", True),
    ],
)
def test_resize_errors_are_told_apart(azure, triage, code, values, because, retry):
    azure.add_pool("p1", 0).fail_resize(code, "It failed.", dedicated=5, **values)

    incident = only(triage(), "resize-failed")

    assert because in incident.summary
    assert any(label.startswith("Try again") for label in labels(incident)) == retry


def test_a_resize_that_keeps_being_retried_stays_one_incident(azure, triage, later):
    azure.timings.resize = MINUTE
    pool = azure.add_pool("p1", 0, ago=HOUR)
    pool.fail_resize("AllocationFailed", dedicated=5, lasting=True, ago=HOUR)
    azure.add_job("j1", ago=HOUR)
    azure.add_tasks("j1", 3, ago=HOUR)
    first = triage()

    pool.resize(5, 0)
    assert triage() == first
    later(2 * MINUTE)
    assert triage() == first
    assert first["job-waiting"].caused_by == first["resize-failed"]


def test_a_resize_far_past_its_timeout_says_what_it_waits_for(azure, triage, later):
    pool = azure.add_pool("p1", 2)
    pool.stick_resize(10, 0, ago=2 * HOUR)
    azure.add_pool("young", 0).stick_resize(10, 0, ago=10 * MINUTE)
    azure.add_pool("patient", 0, resizeTimeout="PT5H").stick_resize(10, 0, ago=2 * HOUR)

    incident = only(triage(), "resize-slow")

    assert incident.summary == (
        "Pool p1 has been resizing for 2 h, well past its timeout of 15 min: "
        "Azure has yet to deliver 8 of the 10 nodes."
    )
    assert labels(incident) == ["Stop the resize"]
    pool.allocation.move_to("stopping")
    later(10)
    assert triage() == {}


def test_a_failing_formula_is_quoted_at_its_line(azure, triage, later):
    pool = azure.add_pool("p1", 2)
    pool.autoscale.enable("$a = 1;\n$TargetDedicatedNodes = $b;", "PT5M")
    azure.add_pool("fine", 1).autoscale.enable("$TargetDedicatedNodes = 1;", "PT5M")

    incident = only(triage(), "autoscale-failed")

    assert incident.summary.startswith("Pool p1 is held at 2 nodes because its autoscale formula fails at line 2, col")
    assert ["Line 2", "$TargetDedicatedNodes = $b;"] in incident.facts
    pool.autoscale.enable("$TargetDedicatedNodes = 2;", "PT5M")
    assert triage() == {}


def test_a_new_pool_gets_time_to_gather_samples(azure, triage, later):
    pool = azure.add_pool("p1", 0)
    pool.autoscale.sample_percent = 10
    pool.autoscale.enable("$TargetDedicatedNodes = avg($PendingTasks.GetSample(TimeInterval_Minute * 5, 70));", "PT5M")
    assert triage() == {}

    later(31 * MINUTE)

    assert "GetSamplePercent" in only(triage(), "autoscale-failed").advice


def test_a_formula_that_has_stopped_running_matters_only_while_work_waits(azure, triage, later):
    pool = azure.add_pool("p1", 1)
    pool.autoscale.enable("$TargetDedicatedNodes = 1;", "PT5M")
    pool.autoscale.stall()
    later(20 * MINUTE)
    assert triage() == {}

    azure.add_job("j1")
    azure.add_tasks("j1", 5, seconds=HOUR)

    assert only(triage(), "autoscale-failed").summary == (
        "Pool p1 is held at 1 node because its autoscale formula should run every 5 min, but has not for 20 min."
    )


def test_scaling_in_that_requeues_tasks_is_offered_a_mended_formula(azure, triage, later, pages_as, carry_out):
    shrunk = {"p1": "", "gentle": "$NodeDeallocationOption = taskcompletion;"}
    for name in shrunk:
        azure.add_pool(name, 5, autoScaleFormula="$TargetDedicatedNodes = 5;")
        azure.add_job(f"on-{name}", name)
        azure.add_tasks(f"on-{name}", 5, seconds=HOUR)
    assert triage() == {}
    for name, option in shrunk.items():
        azure.pools[name].autoscale.enable(f"$TargetDedicatedNodes = 2;{option}", "PT5M")
    later(10)

    incident = only(triage(), "scale-in-requeues")

    assert incident.summary == (
        "Autoscale shrank pool p1 from 5 to 2 nodes while they were busy, so 3 running tasks had to start over."
    )
    later(MINUTE)
    fill_in(pages_as("admin"), url_of(incident.remedies[0], incident))
    assert carry_out().state == "succeeded"
    assert triage() == {}


def test_a_few_failed_start_tasks_are_offered_a_reboot_and_resolve_only_once_it_worked(azure, triage, later):
    azure.timings.boot = MINUTE
    nodes = azure.add_pool("p1", 5, startTask={"commandLine": "setup"}, ago=10 * MINUTE).nodes.all()[:2]
    for node in nodes:
        node.fail_start_task(100, "E: Could not get lock\n")
    azure.add_pool("starting", 2).nodes.all()[0].force_state("waitingforstarttask")

    incident = only(triage(), "start-task-failed")

    assert (
        incident.summary == "The start task failed on 2 of the 5 nodes of pool p1: exit code 100, "
        "apparently from a package lock that was held."
    )
    assert labels(incident) == ["Reboot 2 nodes", "See the nodes"]
    assert [kept.text for kept in Evidence.objects.filter(pk__in=incident.evidence)] == ["E: Could not get lock\n"]
    for node in nodes:
        node.reboot()
    later(10)
    assert only(triage(), "start-task-failed") == incident
    later(2 * MINUTE)
    assert triage() == {}


def test_a_start_task_that_fails_everywhere_is_not_offered_a_reboot(azure, triage):
    azure.add_pool("p1", 3, startTask={"commandLine": "setup"}, ago=HOUR).break_start_task(127, "pip: not found")
    azure.add_job("j1")
    azure.add_tasks("j1", 4)

    incident = only(triage(), "start-task-failed")

    assert (
        incident.summary == "The start task failed on all 3 nodes of pool p1: exit code 127, a command was not found."
    )
    assert incident.severity == "critical"
    assert labels(incident) == ["Edit the start task", "See the nodes"]
    assert "new nodes would fail the same way" in incident.advice
    assert "bills" in incident.advice


def test_full_disks_are_offered_replacement_but_a_spot_node_about_to_be_preempted_is_no_fault(azure, triage, later):
    node = azure.add_pool("p1", 4).nodes.all()[0]
    node.make_unusable("DiskFull")
    spot = azure.add_pool("spot", 0, spot=4).nodes.all()[0]
    spot.make_unusable(None)

    incident = only(triage(), "nodes-unusable")

    assert incident.summary == "1 of the 4 nodes of pool p1 is unusable: its disk is full."
    assert labels(incident)[0] == "Replace 1 node"
    node.reboot()
    later(10)
    assert triage() == {}


def test_a_pool_cut_off_by_its_network_is_not_offered_replacement(azure, triage):
    for node in azure.add_pool("p1", 3).nodes.all():
        node.make_unusable(None)

    incident = only(triage(), "nodes-unusable")

    assert incident.summary == (
        "All 3 nodes of pool p1 are unusable: Batch cannot reach them, so the network is probably blocking it."
    )
    assert not any(remedy.action for remedy in incident.remedies)


def test_preemption_counts_only_usable_nodes_and_only_while_work_waits(azure, triage, later):
    for name, taken, tasks in (("p1", 6, 30), ("no-work", 6, 0), ("a-few", 1, 30)):
        pool = azure.add_pool(name, 0, spot=10)
        azure.add_job(f"on-{name}", name)
        azure.add_tasks(f"on-{name}", tasks, seconds=HOUR)
        for node in pool.nodes.all()[:taken]:
            node.preempt(seconds=5 * MINUTE)

    incident = only(triage(), "spot-preempted")

    assert incident.summary == "Azure took back 6 Spot nodes from pool p1, which leaves 4 usable of the 10 it wants."
    assert incident.remedies[0].values.items() >= {"targetDedicatedNodes": 6, "targetLowPriorityNodes": 4}.items()
    later(6 * MINUTE)
    assert triage() == {}


def test_idle_nodes_are_counted_in_node_hours_unless_wanted(azure, account, triage, later):
    pool = azure.add_pool("p1", 4, ago=5 * HOUR)
    azure.add_pool("young", 4, ago=HOUR / 2)
    azure.add_pool("warm", 4, ago=5 * HOUR)
    account.kept_warm.create(pool_key="warm", by="operator")
    azure.add_pool("in-use", 4, ago=5 * HOUR)
    azure.add_job("j1", "in-use")
    azure.add_tasks("j1", 1, seconds=HOUR)

    incident = only(triage(), "pool-idle")

    assert incident.summary == "Pool p1 has had no work for 5 h, and its 4 idle nodes have run up 20 node-hours."
    assert incident.severity == "notice"
    pool.resize(0, 0)
    later(10)
    assert triage() == {}


def test_a_retiring_image_gives_the_date_and_a_successor(azure, triage):
    pool = azure.add_pool("p1", 0, virtualMachineConfiguration=catalog.ALMA_8.configuration())
    azure.add_pool("current", 0, virtualMachineConfiguration=catalog.UBUNTU.configuration())

    incident = only(triage(), "image-retiring")

    assert incident.summary.startswith("Batch stops supporting the image of pool p1, almalinux almalinux")
    assert ", such as " in incident.advice
    pool.remove()
    assert triage() == {}
    azure.add_pool("p2", 0, virtualMachineConfiguration={"imageReference": {}, "nodeAgentSKUId": "batch.node.centos 7"})
    assert triage()["image-retiring"].summary == "Batch no longer lists the node agent of pool p2, batch.node.centos 7."


def test_a_pool_that_will_not_go_points_at_locks(azure, triage):
    pool = azure.add_pool("p1", 1, ago=DAY)
    pool.delete(stuck=True, ago=3 * HOUR)
    azure.add_pool("just-now", 1).delete(stuck=True, ago=10 * MINUTE)

    incident = only(triage(), "pool-stuck-deleting")

    assert incident.summary == "Pool p1 has been deleting for 3 h, so something is probably holding on to it."
    assert "resource lock" in incident.advice
    pool.remove()
    assert triage() == {}
