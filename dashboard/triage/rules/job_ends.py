"""Rules about jobs that ended before they began or will not end, and schedules that are late with the next."""

from datetime import timedelta

from dashboard.base.words import count
from dashboard.mirror.models import Job, Schedule
from dashboard.mirror.problems import problem
from dashboard.triage.context import STILL_NEWS, RuleContext
from dashboard.triage.models import Severity
from dashboard.triage.remedy import Remedy, act, link_to
from dashboard.triage.rule import Finding, Verdict
from dashboard.triage.rules.common import error_facts, quota_fact
from dashboard.triage.rules.leaked_jobs import idle_jobs
from dashboard.triage.wording import clause, roughly, short, some

MAX_ENDING = timedelta(minutes=30)
MAX_LATENESS = timedelta(minutes=10)


def scheduling_failed(context: RuleContext, job: Job) -> Verdict:
    if not job.scheduling_error or job.state == "deleting":
        return None
    error, since = problem(job.scheduling_error), job.end_time or job.state_transition_time
    quota = "quota" in error.code.lower()
    pools = link_to("See the pools", context.account.get_page_url("pools", {"ordering": "running_tasks"}))
    delete = act("Delete the job", "job.delete", job)
    return Finding(
        severity=Severity.CRITICAL if context.age(since) < STILL_NEWS else Severity.NOTICE,
        summary=f"Azure ended job {job.name} before it could run, because {clause(error.meaning)}.",
        advice=f"{error.remedy or 'Correct that, then submit it again.'} Deleting this job clears the incident.",
        since=since,
        affected=f"{count(job.active_tasks, 'task')} never ran" if job.active_tasks else "",
        impact=job.active_tasks,
        facts=[
            *(quota_fact(usage) for usage in context.quotas if quota and usage.kind == "pools"),
            *error_facts(error),
        ],
        remedies=[pools, delete] if quota else [delete],
        shared_fault=f"scheduling {error.code}",
    )


def stuck_terminating(context: RuleContext, job: Job) -> Verdict:
    age = context.age(job.state_transition_time)
    if job.state not in ("terminating", "deleting") or age < MAX_ENDING:
        return None
    releasing = context.side_tasks[job.pk].releasing if job.pk in context.side_tasks else []
    if releasing:
        why = f"its release task is still running on {count(len(releasing), 'node')}"
    elif "jobReleaseTask" in job.properties:
        why = "it is probably waiting to run its release task on a node that does not answer"
    else:
        why = "it is probably waiting for a node that does not answer"
    verb = "terminate" if job.state == "terminating" else "delete"
    return Finding(
        severity=Severity.WARNING,
        summary=f"Job {job.name} has been {job.state} for {roughly(age)}: {why}.",
        advice="Forcing it skips the wait for its nodes, so what a release task would clean up stays on them. "
        "Until it ends, the job counts against the job quota.",
        diagnosis=job.state,
        since=job.state_transition_time,
        facts=[("Release task running on", some([short(node) for node in releasing]))] if releasing else [],
        remedies=[act(f"Force it to {verb}", f"job.{verb}", job, force="true")],
        signature=(job.pool_key,),
    )


def schedule_missed(context: RuleContext, schedule: Schedule) -> Verdict:
    late = context.age(schedule.next_run_time)
    if schedule.state != "active" or late < MAX_LATENESS or context.age(schedule.state_transition_time) < MAX_LATENESS:
        return None
    key = schedule.recent_job_name.lower()
    job = next((job for job in context.jobs if job.key == key and job.state != "completed"), None)
    why, advice, remedies = _obstacle(context, job)
    return Finding(
        severity=Severity.WARNING,
        summary=f"Schedule {schedule.name} is {roughly(late)} late for its next run{why}.",
        advice=advice,
        since=schedule.next_run_time,
        remedies=remedies,
        facts=[("Last job", schedule.recent_job_name)] if key else [],
        # With no job in their way, it is the account that holds them up.
        signature=() if job else ("no obstacle",),
        causes=sorted(
            found for found in context.open_keys if job and found[1] == job.subject and found[0] != "tasks-failing"
        ),
    )


def _obstacle(context: RuleContext, job: Job | None) -> tuple[str, str, list[Remedy]]:
    if job is None:
        advice = "Check whether the account's quota of active jobs is used up. If not, disable and enable the schedule."
        return ", though no earlier job is in its way", advice, []
    last, rule = f" because its last job, {job.name},", "A schedule has only one job at a time."
    left, see = job.queued_tasks + job.running_tasks, link_to("See that job", job.get_absolute_url())
    if job.state in ("active", "disabled") and not left:
        why = f"{last} has nothing left to do but is still {job.state}"
        if not context.tasks_known(job) or context.once(idle_jobs).why_kept(job):
            return why, f"It was in use a moment ago, so it may get more tasks. {rule}", [see]
        # Without a manager task a new job is empty, and terminatejob would end it before its tasks came.
        cure = (
            "Set onAllTasksComplete to terminatejob in the schedule, so that each ends by itself."
            if "jobManagerTask" in job.properties
            else "Have whatever adds the tasks end each job once they are done."
        )
        return why, f"Terminate that job. {rule} {cure}", [act("Terminate that job", "job.retire", job)]
    state = f"still has {count(left, 'task')} to finish" if job.state == "active" else f"is {job.state}"
    return f"{last} {state}", f"The run starts when that job ends. {rule}", [see]
