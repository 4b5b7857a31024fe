"""Rules about pools that are slow to change size, lose their nodes, or will not go."""

from datetime import datetime, timedelta

from django.db.models import Min

from dashboard.base.times import earliest_of, parse_time
from dashboard.base.words import count, span
from dashboard.mirror.models import Job, Node, Pool
from dashboard.triage.context import RuleContext
from dashboard.triage.models import Severity
from dashboard.triage.pool_faults import Departure, departure, formula_results, resize_faults, shortfall
from dashboard.triage.quota_faults import fits_known_quotas
from dashboard.triage.remedy import Remedy, act, link_to
from dashboard.triage.rule import UNDECIDED, Finding, Verdict
from dashboard.triage.rules.common import edit_formula, has_formula, pool_impact, resize, size_facts, subnet_of
from dashboard.triage.waiting.answer import why_waiting
from dashboard.triage.wording import agree, roughly, share

DEFAULT_TIMEOUT = timedelta(minutes=15)
WELL_PAST = timedelta(minutes=10)
# How long work may queue behind a shrink: where no node is left to take it, and where some are.
PATIENCE_WHEN_STOPPED, PATIENCE_WHEN_SLOWED = timedelta(minutes=15), timedelta(minutes=30)
MAX_DELETION = timedelta(hours=1)
# The share of a pool's nodes that opens an incident, and the share below which it resolves.
PREEMPTED_TO_OPEN, PREEMPTED_TO_STAY = 0.3, 0.15
HOURS_TO_HOLD = 4
_TARGETS = ("$targetdedicated", "$targetlowpriority", "$targetspot")


def resize_slow(context: RuleContext, pool: Pool) -> Verdict:
    if pool.allocation_state == "steady":
        return None
    timeout, since = pool.duration("resizeTimeout") or DEFAULT_TIMEOUT, pool.allocation_state_transition_time
    overdue = context.age(since) >= timeout + WELL_PAST
    if not (overdue or pool.queued_tasks):
        return None
    leaving = departure(context, pool)
    if pool.allocation_state == "resizing" and leaving.waits_for_tasks:
        return _behind_a_shrink(context, pool, leaving)
    if not overdue:
        return None
    if _has_just_moved(context, pool, leaving):
        return UNDECIDED
    advice = "Nothing else can change the pool's size meanwhile. Stopping the resize keeps the nodes it has."
    remedy, impact = act("Stop the resize", "pool.stopresize", pool), pool_impact(context, pool, shortfall(pool))
    if pool.allocation_state == "stopping":
        diagnosis, waits = "stopping", "Azure has not finished stopping it"
        advice = "Nothing can hurry this. If work is waiting, move it to a copy of the pool, and tell Azure support."
        remedy = act("Copy the pool", "pool.clone", pool)
    elif leaving.used and not leaving.option:
        diagnosis, waits, remedy = "retaining", leaving.words, _see_leaving(pool)
        advice = "That is as it should be if it was told to wait until the tasks' files expire (retaineddata)."
        impact |= {} if _holds_up_work(context, pool) else {"severity": Severity.NOTICE}
    elif shortfall(pool):
        diagnosis, waits = "growing", f"Azure has yet to deliver {share(shortfall(pool), pool.target_nodes, 'node')}"
    else:
        diagnosis, waits = "shrinking", leaving.words if leaving.nodes else "Azure has not ended it"
    return Finding(
        summary=f"Pool {pool.name} has been resizing for {roughly(context.age(since))}, "
        f"well past its timeout of {span(timeout)}: {waits}.",
        advice=advice,
        diagnosis=diagnosis,
        since=since,
        facts=size_facts(pool),
        remedies=[remedy],
        signature=() if diagnosis == "retaining" else (diagnosis, pool.vm_size if diagnosis == "growing" else ""),
        **impact,
    )


def _behind_a_shrink(context: RuleContext, pool: Pool, leaving: Departure) -> Verdict:
    """Judge a shrink that waits for its tasks. It may rightly take hours, so only the work behind it matters."""
    if not _holds_up_work(context, pool):
        return None
    since = pool.allocation_state_transition_time
    then = "It can grow again" if pool.enable_auto_scale or shortfall(pool) else "You can give it nodes again"
    return Finding(
        summary=f"Pool {pool.name} cannot grow for its {count(pool.queued_tasks, 'queued task')}, as it has been "
        f"shrinking for {roughly(context.age(since))} while {leaving.words}.",
        advice=f"Azure does one resize at a time, and leaving nodes take no new tasks. {then} once they have left. "
        "If the work cannot wait, move its jobs to another pool.",
        diagnosis="draining",
        since=since,
        facts=size_facts(pool),
        remedies=[_see_leaving(pool)],
        **pool_impact(context, pool, leaving.nodes),
    )


def _holds_up_work(context: RuleContext, pool: Pool) -> bool:
    """Tell whether tasks have long been queued for nodes that the pool could otherwise be getting."""
    patience = PATIENCE_WHEN_SLOWED if pool.usable_nodes else PATIENCE_WHEN_STOPPED
    if pool.usable_nodes and (context.age(pool.allocation_state_transition_time) < patience or not _would_grow(pool)):
        return False
    jobs = (job for job in context.jobs_on(pool) if job.queued_tasks)
    answers = (why_waiting(job, context) for job in jobs if context.age(context.ask(queued_since, job)) >= patience)
    return any(answer and answer.reason in ("leaving", "busy") for answer in answers)


def queued_since(job: Job) -> datetime | None:
    queued = job.tasks.living().filter(state="active").order_by("key")
    return earliest_of(queued.values_list("state_transition_time", flat=True)[:100])


def _would_grow(pool: Pool) -> bool:
    if shortfall(pool) or not pool.enable_auto_scale:
        return bool(shortfall(pool))
    # Whether a formula runs during a resize is unconfirmed. If it has, it has said what it wants.
    ran, began = (
        parse_time(pool.properties.get("autoScaleRun", {}).get("timestamp")),
        pool.allocation_state_transition_time,
    )
    results = formula_results(pool)
    if not (ran and began and results and ran - began > timedelta(minutes=1)):
        return True
    wanted = (value.partition(".")[0] for name, value in results.items() if name.startswith(_TARGETS))
    return sum(int(number) for number in wanted if number.isdecimal()) > pool.target_nodes


def _has_just_moved(context: RuleContext, pool: Pool, leaving: Departure) -> bool:
    """Tell whether a node has only just ended its last task, or left. A long wait for tasks ends that way."""
    lately = context.now - context.skew - WELL_PAST
    if leaving.used and leaving.changed_at and leaving.changed_at > lately:
        return True
    return pool.pk in context.once(_lately_left, lately)


def _lately_left(context: RuleContext, since: datetime) -> set[int]:
    resizing = [pool for pool in context.living_pools if pool.allocation_state == "resizing"]
    return set(Node.objects.filter(pool__in=resizing, gone_at__gt=since).values_list("pool", flat=True))


def _see_leaving(pool: Pool) -> Remedy:
    states = "leavingpool" if pool.node_states.get("leavingpool") else "running"
    return link_to("See the nodes", pool.get_page_url("nodes", {"state": states}))


def spot_preempted(context: RuleContext, pool: Pool) -> Verdict:
    preempted, nodes = pool.node_states.get("preempted", 0), sum(pool.node_states.values())
    least = PREEMPTED_TO_STAY if ("spot-preempted", pool.subject) in context.incidents else PREEMPTED_TO_OPEN
    if not (preempted and pool.queued_tasks and preempted >= least * nodes):
        return None
    taken = pool.nodes.living().filter(state="preempted").aggregate(first=Min("state_transition_time"))
    return Finding(
        summary=f"Azure took back {count(preempted, 'Spot node')} from pool {pool.name}, which leaves "
        f"{pool.usable_nodes:,} usable of the {pool.target_nodes:,} it wants.",
        advice=f"Batch keeps trying to get {agree(preempted, 'it', 'them')} back, and has queued the interrupted tasks "
        "again. If the work cannot wait, use dedicated nodes, which cost more.",
        since=taken["first"],
        facts=[*size_facts(pool), ("Preempted", f"{preempted:,}, which Azure still counts among the Spot nodes")],
        remedies=_dedicated_instead(context, pool, preempted),
        signature=(pool.vm_size,),
        **pool_impact(context, pool, preempted),
    )


def _dedicated_instead(context: RuleContext, pool: Pool, preempted: int) -> list[Remedy]:
    """Offer dedicated nodes for the preempted ones, unless Azure would take the Spot nodes and refuse the others."""
    if pool.allocation_state != "steady":
        return []
    edit = [edit_formula(pool)] if pool.enable_auto_scale else []
    dedicated, spot = pool.target_dedicated_nodes + preempted, max(0, pool.target_low_priority_nodes - preempted)
    refused = any(fault.cores in ("dedicated", "family") for fault in resize_faults(pool))
    if refused or not fits_known_quotas(context, pool, dedicated - pool.current_dedicated_nodes):
        return [*edit, link_to("See the quotas", pool.account.get_page_url("quotas"))]
    swap = resize(f"Swap in {count(preempted, 'dedicated node')}", pool, dedicated, spot)
    if not has_formula(context, pool):
        return [swap]
    # A hold puts the formula back by itself.
    return [act(f"{swap.label} for {HOURS_TO_HOLD} h", "pool.hold", pool, **swap.values, hours=HOURS_TO_HOLD), *edit]


def stuck_deleting(context: RuleContext, pool: Pool) -> Verdict:
    age = context.age(pool.state_transition_time)
    if pool.state != "deleting" or age < MAX_DELETION:
        return None
    subnet = subnet_of(pool)
    return Finding(
        severity=Severity.WARNING,
        summary=f"Pool {pool.name} has been deleting for {roughly(age)}, so something is probably holding on to it.",
        advice="In the Azure portal, look for a resource lock on the pool's resource group or virtual network, and for "
        "anything that uses its load balancer, public IP or network security group. Until it goes, its id stays taken.",
        since=pool.state_transition_time,
        affected=f"{count(pool.current_nodes, 'node')} left",
        impact=pool.current_nodes,
        facts=[("Subnet", subnet)] if subnet else [],
        signature=(subnet.lower(),),
    )
