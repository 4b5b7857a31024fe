"""Takes a pool's description apart into fields that can be compared without knowing their secrets."""

import re
from collections.abc import Iterator
from datetime import datetime
from typing import Any, NamedTuple

import msgspec
from django.utils.dateparse import parse_datetime

from dashboard.base.crypto import fingerprint
from dashboard.base.words import HIDDEN
from dashboard.batch import MASK
from dashboard.mirror.models import Pool
from dashboard.mirror.redact import redacted

# What Azure reports rather than what was asked for. `resizeTimeout` is only that of the last resize.
_REPORTED = re.compile(
    r"id|eTag|lastModified|creationTime|(allocationS|s)tate(TransitionTime)?|current[A-Z].*|resize(Errors?|Timeout)"
    r"|autoScaleRun|stats"
)
_REPORTED_WITHIN = ("exactVersion", "currentOSVersion")
# What tells one item of a list from the others.
_LABELS = ("name", "applicationId", "thumbprint", "relativeMountPath", "registryServer", "filePath", "lun")
_OBSCURED = re.compile(f"{re.escape(HIDDEN)}|{re.escape(MASK)}")
# Among the digests, the one that tells which secret key they were made with.
_KEY = ""


class Field(NamedTuple):
    """One value of a definition, as an operator sees it and as a viewer does."""

    # The top-level property that it is in.
    name: str
    value: Any
    public_path: str
    public_value: Any
    # Keyed, and of the real value. Only where redaction has changed that.
    digest: int | None = None


# By path, such as `startTask.commandLine` or `metadata[owner]`.
Fields = dict[str, Field]


class Definition(NamedTuple):
    """A pool's settings at one moment."""

    fields: Fields
    etag: str
    modified: datetime | None


def secret_digests(description: dict[str, Any], private: dict[str, Any]) -> dict[str, int]:
    """Digest each field that redaction changes, so that a later read can tell whether its secret has changed."""
    fields = _within(_settings(private), private, description, "", "")
    return {_KEY: fingerprint(b"")} | {path: field.digest for path, field in fields if field.digest is not None}


def fields_in(description: dict[str, Any]) -> Fields:
    """Take apart what Azure sent, or is being sent, secrets and all."""
    private = redacted(description, operator=True)
    return dict(_within(_settings(private), redacted(private, operator=False), description, "", ""))


def definition_in(description: dict[str, Any]) -> Definition:
    try:
        modified = parse_datetime(str(description.get("lastModified")))
    except ValueError:
        modified = None
    return Definition(
        fields_in(description), str(description.get("eTag", "")), modified if modified and modified.tzinfo else None
    )


def definition_of(pool: Pool) -> Definition:
    """Take a stored pool apart with today's code, whichever release stored it."""
    found, digests = definition_in(pool.properties_for(operator=True)), pool.secret_digests or {}
    digests = digests if digests.get(_KEY) == fingerprint(b"") else {}
    return found._replace(fields={path: f._replace(digest=digests.get(path)) for path, f in found.fields.items()})


def differences(old: Fields, new: Fields) -> list[str]:
    """List the paths whose real values differ."""
    paths = old.keys() | new.keys()
    # One side may hide as a whole what the other shows part by part.
    wholes = [path for path in old.keys() ^ new.keys() if (old.get(path) or new[path]).value == HIDDEN]
    for whole in wholes:
        if parts := {path for path in paths if path.startswith((f"{whole}.", f"{whole}["))}:
            paths -= {whole, *parts}
    return sorted(path for path in paths if not is_same(old.get(path), new.get(path)))


def is_same(old: Field | None, new: Field | None) -> bool:
    if old is None or new is None:
        return old is new
    if old.digest is not None:
        return old.digest == (_digest(new.value) if new.digest is None else new.digest)
    return could_be(canonical(old.value), canonical(new.value)) or old.value == HIDDEN


def could_be(obscured: str, text: str) -> bool:
    """Tell whether a text is the same as one that may have had parts hidden."""
    first, *rest = _OBSCURED.split(obscured)
    if not rest or not text.startswith(first):
        return text == first and not rest
    position = len(first)
    for piece in rest[:-1]:
        if (found := text.find(piece, position)) < 0:
            return False
        position = found + len(piece)
    return text[position:].endswith(rest[-1])


def canonical(value: Any) -> str:
    """Write a value as JSON in which the order of keys and items does not count."""
    if isinstance(value, list):
        return f"[{', '.join(sorted(map(canonical, value)))}]"
    if isinstance(value, dict):
        return f"{{{', '.join(f'{canonical(key)}: {canonical(value[key])}' for key in sorted(value))}}}"
    return msgspec.json.encode(value).decode()


def _digest(value: Any) -> int:
    return fingerprint(canonical(value).encode())


def _settings(description: dict[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in description.items() if not _REPORTED.fullmatch(name)}


def _within(
    private: dict[str, Any], public: Any, real: dict[str, Any], path: str, public_path: str, top: str = ""
) -> Iterator[tuple[str, Field]]:
    for key, value in private.items():
        if key not in _REPORTED_WITHIN:
            part = f".{key}" if path else key
            shown = (public.get(key), public_path + part) if isinstance(public, dict) else (HIDDEN, public_path)
            yield from _fields(value, shown[0], real.get(key, value), path + part, shown[1], top or key)


def _fields(private: Any, public: Any, real: Any, path: str, public_path: str, top: str) -> Iterator[tuple[str, Field]]:
    """Walk the operator's, the viewer's and the real value side by side."""
    if real in (None, [], {}):
        return
    if isinstance(private, dict):
        yield from _within(private, public, real, path, public_path, top)
    elif isinstance(private, list) and (labels := _labels(private)):
        for index, label in enumerate(labels):
            item, shown, place = private[index], HIDDEN, public_path
            if isinstance(public, list):
                shown, place = public[index], f"{public_path}[{_label(public[index])}]"
            if item.keys() == {"name", "value"}:
                shown = shown["value"] if isinstance(shown, dict) else shown
                yield from _fields(item["value"], shown, real[index]["value"], f"{path}[{label}]", place, top)
            else:
                yield from _fields(item, shown, real[index], f"{path}[{label}]", place, top)
    else:
        yield path, Field(top, private, public_path, public, None if private == real else _digest(real))


def _labels(items: list[Any]) -> list[str]:
    """Name each item of a list, or none if they cannot all be told apart. Such a list is one field."""
    labels = [_label(item) for item in items]
    usable = all(labels) and len(set(labels)) == len(labels) and not any(map(_OBSCURED.search, labels))
    return labels if usable else []


def _label(item: Any) -> str:
    if not isinstance(item, dict):
        return ""
    # A mount has its path one level down.
    holders = [item, *(inner for inner in item.values() if isinstance(inner, dict) and len(item) == 1)]
    return next((str(holder[name]) for holder in holders for name in _LABELS if holder.get(name) is not None), "")
