"""Runs a poll once, and sets when it is next due."""

import logging
from collections.abc import Callable
from datetime import datetime, timedelta
from functools import partial

from django.db.models import Case, F, Value, When
from django.db.models.functions import Greatest
from django.utils import timezone

from dashboard.accounts.budget import OutOfBudget, Share, room
from dashboard.accounts.models import Budget
from dashboard.base.crypto import DecryptionError
from dashboard.base.leases import after, claim, running
from dashboard.batch import BatchError
from dashboard.mirror.freshness import BUSY_SECONDS
from dashboard.mirror.models import Poll
from dashboard.mirror.redact import clean_text
from dashboard.mirror.sync.jobs import poll_jobs
from dashboard.mirror.sync.listings import poll_pools, poll_schedules
from dashboard.mirror.sync.nodes import poll_node_counts, poll_nodes
from dashboard.mirror.sync.poll_run import PollRun
from dashboard.mirror.sync.schedule import WATCHED_SECONDS, queue, watched_seconds
from dashboard.mirror.sync.tasks import poll_tasks

logger = logging.getLogger(__name__)

MAX_RETRY_SECONDS = 60

_POLLS: dict[str, Callable[[PollRun], float | None]] = {
    Poll.Kind.POOLS: poll_pools,
    Poll.Kind.JOBS: poll_jobs,
    Poll.Kind.SCHEDULES: poll_schedules,
    Poll.Kind.NODE_COUNTS: poll_node_counts,
    Poll.Kind.NODES: poll_nodes,
    Poll.Kind.TASKS: poll_tasks,
    Poll.Kind.OLD_TASKS: poll_tasks,
}


def run_next(account_id: int, share: Share) -> PollRun | None:
    """Run the next poll in a share's queue. Return None if there is none, or no call to spare."""
    if not room(Budget.objects.filter(pk=account_id).first() or Budget(), share):
        return None
    poll = claim(queue(account_id, share))
    return poll_run if poll and run(poll_run := PollRun(poll, share)) else None


def run(poll_run: PollRun) -> bool:
    """Run a leased poll and set its next time. A failure is kept on it. Return False if the budget ran out."""
    poll = poll_run.poll
    with running(poll, partial(_record_failure, poll_run), poll=poll.pk, account_id=poll.account_id):
        for parent in filter(None, (poll.pool, poll.job)):
            parent.account = poll.account
        try:
            _record_success(poll_run, _POLLS[poll.kind](poll_run))
        except OutOfBudget:
            # It keeps its place in every queue.
            poll.release()
            return False
    return True


def _record_success(poll_run: PollRun, interval: float | None) -> None:
    poll, due_at = poll_run.poll, _next_time(poll_run, interval)
    pace = watched_seconds(poll.account_id) if poll_run.watched else WATCHED_SECONDS
    refresh_at = _after_start(poll_run, pace * poll_run.cost)
    results = {"synced_at": poll_run.began_at, "interval": interval or BUSY_SECONDS, "refresh_at": refresh_at}
    # What was asked for after this run's read began is still owed one.
    owed: dict[str, object] = {
        "due_at": Case(When(prompted_at__gt=poll_run.began_at, then="prompted_at"), default=_time(due_at)),
        "awaited_at": Case(When(awaited_at__gt=poll_run.began_at, then="awaited_at"), default=_time(None)),
    }
    if poll.hints:
        owed["hints"] = Greatest(F("hints") - poll.hints, 0)
    poll.release(error="", error_cause="", failing_since=None, **results | poll_run.results | owed)


def _next_time(poll_run: PollRun, interval: float | None) -> datetime | None:
    poll = poll_run.poll
    if interval is None:
        return None
    if not interval:
        # Its listing is unfinished. Where the budget cut it short, it keeps its place.
        return timezone.now() if poll_run.time_is_up or not poll.due_at else min(poll.due_at, timezone.now())
    # Nodes borrow before tasks do, so it is they that must hold back.
    return _after_start(poll_run, max(interval, poll.round_seconds) if poll.kind == Poll.Kind.NODES else interval)


def _after_start(poll_run: PollRun, seconds: float) -> datetime:
    """Return so long after the run began, but at least a second from now: a slow listing must not hog a worker."""
    return max(poll_run.began_at + timedelta(seconds=seconds), after(1))


def _time(time: datetime | None) -> Value:
    return Value(time, Poll._meta.get_field("due_at"))


def _record_failure(poll_run: PollRun, error: Exception) -> None:
    poll = poll_run.poll
    cause, retry_after = "wrong-key" if isinstance(error, DecryptionError) else "internal", 0.0
    if isinstance(error, BatchError):
        cause, retry_after = error.cause, error.retry_after or 0
    if cause == "internal":
        logger.exception("The poll of %s in %s failed.", poll, poll.account.name)
    elif not poll.error and not poll_run.foreground:
        logger.warning("The poll of %s in %s failed: %s", poll, poll.account.name, error)
    failing_since = poll.failing_since or poll_run.began_at
    wait = max(retry_after, min(MAX_RETRY_SECONDS, 1 + poll_run.since(failing_since) / 2))
    poll.release(due_at=after(wait), error=clean_text(str(error)), error_cause=cause, failing_since=failing_since)
