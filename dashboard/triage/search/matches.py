"""Gathers what a search found into one match for each job or pool and cause."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from datetime import datetime

import msgspec

from dashboard.base.batches import grouped
from dashboard.base.sql import among
from dashboard.mirror.models import Job, Pool, Task
from dashboard.triage.causes.signature import signature_of
from dashboard.triage.evidence import TASK
from dashboard.triage.exit_codes import cause_of
from dashboard.triage.models import FailureGroup
from dashboard.triage.search.hits import OUTPUT, REPORT, Hit, Place, Scope
from dashboard.triage.start_tasks import FAILED as START_TASK

# Telling a line's cause is slow. Past this many, lines that differ in a word without a digit stay apart.
MAX_LINES_JUDGED = 1000

# A word with a digit in it, other than an HTTP error's status.
_VARYING = re.compile(r"\b(?![45]\d\d\b)[^\W\d]*+\d\w*+")


@dataclass
class Match:
    """The failures of one job, or of one pool's start tasks, that match and have one cause."""

    owner: Job | Pool
    source: str
    found_in: str
    failure_code: str
    exit_code: int | None
    pattern: int | None
    count: int
    first_at: datetime
    last_at: datetime
    # Of the latest: its task's or node's id, the line that matches, and where the terms are in that.
    example: str
    line: str
    marks: list[tuple[int, int]]
    group: FailureGroup | None = None

    @property
    def pk(self) -> int:
        """A key for its row in a table."""
        return id(self)

    @property
    def cause(self) -> str:
        known = self.failure_code or self.exit_code
        return cause_of(self.failure_code, self.exit_code).words if known else "failed"

    @property
    def unread(self) -> int:
        """How many more failures its group has, whose output was not read."""
        return self.group.count - self.group.read if self.group and self.found_in == OUTPUT else 0


def gather(scope: Scope, hits: list[Hit]) -> list[Match]:
    owners, causes = _Owners(scope, {hit.place for hit in hits}), _Causes()
    alike = grouped(
        hits,
        lambda hit: (
            (hit.place, owners.position(hit), hit.found_in, hit.exit_code, causes.pattern(hit)),
            hit.failure_code if hit.found_in == REPORT else "",
        ),
    )
    matches = []
    for ((place, position, found_in, exit_code, pattern), _), same in alike.items():
        if position is None:
            continue
        latest = max(same, key=lambda hit: hit.last_at)
        line = scope.terms.shortened(latest.line)
        matches.append(
            Match(
                owner=owners.of(place)[position],
                source=place.source,
                found_in=found_in,
                failure_code=max(hit.failure_code for hit in same),
                exit_code=exit_code,
                pattern=pattern,
                count=sum(hit.number for hit in same),
                first_at=min(hit.first_at for hit in same),
                last_at=latest.last_at,
                example=latest.example,
                line=line,
                marks=scope.terms.spans(line),
            )
        )
    _find_groups([match for match in matches if match.source == TASK])
    return matches


class _Owners:
    """The jobs and pools that have had these places' ids, oldest first."""

    def __init__(self, scope: Scope, places: Iterable[Place]) -> None:
        accounts, keys = {account.pk: account for account in scope.accounts}, grouped(places, self._kind)
        self._rows: dict[tuple[type, int, str], list[Job | Pool]] = {}
        for kind, wanted in keys.items():
            rows = kind.objects.visible_to(scope.access).filter(among("key", [place.key for place in wanted]))
            ours = rows.filter(account__in=scope.accounts).only("account", "name", "key", "creation_time", "gone_at")
            for row in ours.order_by("pk"):
                row.account = accounts[row.account_id]
                self._rows.setdefault((kind, row.account_id, row.key), []).append(row)

    def of(self, place: Place) -> list[Job | Pool]:
        return self._rows.get((self._kind(place), place.account_id, place.key), [])

    def position(self, hit: Hit) -> int | None:
        """Tell which of them a hit belongs to: the last that had been created by then."""
        rows = self.of(hit.place)
        for position in range(len(rows) - 1, 0, -1):
            if (rows[position].creation_time or hit.last_at) <= hit.last_at:
                return position
        return 0 if rows else None

    @staticmethod
    def _kind(place: Place) -> type[Job] | type[Pool]:
        return Pool if place.source == START_TASK else Job


class _Causes:
    """Gives a hit the fingerprint that its failure group has, or would have by the matching line."""

    def __init__(self) -> None:
        self._known: dict[str, int] = {}

    def pattern(self, hit: Hit) -> int:
        if hit.pattern is not None:
            return hit.pattern
        shape = _VARYING.sub("", hit.line)
        if shape not in self._known:
            if len(self._known) >= MAX_LINES_JUDGED:
                return hash(shape)
            if hit.found_in == OUTPUT:
                found = signature_of(Task(name=hit.example, exit_code=1), hit.line)
            else:
                info = msgspec.json.decode(hit.info or "null")
                found = signature_of(Task(failure_code=hit.failure_code, exit_code=hit.exit_code, failure_info=info))
            self._known[shape] = found.pattern
        return self._known[shape]


def _find_groups(matches: list[Match]) -> None:
    """Give each match its failure group, where it has just one."""
    if not matches:
        return
    job_pks = {match.owner.pk for match in matches}
    rows = FailureGroup.objects.filter(job__in=job_pks).only(
        "job", "failure_code", "exit_code", "pattern", "line_from", "count", "read"
    )
    by_exit_code = grouped(rows, lambda group: (group.job_id, group.exit_code))
    for match in matches:
        codes = by_exit_code.get((match.owner.pk, match.exit_code), [])
        codes = [group for group in codes if match.failure_code in ("", group.failure_code)]
        # A report's pattern can only be compared with those that come from reports.
        same = [
            group
            for group in codes
            if group.pattern == match.pattern and group.line_is_public == (match.found_in == REPORT)
        ]
        found = same if same or match.found_in == OUTPUT else codes
        if len(found) == 1 and isinstance(match.owner, Job):
            match.group, found[0].job = found[0], match.owner
