"""Gives each team a payer, which outlives it."""

from django.db.models import OuterRef, Subquery

from dashboard.access.models import Team
from dashboard.accounts.models import Account
from dashboard.base.sql import serialized
from dashboard.history.models import NOBODY, Payer
from dashboard.mirror.ownership import start_reassigning

# Payers' primary keys by their teams'.
Payers = dict[int | None, int]


def current_payers() -> Payers:
    """Return the payers of all teams, and of no team. A new team gets one, and a renamed one's takes its name."""
    its_payer = Payer.objects.filter(team=OuterRef("pk"))
    teams = Team.objects.annotate(payer=Subquery(its_payer.values("pk")), known_as=Subquery(its_payer.values("name")))
    if any(team.name != team.known_as for team in teams):
        # The lock of teams, so that none is deleted meanwhile.
        with serialized("teams"):
            _register([team for team in teams.all() if team.name != team.known_as])
        teams = teams.all()
    return {None: NOBODY} | {team.pk: team.payer for team in teams if team.payer}


def _register(teams: list[Team]) -> None:
    made = [Payer.objects.update_or_create(team=team, defaults={"name": team.name})[1] for team in teams]
    # A new payer claims its past only once, so that has to wait until every pool and job has its owner.
    for account in Account.objects.order_by("pk") if any(made) else ():
        start_reassigning(account)
