"""Notes each request by which Batchdeck changes a pool, and works out what it left."""

import re
from collections.abc import Sequence
from typing import Any, NamedTuple
from uuid import UUID

import msgspec
from django.utils import timezone

from dashboard.base.crypto import decrypt, encrypt
from dashboard.base.times import parse_duration
from dashboard.mirror.definition.fields import Definition, Field, Fields, definition_in, fields_in, is_same
from dashboard.mirror.models import PoolWrite
from dashboard.mirror.redact import is_secret

# What Azure fills in where a request leaves it out.
_DEFAULTS = re.compile(
    r"startTask\.(waitForSuccess=true|maxTaskRetryCount=0|userIdentity\.autoUser\.\w+=(pool|task|nonadmin))"
    r"|autoScaleEvaluationInterval=pt15m|targetNodeCommunicationMode=default|.*\.imageReference\.version=latest",
    re.IGNORECASE,
)


class Request(NamedTuple):
    """What one request asks of a pool, and how the pool was just before."""

    before: Definition
    # The top-level properties that it may change, and those of them that it empties.
    touched: list[str]
    cleared: list[str]
    sent: Fields
    # Other values that a field in `sent` may end up with.
    alternatives: dict[str, list[Any]]


def note_write(
    pool_pk: int,
    operation_ids: Sequence[UUID],
    description: dict[str, Any],
    settings: dict[str, Any],
    *,
    may_change: Sequence[str] = (),
    alternatives: dict[str, list[Any]] | None = None,
) -> PoolWrite:
    """Note a request before it leaves. Each of `settings` replaces one of the pool's properties, and None clears it."""
    sent = fields_in(settings)
    cleared = [name for name in settings if name not in {field.name for field in sent.values()}]
    request = Request(definition_in(description), [*settings, *may_change], cleared, sent, alternatives or {})
    return PoolWrite.objects.create(
        pool_id=pool_pk,
        operation_ids=list(map(str, operation_ids)),
        sent_at=timezone.now(),
        encrypted_request=encrypt(request),
    )


def request_of(write: PoolWrite) -> Request:
    return msgspec.convert(decrypt(write.encrypted_request), Request)


def left_by(request: Request, before: Fields, later: Fields, *, is_last: bool) -> tuple[Fields, set[str]]:
    """Work out the fields that a request left, and the paths for which that cannot be told.

    `later` is the next that was seen of the pool. With `is_last`, its eTag shows that nothing came in between.
    """
    after = {path: field for path, field in before.items() if field.name not in request.touched}
    after |= {path: field for path, field in request.sent.items() if not (is_last or _is_withheld(path))}
    doubts = set()
    for path, seen in later.items():
        if seen.name not in request.touched:
            continue
        if sent := request.sent.get(path):
            # Azure may spell a value otherwise, but it keeps a number.
            respelt = _is_withheld(path) or (is_last and not isinstance(sent.value, int)) or _means_same(sent, seen)
            after[path] = seen if respelt or seen.value in request.alternatives.get(path, ()) else sent
        elif is_last or _DEFAULTS.fullmatch(f"{path}={seen.value}"):
            after[path] = seen
        elif not _is_dropped(request, path, seen):
            doubts.add(path)
            after |= {path: before[path]} if path in before else {}
    return after, doubts


def _is_withheld(path: str) -> bool:
    """Tell whether Azure may leave this out of what it returns, or mask it."""
    return is_secret(path.rpartition(".")[2])


def _means_same(sent: Field, seen: Field) -> bool:
    if is_same(sent, seen):
        return True
    # Azure respells only its own words and durations, and viewers see all of those.
    if not isinstance(sent.value, str) or sent.value != sent.public_value or sent.digest is not None:
        return False
    length = parse_duration(sent.value)
    return sent.value.lower() == str(seen.value).lower() or bool(length and length == parse_duration(str(seen.value)))


def _is_dropped(request: Request, path: str, seen: Field) -> bool:
    """Tell whether the request certainly left this out of the pool. Azure adds defaults, but no items to a list."""
    item = path[: path.rfind("]") + 1]
    return seen.name in request.cleared or bool(item and not any(each.startswith(item) for each in request.sent))
