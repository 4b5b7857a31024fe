"""Splits output into lines, and takes off what a logger puts around each message."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import msgspec

from dashboard.batch.replies import JSON_ERRORS

MAX_LINES = 3000
# Every later pattern works on this much at most, which bounds its time.
MAX_LENGTH = 1200

DATE = (
    r"\d{1,4}[-/.](?:\d\d?|[A-Z][a-z]{2})[-/.]\d{2,4}T?|\d\d?:\d\d(?::\d\d)?(?:[.,]\d{1,9})?(?:Z|[+-]\d\d:?\d\d)?"
    r"|\b(?:(?:Mon|Tue|Wed|Thu|Fri|Sat|Sun)(?:[a-z]{0,3}day)?|[AP]M|UTC|GMT|CES?T|[ECMP][SD]T|BST|IST"
    r"|Jan(?:uary)?|Feb(?:ruary)?|Mar(?:ch)?|Apr(?:il)?|May|June?|July?|Aug(?:ust)?|Sep(?:tember)?|Oct(?:ober)?"
    r"|Nov(?:ember)?|Dec(?:ember)?)\b"
)
_LOUD = r"ERROR|ERR|SEVERE|FATAL|FTL|CRITICAL|CRIT|PANIC"
_QUIET = r"TRACE|DEBUG|DBG|VERBOSE|INFO|INF|NOTICE|NOTE|WARNING|WARN|WRN"
_LEVEL = re.compile(rf"\b(?:(?P<loud>{_LOUD}|FAIL|[EF](?=:|\d{{4}} | \S+:\d))|{_QUIET}|[IWM](?=:|\d{{4}} | \S+:\d))\b")
_PREFIX = re.compile(
    rf"""(?:\s|[-|:,*#=>!]++|{DATE}|\d++(?:\.\d++)?(?=[:>]\s|\s++(?:[-|\[A-Z]\W|\d|{DATE}))
    |\[(?!Errno|WinError)[^\[\]]{{0,100}}+(?:\[[^\[\]]{{0,40}}+\][^\[\]]{{0,40}}+)?\]
    |[IWEF]\d{{4}}\ [^\]]{{1,100}}+\]|[IWEF]\ \S{{1,150}}:\d++\]|[EW]:(?=\s)|\{{\w++\.py:\d++\}}
    |npm\ (?:ERR!|error|(?i:warn))
    |(?:{_LOUD}|{_QUIET})\b(?!\ (?:CODE|\d++\ ?[:(]|\())
    |(?:[\w.-]{{1,60}}+[\s|:-]{{1,8}}+){{1,2}}(?:{_LOUD}|{_QUIET})(?=\ ?[-|:\[\ ][\s\w])(?!\ \w)
    |(?i:{_LOUD}|{_QUIET}|fail|fatal\ error)(?=\ ?[:!~]))*+""",
    re.VERBOSE,
)
_LOCATED_WARNING = re.compile(r"\S{0,300}\s?(?:line \d+: )?\w{0,40}[Ww]arning(?: \w{1,8})?:|Warning\b")
_PAIR = re.compile(r"""(?<!\S)([\w.@]++)=(?:"((?:[^"\\]|\\.)*+)"|(\S*+))""")
_LEVEL_KEY = re.compile(r"(?i)@l|lvl|(?:log[._]?)?level(?:name)?|severity")
_MESSAGE_KEY = re.compile(r"(?i)@mt?|msg|event|text|(?:rendered)?message(?:content)?")
_ERROR_KEY = re.compile(r"(?i)@x|err|(?:error|exc|stack).*|traceback|cause|reason|details?")
_CODE_KEY = re.compile(r"(?i)(?:error|http|status)?[._]?(?:code|status)")
# Bunyan and pino number their levels.
_NUMBERED_LEVELS = {"10": "TRACE", "20": "DEBUG", "30": "INFO", "40": "WARN", "50": "ERROR", "60": "FATAL"}


@dataclass
class Line:
    # Its place in the output. The lines that one JSON record unfolds into share theirs.
    number: int
    text: str
    message: str
    # Whether it was logged as an error, or as something less.
    loud: bool
    quiet: bool

    @property
    def indent(self) -> int:
        return len(self.text) - len(self.message)

    def is_under(self, other: "Line") -> bool:
        """Tell whether it is indented below the other line."""
        return self.indent > other.indent and (self.text[0].isspace() or self.text[: self.indent].endswith("  "))


def lines_of(output: str) -> list[Line]:
    """List the lines that are not blank."""
    written = list(enumerate(output.split("\n")))[-MAX_LINES:]
    texts = ((number, text[:MAX_LENGTH].rstrip()) for number, line in written for text in _unfolded(line))
    return [_line(number, text) for number, text in texts if text][-MAX_LINES:]


def _line(number: int, text: str) -> Line:
    message = _PREFIX.sub("", text, count=1)
    level = _LEVEL.search(text.upper(), 0, len(text) - len(message))
    loud = bool(level and level["loud"])
    return Line(number, text, message, loud, quiet=not loud and bool(level or _LOCATED_WARNING.match(message)))


def _unfolded(line: str) -> list[str]:
    """Turn a JSON or logfmt record into plain lines, and put each inner .NET exception on its own."""
    if record := _record(line):
        level = next((str(value) for key, value in record.items() if _LEVEL_KEY.fullmatch(key)), "")
        level = _NUMBERED_LEVELS.get(level, level.upper().replace("INFORMATION", "INFO"))
        if said := ": ".join(_said(record, depth=0)):
            line = f"{level} {said}".lstrip()
    return line.replace(" ---> ", "\nCaused by: ").split("\n")


def _record(line: str) -> dict[str, Any]:
    if (start := line.find('{"', 0, 60)) >= 0 and _PREFIX.fullmatch(line[:start]):
        try:
            return msgspec.json.decode(line[start:], type=dict[str, Any])
        except JSON_ERRORS:
            return {}
    if "level=" in line and "msg=" in line:
        return {key: quoted.replace('\\"', '"') or bare for key, quoted, bare in _PAIR.findall(line[:MAX_LENGTH])}
    return {}


def _said(record: dict[str, Any], depth: int) -> Iterator[str]:
    """Yield a record's message, codes and errors. Its other fields tell which task it is, not what happened."""
    yield from (str(value) for key, value in record.items() if _MESSAGE_KEY.fullmatch(key) and value)
    yield from (f"code {value}" for key, value in record.items() if _CODE_KEY.fullmatch(key) and value)
    for key, value in record.items():
        if not value or not _ERROR_KEY.fullmatch(key) or _CODE_KEY.fullmatch(key):
            continue
        if not isinstance(value, dict):
            yield f"\n{value}" if "\n" in str(value) else str(value)
        elif depth < 3:
            yield from _said(value, depth + 1)
