"""The checks that find why a job waits: on the job itself, then on its pool. Two have modules of their own."""

from dataclasses import dataclass
from datetime import datetime, timedelta

from django.db.models import Max, Min

from dashboard.base.times import latest_of, parse_time
from dashboard.base.words import count, listed
from dashboard.mirror.models import STARTING_NODE_STATES, USABLE_NODE_STATES, Job, Poll, Pool
from dashboard.triage.context import Key, RuleContext
from dashboard.triage.pool_faults import departure, formula_fault, resize_fault, shortfall, size_reached
from dashboard.triage.quota_faults import explained
from dashboard.triage.waiting.dependencies import dependencies_of, obstacle
from dashboard.triage.wording import agree, share, some

TIME_TO_MAKE_A_POOL = timedelta(minutes=15)
NOT_YET = "not checked yet"
# Nodes and tasks are read at different moments, so a slot can look free while it is not.
TIME_TO_TAKE_A_SLOT = timedelta(minutes=3)

# Fewer nodes out of service than this share are not why a queue is long.
NOTICEABLE = 0.1

# States; the reason; what is said of one such node and of several; the rule that tells more.
_OUT_OF_SERVICE = (
    (("starttaskfailed",), "start-task", "failed its start task", "failed their start task", "start-task-failed"),
    (("unusable", "unknown"), "unusable", "is unusable", "are unusable", "nodes-unusable"),
    (("preempted",), "preempted", "was preempted", "were preempted", "spot-preempted"),
    (("offline",), "drained", "is drained", "are drained", ""),
    (("deallocating", "deallocated"), "deallocated", "is deallocated", "are deallocated", ""),
    (("leavingpool",), "leaving", "is leaving it", "are leaving it", "resize-slow"),
    (STARTING_NODE_STATES, "starting", "is still starting", "are still starting", "nodes-stuck"),
)


@dataclass(frozen=True)
class Check:
    """One thing that was looked at."""

    topic: str
    # What was found, fit to follow "because".
    found: str
    # Names what is wrong. Empty if all is well.
    reason: str = ""
    # Whether that alone keeps the queue from moving, rather than slowing it.
    decisive: bool = False
    since: datetime | None = None
    # The incident that tells more, if it is open.
    incident: Key | None = None
    made: bool = True

    @property
    def verdict(self) -> str:
        return "unchecked" if not self.made else "cause" if self.decisive else "factor" if self.reason else "clear"


def job_state(job: Job) -> Check:
    if job.state == "active":
        return Check("Job", "it is active")
    reason, found = ("enabling", "still being enabled") if job.state == "enabling" else ("disabled", "disabled")
    return Check("Job", f"the job is {found}", reason, True, job.state_transition_time)


def pool_exists(context: RuleContext, job: Job) -> Check:
    pool, incident = context.pools.get(job.pool_key), ("job-pool-missing", job.subject)
    if pool and pool.state == "deleting":
        found = f"pool {pool.name} is being deleted"
        return Check("Pool", found, "pool-missing", True, pool.state_transition_time, incident)
    if pool:
        return Check("Pool", f"pool {pool.name} exists")
    # Absence counts only in a listing that began after the job named the pool.
    listing = context.listings.get(Poll.Kind.POOLS)
    listed_at = listing and not listing.error and not listing.warning and listing.synced_at
    named_at = parse_time(job.properties.get("lastModified")) or job.creation_time or job.changed_at
    own = "autoPoolSpecification" in job.properties.get("poolInfo", {})
    former = job.account.pools.filter(key=job.pool_key).aggregate(at=Max("gone_at"))["at"]
    if own and not former and (not job.pool_key or context.age(job.creation_time) < TIME_TO_MAKE_A_POOL):
        return Check("Pool", "Azure is still creating the job's own pool", "allocating", True, job.creation_time)
    if not listed_at or (listed_at + context.skew < named_at and listed_at < job.changed_at):
        return Check("Pool", f"pool {job.pool_name} has not been seen yet", made=False)
    found = f"pool {job.pool_name} {'was deleted' if former else 'does not exist'}"
    return Check("Pool", found, "pool-missing", True, former + context.skew if former else named_at, incident)


def dependencies_met(context: RuleContext, job: Job) -> Check:
    if not job.uses_task_dependencies:
        return Check("Dependencies", "the job uses none")
    found = dependencies_of(context, job)
    if found is None:
        return Check("Dependencies", NOT_YET, made=False)
    if what := obstacle(context, job, found):
        blocked = found.behind_failed or found.behind_missing
        who = agree(blocked, "it depends", "they depend")
        who = who if blocked >= job.queued_tasks else f"{blocked:,} of them {agree(blocked, 'depends', 'depend')}"
        since, incident = found.failed_since or found.missing_since, ("tasks-blocked", job.subject)
        return Check("Dependencies", f"{who} on {what}", "blocked", not found.ready, since, incident)
    if found.ready:
        ready = share(min(found.ready, job.queued_tasks), job.queued_tasks, "queued task")
        return Check("Dependencies", f"{ready} can start")
    parents = "have not been added yet" if found.missing else "have not finished"
    found_text = f"{agree(job.queued_tasks, 'it depends', 'they depend')} on tasks that {parents}"
    return Check("Dependencies", found_text, "dependencies", True, found.missing_since)


def parallel_limit(job: Job) -> Check:
    limit = job.properties.get("maxParallelTasks", -1)
    if not isinstance(limit, int) or limit < 1:
        return Check("Parallel limit", "the job has none")
    if job.running_tasks < limit:
        return Check("Parallel limit", f"{job.running_tasks:,} running, of at most {limit:,}")
    found = f"the job may run only {count(limit, 'task')} at once (maxParallelTasks), and has reached that"
    return Check("Parallel limit", found, "parallel-limit", True)


def nodes_able(context: RuleContext, pool: Pool) -> Check:
    total = sum(pool.node_states.values())
    if not total:
        found = "its nodes have not been read yet" if pool.current_nodes else "the pool has none"
        return Check("Nodes", found, made=False)
    counted = [(sum(pool.node_states.get(state, 0) for state in kind[0]), kind) for kind in _OUT_OF_SERVICE]
    number, (states, reason, one, many, rule) = max(counted, key=lambda entry: entry[0])
    found = f"{share(number, total, 'node')} of pool {pool.name} {agree(number, one, many)}"
    if not number or (number < NOTICEABLE * total and pool.usable_nodes):
        return Check("Nodes", f"{share(pool.usable_nodes, total, 'node')} can run tasks")
    since = None
    if not pool.usable_nodes:
        others = [f"{n:,} {agree(n, kind[2], kind[3])}" for n, kind in counted if n and kind[0] != states]
        if number != total:
            rest = listed(others) or f"the {agree(total - number, 'other', 'others')} cannot run tasks either"
            found += f", and {rest}"
        since = pool.nodes.living().filter(state__in=states).aggregate(at=Max("state_transition_time"))["at"]
    return Check("Nodes", found, reason, not pool.usable_nodes, since, (rule, pool.subject) if rule else None)


def pool_size(context: RuleContext, pool: Pool) -> Check:
    empty, since = not pool.current_nodes and not pool.node_states, pool.allocation_state_transition_time
    if pool.allocation_state != "steady" and (leaving := departure(context, pool)).waits_for_tasks:
        found = f"pool {pool.name} is shrinking, and cannot grow while {leaving.words}"
        return Check("Pool size", found, "leaving", not pool.usable_nodes, since, ("resize-slow", pool.subject))
    if pool.allocation_state != "steady" and (shortfall(pool) or empty):
        found = f"pool {pool.name} is still getting its nodes, with {size_reached(pool)} so far"
        return Check("Pool size", found, "allocating", empty, since, ("resize-slow", pool.subject))
    if (fault := resize_fault(pool)) and (shortfall(pool) or empty):
        size = f"stopped at {size_reached(pool)}" if shortfall(pool) else "could not get nodes"
        found = f"pool {pool.name} {size}: {explained(context, pool, fault)}"
        return Check("Pool size", found, "resize-failed", empty, since, ("resize-failed", pool.subject))
    if empty and not formula_fault(context, pool):
        why = "its autoscale formula asks for none" if pool.enable_auto_scale else "nobody has asked for any"
        why = f"has not been given the {pool.target_nodes:,} it wants" if pool.target_nodes else why
        return Check("Pool size", f"pool {pool.name} has no nodes, and {why}", "empty", True, since)
    if pool.current_nodes > pool.target_nodes:
        return Check("Pool size", f"it has {count(pool.current_nodes, 'node')}, and wants {pool.target_nodes:,}")
    return Check("Pool size", f"it has {size_reached(pool)}")


def autoscale(context: RuleContext, pool: Pool) -> Check:
    fault = formula_fault(context, pool)
    if fault is None:
        return Check("Autoscale", "the formula runs" if pool.enable_auto_scale else "it is off")
    found = f"pool {pool.name} is held at {count(pool.target_nodes, 'node')}, as its autoscale formula {fault.does}"
    return Check("Autoscale", found, "formula", not pool.current_nodes, incident=("autoscale-failed", pool.subject))


def free_slots(context: RuleContext, job: Job, pool: Pool) -> Check:
    if not pool.usable_nodes:
        return Check("Free slots", "there is no node to look at", made=False)
    most_free, needed = context.once(_most_free, pool), 1
    if most_free is None:
        return Check("Free slots", f"every working node of pool {pool.name} is being drained", "drained", True)
    idle = pool.node_states.get("idle", 0)
    if pool.task_slots_per_node > 1 or (idle and pool.properties.get("enableInterNodeCommunication")):
        queued = job.tasks.living().filter(state="active").order_by("key")
        sizes = queued.values_list("required_slots", "number_of_instances")[:100]
        needed, together = min(((slots, nodes or 1) for slots, nodes in sizes), default=(1, 1))
        if idle < together and together > 1:
            found = f"a task needs {together:,} idle nodes at once, and pool {pool.name} has {idle:,}"
            return Check("Free slots", found, "busy", True)
    if most_free >= needed:
        room = count(idle, "idle node") if idle else "free slots"
        # On a node that is in use, slots come and go with the tasks of every job.
        changes = (each.last_task_activity for each in (job, *(() if idle else context.jobs_on(pool))))
        if context.age(latest_of(changes)) < TIME_TO_TAKE_A_SLOT:
            found = f"Batch is still handing them out to the {room} of pool {pool.name}"
            return Check("Free slots", found, "moving", True)
        return Check("Free slots", f"pool {pool.name} has {room}")
    if most_free:
        found = (
            f"a task needs {needed} slots on one node, and no node of pool {pool.name} has more than {most_free} free"
        )
        return Check("Free slots", found, "busy", True)
    slots = pool.usable_nodes * pool.task_slots_per_node
    found = f"{share(slots, slots, 'slot')} of pool {pool.name} {agree(slots, 'is', 'are')} in use"
    return Check("Free slots", found + _users(context, job, pool), "busy", True)


def _most_free(context: RuleContext, pool: Pool) -> int | None:
    """Return the most slots that are free on any one node that takes tasks, or None if no node does."""
    if pool.node_states.get("idle"):
        return pool.task_slots_per_node
    nodes = pool.nodes.living().filter(state__in=USABLE_NODE_STATES).exclude(scheduling_state="disabled")
    if pool.task_slots_per_node == 1:
        return 0 if nodes.exists() else None
    fewest_used = nodes.aggregate(used=Min("running_task_slots_count"))["used"]
    return None if fewest_used is None else max(0, pool.task_slots_per_node - max(1, fewest_used))


def _users(context: RuleContext, job: Job, pool: Pool) -> str:
    others = [other for other in context.jobs_on(pool) if other.running_tasks and other.pk != job.pk]
    if not others:
        return " by the job's own tasks" if job.running_tasks else ""
    others.sort(key=lambda other: -other.running_tasks)
    names = [
        f"{other.name} ({other.running_tasks:,} running{', higher priority' * (other.priority > job.priority)})"
        for other in others
    ]
    own = f"this job ({job.running_tasks:,} running) and by " if job.running_tasks else ""
    return f" by {own}{agree(len(others), 'job', 'jobs')} {some(names)}"
