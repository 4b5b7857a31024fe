"""Start tasks that fail or hang, and unusable nodes: what is said, and which remedy is chosen."""

import re

import pytest
from django.db import connection
from django.test.utils import CaptureQueriesContext

from dashboard.triage.models import Evidence, Incident
from dashboard.triage.review import review
from tests.triage.conftest import HOUR, MINUTE, labels, only
from tests.triage.pool_remedies import LOCK


def by_pool(incidents):
    return {each.subject_name: each for each in incidents if each.subject.startswith("pools/")}


def actions(incidents):
    return {name: [each.label for each in found.remedies if each.action] for name, found in by_pool(incidents).items()}


def add_pool(azure, name, nodes, *, ago=30 * MINUTE, **start_task):
    return azure.add_pool(name, nodes, startTask={"commandLine": f"setup-{name}", **start_task}, ago=ago)


def keep_busy(azure, pool, tasks=9):
    azure.add_job(f"on-{pool.id}", pool.id)
    azure.add_tasks(f"on-{pool.id}", tasks, seconds=9 * HOUR)


def test_the_error_chooses_the_remedy_whatever_the_count(azure, triage, frozen):
    add_pool(azure, "lock-on-all", 5).break_start_task(100, LOCK)
    add_pool(azure, "in-stdout", 2).break_start_task(1, "Error: setup failed", stdout="Existing lock /var/run/yum.pid")
    add_pool(azure, "sas-on-one", 4).nodes.all()[0].fail_start_task(22, "curl: (22) The URL returned error: 403")
    add_pool(azure, "never-ran", 1).break_start_task(None, code="BlobNotFound")
    add_pool(azure, "bad-disk", 1).break_start_task(1, "cp: error writing 'x': Input/output error")
    add_pool(azure, "unclear-on-all", 2).break_start_task(1, "It failed")
    add_pool(azure, "unclear-on-one", 2).nodes.all()[0].fail_start_task(1, "It failed")
    add_pool(azure, "mount", 1).break_nodes("MountConfigurationError")
    add_pool(azure, "pull", 2).break_nodes("ContainerInvalidImage", Message="toomanyrequests")
    add_pool(azure, "disks", 2).break_nodes("DiskFull")
    full, unmounted, _ = add_pool(azure, "mixed", 3).nodes.all()
    full.make_unusable("DiskFull")
    unmounted.make_unusable("MountConfigurationError")
    proven = add_pool(azure, "mounts-again", 2)
    proven.nodes.all()[0].make_unusable("MountConfigurationError", ago=10 * MINUTE)
    proven.resize(3, 0)
    frozen(MINUTE)

    found = triage(several=True)

    assert actions(found) == {
        "lock-on-all": ["Reboot 5 nodes"],
        "in-stdout": ["Reboot 2 nodes"],
        "sas-on-one": ["Edit the start task"],
        "never-ran": ["Edit the start task"],
        "bad-disk": ["Replace 1 node"],
        "unclear-on-all": ["Edit the start task"],
        "unclear-on-one": ["Reboot 1 node"],
        "mount": [],
        "pull": ["Reboot 2 nodes"],
        "disks": ["Replace 2 nodes"],
        "mixed": ["Replace 1 node"],
        "mounts-again": ["Replace 1 node"],
    }
    said = by_pool(found)
    assert said["lock-on-all"].summary == (
        "The start task failed on all 5 nodes of pool lock-on-all: exit code 100, "
        "apparently from a package lock that was held."
    )
    assert [each.path for each in Evidence.objects.filter(pk__in=said["in-stdout"].evidence)] == ["startup/stdout.txt"]
    assert "new nodes would fail the same way" in said["mount"].advice


def test_the_first_alert_waits_for_the_output_but_not_for_long(azure, account, sync, triage, frozen):
    add_pool(azure, "p1", 3).break_start_task(100, LOCK)
    sync()
    review(account)
    assert not Incident.objects.exists()

    frozen(31)
    review(account)

    assert "has not been read yet" in Incident.objects.get().advice
    assert "usually passes" in only(triage(), "start-task-failed").advice


def test_output_that_cannot_be_had_holds_up_no_incident(azure, triage, frozen):
    add_pool(azure, "p1", 3).break_start_task(100, LOCK)
    azure.faults.throttle(path="/files/", retry_after=None, times=None)

    assert "has not been read yet" in only(triage(), "start-task-failed").advice


def test_what_did_not_help_is_not_offered_again(azure, triage, press, frozen):
    lasting, cut_off = add_pool(azure, "lasting", 2), add_pool(azure, "cut-off", 1)
    lasting.break_start_task(100, LOCK)
    cut_off.break_nodes(None)
    found = by_pool(triage(several=True))
    frozen(MINUTE)

    # Someone else reboots them, between two looks.
    for node in lasting.nodes.all():
        node.reboot()
    press(found["cut-off"], "Replace 1 node")
    frozen(MINUTE)

    assert actions(triage(several=True)) == {"lasting": ["Edit the start task"], "cut-off": []}
    # A resize is no edit.
    lasting.resize(2, 0)
    lasting.touch()
    frozen(MINUTE)
    assert actions(triage(several=True)) == {"lasting": ["Edit the start task"], "cut-off": []}


def test_nodes_that_do_not_finish_starting_are_told_from_slow_ones(azure, triage, frozen):
    for node in add_pool(azure, "most", 5, ago=2 * HOUR).nodes.all()[:4]:
        node.hang_start_task(ago=40 * MINUTE)
    add_pool(azure, "asks", 2, ago=2 * HOUR).nodes.all()[0].hang_start_task(stdout="Continue? [Y/n]", ago=HOUR)
    add_pool(azure, "retried", 2, maxTaskRetryCount=-1).break_start_task(1, "x: command not found", ago=12 * MINUTE)
    add_pool(azure, "creating", 3, ago=2 * HOUR).nodes.all()[0].force_state("creating", ago=HOUR)
    # These are healthy.
    add_pool(azure, "slow", 2).hang_start_task(ago=25 * MINUTE)
    add_pool(azure, "retried-once", 2, maxTaskRetryCount=-1).break_start_task(100, LOCK, ago=MINUTE)
    add_pool(azure, "service", 2, ago=9 * HOUR, waitForSuccess=False).hang_start_task(ago=9 * HOUR)
    took_long, taking_long = add_pool(azure, "always-slow", 2, ago=2 * HOUR).nodes.all()
    took_long.start_run.started -= 45 * MINUTE
    taking_long.hang_start_task(ago=50 * MINUTE)
    finishing = add_pool(azure, "finishing", 1, ago=2 * HOUR)
    for pool in azure.pools.all():
        keep_busy(azure, pool, 1)
    finishing.nodes.all()[0].reboot("taskcompletion")
    finishing.nodes.all()[0].since -= HOUR

    found = triage(several=True)

    assert {each.rule for each in found} == {"nodes-stuck"}
    assert actions(found) == {
        "most": ["Reboot 4 nodes"],
        "asks": ["Edit the start task"],
        "retried": ["Edit the start task"],
        "creating": ["Replace 1 node"],
    }
    said = {name: each.summary for name, each in by_pool(found).items()}
    assert said["most"] == "4 of the 5 nodes of pool most have been in the start task for 40 min: it probably hangs."
    assert re.search(r"has been retried 1\d times, apparently from a missing command", said["retried"])


@pytest.mark.embedded_only
def test_a_pass_costs_the_same_however_many_pools_are_sick(azure, account, triage, frozen):
    def queries_with_one_more(number):
        add_pool(azure, f"failed{number}", 1).break_start_task(100, LOCK)
        add_pool(azure, f"hung{number}", 2, ago=2 * HOUR).nodes.all()[0].hang_start_task(ago=HOUR)
        add_pool(azure, f"full{number}", 2).nodes.all()[0].make_unusable()
        azure.add_pool(f"quota{number}", 1).fail_resize("AccountCoreQuotaReached", dedicated=4)
        triage(several=True)
        with CaptureQueriesContext(connection) as queries:
            review(account)
        return len(queries)

    assert queries_with_one_more(1) == queries_with_one_more(2)


def test_work_that_waits_for_hung_nodes_is_their_symptom(azure, triage, frozen):
    pool = add_pool(azure, "p1", 2)
    pool.hang_start_task()
    keep_busy(azure, pool)
    frozen(31 * MINUTE)
    triage()

    assert only(triage(), "nodes-stuck").severity == "critical"


@pytest.mark.parametrize("retries", [0, -1])
def test_a_start_task_that_no_task_waits_for_fails_aloud(azure, triage, frozen, retries):
    pool = add_pool(azure, "p1", 3, waitForSuccess=False, maxTaskRetryCount=retries)
    add_pool(azure, "fine", 1, waitForSuccess=False)
    for node in pool.nodes.all()[:2]:
        node.fail_start_task(100, LOCK, ago=5 * MINUTE)

    incident = only(triage(), "start-task-failed")

    assert incident.summary.startswith("The start task failed on 2 of the 3 nodes of pool p1: ")
    assert (incident.severity, incident.affected) == ("warning", "Tasks still run on 2 nodes")
    assert labels(incident) == ["Reboot 2 nodes", "See the nodes"]
    azure.timings.start_task = 2 * MINUTE
    for node in pool.nodes.all()[:2]:
        node.reboot()
    frozen(MINUTE)
    assert only(triage(), "start-task-failed") == incident
    frozen(2 * MINUTE)
    assert triage() == {}
