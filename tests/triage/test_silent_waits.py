"""Waits that once raised nothing, waits with two reasons, and waits that are only work."""

import math

from dashboard.simulator import SUCCESS
from dashboard.simulator.engines import Nextflow, Step, Tes
from tests.triage.conftest import DAY, HOUR, MINUTE, labels

LINKED = {"enableInterNodeCommunication": True}


def of_rule(found, rule):
    return {each.subject_name: each for each in found if each.rule == rule}


def test_a_multi_node_task_is_told_what_its_pool_lacks(azure, triage, frozen):
    def add(name, nodes, ago=2 * HOUR, job=None, **pool):
        made = azure.add_pool(name, nodes, ago=DAY, **pool)
        azure.add_job(name, name, ago=DAY, **job or {})
        settings = {"numberOfInstances": 4, "coordinationCommandLine": "up"}
        return made, lambda **more: azure.add_tasks(name, seconds=DAY, multiInstanceSettings=settings, ago=ago, **more)

    per_task = {"autoScaleFormula": "$TargetDedicatedNodes = max(1, max($PendingTasks.GetSample(1)));", **LINKED}
    add("small", 2, **LINKED)[1]()
    add("unlinked", 4)[1]()
    add("slots", 4, slots=2, **LINKED)[1]()
    add("per-task", 1, **per_task)[1]()
    add("just-added", 1, ago=MINUTE, **per_task)[1]()
    add("just-made", 0, ago=MINUTE, **LINKED)[1]()
    pool, queue = add("growing", 2, ago=MINUTE, **LINKED)
    pool.stick_resize(4, 0)
    queue()
    _, queue = add("after-a-parent", 1, **per_task)
    azure.add_tasks("after-a-parent", ids=["mesh"], state="running", seconds=DAY)
    queue(dependsOn={"taskIds": ["mesh"]})
    _, queue = add("its-turn-will-come", 4, **LINKED)
    azure.add_job("ahead", "its-turn-will-come")
    azure.add_tasks("ahead", state="running", seconds=DAY)
    queue()

    found = triage(several=True)

    assert {name: each.summary.partition(", and ")[2] for name, each in of_rule(found, "tasks-too-large").items()} == {
        "small": "pool small has only 2.",
        "unlinked": "pool unlinked does not have inter-node communication.",
        "slots": "Batch runs such a task only with one slot per node, not 2.",
        "per-task": "the formula of pool per-task asks for only 1.",
    }
    queueing = of_rule(found, "job-waiting")["its-turn-will-come"]
    assert (queueing.severity, "needs 4 idle nodes at once" in queueing.summary) == ("notice", True)


def test_a_preparation_task_hangs_once_it_has_taken_far_longer_than_it_should(azure, triage, api_as, frozen):
    def add(name, ago, took=None, **task):
        _, second = azure.add_pool(name, 2, ago=DAY).nodes.all()
        job = azure.add_job(name, name, ago=DAY, jobPreparationTask={"commandLine": f"fetch {name}", **task})
        job.hang_preparation(ago=ago)
        if took:
            run = job.preparations[second].run
            run.ended, run.outcome = run.started + took, SUCCESS
        azure.add_tasks(name, 2 if name == "none-queued" else 5, seconds=DAY, ago=ago)

    add("everywhere", 2.1 * HOUR)
    add("none-queued", 2 * HOUR)
    add("on-one", 2.1 * HOUR, took=MINUTE)
    add("slow-on-all", 2 * HOUR, took=HOUR)
    add("young", 20 * MINUTE)
    add("a-service", 2 * HOUR, waitForSuccess=False)

    found = of_rule(triage(several=True), "job-preparation-failed")

    severities = {name: each.severity for name, each in found.items()}
    assert severities == {"everywhere": "critical", "none-queued": "critical", "on-one": "warning"}
    assert found["on-one"].summary == (
        "The preparation task of job on-one has been running for 2 h on 1 of the 2 nodes of pool on-one, "
        "and took at most 1 min on the others."
    )
    assert api_as("viewer").get("/api/v1/accounts/prod/jobs/everywhere/waiting/").json()["sentence"] == (
        "3 tasks are waiting because the job's preparation task has been running for up to 2 h on both nodes."
    )


def test_a_job_with_two_reasons_to_wait_gets_both(azure, triage, api_as, pages_as, frozen):
    def add(name, nodes=0, state="active", tasks=None, **pool):
        made = azure.add_pool(name, nodes, ago=DAY, **pool)
        azure.add_job(name, name, state=state, ago=DAY)
        azure.add_tasks(name, 3, ago=HOUR, **tasks or {})
        return made

    add("disabled", state="disabled")
    add("no-pool", state="disabled").remove()
    add("large", tasks={"requiredSlots": 2}).fail_resize("AccountCoreQuotaReached", dedicated=2, ago=HOUR)
    add("large-and-empty", tasks={"requiredSlots": 2})
    add("some-large")
    azure.add_tasks("some-large", requiredSlots=2, ago=HOUR)
    add("blocked", tasks={"dependsOn": {"taskIds": ["nowhere"]}})
    add("scales", state="disabled", autoScaleFormula="$TargetDedicatedNodes = max($PendingTasks.GetSample(1));")
    add("hung-start", 2, state="disabled").hang_start_task(ago=2 * HOUR)

    found = triage(several=True)

    api = api_as("viewer")
    said = {job.id: api.get(f"/api/v1/accounts/prod/jobs/{job.id}/waiting/").json() for job in azure.jobs.all()}
    assert {name: answer["reasons"] for name, answer in said.items()} == {
        "disabled": ["disabled", "empty"],
        "no-pool": ["disabled", "pool-missing"],
        "large": ["too-large", "resize-failed"],
        "large-and-empty": ["too-large", "empty"],
        "some-large": ["empty", "too-large"],
        "blocked": ["blocked", "empty"],
        "scales": ["disabled"],
        "hung-start": ["disabled", "starting"],
    }
    both = "because the job is disabled. Also, pool disabled has no nodes, and nobody has asked for any."
    assert said["disabled"]["sentence"].endswith(both)
    assert both in pages_as("viewer").get("/accounts/prod/jobs/disabled/").text
    assert of_rule(found, "job-waiting")["disabled"].summary.endswith(both)
    assert "Also, pool large stopped at 0 of 2 nodes" in of_rule(found, "tasks-too-large")["large"].summary
    assert labels(of_rule(found, "job-waiting")["large-and-empty"]) == ["See the pool"]
    assert "Also, pool blocked has no nodes" in of_rule(found, "tasks-blocked")["blocked"].summary


def test_a_step_behind_its_siblings_and_a_pool_that_starts_from_zero_raise_nothing(azure, triage, frozen):
    azure.timings.resize, azure.timings.boot = 8 * MINUTE, 8 * MINUTE
    steps = [Step("a", "ALIGN", DAY), Step("b", "SORT", MINUTE)]
    Nextflow(azure, steps, pool=azure.add_pool("nf", 1))
    run = Tes(azure, [Step("a", "ALIGN", HOUR, delay=17 * MINUTE)])
    for minutes in (17.5, 10, 6, 40):
        frozen(minutes * MINUTE)
        assert triage() == {}
    assert run.tasks[0].state == "running"


def test_the_clock_starts_again_when_a_task_is_requeued_or_has_run_and_been_deleted(azure, triage, frozen):
    running = {}
    for name in ("requeued", "deleted", "added-to"):
        azure.add_pool(name, int(name != "added-to"), ago=DAY)
        azure.add_job(name, name, ago=DAY)
        running[name] = azure.add_tasks(name, 3, seconds=math.inf, ago=HOUR)[0]
    triage(several=True)
    for name in ("requeued", "deleted"):
        running[name].node.set_scheduling(False)
    running["requeued"].requeue()
    running["deleted"].finish(SUCCESS)
    running["deleted"].remove()
    azure.add_tasks("added-to")
    frozen(MINUTE)

    assert of_rule(triage(several=True), "job-waiting").keys() == {"added-to"}
    frozen(16 * MINUTE)
    assert of_rule(triage(several=True), "job-waiting").keys() == running.keys()
