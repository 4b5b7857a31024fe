"""The types that declare a rule and its findings."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from datetime import datetime
from enum import Enum
from typing import Generic, TypeVar

from dashboard.triage.context import Key, RuleContext
from dashboard.triage.models import Severity
from dashboard.triage.remedy import Remedy

Row = TypeVar("Row")


@dataclass(frozen=True, kw_only=True)
class Finding:
    severity: Severity
    # One sentence of cause, with its numbers. Viewers and alert channels get it, so it never quotes a task's output.
    summary: str
    advice: str
    diagnosis: str = ""
    since: datetime | None = None
    affected: str = ""
    # Orders incidents of one severity: about how many tasks or nodes it touches.
    impact: int = 0
    facts: Sequence[tuple[str, str]] = ()
    evidence: Sequence[int] = ()
    remedies: Sequence[Remedy] = ()
    # Incidents of earlier rules that would explain this one. It folds under the first that is open.
    causes: Sequence[Key] = ()
    # A rule's findings that name the same thing here, such as a quota, fold under one of them.
    shared_fault: str = ""
    # What the fault looks like, where that is all the evidence. Those alike fold only if they appear close in time.
    # None while it is still to be read: an incident then keeps its fold.
    signature: tuple[object, ...] | None = ()


class Undecided(Enum):
    """The verdict when it is too early to say: an open incident stays as it is, and none opens."""

    UNDECIDED = "undecided"


UNDECIDED = Undecided.UNDECIDED
Verdict = Finding | Undecided | None


@dataclass(frozen=True)
class Subjects(Generic[Row]):
    """What a rule looks at, and what must have been read lately for its verdict to count."""

    rows: Callable[[RuleContext], Iterable[Row]]
    listings: tuple[str, ...]
    known: Callable[[RuleContext, Row], bool] = lambda context, row: True


@dataclass(frozen=True)
class Rule(Generic[Row]):
    name: str
    title: str
    subjects: Subjects[Row]
    check: Callable[[RuleContext, Row], Verdict]
