"""Shows what the teams own, what none does, what several claim, and which teams the mirror's metadata suggests."""

import re
from collections import Counter, defaultdict
from dataclasses import dataclass
from typing import Any, NamedTuple

from django.db.models import Count

from dashboard.access.roles import Access
from dashboard.base.selection import MAX_METADATA_LENGTH, metadata_in
from dashboard.base.words import HIDDEN
from dashboard.mirror.models import UNFINISHED_JOB, Job, Pool, Schedule
from dashboard.mirror.ownership import Ownable, claimants
from dashboard.teams.manage import MAX_NAME_LENGTH, RESERVED_NAMES

MAX_JOBS_READ, MAX_SUGGESTIONS, MAX_CONTESTED = 5000, 20, 100
_OWNER_WORDS = re.compile(r"team|owner|squad|group|dep(ar)?t|cost.?cent|business.?unit|project")
# Metadata of any other name must have so few values, or it is more likely an id of some kind.
_MOST_VALUES = 12


class Holdings(NamedTuple):
    pools: int
    unfinished_jobs: int


@dataclass(frozen=True)
class Contested:
    account: str
    subject: str
    url: str
    owner: str
    also_claimed_by: list[str]


@dataclass(frozen=True)
class SuggestedTeam:
    name: str
    metadata: dict[str, str]
    # How many pools, schedules and jobs that no team selects have this metadata.
    matches: int

    @property
    def selected(self) -> list[tuple[str, str]]:
        """Its metadata for a template, where a name such as `items` would hide the dict's method."""
        return list(self.metadata.items())


@dataclass(frozen=True)
class Claims:
    unowned_pools: int
    unowned_jobs: int
    contested_count: int
    # The first MAX_CONTESTED.
    contested: list[Contested]
    suggested: list[SuggestedTeam]


def holdings(access: Access) -> dict[int | None, Holdings]:
    """Count what each team has now, by its id. None stands for nobody."""
    pools, jobs = (
        Counter(dict(rows.values_list("team").annotate(Count("pk")).order_by()))
        for rows in (Pool.objects.visible_to(access).living(), Job.objects.visible_to(access).filter(UNFINISHED_JOB))
    )
    return {pk: Holdings(pools[pk], jobs[pk]) for pk in (None, *(team.pk for team in access.teams))}


def claims(access: Access) -> Claims:
    """Go through every pool and schedule, and the latest jobs."""
    contested, unclaimed = [], []
    for row in _rows(access):
        owner, *others = [team.name for team in claimants(access.teams, row)] or [""]
        if others:
            contested.append((row, owner, others))
        elif not owner:
            unclaimed.append(row)
    first = [
        Contested(row.account.name, row.subject, row.get_absolute_url(), owner, others)
        for row, owner, others in contested[:MAX_CONTESTED]
    ]
    taken = {*RESERVED_NAMES, *(team.key for team in access.teams)}
    return Claims(*holdings(access)[None], len(contested), first, _suggested(unclaimed, taken))


def _rows(access: Access) -> list[Ownable]:
    accounts, found = {account.pk: account for account in access.accounts}, list[Ownable]()
    kinds: dict[Any, int | None] = {Pool: None, Schedule: None, Job: MAX_JOBS_READ}
    for kind, most in kinds.items():
        rows = kind.objects.visible_to(access).living().order_by("-pk")
        found += rows.only("account", "name", "key", "gone_at", "encrypted_properties")[:most]
    for row in found:
        row.account = accounts[row.account_id]
    return found


def _suggested(rows: list[Ownable], taken: set[str]) -> list[SuggestedTeam]:
    """Suggest a team for each value of metadata whose name speaks of owners or, failing that, whose values recur."""
    values: dict[str, Counter[str]] = defaultdict(Counter)
    for row in rows:
        for name, value in set(metadata_in(row.encrypted_properties)):
            if _can_be_selected(name) and _can_be_selected(value):
                values[name][value] += 1
    telling = [name for name in values if _OWNER_WORDS.search(name)]
    recurring = [name for name, counts in values.items() if 1 < len(counts) <= min(_MOST_VALUES, counts.total() / 2)]
    found: dict[str, SuggestedTeam] = {}
    for name in sorted(telling or recurring, key=lambda name: (-values[name].total(), name)):
        for value, matches in sorted(values[name].items(), key=lambda pair: (-pair[1], pair[0])):
            team = re.sub(r"[^a-z0-9.]+", "-", value.partition("@")[0]).strip(".-")[:MAX_NAME_LENGTH]
            if team and team not in taken:
                found.setdefault(team, SuggestedTeam(team, {name: value}, matches))
    return list(found.values())[:MAX_SUGGESTIONS]


def _can_be_selected(text: str) -> bool:
    plain = text.isprintable() and text == text.strip() and "*" not in text and HIDDEN not in text
    return plain and 0 < len(text) <= MAX_METADATA_LENGTH
