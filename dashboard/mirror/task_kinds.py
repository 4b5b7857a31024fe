"""Tells which of a job's tasks do the same work, so that like is compared with like."""

import re

_MAX_LENGTH = 200
_VARYING = re.compile(
    # The number of a stage stays where another number follows it, as in `step2-017`.
    r"(?<![a-z])(?P<stage>(?:st(?:ep|age)|phase|pass)[-_ ]?\d{1,2})(?=\D+\d)"
    # A GUID, a hash, a tag in brackets, or a number.
    r"|[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}"
    r"|(?<![0-9a-z])(?:[0-9a-f]{8,}|(?=[a-f]*\d)[0-9a-f]{6,7})(?![0-9a-z])"
    r"|(?<= )\([^()]*\)|\d+"
)


def kind_of(name: str, display_name: str = "") -> str:
    """Return a task's display name, or else its id, without the parts that differ from one task to the next."""
    kind = _masked(display_name or name)
    return _masked(name) if display_name and not any(map(str.isalpha, kind)) else kind


def _masked(text: str) -> str:
    return _VARYING.sub(lambda found: found["stage"] or "#", text[:_MAX_LENGTH].lower())
