"""An owner's samples as one person may see them: without other teams' pools and jobs in the sums."""

from collections import Counter
from collections.abc import Sequence
from copy import copy
from datetime import datetime
from typing import Any

from django.db.models import QuerySet, Sum

from dashboard.access.roles import Access
from dashboard.accounts.models import Account
from dashboard.actions.targets import account_of
from dashboard.history.finished import SAMPLE_DELAY, active_jobs
from dashboard.history.models import JobSample, PoolSample, Sample
from dashboard.history.series import History, Owner, born_at, ended_at, history_of
from dashboard.mirror.models import Job

_TASKS = ("queued", "running", "slots", "succeeded", "failed")


def visible_history(access: Access, owner: Owner, start: datetime, end: datetime) -> History:
    """Load the samples of a range. For a team, tasks are those of its jobs, and an account's nodes its own pools'."""
    history = history_of(owner, start, end)
    if isinstance(owner, Job) or access.sees_all_of(account_of(owner)) or not any(history.periods):
        return history
    first, last = max(history.start, born_at(owner) or history.start), min(history.end, ended_at(owner) or history.end)
    jobs, *more = (part.values("pk") for part in active_jobs(access, owner, first - SAMPLE_DELAY, last))
    _replace(history, JobSample.objects.filter(job__in=jobs.union(*more)), _TASKS)
    if isinstance(owner, Account):
        as_owner = copy(access)
        as_owner.sees_shared = False
        pools = owner.pools.visible_to(as_owner).exclude(gone_at__lt=first).exclude(creation_time__gte=last)
        nodes = [name for name in PoolSample.measures() if not hasattr(Sample, name)]
        _replace(history, PoolSample.objects.filter(pool__in=pools), nodes)
    return history


def _replace(history: History, samples: QuerySet[Any], measures: Sequence[str]) -> None:
    """Put these samples' sums in place of the history's own, in each period that was observed."""
    stop = history.first + history.step * len(history.periods)
    rows = samples.filter(grain=history.grain, start__gte=history.first, start__lt=stop).values_list("start")
    sums = [Counter(dict.fromkeys(measures, 0)) for _ in history.periods]
    for at, *values in rows.annotate(*map(Sum, measures)).order_by():
        sums[(at - history.first) // history.step].update(dict(zip(measures, map(int, values), strict=True)))
    for period, own in zip(history.periods, sums, strict=True):
        if period:
            # Counter's own would add to them.
            dict.update(period, own)
