"""The periodic task that groups failures and stores their evidence."""

from dashboard.accounts.connect import CALL_FAILURES
from dashboard.accounts.models import Account
from dashboard.base.isolation import run_each
from dashboard.triage.evidence import TIME_LIMIT_SECONDS, Collector, ReadLimitReached
from dashboard.triage.failures.sample import read_samples
from dashboard.triage.failures.track import jobs_to_track, track
from dashboard.triage.start_tasks import collect_start_tasks


def group_failures(account: Account) -> bool:
    """Group the account's failed tasks, from the mirror alone. Return True if there is more to do."""
    return run_each(lambda pair: track(*pair), jobs_to_track(account), seconds=TIME_LIMIT_SECONDS)


def collect(account: Account) -> bool:
    """Group failures and read their error output. Return True if there is more to do at once.

    Only this writes an account's failures, so its lease covers them.
    """
    try:
        more = group_failures(account)
    finally:
        # A job that cannot be grouped must not cost the others their evidence.
        more_to_read = not account.paused and _read_evidence(Collector(account))
    return more or more_to_read


def _read_evidence(collector: Collector) -> bool:
    try:
        collect_start_tasks(collector)
        if collector.allowance > 0:
            read_samples(collector)
    except ReadLimitReached as limit:
        return limit.more
    except CALL_FAILURES:
        # What is unread stays so until the next run, and `sync-failing` reports an account that does not answer.
        pass
    return False
