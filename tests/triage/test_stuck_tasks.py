"""Tasks that hang or loop, beside their healthy look-alikes, in one job each."""

import math
from dataclasses import replace

import pytest

from dashboard.simulator.engines import Nextflow, Step, Tes
from dashboard.triage.models import CommandKinds
from tests.triage.conftest import DAY, HOUR, MINUTE, labels

HANGS = {"state": "running", "seconds": math.inf, "ago": 3.1 * HOUR}


def stuck(triage):
    return {each.subject_name: each for each in triage(several=True) if each.rule == "tasks-stuck"}


def test_one_sync_tells_a_hang_from_work_that_is_long_by_nature(azure, triage, frozen):
    azure.add_pool("p1", 8, slots=4, ago=9 * DAY)

    def add(job, number=1, line="python poll.py", **how):
        if job not in azure.jobs:
            azure.add_job(job, ago=8 * DAY)
        ids = None if "prefix" in how else [azure.new_guid() for _ in range(number)]
        azure.add_tasks(job, number, ids=ids, commandLine=line, **{"state": "completed", "ago": 4 * HOUR} | how)

    for job in ("adfv2-first-load", "adfv2-hung-poll", "home-made-load", "other-files", "adfv2-next-load"):
        add(job, 520 if job == "adfv2-next-load" else 12, over=HOUR)
    add("adfv2-first-load", line="python load.py --key hunter2", **HANGS)
    add("home-made-load", line="python load.py", **HANGS)
    add("other-files", resourceFiles=[{"autoStorageContainerName": "adf", "blobPrefix": "load/"}], **HANGS)
    add("adfv2-hung-poll", line="python load.py", seconds=3 * HOUR, ago=DAY)
    add("adfv2-hung-poll", **HANGS)
    add("adfv2-next-load", seconds=3 * HOUR, ago=DAY)
    add("adfv2-next-load", **HANGS)
    for job, second in (("steps", {"prefix": "merge"}), ("graph", {"dependsOn": {"taskIds": ["t7"]}}), ("alike", {})):
        add(job, 8, prefix="t")
        add(job, **{"prefix": "t"} | HANGS | second, line="merge" if job == "steps" else "python poll.py")
    for number in range(6):
        azure.add_job(f"export-{number}", state="completed", ago=(7 - number) * DAY)
        add(f"export-{number}", prefix="export", ago=(6.9 - number) * DAY)
    azure.add_job("export-6", ago=3 * HOUR)
    add("export-6", prefix="export", **HANGS)

    found = stuck(triage)

    assert {name: each.severity for name, each in found.items()} == dict.fromkeys(
        ("adfv2-hung-poll", "alike", "export-6"), "warning"
    )
    assert found["alike"].summary == (
        "Task t8 of job alike is probably stuck: it has run for 3 h, while tasks like it take about 1 min."
    )
    assert "Data Factory sees a failure" in found["adfv2-hung-poll"].advice
    assert not any("Terminate" in label for label in labels(found["adfv2-hung-poll"]))
    assert "hunter2" not in str(list(CommandKinds.objects.values()))
    azure.record.clear()
    frozen(MINUTE)
    triage(synced=False, several=True)
    assert not azure.record.requests


def test_a_hang_is_judged_without_the_commands_if_azure_will_not_list_them(azure, sync, triage):
    azure.add_pool("p1", 1, ago=DAY)
    azure.add_job("j1", ago=DAY)
    azure.add_tasks("j1", 8, prefix="frame-", state="completed", ago=3 * HOUR)
    azure.add_tasks("j1", prefix="frame-", **HANGS)
    sync()
    azure.faults.error("InvalidQueryParameterValue", status=400, path="/tasks$", times=None)

    assert triage(synced=False)["tasks-stuck"].severity == "warning"


@pytest.mark.parametrize("known_from", ["rows that vanished", "nodes' reports"])
def test_a_hang_is_found_where_its_finished_siblings_are_deleted(azure, sync, triage, frozen, known_from):
    steps = [Step(str(number), "ALIGN", 90 if number else math.inf) for number in range(9)]
    runs = [engine(azure, steps, pool=azure.add_pool(pool, 9)) for engine, pool in ((Nextflow, "nf"), (Tes, "TES-a"))]
    frozen(MINUTE)
    if known_from == "rows that vanished":
        sync()
    else:
        # As if Azure's nodes went on reporting a task that has been deleted.
        for run in runs:
            run.task_read = lambda task: (task.remove(), setattr(task, "state", "completed"))
    frozen(40 * MINUTE)

    found = stuck(triage)

    assert [found[run.jobs[0].id].severity for run in runs] == ["warning", "notice"]


def test_a_task_that_keeps_starting_again_is_stuck_until_an_attempt_lasts(azure, triage, frozen):
    azure.add_pool("p1", 0, spot=8, ago=DAY)

    def add(job, ago, state="running", **history):
        azure.add_job(job, state="disabled" if job == "paused" else "active", ago=DAY)
        [task] = azure.add_tasks(job, state=state, seconds=DAY, ago=ago)
        task.definition.created -= 0 if job == "young" else 9 * HOUR
        task.history = replace(task.history, **history, last_retry=task.since, last_requeue=task.since)

    add("retried", 10, retries=1600)
    add("requeued", 10, requeues=40)
    add("a-few", 10, retries=3, requeues=3)
    add("young", 10, retries=12)
    add("got-through", 2 * HOUR, retries=1600)
    add("ended", 10, "completed", retries=1600)
    add("paused", 10, "active", retries=1600)

    assert {name: each.summary.partition(": ")[2] for name, each in stuck(triage).items()} == {
        "retried": "it has failed and been retried 1,600 times.",
        "requeued": "it has been interrupted and queued again 40 times.",
    }
