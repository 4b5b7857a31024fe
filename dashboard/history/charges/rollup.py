"""Keeps the charges of rolled-up pools in roll-ups of their own, so that a team's report reads as little as any."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from typing import Any

from dashboard.base.sql import insert_rows
from dashboard.history.days import Days, days_lived, days_of
from dashboard.history.models import CHARGED, COVERAGE, ChargeTotal, DailyCharge, PoolCharge, PoolSample, PoolTotal
from dashboard.history.periods import Grain
from dashboard.history.store import add_rows
from dashboard.history.uses import Minutes
from dashboard.mirror.models import Pool

# What one payer was charged for one pool, by day and workload.
_Charged = dict[tuple[int, str], Counter[str]]

_KEYS = ("payer", "machine_id", "start", "seen_before", "seen_after", "workload", "month")
_ADDED = ("expected", *COVERAGE, *CHARGED)


def roll_up_charges(pks: Sequence[int], *, sign: int) -> None:
    """Add the charges of those of these pools that have a `PoolTotal`, or take them out again."""
    if not (totals := PoolTotal.objects.in_bulk(pks)):
        return
    observed = days_of(Pool, list(totals))
    daily: dict[tuple[Any, ...], Counter[str]] = defaultdict(Counter)
    ranked = []
    for (pk, payer), charged in _charged(list(totals)).items():
        total = totals[pk]
        for days, workload, amounts in _daily(charged, observed[pk], range(total.life_start, total.life_stop)):
            daily[payer, total.machine_id, *days, workload, Grain.MONTH.start_of(days[0])].update(amounts)
        ranked.append(_total(total, payer, charged))
    add_rows(
        DailyCharge, _KEYS, _ADDED, [(*key, *(sign * daily[key][name] for name in _ADDED)) for key in sorted(daily)]
    )
    if sign < 0:
        DailyCharge.objects.filter(start__in={key[2] for key in daily}, **dict.fromkeys(_ADDED, 0)).delete()
        ChargeTotal.objects.filter(owner__in=list(totals)).delete()
    elif ranked:
        insert_rows(ChargeTotal, list(ranked[0]), [list(each.values()) for each in ranked])


def _charged(pks: Sequence[int]) -> dict[tuple[int, int], _Charged]:
    found: dict[tuple[int, int], _Charged] = defaultdict(lambda: defaultdict(Counter))
    rows = PoolCharge.objects.filter(pool__in=pks, grain=Grain.DAY)
    for pk, payer, day, workload, *amounts in rows.values_list("pool", "payer", "start", "workload", *CHARGED):
        found[pk, payer][day, workload].update(dict(zip(CHARGED, amounts, strict=True)))
    return found


def _daily(
    charged: _Charged, observed: Days, life: range
) -> Iterator[tuple[tuple[int, int, int], str, dict[str, Any]]]:
    """Yield the charges, and under no workload how much of each day of the pool's life was observed."""
    for (day, workload), amounts in charged.items():
        yield (day, day, day), workload, amounts
    names = PoolSample.measures()
    for days, expected in days_lived({day for day, _ in charged}, life):
        seen = dict(zip(names, observed.get(days[0], ()), strict=False))
        yield days, "", {"expected": expected} | {name: seen.get(name, 0) for name in COVERAGE}


def _total(total: PoolTotal, payer: int, charged: _Charged) -> dict[str, Any]:
    first, last = min(charged)[0], max(charged)[0]
    minutes = Minutes.of(sum(charged.values(), Counter()))
    columns = {"owner_id": total.pk, "payer": payer, "machine_id": total.machine_id, "key": total.key}
    return columns | {"first_day": first, "last_day": last, "overnight": first < last} | minutes._asdict()
