"""Each rule's fault, as something that can be done to any engine's run."""

import math
from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

from dashboard.quotas.limits import save_typed_quotas
from dashboard.simulator import Outcome, catalog
from dashboard.simulator.formats import DAY, HOUR

_NO_INDEX = Outcome(1, "[E::bwa_idx_load] fail to locate the index files\n")


class Fault(NamedTuple):
    name: str
    # The rule that should name it.
    rule: str
    # Takes the run and the Watch.
    inject: Callable
    # Other rules that may rightly speak of it.
    also: tuple = ()
    within: float = 1.5 * HOUR


def _working_nodes(run):
    return sorted(run.pool.nodes.all(), key=lambda node: not node.running)


def _open_jobs(run):
    return [job for job in run.jobs if job.state == "active"]


def _busiest_job(run):
    return max(_open_jobs(run), key=lambda job: job.tasks.running)


def _new_tasks(**props):
    return lambda run, watch: run.task_props.update(props)


def _change_queued(run, **script):
    for task in run.tasks:
        if task.state == "active":
            task.definition.script = replace(task.definition.script, **script)


def _lose_nodes(run):
    for node in run.pool.nodes.all():
        node.remove()


def unreachable(run, watch):
    watch.azure.faults.down = True


def quota(run, watch):
    _lose_nodes(run)
    run.pool.fail_resize("AccountCoreQuotaReached", lasting=True)


def slow_resize(run, watch):
    run.pool.stick_resize(run.pool.target_dedicated + 4, run.pool.target_spot)


def preemption(run, watch):
    pool = run.pool
    pool.autoscale.disable()
    pool.target_dedicated, pool.target_spot = 0, len(pool.nodes)
    for node in pool.nodes.all():
        node.dedicated = False
        node.preempt()


def stuck_deleting(run, watch):
    run.pool.delete(stuck=True)


def broken_formula(run, watch):
    run.pool.autoscale.enable("$TargetDedicatedNodes = $pendng;", "PT5M")


def rough_scale_in(run, watch):
    pool = run.pool
    pool.autoscale.enable("$TargetDedicatedNodes = 0; $TargetLowPriorityNodes = 0;", "PT5M")
    formula = f"$TargetDedicatedNodes = {len(pool.nodes)}; $TargetLowPriorityNodes = 0;"
    watch.azure.timeline.after(240, lambda: pool.autoscale.enable(formula, "PT5M"))


def failed_start_task(run, watch):
    run.pool.break_start_task(127, "./install-tools.sh: line 4: azcopy: command not found\n")


def hung_start_task(run, watch):
    run.pool.hang_start_task()


def ignored_start_task(run, watch):
    run.pool.props["startTask"]["waitForSuccess"] = False
    failed_start_task(run, watch)


def full_disks(run, watch):
    for node in _working_nodes(run)[:2]:
        node.make_unusable("DiskFull")


def retiring_image(run, watch):
    run.pool.configure({"virtualMachineConfiguration": catalog.ALMA_8.configuration()})


def missing_pool(run, watch):
    run.pool.remove()


def failed_preparation(run, watch):
    run.job_props["jobPreparationTask"] = {"id": "prepare", "commandLine": "/bin/sh -c 'exit 1'"}
    for job in _open_jobs(run):
        job.props |= run.job_props
        job.fail_preparation(1, "mount error(13): Permission denied\n")


def hung_preparation(run, watch):
    watch.azure.timings.prepare = 10 * DAY
    run.job_props["jobPreparationTask"] = {"id": "prepare", "commandLine": "./prepare.sh"}
    for job in _open_jobs(run):
        job.props |= run.job_props


def bad_nodes(number):
    def inject(run, watch):
        for node in run.pool.nodes.all()[:number]:
            node.fail_tasks(125, "docker: Error response from daemon: overlay2: input/output error\n")

    return inject


def failing_tasks(run, watch):
    run.outcome = lambda step: _NO_INDEX
    _change_queued(run, outcome=_NO_INDEX)


def hanging_tasks(run, watch):
    run.task_props.update(seconds=math.inf)
    _change_queued(run, seconds=math.inf)


def hung_task(run, watch):
    max((task for task in run.tasks if task.state == "running"), key=lambda task: task.started).hang()


def endless_retries(run, watch):
    run.outcome = lambda step: _NO_INDEX
    run.task_props.update(seconds=20, constraints={"maxTaskRetryCount": -1})


def no_nodes(run, watch):
    run.pool.autoscale.disable()
    run.pool.resize(0, 0)


def scheduling_error(run, watch):
    _busiest_job(run).fail_scheduling("InvalidAutoPoolSettings")


def stuck_terminating(run, watch):
    _busiest_job(run).terminate(stuck=True)


def abandoned(run, watch):
    run.crash()
    run.pool.autoscale.disable()
    for task in run.tasks:
        if task.state in ("active", "running"):
            task.finish(Outcome())


def near_quota(run, watch):
    save_typed_quotas(watch.account, {"pools": 1}, actor="admin")


FAULTS = (
    Fault("Azure cannot be reached", "sync-failing", unreachable),
    Fault("Core quota", "resize-failed", quota),
    Fault("A resize hangs", "resize-slow", slow_resize),
    Fault("All nodes preempted", "spot-preempted", preemption),
    Fault("The pool will not go", "pool-stuck-deleting", stuck_deleting, also=("job-pool-missing",)),
    Fault("A typo in the formula", "autoscale-failed", broken_formula),
    Fault("Scaling in requeues", "scale-in-requeues", rough_scale_in),
    Fault("The start task fails", "start-task-failed", failed_start_task),
    Fault("The start task hangs", "nodes-stuck", hung_start_task),
    Fault("It fails, and nodes do not wait for it", "start-task-failed", ignored_start_task),
    Fault("Two full disks", "nodes-unusable", full_disks),
    Fault("The image retires", "image-retiring", retiring_image),
    Fault("The pool is deleted", "job-pool-missing", missing_pool),
    Fault("Tasks need 64 slots", "tasks-too-large", _new_tasks(requiredSlots=64)),
    Fault("Tasks need 50 nodes", "tasks-too-large", _new_tasks(multiInstanceSettings={"numberOfInstances": 50})),
    Fault("Tasks need a task that is missing", "tasks-blocked", _new_tasks(dependsOn={"taskIds": ["prepare-index"]})),
    Fault("Preparation fails", "job-preparation-failed", failed_preparation),
    Fault("Preparation hangs", "job-preparation-failed", hung_preparation, within=3 * HOUR),
    Fault("One bad node", "node-failing-tasks", bad_nodes(1)),
    Fault("Two bad nodes", "node-failing-tasks", bad_nodes(2)),
    Fault("Every task fails", "tasks-failing", failing_tasks),
    Fault("A task hangs", "tasks-stuck", hung_task, within=8 * HOUR),
    Fault("Every task hangs", "tasks-stuck", hanging_tasks, within=8 * HOUR),
    Fault("Tasks are retried for ever", "tasks-stuck", endless_retries, also=("tasks-failing",)),
    Fault("The pool is shrunk to 0", "job-waiting", no_nodes),
    Fault("A scheduling error", "job-scheduling-failed", scheduling_error),
    Fault("A job will not end", "job-stuck-terminating", stuck_terminating),
    Fault("The client dies: its nodes", "pool-idle", abandoned, within=3 * HOUR),
    Fault("The client dies: its jobs", "jobs-leaked", abandoned, within=4 * DAY),
    Fault("The pool quota is reached", "quota-near", near_quota),
)
