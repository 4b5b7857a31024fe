"""Gives each team a payer, which outlives it."""

from collections.abc import Iterable

from django.db.models import Max

from dashboard.access.models import Team
from dashboard.accounts.models import Account
from dashboard.base.sql import serialized
from dashboard.history.models import NOBODY, Payer
from dashboard.mirror.ownership import start_reassigning

# Payers' primary keys by their teams'.
Payers = dict[int | None, int]


def by_team(payers: Iterable[Payer]) -> Payers:
    return {None: NOBODY} | {payer.team_id: payer.pk for payer in payers}


def current_payers() -> list[Payer]:
    """Return the payers of all teams, after bringing them in line with the teams' names and selections."""
    teams, payers = Team.objects.order_by("pk"), Payer.objects.exclude(team=None)
    known = {(payer.team_id, payer.name, payer.selection) for payer in payers}
    if known == {(team.pk, team.name, _selection(team)) for team in teams}:
        return list(payers)
    # The lock of teams, so that none is deleted meanwhile.
    with serialized("teams"):
        _register(teams.all())
    return list(payers.all())


def _register(teams: Iterable[Team]) -> None:
    claim, its_own = Payer.objects.aggregate(last=Max("claim", default=0))["last"] + 1, Payer.objects.order_by("pk")
    for team in teams:
        # A team that is made again gets back what it was charged, or a month's cost would start again from nothing.
        payer = its_own.filter(team=team).last() or its_own.filter(team=None, name__iexact=team.name).last() or Payer()
        if (payer.team_id, payer.selection) != (team.pk, _selection(team)):
            payer.team, payer.selection, payer.claim = team, _selection(team), claim
        elif payer.name == team.name:
            continue
        payer.name = team.name
        payer.save()
    # A claim is gone through only once, so it has to wait until every pool and job has its owner.
    for account in Account.objects.order_by("pk") if Payer.objects.filter(claim=claim).exists() else ():
        start_reassigning(account)


def _selection(team: Team) -> str:
    return repr((sorted(team.pools), sorted(team.jobs), sorted(team.metadata.items())))
