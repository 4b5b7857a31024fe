from collections.abc import Sequence

from django.db import transaction
from django.db.models import Q

from dashboard.accounts.models import Account, EnvironmentKey
from dashboard.audit.trail import record
from dashboard.base.batches import delete_in_steps
from dashboard.base.sql import serialized

MAX_ROWS_AT_ONCE = 200
WHAT_GOES = (
    "Batchdeck forgets its credentials, history, costs, incidents, operations, workloads and status pages, and the "
    "roles on it. The audit trail stays. Nothing in Azure changes."
)


@transaction.atomic
def stop_account(account: Account) -> None:
    """Take its polls, and with them the right to write its rows, so that nothing is added while those are deleted."""
    Account.objects.filter(pk=account.pk).update(paused=True, read_only=True)
    account.polls.exclude(pool=None, job=None).delete()
    account.polls.update(due_at=None, lease=None, leased_until=None)


def remove_account(account: Account, *, actor: str, losses: Sequence[str] = ()) -> None:
    """Forget the account and all that was mirrored of it. Its audit trail stays, and records the `losses`."""
    stop_account(account)
    # In steps: on SQLite, a million rows in one transaction would hold up every other account.
    small_jobs = account.jobs.filter(Q(total_tasks__lte=MAX_ROWS_AT_ONCE) | Q(cleared_at__isnull=False))
    for rows, step in ((small_jobs, MAX_ROWS_AT_ONCE), (account.jobs, 1), (account.pools, MAX_ROWS_AT_ONCE)):
        for _ in delete_in_steps(rows.all(), size=step):
            pass
    with serialized("accounts"):
        if Account.objects.filter(pk=account.pk).delete()[0]:
            EnvironmentKey.outdate(account)
            summary = " ".join([f"Removed the account at {account.url}.", *losses])
            record(actor, "account.removed", summary, account=account)
