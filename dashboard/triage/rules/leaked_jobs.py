"""The rule about jobs that were left open, and take up the job quota."""

from functools import partial

from dashboard.accounts.models import Account
from dashboard.base.words import count
from dashboard.mirror.engines import Engine, engine_of
from dashboard.mirror.idle_jobs import LEFT_AFTER, IdleJobs, last_activity, longest_pause
from dashboard.mirror.models import Job
from dashboard.triage.context import RuleContext
from dashboard.triage.models import Severity
from dashboard.triage.remedy import Remedy, act_on_each
from dashboard.triage.rule import UNDECIDED, Finding, Verdict
from dashboard.triage.wording import agree, are, roughly

MAX_NAMED = 10


def jobs_leaked(context: RuleContext, account: Account) -> Verdict:
    leaked, judged = leaked_jobs(context), context.once(_judged)
    if not leaked:
        return UNDECIDED if len(judged) < len(context.once(_quiet_jobs)) else None
    number, quota = len(leaked), next(usage for usage in context.quotas if usage.kind == "jobs")
    of = f"{number:,} of the {quota.limit:,} places in" if quota.limit else "room in"
    with_failures = sum(job.listed_failed_tasks > 0 for job in leaked)
    warning = f" {are(with_failures, 'job', 'has', 'have')} failed tasks, which cannot be rerun afterwards."
    return Finding(
        severity=Severity.NOTICE,
        summary=f"{are(number, 'job', 'has', 'have')} had nothing to do for over a day, yet still "
        f"{agree(number, 'takes', 'take')} up {of} the account's job quota.",
        advice=f"Terminate {agree(number, 'it', 'them')}. Each is checked again with Azure first, and left alone "
        f"if it is in use.{warning if with_failures else ''} {_prevention(leaked)}",
        since=last_activity(leaked[0]),
        affected=count(number, "job"),
        impact=number,
        facts=[
            *((job.name, f"Idle for {roughly(context.age(last_activity(job)))}") for job in leaked[:MAX_NAMED]),
            *[(job.name, f"Left out, because {why}") for job, why in judged.items() if why][:MAX_NAMED],
        ],
        remedies=[retire(leaked)],
    )


def _prevention(leaked: list[Job]) -> str:
    engines = set(map(engine_of, leaked))
    if Engine.NEXTFLOW in engines:
        return "Nextflow leaves its jobs open when a run is killed. A resumed run makes new ones."
    if engines == {None} and all(job.listed_tasks for job in leaked):
        return "To stop the leak, have the client set onAllTasksComplete to terminatejob after adding its last task."
    return "To stop the leak, have the client terminate each job that it has finished with."


def _quiet_jobs(context: RuleContext) -> list[Job]:
    """List the open jobs that have long had nothing to do, the longest quiet first."""
    jobs = [job for job in context.unfinished_jobs if job.state in ("active", "disabled")]
    idle = (job for job in jobs if not (job.active_tasks or job.running_tasks))
    return sorted((job for job in idle if context.age(last_activity(job)) > LEFT_AFTER), key=last_activity)


def idle_jobs(context: RuleContext) -> IdleJobs:
    return IdleJobs(context.unfinished_jobs, context.pools, context.now, pause_of=partial(context.ask, longest_pause))


def _judged(context: RuleContext) -> dict[Job, str]:
    """Say why each quiet job should stay open, or "". A job is left out while that cannot be told."""
    steps = (job for job in context.unfinished_jobs if engine_of(job) is Engine.NEXTFLOW)
    runs_known = all(map(context.tasks_known, steps))

    def known(job: Job) -> bool:
        pool = context.pools.get(job.pool_key)
        alone = runs_known or engine_of(job) is not Engine.NEXTFLOW
        return alone and context.tasks_known(job) and (pool is None or context.nodes_known(pool))

    return {job: context.once(idle_jobs).why_kept(job) for job in context.once(_quiet_jobs) if known(job)}


def leaked_jobs(context: RuleContext) -> list[Job]:
    return [job for job, why_kept in context.once(_judged).items() if not why_kept]


def retire(jobs: list[Job]) -> Remedy:
    return act_on_each(f"Terminate {count(len(jobs), 'idle job')}", "job.retire", (job.pk for job in jobs))
