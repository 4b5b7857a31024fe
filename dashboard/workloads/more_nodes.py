"""Works out whether more nodes would save a late run, how many, and what they would cost."""

import math
import statistics
from bisect import bisect_left
from collections.abc import Callable, Mapping, Sequence
from datetime import datetime, timedelta
from functools import cache

import msgspec

from dashboard.actions.models import hold_on
from dashboard.analytics.capacity import capacity_of
from dashboard.analytics.estimate import Estimate, clocks_of
from dashboard.analytics.forecast import Bounds
from dashboard.analytics.time_left import Forecaster
from dashboard.base.times import latest_of, parse_time
from dashboard.history.prices.table import PriceTable, with_machines
from dashboard.mirror.models import UNFINISHED_JOB, Job, Pool
from dashboard.quotas.usage import forecast

_MAX_NODES = 1000
# The new finish leaves this share of the time to the deadline spare.
_SPARE = 0.1
# Where the deadline is out of reach, the nodes must cut the time left to this share, and come this near to the best.
_WORTH_IT, _NEAR_BEST = 2 / 3, 1.2
_LONGEST_START, _UNKNOWN_START = timedelta(minutes=30), timedelta(minutes=10)
_NODES_TIMED = 20


class Offer(msgspec.Struct):
    pool: str
    nodes: int
    # The pool's targets with them.
    dedicated: int
    spot: int
    finish: datetime
    # None without a price.
    cost: float | None
    currency: str
    # The hold's limit, in case the run does not end.
    hours: float
    quota_known: bool


def can_use_nodes(pool: Pool) -> bool:
    """Tell whether the pool gets the nodes that it asks for, has all of them at work, and may be held."""
    healthy = pool.state == "active" and pool.allocation_state == "steady" and not (pool.troubled or pool.resize_errors)
    # A hold for a run would replace someone's own, and end it early.
    is_free = not (hold := hold_on(pool)) or bool(hold.workload) or hold.lapsed
    return healthy and is_free and pool.usable_nodes > 0.8 * pool.target_nodes and not pool.node_states.get("idle")


def find_offer(
    pool: Pool, jobs: Sequence[Job], estimates: Mapping[int, Estimate], tail: float, deadline: datetime, now: datetime
) -> Offer | None:
    """Find the fewest nodes that would do. `jobs` all have work left, and the run goes on for `tail` after them."""
    ends = {job: estimates[job.pk].latest for job in jobs}
    queueing = [job for job in jobs if job.queued_tasks and job.pool_key == pool.key]
    if not (queueing and all(ends.values())):
        return None
    on_spot = bool(pool.target_low_priority_nodes and not pool.target_dedicated_nodes)
    room = _room(pool, on_spot=on_spot)
    most = min(_MAX_NODES if room is None else room, _MAX_NODES, sum(job.queued_tasks for job in queueing))
    others = latest_of(end for job, end in ends.items() if job not in queueing) or now
    start_up, on_more = _time_to_start(pool), _time_left_on_more(pool, queueing)

    def seconds_with(nodes: int) -> float:
        return max(start_up + on_more(nodes), (others - now).total_seconds()) + tail

    if most < 1 or math.isinf(best := seconds_with(most)):
        return None
    to_deadline, as_it_is = (deadline - now).total_seconds(), on_more(0) + tail
    if best > to_deadline and best > _WORTH_IT * as_it_is:
        return None
    wanted = max(best, (1 - _SPARE) * to_deadline) if best <= to_deadline else _NEAR_BEST * best
    nodes = min(most, 1 + bisect_left(range(1, most + 1), True, key=lambda nodes: seconds_with(nodes) <= wanted))
    seconds, prices = seconds_with(nodes), PriceTable.in_use()
    [(_, machine)] = with_machines([pool.account], Pool.objects.filter(pk=pool.pk))
    hourly = prices.price_of(machine, now.date())[on_spot]
    # It replaces any hold for another run, so it must last as long.
    held = (hold.until - now).total_seconds() if (hold := hold_on(pool)) else 0
    return Offer(
        pool=pool.name,
        nodes=nodes,
        dedicated=pool.target_dedicated_nodes + nodes * (not on_spot),
        spot=pool.target_low_priority_nodes + nodes * on_spot,
        finish=now + timedelta(seconds=seconds),
        cost=hourly and hourly * nodes * seconds / 3600,
        currency=prices.currency,
        hours=max(min(168, math.ceil(3 * seconds / 3600) / 2 + 0.5), math.ceil(held / 1800) / 2),
        quota_known=room is not None,
    )


def _room(pool: Pool, *, on_spot: bool) -> int | None:
    """Count the nodes that the quotas leave the pool to grow by. None if no limit is known."""
    projections = forecast(pool, pool.target_dedicated_nodes, pool.target_low_priority_nodes).projections
    kind, target = ("Spot", pool.target_low_priority_nodes) if on_spot else ("dedicated", pool.target_dedicated_nodes)
    return min(
        (each.room - target for each in projections if each.node_kind == kind and each.room is not None), default=None
    )


def _time_to_start(pool: Pool) -> float:
    """Estimate the seconds until a new node works. Getting it is taken to be as slow as starting it."""
    took = []
    for node in pool.nodes.living().filter(state="running").order_by("-creation_time")[:_NODES_TIMED]:
        ready_at = parse_time(node.start_task_info.get("endTime")) or node.last_boot_time
        # A longer time is that of a reboot.
        if ready_at and node.creation_time and timedelta() <= ready_at - node.creation_time < _LONGEST_START:
            took.append((ready_at - node.creation_time).total_seconds())
    return 30 + 2 * statistics.median(took) if took else _UNKNOWN_START.total_seconds()


def _time_left_on_more(pool: Pool, jobs: Sequence[Job]) -> Callable[[int], float]:
    """Build a function that gives the most that these jobs would take with so many more nodes."""
    rivals = pool.account.jobs.filter(UNFINISHED_JOB, pool_key=pool.key, state="active", active_tasks__gt=0)
    sharing = max(len(jobs), rivals.filter(priority__gte=min(job.priority for job in jobs)).count())
    cases = [
        (Forecaster(job, clocks[1], on_worker=True), capacity_of(job, pool)[0])
        for job in jobs
        if (clocks := clocks_of(job))
    ]

    @cache
    def time_left(nodes: int) -> float:
        more = nodes * pool.task_slots_per_node // sharing
        lefts = (
            each.time_left(slots._replace(least=slots.least + more, most=slots.most + more)) for each, slots in cases
        )
        return max((left.most if isinstance(left, Bounds) else math.inf for left in lefts), default=math.inf)

    return time_left
