"""The rule about a job whose tasks fail."""

from collections import Counter
from datetime import datetime

import msgspec
from django.db.models import Count, Min, Q
from django.db.models.functions import Coalesce
from django.utils.text import capfirst

from dashboard.base.words import count
from dashboard.mirror.models import Job
from dashboard.triage.bad_nodes.jobs import nodes_to_blame
from dashboard.triage.context import AFTERMATH, STILL_NEWS, RuleContext
from dashboard.triage.exit_codes import wrote_output
from dashboard.triage.models import FailureGroup, Severity
from dashboard.triage.remedy import Remedy, link_to
from dashboard.triage.rule import UNDECIDED, Finding, Verdict
from dashboard.triage.wording import share

MIN_FAILURES = 5
# Of a job's latest outcomes, the failed share that opens an incident, and the share below which it resolves.
JOB_OUTCOMES, FAILING_TO_OPEN, FAILING_TO_STAY = 200, 0.2, 0.1


class Outcomes(msgspec.Struct):
    finished: int
    failed: int
    last_failure: datetime | None
    # The nodes with the most failures.
    by_node: dict[str, int]


def latest_outcomes(job: Job) -> Outcomes:
    # Some clients delete a task the moment it succeeds, so one that vanished while running did not fail.
    ended = job.tasks.filter(Q(result__in=("success", "failure")) | Q(gone_at__isnull=False, node_name__isnull=False))
    latest = ended.filter(state_transition_time__isnull=False).order_by("-state_transition_time")[:JOB_OUTCOMES]
    rows = list(latest.values_list("pk", "result", "node_name"))
    failed = [(pk, node) for pk, result, node in rows if result == "failure"]
    last = job.tasks.filter(pk=failed[0][0]).values_list("state_transition_time", flat=True).first() if failed else None
    return Outcomes(len(rows), len(failed), last, dict(Counter(node for _, node in failed if node)))


def tasks_failing(context: RuleContext, job: Job) -> Verdict:
    # Terminating a job fails its running tasks. One that ran to its end is judged, for a while.
    ran_out = job.state == "completed" and job.terminate_reason.lower() == "alltaskscomplete"
    if job.failed_tasks < MIN_FAILURES or (job.finished and not ran_out):
        return UNDECIDED if job.state == "terminating" else None
    is_open = ("tasks-failing", job.subject) in context.incidents
    # Only a new failure can open the incident, while any outcome can resolve it.
    seen = context.ask(latest_outcomes, job, unless=None if is_open else [job.failed_tasks, context.period(job)])
    least = FAILING_TO_STAY if is_open else FAILING_TO_OPEN
    if not seen or seen.failed < max(MIN_FAILURES, least * seen.finished):
        return None
    age, at_work = context.age(seen.last_failure), job.running_tasks or job.queued_tasks
    blamed = nodes_to_blame(context, job, seen.by_node, seen.failed, seen.finished)
    if blamed is UNDECIDED:
        return UNDECIDED
    # Failures that a node caused are over once that node's incident is.
    if age > AFTERMATH or (blamed and context.open_keys.isdisjoint(blamed)):
        return None
    groups = list(job.failure_groups.filter(count__gt=0).order_by("-count", "pk"))
    if 2 * sum(group.count for group in groups) < job.failed_tasks:
        groups = _provisional_groups(job)
    if not groups:
        return UNDECIDED
    largest, total = groups[0], sum(group.count for group in groups)
    which = share(seen.failed, seen.finished, "task").replace("the ", "the last ").replace("all ", "all of the last ")
    ways = f", in {len(groups)} ways" * (len(groups) > 1)
    percent = f" ({seen.failed / seen.finished:.0%})" * (seen.failed < seen.finished)
    leading = "most often " if len({(group.failure_code, group.exit_code) for group in groups}) > 1 else ""
    severity = Severity.CRITICAL if at_work and seen.failed >= 0.9 * seen.finished else Severity.WARNING
    rerun = Remedy(f"Rerun these {largest.count:,}", "task.rerun", url=largest.get_rerun_url())
    return Finding(
        severity=severity if age < STILL_NEWS else Severity.NOTICE,
        summary=f"{capfirst(which)} of job {job.name} failed{percent}{ways}: {leading}{largest.cause.words}.",
        advice=largest.cause.advice
        + (" The job has ended, so its tasks can only be run again in a new job." * ran_out),
        since=min(group.first_at for group in groups),
        affected=count(total, "failed task"),
        impact=total,
        facts=[(count(group.count, "task"), capfirst(group.cause.words)) for group in groups[:8]],
        evidence=[group.sample_id for group in groups[:3] if group.sample_id],
        remedies=[
            link_to("See the causes", job.get_page_url("failures")),
            *([rerun] if len(groups) == 1 and largest.pk and not ran_out else []),
        ],
        causes=blamed,
        signature=_signature(job, largest),
    )


def _signature(job: Job, group: FailureGroup) -> tuple[object, ...] | None:
    """Return what failures must share to fold, or None while their output is still to be read.

    An exit code alone says too little: it takes the same error line too, or an error of Azure's on one pool.
    """
    if not wrote_output(group.failure_code, group.exit_code):
        return group.failure_code, job.pool_key, group.pattern
    if not group.line and (group.readable or not group.pk):
        return None
    return (group.failure_code, group.exit_code, group.pattern) if group.line and not group.line_is_guess else ()


def _provisional_groups(job: Job) -> list[FailureGroup]:
    """Group the job's failures by their codes alone, unsaved. Reading their output must not hold up the alert."""
    kinds = job.tasks.living().filter(result="failure").values("failure_code", "exit_code")
    counted = kinds.annotate(count=Count("pk"), first_at=Min(Coalesce("end_time", "changed_at")))
    return [FailureGroup(job=job, **kind) for kind in counted.order_by("-count", "failure_code", "exit_code")]
