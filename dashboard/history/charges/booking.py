"""Charges each minute's sample to the teams that own its pools and jobs at that moment."""

from collections.abc import Mapping, Sequence
from typing import Any

from django.db.models import OuterRef, Subquery

from dashboard.accounts.models import Account
from dashboard.base.batches import batched
from dashboard.history.charges.ledger import Ledger, Line, chargeable, charges_lock
from dashboard.history.charges.payers import Payers
from dashboard.history.models import NOBODY, JobCharge, PoolCharge
from dashboard.history.owners import OWNERS_AT_ONCE
from dashboard.history.periods import Grain
from dashboard.history.store import Measures
from dashboard.mirror.models import Job, Pool


def charge_minute(payers: Payers, minute: int, pools: Mapping[Pool, Measures], jobs: Mapping[Job, Measures]) -> None:
    """Charge a sample. Call it within `charges_lock`."""
    ledger, day = Ledger(payers), Grain.DAY.start_of(minute)
    for shared in batched([pool.pk for pool in pools if ledger.payer_of(pool.team_id) == NOBODY], OWNERS_AT_ONCE):
        ledger.load(shared, {day, *_last_days_before(day, shared)})
    left, by_key = {pool: chargeable(seen) for pool, seen in pools.items()}, {pool.key: pool for pool in pools}
    working = [job for job, seen in jobs.items() if job.pool_key in by_key and any(map(seen.get, JobCharge.measures))]
    workloads = workloads_of([job.pk for job in working])
    for job in working:
        pool, line = by_key[job.pool_key], Line(ledger.payer_of(job.team_id), workloads.get(job.pk, ""))
        ledger.charge_work(job.pk, pool.pk, day, line, jobs[job], left[pool])
    for pool in pools:
        ledger.charge_overhead(pool.pk, day, ledger.payer_of(pool.team_id), left[pool])
    ledger.save()


def _last_days_before(day: int, pks: Sequence[int]) -> set[int]:
    earlier = PoolCharge.objects.filter(pool=OuterRef("pk"), grain=Grain.DAY, start__lt=day).order_by("-start")
    return set(Pool.objects.filter(pk__in=pks).values_list(Subquery(earlier.values("start")[:1]), flat=True)) - {None}


def workloads_of(job_pks: Sequence[int]) -> dict[int, str]:
    """Name the workload of each job that is in one. Of several, that is the oldest."""
    # Workloads are in a higher package, so they are reached through the job.
    names = Job.objects.values_list("pk", "steps__run__workload", "steps__run__workload__name").distinct()
    found = [row for batch in batched(job_pks, OWNERS_AT_ONCE) for row in names.filter(pk__in=batch) if row[1]]
    return {pk: name for pk, _, name in sorted(found, reverse=True)}


def name_workloads(account: Account, job_pks: Sequence[int]) -> None:
    """Put under their workload what these jobs used while they were in none. No team's sum changes."""
    for batch in batched(job_pks, OWNERS_AT_ONCE):
        with charges_lock(account):
            if unnamed := list(JobCharge.objects.filter(job__in=batch, workload="")):
                ledger, workloads = Ledger({}), workloads_of(batch)
                for charge in unnamed:
                    move(ledger, charge, Line(charge.payer, workloads.get(charge.job_id, "")))
                ledger.save()


def move(ledger: Ledger, charge: JobCharge, to: Line) -> None:
    amounts: dict[str, Any] = {name: getattr(charge, name) for name in JobCharge.measures}
    for line, sign in ((Line(charge.payer, charge.workload), -1), (to, 1)):
        ledger.post(charge.pool_pk, charge.start, line, amounts, sign=sign, job=charge.job_id)
