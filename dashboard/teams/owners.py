"""Keeps the owners of an account's resources, workloads and past usage up to date."""

from dashboard.accounts.models import Account
from dashboard.history.charges.past import charge_past
from dashboard.history.charges.payers import current_payers
from dashboard.mirror.ownership import assign_owners
from dashboard.workloads.owners import assign_workloads

TIME_LIMIT_SECONDS = 10


def update_owners(account: Account, *, seconds: float = TIME_LIMIT_SECONDS) -> bool:
    """Return True if older rows are left."""
    # Before the owners are assigned, since a new claim on the past asks for that.
    current_payers()
    has_more = assign_owners(account, seconds=seconds)
    assign_workloads(account.workloads.all())
    return has_more or charge_past(account, seconds=seconds)
