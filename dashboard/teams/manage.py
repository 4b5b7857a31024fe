"""Makes, changes and deletes teams. Pages, the API and `batchdeck apply` all come through here."""

import re
from collections.abc import Mapping
from typing import Any

from django.core.exceptions import ValidationError
from django.db.models import ProtectedError
from django.http import Http404
from django.utils import timezone

from dashboard.access.models import Team
from dashboard.access.roles import Access
from dashboard.access.teams import ALL, UNOWNED, team_named
from dashboard.accounts.models import Account
from dashboard.audit.trail import record
from dashboard.base.isolation import run_each
from dashboard.base.sql import serialized
from dashboard.base.words import listed
from dashboard.mirror.ownership import start_reassigning
from dashboard.teams.owners import update_owners

MAX_NAME_LENGTH, MAX_TEAMS = 64, 500
# A worker does the accounts that are left after this long.
TIME_LIMIT_SECONDS = 3
_NAME = re.compile(rf"[A-Za-z0-9][\w.-]{{0,{MAX_NAME_LENGTH - 1}}}", re.ASCII)
RESERVED_NAMES = (ALL, UNOWNED, "add")


def find_team(access: Access, name: str) -> Team:
    access.require_dashboard_admin()
    if team := team_named(access, name):
        return team
    raise Http404(f"There is no team named {name}.")


def save_team(values: Mapping[str, Any], team: Team | None = None, *, actor: str, reassign: bool = True) -> Team:
    """Make or change a team, or raise ValidationError. Without `reassign`, call `reassign_all` afterwards."""
    with serialized("teams"):
        before = team and _describe(_present(team))
        team = _present(team) if team else Team()
        for name, value in values.items():
            setattr(team, name, value)
        team.key = team.name.lower()
        _check(team)
        if _describe(team) == before:
            return team
        team.save()
        said = f"Changed the team {before} to" if before else "Made the team"
        record(actor, f"team.{'changed' if before else 'added'}", f"{said} {_describe(team)}.")
    if reassign:
        reassign_all()
    return team


def delete_team(team: Team, *, actor: str, reassign: bool = True) -> None:
    """Delete a team with the roles on it, or raise ValidationError. Its tokens are revoked, lest they reach further."""
    with serialized("teams"):
        team = _present(team)
        team.tokens.filter(revoked_at=None).update(revoked_at=timezone.now())
        try:
            team.delete()
        except ProtectedError as error:
            users = sorted(f"the {each._meta.verbose_name} {each}" for each in error.protected_objects)
            raise ValidationError(f"It is named by {listed(users[:5])}. Change or delete those first.") from None
        record(actor, "team.deleted", f"Deleted the team {team}.")
    if reassign:
        reassign_all()


def reassign_all() -> None:
    """Give everything its owner again, now that the teams have changed."""
    accounts = list(Account.objects.order_by("pk"))
    for account in accounts:
        start_reassigning(account)
    run_each(lambda account: update_owners(account, seconds=1), accounts, seconds=TIME_LIMIT_SECONDS)


def _present(team: Team) -> Team:
    if found := Team.objects.filter(pk=team.pk).first():
        return found
    raise ValidationError(f"The team {team} has been deleted.")


def _check(team: Team) -> None:
    errors: dict[str, Any] = {}
    try:
        team.clean()
    except ValidationError as error:
        error.update_error_dict(errors)
    others = Team.objects.exclude(pk=team.pk)
    if not _NAME.fullmatch(team.name):
        errors["name"] = f"Use up to {MAX_NAME_LENGTH} letters, digits, dots, - and _."
    elif team.key in RESERVED_NAMES:
        errors["name"] = f"{listed(list(RESERVED_NAMES))} have other meanings, so choose another name."
    elif others.filter(key=team.key).exists():
        errors["name"] = f"There is already a team named {team.name}."
    elif others.count() >= MAX_TEAMS:
        errors["name"] = f"There can be at most {MAX_TEAMS} teams."
    if team.selects_nothing:
        errors["pools"] = "Choose what it owns, by the ids of pools or jobs, or by metadata."
    if errors:
        raise ValidationError(errors)


def _describe(team: Team) -> str:
    return f"{team} ({team.describe(operator=True)})"
