"""Turns Azure's JSON into columns. Absent fields take a default; unknown fields and states pass through."""

from collections import defaultdict
from collections.abc import Sequence
from functools import cache
from operator import attrgetter
from typing import Annotated, Any

import msgspec
from django.db import models

from dashboard.base.crypto import encrypt
from dashboard.base.times import AwareTime, all_in_utc
from dashboard.mirror.definition.fields import secret_digests
from dashboard.mirror.models import DescribedResource, Job, Node, Pool, Resource, Schedule
from dashboard.mirror.models.sources import snake_case, sources
from dashboard.mirror.redact import redacted

Int32 = Annotated[int, msgspec.Meta(ge=-(2**31), lt=2**31)]
Id = Annotated[str, msgspec.Meta(min_length=1, max_length=500, pattern="^[^\0]*$")]
Object = dict[str, Any]

_WIRE_TYPES: dict[type, Any] = {
    models.TextField: str,
    models.BooleanField: bool,
    models.IntegerField: Int32,
    models.BigIntegerField: Annotated[int, msgspec.Meta(ge=-(2**63), le=2**63 - 1)],
    models.FloatField: float,
    models.DateTimeField: AwareTime,
    models.JSONField: Object,
}


@cache
def wire_struct(kind: type[Resource]) -> Any:
    """Build the Struct that checks the properties which a kind declares. Its attributes are Azure's, in snake_case."""
    members: dict[str, tuple[Any, Any]] = {}
    for field, source in sources(kind).items():
        wire_type = source.wire_type or (list[Object] if field.default is list else _WIRE_TYPES[type(field)])
        if source.path and field.null:
            members[source.path] = wire_type | None, None
        elif source.path:
            members[source.path] = wire_type, field.get_default() if field.has_default() else msgspec.NODEFAULT
    return _struct(kind.__name__, members)


def _struct(name: str, members: dict[str, tuple[Any, Any]]) -> Any:
    """Build a Struct from types and defaults by path. Paths with dots make Structs within it."""
    own = {path: member for path, member in members.items() if "." not in path}
    nested: dict[str, dict[str, tuple[Any, Any]]] = defaultdict(dict)
    for path, member in members.items():
        if path not in own:
            outer, _, rest = path.partition(".")
            nested[outer][rest] = member
    for outer, within in nested.items():
        struct = _struct(outer, within)
        own[outer] = struct, struct()
    fields = [(snake_case(key), type_, msgspec.field(name=key, default=value)) for key, (type_, value) in own.items()]
    return msgspec.defstruct(name, fields, frozen=True, gc=False)


def declared_columns(kind: type[Resource], records: Sequence[Any]) -> dict[str, list[Any]]:
    """Read each column that comes from one property, with a value for each of these `wire_struct` records."""
    found = {}
    for field, source in sources(kind).items():
        if source.path:
            values = list(map(attrgetter(snake_case(source.path)), records))
            if (convert := source.convert) and any(values):
                values = [value and convert(value) for value in values]
            elif isinstance(field, models.DateTimeField) and any(values):
                values = all_in_utc(values)
            found[field.name] = values
    return found


class _AutoScaleRun(msgspec.Struct, frozen=True):
    error: Object | None = None


class _Extras(msgspec.Struct, rename="camel"):
    """The properties that have no column of their own, but that columns or pages rely on."""

    task_slots_per_node: Int32 | None = None
    max_tasks_per_node: Int32 = 1
    auto_scale_run: _AutoScaleRun = _AutoScaleRun()
    running_task_slots_count: Int32 | None = None
    start_task_info: Object = {}
    pool_info: Object = {}


def _derived_columns(kind: type[DescribedResource], row: Object, extras: _Extras) -> Object:
    if kind is Pool:
        short = any(row[f"current_{of}_nodes"] != row[f"target_{of}_nodes"] for of in ("dedicated", "low_priority"))
        failed = any(str(error.get("code")).lower() != "resizestopped" for error in row["resize_errors"])
        return {
            "task_slots_per_node": extras.task_slots_per_node or extras.max_tasks_per_node,
            "troubled": (failed and short) or (row["enable_auto_scale"] and bool(extras.auto_scale_run.error)),
        }
    if kind is Node:
        slots = extras.running_task_slots_count
        return {"running_task_slots_count": row["running_tasks_count"] if slots is None else slots}
    if kind is Job:
        pool_name = row["pool_name"] or str(extras.pool_info.get("poolId", ""))
        return {"pool_name": pool_name, "pool_key": pool_name.lower()}
    return {"next_run_time": None} if kind is Schedule and row["state"] != "active" else {}


def columns(kind: type[DescribedResource], description: Object) -> Object:
    """Return the columns that a description decides. Raise `msgspec.ValidationError` if it makes no sense."""
    if kind is Node:
        # Each node carries a copy of its pool's start task.
        description = {name: value for name, value in description.items() if name != "startTask"}
    public = redacted(description, operator=False)
    private = redacted(description, operator=True)
    record = msgspec.convert(public, wire_struct(kind), strict=False)
    row = {name: value for name, (value,) in declared_columns(kind, [record]).items()}
    row |= _derived_columns(kind, row, msgspec.convert(public, _Extras, strict=False))
    if kind is Pool:
        row["secret_digests"] = secret_digests(description, private)
    # An id is never scrubbed: requests are addressed with it.
    name = msgspec.convert(description["id"], Id)
    return row | {
        "name": name,
        "key": name.lower(),
        "properties": public,
        "encrypted_properties": encrypt(private) if private != public else "",
    }
