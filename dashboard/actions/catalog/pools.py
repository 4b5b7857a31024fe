"""Actions that resize a pool."""

from rest_framework.serializers import ValidationError

from dashboard.actions.action import ActionOutcome, Observation, failed, succeeded, under_way
from dashboard.actions.catalog.lifecycle import being_deleted
from dashboard.actions.catalog.pool_state import (
    current_nodes,
    has_settled,
    scales_itself,
    size,
    sizing_action,
    targets,
    unsteady,
)
from dashboard.actions.models import hold_on
from dashboard.actions.parameters import RUNNING_TASKS, Count, Values, fate_of_tasks, make_serializer
from dashboard.actions.serializers.pools import DEDICATED, RESIZE_TIMEOUT, SPOT
from dashboard.base.words import count
from dashboard.mirror.models import Pool
from dashboard.mirror.problems import problem

TARGETS = {DEDICATED: Count(label="Dedicated nodes"), SPOT: Count(label="Spot nodes")}


def has_a_target(values: Values) -> None:
    if DEDICATED not in values and SPOT not in values:
        raise ValidationError(f"Give a number of dedicated nodes ({DEDICATED}), Spot nodes ({SPOT}) or both.")


Resize = make_serializer(
    "Resize", "", has_a_target, **TARGETS, nodeDeallocationOption=RUNNING_TASKS, resizeTimeout=RESIZE_TIMEOUT
)


def _has_targets(observation: Observation[Pool]) -> bool:
    return targets(observation.target).items() <= observation.sent.items()


def _cannot_resize(pool: Pool) -> str | None:
    by_formula = "Autoscale sets this pool's size. Hold it at a size, or turn autoscale off."
    return being_deleted(pool) or (by_formula if scales_itself(pool) else unsteady(pool))


def resize_body(pool: Pool, wanted: Values) -> Values:
    # What Azure does with a target that is left out is unconfirmed, so both are always sent.
    body = targets(pool) | wanted
    if hold := hold_on(pool):
        hold.expect(targets(pool), {kind: [body[kind]] for kind in TARGETS})
    return body


def resize_landed(observation: Observation[Pool]) -> bool:
    return _has_targets(observation) and observation.moved("allocation_state_transition_time")


def resize_failure(pool: Pool, lead: str) -> ActionOutcome:
    problems = [problem(error) for error in pool.resize_errors]
    return failed(" ".join([lead, *dict.fromkeys(found.meaning for found in problems)]), problems[0].code)


def off_target(pool: Pool) -> ActionOutcome:
    """Judge a pool that is steady at another size, with no error. Spot nodes may come late, or never."""
    said = f"The pool is steady at {size(pool)}, which is not its target. Azure reports no error."
    return failed(said) if has_settled(pool) else under_way(said)


def resize_effect(pool: Pool, values: Values) -> list[str]:
    wanted = targets(pool) | values
    steps = (
        ("dedicated", pool.current_dedicated_nodes, wanted[DEDICATED]),
        ("Spot", pool.current_low_priority_nodes, wanted[SPOT]),
    )
    effects = [
        f"{'Adds' if new > old else 'Removes'} {count(abs(new - old), f'{kind} node')}: {old:,} → {new:,}."
        for kind, old, new in steps
        if new != old
    ]
    if leaving := sum(max(0, old - new) for _, old, new in steps):
        # Azure picks the nodes that go, so this is the most that can be hit.
        at_risk = min(pool.running_tasks, leaving * pool.task_slots_per_node)
        fate = fate_of_tasks(values.get("nodeDeallocationOption"))
        effects.append(f"Up to {count(at_risk, 'running task')} will {fate}." if at_risk else "No task is running.")
    return effects or [f"The pool already has {size(pool)}."]


def about_hold(pool: Pool) -> list[str]:
    hold = hold_on(pool)
    stands = hold and hold.targets and not hold.lapsed and hold.explains(targets(pool))
    return [f"The pool stays held, and its {hold.owed} is put back when the hold ends."] if hold and stands else []


def resize_outcome(observation: Observation[Pool]) -> ActionOutcome:
    pool, began = observation.target, observation.moved("allocation_state_transition_time")
    if deleting := being_deleted(pool):
        return failed(deleting)
    if pool.allocation_state != "steady":
        return under_way(f"Resizing. The pool has {size(pool)}.")
    if current_nodes(pool).items() <= observation.sent.items():
        steady = succeeded(f"The pool is steady at {size(pool)}.")
        return steady if _has_targets(observation) else under_way("Waiting for Azure.")
    if began and pool.resize_errors:
        return resize_failure(pool, f"The pool stopped at {size(pool)}.")
    if began and not _has_targets(observation):
        return failed(f"Something else changed the pool's target. It has {size(pool)}.")
    if began:
        return off_target(pool)
    return under_way("Waiting for Azure to begin.")


def _stop_outcome(observation: Observation[Pool]) -> ActionOutcome:
    if observation.target.allocation_state == "steady":
        return succeeded(f"The pool is steady at {size(observation.target)}.")
    if observation.target.allocation_state == "resizing" and observation.moved("allocation_state_transition_time"):
        return succeeded("That resize ended, and another has begun.")
    return under_way("Stopping.")


RESIZE = sizing_action(
    name="pool.resize",
    label="Resize",
    suffix="resize",
    parameters=Resize,
    initial=targets,
    body=lambda context: resize_body(context.target, context.values),
    blocked=_cannot_resize,
    effect=lambda pool, values: [*resize_effect(pool, values), *about_hold(pool)],
    landed=resize_landed,
    outcome=resize_outcome,
    repeatable=True,
    prominent=True,
)

STOP_RESIZE = sizing_action(
    name="pool.stopresize",
    label="Stop resize",
    suffix="stopresize",
    blocked=lambda pool: "The pool is not resizing." if pool.allocation_state == "steady" else None,
    effect=lambda pool, values: [f"The pool stays at about {size(pool)}. Nothing is rolled back."],
    landed=lambda observation: (
        observation.target.allocation_state == "stopping"
        or any(error.get("code") == "ResizeStopped" for error in observation.target.resize_errors)
    ),
    outcome=_stop_outcome,
    # A second copy could stop a later resize.
    repeatable=False,
    prominent=True,
)

ACTIONS = (RESIZE, STOP_RESIZE)
