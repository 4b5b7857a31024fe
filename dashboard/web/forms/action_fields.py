"""Turns an action's serializer into a form. Values and errors are keyed by paths such as `startTask.commandLine`."""

import re
from collections.abc import Mapping
from typing import Any

from django.utils import timezone
from rest_framework import serializers
from rest_framework.serializers import ValidationError

from dashboard.access.roles import Access
from dashboard.accounts.connect import CALL_FAILURES
from dashboard.accounts.models import Account
from dashboard.actions.action import Action, Input
from dashboard.actions.fields import IMAGE
from dashboard.actions.parameters import Duration, Id, Time, Values, flatten_errors
from dashboard.base.times import parse_time
from dashboard.base.words import day
from dashboard.live.images import supported_images

_IMAGE_PARTS = ("publisher", "offer", "sku")
_CHOICE_LABELS = {
    "noaction": "Leave the job active",
    "terminatejob": "Terminate the job",
    "spread": "Spread tasks over all nodes",
    "pack": "Fill one node at a time",
}


def inputs_of(action: Action[Any]) -> list[tuple[Input, Any]]:
    """List each input on the form, with the serializer's field behind it."""
    top: Any = action.parameters()
    if action.inputs is None:
        flat = {name: field for name, field in top.fields.items() if not isinstance(field, serializers.Serializer)}
        return [(Input(name, str(field.label), str(field.help_text or "")), field) for name, field in flat.items()]
    found = []
    for each in action.inputs:
        field = top
        for name in each.path.split("."):
            field = field.fields[name]
        found.append((each, field))
    return found


def typed_values(action: Action[Any], data: Mapping[str, Any]) -> Values:
    """Return what was filled in. A field left empty is a key left out."""
    return {
        each.path: _value(field, data[each.path])
        for each, field in inputs_of(action)
        if data.get(each.path, "").strip()
    }


def form_fields(action: Action[Any], values: Values, errors: Any) -> list[dict[str, Any]]:
    in_document = action.inputs is not None
    inputs = inputs_of(action)
    by_input = errors_by_input(action, errors)
    return [
        {
            "name": each.path,
            "label": each.label,
            "help": each.help,
            "value": as_text(values.get(each.path, "" if in_document else field.initial)),
            "errors": by_input.get(each.path, []),
            "rows": field.style.get("rows", 4),
            **_widget(each, field, in_document),
        }
        for each, field in inputs
    ]


def shown_values(action: Action[Any], fields: list[dict[str, Any]]) -> Values:
    """Return what the form would send as it is: a choice that it opens with counts as made."""
    return typed_values(action, {field["name"]: field["value"] for field in fields})


def errors_by_input(action: Action[Any], errors: Any) -> dict[str, list[str]]:
    """Group the errors by input. Those of no input are under "", each led by its path."""
    paths = [each.path for each, _ in inputs_of(action)] + ["reason", "confirmation"]
    found: dict[str, list[str]] = {}
    for error_path, message in flatten_errors(errors):
        # A part that is missing altogether is asked for at its first input.
        owner = next((path for path in paths if error_path and f"{path}.".startswith(f"{error_path}.")), "")
        found.setdefault(owner, []).append(message if owner or not error_path else f"{error_path}: {message}")
    return found


def as_text(value: Any) -> str:
    if isinstance(value, list):
        return "\n".join(map(str, value))
    return str(value).lower() if isinstance(value, bool) else "" if value is None else str(value)


def _value(field: Any, text: str) -> Any:
    if isinstance(field, serializers.ListField):
        return re.findall(r"[^\s,;]+", text)
    if isinstance(field, serializers.BooleanField):
        return {"true": True, "false": False}.get(text, text)
    if isinstance(field, serializers.IntegerField) and re.fullmatch(r"-?[0-9]{1,18}", text.strip()):
        return int(text)
    return text if field.style == {"secret": True} else text.replace("\r\n", "\n").strip()


def _widget(each: Input, field: Any, in_document: bool) -> dict[str, Any]:
    if isinstance(field, serializers.BooleanField):
        choices = [("", "Default (off)"), ("true", "On"), ("false", "Off")]
        return {"widget": "select", "choices": choices, "half": True} if in_document else {"widget": "checkbox"}
    if isinstance(field, serializers.ChoiceField) and in_document:
        choices = [(value, _CHOICE_LABELS.get(value, value.capitalize())) for value in field.choices]
        return {"widget": "select", "choices": [("", "Default"), *choices], "half": True}
    if isinstance(field, serializers.ChoiceField):
        return {"widget": "radios", "choices": field.choices.items()}
    if isinstance(field, serializers.ListField) or "rows" in field.style:
        return {"widget": "textarea", "rows": 3} if in_document else {"widget": "textarea"}
    if isinstance(field, serializers.IntegerField | serializers.FloatField):
        # A phone's number pad has no minus sign.
        pad = "text" if (field.min_value or 0) < 0 else "numeric" if field.min_value is not None else "decimal"
        return {"widget": "text", "inputmode": pad, "half": True}
    short = isinstance(field, Id | Duration | Time) or each.path.endswith(("vmSize", "poolId"))
    return {"widget": "password" if field.style.get("secret") else "text", "half": short and in_document}


def with_suggestions(field: dict[str, Any], access: Access, account: Account, *, has_image: bool) -> dict[str, Any]:
    """Add what the account offers to choose from: images, pools or VM sizes."""
    pools = account.pools.visible_to(access).living()
    if field["name"] == IMAGE:
        unchosen = "Keep the image in the JSON below" if has_image else "Choose, or give one in JSON"
        return field | _images(account, unchosen)
    if field["name"].endswith("poolId"):
        return field | {"suggestions": pools.order_by("key").values_list("name", flat=True)}
    if field["name"] == "vmSize":
        return field | {"suggestions": pools.order_by("vm_size").values_list("vm_size", flat=True).distinct()}
    return field


def image_in(choice: str) -> Values:
    """Return the part of a virtual machine configuration that a choice stands for."""
    *reference, agent = choice.split("|")
    if len(reference) != len(_IMAGE_PARTS):
        raise ValidationError({IMAGE: ["Choose one from the list."]})
    return {
        "imageReference": dict(zip(_IMAGE_PARTS, reference, strict=True), version="latest"),
        "nodeAgentSKUId": agent,
    }


def _images(account: Account, unchosen: str) -> dict[str, Any]:
    select = {"widget": "select", "half": False, "choices": [("", unchosen)]}
    try:
        images = supported_images(account)
    except CALL_FAILURES as error:
        return select | {"help": f"The supported images cannot be read. {error}"}
    choices = []
    for image in images:
        parts = [image.get("imageReference", {}).get(part, "") for part in _IMAGE_PARTS]
        ends = parse_time(image.get("batchSupportEndOfLife"))
        if ends is None or ends > timezone.now():
            label = " / ".join(parts) + (f" (supported until {day(ends)})" if ends else "")
            choices.append(("|".join([*parts, image.get("nodeAgentSKUId", "")]), label))
    return select | {"choices": [("", unchosen), *sorted(choices, key=lambda choice: choice[1].lower())]}
