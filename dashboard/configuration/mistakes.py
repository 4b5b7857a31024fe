"""What is wrong with a configuration file, and where."""

import re
import tomllib
from collections import Counter
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

MAX_SHOWN = 100
# In lower case: a section, then the number of one of its entries, then that entry's key and those within it.
Place = tuple[str | int, ...]

# Strings and comments are matched whole, so that the brackets and line breaks in them do not count.
_TOKEN = re.compile(r'''"""(?:\\.|[^\\])*?"{3,5}|\'{3}.*?\'{3,5}|"(?:\\.|[^"\\])*"|'[^']*'|#[^\n]*|[][{}\n]''', re.S)


class Mistake(NamedTuple):
    message: str
    place: Place = ()
    # The table, entry and key, in words.
    where: str = ""
    # Given only where the file cannot be parsed.
    line: int | None = None


class Refused(Exception):
    """A file has mistakes, so none of it is applied."""

    def __init__(self, mistakes: Sequence[Mistake], text: str = "") -> None:
        super().__init__(mistakes)
        self.mistakes, self.text = mistakes, text

    def describe(self, source: str) -> list[str]:
        """Word each mistake as a compiler would, in the order of the file."""
        lines = _lines_by_place(self.text)
        found = sorted(((each.line or _line_of(each.place, lines), each) for each in self.mistakes), key=lambda x: x[0])
        said = [
            ": ".join(filter(None, (f"{source}:{line}" if line else source, each.where, each.message)))
            for line, each in found[:MAX_SHOWN]
        ]
        return said + ([f"And {len(found) - MAX_SHOWN:,} more."] if len(found) > MAX_SHOWN else [])


def _line_of(place: Place, lines: dict[Place, int]) -> int:
    """Find the line of a key or, if it has none of its own, of what holds it. 0 stands for none."""
    return next((lines[place[:size]] for size in range(len(place), 0, -1) if place[:size] in lines), 0)


def _lines_by_place(text: str) -> dict[Place, int]:
    """Find where each table and key of a valid document begins, which `tomllib` does not tell."""
    lines: dict[Place, int] = {}
    entries = Counter[str]()
    table: Place = ()
    for line, statement in _statements(text):
        path = _path(tomllib.loads(statement))
        if statement.lstrip().startswith("["):
            section, *within = path
            entries[section] += statement.lstrip().startswith("[[") and not within
            table, path = (section, entries[section] - 1, *within), []
        place = (*table, *path)
        for size in range(1, len(place) + 1):
            lines.setdefault(place[:size], line)
    return lines


def _statements(text: str) -> Iterator[tuple[int, str]]:
    """Split a document at the line breaks that are outside strings and brackets. Yield each part with its line."""
    text, line, start, depth = f"{text}\n", 1, 0, 0
    for token in _TOKEN.finditer(text):
        depth += (token[0] in ("[", "{")) - (token[0] in ("]", "}"))
        if token[0] == "\n" and not depth:
            statement, start = text[start : token.end()], token.end()
            yield line, statement
            line += statement.count("\n")


def _path(parsed: Any) -> list[str]:
    """List the keys that lead to a statement's value."""
    if not (isinstance(parsed, dict) and len(parsed) == 1):
        return []
    [(key, inner)] = parsed.items()
    return [key.lower(), *_path(inner)]
