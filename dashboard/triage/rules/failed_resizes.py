"""The rule about a pool that Azure would not resize."""

from dataclasses import replace

from dashboard.base.words import count
from dashboard.mirror.models import Pool
from dashboard.triage.context import RuleContext
from dashboard.triage.images import image_name
from dashboard.triage.pool_faults import ResizeFault, departure, resize_fault, resize_faults, shortfall, size_reached
from dashboard.triage.quota_faults import (
    FULL,
    CoreQuota,
    Room,
    cores_left,
    cores_of,
    freed_diagnosis,
    quota_of,
    room_since,
    usage_of,
)
from dashboard.triage.remedy import Remedy, act, link_to
from dashboard.triage.rule import UNDECIDED, Finding, Verdict
from dashboard.triage.rules.common import (
    edit_formula,
    error_facts,
    generalized,
    has_formula,
    pool_impact,
    quota_fact,
    quota_noun,
    resize,
    size_facts,
    subnet_of,
)
from dashboard.triage.rules.idle_pools import can_give_up_nodes


def resize_failed(context: RuleContext, pool: Pool) -> Verdict:
    if pool.allocation_state != "steady":
        # Azure clears the errors while it tries again.
        return UNDECIDED
    fault, shrinking = resize_fault(pool), pool.current_nodes > pool.target_nodes and not shortfall(pool)
    if not (fault and (shortfall(pool) or pool.queued_tasks or shrinking)):
        return None
    if shrinking and fault.kind == "timeout":
        # Whether the timeout also ends a shrink that waits for tasks is unconfirmed.
        if departure(context, pool).waits_for_tasks:
            return None
        fault = fault._replace(because="the resize timed out before its nodes had left", advice="Resize it again.")
    finding = Finding(
        summary=f"Pool {pool.name} {_outcome(pool)} because {fault.because}.",
        advice=fault.advice,
        diagnosis=fault.kind,
        since=pool.allocation_state_transition_time,
        facts=[*size_facts(pool), *error_facts(fault.error)],
        remedies=_remedies(context, pool, fault),
        signature=_signature(pool, fault),
        **pool_impact(context, pool, shortfall(pool)),
    )
    quota = quota_of(context, pool, fault)
    return _with_quota(context, pool, fault, quota, finding) if quota else finding


def _signature(pool: Pool, fault: ResizeFault) -> tuple[str, ...]:
    """Return the error, and the parts of the pool that it blames."""
    because, code = fault.because, fault.error.code
    return (
        code,
        generalized(because, pool.name),
        pool.vm_size if pool.vm_size in because or code.lower() == "unsupportedvmsize" else "",
        subnet_of(pool).lower() if "subnet" in because or "network" in because else "",
        image_name(pool.properties.get("virtualMachineConfiguration", {})) if "image" in because else "",
    )


def _outcome(pool: Pool) -> str:
    if shortfall(pool):
        return f"stopped at {size_reached(pool)}"
    if pool.current_nodes > pool.target_nodes:
        return f"did not shrink from {pool.current_nodes:,} to {count(pool.target_nodes, 'node')}"
    return f"could not grow past {count(pool.current_nodes, 'node')}"


def _remedies(context: RuleContext, pool: Pool, fault: ResizeFault) -> list[Remedy]:
    by_formula = has_formula(context, pool)
    if fault.is_quota:
        holders = link_to("See who holds the quota", pool.account.get_page_url("quotas"))
        can_settle = shortfall(pool) and pool.current_nodes and not by_formula
        return [holders, _within_quota("Settle for", pool, fault, 0)] if can_settle else [holders]
    clone = [act("Copy the pool with changes", "pool.clone", pool)] if shortfall(pool) or pool.queued_tasks else []
    if fault.kind == "configuration" or by_formula:
        return clone
    if fault.kind == "timeout":
        return [_again("Try again for an hour", pool, resizeTimeout="PT1H"), *clone]
    return [_again("Try again", pool), *clone]


def _with_quota(context: RuleContext, pool: Pool, fault: ResizeFault, quota: CoreQuota, finding: Finding) -> Verdict:
    """Add what is known of the quota now: its numbers, who holds it, and whether it has had room since."""
    usage = usage_of(context, quota)
    facts = [quota_fact(usage), *finding.facts] if usage else finding.facts
    finding = replace(finding, shared_fault=f"quota {quota.kind} {quota.family}", facts=facts)
    if room := room_since(context, pool, fault):
        # A pool that has all it asks for is held back by nothing but the error's text.
        return _with_room(context, pool, fault, room, finding) if shortfall(pool) else None
    cause, diagnosis, left = fault.because, finding.diagnosis, cores_left(context, pool, fault)
    cores = cores_of(context, pool) or 1
    if usage and left is not None and left < cores:
        used = "is used up" if left <= 0 else f"has only {left:,} left"
        cause, diagnosis = f"the account's quota of {usage.limit:,} {quota_noun(usage)} {used}", FULL
    shrink, idle = [], context.once(_idle_holder, quota)
    # A limit that shows room where Azure found none says nothing of what a shrink would bring.
    if idle and idle[0] != pool and (left is None or left < cores) and idle[1] + (left or 0) >= cores:
        holder, held = idle
        cause += f"; the idle pool {holder.name} holds {held:,}{'' if diagnosis == FULL else ' cores'}"
        keeps = (holder.target_dedicated_nodes, 0) if quota.kind == "spot" else (0, holder.target_low_priority_nodes)
        shrink = [resize(f"Shrink {holder.name}", holder, *keeps)]
    return replace(
        finding,
        summary=f"Pool {pool.name} {_outcome(pool)} because {cause}.",
        diagnosis=diagnosis,
        remedies=[*shrink, *finding.remedies],
    )


def _with_room(context: RuleContext, pool: Pool, fault: ResizeFault, room: Room, finding: Finding) -> Finding:
    unsure = "The limit is not known, and may also have changed. " * (cores_left(context, pool, fault) is None)
    wanted = pool.target_low_priority_nodes - pool.current_low_priority_nodes
    wanted = wanted if fault.cores == "spot" else pool.target_dedicated_nodes - pool.current_dedicated_nodes
    if has_formula(context, pool):
        advice = "Its formula will try again at its next run."
        remedies = [edit_formula(pool, "Run the formula now")] if pool.enable_auto_scale else []
    elif room.nodes is not None and room.nodes < wanted:
        advice = "Azure does not try again by itself, so take the nodes that fit."
        remedies = [_within_quota("Grow to", pool, fault, room.nodes)]
    else:
        advice = "Azure does not try again by itself, and a resize may work now."
        remedies = [_again("Resize it now", pool)]
    return replace(
        finding,
        summary=f"Pool {pool.name} {_outcome(pool)} because {fault.because}, but {room.because}.",
        advice=unsure + advice,
        diagnosis=freed_diagnosis(pool),
        remedies=remedies,
    )


def _idle_holder(context: RuleContext, quota: CoreQuota) -> tuple[Pool, int] | None:
    """Find the pool that holds the most of this quota while it has no use for it, and how many cores that is."""
    holders = ((pool, quota.nodes_of(context, pool) * (cores_of(context, pool) or 0)) for pool in context.living_pools)
    idle = [(pool, cores) for pool, cores in holders if cores and can_give_up_nodes(context, pool)]
    return max(idle, key=lambda holder: holder[1], default=None)


def _within_quota(verb: str, pool: Pool, fault: ResizeFault, more: int) -> Remedy:
    """Offer a size with only `more` further nodes of the kind that was refused. Any other keeps its target."""
    spot_refused = {each.cores == "spot" for each in resize_faults(pool) if each.is_quota}
    dedicated, spot = pool.target_dedicated_nodes, pool.target_low_priority_nodes
    if False in spot_refused:
        dedicated = min(dedicated, pool.current_dedicated_nodes + more * (fault.cores != "spot"))
    if True in spot_refused or not fault.cores:
        spot = min(spot, pool.current_low_priority_nodes + more * (fault.cores == "spot"))
    return resize(f"{verb} {count(dedicated + spot, 'node')}", pool, dedicated, spot)


def _again(label: str, pool: Pool, **values: str) -> Remedy:
    return resize(label, pool, pool.target_dedicated_nodes, pool.target_low_priority_nodes, **values)
