"""Shows any of Azure's descriptions as labelled facts, even a property that we have never heard of."""

import re
from collections.abc import Mapping
from functools import lru_cache
from typing import Any

from django.utils.safestring import SafeString

from dashboard.base.times import parse_duration, parse_time
from dashboard.base.words import HIDDEN, span
from dashboard.mirror.items import is_enum
from dashboard.web.components.markup import NOTHING, html, joined, when

_LABELS = {
    "eTag": "eTag",
    "id": "Id",
    "enableAutoScale": "Autoscale",
    "enableInterNodeCommunication": "Inter-node communication",
    "virtualMachineConfiguration": "Virtual machine",
    "networkConfiguration": "Network",
    "mountConfiguration": "Mounts",
    "applicationPackageReferences": "Application packages",
    "applicationLicenses": "Application licences",
    "environmentSettings": "Environment",
    "commonEnvironmentSettings": "Common environment",
    "resourceTags": "Tags",
    "stats": "Statistics",
    "poolInfo": "Pool",
    "executionInfo": "Execution",
}
_ACRONYMS = "VM OS SKU IP URL CPU GB FQDN NFS CIFS SSH TPM UEFI UID GID LUN IO".split()  # noqa: SIM905
_WORDS = {
    **{word.lower(): word for word in _ACRONYMS},
    "gib": "(GiB)",
    "iops": "operations",
    "vnet": "VNet",
    "spot": "Spot",
    "azure": "Azure",
    "windows": "Windows",
    "linux": "Linux",
}
_RESPELT = {"GiB": "Gib", "IOps": "Iops", "VNet": "Vnet", "utoScale": "utoscale", "LowPriority": "Spot"}
# Azure runs the words of its enum values together.
_VALUES = {
    value.replace(" ", "").replace("-", "").lower(): value
    for value in (
        *("No action", "Terminate job", "Perform exit options job action", "Non-admin", "User error", "Server error"),
        *("Task completion", "Task success", "Task failure", "Read write", "Read only", "Batch managed"),
        *("User managed", "No public IP addresses", "Trusted launch", "Job schedule", "Start task", "Remote user"),
        *("Temporary disk", "OS disk", "Cache disk", "Start task failed", "Waiting for start task", "Leaving pool"),
    )
}
_CODE = ("commandLine", "coordinationCommandLine", "autoScaleFormula", "containerRunOptions", "results")
_UNLIMITED = "P10675199D"
_WITHHELD = SafeString(
    '<span class="faint" title="Secrets are never stored. Some values are for operators only.">Hidden</span>'
)


def sections(description: Mapping[str, Any], *, without: tuple[str, ...] = ()) -> list[tuple[str, SafeString]]:
    """Put the simple values under one heading, then each structured one under its own."""
    rest = {name: value for name, value in description.items() if name not in without}
    structured = {name: value for name, value in rest.items() if value and isinstance(value, dict | list)}
    simple = {name: value for name, value in rest.items() if name not in structured}
    own = [(label(name), _value(name, value)) for name, value in structured.items()]
    return [("General", facts(simple)), *own] if simple else own


def facts(description: Mapping[str, Any], *, verbatim: bool = False) -> SafeString:
    rows = (
        html(
            '<div class="{}"><dt>{}</dt><dd>{}</dd></div>',
            "nested" if name in _CODE or _is_structured(value) else "",
            name if verbatim else label(name),
            _value("value" if verbatim else name, value),
        )
        for name, value in description.items()
    )
    return html('<dl class="facts">{}</dl>', joined(rows))


@lru_cache(maxsize=4096)
def label(name: str) -> str:
    if name in _LABELS:
        return _LABELS[name]
    for odd, plain in _RESPELT.items():
        name = name.replace(odd, plain)
    words = [word.lower() for word in re.findall(r"[A-Z]+(?![a-z])|[A-Z]?[a-z0-9]+", name)] or [name]
    text = " ".join(_WORDS.get(word, word) for word in words)
    return text[:1].upper() + text[1:]


def _is_structured(value: Any) -> bool:
    return bool(value) and (isinstance(value, dict) or (isinstance(value, list) and isinstance(value[0], dict)))


def _value(name: str, value: Any) -> SafeString:
    if isinstance(value, dict):
        return facts(value, verbatim=name == "resourceTags") if value else NOTHING
    if not isinstance(value, list):
        return _simple(name, value)
    if not _is_structured(value):
        return joined((_value(name, item) for item in value), ", ") or NOTHING
    if all(isinstance(item, dict) and set(item) == {"name", "value"} for item in value):
        return facts({str(item["name"]): item["value"] for item in value}, verbatim=True)
    return html('<div class="items">{}</div>', joined(_value(name, item) for item in value))


def _simple(name: str, value: Any) -> SafeString:
    if value is None or value == "":
        return NOTHING
    if isinstance(value, bool):
        return SafeString("Yes" if value else "No")
    if value == -1 and name.startswith("max"):
        return SafeString("Unlimited")
    if not isinstance(value, str):
        return html("{}", f"{value:,.2f}" if isinstance(value, float) else value)
    if value == HIDDEN:
        return _WITHHELD
    if name in _CODE:
        return html("<pre>{}</pre>", value.replace(";$", ";\n$") if name == "results" else value)
    if name in ("value", "id", "name", "displayName") or name.endswith("Id"):
        return html("{}", value)
    if value.startswith("P") and (length := parse_duration(value)) is not None:
        return html("{}", span(length))
    if value.startswith(_UNLIMITED):
        return SafeString("Unlimited")
    if value[10:11] == "T" and value.endswith("Z"):
        return when(parse_time(value))
    return html("{}", _VALUES.get(value.lower(), value.capitalize() if is_enum(name) else value))
