"""Roles that follow from the identity provider's groups and app roles."""

import re
from collections.abc import Iterable

from dashboard.access.models import Grant, GroupRole, Role, Team, User
from dashboard.access.people import keeping_an_admin
from dashboard.accounts.models import Account
from dashboard.audit.trail import record

MAX_GROUP_LENGTH = 300
GROUP_ID = re.compile(r"(?i)[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}")


def group_key(name: str) -> str:
    """Normalise a group's name. Names match exactly, but an Entra ID group's id matches in either case."""
    name = name.strip()
    return name.lower() if GROUP_ID.fullmatch(name) else name


def give_group_role(
    group: str, role: Role, account: Account | None, *, team: Team | None = None, actor: str
) -> GroupRole:
    """Give a group a role, in place of any that it had on that account and team."""
    with keeping_an_admin():
        GroupRole.objects.filter(group=group_key(group), account=account, team=team).delete()
        given = GroupRole.objects.create(group=group_key(group), account=account, team=team, role=role)
        sync_group_grants(User.objects.exclude(identity=None))
        record(actor, "group.added", f"Made the members of {given.group} {given}.")
    return given


def take_group_role(given: GroupRole, *, actor: str) -> None:
    """Take a role from a group. Its members lose it at once, not at their next sign-in."""
    with keeping_an_admin():
        if GroupRole.objects.filter(pk=given.pk).delete()[0]:
            record(actor, "group.removed", f"The members of {given.group} are no longer {given}.")
        sync_group_grants(User.objects.exclude(identity=None))


def sync_group_grants(people: Iterable[User]) -> None:
    """Give these people the roles that their groups have now.

    Call this within `serialized("people")`, so that a sign-in cannot hand out a role that is being taken away.
    """
    known = list(GroupRole.objects.order_by("pk"))
    members = {user: set(user.groups) for user in people}
    Grant.objects.filter(user__in=members).exclude(group="").delete()
    Grant.objects.bulk_create(
        Grant(user=user, account_id=given.account_id, team_id=given.team_id, role=given.role, group=given.group)
        for user, groups in members.items()
        for given in known
        if given.group in groups
    )
