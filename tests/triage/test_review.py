"""What holds across rules: folding, staleness, crashes, quiet and cost."""

import time
from dataclasses import replace

import pytest
import time_machine
from django.db import connection
from django.test.utils import CaptureQueriesContext

from dashboard import simulator
from dashboard.mirror.models import Poll
from dashboard.mirror.sync.foreground import sync_account
from dashboard.simulator.load import Load
from dashboard.simulator.scenarios.workloads import keep_busy, queue_formula, standard_pool
from dashboard.triage.collect import group_failures
from dashboard.triage.models import Evidence, FailureGroup, Incident
from dashboard.triage.retention import forget_the_old
from dashboard.triage.review import RulesCrashed, review
from dashboard.triage.rules import RULES
from tests.triage.conftest import DAY, HOUR, MINUTE, only


def roots(incidents):
    return [incident for incident in incidents if not incident.caused_by_id]


def test_one_quota_fault_with_30_waiting_jobs_has_one_root_from_start_to_end(azure, account, triage, later):
    account.quotas.create(source="typed", dedicated=8)
    azure.timings.resize = azure.timings.boot = MINUTE
    azure.add_pool("holder", 4)
    pool = azure.add_pool("p1", 0, ago=HOUR)
    pool.fail_resize("AccountCoreQuotaReached", dedicated=5, ago=HOUR / 2)
    for number in range(30):
        azure.add_job(f"j{number}", ago=HOUR)
        azure.add_tasks(f"j{number}", 2, ago=HOUR / 2, seconds=HOUR)

    found = triage(several=True)

    [root] = roots(found)
    assert (root.rule, root.severity, root.affected) == (
        "resize-failed",
        "critical",
        "Stops 60 queued tasks in 30 jobs",
    )
    assert sorted(each.rule for each in found if each.caused_by == root) == ["job-waiting"] * 30 + ["quota-near"]
    # While the nodes come and start, the jobs that still wait must not each become a fault of their own.
    account.quotas.all().delete()
    pool.resize(5, 0)
    for seconds, left in ((10, [root]), (70, []), (70, [])):
        later(seconds)
        assert roots(triage(several=True)) == left
    assert roots(Incident.objects.all()) == [root]


def test_jobs_waiting_on_one_empty_pool_share_a_root_which_stays_in_front(azure, triage):
    azure.add_pool("p1", 0, ago=HOUR)
    for name, tasks in (("a", 2), ("b", 3)):
        azure.add_job(name, ago=HOUR)
        azure.add_tasks(name, tasks, ago=HOUR)
    [root] = roots(triage(several=True))
    azure.add_tasks("a", 50)

    assert roots(triage(several=True)) == [root]
    assert root.subject == "jobs/b"


def test_a_change_of_severity_is_in_the_timeline_and_a_change_of_numbers_is_not(azure, triage):
    pool = azure.add_pool("p1", 0)
    pool.fail_resize("AllocationTimedout", dedicated=5)
    incident = only(triage(), "resize-failed")
    pool.fail_resize("AllocationTimedout", dedicated=6)
    assert "0 of 6 nodes" in triage()["resize-failed"].summary
    azure.add_job("j1")
    azure.add_tasks("j1", 1)
    triage()
    pool.remove()
    triage()

    entries = list(incident.entries.order_by("pk"))
    assert [entry.kind for entry in entries] == ["opened", "changed", "resolved"]
    assert entries[1].text.startswith("Went from warning to critical.")


def test_stale_data_neither_resolves_an_incident_nor_opens_one(azure, triage, later):
    azure.add_pool("p1", 0).fail_resize("AllocationTimedout", dedicated=5)
    azure.add_pool("empty", 0)
    azure.add_job("j1", "empty")
    azure.add_tasks("j1", 1)
    assert set(triage()) == {"resize-failed"}

    later(HOUR)

    assert set(triage(synced=False)) == {"resize-failed", "sync-failing"}


def test_a_pool_whose_nodes_cannot_be_listed_keeps_its_incident(azure, account, triage):
    azure.add_pool("p1", 2).nodes.all()[0].make_unusable("DiskFull")
    triage()
    account.pools.update(node_counts={"dedicated": {"idle": 2}})
    Poll.objects.filter(kind="nodes").update(error="Azure failed on its side.")

    assert set(triage(synced=False)) == {"nodes-unusable"}


def test_a_rule_that_crashes_resolves_nothing_and_stops_no_other(azure, account, triage, sync, monkeypatch):
    azure.add_pool("p1", 0).fail_resize("AllocationTimedout", dedicated=5)
    triage()
    monkeypatch.setitem(RULES, "resize-failed", replace(RULES["resize-failed"], check=lambda context, pool: 1 / 0))
    azure.add_pool("p2", 1, ago=DAY)
    sync()

    with pytest.raises(RulesCrashed, match="resize-failed"):
        review(account)

    assert set(account.incidents.filter(resolved_at=None).values_list("rule", flat=True)) == {
        "resize-failed",
        "pool-idle",
    }


def test_a_clock_that_runs_ahead_of_azures_does_not_age_a_young_wait(add_account, settings):
    azure = simulator.Account("behind", clock=simulator.Clock(-12 * MINUTE))
    azure.add_pool("p1", 0, ago=HOUR)
    azure.add_job("j1", ago=HOUR)
    azure.add_tasks("j1", 1, ago=5 * MINUTE)
    account = add_account(azure)
    assert sync_account(account, threads=1) == []

    review(account)

    assert not account.incidents.exists()


def test_a_healthy_empty_account_raises_nothing(triage):
    assert triage() == {}


@pytest.mark.embedded_only
def test_a_healthy_busy_account_raises_nothing_over_a_day(azure, account, triage, later):
    """Schedules feed a fixed pool and one that scales; some tasks fail, and jobs queue behind each other."""
    with azure.timeline.moment():
        fixed = standard_pool(azure, "fixed", "Fixed", "a", "Standard_D2s_v5", dedicated=2)
        keep_busy(azure, fixed, "load", "t", "run", "rows", Load("", 0.5, 0.9, task_seconds=400, failure_rate=0.02))
        formula = queue_formula("$TargetDedicatedNodes", 0, 4)
        scaled = standard_pool(azure, "scaled", "Scaled", "a", "Standard_D2s_v5", dedicated=3, autoScaleFormula=formula)
        keep_busy(azure, scaled, "scale", "t", "run", "rows", Load("", 0.2, 0.6, task_seconds=300, scales=True))
    later(25 * MINUTE)

    # Out of step with the schedules, so that every stage of their half hour is seen.
    for _ in range(DAY // (37 * MINUTE) + 1):
        later(37 * MINUTE)
        triage()

    assert list(Incident.objects.values_list("summary", flat=True)) == []
    assert FailureGroup.objects.exists()
    assert sum(account.jobs.values_list("succeeded_tasks", flat=True)) > 300


def test_a_pass_skips_jobs_that_have_not_moved_and_writes_nothing(add_account, settings):
    settings.CALLS_PER_MINUTE = 1_000_000
    azure = simulator.fleet(simulator.Size(pools=6, nodes=30, jobs=12, tasks=1500))
    azure.clock.freeze()
    account = add_account(azure)
    sync_account(account, threads=1)
    with time_machine.travel(time.time(), tick=False):
        group_failures(account)
        review(account)
        with CaptureQueriesContext(connection) as queries:
            group_failures(account)
            review(account)

    statements = [query["sql"] for query in queries]
    assert all(sql.startswith("SELECT") for sql in statements)
    # All that is left are the indexes of wide and of restarted tasks, and the last few tasks of each suspect node.
    screens = ('"required_slots" > 1', '"retry_count" >= 10')
    of_tasks = [sql for sql in statements if "mirror_task" in sql and not any(each in sql for each in screens)]
    assert [sql for sql in of_tasks if not ('"node_name" = ' in sql and " LIMIT " in sql)] == []
    assert len(statements) <= 30


def test_old_evidence_and_resolved_incidents_are_forgotten(azure, account, triage, later, settings):
    azure.add_pool("p1", 1).fail_resize("AllocationTimedout", dedicated=5)
    azure.add_pool("p2", 0).fail_resize("AllocationTimedout", dedicated=5)
    azure.add_job("j1")
    azure.add_tasks("j1", 1, state="completed", exit_code=1, stderr="private words")
    triage(several=True)
    azure.pools["p2"].remove()
    triage()
    forget_the_old(account)
    assert Incident.objects.count() == 2
    assert Evidence.objects.count() == 1

    later((max(settings.KEEP_EVIDENCE_DAYS, settings.KEEP_EVENTS_DAYS) + 1) * DAY)
    forget_the_old(account)

    assert Incident.objects.get().subject == "pools/p1"
    assert Evidence.objects.count() == 0
    assert (FailureGroup.objects.get().count, FailureGroup.objects.get().line) == (1, "")
