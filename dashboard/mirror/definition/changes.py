"""Records how a pool's definition went from one read to the next, step by step, and who took each step.

Each of Batchdeck's requests began with a live read, which is one more sight of the pool between the two. What differs
from one sight to the next and was not asked for by the request between them was changed elsewhere.
"""

from collections.abc import Iterator
from contextlib import suppress
from datetime import datetime, timedelta
from itertools import takewhile
from operator import eq
from typing import Any, NamedTuple

from dashboard.audit.models import Entry
from dashboard.base.crypto import DecryptionError, encrypt
from dashboard.base.words import HIDDEN
from dashboard.mirror.definition.fields import Definition, Field, Fields, canonical, definition_of, differences, is_same
from dashboard.mirror.definition.writes import Request, left_by, request_of
from dashboard.mirror.models import Pool, PoolChange, PoolWrite

MAX_FIELDS, MAX_PATH_LENGTH, MAX_VALUE_LENGTH = 50, 200, 1000
# A request that has left no mark by now is not going to.
LANDS_WITHIN = timedelta(minutes=2)
TARGETS = ("targetDedicatedNodes", "targetLowPriorityNodes")
_AUTOSCALE = "enableAutoScale"
_CONTEXT_LENGTH = 80
_INSTANT = timedelta(microseconds=1)


class _Step(NamedTuple):
    before: Fields
    after: Fields
    paths: list[str]
    at: datetime
    write: PoolWrite | None = None
    doubt: str = ""


def record_changes(was: Pool, pool: Pool, *, last_read: datetime | None, read_at: datetime) -> None:
    """Record what changed from the stored `was` to `pool`. The two times are when each one's read began."""
    if _marks(was) == _marks(pool):
        return
    waiting = list(pool.writes.exclude(encrypted_request="").order_by("pk"))
    requests = {}
    for write in waiting:
        if not (last_read and write.sent_at + LANDS_WITHIN < last_read):
            with suppress(DecryptionError):
                requests[write] = request_of(write)
    steps = list(_steps(definition_of(was), definition_of(pool), requests, read_at, pool.changed_at))
    done = {step.write for step in steps}
    if spent := [write.pk for write in waiting if write in done or write not in requests]:
        pool.writes.filter(pk__in=spent).update(encrypted_request="")
    if steps := [step for step in steps if step.paths]:
        unrecorded = _may_be_unrecorded(was, last_read)
        earliest = min(last_read or was.changed_at, pool.changed_at)
        PoolChange.objects.bulk_create(_change(was, step, earliest, pool.changed_at, unrecorded) for step in steps)


def _marks(pool: Pool) -> tuple[Any, ...]:
    """Return what any edit moves. While it stands, a difference is Azure's progress, or in how the pool was read."""
    targets = None if pool.enable_auto_scale else (pool.target_dedicated_nodes, pool.target_low_priority_nodes)
    return pool.properties.get("eTag") or pool.digest, pool.properties.get("lastModified"), targets


def _steps(
    old: Definition, new: Definition, requests: dict[PoolWrite, Request], read_at: datetime, now: datetime
) -> Iterator[_Step]:
    """Yield the steps in order. Each write that `new` has caught up with gets one, even if it changed nothing."""
    sights = [request.before for request in requests.values() if _is_before(request.before, new)]
    current, doubts = old, set[str]()
    for write, request in requests.items():
        if request.before not in sights:
            continue
        if not _is_before(request.before, current, if_undated=False):
            yield from _others(current, request.before, doubts, write.sent_at)
            current, doubts = request.before, set()
        later = next((sight for sight in sights if _is_before(current, sight, if_undated=False)), new)
        is_last = bool(write.etag) and write.etag == later.etag
        after, unsure = left_by(request, current.fields, later.fields, is_last=is_last)
        paths = differences(current.fields, after)
        if not (is_last or (write.accepted_at and write.accepted_at <= read_at)):
            # It may not have arrived, or not before this read. So it accounts only for what the pool shows.
            paths = [path for path in paths if is_same(after.get(path), later.fields.get(path))]
            if not paths:
                continue
            after = {path: field for path, field in current.fields.items() if path not in paths} | {
                path: after[path] for path in paths if path in after
            }
        yield _Step(current.fields, after, paths, write.sent_at, write)
        # Whatever else moved with this very version may be Azure's doing.
        doubts |= unsure | ({*differences(after, later.fields)} - {*TARGETS} if is_last else set())
        current = Definition(after, "", current.modified and current.modified + _INSTANT)
    yield from _others(current, new, doubts, now)


def _is_before(one: Definition, other: Definition, *, if_undated: bool = True) -> bool:
    return one.modified < other.modified if one.modified and other.modified else if_undated


def _others(old: Definition, new: Definition, doubts: set[str], seen_at: datetime) -> Iterator[_Step]:
    """Yield the steps that no request accounts for."""
    paths, at = differences(old.fields, new.fields), seen_at
    if old.etag and (old.etag, old.modified) == (new.etag, new.modified):
        paths = [path for path in paths if path in TARGETS]
    elif new.modified:
        at = new.modified
    if _scales_itself(new):
        paths = [path for path in paths if path not in TARGETS]
    reasons = dict.fromkeys(doubts, PoolChange.Doubt.DEFAULT)
    reasons |= dict.fromkeys(TARGETS if _scales_itself(old) else (), PoolChange.Doubt.AUTOSCALE)
    for doubt in ("", PoolChange.Doubt.DEFAULT, PoolChange.Doubt.AUTOSCALE):
        alike = [path for path in paths if reasons.get(path, "") == doubt]
        yield _Step(old.fields, new.fields, alike, min(at, seen_at), doubt=doubt)


def _scales_itself(definition: Definition) -> bool:
    return _AUTOSCALE in definition.fields and definition.fields[_AUTOSCALE].value is True


def _may_be_unrecorded(was: Pool, last_read: datetime | None) -> bool:
    """Tell whether Batchdeck may have sent a request that has no note: before a restore, or in an earlier release."""
    if Entry.objects.filter(at__gte=last_read or was.changed_at, event="system.restore").exists():
        return True
    if was.secret_digests is not None:
        return False
    # Operations are in a higher package, so they are reached through the account.
    sent = was.account.operations.filter(sent_at__gte=last_read or was.changed_at)
    noted = {pk for ids in was.writes.values_list("operation_ids", flat=True) for pk in ids}
    return any(f"{each.subject}/".startswith(f"{was.subject}/") for each in sent.exclude(pk__in=noted))


def _change(was: Pool, step: _Step, earliest: datetime, latest: datetime, unrecorded: bool) -> PoolChange:
    private, public = [], {}
    for path in step.paths[:MAX_FIELDS]:
        old, new = step.before.get(path), step.after.get(path)
        private.append(_entry(path, old and old.value, new and new.value))
        shown = _public_entry(path, old, new)
        public[shown[0]] = shown
    fields = list(public.values())
    return PoolChange(
        pool=was,
        team_id=was.team_id,
        # Azure's clock may be off.
        at=step.at if step.write else max(earliest, min(step.at, latest)),
        write=step.write,
        doubt=step.doubt or (PoolChange.Doubt.UNRECORDED if unrecorded and not step.write else ""),
        fields=fields,
        encrypted_fields=encrypt(private) if private != fields else "",
        left_out=len(step.paths[MAX_FIELDS:]),
    )


def _public_entry(path: str, old: Field | None, new: Field | None) -> list[Any]:
    place = next(field.public_path for field in (new, old) if field)
    if place != path:
        return _entry(place, HIDDEN, HIDDEN)
    return _entry(path, old and old.public_value, new and new.public_value)


def _entry(path: str, old: Any, new: Any) -> list[Any]:
    """Bound a field's path and values. Of long values, the part from where they begin to differ is kept."""
    texts = [value if isinstance(value, str) else canonical(value) for value in (old, new)]
    if max(map(len, texts)) > MAX_VALUE_LENGTH:
        alike = sum(takewhile(bool, map(eq, *texts))) if texts[0] != texts[1] else 0
        start = max(0, alike - _CONTEXT_LENGTH)
        old, new = (
            None if value is None else _excerpt(text, start, MAX_VALUE_LENGTH)
            for value, text in zip((old, new), texts, strict=True)
        )
    return [_excerpt(path, 0, MAX_PATH_LENGTH), old, new]


def _excerpt(text: str, start: int, length: int) -> str:
    return f"{'…' * bool(start)}{text[start : start + length]}{'…' * (len(text) > start + length)}"
