"""Keeps a job from being blamed for what its pool's bad nodes did."""

from collections import Counter
from collections.abc import Mapping
from datetime import datetime, timedelta
from operator import attrgetter

from dashboard.mirror.models import STARTING_NODE_STATES, Job, Node, Pool
from dashboard.triage.bad_nodes.attempts import running
from dashboard.triage.bad_nodes.judge import MIN_FAILURES, NODE_RULE, blamed_lately, judge, takes_tasks
from dashboard.triage.bad_nodes.record import Record, record_of
from dashboard.triage.context import Key, RuleContext
from dashboard.triage.rule import UNDECIDED, Undecided

# The failed share of a job's other tasks below which some nodes explain its failures.
_FEW = 0.2
# A job's incident waits this long past the time that its tasks take to fail, or for nodes that are on their way.
_TIME_TO_COMPARE, _TIME_TO_ARRIVE, _LONGEST_WAIT = timedelta(minutes=1), timedelta(minutes=5), timedelta(minutes=10)
_MAX_NODES, _MAX_LATER = 20, 1000


def nodes_to_blame(
    context: RuleContext, job: Job, by_node: Mapping[str, int], failed: int, finished: int
) -> list[Key] | Undecided:
    """List the bad nodes, if without them the job would be fine. `by_node` counts its latest failures.

    It is undecided, for a few minutes, while the failures are all on a few nodes and the others have yet to show
    whether they do better.
    """

    def explain(names: list[str]) -> bool:
        theirs = sum(by_node[name] for name in names)
        return theirs > failed / 2 and failed - theirs < max(MIN_FAILURES, _FEW * (finished - theirs))

    pool = context.pools.get(job.pool_key)
    keys = {name: (NODE_RULE, Node(pool=pool or Pool(name=job.pool_name), name=name).subject) for name in by_node}
    if pool is None:
        # A client may delete its pool at the end of a run.
        cited = [name for name in by_node if (job.pool_key, name) in context.once(blamed_lately)]
        return [keys[name] for name in cited] if explain(cited) else []
    blamed = [name for name, key in keys.items() if key in context.open_keys]
    blamed += _blamed_before(context, job, pool, {name: n for name, n in by_node.items() if name not in blamed})
    if explain(blamed):
        return [keys[name] for name in blamed]
    if ("tasks-failing", job.subject) in context.incidents:
        return []
    most = sorted(by_node.keys() - blamed, key=lambda name: (-by_node[name], name))[:_MAX_NODES]
    # A bad node fails task after task. One failure on each of several shows nothing, if the job has no more to run.
    scattered = max(by_node.values(), default=0) == 1 and not (job.running_tasks or job.queued_tasks)
    if scattered or not explain([*blamed, *most]):
        return []
    excused = context.once(judge, pool).excused
    nodes = pool.nodes.living().filter(key__in=[name.lower() for name in most if name not in excused])
    records = [record for node in nodes if (record := context.once(record_of, node))]
    suspected = [record.node.name for record in records if record.node.name in by_node]
    return UNDECIDED if suspected and explain(blamed + suspected) and _may_be_them(context, job, pool, records) else []


def _blamed_before(context: RuleContext, job: Job, pool: Pool, by_node: Mapping[str, int]) -> list[str]:
    """List the nodes whose incident is over, and covered most of these failures."""
    cited, failing = context.once(blamed_lately), context.once(judge, pool).failing
    until = {
        name: cited[pool.key, name]
        for name in by_node
        if (pool.key, name) in cited and not (name in failing and takes_tasks(failing[name].node))
    }
    if not until:
        return []
    later = job.failures.filter(node_name__in=until, failed_at__gt=min(until.values()))
    since = Counter(name for name, at in later.values_list("node_name", "failed_at")[:_MAX_LATER] if at > until[name])
    return [name for name in until if 2 * since[name] < by_node[name]]


def _may_be_them(context: RuleContext, job: Job, pool: Pool, records: list[Record]) -> bool:
    """Tell whether more is about to be known, and it has not been waited for too long."""
    names = {record.node.name for record in records}
    if 2 * len(names) > max(pool.target_nodes, pool.current_nodes):
        return False
    arriving = sum(pool.node_states.get(state, 0) for state in STARTING_NODE_STATES) or (
        pool.allocation_state == "resizing" and pool.target_nodes > pool.current_nodes
    )
    time_to_fail = max(record.time_to_fail for record in records)
    if time_to_fail > _LONGEST_WAIT:
        return False
    wait = _TIME_TO_COMPARE + time_to_fail
    wait = max(wait, _TIME_TO_ARRIVE) if arriving and pool.usable_nodes <= len(names) else wait
    under_way = any(
        each.job == job.pk or each.node in names or each.took <= time_to_fail for each in context.once(running, pool)
    )
    # Failures are grouped, and so reach the rule about nodes, a moment after they are read.
    unscreened = not job.failures.filter(failed_at__gte=records[0].last_failure).exists() and job.listed_failed_tasks
    if not (under_way or pool.queued_tasks or unscreened):
        return False
    # The wait begins anew for another node, or for one that has passed a task since.
    first = min((record.node for record in records), key=attrgetter("key"))
    began = context.ask(_first_suspected, job, context.now, unless=[first.key, first.total_tasks_succeeded])
    return max(context.age(began), context.age(max(record.last_failure for record in records))) < wait


def _first_suspected(job: Job, now: datetime) -> datetime:
    """Return `now`, for the job's cache to remember."""
    return now
