"""Runs periodic tasks, each under a lease, and brings triage forward when a poll finds trouble."""

import logging
import time

from django.db.models import Case, Q, QuerySet, Value, When
from django.utils import timezone

from dashboard.accounts.budget import Share
from dashboard.accounts.models import Account
from dashboard.base.broker import Queue
from dashboard.base.leases import after, claim, claim_one, due, free, running
from dashboard.mirror.redact import clean_text
from dashboard.mirror.sync import run as polls
from dashboard.upkeep.models import PeriodicRun
from dashboard.upkeep.periodic import PERIODIC_TASKS
from dashboard.upkeep.verdict import REVIEW

logger = logging.getLogger(__name__)

# Trouble that polls find within this time is looked at in one pass.
REVIEW_WITHIN_SECONDS = 1


def plan_periodic_tasks(account: Account | None) -> None:
    names = [task.name for task in PERIODIC_TASKS.values() if task.per_account == (account is not None)]
    PeriodicRun.objects.bulk_create([PeriodicRun(account=account, name=name) for name in names], ignore_conflicts=True)


def runs_in(queue: Queue) -> QuerySet[PeriodicRun]:
    return PeriodicRun.objects.filter(name__in=[task.name for task in PERIODIC_TASKS.values() if task.queue == queue])


def run_next(account_id: int | None, queue: Queue) -> bool:
    """Run the next periodic task that is due. Return False if there is none."""
    run = claim(due(runs_in(queue).filter(account=account_id)).order_by("due_at"))
    if run:
        _perform(run)
    return run is not None


def poll_next(account_id: int, share: Share) -> bool:
    """Run the next poll in a share's queue. Return False if there is none to run now."""
    poll_run = polls.run_next(account_id, share)
    if poll_run and poll_run.found_trouble:
        soon = after(REVIEW_WITHIN_SECONDS)
        # A pass that is under way may have missed it.
        PeriodicRun.objects.filter(Q(due_at__gt=soon) | ~free(), account=account_id, name=REVIEW).update(due_at=soon)
    return poll_run is not None


def run_after_sync(account: Account) -> list[str]:
    """Run the periodic tasks that follow a sync, now, in their order. Return what failed."""
    plan_periodic_tasks(account)
    problems, pks = [], dict(PeriodicRun.objects.filter(account=account).values_list("name", "pk"))
    for task in PERIODIC_TASKS.values():
        more = task.after_sync
        while more:
            if run := claim_one(PeriodicRun, pks[task.name]):
                more = _perform(run)
                problems += [f"{account.name}, {task.name}: {run.error}"] if run.error else []
            else:
                time.sleep(0.1)
    return problems


def _perform(run: PeriodicRun) -> bool:
    """Run a claimed periodic task. Return True if it has more to do at once."""
    task, more = PERIODIC_TASKS[run.name], False

    def record_failure(error: Exception) -> None:
        logger.exception("The periodic task %s failed.", task.name)
        run.release(due_at=after(min(60, task.every_seconds)), error=clean_text(str(error) or repr(error)))

    with running(run, record_failure, chore=task.name, account_id=run.account_id):
        more = (task.work(run.account) if task.per_account else task.work()) is True
        # Unless it was brought forward meanwhile.
        untouched = When(due_at=run.due_at, then=Value(after(0 if more else task.every_seconds)))
        run.release(due_at=Case(untouched, default="due_at"), error="", succeeded_at=timezone.now())
    return more
