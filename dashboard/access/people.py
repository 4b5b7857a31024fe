from collections.abc import Iterator, Mapping
from contextlib import contextmanager

from django.contrib.auth import SESSION_KEY
from django.contrib.auth.password_validation import validate_password
from django.contrib.auth.validators import UnicodeUsernameValidator
from django.contrib.sessions.models import Session
from django.core import signing
from django.core.exceptions import ValidationError
from django.db.models import ManyToOneRel, QuerySet
from django.utils import timezone

from dashboard.access import attempts
from dashboard.access.models import Grant, Role, Team, Token, User, role_in_words
from dashboard.accounts.models import Account
from dashboard.audit.trail import SYSTEM, record
from dashboard.base.sql import serialized
from dashboard.base.words import listed

_SETUP_SALT = "first admin"
SETUP_LINK_SECONDS = 24 * 3600
MAX_NAME_LENGTH = 150


def name_is_taken(name: str) -> bool:
    """Tell whether a name is in use. Batchdeck's own is, so that nobody passes for it in the audit trail."""
    return name.lower() == SYSTEM.lower() or User.objects.filter(username__iexact=name).exists()


def check_new_name(name: str) -> None:
    UnicodeUsernameValidator(message="A name has only letters, digits and @ . + - _")(name)
    if len(name) > MAX_NAME_LENGTH:
        raise ValidationError(f"A name has at most {MAX_NAME_LENGTH} characters.")
    if name_is_taken(name):
        raise ValidationError(f"The name {name} is already taken.")


def add_user(
    username: str,
    password: str | None,
    role: Role,
    *,
    account: Account | None = None,
    team: Team | None = None,
    actor: str,
    first: bool = False,
) -> User:
    """Add a person, who without a password can use only tokens. With `first`, only while there is no admin."""
    user = User(username=username)
    if password is not None:
        validate_password(password, user)
    # Slow on purpose, so it is done before the transaction: on SQLite that would hold up every writer.
    user.set_password(password)
    with serialized("people"):
        if first and has_admin():
            raise ValidationError("Someone has just used this link to become the first admin.")
        check_new_name(username)
        user.save()
        Grant.objects.create(user=user, account=account, team=team, role=role)
        record(actor, "user.added", f"Added {username} as {role_in_words(role, account, team)}.")
    return user


def set_password(user: User, password: str, *, actor: str) -> None:
    """Set a password, which ends the person's sessions and lifts a lock-out."""
    if user.identity:
        raise ValidationError(f"{user} uses single sign-on. A password here would outlive their access there.")
    validate_password(password, user)
    user.set_password(password)
    with serialized("people"):
        _require_present(user)
        user.save(update_fields=["password"])
        attempts.forgive(user.username)
        record(actor, "user.password", f"Set the password of {user}.")


def set_roles(user: User, roles: Mapping[tuple[Account | None, Team | None], Role], *, actor: str) -> None:
    """Replace the roles that admins gave. Those that follow from groups stay."""
    given = user.grants.filter(group="")
    with keeping_an_admin():
        _require_present(user)
        before = roles_in_words(given)
        given.delete()
        Grant.objects.bulk_create(
            Grant(user=user, account=account, team=team, role=role) for (account, team), role in roles.items()
        )
        if (after := roles_in_words(given)) != before:
            record(actor, "user.roles", f"Changed the roles of {user} from {before} to {after}.")


def roles_in_words(grants: QuerySet[Grant]) -> str:
    return listed(sorted(set(map(str, grants.select_related("account", "team"))))) or "none"


def set_active(user: User, active: bool, *, actor: str) -> None:
    with keeping_an_admin():
        if User.objects.filter(pk=user.pk).exclude(is_active=active).update(is_active=active):
            verb = "Reinstated" if active else "Suspended"
            record(actor, f"user.{verb.lower()}", f"{verb} {user}.")
    user.is_active = active
    if not active:
        # Or a stolen session would work again on reinstatement.
        sessions = Session.objects.filter(expire_date__gt=timezone.now()).iterator()
        theirs = [session.pk for session in sessions if session.get_decoded().get(SESSION_KEY) == str(user.pk)]
        Session.objects.filter(pk__in=theirs).delete()


def remove_user(user: User, *, actor: str) -> None:
    """Delete a person. What they did stays under their name, and what they queued is cancelled when it falls due."""
    with keeping_an_admin():
        _require_present(user)
        # Work protects the token it was asked with, lest it run with the owner's wider role. The owner goes too.
        for relation in Token._meta.get_fields(include_hidden=True):
            if isinstance(relation, ManyToOneRel):
                name = relation.field.name
                relation.field.model._default_manager.filter(**{f"{name}__user": user}).update(**{name: None})
        record(actor, "user.removed", f"Removed {user}.")
        user.delete()


def _require_present(user: User) -> None:
    if not User.objects.filter(pk=user.pk).exists():
        raise ValidationError(f"{user} has been removed.")


@contextmanager
def keeping_an_admin() -> Iterator[None]:
    """Open a transaction that is undone if it leaves nobody to manage the dashboard."""
    with serialized("people"):
        had_one, had_any = has_admin(), _admins().exists()
        yield
        if (had_one and not has_admin()) or (had_any and not _admins().exists()):
            raise ValidationError(
                "This would leave no admin of all accounts who can sign in. Make someone else one first."
            )


def has_admin() -> bool:
    """Tell whether an admin of all accounts can sign in. A token cannot manage people."""
    return any(user.can_sign_in for user in _admins())


def _admins() -> QuerySet[User]:
    return User.objects.filter(is_active=True, grants__account=None, grants__team=None, grants__role=Role.ADMIN)


def setup_token() -> str:
    """Make the token of the first admin's link. Adding anyone uses it up, since it names the latest person."""
    return signing.dumps(_latest_user(), salt=_SETUP_SALT)


def setup_token_is_good(token: str) -> bool:
    try:
        return not has_admin() and signing.loads(token, salt=_SETUP_SALT, max_age=SETUP_LINK_SECONDS) == _latest_user()
    except signing.BadSignature:
        return False


def _latest_user() -> int:
    return User.objects.order_by("pk").values_list("pk", flat=True).last() or 0
