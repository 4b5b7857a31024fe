"""The one answer to when a job will finish: its estimate, unless an incident or its waiting reason rules that out."""

from collections import defaultdict
from collections.abc import Sequence

from django.core.cache import cache
from django.utils import timezone

from dashboard.accounts.models import Account
from dashboard.analytics.estimate import CACHE_SECONDS, Estimate, basis_of, estimate_finish
from dashboard.analytics.forecast import Unknown
from dashboard.mirror.models import Job, Pool
from dashboard.triage.models import Severity
from dashboard.triage.waiting.answer import ORDINARY, PASSING, why_waiting

# The warnings about a job that leave it able to finish. Any other means that it will not, or that nobody can say when.
_SLOWING = ("tasks-failing", "job-preparation-failed", "job-waiting")
# Reasons for which some tasks will never start, however well the others are doing.
_FOR_GOOD = ("blocked", "too-large")


def finish_of(job: Job, *, stopped: bool) -> Estimate | None:
    return finishes_of(job.account, [job], stopped=stopped).get(job.pk)


def finishes_of(account: Account, jobs: Sequence[Job], *, stopped: bool) -> dict[int, Estimate]:
    """Say when each job that has something left to run will finish. `stopped`: no worker is reading Azure."""
    jobs = [job for job in jobs if job.queued_tasks or (job.running_tasks and not job.finished)]
    if not jobs:
        return {}
    used = account.pools.living().filter(key__in={job.pool_key for job in jobs})
    pools = {pool.key: pool for pool in used.defer("properties", "encrypted_properties")}
    incidents = account.incidents.filter(resolved_at=None).exclude(severity=Severity.NOTICE)
    severities: dict[str, dict[str, str]] = defaultdict(dict)
    for subject, rule, severity in incidents.values_list("subject", "rule", "severity"):
        severities[subject.lower()][rule] = severity
    finishes = {}
    for job in jobs:
        pool = pools.get(job.pool_key)
        estimate = estimate_finish(job, pool, stopped=stopped)
        assert estimate
        if estimate.unknown not in (Unknown.STALE, Unknown.PAUSED):
            of_pool = severities[pool.subject.lower()] if pool else {}
            if why := _from_incidents(severities[job.subject.lower()], of_pool) or _from_waiting(job, pool):
                estimate = estimate.without_times(why)
        finishes[job.pk] = estimate
    return finishes


def _from_incidents(of_job: dict[str, str], of_pool: dict[str, str]) -> Unknown | None:
    """Judge by the severities of the open incidents, by rule."""
    rules = of_job.keys() - _SLOWING
    if rules - {"tasks-stuck"} or Severity.CRITICAL in (*of_job.values(), *of_pool.values()):
        return Unknown.HELD_UP
    return Unknown.STUCK if rules else None


def _from_waiting(job: Job, pool: Pool | None) -> Unknown | None:
    """Judge by why the job waits, which is known at once where an incident waits to be sure."""

    def judge() -> Unknown | None:
        answer = why_waiting(job)
        if answer is None:
            return None
        if any(check.reason in _FOR_GOOD for check in answer.checks):
            return Unknown.HELD_UP
        if answer.cause is None or answer.reason in ORDINARY:
            return None
        return Unknown.NO_NODES if answer.reason in (*PASSING, "empty") else Unknown.HELD_UP

    read_at = poll.synced_at if (poll := getattr(job, "poll", None)) else None
    key = f"waiting-{basis_of(job, pool)}-{(read_at or timezone.now()).timestamp() // CACHE_SECONDS}"
    why: Unknown | None = cache.get_or_set(key, judge, CACHE_SECONDS)
    return why
