"""Words numbers, dates and spans of time as people say them."""

import re
from collections.abc import Collection, Sequence
from datetime import date, timedelta
from itertools import takewhile

_UNITS = ((86400, "d"), (3600, "h"), (60, "min"), (1, "s"))

# Stands for what the reader may not see.
HIDDEN = "(hidden)"


def count(number: int, singular: str, plural: str = "") -> str:
    return f"{number:,} {singular if number == 1 else plural or singular + 's'}"


def span(length: timedelta | float, *, parts: int = 2) -> str:
    """Such as "3 h 20 min", in at most so many units."""
    seconds = max(0.0, length.total_seconds() if isinstance(length, timedelta) else length)
    if 0 < seconds < 1 and parts > 1:
        return f"{seconds * 1000:.0f} ms"
    rest, said = int(seconds), []
    for size, unit in [(size, unit) for size, unit in _UNITS if size <= seconds][:parts]:
        whole, rest = divmod(rest, size)
        if whole:
            said.append(f"{whole:,} {unit}")
    return " ".join(said) or "0 s"


def day(when: date, *, year: bool = True) -> str:
    """Word a date, as in "4 Jan 2027"."""
    return f"{when.day} {when:%b %Y}" if year else f"{when.day} {when:%b}"


def listed(items: Sequence[str], last: str = "and") -> str:
    return f"{', '.join(items[:-1])} {last} {items[-1]}" if len(items) > 1 else "".join(items)


def shared_start(texts: Collection[str]) -> str:
    """Find the whole words that all of these begin with, and the mark after them."""
    columns = zip(*(re.findall(r"[^\W_]*[\W_]", text) for text in texts), strict=False)
    return "".join(words[0] for words in takewhile(lambda words: len(set(words)) == 1, columns))


def rounded_span(seconds: float) -> str:
    """Word a length that is only typical, to the minute unless it is short."""
    return span(round(seconds / 60) * 60 if seconds > 120 else round(seconds))
