"""Keeps the form of an operation that did not succeed, so that its author can correct it and try again."""

from datetime import timedelta
from typing import Any

from django.db.models import Q, QuerySet
from django.utils import timezone

from dashboard.access.models import User
from dashboard.actions.models import Draft, Operation, State
from dashboard.actions.parameters import WITHHELD, Values
from dashboard.actions.serializers.pools import FORMULA
from dashboard.base.crypto import encrypt
from dashboard.base.words import HIDDEN
from dashboard.batch.scrubbing import MASK, is_secret_name, scrub
from dashboard.mirror.redact import is_secret, scrub_formula

KEPT_FOR = timedelta(hours=24)


def save_draft(operation: Operation, form: Values) -> None:
    if not operation.finished:
        Draft.objects.bulk_create([Draft(operation=operation, encrypted_form=encrypt(form))], ignore_conflicts=True)


def retryable_drafts(user: User) -> QuerySet[Draft]:
    """Return the drafts that this person can take up again."""
    return Draft.objects.filter(
        operation__user=user, operation__finished_at__gt=timezone.now() - KEPT_FOR, encrypted_form__gt=""
    ).exclude(operation__state=State.SUCCEEDED)


def erase_old_drafts() -> None:
    old = Q(operation__finished_at__lte=timezone.now() - KEPT_FOR)
    # An operation can succeed before its form has been saved.
    Draft.objects.filter(old | Q(operation__state=State.SUCCEEDED)).delete()


def without_secrets(value: Any, name: str = "", *, secret: bool = False) -> Any:
    """Put WITHHELD for each password, key and signature. No form is accepted while it has one."""
    secret = secret or (name.lower() != "sshpublickey" and is_secret(name))
    if isinstance(value, list):
        return [without_secrets(item, name, secret=secret) for item in value]
    if isinstance(value, dict):
        # An environment variable or a header is told by its own name.
        label = next((str(inner) for key, inner in value.items() if key.lower() == "name"), "")
        named = is_secret_name(label)
        return {
            key: without_secrets(inner, key, secret=secret or (named and key.lower() == "value"))
            for key, inner in value.items()
        }
    if isinstance(value, bool) or value in (None, "", HIDDEN):
        return value
    if secret:
        return WITHHELD
    if not isinstance(value, str):
        return value
    scrubbed = scrub_formula(value) if name.lower() == FORMULA.lower() else scrub(value)
    # Not MASK, which in an edit stands for the secret that Azure has now.
    return value if scrubbed == value else scrubbed.replace(MASK, WITHHELD)
