"""Rewrites a definition from the way that an SDK, the Azure CLI, PowerShell or our API spells it to Azure's own."""

import re
from datetime import UTC, datetime, timedelta
from typing import Any

from rest_framework.serializers import JSONField, ListField, ValidationError

from dashboard.actions.parameters import Duration, Option, Parameters, Time, Values

# What .NET, and so PowerShell, calls them.
_DOTNET_NAMES = {
    "affinityinformation": "affinityInfo",
    "autoscaleenabled": "enableAutoScale",
    "computenodefilltype": "nodeFillType",
    "intercomputenodecommunicationenabled": "enableInterNodeCommunication",
    "poolinformation": "poolInfo",
    "poolspecification": "pool",
    "targetdedicatedcomputenodes": "targetDedicatedNodes",
    "targetlowprioritycomputenodes": "targetLowPriorityNodes",
    "virtualmachinesize": "vmSize",
}
# PowerShell writes an enum as its number. .NET is known to number these in the order of our choices.
_NUMBERED = frozenset(
    """caching dynamicVNetAssignmentScope elevationLevel mode nodeFillType onAllTasksComplete onTaskFailure scope
    storageAccountType targetNodeCommunicationMode uploadCondition""".split()  # noqa: SIM905
)
# Their keys are their author's, not Azure's.
_FREE_FORM = ("settings", "protectedSettings", "resourceTags")
_TOO_SHALLOW = "PowerShell has written only a type's name for a part. Export it again with ConvertTo-Json -Depth 10."


def folded(key: str) -> str:
    return key.lower().replace("_", "")


def respelled(value: Any, field: Any, *, exported: bool) -> Any:
    """Return the value with Azure's keys. In an export, PowerShell's forms of values are rewritten too."""
    if isinstance(field, Parameters) and isinstance(value, dict):
        return _object(value, field, exported)
    if isinstance(field, ListField):
        items = _pairs(value, field.child) if exported else value
        return [respelled(item, field.child, exported=exported) for item in items] if isinstance(items, list) else items
    if isinstance(field, JSONField) and field.field_name not in _FREE_FORM:
        return _camel_cased(value)
    return _scalar(value, field) if exported else value


def _object(given: Values, serializer: Parameters, exported: bool) -> Values:
    found: Values = {}
    for key, inner in given.items():
        name = serializer.names.get(_DOTNET_NAMES.get(folded(key), folded(key)).lower())
        # One that is given in two spellings is left for the serializer to refuse.
        if name is None or (name != key and (name in given or name in found)):
            found[key] = inner
        else:
            found[name] = respelled(inner, serializer.fields[name], exported=exported)
    return found


def _pairs(value: Any, child: Any) -> Any:
    """PowerShell has metadata and environment variables as a dictionary."""
    if isinstance(value, dict) and set(getattr(child, "fields", ())) == {"name", "value"} != set(value):
        return [{"name": name, "value": inner} for name, inner in value.items()]
    return value


def _camel_cased(value: Any) -> Any:
    if isinstance(value, dict):
        return {re.sub(r"_(\w)", lambda at: at[1].upper(), key): _camel_cased(inner) for key, inner in value.items()}
    return list(map(_camel_cased, value)) if isinstance(value, list) else value


def _scalar(value: Any, field: Any) -> Any:
    if isinstance(value, str) and value.startswith("Microsoft.Azure.Commands.Batch.Models."):
        raise ValidationError({"non_field_errors": [_TOO_SHALLOW]})
    if isinstance(field, Duration) and isinstance(value, dict) and isinstance(ticks := value.get("Ticks"), int):
        return "PT{}.{:07}S".format(*divmod(ticks, 10**7))
    if isinstance(field, Time) and (date := re.fullmatch(r"/Date\((\d{1,14})\)/", str(value))):
        return (datetime.fromtimestamp(0, UTC) + timedelta(milliseconds=int(date[1]))).isoformat()
    if isinstance(field, Option):
        numbered = enumerate(field.choices) if field.field_name in _NUMBERED else ()
        spellings = {folded(choice): choice for choice in field.choices} | {str(at): each for at, each in numbered}
        return spellings.get(folded(str(value)), value)
    return value
