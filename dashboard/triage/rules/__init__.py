"""Every incident rule, in the order in which they run."""

from typing import Any

from dashboard.accounts.models import Account
from dashboard.history.models import Budget
from dashboard.mirror.models import Job, Node, Poll, Pool, Schedule
from dashboard.triage.bad_nodes.judge import NODE_RULE, suspects
from dashboard.triage.context import RuleContext
from dashboard.triage.rule import Rule, Subjects
from dashboard.triage.rules import (
    autoscale,
    broken_nodes,
    budgets,
    failed_resizes,
    failing,
    failing_nodes,
    housekeeping,
    idle_pools,
    job_ends,
    leaked_jobs,
    preparation,
    resizing,
    runs,
    stuck_tasks,
    sync,
    unrunnable,
    waiting,
)
from dashboard.workloads.models import Workload

_POOLS, _JOBS = Poll.Kind.POOLS, Poll.Kind.JOBS

ACCOUNT = Subjects[Account](lambda context: [context.account], (_POOLS, _JOBS))
POOLS = Subjects[Pool](lambda context: context.living_pools, (_POOLS,))
ALL_POOLS = Subjects[Pool](lambda context: context.pools.values(), (_POOLS,))
POOLS_BY_NODES = Subjects(POOLS.rows, (_POOLS,), RuleContext.nodes_known)
SUSPECT_NODES = Subjects[Node](suspects, (_POOLS, _JOBS), lambda context, node: context.nodes_known(node.pool))
JOBS = Subjects[Job](lambda context: context.jobs, (_JOBS,))
JOBS_BY_TASKS = Subjects[Job](lambda context: context.unfinished_jobs, (_POOLS, _JOBS), RuleContext.tasks_known)
ALL_JOBS_BY_TASKS = Subjects[Job](
    lambda context: [*context.jobs, *context.deleted_jobs], (_JOBS,), RuleContext.tasks_known
)
SCHEDULES = Subjects[Schedule](lambda context: context.account.schedules.living(), (Poll.Kind.SCHEDULES, _JOBS))
WORKLOADS = Subjects[Workload](lambda context: context.once(runs.workloads), (_POOLS, _JOBS, Poll.Kind.SCHEDULES))
BUDGETS = Subjects[Budget](budgets.budgets, ())

# Causes come before their symptoms.
_IN_ORDER: list[Rule[Any]] = [
    Rule("sync-failing", "Account cannot be read", Subjects(ACCOUNT.rows, ()), sync.sync_failing),
    Rule("resize-failed", "Resize failed", POOLS, failed_resizes.resize_failed),
    Rule("resize-slow", "Resize is slow", POOLS, resizing.resize_slow),
    Rule("spot-preempted", "Spot nodes preempted", POOLS_BY_NODES, resizing.spot_preempted),
    Rule("pool-stuck-deleting", "Pool stuck deleting", ALL_POOLS, resizing.stuck_deleting),
    Rule("autoscale-failed", "Autoscale failed", POOLS, autoscale.autoscale_failed),
    Rule("scale-in-requeues", "Scaling in interrupts tasks", POOLS, autoscale.scale_in_requeues),
    Rule("start-task-failed", "Start task failed", POOLS_BY_NODES, broken_nodes.start_task_failed),
    Rule("nodes-stuck", "Nodes do not finish starting", POOLS_BY_NODES, broken_nodes.nodes_stuck),
    Rule("nodes-unusable", "Unusable nodes", POOLS_BY_NODES, broken_nodes.nodes_unusable),
    Rule("image-retiring", "Image retiring", POOLS, housekeeping.image_retiring),
    Rule("job-pool-missing", "Pool is missing", JOBS_BY_TASKS, unrunnable.pool_missing),
    Rule("tasks-too-large", "Tasks too large", JOBS_BY_TASKS, unrunnable.tasks_too_large),
    Rule("tasks-blocked", "Tasks blocked", JOBS_BY_TASKS, unrunnable.tasks_blocked),
    Rule("job-preparation-failed", "Preparation fails or hangs", JOBS_BY_TASKS, preparation.preparation_failed),
    Rule(NODE_RULE, "Node fails its tasks", SUSPECT_NODES, failing_nodes.node_failing_tasks),
    Rule("tasks-failing", "Tasks failing", ALL_JOBS_BY_TASKS, failing.tasks_failing),
    Rule("tasks-stuck", "Tasks probably stuck", JOBS_BY_TASKS, stuck_tasks.tasks_stuck),
    Rule("job-waiting", "Job is waiting", JOBS_BY_TASKS, waiting.job_waiting),
    Rule("job-scheduling-failed", "Job could not be scheduled", JOBS, job_ends.scheduling_failed),
    Rule("job-stuck-terminating", "Job will not end", JOBS, job_ends.stuck_terminating),
    Rule("schedule-missed", "Schedule is late", SCHEDULES, job_ends.schedule_missed),
    Rule("pool-idle", "Pool is idle", POOLS_BY_NODES, idle_pools.pool_idle),
    Rule("jobs-leaked", "Jobs left open", ACCOUNT, leaked_jobs.jobs_leaked),
    Rule("quota-near", "Quota nearly used", ACCOUNT, housekeeping.quota_near),
    Rule(runs.MISSED, "Run did not start", WORKLOADS, runs.run_missed),
    Rule(runs.LATE, "Run is late", WORKLOADS, runs.run_late),
    Rule(runs.FAILED, "Run failed", WORKLOADS, runs.run_failed),
    Rule(budgets.RULE, "Over budget", BUDGETS, budgets.over_budget),
]
RULES = {rule.name: rule for rule in _IN_ORDER}
