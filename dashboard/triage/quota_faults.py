"""Says whether the quota that stopped a resize has had room since. Azure's error lingers whatever happens."""

from datetime import datetime, timedelta
from typing import NamedTuple

from django.db.models import Count, Q

from dashboard.base.words import count
from dashboard.mirror.models import Event, Node, Pool
from dashboard.mirror.models.events import NOTABLE_POOL_EVENT
from dashboard.quotas.families import family_key
from dashboard.quotas.limits import Limits, limits_of
from dashboard.quotas.usage import QuotaUsage
from dashboard.triage.context import RuleContext
from dashboard.triage.pool_faults import ResizeFault, resize_fault
from dashboard.triage.wording import agree, some

# The diagnoses of `resize-failed` when the quota is known to be full, and when it may have room again.
FULL, FREED = "quota full", "quota freed"
# An error that was this old when it was first seen may have been overtaken, and after the second it probably has.
_UNSEEN, _LONG_UNSEEN = timedelta(minutes=5), timedelta(hours=1)


class CoreQuota(NamedTuple):
    # dedicated, family or spot.
    kind: str
    family: str = ""

    def nodes_of(self, context: RuleContext, pool: Pool) -> int:
        """Count the pool's nodes that draw on this quota."""
        if not self.covers(context, pool):
            return 0
        return pool.current_low_priority_nodes if self.kind == "spot" else pool.current_dedicated_nodes

    def wanted_by(self, pool: Pool) -> int:
        return pool.target_low_priority_nodes if self.kind == "spot" else pool.target_dedicated_nodes

    def covers(self, context: RuleContext, pool: Pool) -> bool:
        return not self.family or context.once(_family, pool.vm_size) == self.family


class Room(NamedTuple):
    """A reason to think that another resize would get further."""

    # Fit to follow "but".
    because: str
    # How many more nodes fit, if that is known.
    nodes: int | None = None


class _Change(NamedTuple):
    """What the pools that draw on a quota have done since it last refused one."""

    # By pool, the nodes that it has given up, or taken if negative.
    nodes: dict[Pool, int]
    # Resized since, and seen neither to lose a node nor to gain one.
    resized: list[Pool]


def quota_of(context: RuleContext, pool: Pool, fault: ResizeFault) -> CoreQuota | None:
    if not fault.cores:
        return None
    return CoreQuota(fault.cores, context.once(_family, pool.vm_size) if fault.cores == "family" else "")


def cores_of(context: RuleContext, pool: Pool) -> int | None:
    return context.once(_limits).size(pool.vm_size).cores


def usage_of(context: RuleContext, quota: CoreQuota) -> QuotaUsage | None:
    return next((each for each in context.quotas if (each.kind, family_key(each.family)) == quota), None)


def cores_left(context: RuleContext, pool: Pool, fault: ResizeFault) -> int | None:
    """Return the cores that the quota leaves, if its limit is known."""
    quota = quota_of(context, pool, fault)
    usage = usage_of(context, quota) if quota and cores_of(context, pool) else None
    return None if usage is None or usage.limit is None else usage.limit - usage.used


def fits_known_quotas(context: RuleContext, pool: Pool, nodes: int) -> bool:
    """Tell whether every limit that is known has room for so many more dedicated nodes."""
    quotas = CoreQuota("dedicated"), CoreQuota("family", context.once(_family, pool.vm_size))
    usages, cores = (usage_of(context, quota) for quota in quotas), nodes * (cores_of(context, pool) or 1)
    return all(usage is None or usage.limit is None or usage.used + cores <= usage.limit for usage in usages)


def room_since(context: RuleContext, pool: Pool, fault: ResizeFault) -> Room | None:
    quota, cores = quota_of(context, pool, fault), cores_of(context, pool) or 1
    left = cores_left(context, pool, fault)
    if quota is None or (left is not None and left < cores):
        return None
    incident = context.incidents.get(("resize-failed", pool.subject))
    noticed = incident.opened_at + context.skew if incident else context.now
    room = _freed(context, pool, quota, noticed) or _overtaken(context, pool, quota, noticed)
    if left is None:
        return room
    # Room by our count alone could be a wrong limit, so something must also have changed.
    was_full = incident is not None and incident.diagnosis in (FULL, freed_diagnosis(pool))
    long_ago = noticed - (pool.allocation_state_transition_time or noticed) > _LONG_UNSEEN
    fit = left // cores
    return Room(f"that now has room for {count(fit, 'more node')}", fit) if room or was_full or long_ago else None


def freed_diagnosis(pool: Pool) -> str:
    """Name the error too, so that room is not assumed again once another resize has failed."""
    return f"{FREED} after {pool.allocation_state_transition_time}"


def explained(context: RuleContext, pool: Pool, fault: ResizeFault) -> str:
    """Say why the resize failed, and whether that may have passed."""
    room = room_since(context, pool, fault)
    return f"{fault.because}, but {room.because}" if room else fault.because


def _freed(context: RuleContext, pool: Pool, quota: CoreQuota, noticed: datetime) -> Room | None:
    change, own = context.once(_change, quota), cores_of(context, pool)
    sizes = {other: cores_of(context, other) for other in change.nodes}
    fit = sum(nodes * (sizes[other] or own or 1) for other, nodes in change.nodes.items()) // (own or 1)
    if fit > 0:
        gave = {other.name: nodes for other, nodes in change.nodes.items() if nodes > 0}
        because = f"{_pools(list(gave))} given up {count(sum(gave.values()), 'node')} since"
        return Room(because, fit if own and all(sizes.values()) else None)
    # What happened before Batchdeck looked leaves only a time, and nodes that are all older than the error.
    unseen = [each.name for each in change.resized if (each.allocation_state_transition_time or noticed) < noticed]
    if unseen and min(change.nodes.values(), default=0) >= 0:
        return Room(f"{_pools(unseen)} probably shrunk since")
    return None


def _overtaken(context: RuleContext, pool: Pool, quota: CoreQuota, noticed: datetime) -> Room | None:
    """Allow for a pool that was deleted before Batchdeck looked, which leaves no trace at all."""
    refused = context.once(_last_refused).get(quota, pool).allocation_state_transition_time or noticed
    if noticed - refused < (_LONG_UNSEEN if quota.nodes_of(context, pool) else _UNSEEN):
        return None
    others = (other for other in context.once(_living) if other.pk != pool.pk)
    return (
        None if any(quota.nodes_of(context, other) for other in others) else Room("no other pool holds any of it now")
    )


def _change(context: RuleContext, quota: CoreQuota) -> _Change:
    refused = context.once(_last_refused).get(quota)
    since = refused.allocation_state_transition_time if refused else None
    if not (refused and since):
        return _Change({}, [])
    # Deletions are timed by our clock.
    seen = min(since - context.skew, refused.changed_at)
    deletions = Event.objects.filter(NOTABLE_POOL_EVENT, account=context.account, change=Event.GONE, at__gt=seen)
    deleted = context.account.pools.filter(pk__in=deletions.values("resource_pk"), gone_at__isnull=False)
    moved = [
        pool
        for pool in context.once(_living)
        if pool.allocation_state != "steady" or (pool.allocation_state_transition_time or since) > since
    ]
    pools = [pool for pool in (*moved, *deleted.only(*_COLUMNS)) if quota.covers(context, pool)]
    kind, old = Q(is_dedicated=quota.kind != "spot"), Q(creation_time__lte=since)
    gone = Q(gone_at__gt=seen) | Q(gone_at=None, pool__gone_at__isnull=False)
    changed = Node.objects.filter(pool__in=pools).filter(gone | ~old).values_list("pool").order_by()
    counts = changed.annotate(left=Count("pk", filter=kind & old), came=Count("pk", filter=kind & ~old & ~gone))
    net = {pk: left - came for pk, left, came in counts}
    nodes = {pool: net.get(pool.pk, 0) - _on_their_way(context, quota, pool) for pool in pools}
    resized = [pool for pool in pools if pool.pk not in net and _may_have_shrunk(context, quota, pool, since)]
    return _Change({pool: number for pool, number in nodes.items() if number}, resized)


def _on_their_way(context: RuleContext, quota: CoreQuota, pool: Pool) -> int:
    growing = pool.allocation_state == "resizing" and not pool.gone_at
    return max(0, quota.wanted_by(pool) - quota.nodes_of(context, pool)) if growing else 0


def _may_have_shrunk(context: RuleContext, quota: CoreQuota, pool: Pool, since: datetime) -> bool:
    is_read = sum(pool.node_states.values()) == pool.current_nodes
    of_this_kind = quota.nodes_of(context, pool) or not pool.current_nodes
    settled = pool.allocation_state == "steady" and not (pool.resize_errors or pool.gone_at)
    return bool(settled and is_read and of_this_kind and (pool.creation_time or since) < since)


_COLUMNS = (
    *("account", "name", "key", "vm_size", "creation_time", "changed_at", "gone_at", "resize_errors", "node_counts"),
    *("allocation_state", "allocation_state_transition_time", "current_dedicated_nodes", "target_dedicated_nodes"),
    *("current_low_priority_nodes", "target_low_priority_nodes"),
)


def _living(context: RuleContext) -> list[Pool]:
    """List all the account's pools, of which a page's context holds only one."""
    return list(context.account.pools.living().only(*_COLUMNS) if context.around else context.pools.values())


def _last_refused(context: RuleContext) -> dict[CoreQuota, Pool]:
    """Find the pool that each quota refused last. Whatever was freed before that has been taken again."""
    failed = [pool for pool in context.once(_living) if pool.resize_errors]
    failed.sort(key=lambda pool: pool.allocation_state_transition_time or context.now)
    faults = ((pool, resize_fault(pool)) for pool in failed)
    return {quota: pool for pool, fault in faults if fault and (quota := quota_of(context, pool, fault))}


def _pools(names: list[str]) -> str:
    return f"{agree(len(names), 'pool', 'pools')} {some(sorted(names))} {agree(len(names), 'has', 'have')}"


def _family(context: RuleContext, size: str) -> str:
    return context.once(_limits).family_of(size)


def _limits(context: RuleContext) -> Limits:
    return limits_of(context.account)
