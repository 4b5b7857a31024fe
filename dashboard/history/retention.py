"""Drops the samples, tasks, nodes and events that have aged."""

from collections.abc import Callable, Iterator
from datetime import datetime, timedelta
from itertools import chain
from typing import Any

from django.conf import settings
from django.db import transaction
from django.db.models import Exists, OuterRef, Q, QuerySet
from django.utils import timezone

from dashboard.accounts.models import Account
from dashboard.base.batches import batched, delete_in_steps, drain, run_steps
from dashboard.base.leases import free
from dashboard.base.sql import bulk_write_lock
from dashboard.history.models import SAMPLES, SHORT_LIVED
from dashboard.history.periods import KEPT, oldest_kept
from dashboard.mirror.models import Event, FailedAttempt, Job, Node, Poll, Pool, PoolChange, PoolWrite, Task, UnseenEnds

OWNERS_AT_ONCE = 250
MIN_TASKS_STAY = timedelta(days=1)


def expire(account: Account, before_tasks_go: Callable[[list[int]], object]) -> bool:
    """Drop what has aged. Return True if there may be more. `before_tasks_go` is given the primary keys of jobs."""
    now = timezone.now()
    old = now - timedelta(days=settings.KEEP_TASKS_DAYS)
    forgotten = now - timedelta(days=settings.KEEP_EVENTS_DAYS)
    # Only what was created by then can have ended by then, or hold a task or node that had.
    created = (Q(creation_time__lt=old), Q(creation_time=None))
    pools = [account.pools.filter(each, cleared_at=None) for each in created]
    jobs = [account.jobs.filter(each, cleared_at=None) for each in created]
    _restore_polls(account)
    steps = chain(
        _expire_samples(account, now),
        *(_clear_jobs(some, old, before_tasks_go) for some in jobs),
        *(_clear_pools(some, old) for some in pools),
        *(_drop_deleted(Task.objects.filter(gone_at__lt=old), some) for some in jobs),
        # Samples subtract the unwatched ones for as long as their job is open.
        *(_drop_deleted(UnseenEnds.objects.filter(before__lt=old, unwatched=False), some) for some in jobs),
        *(_drop_deleted(Node.objects.filter(gone_at__lt=old), some) for some in pools),
        delete_in_steps(
            Event.objects.filter(account=account, at__lt=forgotten),
            PoolChange.objects.filter(pool__account=account, at__lt=forgotten),
            PoolWrite.objects.filter(pool__account=account, sent_at__lt=forgotten),
        ),
    )
    return run_steps(steps)


def _expire_samples(account: Account, now: datetime) -> Iterator[None]:
    """Drop the samples of short periods, whose sums the longer ones already hold."""
    for grain in KEPT:
        aged = Q(grain=grain, start__lt=oldest_kept(grain, now))
        account.samples.filter(aged).delete()
        for kind, model in SAMPLES.items():
            ours = Exists(kind.objects.filter(pk=OuterRef(model.owner), account=account))
            oldest = model.objects.filter(SHORT_LIVED, aged, ours).order_by("start")
            for pks in drain(oldest, OWNERS_AT_ONCE, model.owner):
                with bulk_write_lock():
                    model.objects.filter(aged, **{f"{model.owner}__in": set(pks)}).delete()
                yield


def _clear_jobs(jobs: QuerySet[Job], old: datetime, before_tasks_go: Callable[[list[int]], object]) -> Iterator[None]:
    """Close the jobs that ended long ago, and drop their tasks and polls. Their totals are final by then.

    The tasks of a job that was already old when it was first seen are read only if someone opens it. So it stays
    open while Azure has it, until a day after they have been read.
    """
    ended = Q(gone_at__lt=old) | Q(state="completed") & (Q(end_time__lt=old) | Q(state_transition_time__lt=old))
    read = Q(poll__swept_at__lt=timezone.now() - MIN_TASKS_STAY) | Q(gone_at__isnull=False, poll__swept_at=None)
    ready = jobs.filter(Q(tasks_expired_at__isnull=False) | ended & read, poll__due_at=None)
    for pks in drain(ready.order_by("creation_time"), OWNERS_AT_ONCE):
        before_tasks_go(pks)
        with bulk_write_lock(), transaction.atomic():
            # A poll stays if it has been asked to run meanwhile, or alone tells that the tasks were never read.
            polls, _ = _retired(job__in=pks).exclude(kind=Poll.Kind.OLD_TASKS, swept_at=None).delete()
            closing = Job.objects.filter(Q(poll=None) | Q(gone_at__isnull=False), pk__in=pks)
            newly = closing.filter(tasks_expired_at=None).update(tasks_expired_at=timezone.now())
            closed = list(closing.values_list("pk", flat=True))
        if polls or newly:
            yield
        yield from delete_in_steps(*(kind.objects.filter(job__in=closed) for kind in (Task, FailedAttempt, UnseenEnds)))
        with bulk_write_lock():
            Job.objects.filter(pk__in=closed).update(cleared_at=timezone.now())
        if not closed:
            return


def _clear_pools(pools: QuerySet[Pool], old: datetime) -> Iterator[None]:
    """Drop the nodes and polls of pools that were deleted long ago."""
    ready = pools.filter(gone_at__lt=old, poll__due_at=None)
    for pks in drain(ready.order_by("creation_time"), OWNERS_AT_ONCE):
        yield from delete_in_steps(Node.objects.filter(pool__in=pks, gone_at__isnull=False))
        with bulk_write_lock(), transaction.atomic():
            _retired(pool__in=pks).delete()
            cleared = Pool.objects.filter(pk__in=pks, poll=None).update(cleared_at=timezone.now())
        yield
        if not cleared:
            return


def _restore_polls(account: Account) -> None:
    """Give a poll back to each pool that has turned up again after it was cleared."""
    for pool in account.pools.living().filter(cleared_at__isnull=False):
        Poll.objects.get_or_create(pool=pool, defaults={"account": account, "kind": Poll.Kind.NODES})
        Pool.objects.filter(pk=pool.pk).update(cleared_at=None)


def _retired(**conditions: Any) -> QuerySet[Poll]:
    # The test is negated to keep SQLite off the index of `due_at`, where nearly every poll has none.
    return Poll.objects.filter(free(), **conditions).exclude(due_at__isnull=False)


def _drop_deleted(rows: QuerySet[Any], parents: QuerySet[Any]) -> Iterator[None]:
    # The parents are listed first: given a subquery, PostgreSQL would expect many, and read every row.
    for pks in batched(list(parents.values_list("pk", flat=True)), 1000):
        yield from delete_in_steps(rows.filter(**{f"{parents.model.noun}__in": pks}))
