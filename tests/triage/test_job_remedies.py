"""Presses what the rules about jobs offer, on fixed, autoscale, held and Spot pools where that matters."""

import math
import re
from datetime import timedelta
from pathlib import Path

import pytest
from django.utils import timezone

from dashboard.actions.catalog import ACTIONS
from dashboard.actions.models import Hold
from dashboard.base.crypto import encrypt
from dashboard.mirror.models import Node
from dashboard.simulator.engines import Nextflow, Step
from dashboard.triage import rules
from dashboard.triage.models import Incident
from tests.triage.conftest import DAY, HOUR, MINUTE, labels
from tests.triage.job_remedies import CASES, JOB_RULES, PRESSED, formula

pytestmark = pytest.mark.embedded_only


def add_job(azure, case, kind):
    name = f"{case.name.replace(' ', '-')}-{kind}"
    scaling = {"autoScaleFormula": formula(2)} if kind == "autoscale" else {}
    sizes = (0, 2) if kind == "spot" else (2, 0)
    azure.add_pool(name, *sizes, enableInterNodeCommunication=True, ago=DAY / 2, **scaling)
    job = azure.add_job(name, name, ago=DAY / 2)
    case.inject(job)
    return job


@pytest.mark.parametrize("in_steps", [False, True])
def test_what_is_offered_ends_each_fault_and_harms_nothing(in_steps, azure, account, sync, triage, press, later):
    """The cases stand side by side in one account, so that they share its syncs."""
    azure.quotas.dedicated_cores = azure.quotas.spot_cores = 1000
    cases = [case for case in CASES if (len(case.rounds) > 1) == in_steps]
    jobs = {add_job(azure, case, kind): (case, kind) for case in cases for kind in case.kinds}
    others = [task for job in azure.jobs.all() if job not in jobs for task in job.tasks.all()]
    sync()
    saved, until = encrypt({"autoScaleFormula": formula(1)}), timezone.now() + timedelta(hours=4)
    for pool in account.pools.filter(key__endswith="-held"):
        Hold.objects.create(pool=pool, encrypted_autoscale=saved, until=until)

    for number in range(max(len(case.rounds) for case in cases)):
        triage(synced=False, several=True)
        for job, (case, kind) in jobs.items():
            for chosen in (each for presses in case.rounds[number:][:1] for each in presses if kind in each.kinds):
                case.first(job)
                incident = Incident.objects.filter(rule=case.rule, subject=f"jobs/{job.id}").first()
                offered = {remedy.action: remedy.label for remedy in incident.remedies} if incident else {}
                assert chosen.action in offered, job.id
                press(incident, offered[chosen.action], wait=False, **chosen.typed(job))
        press.finish()
    azure.clock.advance(30)

    assert not [each.summary for each in triage(several=True) if each.rule in JOB_RULES]
    assert not account.operations.exclude(state="succeeded").values_list("subject", "message")
    assert not [job.id for job, (case, _) in jobs.items() if {task.result for task in job.tasks.all()} - case.results]
    assert all(task.state == "running" and not task.history.requeues for task in others)
    assert not any(pool.target_dedicated for pool in azure.pools.all() if pool.id.endswith("-spot"))


def test_an_engines_hung_task_is_started_again_without_its_run_noticing(azure, sync, triage, press, frozen):
    run = Nextflow(
        azure, [Step(str(n), "ALIGN", 20) for n in range(9)], pool=azure.add_pool("nf", 9), stops_on_failure=True
    )
    frozen(1)
    sync()
    run.tasks[0].hang()
    frozen(40 * MINUTE)

    press(triage()["tasks-stuck"], "Reboot 1 node")
    azure.clock.advance(MINUTE)

    assert run.results == {"success": 9}
    assert run.finished_at
    assert not run.broken


def test_an_engines_lost_task_is_terminated_for_the_engine_to_submit_again(azure, triage, press, frozen):
    run = Nextflow(azure, [Step("a", "ALIGN", HOUR)], pool=azure.add_pool("nf", 2), retries=1)
    azure.clock.advance(1)
    triage()
    run.tasks[0].node.remove(orphan_tasks=True)
    triage()
    frozen(16 * MINUTE)
    incident = triage()["tasks-stuck"]

    assert labels(incident) == ["Terminate 1 task"]
    press(incident, "Terminate 1 task")
    azure.clock.advance(HOUR + MINUTE)
    assert run.results == {"failure": 1, "success": 1}


def test_a_node_that_runs_other_work_is_not_offered_for_a_reboot(azure, triage):
    spare, shared = azure.add_pool("p1", 2, slots=2, ago=DAY).nodes.all()
    azure.add_job("other")
    azure.add_tasks("other", state="running", seconds=math.inf, node=shared)
    azure.add_job("j1", ago=DAY).hang_preparation(ago=HOUR)
    azure.add_tasks("j1", 9, ago=HOUR)

    [node] = triage()["job-preparation-failed"].remedies[1].targets

    assert Node.objects.get(pk=node).name == spare.id


def test_ending_the_idle_job_of_a_late_schedule_starts_its_next(azure, triage, press, frozen):
    azure.add_schedule("nightly", every=HOUR)
    frozen(HOUR + 20 * MINUTE)

    press(triage()["schedule-missed"], "Terminate that job")

    assert triage() == {}
    assert azure.jobs["nightly:job-2"].state == "active"


def test_every_action_that_these_rules_name_is_pressed():
    """`check_remedies` catches one that any test's incident offers. This catches one that none does."""
    modules = {rules.RULES[name].check.__module__.rpartition(".")[2] for name in JOB_RULES} | {"task_remedies"}
    source = "".join((Path(rules.__file__).parent / f"{module}.py").read_text() for module in modules)

    assert set(re.findall(r'"(\w+\.\w+)"', source)) & ACTIONS.keys() <= {action for _, action in PRESSED}
