"""Checks a file's entries as far as that can be done without saving them."""

import os
import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from difflib import get_close_matches
from functools import cached_property
from typing import Any

from django.core.exceptions import ValidationError
from django.http import Http404
from rest_framework import serializers

from dashboard.actions.parameters import Values, flatten_errors
from dashboard.base.words import listed
from dashboard.configuration.document import END, Document
from dashboard.configuration.kind import Key, Kind, Secret
from dashboard.configuration.kinds import KINDS
from dashboard.configuration.mistakes import Mistake
from dashboard.configuration.stored import Configuration, Stored

_VARIABLE = re.compile(r"[A-Z_][A-Z0-9_]{0,199}")
# The serializers speak to those who send JSON.
_IN_TOML = {
    "Give a JSON object": "Give a table",
    "Give a JSON list": "Give a list",
    "such field": "such key",
    "The fields here": "The keys here",
}


@dataclass
class Entry:
    """One table of the file."""

    kind: Kind
    number: int
    given: Values = field(repr=False)
    mistakes: list[Mistake] = field(default_factory=list)
    # The keys that have a mistake.
    faulty: set[str] = field(default_factory=set)
    # What is to be saved. None if it is the same as what is stored, or too wrong to try.
    values: Values | None = field(default=None, repr=False)
    # The environment variable of its secret, and what that holds.
    variable: str = ""
    secret: str = field(default="", repr=False)

    @cached_property
    def folded(self) -> Values:
        return {name.lower(): value for name, value in self.given.items()}

    @cached_property
    def key(self) -> Key:
        return self.kind.key_of(self.folded)

    def refuse(self, path: str, message: str) -> None:
        """Note a mistake in a key, such as `pools[2]`, or with no path in the entry as a whole."""
        kind = self.kind
        label = kind.label(self.folded) if any(self.key) else f"{kind.label({})} number {self.number + 1}"
        keys = _keys_in(path)
        for spoken, wanted in _IN_TOML.items():
            message = message.replace(spoken, wanted)
        self.faulty.update(keys[:1])
        self.mistakes.append(
            Mistake(message, (kind.section, self.number, *keys), f"{label}: {path}" if path else label)
        )

    @contextmanager
    def noting_errors(self, *, follow_on: bool = False) -> Iterator[None]:
        """Turn a ValidationError into mistakes, and give up saving the entry.

        With `follow_on`, the block goes on without the faulty keys, so it is heard only about the others.
        """
        sound = self.folded.keys() - self.faulty if follow_on and self.mistakes else None
        try:
            yield
        except Http404 as error:
            self.values = None
            self.refuse("", str(error))
        except (ValidationError, serializers.ValidationError) as error:
            self.values = None
            for path, message in flatten_errors(serializers.as_serializer_error(error)):
                if (secret := self.kind.secret) and path == secret.field:
                    state = "cannot be used" if self.secret else "is not set"
                    path, message = secret.key, f"The variable {self.variable} {state}. {message}"
                if sound is None or sound.intersection(_keys_in(path)[:1]):
                    self.refuse(path, message)


def _keys_in(path: str) -> list[str]:
    return re.split(r"[.\[]", path.lower()) if path else []


def read_entries(document: Document) -> tuple[list[Entry], list[Mistake]]:
    """Return the entries, earlier kinds first, and the mistakes in the sections that hold them."""
    kinds = {kind.section: kind for kind in KINDS}
    entries, mistakes, seen = [], [], set()
    for name, tables in document.sections.items():
        section = name.lower()
        if message := "It is spelt in two ways." if section in seen else _section_fault(section, tables):
            mistakes.append(Mistake(message, (section,), name[:100]))
        elif section != END:
            entries += [Entry(kinds[section], number, table) for number, table in enumerate(tables)]
        seen.add(section)
    return sorted(entries, key=lambda entry: KINDS.index(entry.kind)), mistakes


def _section_fault(section: str, tables: Any) -> str | None:
    known = [kind.section for kind in KINDS]
    if section == END:
        return None if tables == {} else f"Write it as [{END}], with no keys after it."
    if section not in known:
        near = get_close_matches(section, known, 1)
        advice = f"Did you mean [[{near[0]}]]?" if near else f"The sections are {listed(known)}."
        return f"There is no such section. {advice}"
    if not (isinstance(tables, list) and all(isinstance(table, dict) for table in tables)):
        return f"Begin each entry with [[{section}]], in double brackets."
    return None


def check_entries(entries: list[Entry], stored: Configuration, *, prune: bool) -> None:
    """Give each entry its mistakes, and its values if it may differ from what is stored. This checks connections."""
    firsts: dict[tuple[Kind, Key], Entry] = {}
    automatic = {kind: kind.automatic() for kind in KINDS}
    for entry in entries:
        first = firsts.setdefault((entry.kind, entry.key), entry)
        if first is not entry and any(entry.key):
            name = next(name for name in entry.kind.identity if entry.folded.get(name))
            entry.refuse(name, f"This {entry.kind.noun} is given twice: it is also entry number {first.number + 1}.")
        for name, kind, wanted in _references(entry):
            key = kind.key_of({"name": wanted})
            if (kind, key) in firsts or key in automatic[kind]:
                continue
            if key not in stored[kind]:
                entry.refuse(name, f"There is no {kind.noun} named {wanted[:100]}, in the file or in Batchdeck.")
            elif prune:
                entry.refuse(name, f"The {kind.noun} {wanted} is not in the file, so --prune would delete it.")
        _validate(entry, stored[entry.kind].get(entry.key))


def _references(entry: Entry) -> Iterator[tuple[str, Kind, str]]:
    for name, kind in entry.kind.references.items():
        given = entry.folded.get(name)
        for wanted in given if isinstance(given, list) else [given]:
            # The serializers take a number for its digits, and refuse the other types.
            if wanted != "" and type(wanted) in (str, int, float):
                yield name, kind, str(wanted)


def _validate(entry: Entry, stored: Stored | None) -> None:
    kind, given = entry.kind, dict(entry.given)
    if kind.secret:
        _read_secret(entry, kind.secret)
        given = _without(given, {kind.secret.field, kind.secret.key})
    secret = {kind.secret.field: entry.secret} if kind.secret and entry.secret else {}
    if stored and entry.secret in ("", stored.secret) and _means_the_same(kind, given, stored):
        return
    with entry.noting_errors():
        entry.values = kind.serializer.parse(given | secret)
    if entry.mistakes:
        # Go on with the other keys, to find their mistakes too.
        entry.values = None
        with suppress(serializers.ValidationError):
            if entry.faulty.isdisjoint(kind.identity):
                entry.values = kind.serializer.parse(_without(given | secret, entry.faulty))
    if entry.values is not None:
        if stored and "name" in kind.identity:
            entry.values["name"] = stored.values["name"]
        with entry.noting_errors(follow_on=True):
            entry.values = kind.check(entry.values, stored and stored.row, not entry.mistakes)


def _means_the_same(kind: Kind, given: Values, stored: Stored) -> bool:
    """Tell, without saving it, whether an entry is what is stored. Some other spellings show only when it is saved."""
    written = kind.without_defaults(stored.values)
    with suppress(serializers.ValidationError):
        return given == written or kind.serializer.parse(given) == kind.serializer.parse(written)
    return False


def _read_secret(entry: Entry, secret: Secret) -> None:
    """Read the entry's variable. No message repeats what stands there, which may be the secret itself."""
    entry.variable = secret.variable_for(entry.key[0])
    advice = f'Name the environment variable that holds it, as in {secret.key} = "{entry.variable}".'
    named = entry.folded.get(secret.key, entry.variable)
    if secret.field in entry.folded:
        entry.refuse(secret.field, f"A secret does not go in the file. {advice}")
        entry.faulty.add(secret.key)
    if isinstance(named, str) and _VARIABLE.fullmatch(named):
        entry.variable, entry.secret = named, os.environ.get(named, "").strip()
    else:
        entry.refuse(secret.key, f"A variable's name has only capitals, digits and _. {advice}")


def _without(given: Values, names: set[str]) -> Values:
    return {name: value for name, value in given.items() if name.lower() not in names}
