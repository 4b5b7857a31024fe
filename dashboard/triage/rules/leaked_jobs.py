"""The rule about jobs that were left open, and take up the job quota."""

from datetime import datetime, timedelta

from dashboard.accounts.models import Account
from dashboard.base.times import latest_of
from dashboard.base.words import count
from dashboard.mirror.models import Job
from dashboard.triage.context import RuleContext
from dashboard.triage.models import Severity
from dashboard.triage.remedy import Remedy, act_on_each
from dashboard.triage.rule import UNDECIDED, Finding, Verdict
from dashboard.triage.wording import agree, are, roughly

LEAKED_AFTER = timedelta(days=1)


def jobs_leaked(context: RuleContext, account: Account) -> Verdict:
    leaked = leaked_jobs(context)
    if not leaked:
        return UNDECIDED if context.once(_quiet_jobs) else None
    number, quota = len(leaked), next(usage for usage in context.quotas if usage.kind == "jobs")
    of = f"{number:,} of the {quota.limit:,} places in" if quota.limit else "room in"
    with_failures = sum(job.failed_tasks > 0 for job in leaked)
    warning = f" {are(with_failures, 'job', 'has', 'have')} failed tasks, which cannot be rerun afterwards."
    return Finding(
        severity=Severity.NOTICE,
        summary=f"{are(number, 'job', 'has', 'have')} had nothing to do for over a day, yet still "
        f"{agree(number, 'takes', 'take')} up {of} the account's job quota.",
        advice=f"Terminate {agree(number, 'it', 'them')}. Each is checked again with Azure first, and left alone "
        f"if it has received tasks.{warning if with_failures else ''} To stop the leak, set onAllTasksComplete to "
        "terminatejob.",
        since=_last_activity(leaked[0]),
        affected=count(number, "job"),
        impact=number,
        facts=[(job.name, f"Idle for {roughly(context.age(_last_activity(job)))}") for job in leaked[:10]],
        remedies=[retire(leaked)],
    )


def _quiet_jobs(context: RuleContext) -> list[Job]:
    """List the open jobs that have long had nothing to do, the longest quiet first."""
    jobs = [job for job in context.unfinished_jobs if job.state in ("active", "disabled")]
    ages = {job: context.age(_last_activity(job)) for job in jobs if not (job.active_tasks or job.running_tasks)}
    return sorted((job for job, age in ages.items() if age > LEAKED_AFTER), key=ages.__getitem__, reverse=True)


def leaked_jobs(context: RuleContext) -> list[Job]:
    return list(filter(context.tasks_known, context.once(_quiet_jobs)))


def retire(jobs: list[Job]) -> Remedy:
    return act_on_each(f"Terminate {count(len(jobs), 'idle job')}", "job.retire", (job.pk for job in jobs))


def _last_activity(job: Job) -> datetime | None:
    return latest_of((job.last_task_change, job.state_transition_time, job.creation_time))
