"""Actions that hold a pool at a size for a while. `dashboard.actions.holds` ends the hold on time."""

from datetime import datetime, timedelta

from django.utils import timezone
from rest_framework.serializers import FloatField, ValidationError

from dashboard.actions.action import (
    ActionOutcome,
    AlreadyDone,
    Observation,
    Refused,
    SendContext,
    Step,
    Superseded,
    succeeded,
)
from dashboard.actions.catalog.autoscale import formula_outcome, has_formula, is_off, note_last_run, off_outcome
from dashboard.actions.catalog.lifecycle import being_deleted
from dashboard.actions.catalog.pool_state import pool_wait_reason, sizing_action, targets
from dashboard.actions.catalog.pools import (
    TARGETS,
    has_a_target,
    resize_body,
    resize_effect,
    resize_landed,
    resize_outcome,
)
from dashboard.actions.catalog.saved_formula import forget_formula, resume_request, save_formula
from dashboard.actions.models import UNFINISHED, Hold, Operation, State, hold_on
from dashboard.actions.parameters import RUNNING_TASKS, Text, Values, make_serializer
from dashboard.base.crypto import encrypt
from dashboard.base.words import count, span
from dashboard.mirror.models import Pool

MAX_HOURS = 720


def _lasts(values: Values) -> None:
    if not 0 < values["hours"] <= MAX_HOURS:
        raise ValidationError({"hours": [f"Give more than 0 hours, and at most {MAX_HOURS}."]})


HoldAt = make_serializer(
    "HoldAt",
    "hours",
    has_a_target,
    _lasts,
    **TARGETS,
    hours=FloatField(label="For how many hours", help_text="Such as 4, or 0.5."),
    workload=Text(label="Or until this workload's run ends", max_length=100),
    nodeDeallocationOption=RUNNING_TASKS,
)


def is_running(pool: Pool, workload: str, *, since_before: datetime) -> bool:
    """Tell whether a run of the workload that had started by then is still under way."""
    # Workloads are in a higher package, so they are reached through the account.
    named = pool.account.workloads.filter(key=workload.lower())
    return named.filter(runs__state="running", runs__started_at__lte=since_before).exists()


def _no_such_run(pool: Pool, values: Values) -> str | None:
    if not (name := values.get("workload")) or is_running(pool, name, since_before=timezone.now()):
        return None
    return f"No workload named {name} has a run under way in {pool.account.name}."


def _keep_what_is_owed(context: SendContext[Pool]) -> Values:
    pool, operation, values = context.target, context.operation, context.values
    operation.notes["wanted"] = targets(pool) | {name: values[name] for name in TARGETS if name in values}
    if pool.enable_auto_scale:
        save_formula(pool, context.description, operation, **_terms(operation, values))
        return {}
    hold = hold_on(pool)
    if hold and not (hold.former_targets and not hold.explains(targets(pool))):
        raise AlreadyDone(f"The pool is already held, and its {hold.owed} is kept.")
    saved = {"encrypted_autoscale": encrypt({}), "former_targets": targets(pool), "targets": {}, "own_targets": {}}
    Hold.objects.update_or_create(pool_id=pool.pk, defaults=saved | _terms(operation, values))
    raise AlreadyDone("The pool's size is noted.")


def _terms(operation: Operation, values: Values) -> Values:
    until = operation.created_at + timedelta(hours=values["hours"])
    asker = {"user_name": operation.user_name, "began_with": operation, "ends_with": None}
    return {"until": until, "workload": values.get("workload", ""), **asker}


def _hold_effect(pool: Pool, values: Values) -> list[str]:
    hold, length = hold_on(pool), f"for {span(timedelta(hours=values['hours']))}"
    if values.get("workload"):
        length = f"until the run of {values['workload']} ends, or {length} if that is sooner"
    if pool.enable_auto_scale or (hold and not hold.former_targets):
        unless = "unless someone has changed autoscale, or resized the pool outside Batchdeck"
        return [*resize_effect(pool, values), f"Autoscale is off {length}. Then its formula is put back, {unless}."]
    back = _going_back(hold.former_targets if hold else targets(pool))
    return [*resize_effect(pool, values), f"That lasts {length}. Then {back}, unless it was resized outside Batchdeck."]


def _going_back(former: Values) -> str:
    return f"the pool goes back to {count(sum(former.values()), 'node')}, and lets running tasks finish first"


def _is_superseded(operation: Operation) -> bool:
    """Tell whether someone has since asked for another hold, or for this one's end."""
    later = operation.account.operations.filter(subject=operation.subject, created_at__gt=operation.created_at)
    asked = later.filter(action__in=(HOLD.name, END_HOLD.name), automatic=False)
    return asked.filter(state__in=(*UNFINISHED, State.SUCCEEDED)).exists()


def _resize_body(context: SendContext[Pool]) -> Values:
    if _is_superseded(context.operation):
        raise Superseded("Someone has since asked for another hold, or for its end, so the pool was not resized.")
    if _terms(context.operation, context.values)["until"] < timezone.now():
        raise Refused("The hold's time was up before the pool could be resized.")
    options = {name: value for name, value in context.values.items() if name not in ("hours", "workload")}
    return resize_body(context.target, context.operation.notes["wanted"] | options)


def _resize_outcome(observation: Observation[Pool]) -> ActionOutcome:
    """Record the hold's terms, which stand now that Azure has taken the size, and judge the resize."""
    operation = observation.operation
    terms = _terms(operation, operation.parameters)
    Hold.objects.filter(pool=observation.target.pk).update(targets=operation.notes["wanted"], **terms)
    return resize_outcome(observation)


def _not_resized(operation: Operation) -> str:
    hold = Hold.objects.filter(began_with=operation).first()
    if hold is None or _is_superseded(operation):
        return ""
    # A resize that fell short stands: what nodes the pool got are better than none.
    if hold.former_targets:
        return "Its former size is put back when the hold ends." if hold.targets else ""
    return "Autoscale stays off until the hold ends." if hold.targets else "The formula is put back now."


def _hold_to_end(context: SendContext[Pool]) -> Hold:
    hold = hold_on(context.target)
    assert hold
    if context.operation.automatic and hold.ends_with_id != context.operation.pk:
        raise Superseded(f"The pool has been held anew since, so its {hold.owed} waits for the end of that hold.")
    if context.operation.automatic and not hold.explains(targets(context.target)):
        raise Refused(f"Someone has resized the pool since the hold began, so its {hold.owed} was not put back.")
    return hold


def _formula_body(context: SendContext[Pool]) -> Values:
    hold = _hold_to_end(context)
    if hold.former_targets:
        context.operation.notes["owes_size"] = True
        raise AlreadyDone("The pool had no formula.")
    note_last_run(context)
    return resume_request(hold, context.operation)


def _formula_outcome(observation: Observation[Pool]) -> ActionOutcome:
    if observation.operation.notes.get("owes_size"):
        return succeeded("The pool had no formula.")
    forget_formula(observation)
    return formula_outcome(observation)


def _former_size_body(context: SendContext[Pool]) -> Values:
    hold = _hold_to_end(context)
    context.operation.notes["held_until"] = hold.until.isoformat()
    return resize_body(context.target, hold.former_targets | {"nodeDeallocationOption": "taskcompletion"})


def _former_size_outcome(observation: Observation[Pool]) -> ActionOutcome:
    """Drop the hold, now that Azure has taken the size, and judge the resize."""
    Hold.objects.filter(pool=observation.target.pk, until=observation.operation.notes["held_until"]).delete()
    return resize_outcome(observation)


def _not_held(pool: Pool) -> str | None:
    return being_deleted(pool) or (None if hold_on(pool) else "The pool is not being held.")


def _end_effect(pool: Pool, values: Values) -> list[str]:
    if (hold := hold_on(pool)) and hold.former_targets:
        return [f"The hold ends: {_going_back(hold.former_targets)}."]
    return ["Autoscale is turned on again, with the formula that the pool had before the hold."]


_RESIZE = Step[Pool](
    suffix="resize",
    body=_resize_body,
    blocked=lambda pool: "Someone has turned autoscale on again." if pool.enable_auto_scale else being_deleted(pool),
    waits=pool_wait_reason,
    landed=resize_landed,
    outcome=_resize_outcome,
    repeatable=True,
    left_undone=_not_resized,
)

_RESTORE_SIZE = Step[Pool](
    applies=lambda operation: bool(operation.notes.get("owes_size")),
    suffix="resize",
    body=_former_size_body,
    blocked=_not_held,
    waits=pool_wait_reason,
    landed=resize_landed,
    outcome=_former_size_outcome,
    repeatable=True,
)

HOLD = sizing_action(
    name="pool.hold",
    label="Hold at a size",
    own_route=True,
    suffix="disableautoscale",
    parameters=HoldAt,
    initial=lambda pool: targets(pool) | {"hours": 4},
    body=_keep_what_is_owed,
    blocked=being_deleted,
    blocked_with=_no_such_run,
    effect=_hold_effect,
    landed=is_off,
    outcome=off_outcome,
    repeatable=True,
    then=(_RESIZE,),
    prominent=True,
)

END_HOLD = sizing_action(
    name="pool.endhold",
    label="End hold",
    own_route=True,
    suffix="enableautoscale",
    body=_formula_body,
    blocked=_not_held,
    waits=pool_wait_reason,
    effect=_end_effect,
    landed=has_formula,
    outcome=_formula_outcome,
    repeatable=True,
    then=(_RESTORE_SIZE,),
)

ACTIONS = (HOLD, END_HOLD)
