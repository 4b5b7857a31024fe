"""Starts a bulk action, feeds it to the operation queue at a pace that the budget allows, and stops it."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any

from django.conf import settings
from django.core.exceptions import PermissionDenied
from django.db import transaction
from django.db.models import OuterRef, QuerySet, Subquery
from django.utils import timezone
from rest_framework.serializers import ValidationError

from dashboard.access.roles import Access, Share
from dashboard.accounts.models import Account
from dashboard.actions.catalog import ACTIONS
from dashboard.actions.models import Operation, State
from dashboard.actions.submit import (
    Blocked,
    cancel,
    forbidden,
    no_longer_allowed,
    submit,
    validate_parameters,
    validate_reason,
)
from dashboard.audit.trail import SYSTEM, record
from dashboard.base.leases import INTERRUPTIONS, after
from dashboard.base.sql import insert_rows
from dashboard.base.words import count, listed
from dashboard.bulk.models import Bulk, Item
from dashboard.bulk.select import Selection, rows_of
from dashboard.mirror.redact import clean_text

logger = logging.getLogger(__name__)

# Bulk actions together take this much of the budget, so that polling goes on beside them.
BUDGET_SHARE = 0.5
# One call rechecks the target, and one acts.
CALLS_EACH = 2
MAX_UNSENT = 50


def per_minute() -> int:
    return max(1, int(settings.CALLS_PER_MINUTE * BUDGET_SHARE / CALLS_EACH))


def start(access: Access, account: Account, selection: Selection, parameters: Any, *, reason: str, typed: str) -> Bulk:
    """Start a bulk action. Raises PermissionDenied, ValidationError or Blocked, as `submit` does."""
    action, total = selection.action, len(selection.pks)
    if refusal := forbidden(access, action, account):
        raise PermissionDenied(refusal)
    values = validate_parameters(action, parameters)
    if not total:
        raise Blocked("There is nothing to act on.")
    if selection.needs_typing and typed.strip().replace(",", "") != str(total):
        raise ValidationError({"confirm": [f"Type {total} to confirm."]})
    fields = {"account": account, "action": action.name, "description": selection.description, "total": total}
    asker = {"user": access.user, "token": access.token, "user_name": access.name, "reason": validate_reason(reason)}
    targets = list(rows_of(action.target, selection.pks))
    subjects, owners = {row.pk: row.subject for row in targets}, {row.team_id for row in targets}
    for team_pk in owners:
        access.require(action.role, Share(account, team_pk))
    fields["team_id"] = owners.pop() if len(owners) == 1 else None
    with transaction.atomic():
        bulk, new = Bulk.objects.get_or_create(pk=selection.id, defaults=fields | asker | {"parameters": values})
        if new:
            rows = [(bulk.pk.hex, pk, subjects.get(pk, ""), Item.WAITING, "") for pk in selection.pks]
            insert_rows(Item, ("bulk_id", "target_pk", "subject", "state", "message"), rows)
            summary = f"Asked: {action.label} {count(total, action.target.noun)} ({selection.description})."
            record(access.name, "bulk.started", summary, account=account, team_pk=bulk.team_id, reason=bulk.reason)
    return bulk


def advance(account: Account) -> None:
    """Note what has ended, and queue the next targets. Earlier bulk actions go first."""
    for bulk in account.bulks.filter(finished_at=None).order_by("created_at"):
        with _failing_alone(bulk.items.all()):
            _advance(bulk)


def may_stop(access: Access, bulk: Bulk) -> bool:
    role = ACTIONS[bulk.action].role
    return access.has(role, bulk) or (bulk.user_id == access.user.pk and access.has_somewhere(role, bulk.account))


def stop(access: Access, bulk: Bulk) -> None:
    """Call off what has not been sent. The rest runs to its end."""
    if not may_stop(access, bulk):
        access.require(ACTIONS[bulk.action].role, bulk)
    _call_off(bulk, access.name, f"Cancelled by {access.name}.")
    for operation in Operation.objects.filter(item__bulk=bulk, state=State.QUEUED):
        with suppress(Blocked, PermissionDenied):
            cancel(access, operation)
    _note_endings(bulk)


def _advance(bulk: Bulk) -> None:
    _note_endings(bulk)
    bulk.items.filter(state=Item.STARTED, operation=None).update(state=State.UNKNOWN)
    mine = bulk.account.operations.filter(in_bulk=True, created_at__gt=after(-600))
    room = min(
        per_minute() - mine.filter(created_at__gt=after(-60)).count(),
        MAX_UNSENT - mine.filter(item__bulk=bulk, state=State.QUEUED).count(),
    )
    _feed(bulk, max(0, room))
    if not bulk.items.filter(state__in=(Item.WAITING, Item.STARTED)).exists():
        _finish(bulk)


@contextmanager
def _failing_alone(items: QuerySet[Item]) -> Iterator[None]:
    """On an error in the block, fail those of these items that still wait, and nothing else."""
    try:
        yield
    except INTERRUPTIONS:
        raise
    except Exception as error:
        logger.exception("A bulk action met an error.")
        message = clean_text(f"Batchdeck met an error: {error}")
        items.filter(state=Item.WAITING).update(state=State.FAILED, message=message)


def _feed(bulk: Bulk, room: int) -> None:
    if refusal := no_longer_allowed(bulk, bulk.account):
        return _call_off(bulk, SYSTEM, refusal)
    assert bulk.user
    action, access = ACTIONS[bulk.action], Access(bulk.user, bulk.token)
    items = list(bulk.items.filter(state=Item.WAITING).order_by("pk")[:room])
    targets = action.target._default_manager.select_related().in_bulk([item.target_pk for item in items])
    for item in items:
        waiting = Item.objects.filter(pk=item.pk, state=Item.WAITING)
        with _failing_alone(waiting), transaction.atomic():
            # The lock is what keeps a cancellation from slipping in between.
            if list(waiting.select_for_update()):
                waiting.update(**_queue(access, bulk, item, targets.get(item.target_pk)))


def _queue(access: Access, bulk: Bulk, item: Item, target: Any) -> dict[str, Any]:
    if target is None:
        return {"state": Item.SKIPPED, "message": "It is no longer known."}
    try:
        options = {"reason": bulk.reason, "idempotency_key": f"bulk item {item.pk}"}
        operation = submit(access, ACTIONS[bulk.action], target, bulk.parameters, in_bulk=True, **options)
    except (Blocked, PermissionDenied) as obstacle:
        return {"state": Item.SKIPPED, "message": str(obstacle)}
    return {"state": Item.STARTED, "operation": operation}


def _note_endings(bulk: Bulk) -> None:
    operation = Operation.objects.filter(pk=OuterRef("operation"))
    ended = bulk.items.filter(state=Item.STARTED, operation__finished_at__isnull=False)
    ended.update(state=Subquery(operation.values("state")), message=Subquery(operation.values("message")))


@transaction.atomic
def _call_off(bulk: Bulk, actor: str, why: str) -> None:
    if Bulk.objects.filter(pk=bulk.pk, cancelled_at=None, finished_at=None).update(cancelled_at=timezone.now()):
        spared = bulk.items.filter(state=Item.WAITING).update(state=State.CANCELLED, message=why)
        summary = f"Stopped a bulk {ACTIONS[bulk.action].label.lower()} with {spared:,} to go. {why}"
        record(actor, "bulk.cancelled", summary, account=bulk.account, team_pk=bulk.team_id)


@transaction.atomic
def _finish(bulk: Bulk) -> None:
    Bulk.objects.filter(pk=bulk.pk).update(finished_at=timezone.now())
    words = {State.SUCCEEDED.value: "queued again"} if bulk.count_results() else {}
    ends = listed([f"{number:,} {words.get(state, state)}" for state, number in bulk.count_states().items()])
    summary = f"A bulk {ACTIONS[bulk.action].label.lower()} ended: {ends}."
    record(SYSTEM, "bulk.finished", summary, account=bulk.account, team_pk=bulk.team_id)
