"""The poll of one pool's nodes, and that of the account's node counts."""

from collections import Counter

from django.db.models import Count, Max

from dashboard.accounts.budget import calls_per_second
from dashboard.batch import BatchError
from dashboard.mirror.models import BROKEN_NODE_STATES, Poll, Pool
from dashboard.mirror.store import Store
from dashboard.mirror.sync.absence import says_deleted
from dashboard.mirror.sync.hints import Hints
from dashboard.mirror.sync.listings import list_all
from dashboard.mirror.sync.poll_run import PollRun
from dashboard.mirror.tally.ledger import Ledger
from dashboard.mirror.watch import request_poll

NODES_SECONDS = 30
# The nodes of a pool with work give the first word of failing tasks, so they are read sooner unless they are many.
WORKING_SECONDS, MAX_NODES_READ_SOONER = 15, 1000
EMPTY_SECONDS = 600
# Node counts are read when a round of the pools' nodes takes longer than this, with this part of the budget at most.
COUNTS_SECONDS, COUNTS_PART = 60, 0.1


def poll_nodes(run: PollRun) -> float | None:
    pool = run.poll.pool
    assert pool
    hints, broken = Hints(pool), pool.broken_nodes
    store = Store(run.poll, pool.nodes.all(), on_change=hints.compare)
    try:
        if pool.gone_at:
            # Its nodes went with it.
            store.mark_deleted(store.expect())
            return None
        # A pool that is steady at no nodes has none to list. Its own poll prompts this one when that changes.
        if pool.current_nodes or pool.allocation_state != "steady" or pool.node_states or run.foreground:
            list_all(run, store, f"/{pool.subject}/nodes")
    except BatchError as error:
        if not says_deleted(error):
            raise
        request_poll(pool.account.polls.filter(kind=Poll.Kind.POOLS))
        if pool.state != "deleting":
            run.results["synced_at"] = run.poll.synced_at
        return NODES_SECONDS
    finally:
        _count_nodes(pool)
        hints.apply()
    ledger = None if run.foreground else Ledger(pool)
    if ledger:
        ledger.follow(run.began_at, run.poll.synced_at)
    run.found_trouble = pool.broken_nodes > broken or bool(ledger and ledger.found_failures)
    if not pool.node_counts and pool.allocation_state == "steady" and not (ledger and ledger.books.reading):
        return EMPTY_SECONDS
    has_work = pool.queued_tasks or any(group.get("running") for group in pool.node_counts.values())
    return WORKING_SECONDS if has_work and pool.current_nodes <= MAX_NODES_READ_SOONER else NODES_SECONDS


def poll_node_counts(run: PollRun) -> float:
    """Bring forward the node listings whose counts have changed, where they are spaced out. A call covers ten pools."""
    account = run.poll.account
    listings = account.polls.filter(kind=Poll.Kind.NODES, due_at__isnull=False)
    if run.foreground or listings.aggregate(longest=Max("round_seconds", default=0))["longest"] <= COUNTS_SECONDS:
        return COUNTS_SECONDS
    mirrored = dict(account.pools.living().values_list("key", "node_counts"))
    # Its many small pages are all paid for as a list's later pages are.
    with run.client_that_waits() as client:
        differing = [
            key
            for counts in client.items("/nodecounts")
            if (key := str(counts.get("poolId")).lower()) in mirrored
            and _health(counts.get("dedicated", {}), counts.get("lowPriority", {})) != _health(*mirrored[key].values())
        ]
    request_poll(listings.filter(pool__key__in=differing, pool__gone_at=None))
    return max(NODES_SECONDS, len(mirrored) / 10 / (COUNTS_PART * calls_per_second()))


def _health(*groups: dict[str, int]) -> Counter[str]:
    """Add up node counts, less the difference between idle and running, which changes all the time."""
    states: Counter[str] = Counter()
    for group in groups:
        for state, number in group.items():
            states["idle" if state == "running" else state.lower()] += number
    del states["total"]
    return +states


def _count_nodes(pool: Pool) -> None:
    counts: dict[str, dict[str, int]] = {}
    groups = pool.nodes.living().values_list("is_dedicated", "state").annotate(Count("pk")).order_by()
    for dedicated, state, number in groups:
        counts.setdefault("dedicated" if dedicated else "spot", {})[state] = number
    if counts != pool.node_counts:
        broken = sum(group.get(state, 0) for group in counts.values() for state in BROKEN_NODE_STATES)
        Pool.objects.filter(pk=pool.pk).update(node_counts=counts, broken_nodes=broken)
        pool.node_counts, pool.broken_nodes = counts, broken
