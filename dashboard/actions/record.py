"""Saves an operation's changes of state, each together with its audit row."""

import logging
from typing import Any

from django.db import transaction
from django.utils import timezone

from dashboard.actions.action import Step
from dashboard.actions.catalog import ACTIONS
from dashboard.actions.models import Draft, Operation, State
from dashboard.audit.trail import SYSTEM, record
from dashboard.base.leases import INTERRUPTIONS
from dashboard.mirror.redact import clean_text

logger = logging.getLogger(__name__)


def step_of(operation: Operation) -> Step[Any]:
    return ACTIONS[operation.action].steps[operation.stage]


def next_stage(operation: Operation) -> int | None:
    """Return the stage that follows the current one, or None."""
    later = list(enumerate(ACTIONS[operation.action].steps))[operation.stage + 1 :]
    return next((stage for stage, step in later if step.applies(operation)), None)


def asked_of(operation: Operation) -> Any:
    """Load the row that the operation was aimed at."""
    return ACTIONS[operation.action].target._default_manager.get(pk=operation.target_pk)


def target_of(operation: Operation) -> Any:
    """Load the mirror's row that the current step is about."""
    return step_of(operation).about(asked_of(operation))


def audit(operation: Operation, actor: str, summary: str) -> None:
    record(
        actor,
        f"operation.{operation.state}",
        summary,
        account=operation.account,
        team_pk=operation.team_id,
        subject=operation.subject,
        reason=operation.reason,
        operation_id=operation.pk,
        # A bulk action queues its operations outside any request.
        token=operation.token if operation.state == State.QUEUED else None,
    )


@transaction.atomic
def advance(operation: Operation, state: State, message: str, *, actor: str = SYSTEM, **changes: Any) -> None:
    operation.release(state=state, message=clean_text(message), **changes)
    audit(operation, actor, operation.message)


@transaction.atomic
def finish(operation: Operation, state: State, message: str, **changes: Any) -> None:
    if state != State.SUCCEEDED:
        message = f"{message} {_left_undone(operation)}".strip()
    advance(operation, state, message, due_at=None, finished_at=timezone.now(), encrypted_parameters="", **changes)
    operation.results.exclude(encrypted_definition="").update(encrypted_definition="")
    if state == State.SUCCEEDED:
        Draft.objects.filter(operation=operation).delete()


def _left_undone(operation: Operation) -> str:
    """Say what it leaves half done. An operation must be able to end even where that cannot be worked out."""
    try:
        return step_of(operation).left_undone(operation)
    except INTERRUPTIONS:
        raise
    except Exception:
        logger.exception("What operation %s leaves undone is not known.", operation.pk)
        return "Look at its target."
