"""Selects the jobs and pools that a status page shows."""

from collections.abc import Sequence
from datetime import timedelta
from typing import Any

from django.db.models import Exists, OuterRef, Q, QuerySet, Subquery
from django.utils import timezone

from dashboard.access.roles import Access
from dashboard.accounts.models import Account
from dashboard.base.selection import Selection, any_matching
from dashboard.mirror.models import UNFINISHED_JOB, Job, Pool, ResourceQuerySet
from dashboard.status.models import StatusPage

# A pattern such as `nightly-*` is about the present runs, not every one there has been.
ENDED_JOBS_STAY = timedelta(days=3)


def chosen_jobs(account: Account, selection: Selection) -> ResourceQuerySet[Job]:
    """Select the jobs that match. Of the jobs that have had one id, only the latest counts."""
    names = [each for each in selection.jobs if "*" not in each]
    parts = [account.jobs.filter(pk__in=_latest(account.jobs.all(), names)).values("pk")]
    since = timezone.now() - ENDED_JOBS_STAY
    # Each has an index of its own, which an OR between them would lose.
    recent = (UNFINISHED_JOB, Q(state_transition_time__gt=since), Q(gone_at__gt=since, end_time=None))
    if patterns := [each for each in selection.jobs if "*" in each]:
        parts += [account.jobs.filter(any_matching(patterns), each).values("pk") for each in recent]
    if labelled := [pk for each in recent for pk in _labelled(account.jobs.filter(each), selection)]:
        parts.append(account.jobs.filter(pk__in=labelled).values("pk"))
    later = account.jobs.filter(key=OuterRef("key"), creation_time__gt=OuterRef("creation_time"))
    return account.jobs.filter(~Exists(later), pk__in=parts[0].union(*parts[1:], all=True))


def chosen_pools(account: Account, selection: Selection) -> ResourceQuerySet[Pool]:
    """Select the pools that match. One that is named in full stays after it has been deleted."""
    named = Q(pk__in=_latest(account.pools.all(), [each for each in selection.pools if "*" not in each]))
    living, patterns = account.pools.living(), [each for each in selection.pools if "*" in each]
    matched = [*living.filter(any_matching(patterns)).values_list("pk", flat=True), *_labelled(living, selection)]
    pools = account.pools.filter(named | Q(pk__in=matched))
    return pools.defer("properties", "encrypted_properties").order_by("key")


def _labelled(rows: QuerySet[Any], selection: Selection) -> list[int]:
    if not selection.metadata:
        return []
    return [row.pk for row in rows.only("account", "encrypted_properties") if selection.matches_metadata(row)]


def _latest(rows: QuerySet[Any], keys: Sequence[str]) -> list[Subquery]:
    """Select the last row to have had each of these ids. Those before it, which can be thousands, are not read."""
    return [Subquery(rows.filter(key=key).order_by("-creation_time").values("pk")[:1]) for key in keys]


def unmatched(access: Access, account: Account, choices: Sequence[str]) -> list[str]:
    """List the ids and patterns that match no job at present."""
    return [each for each in choices if not chosen_jobs(account, StatusPage(jobs=[each])).visible_to(access).exists()]
