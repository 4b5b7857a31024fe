"""Takes an exported pool, job, schedule or task as the definition of a new one, and says what that leaves out."""

from collections import defaultdict
from typing import Any

from rest_framework.serializers import ListField, ValidationError

from dashboard.actions.editing import completed, left_behind
from dashboard.actions.foreign import refuse_foreign
from dashboard.actions.parameters import Duration, Parameters, Values
from dashboard.actions.spelling import folded, respelled
from dashboard.base.times import parse_duration
from dashboard.base.words import listed
from dashboard.mirror.items import FIELDS

# What Azure reports of a resource, by its own names, its older ones and .NET's. Any of them marks an export.
_READ_ONLY = frozenset(
    """allocationState allocationStateTransitionTime autoScaleRun computeNodeInformation creationTime currentDedicated
    currentDedicatedComputeNodes currentDedicatedNodes currentLowPriorityComputeNodes currentLowPriorityNodes
    currentNodeCommunicationMode eTag executionInfo executionInformation lastModified nodeInfo previousState
    previousStateTransitionTime resizeError resizeErrors state stateTransitionTime statistics stats syncedAt
    url""".lower().split()
)
# What our own API adds to those, or moves up from within them.
_OURS = frozenset(folded(name) for names in (*FIELDS.values(), ["recent_job", "activity", "team"]) for name in names)
# The last is the identity of a pool that has none.
_EMPTY: tuple[Any, ...] = (None, [], {}, "", {"type": "None"}, {"type": "None", "userAssignedIdentities": None})

_REPORTED = "Left out as read-only: {}."
_SIZED_BY_FORMULA = "Left out, as the formula sets the size: {}."
_UNUSABLE = "Left out as not valid for a new pool: {}."
_STARTS_ACTIVE = "The exported one was disabled. The new one starts active."


class Remarks:
    """Gathers what reading a document left out. Each thing is said once, however many tasks had it."""

    def __init__(self) -> None:
        self._names: dict[str, dict[str, None]] = defaultdict(dict)

    def add(self, sentence: str, *names: str) -> None:
        """Note a sentence. If it has names, they go in its braces."""
        self._names[sentence].update(dict.fromkeys(names))

    @property
    def sentences(self) -> list[str]:
        return [text.format(listed(list(names))) if names else text for text, names in self._names.items()]


class Definition(Parameters):
    """The definition of a new pool, job, schedule or task. It may be an export of one that exists."""

    def to_internal_value(self, data: Any) -> Values:
        document = self.as_azure_spells(data)
        if isinstance(document, dict):
            document = _Reading(self.context.get("remarks") or Remarks(), is_export(document)).whole(document, self)
        return super().to_internal_value(document)

    def as_azure_spells(self, data: Any) -> Any:
        """Return the document with Azure's keys, and nothing left out yet. Raises ValidationError."""
        document = _unlisted(data) if self.parent is None else data
        refuse_foreign(document)
        return respelled(document, self, exported=is_export(document))


def definition(serializer: type[Parameters]) -> type[Parameters]:
    return type(serializer.__name__, (Definition, serializer), {})


def is_export(document: Any) -> bool:
    return isinstance(document, dict) and not _READ_ONLY.isdisjoint(map(folded, document))


def is_annotation(key: str) -> bool:
    return key.lstrip("@").lower().startswith(("odata.", "odata_", "odatametadata")) or key == "$schema"


def _unlisted(data: Any) -> Any:
    """Take the only item out of what a command that lists has printed."""
    items = data.get("value", data.get("results")) if isinstance(data, dict) else data
    if not (isinstance(items, list) and items and all(map(is_export, items))):
        return data
    if len(items) > 1:
        raise ValidationError({"non_field_errors": [f"This is a list of {len(items):,}. Give one of them."]})
    return items[0]


class _Reading:
    """Leaves out of one document what cannot be sent. Other unknown keys stay, to be refused."""

    def __init__(self, remarks: Remarks, exported: bool) -> None:
        self.remarks, self.exported = remarks, exported

    def whole(self, document: Values, serializer: Parameters) -> Values:
        if not self.exported:
            return self._object(document, serializer)
        reported = _READ_ONLY | _OURS if "synced_at" in document else _READ_ONLY
        left_out = [key for key in document if key not in serializer.fields and folded(key) in reported]
        if named := [key for key in left_out if document[key] not in _EMPTY]:
            self.remarks.add(_REPORTED, *named)
        if str(document.get("state") or document.get("State")).lower() in ("disabled", "disabling"):
            self.remarks.add(_STARTS_ACTIVE)
        kept = self._object({key: part for key, part in document.items() if key not in left_out}, serializer)
        for loss in left_behind(kept):
            self.remarks.add(loss)
        # Azure leaves out a schedule that has no times, but needs one to create it.
        return {"schedule": {}} | kept if "schedule" in serializer.fields else kept

    def _value(self, value: Any, field: Any) -> Any:
        if isinstance(field, ListField) and isinstance(value, list):
            return [self._value(item, field.child) for item in value]
        return self._object(value, field) if isinstance(field, Parameters) and isinstance(value, dict) else value

    def _object(self, given: Values, serializer: Parameters) -> Values:
        fields, kept = serializer.fields, {}
        for key, inner in given.items():
            if key in fields:
                # For a clone, a null drops that part of the original.
                if inner is not None or not self.exported or serializer.copy_serializer:
                    kept[key] = self._value(inner, fields[key])
            elif folded(key) == "exactversion" and "sku" in fields:
                if inner:
                    self.remarks.add(_REPORTED, key)
            elif not (is_annotation(key) or (self.exported and inner in _EMPTY)):
                kept[key] = inner
        if not self.exported:
            return kept
        if "enableAutoScale" in fields:
            self._tidy_pool(kept, serializer)
        if "lun" in fields and serializer.no_longer_takes("storageAccountType"):
            _move_disk_type(kept)
        return completed(kept, serializer)

    def _tidy_pool(self, pool: Values, serializer: Parameters) -> None:
        """Azure reports targets even where a formula sets them, and a last resize's timeout that it would not take."""
        if pool.get("enableAutoScale") is True:
            self._leave_out(pool, _SIZED_BY_FORMULA, "targetDedicatedNodes", "targetLowPriorityNodes")
        elif not pool.get("autoScaleFormula"):
            self._leave_out(pool, _UNUSABLE, "autoScaleFormula", "autoScaleEvaluationInterval")
        if _is_too_short(pool.get("resizeTimeout"), serializer.fields["resizeTimeout"]):
            self._leave_out(pool, _UNUSABLE, "resizeTimeout")
        if serializer.no_longer_takes("targetNodeCommunicationMode"):
            self._leave_out(pool, _UNUSABLE, "targetNodeCommunicationMode")

    def _leave_out(self, holder: Values, sentence: str, *names: str) -> None:
        if present := [name for name in names if holder.pop(name, None) is not None]:
            self.remarks.add(sentence, *present)


def _is_too_short(given: Any, field: Any) -> bool:
    length = parse_duration(Duration.in_iso(str(given)))
    return length is not None and length < field.shortest


def _move_disk_type(disk: Values) -> None:
    if "storageAccountType" in disk and isinstance(managed := disk.get("managedDisk", {}), dict):
        disk["managedDisk"] = {"storageAccountType": disk.pop("storageAccountType")} | managed
