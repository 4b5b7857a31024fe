"""Every action that a rule about jobs can offer, each with a fault that it cures. `test_job_remedies` presses them."""

import json
import math
from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

from dashboard.simulator import SUCCESS, catalog

HOUR, DAY = 3600, 86400
KINDS = ("fixed", "autoscale", "held", "spot")
JOB_RULES = (
    *("job-pool-missing", "tasks-too-large", "tasks-blocked", "job-preparation-failed", "tasks-stuck", "job-waiting"),
    *("job-scheduling-failed", "job-stuck-terminating", "schedule-missed", "jobs-leaked"),
)


class Press(NamedTuple):
    action: str
    kinds: tuple = KINDS
    # Takes the job, and returns what is typed into the dialog.
    typed: Callable = lambda job: {}


class Case(NamedTuple):
    name: str
    rule: str
    # Takes a job, which is alone on a pool of two nodes with its id.
    inject: Callable
    # Rounds of presses. Each is made on the incident as the last round left it.
    rounds: tuple
    kinds: tuple = ("fixed",)
    # How its tasks must have ended.
    results: frozenset = frozenset({"success"})
    # What is done, as the advice says, before the first press.
    first: Callable = lambda job: None


def formula(nodes):
    return f"$TargetDedicatedNodes = {nodes}; $NodeDeallocationOption = taskcompletion;"


def _queue(job, number=2, **props):
    return job.account.add_tasks(job.id, number, **{"seconds": 1, "ago": 2 * HOUR} | props)


def _without_nodes(job):
    if job.pool.props["enableAutoScale"]:
        job.pool.props["autoScaleFormula"] = formula(0)
    job.pool.target_dedicated = job.pool.target_spot = 0
    for node in job.pool.nodes.all():
        node.remove()
    _queue(job)


def _behind_another(job):
    job.account.add_job(f"ahead-of-{job.id}", job.id, ago=DAY)
    job.account.add_tasks(f"ahead-of-{job.id}", 2, state="running", seconds=math.inf, ago=3 * HOUR)
    _queue(job)


def _on_nodes(change):
    def inject(job):
        for node in job.pool.nodes.all():
            change(node)
        job.account.clock.advance(5)
        _queue(job)

    return inject


def _disabled_and_drained(job):
    with job.timeline.moment(3 * HOUR):
        job.move_to("disabled")
    _on_nodes(lambda node: node.set_scheduling(False))(job)


def _without_a_pool(job):
    job.pool.remove()
    job.account.add_pool(f"{job.id}-2", 1)
    _queue(job)


def _blocked(job):
    _queue(job, ids=["parent"], state="completed", exit_code=1, rerun=SUCCESS)
    _queue(job, dependsOn={"taskIds": ["parent"]})


def _three_nodes(job):
    _queue(job, 1, multiInstanceSettings={"numberOfInstances": 3, "coordinationCommandLine": "up"})


def _preparation(fault):
    def inject(job):
        fault(job)
        _queue(job, ago=HOUR)

    return inject


def _mend_preparation(job):
    job.preparation_failure, job.preparation_hangs = None, False


def _hang(job):
    def seconds(task):
        return 1 if task.history.requeues or task.history.reactivations else math.inf

    _queue(job, 8, prefix="frame-", state="completed", ago=3 * HOUR)
    return _queue(job, 1, prefix="frame-", state="running", seconds=seconds, ago=3 * HOUR)[0]


def _hang_in_a_job_that_would_end(job):
    job.props["onAllTasksComplete"] = "terminatejob"
    return _hang(job)


def _hang_beside_other_work(job):
    node = _hang_in_a_job_that_would_end(job).node
    job.account.add_job(f"beside-{job.id}", job.id)
    job.account.add_tasks(f"beside-{job.id}", state="running", seconds=math.inf, node=node)


def _retry(job):
    [task] = _queue(job, 1, exit_code=1, seconds=HOUR, constraints={"maxTaskRetryCount": -1}, ago=0)
    task.history = replace(task.history, retries=1600, last_retry=task.since)


def _new_pool(job):
    machine = {"virtualMachineConfiguration": catalog.UBUNTU.configuration()}
    return {"vmSize": "standard_d2s_v3", "targetDedicatedNodes": "1", "json": json.dumps(machine)}


def _rounds(*presses):
    return tuple((Press(press) if isinstance(press, str) else press,) for press in presses)


def _formula(nodes):
    return Press("pool.enableautoscale", ("autoscale",), lambda job: {"autoScaleFormula": formula(nodes)})


_RESIZE = Press("pool.resize", ("fixed", "spot"))
_MOVE = ("job.disable", Press("job.edit", typed=lambda job: {"poolInfo.poolId": f"{job.id}-2"}), "job.enable")
_COPY = Press("pool.clone", typed=lambda job: {"id": f"{job.id}-2", "taskSlotsPerNode": "2"})
_EITHER = ("autoscale", "spot")

CASES = (
    Case("a missing pool", "job-pool-missing", _without_a_pool, _rounds(Press("pool.create", typed=_new_pool))),
    Case("a move from a missing pool", "job-pool-missing", _without_a_pool, _rounds(*_MOVE)),
    Case("too many slots", "tasks-too-large", lambda job: _queue(job, requiredSlots=2), _rounds(_COPY, *_MOVE)),
    Case(
        "too many nodes",
        "tasks-too-large",
        _three_nodes,
        ((_RESIZE, Press("pool.hold", ("autoscale", "held"))),),
        KINDS,
    ),
    Case("too many for a formula", "tasks-too-large", _three_nodes, _rounds(_formula(3)), ("autoscale",)),
    Case("a failed parent", "tasks-blocked", _blocked, _rounds("task.rerun")),
    Case(
        "a failed preparation",
        "job-preparation-failed",
        _preparation(lambda job: job.fail_preparation(ago=2 * HOUR)),
        _rounds("node.reimage"),
        _EITHER,
        first=_mend_preparation,
    ),
    Case(
        "a hung preparation",
        "job-preparation-failed",
        _preparation(lambda job: job.hang_preparation(ago=2 * HOUR)),
        _rounds("node.reboot"),
        _EITHER,
        first=_mend_preparation,
    ),
    Case("a hung task", "tasks-stuck", _hang, _rounds("task.terminate", "task.rerun")),
    Case("the last task hangs", "tasks-stuck", _hang_in_a_job_that_would_end, _rounds("node.reboot"), _EITHER),
    Case("it hangs on a shared node", "tasks-stuck", _hang_beside_other_work, _rounds("job.disable", "job.enable")),
    Case("endless retries", "tasks-stuck", _retry, _rounds("task.terminate"), results={"failure"}),
    Case(
        "no nodes",
        "job-waiting",
        _without_nodes,
        ((Press("pool.resize", ("fixed",)), _formula(1), Press("pool.endhold", ("held",))),),
        ("fixed", "autoscale", "held"),
    ),
    Case(
        "a busy pool", "job-waiting", _behind_another, ((_RESIZE, _formula(3), Press("pool.hold", ("held",))),), KINDS
    ),
    Case("deallocated nodes", "job-waiting", _on_nodes(lambda node: node.deallocate()), _rounds("node.start"), _EITHER),
    Case("disabled and drained", "job-waiting", _disabled_and_drained, _rounds("job.enable", "node.undrain"), _EITHER),
    Case(
        "a scheduling error",
        "job-scheduling-failed",
        lambda job: job.fail_scheduling(),
        _rounds(Press("job.delete", typed=lambda job: {"confirmation": job.id})),
    ),
    Case(
        "a hung end", "job-stuck-terminating", lambda job: job.terminate(stuck=True, ago=HOUR), _rounds("job.terminate")
    ),
    Case(
        "a hung deletion",
        "job-stuck-terminating",
        lambda job: job.delete(stuck=True, ago=HOUR),
        _rounds(Press("job.delete", typed=lambda job: {"confirmation": job.id})),
    ),
)
# These are not about one job, so each has a test of its own.
ELSEWHERE = {("jobs-leaked", "job.retire"), ("schedule-missed", "job.retire")}
PRESSED = ELSEWHERE | {(case.rule, press.action) for case in CASES for presses in case.rounds for press in presses}
