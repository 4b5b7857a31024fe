"""The form of a whole definition: its common parts as inputs, the rest as JSON, pasted or uploaded."""

import json
from copy import deepcopy
from dataclasses import dataclass, field, replace
from typing import Any

from django.http import HttpRequest
from rest_framework.serializers import ValidationError

from dashboard.accounts.budget import Share
from dashboard.accounts.connect import connected
from dashboard.actions.action import Action
from dashboard.actions.documents import read_json
from dashboard.actions.editing import hide_secrets, restore_secrets
from dashboard.actions.exports import Definition, is_export
from dashboard.actions.fields import IMAGE
from dashboard.actions.foreign import refuse_foreign
from dashboard.actions.parameters import UNLIMITED, Values
from dashboard.actions.targets import account_of
from dashboard.base.crypto import fingerprint
from dashboard.web.forms.action_fields import as_text, image_in, inputs_of, typed_values

MAX_ECHOED_LENGTH = 200_000
# A patch keeps what it leaves out. So where every input of a part is emptied, the part's default is sent.
_WHEN_EMPTIED = {
    "schedule": {},
    "constraints": {},
    "priority": 0,
    "maxParallelTasks": -1,
    "onAllTasksComplete": "noaction",
}
_BOTH = "There is JSON in the box, and a file too. Empty the box and choose the file, or go without the file."


@dataclass
class DefinitionInput:
    """What a form holds."""

    typed: Values = field(default_factory=dict)
    text: str = ""
    # For an edit or a clone: the document that it opened with, and its version.
    original: str = ""
    etag: str = ""
    # Tells JSON that the form came with, which a file replaces, from JSON that was pasted.
    prefilled: str = ""

    def prefill(self, text: str) -> None:
        self.text, self.prefilled = text, _digest(text)

    @property
    def is_pasted(self) -> bool:
        return bool(self.text.strip()) and _digest(self.text) != self.prefilled


def initial_input(action: Action[Any], target: Any) -> DefinitionInput:
    """Return what the form opens with: for an edit or a clone, a live read. Raises one of CALL_FAILURES."""
    if action.opens_with is None:
        return DefinitionInput()
    with connected(account_of(target), Share.PAGES, attempts=2) as client:
        description = client.get(f"/{target.subject}")
    form_data = _holding(action, hide_secrets(action.opens_with(target, description)))
    form_data.original = json.dumps(_merged(action, json_in(form_data), form_data.typed, {}))
    form_data.etag = "" if action.creates else description.get("eTag", "")
    return form_data


def posted_input(action: Action[Any], request: HttpRequest) -> DefinitionInput:
    sent = (request.POST.get(name, "") for name in ("json", "original", "etag", "prefilled"))
    return DefinitionInput(typed_values(action, request.POST), *sent)


def json_in(form_data: DefinitionInput) -> Any:
    return read_json(form_data.text.lstrip("\ufeff")) if form_data.text.strip() else {}


def parameters_in(action: Action[Any], form_data: DefinitionInput, request: HttpRequest) -> Any:
    """Return the parameters that the form gives. Raises ValidationError.

    A browser cannot refill a file input, so a file's JSON moves into the form's text.
    """
    if action.inputs is None:
        return form_data.typed
    if upload := request.FILES.get("file"):
        if form_data.is_pasted:
            raise ValidationError(_BOTH)
        given = read_json(upload.read())
        form_data.prefill(pretty(given) if (upload.size or 0) < MAX_ECHOED_LENGTH else "")
    else:
        given = json_in(form_data)
    refuse_foreign(given)
    if isinstance(serializer := action.parameters(), Definition):
        # So that the inputs find their places in it.
        given = serializer.as_azure_spells(given)
    if not isinstance(given, dict):
        return given
    if action.opens_with is None:
        return _merged(action, given, form_data.typed, {})
    original = read_json(form_data.original or "{}")
    if not isinstance(original, dict):
        raise ValidationError("The form is damaged. Open it again.")
    return _difference(action, _edited(action, given, form_data.typed, original), original)


def rebase_edit(
    action: Action[Any], form_data: DefinitionInput, current: DefinitionInput
) -> tuple[DefinitionInput, list[str]]:
    """Make an edit's changes to the current version. Also list the parts that others have changed meanwhile."""
    original, theirs = read_json(form_data.original or "{}"), read_json(current.original)
    changed = [name for name in original | theirs if original.get(name) != theirs.get(name)]
    if changed:
        mine = _edited(action, json_in(form_data), form_data.typed, original)
        form_data = _holding(action, _with_changes(theirs, original, mine))
    return replace(form_data, original=current.original, etag=current.etag), changed


def pretty(document: Any) -> str:
    return json.dumps(document, indent=2, ensure_ascii=False) if document else ""


def _with_changes(theirs: Any, original: Any, mine: Any) -> Any:
    if mine == original:
        return theirs
    if not (isinstance(theirs, dict) and isinstance(mine, dict)):
        return mine
    before = original or {}
    both = {name: _with_changes(theirs.get(name), before.get(name), mine.get(name)) for name in theirs | mine}
    return {name: value for name, value in both.items() if value is not None}


def _holding(action: Action[Any], document: Values) -> DefinitionInput:
    form_data = DefinitionInput(typed_values(action, _lifted(action, document)))
    form_data.prefill(pretty(document))
    return form_data


def _edited(action: Action[Any], given: Values, typed: Values, original: Values) -> Values:
    """Return the whole document, as the form has it now."""
    if action.method == "PATCH":
        # As for Azure, a part that is left out stays as it is. An input may still change something in it.
        rest = deepcopy(original)
        _lifted(action, rest)
        given = {name: part for name, part in rest.items() if _key(given, name) not in given} | given
    return _merged(action, given, typed, original)


def _difference(action: Action[Any], document: Values, original: Values) -> Values:
    # Refused now, while what was typed can still be kept.
    restore_secrets(document, original, as_shown=original)
    removed = [name for name in original if _key(document, name) not in document]
    if copy_serializer := action.parameters.copy_serializer:
        copy_serializer.parse(document)
        return dict.fromkeys(removed) | document
    if action.method != "PATCH":
        return document
    if stuck := [name for name in removed if name not in _WHEN_EMPTIED]:
        raise ValidationError({name: ["An edit cannot remove this. Use Replace properties."] for name in stuck})
    document = document | {name: _WHEN_EMPTIED[name] for name in removed}
    return {name: value for name, value in document.items() if original.get(name) != value}


def _lifted(action: Action[Any], document: Values) -> dict[str, str]:
    """Take out of the document what the inputs can hold, and return that."""
    texts = {}
    for each, behind in inputs_of(action):
        *way, name = each.path.split(".")
        holders = [document]
        for part in way:
            holders.append(inner if isinstance(inner := holders[-1].get(part), dict) else {})
        value = holders[-1].get(name)
        text = as_text(value).lower() if hasattr(behind, "choices") else as_text(value)
        unfit = ("\n" in text and "rows" not in behind.style) or text not in getattr(behind, "choices", [text])
        if value is None or each.path == IMAGE or unfit:
            continue
        del holders[-1][name]
        texts[each.path] = "" if (name, text) == ("maxWallClockTime", UNLIMITED) else text
        for holder, part in reversed(list(zip(holders, way, strict=False))):
            if not holder[part]:
                del holder[part]
    return texts


def _merged(action: Action[Any], given: Values, typed: Values, original: Values) -> Values:
    """Merge the inputs into the JSON. Where they differ, the JSON counts if the input was left as it opened.

    An input counts over an export, which is the description of something else.
    """
    document, before = deepcopy(given) if action.inputs else given, deepcopy(original)
    for path, value in typed.items():
        holder, name = _holder(document, path), path.rpartition(".")[2]
        in_json = holder.get(key := _key(holder, name))
        if path == IMAGE:
            holder.update(image_in(value))
        elif in_json in (None, value):
            holder[key] = value
        elif value != _holder(before, path).get(name):
            if not (action.creates and is_export(given)):
                raise ValidationError({path: [f"The JSON gives this too, as {json.dumps(in_json)[:80]}. Keep one."]})
            holder[key] = value
    for each in action.inputs or ():
        if each.path.endswith("commandLine"):
            _allow_no_command(document, each.path)
    if "schedule" in (action.parameters.needs or ()) and _key(document, "schedule") not in document:
        # With no times, a schedule makes one job at once.
        document["schedule"] = {}
    return document


def _allow_no_command(document: Values, path: str) -> None:
    """An empty input is a key left out. For a container's command, it stands for an empty command line."""
    task: Any = document
    for part in path.split(".")[:-1]:
        task = task.get(_key(task, part)) if isinstance(task, dict) else None
    if isinstance(task, dict) and task.get(_key(task, "containerSettings")):
        task.setdefault(_key(task, "commandLine"), "")


def _holder(document: Values, path: str) -> Values:
    for part in path.split(".")[:-1]:
        if document.get(key := _key(document, part)) is None:
            document[key] = {}
        if not isinstance(document := document[key], dict):
            raise ValidationError({path: [f"In the JSON, {part} must be an object."]})
    return document


def _key(document: Values, name: str) -> str:
    """Return the name as this document spells it."""
    return next((key for key in document if key.lower() == name.lower()), name)


def _digest(text: str) -> str:
    """Fingerprint the text without its spacing: a browser changes the line ends of what it sends back."""
    return str(fingerprint(" ".join(text.split()).encode()))
