"""Usage reports: node time and its estimated cost, by pool, by job and by day or month."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import date
from functools import cached_property
from itertools import chain
from operator import itemgetter
from typing import Any

from django.db.models import Expression, F, IntegerField, Min, Q, QuerySet, Sum

from dashboard.base.batches import batched, grouped
from dashboard.base.sql import snapshot
from dashboard.base.words import HIDDEN
from dashboard.history.models import (
    CHARGED,
    COVERAGE,
    DailyCharge,
    DailyUsage,
    JobSample,
    MachineKind,
    PoolSample,
)
from dashboard.history.owners import OWNERS_AT_ONCE, Kind, load_owners
from dashboard.history.periods import Grain, overlap, time_of
from dashboard.history.prices.table import PriceTable, Rates, Tariff, by_day, rolled_up_machines
from dashboard.history.scope import Scope
from dashboard.history.series import life_of
from dashboard.history.sources import Source, sources_of
from dashboard.history.uses import ALL, KINDS, node_hours
from dashboard.mirror.models import Job, Pool

# What some rows were grouped by, and their sums.
Sums = tuple[tuple[Any, ...], dict[str, float]]

_POOLS_AT_ONCE = 100
_NODE_TIME = [(use, kind, f"{use}_{kind}") for use in ALL for kind in KINDS]


@dataclass
class Usage:
    """The samples of one pool, job or period added up, with what they cost."""

    sums: Counter[str] = field(default_factory=Counter)
    # By use: the cost of the node time that has a price, and the hours that have none.
    costs: dict[str, float] = field(default_factory=dict)
    unpriced: dict[str, float] = field(default_factory=dict)
    currency: str = ""
    # The minutes that could have been observed.
    expected: int = 0
    owner: Any = None
    start: date | None = None
    # Of a pool or job.
    tariff: Tariff = field(default_factory=Tariff)
    # False for a pool that a team paid for, and whose pages its members cannot open now.
    in_sight: bool = True

    @staticmethod
    def total_of(usages: Iterable["Usage"], currency: str = "") -> "Usage":
        total = Usage(currency=currency)
        for usage in usages:
            total.include(usage)
        return total

    @property
    def pk(self) -> Any:
        return self.owner.pk if self.owner else self.start

    @property
    def observed(self) -> float:
        return self.sums["minutes"] / max(self.expected, self.sums["minutes"], 1)

    @property
    def uncosted_minutes(self) -> int:
        """How long a job's node time is missing or too low: as samples mark it or, if longer, while unobserved."""
        unobserved = self.expected - self.sums["minutes"] if isinstance(self.owner, Job) else 0
        return max(self.sums["uncosted_minutes"], unobserved)

    def add(self, sums: Mapping[str, float], rates: Rates) -> None:
        self.sums.update(sums)
        for use, kind, measure in _NODE_TIME:
            if minutes := sums.get(measure):
                hourly = getattr(rates, kind)
                book, amount = (self.unpriced, minutes / 60) if hourly is None else (self.costs, hourly * minutes / 60)
                book[use] = book.get(use, 0) + amount

    def include(self, other: "Usage") -> None:
        self.sums.update(other.sums)
        self.expected += other.expected
        for own, more in ((self.costs, other.costs), (self.unpriced, other.unpriced)):
            own.update({use: own.get(use, 0) + amount for use, amount in more.items()})

    def hours(self, uses: tuple[str, ...] = ALL) -> float:
        return sum(node_hours(self.sums, use) for use in uses)

    def hours_of(self, kind: str) -> float:
        return sum(self.sums[f"{use}_{kind}"] for use in ALL) / 60

    def priced(self, uses: tuple[str, ...] = ALL) -> float:
        """Add up the cost of the part that has a price."""
        return sum(self.costs.get(use, 0) for use in uses)

    def unpriced_hours(self, uses: tuple[str, ...] = ALL) -> float:
        return sum(self.unpriced.get(use, 0) for use in uses)

    def cost(self, uses: tuple[str, ...] = ALL) -> float | None:
        """Add up the cost. Return None if any of it has no price, or some of a job's node time is not known."""
        return None if self.unpriced_hours(uses) or self.uncosted_minutes else self.priced(uses)


# By the first minute of a period, a payer and a workload.
Charges = dict[tuple[int, int, str], Usage]


@dataclass
class UsageReport:
    scope: Scope
    prices: PriceTable = field(default_factory=PriceTable.in_use)
    # A page asks for the same pools for its totals, its order and its rows. None is for one that was not observed.
    _known: dict[tuple[Kind, int], Usage | None] = field(default_factory=dict)

    def usages(self, kind: Kind, pks: Sequence[int]) -> Iterator[Usage]:
        """Yield those of these pools or jobs that were observed, in the same order, from their own samples."""
        for batch in batched(pks, OWNERS_AT_ONCE):
            if len(self._known) > 2 * OWNERS_AT_ONCE:
                self._known.clear()
            if new := [pk for pk in batch if (kind, pk) not in self._known]:
                read = self._read(kind, new)
                self._known |= {(kind, pk): read.get(pk) for pk in new}
            yield from [usage for pk in batch if (usage := self._known[kind, pk])]

    @cached_property
    def total(self) -> Usage:
        """The usage of all the pools."""
        return Usage.total_of(self.periods, self.prices.currency)

    @cached_property
    def periods(self) -> list[Usage]:
        """Every day or month of the scope, observed or not."""
        starts = (start for start, _ in self._periods_in(self.scope.minutes))
        found = {start: Usage(currency=self.prices.currency, start=time_of(start).date()) for start in starts}
        with snapshot():
            for source in self.sources:
                if source.is_whole:
                    for batch in batched(self._pools_outside_roll_ups(source), OWNERS_AT_ONCE):
                        self._add_pools(found, batch)
                    self._add_roll_ups(found, source)
                else:
                    for (start, _, _), usage in self.charges(source).items():
                        found[start].include(usage)
        return list(found.values())

    @cached_property
    def sources(self) -> list[Source]:
        return sources_of(self.scope)

    def charges(self, source: Source) -> Charges:
        """Add up the charges by period, payer and workload. That of no workload has how much was observed."""
        found: Charges = defaultdict(lambda: Usage(currency=self.prices.currency))
        key = self.scope.pool_key
        pools = source.pools().filter(Q(source.may_name("pk"), key=key) if key else Q(rolled_up_at=None))
        for batch in batched(list(pools.values_list("pk", flat=True)), OWNERS_AT_ONCE):
            self._add_charges(found, source, batch)
        if not key:
            by, names = ("payer", "workload"), (*COVERAGE, *CHARGED)
            for (period, *line), expected, sums, rates in self._rolled_up(source, DailyCharge, source.paid, by, names):
                usage = found[period, line[0], line[1]]
                usage.expected += expected
                usage.add(sums, rates)
        return found

    @cached_property
    def cuts(self) -> list[int]:
        """The scope's first minute, and the first of each later day in it on which a price changes."""
        minutes = self.scope.minutes
        return sorted({minutes.start, *(start for start in self.prices.starts if start in minutes)})

    def cut_before(self, column: str) -> Expression:
        """Find in SQL the last of the `cuts` not after this column's day. Time with the same one costs the same."""
        return by_day(column, [(cut, cut) for cut in self.cuts], IntegerField())

    def machine_tariffs(self, source: Source) -> dict[int, Tariff]:
        """Give the tariff of each `MachineKind` of the source's accounts, by its primary key."""
        kinds = self.scope.visible(MachineKind).filter(account__in=source.accounts)
        machines = rolled_up_machines(source.accounts, kinds)
        return {pk: self.prices.tariff_of(machine) for pk, machine in machines.items()}

    def pool_periods(self, pks: Sequence[int]) -> Iterator[Usage]:
        """Yield each of these pools in each period in which it was observed, a few pools at a time."""
        grain, currency = self.scope.grain, self.prices.currency
        for batch in batched(sorted(pks), _POOLS_AT_ONCE):
            found: dict[tuple[int, int], Usage] = {}
            for source in self.sources:
                pools = self._load_pools(source, batch)
                for (pk, day), sums in self._pool_sums(
                    source, list(pools), self.scope.samples(grain, self.cuts), F("start")
                ):
                    whole, start = pools[pk], grain.start_of(day)
                    expected = overlap(life_of(whole.owner), range(start, grain.after(start)), self.scope.minutes)
                    blank = Usage(currency=currency, owner=whole.owner, start=time_of(start).date(), expected=expected)
                    found.setdefault((pk, start), blank).add(sums, whole.tariff.at(day))
            yield from (found[key] for key in sorted(found))

    def _read(self, kind: Kind, pks: Sequence[int]) -> dict[int, Usage]:
        parts, cut = self.scope.samples(cuts=self.cuts), self.cut_before("start")
        if kind is Job:
            sums = list(_sums(JobSample.objects.filter(job__in=pks), parts, F("job"), cut))
            return _priced(self._load(self.scope.visible(Job), list({pk for (pk, _), _ in sums})), sums)
        found: dict[int, Usage] = {}
        for source in self.sources:
            sums = list(self._pool_sums(source, pks, parts, cut))
            found |= _priced(self._load_pools(source, list({pk for (pk, _), _ in sums})), sums)
        return found

    def _load(self, rows: QuerySet[Any], pks: Sequence[int]) -> dict[int, Usage]:
        """Begin the usage of each of these pools or jobs."""
        found = {}
        for pk, (owner, machine) in load_owners(rows, self.scope.accounts, pks).items():
            expected, tariff = overlap(life_of(owner), self.scope.minutes), self.prices.tariff_of(machine)
            found[pk] = Usage(currency=self.prices.currency, owner=owner, expected=expected, tariff=tariff)
        return found

    def _load_pools(self, source: Source, pks: Sequence[int]) -> dict[int, Usage]:
        """Begin the usage of pools. One that has since become another team's alone loses its name."""
        if source.is_whole:
            return self._load(source.pools(), pks)
        found, access = self._load(Pool.objects.filter(account__in=source.accounts), pks), self.scope.access
        teams = access.partly_seen.get(source.accounts[0].pk)
        if others := [pk for pk, usage in found.items() if teams and usage.owner.team_id not in teams]:
            shared = Pool.objects.visible_to(access.filtered_by(None)).filter(pk__in=others)
            for pk in {*others} - {*shared.values_list("pk", flat=True)}:
                found[pk].in_sight = False
                if found[pk].owner.team_id:
                    found[pk].owner.name = found[pk].owner.key = HIDDEN
        return found

    def _pool_sums(self, source: Source, pks: Sequence[int], parts: list[Q], by: Any) -> Iterator[Sums]:
        """Add up pools' time, by pool and by something more. A team's is its charges, and how much was observed."""
        samples = PoolSample.objects.filter(pool__in=pks)
        if source.is_whole:
            return _sums(samples, parts, F("pool"), by)
        charged = _sums(source.charges.filter(pool__in=pks), parts, F("pool"), by, names=CHARGED)
        return chain(charged, _sums(samples, parts, F("pool"), by, names=COVERAGE))

    def _periods_in(self, life: range) -> Iterator[tuple[int, int]]:
        """Yield the start of each of the scope's periods that holds some of these minutes, and how many."""
        grain, minutes = self.scope.grain, self.scope.minutes
        start = grain.start_of(max(life.start, minutes.start))
        while start < min(life.stop, minutes.stop):
            yield start, overlap(life, minutes, range(start, stop := grain.after(start)))
            start = stop

    def _pools_outside_roll_ups(self, source: Source) -> list[int]:
        pools = source.pools().values_list("pk", flat=True)
        if not self.scope.pool_key:
            return list(pools.filter(rolled_up_at=None))
        # The first pool to have had an id is not among the sums under that id.
        pools = pools.filter(key=self.scope.pool_key)
        firsts = pools.values("account").annotate(first=Min("pk")).values_list("first", flat=True)
        return list({*pools.filter(rolled_up_at=None), *firsts})

    def _add_pools(self, periods: dict[int, Usage], pks: Sequence[int]) -> None:
        grain, priced_alike = self.scope.grain, defaultdict(list)
        for usage in self.usages(Pool, pks):
            priced_alike[usage.tariff].append(usage.pk)
            for start, minutes in self._periods_in(life_of(usage.owner)):
                periods[start].expected += minutes
        for tariff, alike in priced_alike.items():
            parts = self.scope.samples(grain, tariff.starts)
            for (start,), sums in _sums(PoolSample.objects.filter(pool__in=alike), parts, F("start")):
                periods[grain.start_of(start)].add(sums, tariff.at(start))

    def _add_roll_ups(self, periods: dict[int, Usage], source: Source) -> None:
        days = self._rolled_up(source, DailyUsage, Q(pool_key=self.scope.pool_key), (), PoolSample.measures())
        for (period,), expected, sums, rates in days:
            periods[period].expected += expected
            periods[period].add(sums, rates)

    def _add_charges(self, found: Charges, source: Source, pks: Sequence[int]) -> None:
        grain, parts = self.scope.grain, self.scope.samples(self.scope.grain, self.cuts)
        pools = self._load(Pool.objects.all(), pks)
        for tariff, alike in grouped(pools, lambda pk: pools[pk].tariff).items():
            charges = source.charges.filter(pool__in=alike)
            for (start, payer, workload), sums in _sums(charges, parts, "start", "payer", "workload", names=CHARGED):
                found[grain.start_of(start), payer, workload].add(sums, tariff.at(start))
        paid = source.charges.filter(pool__in=pks).values_list("payer", "pool").distinct()
        pairs = {pair for part in self.scope.samples() for pair in paid.filter(part)}
        for payer, own in grouped(pairs, itemgetter(0)).items():
            samples = PoolSample.objects.filter(pool__in=[pk for _, pk in own])
            for (start,), sums in _sums(samples, parts, "start", names=COVERAGE):
                found[grain.start_of(start), payer, ""].sums.update(sums)
            for _, pk in own:
                for start, minutes in self._periods_in(life_of(pools[pk].owner)):
                    found[start, payer, ""].expected += minutes

    def _rolled_up(
        self, source: Source, model: Any, chosen: Q, by: Sequence[str], names: Sequence[str]
    ) -> Iterator[tuple[Sequence[Any], int, dict[str, float], Rates]]:
        """Add up a daily roll-up by period and `by`. Yield those, the minutes expected, the sums and their rates."""
        tariffs, start, stop = self.machine_tariffs(source), self.scope.minutes.start, self.scope.minutes.stop
        days = model.objects.filter(
            Q(seen_before__gte=start) | Q(seen_after__lt=stop),
            chosen,
            machine__in=list(tariffs),
            start__gte=start,
            start__lt=stop,
        ).values_list("machine", self.cut_before("start"), "month" if self.scope.grain is Grain.MONTH else "start", *by)
        for machine, cut, *row in days.annotate(Sum("expected"), *map(Sum, names)).order_by():
            key, (expected, *values) = row[: len(by) + 1], row[len(by) + 1 :]
            yield key, expected, dict(zip(names, values, strict=True)) if any(values) else {}, tariffs[machine].at(cut)


def _priced(usages: dict[int, Usage], parts: Iterable[Sums]) -> dict[int, Usage]:
    """Add sums, which are by owner and cut, to the usages of their owners."""
    for (pk, cut), sums in parts:
        if pk in usages:
            usages[pk].add(sums, usages[pk].tariff.at(cut))
    return usages


def _sums(samples: QuerySet[Any], parts: list[Q], *by: Any, names: Sequence[str] = ()) -> Iterator[Sums]:
    """Add up samples with one query for each part: with an OR between them, the index would serve none."""
    names = names or samples.model.measures()
    for part in parts:
        for row in samples.filter(part).values_list(*by).annotate(*map(Sum, names)).order_by():
            yield row[: len(by)], dict(zip(names, row[len(by) :], strict=True))
