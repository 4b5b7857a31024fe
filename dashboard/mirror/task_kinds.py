"""Tells which of a job's tasks do the same work, so that like is compared with like."""

import re

# A GUID, a long hash, or a number.
_VARYING = re.compile(r"[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}|(?<![0-9a-z])[0-9a-f]{12,}(?![0-9a-z])|\d+")


def kind_of(name: str, display_name: str = "") -> str:
    """Return a task's display name, or else its id, without the parts that differ from one task to the next."""
    return _VARYING.sub("#", (display_name or name).lower())
