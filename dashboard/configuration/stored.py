"""Reads the configuration that is in the database."""

from dataclasses import dataclass, field
from typing import Any

from dashboard.actions.parameters import Values
from dashboard.base.sql import snapshot
from dashboard.configuration.kind import Key, Kind
from dashboard.configuration.kinds import KINDS


@dataclass(frozen=True)
class Stored:
    """A row, and how it read when it was loaded."""

    row: Any = field(compare=False)
    values: Values
    secret: str | None = field(repr=False)

    @classmethod
    def of(cls, kind: Kind, row: Any) -> "Stored":
        return cls(row, kind.describe(row), kind.secret.read(row) if kind.secret else None)


Configuration = dict[Kind, dict[Key, Stored]]


def read_stored() -> Configuration:
    """Load every kind as it is at one moment, each in the order of its keys."""
    with snapshot():
        loaded = {kind: [Stored.of(kind, row) for row in kind.rows()] for kind in KINDS}
    return {
        kind: dict(sorted(((kind.key_of(each.values), each) for each in rows), key=lambda pair: pair[0]))
        for kind, rows in loaded.items()
    }
