"""Keeps the owners of an account's resources and workloads up to date."""

from dashboard.accounts.models import Account
from dashboard.mirror.ownership import assign_owners
from dashboard.workloads.owners import assign_workloads

TIME_LIMIT_SECONDS = 10


def update_owners(account: Account, *, seconds: float = TIME_LIMIT_SECONDS) -> bool:
    """Return True if older rows are left."""
    has_more = assign_owners(account, seconds=seconds)
    assign_workloads(account.workloads.all())
    return has_more
