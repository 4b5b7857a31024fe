"""Follows a fault from one job to the next, so that short jobs which have it in turn are one incident."""

from collections.abc import Sequence
from datetime import datetime, timedelta

import msgspec
from django.db.models import Q
from django.utils import timezone

from dashboard.base.batches import batched
from dashboard.base.crypto import fingerprint
from dashboard.mirror.models import Job
from dashboard.triage.context import Key, RuleContext
from dashboard.triage.models import Incident, Severity, last_id

# A job that ends has not shown its fault to be gone. The next job gets this long to show it again.
NEXT_JOB_WAIT = timedelta(minutes=15)
# A schedule's next run is waited for too, if it is due this soon.
NEXT_RUN_WAIT = timedelta(hours=2)
_CURED_BY_ENDING = ("job-stuck-terminating",)


def fault_digest(context: RuleContext, rule: str, fault: object) -> str:
    """Name a finding's `shared_fault` or `signature`. A fold's key begins with this."""
    # Keyed, because a signature can hold a command line.
    return f"{fingerprint(msgspec.json.encode((context.account.pk, rule, fault))) % 2**64:016x}"


def digest_in(fold: str) -> str:
    return fold.partition("-")[0]


def comes_and_goes(context: RuleContext, subject: str) -> bool:
    """Tell whether the subject is a job, or a pool that a job made for itself."""
    return subject.startswith("jobs/") or last_id(subject).lower() in context.once(_auto_pools)


def awaited(context: RuleContext) -> dict[str, Incident]:
    """Return, by digest, the resolved incidents that reopen if another job shows their fault."""
    now = timezone.now()
    lately = context.account.incidents.filter(resolved_at__gt=now - NEXT_RUN_WAIT - NEXT_JOB_WAIT)
    return {digest_in(each.fold): each for each in lately.filter(held_until__gt=now).order_by("pk")}


def silences(context: RuleContext) -> dict[Key | str, datetime | None]:
    """Return when each silence ends, by rule and subject and by digest. It outlasts a fault that comes and goes."""
    found: dict[Key | str, datetime | None] = {}
    silenced = context.account.incidents.filter(silenced_until__gt=timezone.now())
    for each in silenced.only("account", "rule", "subject", "fold", "caused_by", "silenced_until", "resolved_at"):
        found[each.rule, each.subject] = each.silenced_until
        if each.leads and each.resolved_at:
            found[digest_in(each.fold)] = each.silenced_until
    return found


def known_faults(context: RuleContext, rule: str) -> set[str]:
    """Return the digests of the rule's faults that a new finding would continue."""
    now = timezone.now()
    awaiting = Q(resolved_at__gt=now - NEXT_RUN_WAIT - NEXT_JOB_WAIT, held_until__gt=now)
    heads = context.account.incidents.filter(rule=rule, caused_by=None).exclude(fold="")
    rows = heads.filter(Q(resolved_at=None) | awaiting | Q(silenced_until__gt=now))
    return set(map(digest_in, rows.values_list("fold", flat=True)))


def waits_for_next_job(context: RuleContext, ended: Sequence[Incident]) -> dict[Incident, datetime]:
    """Find the faults that ended only because their last job did, and until when the next job is waited for."""
    heads = [
        each for each in ended if each.leads and each.severity != Severity.NOTICE and each.rule not in _CURED_BY_ENDING
    ]
    jobs = _last_jobs(context, heads)
    waits = {each: _wait_after(context, jobs[key]) for each in heads if (key := _place(each)) in jobs}
    return {each: until - context.skew for each, until in waits.items() if until and until > context.now}


def _place(incident: Incident) -> tuple[str, str]:
    return incident.subject_kind, incident.subject_name.lower()


def _last_jobs(context: RuleContext, incidents: Sequence[Incident]) -> dict[tuple[str, str], Job]:
    """Find the job that each incident is about, or that made its pool."""
    found: dict[tuple[str, str], Job] = {}
    for kind, column in (("job", "key"), ("pool", "pool_key")):
        for keys in batched([key for of, key in map(_place, incidents) if of == kind], 500):
            jobs = context.account.jobs.filter(**{f"{column}__in": keys}).defer("encrypted_properties")
            if kind == "pool":
                jobs = jobs.filter(properties__poolInfo__has_key="autoPoolSpecification")
            found |= {(kind, getattr(job, column)): job for job in jobs.order_by("creation_time")}
    return found


def _wait_after(context: RuleContext, job: Job) -> datetime | None:
    succeeded = job.terminate_reason.lower() == "alltaskscomplete" and not job.failed_tasks
    if not job.finished or succeeded:
        return None
    ended = job.gone_at + context.skew if job.gone_at else job.state_transition_time or context.now
    next_run = context.once(_next_runs).get(job.key.rpartition(":")[0]) if ":" in job.key else None
    return max(ended, next_run or ended) + NEXT_JOB_WAIT


def _next_runs(context: RuleContext) -> dict[str, datetime | None]:
    soon = context.account.schedules.living().filter(next_run_time__lt=context.now + NEXT_RUN_WAIT)
    return dict(soon.values_list("key", "next_run_time"))


def _auto_pools(context: RuleContext) -> set[str]:
    return {job.pool_key for job in context.jobs if "autoPoolSpecification" in job.properties.get("poolInfo", {})}
