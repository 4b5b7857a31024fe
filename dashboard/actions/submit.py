"""Checks and queues operations. This is the only way into the queue."""

from datetime import timedelta
from typing import Any

import msgspec
from django.conf import settings
from django.core.exceptions import PermissionDenied
from django.db import transaction
from django.utils import timezone
from rest_framework.serializers import ValidationError

from dashboard.access.roles import Access, Owned
from dashboard.accounts.models import Account
from dashboard.actions.action import Action
from dashboard.actions.catalog import ACTIONS
from dashboard.actions.editing import restore_secrets
from dashboard.actions.exports import Remarks
from dashboard.actions.foreign import refuse_foreign
from dashboard.actions.models import Operation, State
from dashboard.actions.parameters import Values
from dashboard.actions.record import audit, finish
from dashboard.actions.targets import AnyTarget, account_of, deleted, subject_of, team_of
from dashboard.actions.trespass import defined_by, trespass
from dashboard.audit.trail import SYSTEM, record
from dashboard.base.broker import Queue, wake
from dashboard.base.crypto import encrypt, fingerprint
from dashboard.batch import scrub
from dashboard.mirror.redact import redacted

SEND_WITHIN = timedelta(minutes=5)
MAX_REASON_LENGTH = 1000
MAX_KEY_LENGTH = 200


class Blocked(Exception):
    """The state of the target, or of the queue, forbids it."""


def forbidden(access: Access, action: Action[Any], target: Account | Owned, *, queued: bool = False) -> str | None:
    """Return why this person may not do this to this, or None. A pause lets what is already `queued` finish.

    An account stands for targets in it that are yet to be chosen or made, and `submit` checks each of those.
    """
    account = target if isinstance(target, Account) else target.account
    is_open = target is account and (action.creates or action.target is not Account)
    if not (is_open and access.has_somewhere(action.role, account)) and (
        refusal := access.refusal(action.role, target)
    ):
        return refusal
    paused = account.paused and not queued
    return read_only(account) or (f"{account.name} is paused. Resume its polling first." if paused else None)


def no_longer_allowed(asked: Any, target: AnyTarget, *, begun: bool = False) -> str | None:
    """Return why an operation or a bulk action may not go on, or None. Once `begun`, it does not matter who asked."""
    if begun:
        refusal = read_only(asked.account)
    elif asked.user is None:
        return f"{asked.user_name} has been removed."
    else:
        access = Access(asked.user, asked.token)
        refusal = forbidden(access, ACTIONS[asked.action], target, queued=isinstance(asked, Operation))
    return refusal and f"It is no longer allowed. {refusal}"


def read_only(account: Account) -> str | None:
    if settings.READ_ONLY:
        return "Batchdeck is in read-only mode."
    return f"{account.name} is switched to read-only." if account.read_only else None


def blocked(action: Action[Any], target: AnyTarget) -> str | None:
    gone = deleted(target)
    return f"The {gone.noun} has been deleted." if gone else action.blocked(target)


def validate_parameters(
    action: Action[Any], parameters: Any, account: Account | None = None, remarks: Remarks | None = None
) -> Values:
    """Return the validated parameters. With an account, they are also held to its API version.

    What is left out of an export is added to `remarks`.
    """
    if action.inputs is not None:
        refuse_foreign(parameters)
    parsed = action.parameters.parse(parameters, api_version=account.api_version if account else "", remarks=remarks)
    values: Values = msgspec.to_builtins(parsed, order="sorted", builtin_types=[msgspec.Raw])
    # Only an edit or a clone has an original from which to put hidden values back.
    return values if action.opens_with else restore_secrets(values, {})


def validate_reason(reason: str) -> str:
    """Return the reason as it is stored. Raises ValidationError."""
    _require_plain("reason", reason, MAX_REASON_LENGTH)
    return scrub(reason.strip())


def _require_plain(name: str, text: str, max_length: int) -> None:
    if len(text) > max_length or "\0" in text:
        raise ValidationError({name: [f"Give plain text of at most {max_length:,} characters."]})


def require_allowed(access: Access, action: Action[Any], target: AnyTarget) -> None:
    """Record the attempt and raise PermissionDenied, if this person may not ask for this."""
    _refuse(access, action, target, forbidden(access, action, target))


def _refuse(access: Access, action: Action[Any], target: AnyTarget, refusal: str | None) -> None:
    if refusal:
        where: Values = {"account": account_of(target), "team_pk": team_of(target), "subject": subject_of(target)}
        record(access.name, "operation.refused", f"Was refused: {action.title}. {refusal}", **where)
        raise PermissionDenied(refusal)


def submit(
    access: Access,
    action: Action[Any],
    target: AnyTarget,
    parameters: Any,
    *,
    reason: str = "",
    idempotency_key: str = "",
    in_bulk: bool = False,
    if_match: str = "",
) -> Operation:
    """Queue an operation, or return the one that this repeats. Raises PermissionDenied, ValidationError or Blocked."""
    account = account_of(target)
    require_allowed(access, action, target)
    values = validate_parameters(action, parameters, account, remarks := Remarks())
    made = defined_by(action, target, values)
    _refuse(access, action, target, trespass(access, action, target, made))
    # A bulk action's reason was checked as it began, and scrubbing may have made it longer since.
    reason = reason if in_bulk else validate_reason(reason)
    _require_plain("Idempotency-Key", idempotency_key, MAX_KEY_LENGTH)
    _require_plain("If-Match", if_match, MAX_KEY_LENGTH)
    asker = {"user": access.user, "token": access.token, "user_name": access.name, "reason": reason}
    operation = _new_operation(
        action, target, values, idempotency_key=idempotency_key, in_bulk=in_bulk, if_match=if_match, **asker
    )
    if made and action.creates:
        operation.team_id = made.team_id
    if remarks.sentences:
        operation.notes["remarks"] = list(map(scrub, remarks.sentences))

    with transaction.atomic():
        # Submissions to one account go one at a time, so that the second click of two finds the first.
        Account.objects.select_for_update(no_key=True).get(pk=account.pk)
        if earlier := _repeated(operation):
            return earlier
        if obstacle := blocked(action, target) or action.blocked_with(target, values):
            raise Blocked(access.mask(account.pk, obstacle))
        return _queue(operation, action, target, values)


@transaction.atomic
def submit_automatic(action: Action[Any], target: AnyTarget, reason: str) -> Operation:
    """Queue the last part of something that a person was allowed to begin."""
    operation = _new_operation(action, target, {}, automatic=True, user_name=SYSTEM, reason=reason)
    return _queue(operation, action, target, {})


@transaction.atomic
def cancel(access: Access, operation: Operation) -> None:
    """Call off an operation. Raises Blocked if it has been sent."""
    access.require(ACTIONS[operation.action].role, operation)
    current = Operation.objects.select_for_update().get(pk=operation.pk)
    if not current.can_be_cancelled:
        raise Blocked("It is too late to cancel: the operation has been sent, or has ended.")
    unsent = "the rest" if current.answered_at else "it"
    # This takes the lease from a worker that is about to send it.
    finish(current, State.CANCELLED, f"Cancelled by {access.name} before {unsent} was sent.", actor=access.name)


def _new_operation(action: Action[Any], target: AnyTarget, values: Values, **fields: Any) -> Operation:
    account = account_of(target)
    return Operation(
        account=account,
        action=action.name,
        subject=action.subject(target, values),
        target_pk=target.pk,
        team_id=team_of(target),
        digest=fingerprint(msgspec.json.encode([account.pk, action.name, subject_of(target), values])),
        message="Waiting for a worker.",
        expires_at=timezone.now() + SEND_WITHIN,
        **fields,
    )


def _queue(operation: Operation, action: Action[Any], target: AnyTarget, values: Values) -> Operation:
    # What `store` writes refers to the operation, which the database checks only at the commit.
    kept = action.store(operation, values)
    operation.parameters, operation.encrypted_parameters = redacted(kept, operator=False), encrypt(kept)
    operation.save(force_insert=True)
    said = [f"Asked: {action.title}.", *action.effect(target, values), *operation.remarks]
    audit(operation, operation.user_name, " ".join(said))
    transaction.on_commit(lambda: wake(Queue.OPERATIONS, "operate", operation.account_id))
    return operation


def _repeated(new: Operation) -> Operation | None:
    if new.idempotency_key:
        same_key = Operation.objects.filter(user=new.user, idempotency_key=new.idempotency_key).first()
        if same_key and same_key.digest != new.digest:
            raise Blocked("This Idempotency-Key was already used for a different request.")
        # A new key gets an operation of its own, so that a later retry with it finds one.
        return same_key
    twins = new.account.operations.filter(subject=new.subject, digest=new.digest)
    return twins.filter(state__in=(State.QUEUED, State.SENDING)).first()
