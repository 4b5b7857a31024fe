"""Presses what the rules about pools offer, on fixed, autoscale, held and Spot pools side by side.

To save time some cases take only one kind, unless EVERY_POOL_KIND is set.
"""

import os
from datetime import timedelta

import pytest
from django.utils import timezone

from dashboard.actions.holds import end_holds
from dashboard.actions.models import Hold
from dashboard.base.crypto import encrypt
from dashboard.mirror.models import Pool
from dashboard.triage.rules import ALL_POOLS, POOLS, POOLS_BY_NODES, RULES
from tests.triage.conftest import DAY, HOUR, MINUTE, labels
from tests.triage.pool_remedies import CASES, POOL_RULES, formula_for

pytestmark = pytest.mark.embedded_only

AFTER_THE_HOLD = formula_for(0, 0)


def narrowed(case):
    return case._replace(kinds=(case.usually,)) if case.usually and not os.environ.get("EVERY_POOL_KIND") else case


def add_pools(azure, case):
    for kind in case.kinds:
        sizes = (0, 2) if kind == "spot" else (2, 1) if case.rule == "scale-in-requeues" else (1, 1)
        formula = {"autoScaleFormula": formula_for(*sizes)} if kind == "autoscale" else {}
        pool = azure.add_pool(kind, *sizes, startTask={"commandLine": f"setup-{kind}"}, ago=3 * HOUR, **formula)
        if case.busy:
            azure.add_job(f"on-{kind}", kind)
            azure.add_tasks(f"on-{kind}", case.busy, state="running", seconds=case.seconds, node=pool.nodes.all()[0])
    return [azure.pools[kind] for kind in case.kinds]


def hold(pool):
    targets = {"targetDedicatedNodes": pool.target_dedicated, "targetLowPriorityNodes": pool.target_spot}
    saved, until = encrypt({"autoScaleFormula": AFTER_THE_HOLD}), timezone.now() + timedelta(hours=4)
    Hold.objects.create(pool=Pool.objects.get(key=pool.id), encrypted_autoscale=saved, until=until, targets=targets)


@pytest.mark.parametrize("case", [narrowed(case) for case in CASES], ids=lambda case: case.name)
def test_what_is_offered_ends_the_fault_and_harms_nothing(case, azure, account, sync, triage, press, carry_out, frozen):
    def incidents():
        azure.clock.advance(5)
        return {each.subject_name: each for each in triage(several=True) if each.rule == case.rule}

    azure.add_application("tools")
    # Each step of an operation then takes one sync.
    azure.timings.resize = azure.timings.reboot = azure.timings.boot = azure.timings.start_task = 0.5
    pools = add_pools(azure, case)
    tasks = [task for job in azure.jobs.all() for task in job.tasks.all()]
    for pool in pools:
        case.inject(pool)
    if "held" in case.kinds or case.meanwhile:
        sync()
    if "held" in case.kinds:
        hold(azure.pools["held"])
    if case.meanwhile:
        frozen(MINUTE)
        case.meanwhile(azure)
    spot_targets = {pool: pool.target_spot for pool in pools}

    for presses in case.rounds:
        found = incidents()
        assert found.keys() == set(case.kinds)
        for each in presses:
            for pool in (pool for pool in pools if pool.id in each.kinds):
                [label] = [offer.label for offer in found[pool.id].remedies if offer.label.startswith(each.label)]
                press(found[pool.id], label, wait=False, **each.typed(pool))
                if each.changes_spot and (pool.id == "spot" or case.rule != "resize-failed"):
                    del spot_targets[pool]
        press.finish()
        for each in presses:
            for pool in pools:
                each.then(pool)

    assert incidents() == {}
    failed = account.operations.exclude(state="succeeded").values_list("action", "message")
    # The one remedy that is offered on the chance that it helps.
    assert [each for each in failed if not (each[0] == "node.reboot" and case.rounds[-1][0].label == "Replace")] == []
    assert [
        (task.history.requeues, task.result) for task in tasks if task.history.requeues or task.result == "failure"
    ] == []
    assert {pool: pool.target_spot for pool in spot_targets if pool.id in azure.pools} == {
        pool: target for pool, target in spot_targets.items() if pool.id in azure.pools
    }
    if Hold.objects.filter(pool__gone_at=None).update(until=timezone.now()):
        end_holds(account)
        carry_out()
    for pool in azure.pools.all():
        assert pool.props["enableAutoScale"] or not pool.id.startswith(("held", "autoscale"))
    if "held" in azure.pools:
        assert azure.pools["held"].props["autoScaleFormula"] == AFTER_THE_HOLD


def test_every_rule_about_pools_is_held_to_this():
    of_pools = {name for name, rule in RULES.items() if rule.subjects in (POOLS, POOLS_BY_NODES, ALL_POOLS)}
    assert of_pools == set(POOL_RULES) - {"quota-near"}


def test_an_idle_holder_gives_up_only_the_nodes_that_are_wanted(azure, triage, press, frozen):
    azure.quotas.dedicated_cores = 8
    holder, pool = azure.add_pool("holder", 4, spot=2), azure.add_pool("p1", 0)
    pool.resize(4, 0)
    frozen(MINUTE)

    press(triage()["resize-failed"], "Shrink holder")
    assert press(triage()["resize-failed"], "Resize it now").state == "succeeded"

    assert triage() == {}
    assert (holder.target_dedicated, holder.target_spot, pool.current_dedicated) == (0, 2, 4)


def test_a_pool_that_scales_with_its_work_runs_the_next_task(azure, triage, press, frozen):
    pool = azure.add_pool("p1", 1, spot=1, ago=3 * HOUR)
    azure.add_job("adfv2-p1", ago=3 * HOUR)
    press(triage()["pool-idle"], "Scale it with its work")
    frozen(10 * MINUTE)
    assert not azure.pools["p1"].nodes

    azure.add_tasks("adfv2-p1", 5, seconds=HOUR)
    frozen(10 * MINUTE)

    assert azure.jobs["adfv2-p1"].tasks.running == 2
    assert (pool.current_dedicated, pool.current_spot) == (1, 1)


def test_terminating_leaked_jobs_frees_their_quota(azure, account, triage, press, frozen):
    account.quotas.create(source="typed", jobs=2)
    azure.add_pool("p1", 0, ago=60 * DAY)
    for name in "ab":
        azure.add_job(name, ago=60 * DAY)
        azure.add_tasks(name, 1, state="completed", ago=60 * DAY - HOUR)
    incident = triage()["quota-near"]

    press(incident, labels(incident)[0])
    frozen(5)

    assert triage() == {}
