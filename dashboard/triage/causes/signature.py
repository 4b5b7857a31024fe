"""What failures with one cause have in common: their error, without what differs from task to task."""

import re
from hashlib import blake2b
from typing import Any, NamedTuple

from dashboard.base.words import HIDDEN
from dashboard.mirror.models import Task
from dashboard.mirror.problems import problem
from dashboard.triage.causes.gist import gist_of
from dashboard.triage.causes.ranks import Rank
from dashboard.triage.causes.statement import Statement, find_statement
from dashboard.triage.causes.wording import names_in
from dashboard.triage.exit_codes import was_killed, wrote_output

MAX_LINE_LENGTH = 300
LINES_AFTER_LAST_ERROR = 15
DETAILS = "failureInfo"

# These details tell which file, image or command it was. The others tell what was wrong with it.
_NAMES_A_THING = re.compile(r"(?i)(?:path|pattern|source|destination|ur[li]|name|image|commandline|id|time)$")
_MASKS = tuple(
    (re.compile(pattern), mask)
    for pattern, mask in (
        (r"\b[a-z][a-z0-9+]{1,10}://[^\s\"'<>]+", "<url>"),
        (r"\d{4}-\d\d-\d\d[T ]\d\d:\d\d:\d\d(?:[.,]\d+)?(?:Z|[+-]\d\d:?\d\d)?|\b\d\d:\d\d:\d\d(?:[.,]\d+)?", "<time>"),
        (r"(?<![\w>/\\])(?:[A-Za-z]:|[\w.~-]{2,}(?=[/\\][^\s/\\]*[/\\.\d])|\.)?[/\\][^\s\"':,;()\[\]]+", "<path>"),
        (r"(?<![\w.-])-?\d+(?:[.,]\d+)*(?![\w-])", "<n>"),
        (r"(?<![\w-])(?:[\w-]*\d[\w-]*|[a-f]{8,})(?![\w-])", "<id>"),
    )
)


class Signature(NamedTuple):
    line: str
    # The name of the file that the line is from, or DETAILS.
    source: str
    # A fingerprint, which failures with one cause share.
    pattern: int
    # No line stated an error, so this is only the last of note.
    is_guess: bool = False


def signature_of(task: Task, output: str = "", path: str = "") -> Signature:
    """Find the cause of a task's failure, in what was kept of the file at `path` or else in Azure's details."""
    found, code = find_statement(output), task.failure_code.lower()
    has_details = code not in ("", "failureexitcode", "taskended") and reasons_in(task.failure_info)
    if not wrote_output(code, task.exit_code) or (has_details and not found.is_stated):
        return _of_details(task.failure_info)
    # What a task happened to write before it was killed is no cause, nor is an error that it worked on after.
    worked_on = found.rank < Rank.CRASH and output.count("\n") - found.number > LINES_AFTER_LAST_ERROR
    if was_killed(code, task.exit_code) and (worked_on or not found.is_stated):
        found = Statement()
    file = path.rpartition("/")[2]
    complains = found.is_stated or (found.rank is Rank.PLAIN and "err" in file)
    return Signature(_quoted(found), file, _fingerprint(gist_of(found, names_in(task.name, output))), not complains)


def _of_details(failure_info: dict[str, Any] | None) -> Signature:
    reasons = reasons_in(failure_info)
    said = reasons or [f"{name}: {value}" for name, value in problem(failure_info or {}).details if value != HIDDEN]
    gists = sorted(gist_of(find_statement(reason)) for reason in reasons)
    return Signature(_shortened(" ".join("; ".join(said).split())), DETAILS, _fingerprint("\n".join(gists)))


def reasons_in(failure_info: dict[str, Any] | None) -> tuple[str, ...]:
    """Return those of a failure's details that its pattern depends on."""
    details = problem(failure_info or {}).details
    reasons = ((name, value) for name, value in details if value != HIDDEN and not _NAMES_A_THING.search(name))
    return tuple(value if " " in value else f"{name} {value}" for name, value in reasons)


def _quoted(found: Statement) -> str:
    text = found.text if len(found.text) <= MAX_LINE_LENGTH else found.message
    codes = " ".join(code for code in (found.status, found.service_code) if code not in _shortened(text))
    return _shortened(f"{text} ({codes})" if codes else text)


def _shortened(text: str) -> str:
    """Leave out the middle of a long line, since the reason tends to end it."""
    half = MAX_LINE_LENGTH // 2
    return text if len(text) <= MAX_LINE_LENGTH else f"{text[: half - 1]}…{text[-half:]}"


def _fingerprint(gist: str) -> int:
    return int.from_bytes(blake2b(gist.encode(errors="replace"), digest_size=8).digest(), signed=True)


def masked(line: str, task_name: str = "") -> str:
    """Put a placeholder for each id, number, time and path in a line."""
    # The task's own id need not have a digit in it.
    if len(task_name) > 2 and not task_name.isdecimal():
        line = re.sub(rf"(?<![\w-]){re.escape(task_name)}(?![\w-])", "task0", line, flags=re.IGNORECASE)
    for pattern, mask in _MASKS:
        line = pattern.sub(mask, line)
    return line
