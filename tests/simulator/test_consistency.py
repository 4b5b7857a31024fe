"""Whatever is done to an account, in whatever order, its books still add up."""

import random
from collections import Counter

import pytest

from dashboard.simulator.catalog import UBUNTU

MACHINE = {"vmSize": "standard_d2s_v3", "virtualMachineConfiguration": UBUNTU.configuration(), "taskSlotsPerNode": 2}


def random_write(chance, sim):
    pool, job, schedule = (f"{kind}{chance.randint(1, 2)}" for kind in "pjs")
    node = chance.choice(list(sim.pools[pool].nodes) or ["none"]) if pool in sim.pools else "none"
    task, option = f"t{chance.randrange(8)}", chance.choice(["requeue", "terminate", "taskcompletion"])
    specification = {"poolInfo": {"poolId": pool}} | chance.choice(
        [
            {},
            {
                "jobPreparationTask": {"commandLine": f"exit {chance.randint(0, 1)}"},
                "jobReleaseTask": {"commandLine": "x"},
            },
            {"jobManagerTask": {"id": "t0", "commandLine": "sleep 20"}},
            {"onTaskFailure": "performExitOptionsJobAction", "constraints": {"maxTaskRetryCount": 1}},
        ]
    )
    work = {"id": task, "commandLine": f"sleep {chance.randint(1, 40)}; exit {chance.randint(0, 1)}"} | chance.choice(
        [{}, {"requiredSlots": 2}, {"multiInstanceSettings": {"numberOfInstances": 2, "coordinationCommandLine": "x"}}]
    )
    linked = {"enableInterNodeCommunication": True}
    on_node, on_task = f"/pools/{pool}/nodes/{node}", f"/jobs/{job}/tasks/{task}"
    return chance.choice(
        [
            *[("POST", f"/jobs/{job}/tasks", work)] * 12,
            *[("POST", "/jobs", {"id": job, **specification})] * 2,
            *[("POST", "/pools", {"id": pool, "targetDedicatedNodes": 3, **MACHINE, **linked})] * 2,
            (
                "POST",
                "/jobschedules",
                {"id": schedule, "schedule": {"recurrenceInterval": "PT1M"}, "jobSpecification": specification},
            ),
            (
                "POST",
                f"/pools/{pool}/resize",
                {"targetDedicatedNodes": chance.randint(0, 4), "nodeDeallocationOption": option},
            ),
            ("POST", f"/pools/{pool}/removenodes", {"nodeList": [node], "nodeDeallocationOption": option}),
            ("POST", f"/pools/{pool}/stopresize"),
            ("POST", f"{on_node}/reboot", {"nodeRebootOption": option}),
            ("POST", f"{on_node}/disablescheduling", {"nodeDisableSchedulingOption": option}),
            ("POST", f"/jobs/{job}/disable", {"disableTasks": chance.choice(["requeue", "terminate", "wait"])}),
            ("PATCH", f"/jobs/{job}", {"poolInfo": {"poolId": pool}}),
            *(("POST", f"{on_node}/{verb}") for verb in ("reimage", "deallocate", "start", "enablescheduling")),
            *(("POST", f"/jobs/{job}/{verb}") for verb in ("enable", "terminate")),
            *(("POST", f"{on_task}/{verb}") for verb in ("terminate", "reactivate")),
            *(("POST", f"/jobschedules/{schedule}/{verb}") for verb in ("disable", "enable", "terminate")),
            *(("DELETE", path) for path in (f"/pools/{pool}", f"/jobs/{job}", on_task, f"/jobschedules/{schedule}")),
        ]
    )


@pytest.mark.parametrize("seed", range(2))
def test_random_writes_keep_nodes_and_tasks_in_agreement(sim, service, seed):
    chance = random.Random(seed)
    for _ in range(400):
        assert service(*random_write(chance, sim)).status_code < 500
        sim.clock.advance(chance.choice([0, 0, 0.5, 3]))
        placed = set()
        for pool in sim.pools.all():
            for node in pool.nodes.all():
                assert node.used_slots == sum(task.props["requiredSlots"] for task in node.running) <= pool.slots
                placed.update(node.running)
        tasks = [task for job in sim.jobs.all() for task in job.tasks.all()]
        assert placed == {task for task in tasks if task.state in ("preparing", "running")}
        for job in sim.jobs.all():
            listed = Counter(label for task in job.tasks.all() for label in (task.state, task.result) if label)
            assert listed == +job.tasks.counts
    assert len(sim.record.writes()) > 50
