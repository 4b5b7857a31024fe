"""Sends a queued operation, after checking again who asked and what the target is now."""

from contextlib import suppress
from datetime import timedelta
from typing import Any

from django.db import IntegrityError, transaction
from django.utils import timezone
from rest_framework.serializers import ValidationError

from dashboard.access.roles import Access
from dashboard.accounts.budget import OutOfBudget
from dashboard.accounts.connect import connected
from dashboard.accounts.models import Account
from dashboard.actions.action import (
    AlreadyDone,
    Observation,
    Prerequisite,
    Refused,
    RetryLater,
    SendContext,
    Step,
    Superseded,
    times_of,
)
from dashboard.actions.catalog import ACTIONS
from dashboard.actions.confirm import accept, follow, polls_of, request_polls
from dashboard.actions.models import Operation, State
from dashboard.actions.parameters import Values, error_messages
from dashboard.actions.pool_writes import send_noted
from dashboard.actions.record import advance, asked_of, finish, step_of, target_of
from dashboard.actions.submit import SEND_WITHIN, blocked, no_longer_allowed
from dashboard.actions.trespass import defined_by, has_changed_hands, trespass
from dashboard.base.crypto import DecryptionError, decrypt
from dashboard.base.leases import LeaseLost, after, claim
from dashboard.batch import BatchClient, BatchError, NotFound, ServerError, Throttled, Unreachable
from dashboard.mirror.lookup import read_live
from dashboard.mirror.redact import clean_text, redacted
from dashboard.mirror.store import same_creation
from dashboard.mirror.watch import poll_of, recheck, request_poll

RETRY_SECONDS = 2
MAX_WAIT_FOR_POOL = timedelta(hours=2)
MAX_COMBINED = 100


def send(operation: Operation) -> None:
    if timezone.now() > operation.expires_at:
        return _give_up(operation, State.EXPIRED, f"It could not be sent in time. {operation.message}")
    if refusal := _no_longer_allowed(operation):
        return _give_up(operation, State.CANCELLED, refusal)
    step, target, group = step_of(operation), target_of(operation), [operation]
    if operation.account.paused:
        # Nothing else keeps its target current.
        follow(operation, polls_of(step, target))
    try:
        # The mirror is asked first, so that waiting costs no calls.
        if step.waits and (reason := step.waits(target, operation)):
            raise RetryLater(reason)
        with connected(operation.account, operation.share) as client:
            _send(step, target, group, client)
    except RetryLater as wait:
        _wait(operation, step, target, str(wait))
    except (Refused, DecryptionError) as refusal:
        request_poll(polls_of(step, target))
        _give_up(operation, State.CANCELLED if isinstance(refusal, Superseded) else State.FAILED, str(refusal))
    except ValidationError as error:
        _give_up(operation, State.FAILED, " ".join(error_messages(error.detail)))
    except (OutOfBudget, BatchError) as error:
        for each in group:
            with suppress(LeaseLost):
                _answer_error(each, step, target, error)


def _no_longer_allowed(operation: Operation) -> str | None:
    # What has begun is finished, whoever asked: stopping half-way would leave a pool too small, or without its formula.
    return no_longer_allowed(operation, asked_of(operation), begun=operation.automatic or operation.stage > 0)


def _send(step: Step[Any], target: Any, group: list[Operation], client: BatchClient) -> None:
    """Check the live target and send the request. `group` holds the operation, and gains those that share it."""
    operation = group[0]
    values = decrypt(operation.encrypted_parameters)
    context = _read(step, target, operation, values, client)
    if operation.maybe_sent and step.landed(Observation(context.target, operation, client, **operation.evidence)):
        return accept(operation, "The earlier try has arrived after all.")
    if (
        obstacle := step.blocked(context.target)
        or step.blocked_with(context.target, values)
        or _duplicate_refusal(operation)
    ):
        raise Refused(obstacle)
    if step.waits and (reason := step.waits(context.target, operation)):
        raise RetryLater(reason)
    path = f"/{step.path(target, values)}"
    try:
        body = step.body(context)
    except Prerequisite as first:
        # The version that was asked for has been checked, and this request changes it.
        operation.write(notes=operation.notes, if_match="")
        send_noted(context, group, "POST", f"/{first.path}", {})
        return advance(operation, State.QUEUED, str(first), due_at=timezone.now(), notes=operation.notes | first.notes)
    except AlreadyDone as done:
        changes = {"evidence": _evidence(context.target, path, {}), "answered_at": timezone.now()}
        return accept(operation, str(done), notes=operation.notes, **changes)
    _refuse_trespass(operation, context.target, body)
    if not _begin(operation, _evidence(context.target, path, body), operation.notes):
        raise RetryLater(f"Waiting for an earlier operation on this {target.noun}.")
    if step.combined:
        body = step.combined(operation, body, [target, *_combine(group, target, path, body, client)])
        Operation.objects.filter(pk__in=[each.pk for each in group]).update(notes=operation.notes)
    reply = send_noted(
        context,
        group,
        step.method,
        path,
        body,
        query={name: "true" for name in step.in_query if values.get(name)},
        headers={"If-Match": context.etag} if step.conditional and context.etag else None,
        api_version=step.api_version,
    )
    for each in group:
        with suppress(LeaseLost), transaction.atomic():
            answer: Values = {"request_id": reply.request_id, "answered_at": timezone.now(), "notes": each.notes}
            if progress := step.receive(each, body, reply):
                more = {"maybe_sent": False, "due_at": timezone.now(), "expires_at": timezone.now() + SEND_WITHIN}
                each.release(state=State.QUEUED, message=progress, **more, **answer)
            else:
                accept(each, "Azure accepted the request.", **answer)


def _refuse_trespass(operation: Operation, target: Any, body: Values) -> None:
    """Check the owners again, on the live target and with hidden values put back."""
    if not operation.user:
        return
    access, action = Access(operation.user, operation.token), ACTIONS[operation.action]
    if not (operation.automatic or operation.stage) and has_changed_hands(access, action, target):
        raise Refused(f"The {target.noun} is no longer your team's.")
    if refusal := trespass(access, action, target, defined_by(action, target, body)):
        raise Refused(refusal)


def _read(step: Step[Any], target: Any, operation: Operation, values: Values, client: BatchClient) -> SendContext[Any]:
    for_body = {name: value for name, value in values.items() if name not in (*step.in_path, *step.in_query)}
    if isinstance(target, Account):
        return SendContext(target, {}, for_body, operation, client, None)
    current, description = read_live(client, target)
    if not same_creation(target.creation_time, current.creation_time):
        raise Refused(f"The {target.noun} was deleted, and another now has its id.")
    etag = description.get("eTag")
    if operation.if_match and etag and operation.if_match != etag and not (operation.stage or operation.maybe_sent):
        raise Refused(f"The {target.noun} has changed since it was read, so nothing was sent. Start again.")
    return SendContext(
        current, description, for_body, operation, client, (not operation.stage and operation.if_match) or etag
    )


def _duplicate_refusal(operation: Operation) -> str | None:
    """Return a refusal if the same was just sent: two people who press one button at the same time mean it once."""
    if operation.sent_at or operation.stage:
        return None
    twins = operation.account.operations.filter(subject=operation.subject, digest=operation.digest)
    twin = twins.filter(
        state__in=(State.ACCEPTED, State.SUCCEEDED, State.UNKNOWN), answered_at__gt=operation.created_at
    ).first()
    return f"{twin.user_name} asked for the same at the same time, and that was sent." if twin else None


def _evidence(target: Any, path: str, body: Values) -> Values:
    # Lists can be long, and no outcome is judged by one.
    sent = redacted({name: value for name, value in body.items() if not isinstance(value, list)}, operator=False)
    before = {"times_before": times_of(target), "state_before": getattr(target, "state", "")}
    return {"path": path, "sent": sent, "states_seen": [], **before}


def _begin(operation: Operation, evidence: Values, notes: Values) -> bool:
    """Mark it as sending before the request leaves: whoever finds this state knows that it may have arrived."""
    try:
        with transaction.atomic():
            changes = {"sent_at": timezone.now(), "answered_at": None, "evidence": evidence, "notes": notes}
            operation.write(state=State.SENDING, **changes)
    except IntegrityError:
        return False
    return True


def _combine(group: list[Operation], node: Any, path: str, body: Values, client: BatchClient) -> list[Any]:
    """Add to `group` the queued operations that ask the same for other nodes of this pool. Return those nodes."""
    first, nodes = group[0], []
    alike = first.account.operations.filter(
        action=first.action, subject__startswith=f"{node.pool.subject}/nodes/", parameters=first.parameters
    ).filter(state=State.QUEUED, stage=0, maybe_sent=False, expires_at__gt=timezone.now())
    pks = list(alike.order_by("created_at").values_list("pk", flat=True)[: MAX_COMBINED - 1])
    # The mirror may not know yet that one has left, and Azure would refuse them all for it.
    listed = client.items(f"/{node.pool.subject}/nodes", select="id,state") if pks else ()
    staying = {each["id"].lower() for each in listed if str(each.get("state")).lower() != "leavingpool"}
    for pk in pks:
        # Taken even from a worker that has it just now: while it is queued, that worker has sent nothing.
        alike.filter(pk=pk).update(lease=None, leased_until=None)
        if other := claim(alike.filter(pk=pk)):
            with suppress(LeaseLost):
                its_node = target_of(other)
                obstacle = _no_longer_allowed(other) or blocked(ACTIONS[other.action], its_node)
                fit = its_node.key in staying and not obstacle
                if fit and _begin(other, _evidence(its_node, path, body), first.notes):
                    group.append(other)
                    nodes.append(its_node)
                else:
                    other.release()
    return nodes


def _answer_error(operation: Operation, step: Step[Any], target: Any, error: BatchError | OutOfBudget) -> None:
    if isinstance(error, OutOfBudget):
        return _try_later(operation, str(error), error.seconds)
    details = {"error_code": error.code, "request_id": error.request_id or ""}
    if operation.state == State.SENDING and error.maybe_sent:
        message = f"It is not known whether the request arrived, so the {target.noun} will tell. {error}"
        advance(operation, State.SENDING, message, due_at=after(0.3), answered_at=timezone.now(), **details)
        request_polls(operation)
    elif isinstance(error, Throttled | ServerError | Unreachable) or error.maybe_sent:
        _try_later(operation, str(error), error.retry_after or RETRY_SECONDS)
    elif _lost_a_race(operation, step, error):
        _try_later(operation, str(error), RETRY_SECONDS, notes=operation.notes | {"raced": True})
    else:
        request_poll(polls_of(step, target))
        if isinstance(error, NotFound) and not isinstance(target, Account):
            recheck(target)
        _give_up(operation, State.FAILED, str(error), **details)


def _lost_a_race(operation: Operation, step: Step[Any], error: BatchError) -> bool:
    """Tell whether the target changed between the read and the request. A fresh read will show what to do."""
    if error.status == 412:
        return bool(operation.stage or not operation.if_match)
    return error.status == 409 and step.waits is not None and not operation.notes.get("raced")


def _wait(operation: Operation, step: Step[Any], target: Any, why: str) -> None:
    changes: Values = {}
    if step.waits:
        follow(operation, poll_of(getattr(target, "pool", target)))
        limit = min(timezone.now() + SEND_WITHIN, operation.created_at + MAX_WAIT_FOR_POOL)
        changes = {"expires_at": max(operation.expires_at, limit), "notes": operation.notes | {"raced": False}}
    _try_later(operation, why, RETRY_SECONDS if step.waits else 0.5, **changes)


def _try_later(operation: Operation, why: str, seconds: float, **changes: Any) -> None:
    due_at = min(after(seconds), operation.expires_at)
    operation.release(state=State.QUEUED, message=clean_text(why), due_at=due_at, **changes)


def _give_up(operation: Operation, state: State, message: str, **details: Any) -> None:
    if operation.maybe_sent:
        state, message = State.UNKNOWN, f"An earlier try may have arrived, and it was not sent again. {message}"
    finish(operation, state, message, notes=operation.notes, **details)
