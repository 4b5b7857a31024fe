"""Sums up each account for the overview and the API."""

from collections import Counter
from dataclasses import dataclass, field

from dashboard.access.models import Role
from dashboard.access.roles import Access
from dashboard.accounts.models import Account
from dashboard.mirror.filters import NEEDS_ATTENTION
from dashboard.mirror.freshness import Freshness, account_freshness
from dashboard.mirror.models import FINISHED_JOB_STATES, Pool
from dashboard.mirror.settling import job_counts

MAX_POOLS_SHOWN = 20


@dataclass
class AccountSummary:
    account: Account
    # The reader's.
    role: Role | None
    freshness: Freshness
    pools: int = 0
    unfinished_jobs: int = 0
    nodes: Counter[str] = field(default_factory=Counter)
    tasks: dict[str, int] = field(
        default_factory=lambda: dict.fromkeys(("queued", "running", "succeeded", "failed"), 0)
    )
    # The worst MAX_POOLS_SHOWN across the accounts, and how many there are in this one.
    attention: list[Pool] = field(default_factory=list)
    pools_needing_attention: int = 0


def summaries(access: Access, accounts: list[Account]) -> list[AccountSummary]:
    """Sum up what this person may see of each of these accounts."""
    fresh = account_freshness(accounts)
    by_account = {
        account.pk: AccountSummary(account, access.best_role_in(account), fresh[account.pk]) for account in accounts
    }
    pools = Pool.objects.visible_to(access).living().filter(account__in=accounts)
    for account_id, counts, troubled, broken in pools.values_list("account", "node_counts", "troubled", "broken_nodes"):
        summary = by_account[account_id]
        summary.pools += 1
        summary.pools_needing_attention += bool(troubled or broken)
        for group in counts.values():
            summary.nodes.update(group)
    for pool in pools.filter(NEEDS_ATTENTION).order_by("-troubled", "-queued_tasks", "key")[:MAX_POOLS_SHOWN]:
        pool.account = by_account[pool.account_id].account
        by_account[pool.account_id].attention.append(pool)
    for counts in job_counts(access, list(by_account)):
        summary = by_account[counts.account_id]
        if counts.state not in FINISHED_JOB_STATES:
            summary.unfinished_jobs += counts.jobs
            summary.tasks["queued"] += counts.active
        for name in ("running", "succeeded", "failed"):
            summary.tasks[name] += getattr(counts, name)
    return list(by_account.values())
