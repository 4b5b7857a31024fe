"""Finds the team that a request names: as a filter, or as the owner of something that is being saved."""

from django.core.exceptions import ValidationError

from dashboard.access.models import Role, Team
from dashboard.access.roles import Access, Share
from dashboard.accounts.models import Account
from dashboard.base.queries import BadParameter
from dashboard.base.words import listed

# These two are values of `?team=`, so no team has them as its name.
ALL, UNOWNED = "all", "unowned"


def team_named(access: Access, name: str) -> Team | None:
    return next((team for team in access.teams if team.key == name.strip().lower()), None)


def filtered(access: Access, name: str) -> Access:
    """Apply the value of `?team=`, or raise BadParameter."""
    if name.strip().lower() == ALL:
        return access
    team = Team(name=UNOWNED, key=UNOWNED) if name.strip().lower() == UNOWNED else team_named(access, name)
    if team is None:
        raise BadParameter("team", f"you have no team of this name. Give a team's name, {ALL} or {UNOWNED}.")
    return access.filtered_by(team)


def team_to_own(access: Access, account: Account, name: str | None, role: Role) -> Team | None:
    """Return the team that a workload or a status page is to be limited to, or raise ValidationError.

    Someone who has the role only on teams must have one, and need not name it if they have no other.
    """
    theirs = [team for team in access.teams if access.has(role, Share(account, team.pk))]
    if name:
        if (team := team_named(access, name)) in theirs:
            return team
        raise ValidationError({"team": f"You are not {role.label} of a team named {name[:100]}."})
    if access.has(role, account):
        return None
    if len(theirs) != 1:
        raise ValidationError({"team": f"Choose one of your teams: {listed([team.name for team in theirs], 'or')}."})
    return theirs[0]
