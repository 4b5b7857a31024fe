"""Node and task counts, and whether a resource exists, in the form of Azure's own answers."""

from django.http import Http404

from dashboard import batch
from dashboard.access.roles import Access
from dashboard.accounts.models import Account
from dashboard.live.lists import LiveItem, LiveList, live_items
from dashboard.live.reads import cached_read
from dashboard.mirror.items import snake_cased
from dashboard.mirror.lookup import PATHS, find
from dashboard.mirror.models import Job, Node, Poll, Pool, Schedule
from dashboard.mirror.states import NODE_STATES
from dashboard.mirror.watch import covering

# Azure runs the words of a state together, but not those of its count.
_COUNT_NAMES = {
    "starttaskfailed": "start_task_failed",
    "waitingforstarttask": "waiting_for_start_task",
    "leavingpool": "leaving_pool",
    "upgradingos": "upgrading_os",
}


def read_task_counts(job: Job) -> LiveItem:
    """Read Azure's own count of a job's tasks and their slots. It can lag behind the tasks."""
    path = f"/{job.subject}/taskcounts"

    def read(client: batch.BatchClient) -> LiveItem:
        counts = client.get(path)
        return live_items([snake_cased({name: counts.get(name, {}) for name in ("taskCounts", "taskSlotCounts")})])[0]

    return cached_read(job.account, (path,), read)


def require_existing(access: Access, account: Account, kind: type[Pool] | type[Schedule], name: str) -> None:
    """Raise unless the mirror or else Azure has it: it may have been made since the mirror's last read."""
    try:
        find(account, kind, {kind.noun: name})
    except Http404:
        # Whose it is would not be known.
        if name in (".", "..") or not access.sees_all_of(account):
            raise
        path = batch.path(PATHS[kind].partition("/")[0], name)
        cached_read(account, ("exists", path.lower()), lambda client: client.request("HEAD", path).status, seconds=2)
    else:
        # Azure is not asked about one that is hidden from this person.
        find(account, kind, {kind.noun: name}, access=access)


def _node_counts(account: Account, access: Access) -> list[LiveItem]:
    """Count from the mirror's node listings: Azure's own count takes a call for every ten pools, and can lag."""
    synced = dict(Poll.objects.filter(covering(account, Node)).values_list("pool_id", "synced_at"))
    pools = account.pools.visible_to(access).living().defer("properties", "encrypted_properties")
    return [
        LiveItem(
            id=pool.name,
            pool_id=pool.name,
            total=sum(pool.node_states.values()),
            usable=pool.usable_nodes,
            broken=pool.broken_nodes,
            dedicated=_by_state(pool.node_counts.get("dedicated", {})),
            low_priority=_by_state(pool.node_counts.get("spot", {})),
            synced_at=synced.get(pool.pk) or pool.changed_at,
        )
        for pool in pools.order_by("key")
    ]


def _by_state(counts: dict[str, int]) -> dict[str, int]:
    every = dict.fromkeys(NODE_STATES, 0) | counts
    return {_COUNT_NAMES.get(state, state): number for state, number in every.items()} | {"total": sum(every.values())}


NODE_COUNTS = LiveList(
    noun="node count",
    owner=Account,
    path="nodecounts",
    read=_node_counts,
    fields={"pool_id": str, "total": int, "usable": int, "broken": int, "dedicated": dict, "low_priority": dict},
    filters=("pool_id",),
)
