"""What each team, and each of its workloads, cost in each month."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from datetime import date
from functools import cached_property
from typing import Any

from dashboard.access.roles import Access
from dashboard.access.teams import UNOWNED
from dashboard.base.batches import grouped
from dashboard.base.paging import BadQuery
from dashboard.base.sql import snapshot
from dashboard.base.words import HIDDEN
from dashboard.history.charges.past import is_being_charged
from dashboard.history.models import COVERAGE, NOBODY, Payer
from dashboard.history.periods import Grain, first_minute, time_of
from dashboard.history.scope import scope_in
from dashboard.history.sources import Source
from dashboard.history.usage import Charges, Usage, UsageReport

DEFAULT_RANGE = "month"
# Less than this is what subtracting one sum of floats from another leaves.
_TRACE = 1e-7


@dataclass
class ChargebackLine(Usage):
    """One team's month, or one workload's part of that."""

    number: int = 0
    team: str = UNOWNED
    team_deleted: bool = False
    workload: str = ""
    provisional: bool = False

    @property
    def pk(self) -> int:
        return self.number

    @property
    def last_day(self) -> date:
        assert self.start
        return time_of(Grain.MONTH.after(first_minute(self.start)) - 1).date()


@dataclass
class Chargeback:
    """The report's scope must be by month. The lines add up to its total."""

    report: UsageReport
    by_workload: bool = False

    @classmethod
    def from_query(cls, query: Mapping[str, str], access: Access) -> "Chargeback":
        if query.get("split", "workload") != "workload":
            raise BadQuery("split: its only value is workload.")
        given = {name: query[name] for name in query}
        return cls(UsageReport(scope_in({"range": DEFAULT_RANGE, **given, "by": "month"}, access)), "split" in query)

    @cached_property
    def provisional(self) -> bool:
        """Whether workers have yet to go through some of the past, which is unowned until they have."""
        return is_being_charged(self.report.scope.accounts)

    @cached_property
    def lines(self) -> list[ChargebackLine]:
        """The newest month first, and in each the dearest team first."""
        with snapshot():
            charges = self._charges()
            payers = Payer.objects.select_related("team").in_bulk({payer for _, payer, _ in charges})
        teams = {
            key: {each[2]: charges[each] for each in own} for key, own in grouped(charges, lambda key: key[:2]).items()
        }
        wholes = {key: self._sum(*parts.values()) for key, parts in teams.items()}
        lines: list[ChargebackLine] = []
        for key in sorted(teams, key=lambda key: (-key[0], *_dearest_first(wholes[key]), key[1])):
            about: dict[str, Any] = {"start": time_of(key[0]).date(), "provisional": self.provisional}
            if payer := payers.get(key[1]):
                about |= {"team": (payer.team or payer).name, "team_deleted": not payer.team}
            for workload, usage in self._parts(wholes[key], teams[key]):
                lines.append(ChargebackLine(**vars(usage) | about, number=len(lines), workload=workload))
        return lines

    def _parts(self, whole: Usage, workloads: dict[str, Usage]) -> Iterator[tuple[str, Usage]]:
        """Yield a team's month, or its parts, if it has node time. Each was observed as much as the whole."""
        parts = workloads if self.by_workload else {"": whole}
        used = {name: usage for name, usage in parts.items() if usage.hours()}
        for name in sorted(used, key=lambda name: (not name, *_dearest_first(used[name]), name)):
            used[name].expected = whole.expected
            for measure in COVERAGE:
                used[name].sums[measure] = whole.sums[measure]
            yield name, used[name]

    def _charges(self) -> Charges:
        found: Charges = defaultdict(self._sum)
        for source in self.report.sources:
            charges, known = self.report.charges(source), self._known_workloads(source)
            for (start, payer, workload), usage in charges.items():
                is_known = known is None or not workload or workload.lower() in known
                found[start, payer, workload if is_known else HIDDEN].include(usage)
        for period in self.report.periods if self.provisional else ():
            assert period.start
            start = first_minute(period.start)
            if rest := _less(period, self._sum(*(usage for key, usage in found.items() if key[0] == start))):
                found[start, NOBODY, ""].include(rest)
        return found

    def _known_workloads(self, source: Source) -> set[str] | None:
        """List the keys of the workloads that a team's member may be told of. None is for someone who may of all."""
        access = self.report.scope.access.filtered_by(None)
        if access.sees_all_of(source.accounts[0]):
            return None
        # Workloads are in a higher package, so they are reached through the account.
        workloads: Any = source.accounts[0].workloads.model.objects
        return set(workloads.visible_to(access).values_list("key", flat=True))

    def _sum(self, *usages: Usage) -> Usage:
        return Usage.total_of(usages, self.report.prices.currency)


def _dearest_first(usage: Usage) -> tuple[float, float]:
    return -usage.priced(), -usage.hours()


def _less(whole: Usage, part: Usage) -> Usage | None:
    """Return what `whole` has and `part` lacks, if that is any node time. It was observed as much as the whole."""
    costs, unpriced = (
        {use: more for use, amount in own.items() if (more := amount - other.get(use, 0)) > _TRACE}
        for own, other in ((whole.costs, part.costs), (whole.unpriced, part.unpriced))
    )
    rest = Usage(whole.sums - part.sums, costs, unpriced, expected=whole.expected)
    for measure in COVERAGE:
        rest.sums[measure] = whole.sums[measure]
    return rest if rest.hours() else None
