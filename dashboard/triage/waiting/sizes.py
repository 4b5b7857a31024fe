"""The checks of whether a job's queued tasks fit its pool: in slots on one node, and in nodes."""

from datetime import datetime, timedelta

import msgspec
from django.db.models import Count, Exists, Max, Min, OuterRef, Q

from dashboard.base.times import latest_of
from dashboard.base.words import count
from dashboard.mirror.models import MULTI_NODE, Job, Pool, Task
from dashboard.triage.context import RuleContext
from dashboard.triage.pool_faults import evaluation_interval, formula_fault
from dashboard.triage.waiting.checks import NOT_YET, Check
from dashboard.triage.wording import agree

# How long a pool gets to be asked for the nodes that a task needs, and one that keeps changing size.
TIME_TO_GROW, TIME_TO_SETTLE = timedelta(minutes=15), timedelta(hours=1)

# Each is the condition of a partial index.
_WIDE = {"required_slots": Q(required_slots__gt=1), "number_of_instances": MULTI_NODE}


class Oversized(msgspec.Struct):
    """Queued tasks that need more slots, or nodes, than there are."""

    number: int = 0
    least: int = 0
    most: int = 0
    since: datetime | None = None

    @property
    def amount(self) -> str:
        return f"{self.least}{f' to {self.most}' * (self.most != self.least)}"


class Misfit(msgspec.Struct):
    tasks: Oversized
    # What the pool lacks: slots, communication, single-slot or nodes.
    kind: str
    # Such as "4 slots", and "a node of pool p1 has only 2".
    needs: str
    but: str


def beyond_slots(job: Job, slots_per_node: int) -> Oversized:
    return _beyond(job, "required_slots", slots_per_node)


def beyond_nodes(job: Job, nodes: int) -> Oversized:
    return _beyond(job, "number_of_instances", nodes)


def _beyond(job: Job, column: str, limit: int) -> Oversized:
    tasks = job.tasks.filter(_WIDE[column]).living().filter(state="active", **{f"{column}__gt": limit})
    found = tasks.aggregate(number=Count("pk"), least=Min(column), most=Max(column), since=Min("creation_time"))
    return Oversized(**found) if found["number"] else Oversized()


def _wide_jobs(context: RuleContext) -> dict[int, tuple[bool, bool]]:
    """Find whether jobs have queued tasks that need several slots, and several nodes."""
    jobs = context.account.jobs.living().filter(active_tasks__gt=0).exclude(state="completed")
    jobs = jobs.filter(pk=context.around.pk) if context.around else jobs
    slots, nodes = (Exists(Task.objects.filter(wide, job=OuterRef("pk"), state="active")) for wide in _WIDE.values())
    return {pk: (has[0], has[1]) for pk, *has in jobs.values_list("pk", slots, nodes)}


def misfits(context: RuleContext, job: Job, pool: Pool) -> list[Misfit] | None:
    """List the ways in which queued tasks do not fit the pool. Return None if that has not been looked at."""
    several_slots, several_nodes = context.once(_wide_jobs).get(job.pk, (False, False))
    kind, nodes, but = _room_for_multi_node(pool)
    slots = pool.task_slots_per_node
    large = context.ask(beyond_slots, job, slots) if several_slots else Oversized()
    spread = context.ask(beyond_nodes, job, nodes) if several_nodes else Oversized()
    if large is None or spread is None:
        return None
    found = []
    if large.number:
        found.append(Misfit(large, "slots", f"{large.amount} slots", f"a node of pool {pool.name} has only {slots}"))
    if spread.number and (kind != "nodes" or _will_not_grow(context, job, pool, spread)):
        found.append(Misfit(spread, kind, f"{spread.amount} nodes at once", but))
    return found


def _room_for_multi_node(pool: Pool) -> tuple[str, int, str]:
    """Return what limits a multi-instance task on this pool, to how many nodes, and that in words."""
    if not pool.properties.get("enableInterNodeCommunication"):
        return "communication", 1, f"pool {pool.name} does not have inter-node communication"
    if pool.task_slots_per_node > 1:
        return "single-slot", 1, f"Batch runs such a task only with one slot per node, not {pool.task_slots_per_node}"
    nodes = max(pool.target_nodes, pool.current_nodes)
    has = f"the formula of pool {pool.name} asks for" if pool.enable_auto_scale else f"pool {pool.name} has"
    return "nodes", nodes, f"{has} {f'only {nodes:,}' if nodes else 'none'}"


def _will_not_grow(context: RuleContext, job: Job, pool: Pool, tasks: Oversized) -> bool:
    if not pool.enable_auto_scale:
        # A client may make its pool empty, add its tasks, and only then resize.
        return bool(pool.target_nodes) or context.age(tasks.since) > TIME_TO_GROW
    # A formula counts a task only once its job is active and its parents are done, and may add nodes in steps.
    if job.state != "active" or (job.uses_task_dependencies and job.running_tasks) or formula_fault(context, pool):
        return False
    freed = job.last_task_change if job.uses_task_dependencies else None
    waited, interval = (
        context.age(latest_of((tasks.since, job.state_transition_time, freed))),
        evaluation_interval(pool),
    )
    settled = pool.allocation_state == "steady" and context.age(pool.allocation_state_transition_time) > interval
    return waited > interval + (TIME_TO_GROW if settled else TIME_TO_SETTLE)


def task_size(context: RuleContext, job: Job, pool: Pool) -> Check:
    found = misfits(context, job, pool)
    if found is None:
        return Check("Task size", NOT_YET, made=False)
    if not found:
        return Check("Task size", f"every queued task fits on a node of {count(pool.task_slots_per_node, 'slot')}")

    def describe(misfit: Misfit) -> str:
        number = misfit.tasks.number
        some = f"{number:,} of them {agree(number, 'needs', 'need')}"
        who = agree(number, "it needs", "they need") if number >= job.queued_tasks else some
        return f"{who} {misfit.needs}, and {misfit.but}"

    everyone = sum(misfit.tasks.number for misfit in found) >= job.queued_tasks
    said, incident = "; ".join(map(describe, found)), ("tasks-too-large", job.subject)
    return Check("Task size", said, "too-large", everyone, found[0].tasks.since, incident)
