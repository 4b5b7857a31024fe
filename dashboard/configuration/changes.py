"""What applying a file changes, and how that is said."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

from dashboard.base.words import HIDDEN, listed
from dashboard.configuration.document import toml_value
from dashboard.configuration.kind import Kind
from dashboard.configuration.stored import Stored
from dashboard.triage.wording import some

_VERBS = {"+": ("add", "added"), "~": ("change", "changed"), "-": ("delete", "deleted")}


@dataclass(frozen=True)
class Change:
    kind: Kind
    before: Stored | None
    after: Stored | None
    # Sentences, such as on what goes with a row that is deleted.
    notes: Sequence[str] = ()

    @property
    def sign(self) -> str:
        return "-" if not self.after else "~" if self.before else "+"

    def describe(self) -> list[str]:
        """Name the entry, then each key that differs."""
        kind, before, after = self.kind, self.before, self.after
        if before and after:
            differing = [name for name, value in after.values.items() if value != before.values[name]]
            lines = [f"{name}: {_shown(before.values[name])} -> {_shown(after.values[name])}" for name in differing]
        elif after:
            values = kind.without_defaults(after.values)
            lines = [f"{name} = {_shown(value)}" for name, value in values.items() if name not in kind.identity]
        else:
            lines = []
        if kind.secret and after and after.secret != (before and before.secret):
            was, now = (
                HIDDEN if each and kind.secret.is_held_by(each.row) else _shown(None) for each in (before, after)
            )
            lines.append(f"{kind.secret.field}: {was} -> {now}" if before else f"{kind.secret.field} = {now}")
        label = kind.label(next(each.values for each in (after, before) if each))
        return [f"{self.sign} {label}", *(f"    {line}" for line in (*lines, *self.notes))]


@dataclass
class Outcome:
    dry_run: bool
    changes: list[Change] = field(default_factory=list)
    # What is stored, but is not in the file.
    left: list[tuple[Kind, Stored]] = field(default_factory=list)
    # The variables that are not set, so that a stored secret stays.
    unset: list[str] = field(default_factory=list)

    @property
    def counts(self) -> str:
        """Such as "added 2 and deleted 1" or, for a dry run, "add 2 and delete 1"."""
        signs = Counter(change.sign for change in self.changes)
        return listed([f"{verbs[not self.dry_run]} {signs[sign]:,}" for sign, verbs in _VERBS.items() if signs[sign]])

    def describe(self) -> list[str]:
        lines = [line for change in self.changes for line in change.describe()]
        if self.left:
            lines.append("Left alone, though not in the file (--prune would delete these):")
            lines += [f"    {kind.label(stored.values)}" for kind, stored in self.left]
        if self.unset:
            lines.append(f"Stored secrets stay as they are where no variable is set: {some(self.unset)}.")
        if not self.changes:
            return [*lines, "Nothing to change."]
        if self.dry_run:
            return [*lines, f"This would {self.counts}. It was a dry run, so nothing has changed."]
        return [*lines, f"{self.counts.capitalize()}."]


def _shown(value: Any) -> str:
    return "(none)" if value is None else toml_value(value)
