"""Reads and writes TOML."""

import json
import re
import tomllib
import unicodedata
from datetime import date, time
from io import BytesIO, TextIOWrapper
from typing import IO, Any, NamedTuple

import tomlkit

from dashboard.access.limits import MEGABYTE
from dashboard.configuration.mistakes import Mistake, Refused

MAX_FILE_MB = 2
# The empty table that closes a file, and so shows that none of it is missing.
END = "end"
# The first line of an export.
TITLE = "# Batchdeck's configuration. `batchdeck apply FILE` makes it so."


class Document(NamedTuple):
    text: str
    sections: dict[str, Any]

    @property
    def is_cut_export(self) -> bool:
        return self.text.startswith(TITLE) and END not in map(str.lower, self.sections)

    @property
    def is_whole(self) -> bool:
        lines = (line.partition("#")[0].strip().lower() for line in reversed(self.text.split("\n")))
        return next(filter(None, lines), "") == f"[{END}]"


def read_document(file: IO[bytes]) -> Document:
    """Parse a file in UTF-8, UTF-16 or UTF-32, with or without a byte-order mark, or raise Refused."""
    data = file.read(MAX_FILE_MB * MEGABYTE + 1)
    if len(data) > MAX_FILE_MB * MEGABYTE:
        raise Refused([Mistake(f"The file is larger than the limit of {MAX_FILE_MB} MB.")])
    try:
        text = TextIOWrapper(BytesIO(data), json.detect_encoding(data)).read()
        return Document(text, _as_json(tomllib.loads(text)))
    except UnicodeDecodeError as error:
        line = data.count(b"\n", 0, error.start) + 1
        raise Refused([Mistake("This is not UTF-8 or UTF-16 text. Save the file as UTF-8.", line=line)]) from None
    except tomllib.TOMLDecodeError as error:
        raise Refused([_syntax_mistake(error, text)]) from None
    except (ValueError, RecursionError):
        raise Refused([Mistake("A number is too long, or brackets are nested too deeply.")]) from None


def _syntax_mistake(error: tomllib.TOMLDecodeError, text: str) -> Mistake:
    message, lines = f"This is not valid TOML: {error}.", text.split("\n")
    if not (at := re.search(r"\(at line (\d+), column (\d+)", message)):
        return Mistake(message, line=text.rstrip().count("\n") + 1)
    line, column = map(int, at.groups())
    # A word processor's quotes and spaces look like the plain ones.
    if not (found := lines[line - 1][column - 1 : column]).isascii():
        message += f" The character there is a {unicodedata.name(found, ascii(found)).lower()}."
    return Mistake(message, line=line)


def _as_json(value: Any) -> Any:
    """Turn TOML's dates and times into the text that the API would be sent."""
    if isinstance(value, dict):
        return {key: _as_json(each) for key, each in value.items()}
    if isinstance(value, list):
        return [_as_json(each) for each in value]
    return value.isoformat() if isinstance(value, date | time) else value


def toml_value(value: Any) -> str:
    """Write a value on one line. A table's keys are sorted, since PostgreSQL does not keep their order."""
    return _item(value).as_string()


def _item(value: Any) -> tomlkit.items.Item:
    if isinstance(value, dict):
        table = tomlkit.inline_table()
        table.update({key: _item(value[key]) for key in sorted(value)})
        return table
    is_whole = isinstance(value, float) and value.is_integer()
    item: tomlkit.items.Item = tomlkit.item(int(value) if is_whole else value)
    return item
