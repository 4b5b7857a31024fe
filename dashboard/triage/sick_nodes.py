"""Finds the nodes that are broken or stuck. Each query serves all pools, as hundreds can break at once."""

from collections.abc import Iterable
from datetime import datetime, timedelta
from statistics import median
from typing import Any, NamedTuple

from django.db.models import Count, Max, Q, QuerySet, Window
from django.db.models.functions import RowNumber

from dashboard.base.times import latest_of, parse_time
from dashboard.mirror.models import STARTING_NODE_STATES, USABLE_NODE_STATES, Node, Pool
from dashboard.triage.context import RuleContext

# Causes are counted among this many of a pool's broken nodes.
MAX_NODES_EXAMINED = 200
UNUSABLE = ("unusable", "unknown")
# A node is stuck after this long in one state, and twice as long as its peers took.
TIME_TO_START = timedelta(minutes=30)
# A start task that has been retried this often, for this long, is not getting over a passing fault.
MANY_RETRIES, TIME_TO_RETRY = 3, timedelta(minutes=10)
_PEERS_TIMED = 20

_INFO = "properties__startTaskInfo"
_START_TASK_RUNS = Q(**{f"{_INFO}__state__iexact": "running"})
_START_TASK_FAILED = Q(**{f"{_INFO}__result__iexact": "failure"}) | (
    _START_TASK_RUNS & Q(**{f"{_INFO}__retryCount__gte": MANY_RETRIES})
)

NodesByPool = dict[int, list[Node]]


class Peers(NamedTuple):
    """A pool's nodes that work."""

    number: int = 0
    last_allocated: datetime | None = None
    # Of those that have got through their start task.
    last_booted: datetime | None = None


def pools_with(context: RuleContext, *states: str) -> list[Pool]:
    return [pool for pool in context.living_pools if any(map(pool.node_states.get, states))]


def waits_for_start_task(pool: Pool) -> bool:
    return pool.properties.get("startTask", {}).get("waitForSuccess") is not False


def retries(node: Node) -> int:
    number = node.start_task_info.get("retryCount")
    return number if isinstance(number, int) else 0


def unusable_nodes(context: RuleContext) -> NodesByPool:
    return _first(pools_with(context, *UNUSABLE), Q(state__in=UNUSABLE))


def failed_start_tasks(context: RuleContext) -> NodesByPool:
    """Find the nodes whose start task failed. Where tasks do not wait for it, only `startTaskInfo` shows that."""
    found = _first(pools_with(context, "starttaskfailed"), Q(state="starttaskfailed"))
    # Nodes keep the start task that they booted with, so an edit of `waitForSuccess` mends none.
    unguarded = [
        pool
        for pool in pools_with(context, *USABLE_NODE_STATES)
        if not waits_for_start_task(pool) or ("start-task-failed", pool.subject) in context.incidents
    ]
    for pk, nodes in _first(unguarded, Q(state__in=USABLE_NODE_STATES) & _START_TASK_FAILED).items():
        found.setdefault(pk, []).extend(nodes)
    return found


def stuck_nodes(context: RuleContext, ahead: timedelta = timedelta()) -> NodesByPool:
    """Find the nodes that have been starting for far too long, or will have been after `ahead`."""
    # One that was told to restart once its tasks are done waits for them.
    slow = Q(state__in=STARTING_NODE_STATES, running_tasks_count=0)
    slow &= Q(state_transition_time__lt=context.now + ahead - TIME_TO_RETRY)
    candidates = _first(pools_with(context, *STARTING_NODE_STATES), slow)
    peers = _first([nodes[0].pool for nodes in candidates.values()], Q(state__in=USABLE_NODE_STATES), _PEERS_TIMED)
    found = {
        pk: [node for node in nodes if _overdue(context, node, peers.get(pk, []), ahead)]
        for pk, nodes in candidates.items()
    }
    return {pk: nodes for pk, nodes in found.items() if nodes}


def peers_in(pools: Iterable[Pool]) -> dict[int, Peers]:
    usable = Node.objects.living().filter(pool__in=list(pools), state__in=USABLE_NODE_STATES)
    # By subquery, since the negation of a test on JSON drops the rows that lack its key.
    working = usable.exclude(pk__in=usable.filter(_START_TASK_FAILED))
    booted = Max("last_boot_time", filter=~Q(pk__in=usable.filter(_START_TASK_RUNS)))
    rows = working.values_list("pool").annotate(Count("pk"), Max("creation_time"), booted=booted).order_by()
    return {pool: Peers(*values) for pool, *values in rows}


def not_yet_proven(pool: Pool, since: datetime) -> QuerySet[Node]:
    """Return the nodes that are starting, or that take tasks while a start task that began after `since` runs."""
    running = Q(state__in=USABLE_NODE_STATES, last_boot_time__gt=since) & _START_TASK_RUNS
    return pool.nodes.living().filter(Q(state__in=STARTING_NODE_STATES) | running)


def failed_at(node: Node) -> datetime:
    """Return when the node's fault showed. It does not move with the retries of a start task."""
    if node.state == "starttaskfailed" or (node.state in USABLE_NODE_STATES and node.start_task_info.get("result")):
        ended = parse_time(node.start_task_info.get("endTime"))
    else:
        ended = node.last_boot_time if node.state in USABLE_NODE_STATES else None
    return ended or node.state_transition_time or node.changed_at


def _first(pools: list[Pool], condition: Q, most: int = MAX_NODES_EXAMINED) -> NodesByPool:
    by_pk = {pool.pk: pool for pool in pools}
    nodes: QuerySet[Any] = Node.objects.living().filter(condition, pool__in=by_pk).defer("encrypted_properties")
    nodes = nodes.alias(position=Window(RowNumber(), partition_by="pool", order_by="key"))
    found: NodesByPool = {}
    for node in nodes.filter(position__lte=most).order_by("key") if pools else ():
        node.pool = by_pk[node.pool_id]
        found.setdefault(node.pool_id, []).append(node)
    return found


def _overdue(context: RuleContext, node: Node, peers: list[Node], ahead: timedelta) -> bool:
    if node.state == "waitingforstarttask" and retries(node) >= MANY_RETRIES:
        return True
    # A restart that waited for its tasks began only after the last of them.
    since = latest_of([node.state_transition_time, *task_end_times(node)])
    took = [length for peer in peers if (length := _time_taken(peer, node.state))]
    # With nothing to compare it with and no work waiting, a slow start gets the benefit of the doubt.
    usual = median(took) if took else 0 if peers or node.pool.queued_tasks else TIME_TO_START.total_seconds()
    return context.age(since) + ahead > max(TIME_TO_START, timedelta(seconds=2 * usual))


def task_end_times(node: Node) -> list[datetime | None]:
    """List when the tasks that the node still reports ended, whether or not their client has deleted them."""
    tasks = [task for task in node.properties.get("recentTasks") or () if isinstance(task, dict)]
    return [parse_time((task.get("executionInfo") or {}).get("endTime")) for task in tasks]


def _time_taken(peer: Node, state: str) -> float | None:
    """Return the seconds that a working node spent on this part of its start."""
    began, ended = (parse_time(peer.start_task_info.get(name)) for name in ("startTime", "endTime"))
    if state != "waitingforstarttask":
        # Packages and container images are fetched between the boot and the start task.
        began, ended = peer.last_boot_time, began
    return (ended - began).total_seconds() if began and ended else None
