"""Saves a pool's formula while its autoscale has to be off, and puts it back.

Azure forgets a formula when autoscale is turned off, and neither resizes a pool nor removes its nodes while it is on.
Whatever becomes of the operation that saved a formula, `dashboard.actions.holds` sees that it returns.
"""

from collections.abc import Callable
from typing import Any

from django.db.models import Q
from django.utils import timezone

from dashboard.actions.action import (
    ActionOutcome,
    AlreadyDone,
    Observation,
    Prerequisite,
    Refused,
    SendContext,
    Step,
    failed,
    succeeded,
)
from dashboard.actions.catalog.autoscale import settings_in
from dashboard.actions.catalog.lifecycle import being_deleted
from dashboard.actions.catalog.pool_state import REMOVALS, is_suspended, resize_wait_reason
from dashboard.actions.models import Hold, Operation, hold_on, unfinished_on
from dashboard.actions.parameters import Values
from dashboard.base.crypto import decrypt, encrypt
from dashboard.mirror.models import Pool
from dashboard.mirror.problems import problem

MAX_SUSPENSIONS = 3


def save_formula(pool: Pool, description: Values, operation: Operation, **terms: Any) -> None:
    """Save the pool's formula. Call it before autoscale is turned off, so that no crash can lose it."""
    saved: Values = {"encrypted_autoscale": encrypt(settings_in(description)), "targets": {}, "own_targets": {}}
    saved |= {"former_targets": {}, "workload": ""}
    asker = {"until": timezone.now(), "user_name": operation.user_name, "began_with": operation, "ends_with": None}
    Hold.objects.update_or_create(pool_id=pool.pk, defaults=saved | asker | terms)


def resume_request(hold: Hold, operation: Operation) -> Values:
    """Return the body of the request that turns autoscale on again."""
    operation.notes["held_until"] = hold.until.isoformat()
    settings: Values = decrypt(hold.encrypted_autoscale)
    return settings


def forget_formula(observation: Observation[Pool]) -> None:
    """Drop the saved formula once it is back, or it would undo whoever next turns autoscale off."""
    if observation.target.enable_auto_scale and (until := observation.operation.notes.get("held_until")):
        # Not one that a later operation has saved since.
        Hold.objects.filter(pool=observation.target.pk, until=until).delete()


def suspend_autoscale(pool: Pool, description: Values, operation: Operation) -> None:
    """Return only if autoscale is off. Otherwise save the formula, and have it turned off first."""
    notes = operation.notes
    notes["suspended"] = pool.enable_auto_scale or is_suspended(pool)
    if not pool.enable_auto_scale:
        return
    if notes.get("suspensions", 0) >= MAX_SUSPENSIONS:
        raise Refused("Something keeps turning autoscale on again, and Azure removes nodes only while it is off.")
    save_formula(pool, description, operation)
    raise Prerequisite(
        "The formula is saved, and autoscale is off.",
        path=f"{pool.subject}/disableautoscale",
        notes={"suspensions": notes.get("suspensions", 0) + 1},
    )


def while_suspended(operation: Operation) -> str:
    """Say what becomes of the formula when an operation ends badly with autoscale off."""
    return "If autoscale was turned off for it, the formula is put back." if operation.notes.get("suspended") else ""


def resuming_autoscale(pool_of: Callable[[Any], Pool], done: str) -> Step[Pool]:
    """Build a removal's last step. Of those that run together, the first to reach it puts the formula back."""

    def outcome(observation: Observation[Pool]) -> ActionOutcome:
        forget_formula(observation)
        if observation.target.enable_auto_scale:
            error = observation.target.auto_scale_error
            how = f"but its formula fails. {problem(error).meaning}" if error else "and its formula sets the size."
            return succeeded(f"{done} Autoscale is on again, {how}")
        if hold_on(observation.target):
            return succeeded(f"{done} The pool's formula is put back after a later operation on it.")
        return failed(f"{done} Something else has turned autoscale off since.")

    return Step[Pool](
        applies=lambda operation: bool(operation.notes.get("suspended")),
        about=pool_of,
        suffix="enableautoscale",
        conditional=True,
        body=_resume_body,
        blocked=being_deleted,
        waits=_resume_wait_reason,
        landed=lambda observation: observation.target.enable_auto_scale,
        outcome=outcome,
        repeatable=True,
        left_undone=lambda operation: f"{done} If autoscale is still off, the pool's page says so.",
    )


def _resume_wait_reason(pool: Pool, operation: Operation) -> str | None:
    sizing = Q(stage=0) | Q(action__in=("node.replace", "pool.hold"), stage=1)
    if unfinished_on(pool, *REMOVALS, "pool.hold").filter(sizing).exists():
        return "The formula is put back once the other changes to this pool are made."
    # With autoscale on there is nothing to send, and its own resize may be long.
    return None if pool.enable_auto_scale else resize_wait_reason(pool, operation)


def _resume_body(context: SendContext[Pool]) -> Values:
    hold = hold_on(context.target)
    if hold is None or hold.targets or hold.former_targets:
        raise AlreadyDone("The pool is now being held." if hold else "The formula is already back.")
    return resume_request(hold, context.operation)
