"""Decides which of a task's output is worth keeping."""

from dashboard.triage.causes.ranks import Rank
from dashboard.triage.causes.statement import find_statement

MAX_KEPT = 4096
LINES_BEFORE_CAUSE = 4
GAP = "\n[… lines left out …]\n"


def states_cause(output: str) -> bool:
    """Tell whether it says why the program failed, and not only that it did."""
    return find_statement(output).rank >= Rank.ERROR


def more_telling(stdout: str, than: str) -> bool:
    """Tell whether stdout says more of the cause than a stderr that states none."""
    found, other = find_statement(stdout), find_statement(than)
    if not other.text:
        return bool(found.text)
    return found.rank > other.rank and found.rank >= Rank.PLAIN


def excerpt(output: str) -> str:
    """Cut output down to its end and, where that is further up, the lines that state the cause."""
    if len(output) <= MAX_KEPT:
        return output
    found, lines = find_statement(output), output.split("\n")
    before = _end("\n".join([*lines[max(0, found.number - LINES_BEFORE_CAUSE) : found.number], ""]), MAX_KEPT // 8)
    onwards = before + "\n".join(lines[found.number :])
    if len(onwards) <= MAX_KEPT:
        kept = _end(output, MAX_KEPT)
    else:
        start = onwards[: MAX_KEPT // 2]
        kept = (start.rpartition("\n")[0] or start) + GAP + _end(onwards, MAX_KEPT // 2 - len(GAP))
    # A line can be too long to keep whole, and half a JSON record says nothing.
    return kept if find_statement(kept).message == found.message else found.text + GAP


def _end(text: str, length: int) -> str:
    """Return at most so much of its end, from the start of a line if there is one."""
    if len(text) <= length:
        return text
    end = text[-length:]
    return end[end.find("\n", 0, -1) + 1 :]
