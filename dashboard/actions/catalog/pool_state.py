"""What the actions that size a pool ask about it: its targets, its hold, and what they must wait for."""

from datetime import timedelta
from functools import partial

from django.utils import timezone

from dashboard.access.models import Role
from dashboard.actions.action import Action
from dashboard.actions.models import Operation, State, hold_on, unfinished_on
from dashboard.actions.parameters import Values
from dashboard.actions.serializers.pools import DEDICATED, SPOT
from dashboard.base.crypto import decrypt
from dashboard.mirror.models import Pool

REMOVALS = ("node.replace", "node.remove", "pool.removenodes")
SETTLED_AFTER = timedelta(minutes=5)

sizing_action = partial(Action[Pool], target=Pool, role=Role.OPERATOR)


def targets(pool: Pool) -> Values:
    return {DEDICATED: pool.target_dedicated_nodes, SPOT: pool.target_low_priority_nodes}


def current_nodes(pool: Pool) -> Values:
    return {DEDICATED: pool.current_dedicated_nodes, SPOT: pool.current_low_priority_nodes}


def size(pool: Pool) -> str:
    return f"{pool.current_dedicated_nodes:,} dedicated and {pool.current_low_priority_nodes:,} Spot nodes"


def unsteady(pool: Pool) -> str | None:
    if pool.allocation_state == "resizing":
        return "The pool is already resizing. Wait, or stop that resize."
    return "The pool is still stopping its last resize." if pool.allocation_state == "stopping" else None


def has_settled(pool: Pool) -> bool:
    """Tell whether it has been steady for so long that its last resize will bring nothing more."""
    since = pool.allocation_state_transition_time
    return pool.allocation_state == "steady" and since is not None and timezone.now() - since > SETTLED_AFTER


def saved_autoscale(pool: Pool) -> Values:
    """Return the formula and interval that the pool is to get back. Empty if none."""
    hold = hold_on(pool)
    settings: Values = decrypt(hold.encrypted_autoscale) if hold and not hold.lapsed else {}
    return settings


def is_suspended(pool: Pool) -> bool:
    """Tell whether autoscale is off only until an operation has ended."""
    hold = hold_on(pool)
    return hold is not None and hold.suspends


def scales_itself(pool: Pool) -> bool:
    return pool.enable_auto_scale or is_suspended(pool)


def resize_wait_reason(pool: Pool, operation: Operation) -> str | None:
    """Say what a resize has to wait for. Azure does one at a time."""
    return "Waiting for the pool to finish resizing." if unsteady(pool) else None


def pool_wait_reason(pool: Pool, operation: Operation) -> str | None:
    """Say what a new change of size has to wait for. A replacement or a hold that has begun sets its size first."""
    # Two holds would wait for each other.
    others = ("node.replace",) if operation.action == "pool.hold" else ("node.replace", "pool.hold")
    begun = unfinished_on(pool, *others).filter(stage__lte=1).exclude(state=State.QUEUED, stage=0)
    return resize_wait_reason(pool, operation) or (
        "Waiting for an earlier change to this pool." if begun.exclude(pk=operation.pk).exists() else None
    )
