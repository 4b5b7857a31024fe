"""Teams, and the roles that groups give."""

from typing import Any

from rest_framework import serializers

from dashboard.access.groups import MAX_GROUP_LENGTH, give_group_role, group_key, take_group_role
from dashboard.access.models import GroupRole, Role, Team
from dashboard.access.roles import Access
from dashboard.actions.parameters import Option, Parameters, Values
from dashboard.base.words import count
from dashboard.configuration.kind import Kind, name_of, selection_of
from dashboard.configuration.kinds.accounts import ACCOUNTS
from dashboard.teams.manage import delete_team, find_team, reassign_all, save_team
from dashboard.teams.serializers import TeamChoicesSerializer


def _team_losses(team: Team) -> list[str]:
    roles, tokens = team.grants.filter(group="").count(), team.tokens.filter(revoked_at=None).count()
    return (
        [f"With it go {count(roles, 'role')} given to people and {count(tokens, 'token')}."] if roles or tokens else []
    )


TEAMS = Kind(
    "teams",
    "team",
    TeamChoicesSerializer,
    rows=Team.objects.all,
    describe=lambda team: {"name": team.name, **selection_of(team)},
    save=lambda access, values, team: save_team(values, team, actor=access.name, reassign=False),
    delete=lambda access, team: delete_team(team, actor=access.name, reassign=False),
    stand_in=lambda name: Team.objects.get_or_create(key=name, defaults={"name": name}),
    losses=_team_losses,
    afterwards=reassign_all,
)


class _GroupRoleEntry(Parameters):
    group = serializers.CharField(max_length=MAX_GROUP_LENGTH)
    account = serializers.CharField(default=None)
    team = serializers.CharField(default=None)
    role = Option(Role.labels)


def _describe_group_role(given: GroupRole) -> Values:
    # The role is last, so that an entry which is cut short is refused, not taken for a role on all accounts.
    place = {"account": name_of(given.account), "team": name_of(given.team)}
    return {"group": given.group, **place, "role": given.get_role_display()}


def _save_group_role(access: Access, values: Values, _: Any) -> GroupRole:
    account = access.account(values["account"]) if values["account"] else None
    team = find_team(access, values["team"]) if values["team"] else None
    return give_group_role(values["group"], Role.from_label(values["role"]), account, team=team, actor=access.name)


GROUP_ROLES = Kind(
    "group_roles",
    "group's role",
    _GroupRoleEntry,
    rows=lambda: GroupRole.objects.select_related("account", "team"),
    describe=_describe_group_role,
    save=_save_group_role,
    delete=lambda access, given: take_group_role(given, actor=access.name),
    identity={"group": group_key, "account": str.lower, "team": str.lower},
    references={"account": ACCOUNTS, "team": TEAMS},
    # New admins come before the old ones go, so that there is always one.
    order=lambda values: -Role.from_label(values["role"]),
)
