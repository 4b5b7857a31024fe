"""What one person may do, read afresh for each request and again before each operation is sent."""

from collections.abc import Iterable
from copy import copy
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NamedTuple, Protocol, Self, TypeVar

from django.core.exceptions import PermissionDenied
from django.http import Http404

from dashboard.access.masking import masked
from dashboard.access.models import Role, Team, Token, User
from dashboard.accounts.models import Account
from dashboard.base.querysets import TeamPks
from dashboard.base.words import HIDDEN

Text = TypeVar("Text")


class Owned(Protocol):
    """Anything in an account that a team can own."""

    @property
    def account(self) -> Account: ...

    @property
    def team_id(self) -> int | None: ...


class Share(NamedTuple):
    """All that one team has in an account or, with no team, all of the account."""

    account: Account
    team_id: int | None


@dataclass
class Access:
    user: User
    token: Token | None = None
    # Narrows what they see to what this team owns. One that is not saved stands for nobody.
    team_filter: Team | None = None
    # Whether `visible_to` also keeps what their teams only share, on which they are no more than viewers.
    sees_shared: bool = True
    # What the mirror's `shared_pools` has found, since nearly every query of a member's needs it.
    shared_pools: dict[TeamPks, list[int]] = field(default_factory=dict)

    @classmethod
    def of_teams(cls, team_pks: Iterable[int | None]) -> Self:
        """Stand for a viewer of these teams who is nobody in particular, such as the reader of a team's channel."""
        access = cls(User())
        access.roles = {(None, pk): Role.VIEWER for pk in team_pks}
        return access

    def filtered_by(self, team: Team | None) -> Self:
        narrowed = copy(self)
        narrowed.team_filter = team
        return narrowed

    @cached_property
    def roles(self) -> dict[tuple[int | None, int | None], int]:
        """Their roles, by the ids of an account and a team. None stands for all."""
        if not self.user.is_active or (self.token and not self.token.valid):
            return {}
        ceiling, only = (self.token.role, self.token.team_id) if self.token else (Role.ADMIN, None)
        grants = self.user.grants.order_by("role").values_list("account_id", "team_id", "role")
        return {
            (account_pk, only or team_pk): min(role, ceiling)
            for account_pk, team_pk, role in grants
            if not only or team_pk in (None, only)
        }

    @cached_property
    def accounts(self) -> list[Account]:
        """The accounts in which this person has any role."""
        pks = {pk for pk, _ in self.roles}
        return [account for account in Account.objects.order_by("name") if None in pks or account.pk in pks]

    @cached_property
    def partly_seen(self) -> dict[int, TeamPks]:
        """The accounts in which they have a role only through teams, and those teams."""
        held = {each.pk: {team for pk, team in self.roles if pk in (None, each.pk)} for each in self.accounts}
        return {pk: tuple(sorted(filter(None, teams))) for pk, teams in held.items() if None not in teams}

    @cached_property
    def teams(self) -> list[Team]:
        """The teams that they know of: their own or, with a role on a whole account, all."""
        pks = {team for _, team in self.roles}
        return list((Team.objects if None in pks else Team.objects.filter(pk__in=pks)).order_by("key"))

    def team_name(self, team_pk: int | None) -> str | None:
        """Name an owner, unless it is a team that they do not know of."""
        return next((team.name for team in self.teams if team.pk == team_pk), HIDDEN) if team_pk else None

    @property
    def name(self) -> str:
        return self.user.username

    @property
    def manages_dashboard(self) -> bool:
        """Whether this is an admin of all accounts, to whom people, accounts and settings belong."""
        return self.roles.get((None, None)) == Role.ADMIN

    @property
    def is_only_a_member(self) -> bool:
        """Whether they have roles, and all are on teams."""
        return bool(self.roles) and all(team for _, team in self.roles)

    def sees_all_of(self, account: Account) -> bool:
        """Tell whether no team or filter narrows what they see of the account, so that its totals are theirs too."""
        return not self.team_filter and account.pk not in self.partly_seen

    def role_on(self, thing: Account | Owned) -> Role | None:
        """Return their role on a whole account, or on something that they can see in one.

        Any role in an account makes them a viewer, since it is `visible_to` that limits what they see.
        """
        account = thing if isinstance(thing, Account) else thing.account
        held = {team: max(self.roles.get((pk, team), 0) for pk in (None, account.pk)) for _, team in self.roles}
        if not any(held.values()):
            return None
        own = held.get(thing.team_id, 0) if any(held) and not isinstance(thing, Account) else 0
        return Role(max(Role.VIEWER, held.get(None, 0), own))

    def best_role_in(self, account: Account) -> Role | None:
        """Return the highest role that they have on anything in the account."""
        roles = [role for (pk, _), role in self.roles.items() if pk in (None, account.pk)]
        return Role(max(roles)) if roles else None

    def has(self, role: Role, thing: Account | Owned) -> bool:
        return (self.role_on(thing) or 0) >= role

    def has_somewhere(self, role: Role, account: Account) -> bool:
        return (self.best_role_in(account) or 0) >= role

    def accounts_with(self, role: Role) -> list[Account]:
        """List the accounts in which they have this role on something."""
        return [account for account in self.accounts if self.has_somewhere(role, account)]

    def with_role(self, role: Role) -> "Access":
        """Return their access without its lower roles, so that `visible_to` keeps what they have this one on."""
        higher = Access(self.user, self.token, self.team_filter, sees_shared=role == Role.VIEWER)
        higher.roles = {place: held for place, held in self.roles.items() if held >= role}
        higher.accounts = self.accounts_with(role)
        return higher

    def refusal(self, role: Role, thing: Account | Owned) -> str | None:
        """Say why they lack the role, if they do."""
        if self.has(role, thing):
            return None
        account = thing if isinstance(thing, Account) else thing.account
        if self.has_somewhere(role, account):
            what = "all of" if isinstance(thing, Account) else "the team that owns it, or on all of"
            return f"This needs the {role.label} role on {what} {account.name}."
        return f"This needs the {role.label} role on {account.name}."

    def require(self, role: Role, thing: Account | Owned) -> None:
        if refusal := self.refusal(role, thing):
            raise PermissionDenied(refusal)

    def require_dashboard_admin(self) -> None:
        if not self.manages_dashboard:
            raise PermissionDenied("This needs the admin role on all accounts.")

    def account(self, name: str, role: Role = Role.VIEWER) -> Account:
        """Find an account in which they have the role on something. One that they cannot see is a 404."""
        for account in self.accounts:
            if account.name.lower() == name.lower():
                if not self.has_somewhere(role, account):
                    self.require(role, account)
                return account
        raise Http404(f"You have no account named {name}.")

    def mask(self, account_pk: int, text: Text) -> Text:
        """Hide the ids of what they may not see, in a string or in nested lists and dicts."""
        if account_pk not in self.partly_seen:
            return text
        return masked(self, next(each for each in self.accounts if each.pk == account_pk), text)


def access_of(request: Any) -> Access:
    """Return the access of a signed-in request, whether Django's or the REST framework's."""
    if "access" not in vars(request):
        request.access = Access(request.user, getattr(request, "auth", None))
    access: Access = request.access
    return access


def admin_access(request: Any) -> Access:
    """Return the request's access, or refuse it unless it manages the dashboard."""
    access = access_of(request)
    access.require_dashboard_admin()
    return access
