"""Incidents with one fault behind them, and look-alikes that must stay apart."""

import math
from collections import defaultdict

import pytest
from django.db import connection
from django.test.utils import CaptureQueriesContext

from dashboard.simulator import catalog
from dashboard.triage.context import RuleContext
from dashboard.triage.models import Incident, IncidentEntry, Severity
from dashboard.triage.reconcile import reconcile
from dashboard.triage.rule import Finding
from tests.triage.conftest import DAY, HOUR, MINUTE

LARGE = "standard_d4s_v3"


def folds(incidents, rule):
    """The names in each fold of this rule, the leader's first."""
    found = defaultdict(list)
    for each in sorted(incidents, key=lambda each: (each.caused_by_id is not None, each.subject)):
        if each.rule == rule:
            found[each.caused_by_id or each.pk].append(each.subject_name)
    return sorted(" ".join(names) for names in found.values())


def in_subnet(name):
    return {"networkConfiguration": {"subnetId": f"/virtualNetworks/net/subnets/{name}"}}


def queue_work(azure, pool, tasks=5, **options):
    azure.add_job(f"on-{pool}", pool)
    azure.add_tasks(f"on-{pool}", tasks, seconds=HOUR, **options)


def test_resizes_fold_by_their_error_and_what_it_blames(azure, triage):
    def fail(name, code, options=None, **values):
        azure.add_pool(name, 0, **options or {}).fail_resize(code, dedicated=5, **values)

    for name, size in (("t1", {}), ("t2", {}), ("t3", {"vm_size": LARGE})):
        fail(name, "AllocationTimedout", size)
    for name, subnet, size in (("n1", "a", {}), ("n2", "a", {"vm_size": LARGE}), ("n3", "b", {})):
        fail(name, "AllocationFailed", in_subnet(subnet) | size, Reason="The subnet is full.")
    for name, reason in (("odd-a", "odd-a hit 17 snags"), ("odd-b", "odd-b hit 4 snags"), ("odd-c", "No moon")):
        fail(name, "SomethingNew", Reason=reason)

    assert folds(triage(several=True), "resize-failed") == ["n1 n2", "n3", "odd-a odd-b", "odd-c", "t1 t2", "t3"]


def test_start_tasks_fold_only_where_one_command_ends_one_way(azure, triage):
    for name, command, code in (("a", "setup a", 1), ("b", "setup b", 1), ("c", "other", 1), ("d", "setup d", 127)):
        azure.add_pool(name, 1, startTask={"commandLine": command}).break_start_task(code)

    assert folds(triage(several=True), "start-task-failed") == ["a b", "c", "d"]


def test_unusable_nodes_fold_by_error_or_subnet_but_full_disks_do_not(azure, triage):
    mount = "MountConfigurationError"
    faults = {"a": (None, "x"), "b": (None, "x"), "c": (None, "y"), "d": (mount, "x"), "e": (mount, "y")}
    for name, (code, subnet) in (faults | dict.fromkeys("fg", ("DiskFull", "x"))).items():
        azure.add_pool(name, 1, **in_subnet(subnet)).nodes.all()[0].make_unusable(code)

    assert folds(triage(several=True), "nodes-unusable") == ["a b", "c", "d e", "f", "g"]


def test_other_faults_of_pools_fold_by_what_they_share(azure, triage, later):
    for name, odd in (("1", False), ("2", False), ("3", True)):
        size, formula = {"vm_size": LARGE} if odd else {}, f"$TargetDedicatedNodes = {name} + ${'c' if odd else 'b'};"
        azure.add_pool(f"formula{name}", 1).autoscale.enable(formula, "PT5M")
        azure.add_pool(f"slow{name}", 0, **size).stick_resize(10, 0, ago=2 * HOUR)
        azure.add_pool(f"locked{name}", 1, ago=DAY, **in_subnet(odd)).delete(stuck=True, ago=3 * HOUR)
        old = {"imageReference": {}, "nodeAgentSKUId": "batch.node.centos 7"} if odd else catalog.ALMA_8.configuration()
        azure.add_pool(f"old{name}", 0, virtualMachineConfiguration=old)
        spot = azure.add_pool(f"spot{name}", 0, spot=1, **size)
        queue_work(azure, spot.id)
        spot.nodes.all()[0].preempt()

    found = triage(several=True)

    rules = {"autoscale-failed": "formula", "resize-slow": "slow", "pool-stuck-deleting": "locked"}
    for rule, name in (rules | {"image-retiring": "old", "spot-preempted": "spot"}).items():
        assert folds(found, rule) == [f"{name}1 {name}2", f"{name}3"]


def test_faults_of_jobs_fold_by_what_they_share(azure, triage, later):
    for pool in ("p1", "p2"):
        azure.add_pool(pool, 2)
    for name, pool in (("1", "p1"), ("2", "p1"), ("3", "p2")):
        azure.add_job(f"lost{name}", pool)
        azure.add_tasks(f"lost{name}", 1, seconds=math.inf)
    triage()
    for name, pool in (("1", "p1"), ("2", "p1"), ("3", "p2")):
        azure.jobs[f"lost{name}"].tasks["t0"].node.remove(orphan_tasks=True)
        azure.add_job(f"ending{name}", pool, ago=DAY).terminate(stuck=True, ago=HOUR)
        azure.add_job(f"large{name}", pool)
        azure.add_tasks(f"large{name}", 1, requiredSlots=8)
        azure.add_pool(f"own{name}", 1)
        azure.add_job(f"prep{name}", f"own{name}", jobPreparationTask={"commandLine": pool}).fail_preparation(2)
        azure.add_tasks(f"prep{name}", 1)
    triage(several=True)
    later(16 * MINUTE)

    found = triage(several=True)

    rules = {"tasks-stuck": "lost", "job-stuck-terminating": "ending", "tasks-too-large": "large"}
    for rule, name in (rules | {"job-preparation-failed": "prep"}).items():
        assert folds(found, rule) == [f"{name}1 {name}2", f"{name}3"]


def test_failing_jobs_fold_by_their_error_line_and_never_by_an_exit_code_alone(azure, triage):
    azure.add_pool("p1", 2)
    lines = {"a": "Error: db-1 refused", "b": "Error: db-2 refused", "c": "Error: no input", "d": "", "e": ""}
    for name, stderr in lines.items():
        azure.add_job(name)
        azure.add_tasks(name, 5, state="completed", exit_code=1, stderr=stderr)

    assert folds(triage(several=True), "tasks-failing") == ["a b", "c", "d", "e"]


def test_a_fold_outlasts_its_leader_while_the_rest_are_tried_again(azure, triage, api_as, pages_as, later):
    azure.timings.resize = HOUR
    for name in "abc":
        azure.add_pool(name, 0, ago=HOUR).fail_resize("AllocationTimedout", dedicated=5, ago=HOUR)
    first = triage(several=True)[0]
    api_as("operator").post(f"/api/v1{first.get_absolute_url()}acknowledge/")
    api_as("operator").post(f"/api/v1{first.get_absolute_url()}silence/", {"minutes": 60})
    azure.pools["a"].remove()
    for name in "bc":
        azure.pools[name].resize(5, 0)

    heir, _ = found = triage(several=True)

    assert folds(found, "resize-failed") == ["b c"]
    assert (heir.pk, heir.acknowledged_by, heir.silenced, heir.fold_size) == (first.pk, "operator", True, "2 pools")
    assert heir.summary.startswith("Pool b ")
    assert "2 pools have this fault" in pages_as("viewer").get(first.get_absolute_url()).text
    gone = Incident.objects.get(subject="pools/a")
    assert (gone.state, gone.caused_by, gone.summary) == ("resolved", heir, first.summary)
    assert "2 pools still have this fault" in pages_as("viewer").get(gone.get_absolute_url()).text
    listed = api_as("viewer").get(f"/api/v1/incidents/?state=open&fold={first.fold}").json()["results"]
    assert {(each["subject"], each["fold"]) for each in listed} == {("pools/b", first.fold), ("pools/c", first.fold)}


def test_a_worse_member_takes_the_lead_without_the_silence(azure, triage, api_as):
    for name in "ab":
        azure.add_pool(name, 0).fail_resize("AllocationTimedout", dedicated=5)
    api_as("operator").post(f"/api/v1{triage(several=True)[0].get_absolute_url()}silence/", {"minutes": 60})
    queue_work(azure, "b")

    a, b = found = triage(several=True)

    assert folds(found, "resize-failed") == ["b a"]
    assert (a.severity, b.severity, b.silenced) == ("warning", "critical", False)


def test_neither_an_old_look_alike_nor_a_silence_meant_for_one_hides_a_new_fault(azure, triage, api_as, later):
    def fail(name):
        azure.add_pool(name, 0).fail_resize("AllocationTimedout", dedicated=5)
        return triage(several=True)

    api_as("operator").post(f"/api/v1{fail('a')[0].get_absolute_url()}silence/", {"minutes": 600})
    later(20 * MINUTE)
    assert not fail("b")[1].silenced
    later(20 * MINUTE)
    assert folds(fail("c"), "resize-failed") == ["b a c"]
    later(31 * MINUTE)
    assert folds(fail("d"), "resize-failed") == ["b a c", "d"]


def report(account, subjects):
    """A pass that finds these pools failing alike."""
    finding = Finding(severity=Severity.WARNING, summary="It failed.", advice="", signature=("alike",))
    context, findings = RuleContext(account), {("resize-failed", f"pools/p{number}"): finding for number in subjects}
    context.open_keys = set(findings)
    with CaptureQueriesContext(connection) as queries:
        reconcile(context, findings)
    return len(queries)


def test_a_fold_of_500_is_saved_in_bulk_and_a_new_leader_fills_no_timelines(account):
    # SQLite takes only about 40 incidents in a statement.
    assert report(account, range(500)) <= 25
    assert report(account, range(1, 500)) <= 13
    assert IncidentEntry.objects.filter(kind="changed").count() == 2


@pytest.mark.parametrize("size", [3, 500])
def test_pages_say_how_many_and_name_them_at_one_cost(account, pages_as, size, django_assert_max_num_queries):
    report(account, range(size))
    leader, client = Incident.objects.get(caused_by=None), pages_as("operator")
    client.get("/")

    with django_assert_max_num_queries(16):
        page = client.get(leader.get_absolute_url()).text

    assert f"{size} pools have this fault" in page
    assert all(f">p{number}</a>" in page for number in range(size))
    assert f"<b>{size} pools</b> have the same fault." in client.get("/").text
    assert f"Resize failed: {size} pools" in client.get("/incidents/").text
