"""Sends a request and, if it changes a pool's definition, leaves the note by which sync knows the change as ours."""

from collections.abc import Sequence
from typing import Any

from django.utils import timezone

from dashboard.accounts.budget import OutOfBudget
from dashboard.actions.action import SendContext
from dashboard.actions.models import Operation
from dashboard.actions.parameters import Values
from dashboard.actions.serializers.pools import ANY_TIME, DEDICATED, FORMULA, INTERVAL, SPOT
from dashboard.batch import BatchError, Reply
from dashboard.mirror.definition.writes import note_write
from dashboard.mirror.models import Node, Pool, PoolWrite


def send_noted(
    context: SendContext[Any], group: Sequence[Operation], method: str, path: str, body: Values, **options: Any
) -> Reply:
    """Send the request of these operations. For one to a pool, `context.description` must be the pool's."""
    options["body"] = body if body or method in ("PUT", "PATCH") else None
    pool = context.target.pool if isinstance(context.target, Node) else context.target
    asked = isinstance(pool, Pool) and _asked(method, path.removeprefix(f"/{pool.subject}"), body, context.operation)
    if not asked:
        return context.client.request(method, path, **options)
    write = note_write(pool.pk, [each.pk for each in group], context.description, **asked)
    noted = PoolWrite.objects.filter(pk=write.pk)
    try:
        reply = context.client.request(method, path, **options)
    except (BatchError, OutOfBudget) as error:
        if isinstance(error, OutOfBudget) or not error.maybe_sent:
            noted.update(refused=True, encrypted_request="")
        raise
    noted.update(accepted_at=timezone.now(), etag=reply.headers.get("ETag", "").strip('"'))
    return reply


def _asked(method: str, suffix: str, body: Values, operation: Operation) -> Values:
    """Return the arguments of `note_write` that say what a request under a pool's path does to the pool, if any."""
    match method, suffix:
        case "PATCH", "":
            return {"settings": body}
        case "POST", "/updateproperties":
            return {"settings": dict.fromkeys(ANY_TIME) | body}
        case "POST", "/resize":
            return {"settings": {kind: body[kind] for kind in (DEDICATED, SPOT)}}
        case "POST", "/stopresize":
            return {"settings": {}, "may_change": (DEDICATED, SPOT)}
        case "POST", "/removenodes":
            # The first of each is the target that it had.
            smaller = {kind: targets[1:] for kind, targets in operation.notes["after"].items()}
            return {"settings": {kind: targets[-1] for kind, targets in smaller.items()}, "alternatives": smaller}
        case "POST", "/enableautoscale":
            return {"settings": {"enableAutoScale": True} | body, "may_change": (FORMULA, INTERVAL)}
        case "POST", "/disableautoscale":
            return {"settings": {"enableAutoScale": False, FORMULA: None, INTERVAL: None}}
    return {}
