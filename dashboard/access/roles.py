"""What one person may do, read afresh for each request and again before each operation is sent."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

from django.core.exceptions import PermissionDenied
from django.http import Http404

from dashboard.access.models import Role, Token, User
from dashboard.accounts.models import Account


@dataclass
class Access:
    user: User
    token: Token | None = None

    @cached_property
    def accounts(self) -> list[Account]:
        """The accounts on which this person has any role."""
        return [account for account in Account.objects.order_by("name") if self.role_on(account)]

    @cached_property
    def _roles(self) -> dict[int | None, int]:
        if not self.user.is_active or (self.token and not self.token.valid):
            return {}
        ceiling = self.token.role if self.token else Role.ADMIN
        grants = self.user.grants.order_by("role").values_list("account_id", "role")
        return {account_id: min(role, ceiling) for account_id, role in grants}

    @property
    def name(self) -> str:
        return self.user.username

    @property
    def manages_dashboard(self) -> bool:
        """Whether this is an admin of all accounts, to whom people, accounts and settings belong."""
        return self._roles.get(None) == Role.ADMIN

    def role_on(self, account: Account) -> Role | None:
        role = max(self._roles.get(None, 0), self._roles.get(account.pk, 0))
        return Role(role) if role else None

    def has(self, role: Role, account: Account) -> bool:
        return (self.role_on(account) or 0) >= role

    def accounts_with(self, role: Role) -> list[Account]:
        return [account for account in self.accounts if self.has(role, account)]

    def require(self, role: Role, account: Account) -> None:
        if not self.has(role, account):
            raise PermissionDenied(f"This needs the {role.label} role on {account.name}.")

    def require_dashboard_admin(self) -> None:
        if not self.manages_dashboard:
            raise PermissionDenied("This needs the admin role on all accounts.")

    def account(self, name: str, role: Role = Role.VIEWER) -> Account:
        """Return the account of this name, if they have the role on it. One that they cannot see is a 404."""
        for account in self.accounts:
            if account.name.lower() == name.lower():
                self.require(role, account)
                return account
        raise Http404(f"You have no account named {name}.")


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
