"""What is declared for each kind of thing that a configuration file holds."""

import hashlib
import re
import unicodedata
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from django.db.models import QuerySet
from rest_framework.fields import empty

from dashboard.access.roles import Access
from dashboard.actions.parameters import Parameters, Values
from dashboard.base.crypto import DecryptionError, decrypt
from dashboard.base.selection import Selection

# What an entry and its stored row have in common.
Key = tuple[str, ...]


@dataclass(frozen=True)
class Secret:
    """A field that the file never holds. Its `key` names the environment variable that does."""

    field: str
    # The model's column that holds it, encrypted.
    column: str
    # The usual variable, with {} for the entry's name.
    pattern: str

    @property
    def key(self) -> str:
        return f"{self.field}_env"

    def variable_for(self, name: str) -> str:
        """Make up a variable that no other name has."""
        name = _composed(name).lower()
        words = re.findall(r"[a-z0-9]+", name)
        if "-".join(words) != name:
            words += ["", hashlib.sha256(name.encode()).hexdigest()[:6]]
        return self.pattern.format("_".join(words).upper())

    def is_held_by(self, row: Any) -> bool:
        return bool(row and getattr(row, self.column))

    def read(self, row: Any) -> str | None:
        """Return the stored secret, if there is one that can be read."""
        with suppress(DecryptionError):
            return str(decrypt(getattr(row, self.column))) if self.is_held_by(row) else None
        return None


@dataclass(frozen=True, eq=False)
class Kind:
    """One section of the file. Its functions raise ValidationError, and those that write also audit."""

    section: str
    noun: str
    serializer: type[Parameters]
    rows: Callable[[], QuerySet[Any]]
    # Gives a row's keys and values, in the order of the file. None stands for a key that is left out.
    describe: Callable[[Any], Values]
    # Takes the serializer's values and the row that they replace, if any. Returns the saved row.
    save: Callable[[Access, Values, Any], Any]
    delete: Callable[[Access, Any], object]
    # The keys by which an entry is matched to a row, each with what makes its spellings one.
    identity: Mapping[str, Callable[[str], str]] = field(default_factory=lambda: {"name": str.lower})
    # The keys that name one or several things of an earlier kind.
    references: Mapping[str, "Kind"] = field(default_factory=dict)
    secret: Secret | None = None
    # Validates further before the transaction, and returns the values for `save`. It may connect if told so.
    check: Callable[[Values, Any, bool], Values] = lambda values, row, connect: values
    # Entries are saved in the order of this, and otherwise in that of the file.
    order: Callable[[Values], float] = lambda values: 0
    # Makes a bare row in place of a refused one, so that the entries which name it can still be checked.
    stand_in: Callable[[str], object] = lambda name: None
    # Warns of what a row that has been saved will not do.
    caveats: Callable[[Any], list[str]] = lambda row: []
    # Says what else goes when a row is deleted.
    losses: Callable[[Any], list[str]] = lambda row: []
    # Finds the keys of the rows that Batchdeck keeps by itself. They can be named with no entry, and are never pruned.
    automatic: Callable[[], set[Key]] = set
    # Runs at the end of the transaction, if a row has changed.
    afterwards: Callable[[], object] = lambda: None

    def key_of(self, values: Values) -> Key:
        given = ((fold, values.get(name)) for name, fold in self.identity.items())
        return tuple("" if value is None else fold(_composed(str(value).strip())) for fold, value in given)

    def label(self, values: Values) -> str:
        """Name an entry, as in "[[teams]] render" or "[[group_roles]] group ops, account prod"."""
        given = [f"{name} {str(values[name])[:100]}" for name in self.identity if values.get(name)]
        return f"[[{self.section}]] {', '.join(given).removeprefix('name ')}".rstrip()

    def without_defaults(self, values: Values) -> Values:
        return {name: value for name, value in values.items() if value not in (None, self._defaults.get(name))}

    @cached_property
    def _defaults(self) -> Values:
        fields = self.serializer().fields.items()
        return {name: each.get_default() for name, each in fields if each.default is not empty}


def _composed(name: str) -> str:
    """Spell accented letters one way, since editors save them in two."""
    return unicodedata.normalize("NFC", name)


def name_of(row: Any) -> str | None:
    return row.name if row else None


def selection_of(row: Selection) -> Values:
    return {"pools": row.pools, "jobs": row.jobs, "metadata": row.metadata}
