"""Takes ended jobs out of the set that pages and periodic tasks go through.

A job is settled once it has ended and nothing more is to be worked out about it. Its counts then go into its
account's `SettledJobs`. `Job.unsettled` is computed by the database, so a job that changes afterwards is back in the
set at once, whoever wrote the change.
"""

from collections.abc import Sequence
from datetime import timedelta
from typing import Any, NamedTuple

from django.db import transaction
from django.db.models import Count, Exists, F, OuterRef, Q, QuerySet, Sum, Value
from django.utils import timezone

from dashboard.accounts.models import Account
from dashboard.base.querysets import Reader
from dashboard.base.sql import bulk_write_lock
from dashboard.mirror.models import SETTLED_COUNTS, Job, SettledJobs

JOBS_AT_ONCE = 1000
# History's samples follow a job for some minutes after the last read of its tasks.
MIN_REST = timedelta(minutes=10)
_TALLIED = {
    "jobs": Count("pk"),
    "succeeded_tasks": Sum("settled_succeeded_tasks", default=0),
    "failed_tasks": Sum("settled_failed_tasks", default=0),
}


class JobCounts(NamedTuple):
    account_id: int
    state: str
    jobs: int
    # These count tasks.
    active: int
    running: int
    succeeded: int
    failed: int


def job_counts(access: Reader, account_pks: Sequence[int]) -> list[JobCounts]:
    """Count the jobs that exist in Azure, in parts to be added up. `active` leaves out those that are settled."""
    whole = [pk for pk in account_pks if not access.team_filter and pk not in access.partly_seen]
    jobs = Job.objects.visible_to(access).order_by()
    unsettled = jobs.filter(account__in=whole, unsettled=True)
    sums = [Sum(f"{name}_tasks") for name in ("active", "running", "succeeded", "failed")]
    current = unsettled.living().values_list("account", "state").annotate(Count("pk"), *sums)
    tallies = SettledJobs.objects.filter(account__in=whole).values_list("account")
    outdated = unsettled.filter(settled_gone=False).values_list("account")
    # Settled jobs are tallied by account, so a team's are counted one by one.
    of_teams = jobs.living().filter(account__in={*account_pks} - {*whole}).values_list("account", "state")
    # One statement, so that a job that is being settled is counted once.
    parts = current.union(
        of_teams.annotate(Count("pk"), *sums),
        _as_completed(tallies, *map(F, _TALLIED)),
        _as_completed(outdated, *(-total for total in _TALLIED.values())),
        all=True,
    )
    return [JobCounts._make(part) for part in parts]


def _as_completed(rows: QuerySet[Any], jobs: Any, succeeded: Any, failed: Any) -> QuerySet[Any]:
    columns = (Value("completed"), jobs, Value(0), Value(0), succeeded, failed)
    parts: QuerySet[Any] = rows.annotate(**{f"part_{index}": column for index, column in enumerate(columns)})
    return parts


def settle_jobs(account: Account, *, unless: Q) -> bool:
    """Settle some of the ended jobs, but none that `unless` selects. Return True if there may be more."""
    ended = Q(gone_at__isnull=False) | Q(state="completed", running_tasks=0)
    rested = Q(poll__synced_at=None) | Q(poll__synced_at__lt=timezone.now() - MIN_REST)
    awaited = Exists(Job.objects.filter(unless, pk=OuterRef("pk")))
    ready = account.jobs.filter(ended, rested, ~awaited, unsettled=True, poll__due_at=None)
    # Found outside the transaction, which on SQLite holds up every other writer.
    pks = list(ready.values_list("pk", flat=True)[:JOBS_AT_ONCE])
    if not pks:
        return False
    with bulk_write_lock(), transaction.atomic():
        locked = ready.filter(pk__in=pks).select_for_update(of=["self"], no_key=True, skip_locked=True)
        jobs = Job.objects.filter(pk__in=list(locked.values_list("pk", flat=True)))
        before = jobs.filter(settled_gone=False).aggregate(**_TALLIED)
        jobs.update(settled_gone=Q(gone_at__isnull=False), **{f"settled_{name}": F(name) for name in SETTLED_COUNTS})
        after = jobs.filter(settled_gone=False).aggregate(**_TALLIED)
        SettledJobs.objects.get_or_create(account=account)
        steps = {name: F(name) + after[name] - before[name] for name in _TALLIED}
        SettledJobs.objects.filter(account=account).update(**steps)
    return len(pks) == JOBS_AT_ONCE
