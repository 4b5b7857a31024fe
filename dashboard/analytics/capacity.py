"""How many of its pool's slots a job has, and how many it may come to have."""

import math
from datetime import datetime, timedelta
from typing import NamedTuple

from django.db.models import Count, Sum

from dashboard.analytics.forecast import Capacity, Unknown
from dashboard.base.times import latest_of, parse_time
from dashboard.mirror.models import STARTING_NODE_STATES, UNFINISHED_JOB, USABLE_NODE_STATES, Job, Pool

_MAX_RIVALS = 200
_USUAL_INTERVAL, _TIME_TO_SAMPLE = timedelta(minutes=15), timedelta(minutes=5)
# A job that loses no more than this share of its slots still has about the same pace.
_FEW_SLOTS = 0.1


class _Rival(NamedTuple):
    priority: int
    running_tasks: int
    active_tasks: int
    limit: float


def capacity_of(job: Job, pool: Pool | None) -> tuple[Capacity, Unknown | None]:
    """Return the job's slots, and the reason, if there is one, why its queue can count on none of them."""
    max_tasks = _parallel_limit(job.properties.get("maxParallelTasks"))
    per_node = max(1, pool.task_slots_per_node) if pool else 1
    if not job.active_tasks:
        held = max(1, job.running_tasks) * per_node
        return Capacity(held, held, held, per_node), None
    if pool is None or pool.state == "deleting":
        return Capacity(1, 1, 1), Unknown.NO_NODES
    nodes = pool.nodes.living().filter(state__in=USABLE_NODE_STATES).exclude(scheduling_state="disabled")
    found = nodes.aggregate(nodes=Count("pk"), used=Sum("running_task_slots_count", default=0))
    usable = found["nodes"]
    coming = usable + sum(pool.node_states.get(state, 0) for state in STARTING_NODE_STATES)
    staying = min(usable, pool.target_nodes)
    if pool.allocation_state == "resizing":
        coming = max(coming, pool.target_nodes)

    slots = usable * per_node
    rivals = job.account.jobs.filter(UNFINISHED_JOB, pool_key=job.pool_key).exclude(pk=job.pk)
    busy = rivals.exclude(running_tasks=0, active_tasks=0).filter(state="active").order_by("-running_tasks")
    columns = ("priority", "running_tasks", "active_tasks", "properties__maxParallelTasks")
    rows = busy.values_list(*columns)[:_MAX_RIVALS]
    others = [_Rival(priority, running, queued, _parallel_limit(limit)) for priority, running, queued, limit in rows]
    # Nodes tell how many slots are in use, but not by which job.
    running = job.running_tasks + sum(other.running_tasks for other in others)
    width = max(1, found["used"] / running) if running else 1
    taken = min(slots, round(width * (running - job.running_tasks)))
    # A job with more waves of tasks to go than this one is taken to keep its slots until this one ends.
    waves = job.active_tasks / job.running_tasks if job.running_tasks else math.inf
    kept = sum(other.running_tasks for other in others if other.active_tasks > waves * other.running_tasks)
    least, most = staying * per_node - taken, coming * per_node - round(width * kept)
    capacity = Capacity(max(1, least), max(1, slots - taken), max(1, slots - taken, most), per_node, max_tasks)
    if not staying:
        return capacity, Unknown.NO_NODES
    # Where slots stand free, what others have queued cannot be ready to take them.
    full = width * running > slots - per_node
    # Those of higher priority take each slot that frees, as far as their own limits let them.
    ahead = [other for other in others if other.priority > job.priority]
    claimed = sum(min(each.active_tasks, max(0, each.limit - each.running_tasks)) for each in ahead)
    outranked = full and claimed > _FEW_SLOTS * job.running_tasks
    return capacity, Unknown.BEHIND_OTHERS if least < 1 or outranked else None


def may_yet_grow(pool: Pool, job: Job, now: datetime) -> bool:
    """Tell whether the pool's formula has yet to settle on a size for a job that has only just come."""
    if not (pool.follows_tasks and job.creation_time):
        return False
    interval = pool.duration("autoScaleEvaluationInterval") or _USUAL_INTERVAL
    evaluated_at = parse_time(pool.properties.get("autoScaleRun", {}).get("timestamp")) or job.creation_time
    seen_at = latest_of((job.creation_time + _TIME_TO_SAMPLE, pool.allocation_state_transition_time)) or now
    settled = pool.allocation_state == "steady" and evaluated_at > seen_at
    return not settled and now - job.creation_time < 2 * interval + _TIME_TO_SAMPLE


def _parallel_limit(max_parallel_tasks: object) -> float:
    return max_parallel_tasks if isinstance(max_parallel_tasks, int) and max_parallel_tasks > 0 else math.inf
