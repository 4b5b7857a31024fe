"""Goes through an account's past: once to charge samples that have no charges, and again for each team's claim.

A pass takes the jobs first, since what is left of a pool is divided by their use. Each batch is one transaction.
"""

import time
from collections import Counter, defaultdict
from collections.abc import Sequence
from typing import Any

from django.db.models import Max, QuerySet

from dashboard.accounts.models import Account
from dashboard.base.sql import bulk_write_lock
from dashboard.history.charges.booking import move, workloads_of
from dashboard.history.charges.ledger import Ledger, Line, charges_lock
from dashboard.history.charges.payers import by_team, current_payers
from dashboard.history.days import days_of
from dashboard.history.models import NOBODY, ChargePass, JobCharge, JobSample, Payer, PoolSample
from dashboard.history.owners import load_owners
from dashboard.history.periods import Grain
from dashboard.mirror.models import Job, Pool, Reassignment

JOBS_AT_ONCE, POOLS_AT_ONCE = 500, 100


def charge_past(account: Account, *, seconds: float) -> bool:
    """Take a pass further, if one is due. Return True if it is not over."""
    deadline = time.monotonic() + seconds
    while True:
        payers = current_payers()
        with bulk_write_lock(), charges_lock(account):
            cursor = ChargePass.objects.get_or_create(account=account)[0]
            if cursor.done_for is not None and cursor.done_for >= _last_claim(payers):
                return False
            if payers and Reassignment.objects.filter(account=account).exists():
                return True
            _step(account, cursor, payers)
        if time.monotonic() > deadline:
            return True


def is_being_charged(accounts: Sequence[Account]) -> bool:
    """Tell whether some of these accounts' past has yet to be charged, or to be claimed by a team."""
    newest = Payer.objects.exclude(team=None).aggregate(last=Max("claim", default=0))["last"]
    return ChargePass.objects.filter(account__in=accounts, done_for__gte=newest).count() < len(accounts)


def _last_claim(payers: Sequence[Payer]) -> int:
    return max((payer.claim for payer in payers), default=0)


def _step(account: Account, cursor: ChargePass, payers: Sequence[Payer]) -> None:
    if (newest := _last_claim(payers)) > cursor.begun_for:
        cursor.begun_for, cursor.at_pools, cursor.below = newest, False, None
    rows: QuerySet[Any] = (account.pools if cursor.at_pools else account.jobs).order_by("-pk")
    rows = rows.filter(pk__lt=cursor.below) if cursor.below else rows
    most = POOLS_AT_ONCE if cursor.at_pools else JOBS_AT_ONCE
    ledger, batch = Ledger(by_team(payers)), list(rows.values_list("pk", "team")[:most])
    owners = {pk: ledger.payer_of(team_pk) for pk, team_pk in batch}
    claimants = {payer.pk for payer in payers if payer.claim > (cursor.done_for or 0)}
    if cursor.at_pools:
        ledger.load(list(owners))
        _claim_overhead(ledger, owners, claimants)
        if cursor.done_for is None:
            _charge_overhead(ledger, owners)
    else:
        if cursor.done_for is None:
            _charge_work(ledger, account, owners)
        claimed = [pk for pk, payer in owners.items() if payer in claimants]
        for charge in JobCharge.objects.filter(job__in=claimed, payer=NOBODY):
            move(ledger, charge, Line(owners[charge.job_id], charge.workload))
    ledger.save()
    cursor.below = batch[-1][0] if len(batch) == most else None
    if cursor.below is None:
        cursor.at_pools, cursor.done_for = not cursor.at_pools, cursor.begun_for if cursor.at_pools else cursor.done_for
    cursor.save()


def _charge_work(ledger: Ledger, account: Account, owners: dict[int, int]) -> None:
    """Charge what the jobs' samples have and their charges lack, to the last pool that each was on."""
    uncharged: dict[tuple[int, int], Counter[str]] = defaultdict(Counter)
    for rows, sign in ((JobSample.objects.filter(grain=Grain.DAY), 1), (JobCharge.objects.all(), -1)):
        for pk, day, *amounts in rows.filter(job__in=list(owners)).values_list("job", "start", *JobCharge.measures):
            uncharged[pk, day].update(
                {name: sign * each for name, each in zip(JobCharge.measures, amounts, strict=True)}
            )
    pks, days = list({pk for pk, _ in uncharged}), {day for _, day in uncharged}
    pool_of = {pk: job.pool_pk for pk, (job, _) in load_owners(Job.objects.all(), [account], pks).items()}
    pools, workloads = list(set(pool_of.values()) - {None}), workloads_of(pks)
    ledger.load(pools, days)
    samples: Any = PoolSample.objects.filter(pool__in=pools, grain=Grain.DAY, start__in=days).values()
    left = {(each["pool_id"], each["start"]): ledger.left_of(each, each["pool_id"], each["start"]) for each in samples}
    for (pk, day), work in uncharged.items():
        if (pool_of[pk], day) in left:
            line = Line(owners[pk], workloads.get(pk, ""))
            ledger.charge_work(pk, pool_of[pk], day, line, work, left[pool_of[pk], day])


def _charge_overhead(ledger: Ledger, owners: dict[int, int]) -> None:
    names = PoolSample.measures()
    for pk, days in days_of(Pool, list(owners)).items():
        for day in sorted(days):
            ledger.charge_overhead(
                pk, day, owners[pk], ledger.left_of(dict(zip(names, days[day], strict=True)), pk, day)
            )


def _claim_overhead(ledger: Ledger, owners: dict[int, int], claimants: set[int]) -> None:
    """Give nobody's share of each pool to the claimant that owns it, or divide it with the claimants that used it."""
    unowned = Line(NOBODY, shared=True)
    for pk, payer in owners.items():
        for day, lines in sorted(ledger.days[pk].items()):
            if claimants and unowned in lines:
                if payer in claimants:
                    ledger.post(pk, day, Line(payer), lines[unowned])
                    ledger.post(pk, day, unowned, lines[unowned], sign=-1)
                else:
                    ledger.share_out(pk, day, among={NOBODY, *claimants})
