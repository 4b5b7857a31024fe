"""Turns a live description into a document to edit, and back, without showing or losing its secrets."""

from collections.abc import Iterator
from typing import Any

from rest_framework.serializers import ListField, Serializer, ValidationError

from dashboard.actions.parameters import WITHHELD, Parameters, Values, join_path
from dashboard.actions.retired import NO_IDENTITY
from dashboard.base.words import HIDDEN
from dashboard.batch import MASK
from dashboard.mirror.redact import MAX_TEXT_LENGTH, redacted

# Azure leaves these out of what it returns, or may mask them.
_WITHHOLDABLE = ("password", "accountKey", "sasKey", "sshPrivateKey")
# What tells one item of a list from the others.
_ITEM_NAMES = ("name", "filePath", "filePattern", "registryServer")


def writable_part(description: Values, serializer: type[Parameters]) -> Values:
    """Return the part of a description that the serializer takes, with WITHHELD for each missing secret."""
    document: Values = _writable(description, serializer())
    return document


def completed(part: Values, serializer: Serializer[Any]) -> Values:
    """Return one object of a description, with WITHHELD for each secret that it lacks."""
    fields = serializer.fields
    kept = part | {name: WITHHELD for name in _WITHHOLDABLE if name in part and not str(part[name] or "").strip("*")}
    if "password" in fields and (fields["password"].required or kept.get("username")):
        kept.setdefault("password", WITHHELD)
    if "accountKey" in fields and not kept.keys() & {"sasKey", "identityReference"}:
        kept.setdefault("accountKey", WITHHELD)
    if "commandLine" in fields and kept.get("containerSettings"):
        # Whether Azure gives an empty one back is not confirmed.
        kept.setdefault("commandLine", "")
    return kept


def hide_secrets(document: Values) -> Values:
    hidden: Values = _marked(redacted(document, operator=True), document)
    return hidden


def restore_secrets(edited: Values, original: Values, *, as_shown: Values | None = None) -> Values:
    """Put each hidden value back into an edited document. Raises ValidationError where one has no original."""
    orphans: list[str] = []
    document: Values = _restore(edited, hide_secrets(original) if as_shown is None else as_shown, original, "", orphans)
    if orphans:
        raise ValidationError({path: ["This stands for a hidden value. Type the real one."] for path in orphans})
    return document


def contains(whole: Any, part: Any) -> bool:
    """Tell whether a description says all that a request asked for. Azure adds defaults to what it is given."""
    if isinstance(part, dict):
        return isinstance(whole, dict) and all(contains(whole.get(key), inner) for key, inner in part.items())
    if isinstance(part, list):
        return len(whole or []) == len(part) and all(map(contains, whole or [], part))
    return bool(whole == part)


def _writable(value: Any, field: Any) -> Any:
    if isinstance(field, ListField) and isinstance(value, list):
        return [_writable(item, field.child) for item in value]
    if not (isinstance(field, Serializer) and isinstance(value, dict)):
        return value
    return completed(
        {name: _writable(inner, field.fields[name]) for name, inner in value.items() if name in field.fields}, field
    )


def _marked(hidden: Any, original: Any) -> Any:
    if isinstance(hidden, dict):
        return {key: _marked(inner, original.get(key)) for key, inner in hidden.items()}
    if isinstance(hidden, list):
        return list(map(_marked, hidden, original))
    return WITHHELD if original == WITHHELD else hidden


def _restore(edited: Any, displayed: Any, original: Any, path: str, orphans: list[str]) -> Any:
    if edited == displayed:
        return original
    if isinstance(edited, dict):
        displayed, original = (displayed, original) if isinstance(displayed, dict) else ({}, {})
        return {
            key: _restore(inner, displayed.get(key), original.get(key), join_path(path, key), orphans)
            for key, inner in edited.items()
        }
    if isinstance(edited, list):
        unused = list(zip(displayed, original, strict=True)) if isinstance(displayed, list) else []
        return [
            _restore(item, *_take_match(item, unused), join_path(path, position), orphans)
            for position, item in enumerate(edited)
        ]
    if isinstance(edited, str) and (
        edited == HIDDEN or MASK in edited or WITHHELD in edited or _ends_at_cut(edited, displayed)
    ):
        orphans.append(path)
    return edited


def _ends_at_cut(edited: str, displayed: Any) -> bool:
    """Tell whether this keeps the point where a very long text was cut for showing. Sending it would lose the end."""
    return isinstance(displayed, str) and len(displayed) == MAX_TEXT_LENGTH and displayed[-100:] in edited


def _take_match(item: Any, unused: list[tuple[Any, Any]]) -> tuple[Any, Any]:
    """Pop the item's original. Never by position: after a removal, that would hand one item's secret to another."""
    for position, (displayed, _) in enumerate(unused):
        if displayed == item or (_name(item) is not None and _name(item) == _name(displayed)):
            return unused.pop(position)
    return None, None


def _name(item: Any) -> Any:
    if not isinstance(item, dict):
        return None
    mounted = (inner.get("relativeMountPath") for inner in item.values() if isinstance(inner, dict))
    return next(filter(None, (*map(item.get, _ITEM_NAMES), *mounted)), None)


def left_behind(document: Values) -> list[str]:
    """Name what an edit or a clone loses although nothing in its document shows it.

    A password that Azure withholds is asked for. These are optional, so nothing tells whether there was one to ask for.
    """
    losses = []
    for _, name, part in _objects(document):
        if name == "extensions" and "protectedSettings" not in part:
            losses.append(
                f"The extension {part.get('name')} gets no protected settings. If it had any, type them in again."
            )
        if isinstance(linux := part.get("linuxUserConfiguration"), dict) and "sshPrivateKey" not in linux:
            losses.append(f"The user {part.get('name')} gets no SSH private key. If it had one, type it in again.")
    return [*losses, NO_IDENTITY] if document.get("identity") else losses


def identity_references(document: Values) -> list[str]:
    """List the paths in a pool's definition that sign in with its managed identity."""
    return [path for path, name, _ in _objects(document) if name == "identityReference"]


def _objects(value: Any, path: str = "", name: str = "") -> Iterator[tuple[str, str, Values]]:
    """Yield every object in a document, with its path and the name that it stands under."""
    if isinstance(value, list):
        for position, item in enumerate(value):
            yield from _objects(item, join_path(path, position), name)
    elif isinstance(value, dict):
        yield path, name, value
        for key, inner in value.items():
            yield from _objects(inner, join_path(path, key), key)
