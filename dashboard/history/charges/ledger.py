"""Gathers changes to charges, shares out the time of pools that no team owns, and saves it all."""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from contextlib import AbstractContextManager
from typing import Any, NamedTuple

from django.db.models import Q

from dashboard.accounts.models import Account
from dashboard.base.batches import batched
from dashboard.base.sql import serialized
from dashboard.history.charges.payers import Payers
from dashboard.history.charges.rollup import roll_up_charges
from dashboard.history.models import NOBODY, JobCharge, PoolCharge
from dashboard.history.owners import OWNERS_AT_ONCE
from dashboard.history.periods import Grain
from dashboard.history.store import Measures, add_rows
from dashboard.history.uses import KINDS, NODE_TIME

# Amounts are multiples of this power of two, so that floats add and subtract them without error.
_UNIT = 2**-20
# What a pool has besides its jobs' work. With `presence`, a pool that has no nodes is still somebody's.
_OVERHEAD = ("presence", *NODE_TIME)
_BUSY = tuple(f"busy_{kind}" for kind in KINDS)
_GRAINS = (Grain.DAY, Grain.MONTH)


class Line(NamedTuple):
    """Tells apart the charges of one pool on one day."""

    payer: int
    workload: str = ""
    shared: bool = False


def charges_lock(account: Account) -> AbstractContextManager[None]:
    """Open the transaction in which an account's charges, or the samples and roll-ups that they follow, may change."""
    return serialized(f"charges {account.pk}")


def chargeable(sample: Measures) -> Counter[str]:
    """Return what there is to be charged of a pool's sample, before its jobs take their parts."""
    return Counter({"presence": sample["minutes"], **sample})


class Ledger:
    """Use it within `charges_lock`. It knows of the pools' days that it has loaded, and of what it has posted."""

    def __init__(self, payers: Payers) -> None:
        self.payers = payers
        self.days: dict[int, dict[int, dict[Line, Counter[str]]]] = defaultdict(
            lambda: defaultdict(lambda: defaultdict(Counter))
        )
        self._pools: dict[tuple[Any, ...], Counter[str]] = defaultdict(Counter)
        self._jobs: dict[tuple[Any, ...], Counter[str]] = defaultdict(Counter)

    def payer_of(self, team_pk: int | None) -> int:
        return self.payers.get(team_pk, NOBODY)

    def load(self, pks: Sequence[int], days: Collection[int] | None = None) -> None:
        """Load these pools' charges of some days, or of all. Do so before posting to them."""
        rows = PoolCharge.objects.filter(Q() if days is None else Q(start__in=days), grain=Grain.DAY)
        for batch in batched(pks, OWNERS_AT_ONCE):
            for row in rows.filter(pool__in=batch).values("pool", "start", *Line._fields, *PoolCharge.measures):
                self.days[row.pop("pool")][row.pop("start")][Line(*map(row.pop, Line._fields))].update(row)

    def left_of(self, sample: Measures, pool: int, day: int) -> Counter[str]:
        """Return the part of a pool's sample of a day that has not been charged."""
        return chargeable(sample) - sum(self.days[pool][day].values(), Counter[str]())

    def post(self, pool: int, day: int, line: Line, amounts: Measures, *, sign: int = 1, job: int = 0) -> None:
        signed = {name: sign * amount for name, amount in amounts.items() if amount}
        self.days[pool][day][line].update(signed)
        self._pools[pool, Grain.DAY.value, day, *line].update(signed)
        self._pools[pool, Grain.MONTH.value, Grain.MONTH.start_of(day), *line].update(signed)
        if job:
            self._jobs[job, day, pool, line.payer, line.workload].update(signed)

    def charge_work(self, job: int, pool: int, day: int, line: Line, work: Measures, left: Counter[str]) -> None:
        """Charge a job's work, and take it from what is `left` of its pool's sample. It never gets more than that."""
        taken = {name: min(_rounded(max(0, work.get(name, 0))), left[name]) for name in JobCharge.measures}
        left.subtract(taken)
        self.post(pool, day, line, taken, job=job)

    def charge_overhead(self, pool: int, day: int, payer: int, left: Counter[str]) -> None:
        """Charge what its jobs have left to the pool's owner or, with none, to its users."""
        if amounts := {name: left[name] for name in _OVERHEAD if left[name]}:
            self.post(pool, day, Line(payer, shared=payer == NOBODY), amounts)
            if payer == NOBODY:
                self.share_out(pool, day)

    def share_out(self, pool: int, day: int, among: Collection[int] | None = None) -> None:
        """Divide a day's shared time afresh: all of it, or only the shares of those `among` which it is to stay."""
        pot = Counter[str]()
        for line, amounts in list(self.days[pool][day].items()):
            if line.shared and (among is None or line.payer in among):
                pot.update(amounts)
                self.post(pool, day, line, amounts, sign=-1)
        weights = {payer: use for payer, use in self._use(pool, day).items() if among is None or payer in among}
        whole = sum(weights.values())
        for payer, weight in sorted(weights.items()) or [(NOBODY, 0)]:
            # The last takes all that is left, so nothing is lost to rounding.
            part = weight / whole if weight < whole else 1
            share = {name: _rounded(amount * part) for name, amount in pot.items()}
            self.post(pool, day, Line(payer, shared=True), share)
            pot.subtract(share)
            whole -= weight

    def save(self) -> None:
        pks = sorted({key[0] for key, amounts in self._pools.items() if any(amounts.values())})
        for batch in batched(pks, OWNERS_AT_ONCE):
            roll_up_charges(batch, sign=-1)
        _save(PoolCharge, ("pool_id", "grain", "start", *Line._fields), self._pools, Q(grain__in=_GRAINS))
        _save(JobCharge, ("job_id", "start", "pool_pk", "payer", "workload"), self._jobs, Q())
        for batch in batched(pks, OWNERS_AT_ONCE):
            roll_up_charges(batch, sign=1)

    def _use(self, pool: int, day: int) -> Mapping[int, float]:
        """Weigh the payers by their busy time on this day or, if nothing ran, as they were weighed the day before."""
        days = self.days[pool]
        if use := _weights(days[day].items(), _BUSY, shared=False):
            return use
        before = days[last].items() if (last := max((each for each in days if each < day), default=0)) else ()
        use = _weights(before, _BUSY, shared=False) or _weights(before, ("presence",), shared=True)
        for deleted in use.keys() - self.payers.values():
            # It keeps its share of a day that it already has one of.
            if Line(deleted, shared=True) not in days[day]:
                use.update({NOBODY: use.pop(deleted)})
        return use


def _weights(lines: Iterable[tuple[Line, Counter[str]]], measures: Sequence[str], *, shared: bool) -> Counter[int]:
    found = Counter[int]()
    for line, amounts in lines:
        if line.shared == shared:
            found[line.payer] += sum(amounts[name] for name in measures)
    return +found


def _rounded(amount: float) -> float:
    return round(amount / _UNIT) * _UNIT


def _save(model: Any, keys: Sequence[str], changes: Mapping[tuple[Any, ...], Counter[str]], indexed: Q) -> None:
    """Add the changes, and delete the rows that they empty. A key begins with a pool or job."""
    changed = sorted(key for key, amounts in changes.items() if any(amounts.values()))
    add_rows(model, keys, model.measures, [(*key, *(changes[key][name] for name in model.measures)) for key in changed])
    lowered = [key for key in changed if max(changes[key].values()) <= 0]
    empty = model.objects.filter(indexed, **dict.fromkeys(model.measures, 0))
    for batch in batched(lowered, OWNERS_AT_ONCE):
        starts = {key[keys.index("start")] for key in batch}
        empty.filter(**{f"{keys[0]}__in": {key[0] for key in batch}}, start__in=starts).delete()
