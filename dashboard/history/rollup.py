"""Adds the usage of pools and jobs that have ended to the roll-ups, so that reports need not read their samples.

The samples stay, for a report on one pool or job. An owner is marked in the transaction that adds it, so a report
counts it once, from one or the other. Roll-ups hold time and never money: prices are applied when they are read.
"""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import Any

from django.db import transaction
from django.db.models import Exists, OuterRef, QuerySet
from django.utils import timezone

from dashboard.accounts.models import Account
from dashboard.base.sql import bulk_write_lock, insert_rows
from dashboard.history.charges.ledger import charges_lock
from dashboard.history.charges.rollup import roll_up_charges
from dashboard.history.days import Days, days_lived, days_of
from dashboard.history.models import SAMPLES, TOTALS, DailyUsage, MachineKind, PoolSample
from dashboard.history.owners import OWNERS_AT_ONCE, Kind, load_owners
from dashboard.history.periods import Grain
from dashboard.history.series import life_of
from dashboard.history.store import add_rows
from dashboard.history.uses import Minutes
from dashboard.mirror.models import Pool
from dashboard.mirror.settling import MIN_REST


def roll_up(account: Account) -> bool:
    """Roll up a batch of pools and one of jobs. Return True if there may be more."""
    pools = account.pools.filter(gone_at__lt=timezone.now() - MIN_REST, rolled_up_at=None)
    jobs = account.jobs.filter(unsettled=False, rolled_up_at=None)
    return OWNERS_AT_ONCE in (_roll_up(account, pools), _roll_up(account, jobs))


@transaction.atomic
def take_back(kind: Kind, pks: Sequence[int]) -> None:
    """Undo the roll-up of these. Call it before giving them more samples, as when a deleted pool turns up again."""
    totals = TOTALS[kind].objects.filter(owner__in=pks)
    if kind is Pool:
        _add_daily(list(totals.values(*_columns(Pool))), days_of(Pool, pks), sign=-1)
        roll_up_charges(pks, sign=-1)
    totals.delete()
    kind.objects.filter(pk__in=pks).update(rolled_up_at=None)


def _roll_up(account: Account, ended: QuerySet[Any]) -> int:
    kind = ended.model
    if not (pks := list(ended.values_list("pk", flat=True)[:OWNERS_AT_ONCE])):
        return 0
    # Read first: on SQLite, the transaction holds up every other writer.
    days = days_of(kind, pks)
    totals = list(_totals(kind, account, days))
    with bulk_write_lock(), charges_lock(account):
        locked = ended.filter(pk__in=pks).select_for_update(no_key=True, skip_locked=True)
        still_ended = set(locked.values_list("pk", flat=True))
        kind.objects.filter(pk__in=still_ended).update(rolled_up_at=timezone.now())
        totals = [total for total in totals if total["owner_id"] in still_ended]
        columns = _columns(kind)
        insert_rows(TOTALS[kind], columns, [[total[name] for name in columns] for total in totals])
        if kind is Pool:
            _add_daily(totals, days, sign=1)
            roll_up_charges(list(still_ended), sign=1)
    return len(pks)


def _columns(kind: Kind) -> list[str]:
    return [field.attname for field in TOTALS[kind]._meta.concrete_fields]


def _totals(kind: Kind, account: Account, days: dict[int, Days]) -> Iterator[dict[str, Any]]:
    """Yield the columns of each owner's `Total`. A job that never held a slot is in no report, and gets none."""
    owners, names = load_owners(kind.objects.all(), [account], list(days)), SAMPLES[kind].measures()
    machines = {
        machine: MachineKind.objects.get_or_create(account=account, vm_size=machine.vm_size, system=machine.system)[0]
        for machine in {machine for _, machine in owners.values()}
    }
    earlier = Pool.objects.filter(account=account, key=OuterRef("key"), pk__lt=OuterRef("pk"))
    with_namesakes = Pool.objects.filter(Exists(earlier), pk__in=list(days) if kind is Pool else [])
    reused = set(with_namesakes.values_list("pk", flat=True))
    for pk, (owner, machine) in owners.items():
        minutes = Minutes.of(dict(zip(names, map(sum, zip(*days[pk].values(), strict=True)), strict=True)))
        first, last, life = min(days[pk]), max(days[pk]), life_of(owner)
        total = {"owner_id": pk, "machine_id": machines[machine].pk, "key": owner.key, **minutes._asdict()}
        total |= {"first_day": first, "last_day": last, "overnight": first < last}
        if kind is Pool:
            yield total | {"life_start": life.start, "life_stop": life.stop, "reused": pk in reused}
        elif minutes.slots:
            yield total | {"pool_key": owner.pool_key}


def _add_daily(totals: Sequence[dict[str, Any]], days: dict[int, Days], *, sign: int) -> None:
    """Add these pools' days to `DailyUsage`, or subtract them."""
    parts: dict[tuple[Any, ...], list[Sequence[float]]] = defaultdict(list)
    nothing = [0] * len(PoolSample.measures())
    for total in totals:
        own = days[total["owner_id"]]
        for days_key, expected in days_lived(own, range(total["life_start"], total["life_stop"])):
            amounts = (expected, *own.get(days_key[0], nothing))
            for pool_key in ("", total["key"]) if total["reused"] else ("",):
                parts[pool_key, total["machine_id"], *days_key].append(amounts)
    rows = [
        (*key, Grain.MONTH.start_of(key[2]), Grain.DAY.value, *(sign * sum(each) for each in zip(*part, strict=True)))
        for key, part in sorted(parts.items())
    ]
    unique = ["pool_key", "machine_id", "start", "seen_before", "seen_after"]
    add_rows(DailyUsage, [*unique, "month", "grain"], ["expected", *PoolSample.measures()], rows, unique)
