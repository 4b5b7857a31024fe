"""Finds where a program's output states why it failed."""

import errno
import os
import re
from dataclasses import dataclass, replace

from dashboard.triage.causes.lines import MAX_LENGTH, Line, lines_of
from dashboard.triage.causes.ranks import EXCEPTION, TROUBLE, Rank, rank_of

# Where no line states an error, one this near the end may still be the complaint.
_LAST_WORDS = 2
# How far below an error the reply of a service may go on.
_REPLY_LINES = 30

_CAUSED_BY = re.compile(r"(?i)\[?(?:caused by|cause(?=\]?:)\]?|inner ?exception):?\s*+")
# Rust lists them, the root last.
_NUMBERED_CAUSE = re.compile(r" ++\d++: ")
_COMPLAINT = re.compile(r"(?i)\b(?:no|not|never|only|but|than|expected|needs?|requires?)\b|n't")
_PYTHON_CHAIN = re.compile(r"During handling of the above|The above exception was")
_PYTHON_FRAME = re.compile(r'File "[^"]*+", line \d')
# Engines echo what they were asked to run.
_ECHO = re.compile(r"(?:shell|Command executed|Command|Script|Usage|usage):$|(?:local)?rule \w++:$|Error in rule ")
_BEFORE_SOURCE = re.compile(r"Error in \S++ \(line \d")
_UNDERLINE = re.compile(r"[\s|]*+[~^][~^\s]*+$")
# These introduce an error that the next line states.
_HEADING = re.compile(r"Error using \S++$|Msg \d++, Level|terminate called after|ERROR at line|[\w.]++\[\d++\]$")
# Such as "Permission denied", which some programs put on the line below what they failed to do.
_SYSTEM_ERRORS = frozenset(map(os.strerror, errno.errorcode))
_FOLDED_AT = 70
_MID_SENTENCE = re.compile(r".* [A-Za-z]++,?\n[a-z]++[,.]?(?: (?!.*: ).*+|$)")
_POWERSHELL_ERROR = re.compile(r"\S++ : ")
_POWERSHELL_PLACE = re.compile(r"At (?:line:|[A-Z]:\\)")
_FIELD = re.compile(r"""["'<]?[\w-]++(?: [\w-]++){0,2}["']? ?[:=>]|(?:GET|PUT|POST|HEAD|DELETE) """)
_SERVICE_CODE = re.compile(
    r"""(?i:\b(?:error[ _-]?|service)?code)\\?["']?(?: ?[:=>] ?| )[\\"'\[]{0,2}((?:[A-Z][a-z]++){2,}+)\b"""
)
_STATUS = re.compile(r"""(?i)(?:response |http )?["']?(?:status ?(?:code)?|response)["']?\W{1,4}([45]\d\d)\b""")


@dataclass(frozen=True)
class Statement:
    # The number of its first line in the output.
    number: int = 0
    text: str = ""
    # The text without its time, level and the like.
    message: str = ""
    rank: Rank = Rank.NOISE
    # What a service answered, such as `BlobNotFound` or `503`. It may come from the lines below.
    service_code: str = ""
    status: str = ""

    @property
    def is_stated(self) -> bool:
        """Whether it is an error, and not merely the likeliest line of an output that has none."""
        return self.rank >= Rank.VAGUE


def find_statement(output: str) -> Statement:
    lines = _joined(lines_of(output))
    if not lines:
        return Statement()
    ranks = _ranks(lines)
    _demote_wrapping_exceptions(lines, ranks)
    index = _last_error(lines, ranks)
    if index is None:
        index = _last_words(ranks)
    elif ranks[index] is Rank.VAGUE:
        index = _complaint_before(index, lines, ranks)
    line, below = lines[index], [each.message for each in lines[index : index + _REPLY_LINES]]
    found = Statement(line.number, " ".join(line.text.split()), _CAUSED_BY.sub("", line.message), ranks[index])
    if not found.is_stated:
        return found
    above = [each.message for each in lines[max(0, index - 2) : index] if not each.quiet]
    code = next((match[1] for match in map(_SERVICE_CODE.search, below + above) if match), "")
    status = next((match[1] for match in map(_STATUS.match, below) if match), "")
    return replace(found, service_code=code, status=status)


def _joined(lines: list[Line]) -> list[Line]:
    """Make one line of each message that was written over several."""
    joined: list[Line] = []
    for line in lines:
        if _POWERSHELL_PLACE.match(line.message):
            # PowerShell folds a message at the console's width.
            starts = [n for n, each in enumerate(joined[-6:][::-1], 1) if _POWERSHELL_ERROR.match(each.message)]
            for _ in range(starts[0] - 1 if starts else 0):
                joined[-2:] = [_join(*joined[-2:])]
            if starts:
                joined[-1].loud = True
        if joined and joined[-1].text.startswith("Caused by:") and _NUMBERED_CAUSE.match(line.text):
            joined[-1] = replace(line, text=f"Caused by: {line.message}", message=f"Caused by: {line.message}")
        elif joined and _goes_on(joined[-1], line):
            joined[-1] = _join(joined[-1], line)
        else:
            joined.append(line)
    return joined


def _goes_on(line: Line, following: Line) -> bool:
    if line.text.strip() == "Caused by:" or (line.loud and not line.message):
        return rank_of(following) > Rank.NOISE
    if _HEADING.match(line.message) or (following.message in _SYSTEM_ERRORS and rank_of(line) >= Rank.VAGUE):
        return line.number + 1 == following.number
    if len(line.text) >= _FOLDED_AT and _MID_SENTENCE.fullmatch(f"{line.message[-20:]}\n{following.text}"):
        return rank_of(line) >= Rank.VAGUE and rank_of(following) > Rank.WRAPPER
    introduces = line.message.endswith(":") and (line.loud or TROUBLE.search(line.message))
    return bool(introduces) and not (_ECHO.match(line.message) or following.quiet) and rank_of(following) > Rank.NOISE


def _join(first: Line, second: Line) -> Line:
    text, message = f"{first.text} {second.text.strip()}", f"{first.message} {second.message}".strip()
    return replace(first, text=text[:MAX_LENGTH], message=message[:MAX_LENGTH])


def _ranks(lines: list[Line]) -> list[Rank]:
    """Rank each line, with what its neighbours tell of it."""
    ranks: list[Rank] = []
    opener: Line | None = None
    for index, line in enumerate(lines):
        rank = rank_of(line)
        if opener and line.is_under(opener):
            ranks.append(Rank.NOISE)
            continue
        is_frame = _PYTHON_FRAME.match(line.message)
        # What ends a Python traceback is an exception, whatever it is called.
        if opener and _PYTHON_FRAME.match(opener.message) and rank > Rank.NOISE and not EXCEPTION.match(line.message):
            rank = Rank.CRASH if ": " in line.message else rank
        if index and _BEFORE_SOURCE.match(lines[index - 1].message):
            rank = Rank.NOISE
        if index and _UNDERLINE.match(line.text):
            ranks[-1] = Rank.NOISE
        opener = line if is_frame or _ECHO.match(line.message) else None
        ranks.append(rank)
    return ranks


def _demote_wrapping_exceptions(lines: list[Line], ranks: list[Rank]) -> None:
    """Leave the root of each chain as its best line. Python prints the root first, and the others last."""
    previous: int | None = None
    chained = ignored = False
    for index, line in enumerate(lines):
        chained = chained or bool(_PYTHON_CHAIN.match(line.message))
        is_cause = bool(_CAUSED_BY.match(line.message))
        ignored = ignored or line.message.startswith("Exception ignored")
        if ranks[index] < Rank.VAGUE and not (is_cause and ranks[index] is Rank.PLAIN):
            continue
        if ignored:
            ranks[index], ignored = Rank.WRAPPER, False
            continue
        if previous is not None and is_cause:
            ranks[index], ranks[previous] = max(ranks[index], ranks[previous]), Rank.WRAPPER
        elif previous is not None and chained:
            # A lookup that fails is often only how the program chose what to try next.
            if not (lines[previous].message.startswith("KeyError") and "[Errno" in line.message):
                ranks[index] = Rank.WRAPPER
            chained = False
            continue
        if is_cause or previous is None or ranks[index] >= ranks[previous] or EXCEPTION.search(line.message):
            previous = index


def _last_error(lines: list[Line], ranks: list[Rank]) -> int | None:
    """Go back from the end to the last error, and on from there to whatever led to it."""
    best: int | None = None
    between = 0
    for index in reversed(range(len(lines))):
        rank, line = ranks[index], lines[index]
        if best is None:
            best = index if rank >= Rank.VAGUE else None
        elif between > _reach(lines[best], ranks[best]):
            break
        elif rank > ranks[best] or (rank == ranks[best] and not between and _leads_to(line, lines[best])):
            best, between = index, 0
        elif _is_ordinary(line, rank):
            between += 1
    return best


def _reach(line: Line, rank: Rank) -> int:
    """Count the ordinary lines that may lie between an error and an earlier one that explains it.

    With more between them, the program got over the earlier one. The less an error says, the further back its cause.
    """
    if rank is Rank.VAGUE:
        return 30
    if rank is Rank.ERROR and TROUBLE.search(line.message):
        return 4
    return 0 if rank is Rank.CRASH else 1


def _is_ordinary(line: Line, rank: Rank) -> bool:
    """Tell whether a line shows the program at work, and is no part of the report of an error."""
    if rank is Rank.PLAIN:
        return not line.text[0].isspace() and not _FIELD.match(line.message)
    return rank is Rank.PROGRESS and not (line.quiet and TROUBLE.search(line.message))


def _leads_to(earlier: Line, later: Line) -> bool:
    """Tell whether the first of two like errors is the cause. Of two exceptions, the first was caught."""
    return not (EXCEPTION.search(earlier.message) and EXCEPTION.search(later.message))


def _complaint_before(index: int, lines: list[Line], ranks: list[Rank]) -> int:
    """Prefer to "Conversion failed" the line before it, if that finds fault in words that are not familiar."""
    before = next((n for n in reversed(range(index)) if ranks[n] not in (Rank.NOISE, Rank.WRAPPER)), None)
    if before is None or ranks[before] is not Rank.PLAIN or not _COMPLAINT.search(lines[before].message):
        return index
    ranks[before] = Rank.VAGUE
    return before


def _last_words(ranks: list[Rank]) -> int:
    """Choose a line where none states an error: the last that is not routine, unless the program went on after it."""
    said = [index for index, rank in enumerate(ranks) if rank not in (Rank.NOISE, Rank.WRAPPER)]
    if of_note := [index for index in said[-_LAST_WORDS:] if ranks[index] is not Rank.PROGRESS]:
        return of_note[-1]
    closing = [index for index, rank in enumerate(ranks) if rank is Rank.WRAPPER and (not said or index > said[-1])]
    return closing[0] if closing else said[-1] if said else len(ranks) - 1
