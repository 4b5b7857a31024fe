"""Selects the jobs and pools that a page's ids and patterns match."""

from collections.abc import Sequence
from datetime import timedelta
from typing import Any

from django.db.models import Exists, F, Lookup, OuterRef, Q, QuerySet, Subquery
from django.utils import timezone

from dashboard.access.roles import Access
from dashboard.accounts.models import Account
from dashboard.mirror.models import UNFINISHED_JOB, Job, Pool, ResourceQuerySet

# A pattern such as `nightly-*` is about the present runs, not every one there has been.
ENDED_JOBS_STAY = timedelta(days=3)


class _Like(Lookup):  # type: ignore[type-arg]
    prepare_rhs = False

    def as_sql(self, compiler: Any, connection: Any) -> Any:
        column, parameters = compiler.compile(self.lhs)
        return f"{column} LIKE %s ESCAPE '!'", (*parameters, self.rhs.replace("_", "!_").replace("*", "%"))


def chosen_jobs(account: Account, choices: Sequence[str]) -> ResourceQuerySet[Job]:
    """Select the jobs that these ids and patterns match. Of the jobs that have had one id, only the latest counts."""
    names = [each for each in choices if "*" not in each]
    parts = [account.jobs.filter(pk__in=_latest(account.jobs.all(), names)).values("pk")]
    if patterns := [matching(each) for each in choices if "*" in each]:
        since, matched = timezone.now() - ENDED_JOBS_STAY, account.jobs.filter(Q(*patterns, _connector=Q.OR))
        # Each has an index of its own, which an OR between them would lose.
        recent = (UNFINISHED_JOB, Q(state_transition_time__gt=since), Q(gone_at__gt=since, end_time=None))
        parts += [matched.filter(each).values("pk") for each in recent]
    later = account.jobs.filter(key=OuterRef("key"), creation_time__gt=OuterRef("creation_time"))
    return account.jobs.filter(~Exists(later), pk__in=parts[0].union(*parts[1:], all=True))


def matching(choice: str) -> Q:
    """Select the jobs that one id or pattern matches."""
    return Q(_Like(F("key"), choice)) if "*" in choice else Q(key=choice)


def chosen_pools(account: Account, names: Sequence[str]) -> ResourceQuerySet[Pool]:
    pools = account.pools.filter(pk__in=_latest(account.pools.all(), names))
    return pools.defer("properties", "encrypted_properties").order_by("key")


def _latest(rows: QuerySet[Any], keys: Sequence[str]) -> list[Subquery]:
    """Select the last row to have had each of these ids. Those before it, which can be thousands, are not read."""
    return [Subquery(rows.filter(key=key).order_by("-creation_time").values("pk")[:1]) for key in keys]


def unmatched(access: Access, account: Account, choices: Sequence[str]) -> list[str]:
    """List the ids and patterns that match no job at present."""
    return [each for each in choices if not chosen_jobs(account, [each]).visible_to(access).exists()]
