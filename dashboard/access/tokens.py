import hashlib
import secrets
from datetime import timedelta

from django.core.exceptions import ValidationError
from django.db import transaction
from django.db.models import Q
from django.utils import timezone

from dashboard.access.models import Role, Team, Token, User
from dashboard.audit.trail import current_request, record

LAST_USE_PRECISION = timedelta(minutes=5)
MAX_LIFE_DAYS = 3650


@transaction.atomic
def issue_token(
    user: User,
    *,
    actor: str,
    name: str = "",
    role: Role | None = None,
    team: Team | None = None,
    days: int | None = None,
) -> str:
    """Make a token and return its secret. Only its hash is kept, so it cannot be shown again.

    Its role is its owner's highest unless a lower one is given, and does not rise when the owner's does.
    With `team` it reaches only what that owns. Without `days` it never expires.
    """
    highest, where = highest_role(user, team), f" on the team {team}" if team else ""
    if highest is None or (role and role > highest):
        held = f"is at most {highest.label}" if highest else "has no role"
        raise ValidationError(f"A token cannot do more than its owner, and {user} {held}{where}.")
    secret, role = f"bdk_{secrets.token_urlsafe(32)}", role or highest
    expires_at = timezone.now() + timedelta(days=days) if days else None
    token = Token.objects.create(
        user=user, name=name, digest=digest(secret), role=role, team=team, expires_at=expires_at
    )
    ends = f"expires on {expires_at:%Y-%m-%d}" if expires_at else "never expires"
    record(actor, "token.added", f"Made {_named(token)}. It acts as {role.label} at most{where}, and {ends}.")
    return secret


def highest_role(user: User, team: Team | None = None) -> Role | None:
    grants = user.grants.filter(Q(team=None) | Q(team=team)) if team else user.grants
    role = grants.order_by("role").values_list("role", flat=True).last()
    return Role(role) if role else None


@transaction.atomic
def revoke_token(token: Token, *, actor: str) -> None:
    if Token.objects.filter(pk=token.pk, revoked_at=None).update(revoked_at=timezone.now()):
        record(actor, "token.revoked", f"Revoked {_named(token)}.")
    token.refresh_from_db()


def find_token(secret: str) -> Token | None:
    """Return the token, if it works. The audit trail names it in what this request causes, even a refusal."""
    token = current_request().token = Token.objects.select_related("user").filter(digest=digest(secret)).first()
    if token is None or not token.valid:
        return None
    if token.last_used_at is None or timezone.now() - token.last_used_at > LAST_USE_PRECISION:
        Token.objects.filter(pk=token.pk).update(last_used_at=timezone.now())
    return token


def _named(token: Token) -> str:
    return f"API token {token.pk}{f' ({token.name})' if token.name else ''} of {token.user}"


def digest(secret: str) -> str:
    return hashlib.sha256(secret.encode()).hexdigest()
