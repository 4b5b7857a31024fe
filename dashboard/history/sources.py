"""Where a report reads its pools' time: in samples where it covers a whole account, and elsewhere in teams' charges."""

from dataclasses import dataclass
from typing import Any

from django.db.models import Exists, OuterRef, Q, QuerySet

from dashboard.access.roles import Access
from dashboard.accounts.models import Account
from dashboard.base.batches import grouped
from dashboard.base.querysets import TeamPks, is_one_of
from dashboard.history.models import NOBODY, ChargeTotal, Payer, PoolCharge, PoolTotal
from dashboard.history.periods import Grain
from dashboard.history.scope import Scope
from dashboard.mirror.models import Pool


@dataclass(frozen=True)
class Source:
    """Some of a scope's accounts, of which the reader sees the same teams' usage."""

    scope: Scope
    accounts: list[Account]
    # Both are None where they see all.
    teams: TeamPks | None = None
    payers: tuple[int, ...] | None = None

    @property
    def is_whole(self) -> bool:
        return self.payers is None

    @property
    def paid(self) -> Q:
        """The condition that a charge, or a roll-up of some, is for this reader."""
        return Q() if self.payers is None else Q(payer__in=self.payers)

    @property
    def totals(self) -> QuerySet[Any]:
        """What ranks the rolled-up pools. A pool has one for each of the payers that it was charged to."""
        return PoolTotal.objects.all() if self.is_whole else ChargeTotal.objects.filter(self.paid)

    @property
    def charges(self) -> QuerySet[PoolCharge]:
        return PoolCharge.objects.filter(self.paid)

    @property
    def daily_charges(self) -> QuerySet[PoolCharge]:
        return self.charges.filter(grain=Grain.DAY, start__range=(self.scope.minutes[0], self.scope.minutes[-1]))

    def pools(self) -> QuerySet[Pool]:
        """Select the pools that a report may list. A team's are those that it paid for, whoever owns them now."""
        if self.is_whole:
            return self.scope.visible(Pool).filter(account__in=self.accounts)
        return Pool.objects.filter(Exists(self.daily_charges.filter(pool=OuterRef("pk"))), account__in=self.accounts)

    def may_name(self, column: str) -> Q:
        """Select the pools whose ids the reader may be told: all but another team's that they do not share."""
        access = self.scope.access
        if not (teams := access.partly_seen.get(self.accounts[0].pk)):
            return Q()
        pool = Pool.objects.filter(pk=OuterRef(column))
        return Q(Exists(pool.filter(pool.seen_by(teams, access) | Q(team=None))))

    def owned(self, lookup: str) -> Q:
        return Q() if self.teams is None else is_one_of(lookup, self.teams)


def sources_of(scope: Scope) -> list[Source]:
    access, sources = scope.access, []
    for (teams, _), accounts in grouped(
        scope.accounts, lambda account: (_teams_in(access, account), access.partly_seen.get(account.pk))
    ).items():
        if teams is None:
            sources.append(Source(scope, accounts))
        elif teams:
            payers = (
                (NOBODY,) if teams == (None,) else Payer.objects.filter(team__in=teams).values_list("pk", flat=True)
            )
            sources.append(Source(scope, accounts, teams, tuple(payers)))
    return sources


def _teams_in(access: Access, account: Account) -> TeamPks | None:
    held = access.partly_seen.get(account.pk)
    if not access.team_filter:
        return held
    return (access.team_filter.pk,) if held is None or access.team_filter.pk in held else ()
