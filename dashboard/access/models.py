from datetime import timedelta
from typing import Self

from django.conf import settings
from django.contrib.auth.base_user import AbstractBaseUser, BaseUserManager
from django.db import models
from django.db.models.functions import Lower
from django.utils import timezone

from dashboard.accounts.models import Account
from dashboard.base.leases import Leased
from dashboard.base.querysets import AdminOnlyQuerySet, Reader
from dashboard.base.selection import Selection
from dashboard.base.urls import reverse_cached

# Only a sign-in tells Batchdeck that the identity provider still knows someone.
TOKENS_OUTLAST_SIGN_ON_BY = timedelta(days=30)


class Role(models.IntegerChoices):
    """What a person may do on an account, or on what a team owns. Each role includes those below it."""

    VIEWER = 1, "viewer"
    OPERATOR = 2, "operator"
    ADMIN = 3, "admin"

    @classmethod
    def from_label(cls, label: str) -> "Role":
        return cls[label.upper()]


class Team(Selection):
    """The owner of the pools and jobs that it selects, in every account. `mirror/ownership.py` settles rival claims."""

    name = models.TextField()
    key = models.TextField(unique=True)
    created_at = models.DateTimeField(default=timezone.now)

    objects = AdminOnlyQuerySet.as_manager()

    def __str__(self) -> str:
        return self.name

    def get_absolute_url(self) -> str:
        return reverse_cached("team-edit", team=self.name)


class UserQuerySet(models.QuerySet["User"]):
    def visible_to(self, access: Reader) -> Self:
        """Keep oneself, or everyone for those who manage the dashboard."""
        return self.all() if access.manages_dashboard else self.filter(pk=access.user.pk)

    def with_grants(self) -> Self:
        """Prefetch each person's grants, the highest first."""
        grants = Grant.objects.select_related("account", "team").order_by("-role", "pk")
        return self.prefetch_related(models.Prefetch("grants", grants))


UserManager = BaseUserManager.from_queryset(UserQuerySet)


class User(AbstractBaseUser):
    username = models.CharField(max_length=150, unique=True)
    email = models.EmailField(blank=True)
    is_active = models.BooleanField(default=True)
    added_at = models.DateTimeField(default=timezone.now)
    # For someone who came by single sign-on: the issuer with its id for them, and their groups when they last came.
    identity = models.TextField(null=True, unique=True)  # noqa: DJ001
    groups = models.JSONField(default=list)
    # The last `?team=` that they chose on a page.
    team_filter = models.TextField(default="", db_default="")

    USERNAME_FIELD = "username"
    objects = UserManager()

    class Meta:
        constraints = [models.UniqueConstraint(Lower("username"), name="username_unique")]

    @property
    def can_sign_in(self) -> bool:
        if self.identity:
            return bool(self.is_active and settings.OIDC and settings.OIDC.issued(self.identity))
        return self.is_active and settings.PASSWORD_SIGN_IN and self.has_usable_password()

    @property
    def sign_in_method(self) -> str:
        if self.identity:
            return "single sign-on"
        return "password" if self.has_usable_password() else "tokens only"


class Grant(models.Model):
    """A role on one account or, with no account, on all of them. With a team, it is on what that owns there."""

    user = models.ForeignKey(User, models.CASCADE, related_name="grants")
    account = models.ForeignKey(Account, models.CASCADE, null=True)
    team = models.ForeignKey(Team, models.CASCADE, null=True, related_name="grants")
    role = models.IntegerField(choices=Role)
    # The group that it follows from. Empty for a role that an admin gave.
    group = models.TextField(default="")

    def __str__(self) -> str:
        return role_in_words(self.role, self.account, self.team)


class GroupRole(models.Model):
    """The role that members of one of the identity provider's groups, or holders of an app role, get."""

    group = models.TextField()
    account = models.ForeignKey(Account, models.CASCADE, null=True)
    team = models.ForeignKey(Team, models.CASCADE, null=True, related_name="group_roles")
    role = models.IntegerField(choices=Role)

    objects = AdminOnlyQuerySet.as_manager()

    def __str__(self) -> str:
        return role_in_words(self.role, self.account, self.team)


class Attempt(models.Model):
    """A recent try of a password that was wrong, or is being checked."""

    # A keyed hash: people sometimes type their password where the name goes.
    name = models.BigIntegerField()
    address = models.TextField()
    at = models.DateTimeField(default=timezone.now, db_index=True)


class Submission(Leased):
    """A request that is being carried out, or whose answer is kept for repeats until `due_at`."""

    key = models.TextField(primary_key=True)
    # Encrypted. Empty until there is one.
    answer = models.TextField(default="")
    user_pk = models.BigIntegerField(null=True)


class TokenQuerySet(models.QuerySet["Token"]):
    def visible_to(self, access: Reader) -> Self:
        """Keep one's own, or everyone's for those who manage the dashboard."""
        return self.all() if access.manages_dashboard else self.filter(user=access.user)


class Token(models.Model):
    user = models.ForeignKey(User, models.CASCADE, related_name="tokens")
    name = models.TextField(default="")
    digest = models.TextField(unique=True)
    # The token has this role or its owner's, whichever is lower.
    role = models.IntegerField(choices=Role, default=Role.ADMIN)
    # If set, it has that role only on this team. It is revoked when the team is deleted.
    team = models.ForeignKey(Team, models.SET_NULL, null=True, related_name="tokens")
    created_at = models.DateTimeField(default=timezone.now)
    expires_at = models.DateTimeField(null=True)
    revoked_at = models.DateTimeField(null=True)
    last_used_at = models.DateTimeField(null=True)

    objects = TokenQuerySet.as_manager()

    @property
    def state(self) -> str:
        now, owner = timezone.now(), self.user
        if self.revoked_at:
            return "revoked"
        if self.expires_at and self.expires_at <= now:
            return "expired"
        lapsed = owner.identity and now - (owner.last_login or owner.added_at) > TOKENS_OUTLAST_SIGN_ON_BY
        return "suspended" if lapsed or not owner.is_active else "active"

    @property
    def valid(self) -> bool:
        return self.state == "active"


def role_in_words(role: int, account: Account | None, team: Team | None = None) -> str:
    if team:
        return f"{Role(role).label} on the team {team}{f' in {account}' if account else ''}"
    return f"{Role(role).label} on {account or 'all accounts'}"
