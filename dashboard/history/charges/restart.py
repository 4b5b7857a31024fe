"""Forgets who was charged, so that a past which went to the wrong teams can be charged again."""

from dashboard.accounts.models import Account
from dashboard.audit.trail import record
from dashboard.base.sql import bulk_write_lock
from dashboard.history.charges.ledger import charges_lock
from dashboard.history.models import ChargePass, ChargeTotal, DailyCharge, JobCharge, MachineKind, PoolCharge


def restart_charges(*, actor: str) -> None:
    """Leave every sample uncharged. Workers then charge each to the present owners, as they do after an upgrade."""
    record(actor, "chargeback.restarted", "Had all past usage assigned again, to its present owners.")
    for account in Account.objects.order_by("pk"):
        machines = MachineKind.objects.filter(account=account)
        with bulk_write_lock(), charges_lock(account):
            JobCharge.objects.filter(job__in=account.jobs.all()).delete()
            PoolCharge.objects.filter(pool__in=account.pools.all()).delete()
            for roll_up in (DailyCharge, ChargeTotal):
                roll_up.objects.filter(machine__in=machines).delete()
            ChargePass.objects.filter(account=account).delete()
