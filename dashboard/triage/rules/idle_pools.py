"""The rule about a pool whose nodes have no work. Clients delete their tasks, so the nodes are asked too."""

from datetime import datetime, timedelta
from typing import NamedTuple

from django.db.models import Q

from dashboard.base.times import latest_of
from dashboard.base.words import count
from dashboard.formula.starters import follow_the_queue
from dashboard.mirror.models import Node, Pool
from dashboard.triage.context import RuleContext
from dashboard.triage.models import Severity
from dashboard.triage.remedy import Remedy, act
from dashboard.triage.rule import UNDECIDED, Finding, Verdict
from dashboard.triage.rules.common import edit_formula, has_formula, holds, resize
from dashboard.triage.wording import are, roughly

MAX_IDLE = timedelta(hours=1)


class _Rest(NamedTuple):
    # When each node that has been idle for long became so.
    idle_since: list[datetime]
    # When each node that has run tasks last changed state, or left.
    worked_until: list[datetime]


def pool_idle(context: RuleContext, pool: Pool) -> Verdict:
    if not _without_work(context, pool):
        return None
    if pool.allocation_state != "steady" or not all(map(context.tasks_known, context.jobs_on(pool))):
        return UNDECIDED
    rest = context.once(_rests)[pool.pk]
    if not rest.idle_since:
        return None
    number = len(rest.idle_since)
    hours = sum(map(context.age, rest.idle_since), timedelta()) / timedelta(hours=1)
    since, (how, remedies) = max(rest.idle_since + rest.worked_until), _cure(context, pool)
    return Finding(
        severity=Severity.NOTICE,
        summary=f"Pool {pool.name} has had no work for {roughly(context.age(since))}, and its "
        f"{are(number, 'idle node', 'has', 'have')} run up {count(round(hours), 'node-hour')}.",
        advice=f"{how}. If the nodes are meant to stand ready, mark the pool as kept warm.",
        since=since,
        affected=count(number, "idle node"),
        impact=number,
        facts=[("VM size", pool.vm_size)],
        remedies=remedies,
    )


def can_give_up_nodes(context: RuleContext, pool: Pool) -> bool:
    """Tell whether a resize to nothing would take, and would strand no work."""
    sized_by_hand = not pool.enable_auto_scale and pool.allocation_state == "steady"
    if not (sized_by_hand and context.nodes_known(pool) and _without_work(context, pool)):
        return False
    return pool.pk not in context.once(holds) and not _expects_work(context, pool)


def _cure(context: RuleContext, pool: Pool) -> tuple[str, list[Remedy]]:
    if has_formula(context, pool):
        return "Lower the least that its formula asks for", [edit_formula(pool)] if pool.enable_auto_scale else []
    if hold := context.once(holds).get(pool.pk):
        return f"It is being held, so put its {hold.owed} back", [act("End the hold", "pool.endhold", pool)]
    if not _expects_work(context, pool):
        return "Shrink it, or give it a formula", [resize("Shrink to 0", pool, 0, 0)]
    formula = follow_the_queue(pool.task_slots_per_node, pool.target_dedicated_nodes, pool.target_low_priority_nodes)
    scale = edit_formula(pool, "Scale it with its work", autoScaleFormula=formula, autoScaleEvaluationInterval="PT5M")
    return "A job is still open on it, so give it a formula: the next task then brings the nodes back", [scale]


def _expects_work(context: RuleContext, pool: Pool) -> bool:
    return any(not job.finished for job in context.jobs_on(pool))


def _looks_idle(context: RuleContext, pool: Pool) -> bool:
    if pool.queued_tasks or pool.running_tasks or pool.node_states.get("running") or not pool.node_states.get("idle"):
        return False
    changes = (job.last_task_activity for job in context.jobs_on(pool))
    return pool.key not in context.kept_warm and not any(at and context.age(at) < MAX_IDLE for at in changes)


def _without_work(context: RuleContext, pool: Pool) -> bool:
    if not _looks_idle(context, pool):
        return False
    worked = latest_of(context.once(_rests)[pool.pk].worked_until)
    return worked is None or context.age(worked) >= MAX_IDLE


def _rests(context: RuleContext) -> dict[int, _Rest]:
    rests = {pool.pk: _Rest([], []) for pool in context.living_pools if _looks_idle(context, pool)}
    lately = context.now - MAX_IDLE
    nodes = Node.objects.filter(Q(gone_at=None) | Q(gone_at__gt=lately - context.skew), pool__in=rests)
    columns = ("pool", "state", "state_transition_time", "gone_at", "total_tasks_run", "running_tasks_count")
    for pk, state, since, gone_at, tasks_run, running in nodes.values_list(*columns):
        if running or (gone_at and state == "running"):
            rests[pk].worked_until.append(context.now)
        elif tasks_run and since:
            rests[pk].worked_until.append(since)
        if state == "idle" and not gone_at and since and since < lately:
            rests[pk].idle_since.append(since)
    return rests
