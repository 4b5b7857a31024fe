"""Lists the pools or jobs of a usage report in order.

The database ranks the rolled-up ones that lie wholly within the report's days, and saw no change of price. The few
others are ranked here, from their samples.
"""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any

from django.db.models import Exists, F, OuterRef, Q, QuerySet
from django.db.models.lookups import Exact, LessThan

from dashboard.base.batches import grouped
from dashboard.base.paging import Sort
from dashboard.base.sql import Bytewise, snapshot
from dashboard.history.models import JobTotal
from dashboard.history.owners import Kind
from dashboard.history.prices.table import Tariff
from dashboard.history.sources import Source
from dashboard.history.usage import Usage, UsageReport
from dashboard.history.uses import KINDS, WASTED, Minutes
from dashboard.mirror.models import Job, Pool

# Each takes an owner's key, `Minutes`, cost and waste. Those are values or columns, so one formula serves for both.
# What has no price is ranked by its hours, after what has one.
ORDERINGS: dict[str, Callable[[Any, Minutes, Any, Any], tuple[Any, ...]]] = {
    "id": lambda key, time, cost, waste: (key,),
    "waste": lambda key, time, cost, waste: (waste, time.wasted_dedicated + time.wasted_spot),
    "cost": lambda key, time, cost, waste: (cost, time.dedicated + time.spot),
    "node_hours": lambda key, time, cost, waste: (time.dedicated + time.spot,),
    "wasted_hours": lambda key, time, cost, waste: (time.wasted_dedicated + time.wasted_spot,),
    "slot_hours": lambda key, time, cost, waste: (time.slots,),
}
DEFAULT_ORDERINGS = {Pool: "-waste", Job: "-cost"}


@dataclass(frozen=True)
class Ranking:
    """Every pool that was observed in the report's days, or every job that held a slot."""

    report: UsageReport
    kind: Kind
    ordering: str = "id"
    search: str = ""

    @classmethod
    def from_query(cls, report: UsageReport, kind: Kind, query: Mapping[str, str]) -> "Ranking":
        return cls(report, kind, query.get("ordering") or DEFAULT_ORDERINGS[kind], query.get("search", ""))

    def __iter__(self) -> Iterator[Usage]:
        return self.report.usages(self.kind, self.pks())

    def __getitem__(self, part: slice) -> list[Usage]:
        return list(self.report.usages(self.kind, self.pks(part.stop)[part]))

    def pks(self, limit: int | None = None) -> list[int]:
        sort = Sort.named(self.ordering, list(ORDERINGS))
        by, descending = ORDERINGS[sort.column], sort.descending
        time = Minutes._make(map(F, Minutes._fields))
        # A pool that several of the reader's teams paid for comes once for each.
        most = limit and limit * max([1, *(len(source.payers or ()) for source in self.report.sources)])
        with snapshot():
            found = [
                (*by(each.owner.key, Minutes.of(each.sums), each.priced(), each.priced(WASTED)), each.pk)
                for each in self._rest()
            ]
            for tariff, totals in self._within():
                dedicated, spot = (tariff.in_sql(kind, "first_day", unknown=0.0) for kind in KINDS)
                cost = (time.dedicated * dedicated + time.spot * spot) / 60
                waste = (time.wasted_dedicated * dedicated + time.wasted_spot * spot) / 60
                values = by(Bytewise("key"), time, cost, waste)
                order = [value.desc() if descending else value.asc() for value in values]
                found += totals.order_by(*order, "owner_id").values_list(*values, "owner")[:most]
        found.sort(key=lambda row: row[-1])
        found.sort(key=lambda row: row[:-1], reverse=descending)
        return list(dict.fromkeys(row[-1] for row in found))[:limit]

    def count_unpriced(self) -> int:
        """Count those that have node time without a price."""
        with snapshot():
            number = sum(1 for usage in self._rest() if usage.unpriced)
            for tariff, totals in self._within():
                lacking = [
                    Q(LessThan(tariff.in_sql(kind, "first_day", unknown=-1.0), 0), **{f"{kind}__gt": 0})
                    for kind in KINDS
                    if any(getattr(tariff.at(cut), kind) is None for cut in self.report.cuts)
                ]
                number += totals.filter(Q(*lacking, _connector=Q.OR)).count() if lacking else 0
        return number

    @property
    def _chosen(self) -> Q:
        """The `pool` and `search` filters, as a condition on a pool, a job or the total of either."""
        pool_key, search = self.report.scope.pool_key, self.search.lower().replace("\0", " ")
        on_pool = Q(**{"key" if self.kind is Pool else "pool_key": pool_key}) if pool_key else Q()
        return on_pool & (Q(key__contains=search) if search else Q())

    @property
    def _at_one_price(self) -> Q:
        """The condition that a total within the days saw no change of price."""
        if len(self.report.cuts) == 1:
            return Q()
        first, last = map(self.report.cut_before, ("first_day", "last_day"))
        return Q(first_day=F("last_day")) | Q(Exact(first, last))

    def _within(self) -> Iterator[tuple[Tariff, QuerySet[Any]]]:
        """Yield the totals that lie wholly within the days and saw no change of price, by their tariff."""
        minutes = self.report.scope.minutes
        days = Q(first_day__gte=minutes.start, first_day__lt=minutes.stop, last_day__lt=minutes.stop)
        for source in self.report.sources:
            tariffs, totals = self.report.machine_tariffs(source), self._totals(source).filter(days, self._at_one_price)
            for tariff, machines in grouped(tariffs, tariffs.__getitem__).items():
                yield tariff, totals.filter(machine__in=machines)

    def _rest(self) -> Iterator[Usage]:
        """Yield those that are not rolled up, and those that ran across a change of price or either end of the days."""
        scope, pks = self.report.scope, list[int]()
        start, stop = scope.minutes.start, scope.minutes.stop
        across = Q(overnight=True, last_day__gte=start, first_day__lt=stop)
        across &= Q(first_day__lt=start) | Q(last_day__gte=stop) | ~self._at_one_price
        for source in self.report.sources:
            rows = self._rows(source).values_list("pk", flat=True)
            pks += rows.filter(rolled_up_at=None)
            totals = self._totals(source).filter(across)
            if self.kind is Pool and not source.is_whole:
                totals = totals.filter(Exists(source.daily_charges.filter(pool=OuterRef("owner"))))
            pks += totals.values_list("owner", flat=True)
        usages = self.report.usages(self.kind, list(dict.fromkeys(pks)))
        return (usage for usage in usages if self.kind is Pool or usage.sums["slots"])

    def _rows(self, source: Source) -> QuerySet[Any]:
        if self.kind is Job:
            return self.report.scope.visible(Job).filter(self._chosen, account__in=source.accounts)
        return source.pools().filter(self._chosen, source.may_name("pk") if self._chosen else Q())

    def _totals(self, source: Source) -> QuerySet[Any]:
        if self.kind is Job:
            return JobTotal.objects.filter(self._chosen, source.owned("owner__team"))
        # A search must not find a pool whose id is hidden.
        return source.totals.filter(self._chosen, source.may_name("owner") if self._chosen else Q())
