"""What a search covers, and what it finds before that is gathered by job and cause."""

from collections import Counter
from dataclasses import dataclass, field
from datetime import datetime
from typing import NamedTuple

from django.db.models import Q

from dashboard.access.roles import Access
from dashboard.accounts.models import Account
from dashboard.triage.search.terms import Terms

OUTPUT, REPORT = "output", "report"


@dataclass(frozen=True)
class Scope:
    access: Access
    accounts: list[Account]
    terms: Terms
    since: datetime | None = None
    until: datetime | None = None

    def during(self, column: str) -> Q:
        bounds = {f"{column}__gte": self.since, f"{column}__lte": self.until}
        return Q(**{lookup: bound for lookup, bound in bounds.items() if bound})

    def covers(self, moment: datetime) -> bool:
        return (self.since or moment) <= moment <= (self.until or moment)


class Place(NamedTuple):
    """The tasks or preparation tasks of a job, or the start tasks of a pool."""

    account_id: int
    # As `Evidence.source` starts.
    source: str
    # The job's or pool's id, in lower case.
    key: str


class Hit(NamedTuple):
    """One or more failures that match alike."""

    place: Place
    # OUTPUT, or REPORT for Azure's codes, message and details.
    found_in: str
    failure_code: str
    exit_code: int | None
    line: str
    # The id of a task or node.
    example: str
    first_at: datetime
    last_at: datetime
    number: int = 1
    # The fingerprint of its failure group's cause, where its output has been grouped.
    pattern: int | None = None
    # Of a report: Azure's `failureInfo`, as JSON.
    info: str | None = None


@dataclass
class Findings:
    """What one part of a search found, and what it had to leave out."""

    hits: list[Hit] = field(default_factory=list)
    # The failures that it looked at and that have output, or could have.
    seen: Counter[Place] = field(default_factory=Counter)
    gaps: list[str] = field(default_factory=list)
