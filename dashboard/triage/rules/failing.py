"""The rule about a job whose tasks fail."""

from copy import copy
from datetime import datetime

from django.db.models import Count, Min
from django.db.models.functions import Coalesce
from django.utils.text import capfirst

from dashboard.base.words import count
from dashboard.mirror.engines import Engine, engine_of
from dashboard.mirror.models import Job, Pool
from dashboard.mirror.tally.books import FAILURE, SUCCESS
from dashboard.mirror.tally.habits import deletes, listed, may_delete
from dashboard.mirror.tally.ledger import Ledger
from dashboard.triage.bad_nodes.jobs import nodes_to_blame
from dashboard.triage.context import AFTERMATH, STILL_NEWS, RuleContext
from dashboard.triage.exit_codes import wrote_output
from dashboard.triage.failures.outcomes import History, Outcomes, history
from dashboard.triage.failures.rerun import rerunnable, why_not_rerun
from dashboard.triage.models import FailureGroup, Severity
from dashboard.triage.remedy import Remedy, link_to
from dashboard.triage.rule import UNDECIDED, Finding, Undecided, Verdict
from dashboard.triage.wording import share

RULE = "tasks-failing"
MIN_FAILURES = 5
# Of a job's latest outcomes, the failed share that opens an incident, and the share below which it resolves.
FAILING_TO_OPEN, FAILING_TO_STAY = 0.2, 0.1
NEARLY_ALL = 0.9
# Once this many ends have been watched, the nodes' totals from before no longer count.
ENOUGH_WATCHED = 50


def tasks_failing(context: RuleContext, job: Job) -> Verdict:
    any_counts = job.finished or engine_of(job) is Engine.DATA_FACTORY
    if job.failed_tasks < (1 if any_counts else MIN_FAILURES):
        return UNDECIDED if job.state == "terminating" else None
    seen = _failing_outcomes(context, job)
    if not isinstance(seen, Outcomes):
        return seen
    age = context.age(seen.last_failure)
    blamed = nodes_to_blame(context, job, seen.by_node, seen.failed, seen.finished)
    if blamed is UNDECIDED:
        return UNDECIDED
    # Failures that a node caused are over once that node's incident is.
    if (job.gone_at and age > STILL_NEWS) or (blamed and context.open_keys.isdisjoint(blamed)):
        return None
    groups = _groups_since(job, context.now - AFTERMATH, seen)
    if not (groups or seen.inferred):
        return UNDECIDED
    total = max(seen.failed, sum(group.count for group in groups))
    stopped = (job.running_tasks or job.queued_tasks) and not job.finished and seen.failed >= MIN_FAILURES
    severity = Severity.CRITICAL if stopped and seen.failed >= NEARLY_ALL * seen.finished else Severity.WARNING
    advice = groups[0].cause.advice if groups else "Look for their output in the client that submitted them."
    starts = [*(group.first_at for group in groups), seen.first_failure or context.now]
    return Finding(
        severity=severity if age < STILL_NEWS else Severity.NOTICE,
        summary=_summary(job, seen, groups),
        advice=" ".join(filter(None, (advice, why_not_rerun(job)))),
        since=max(min(starts), context.now - AFTERMATH),
        affected=count(total, "failed task"),
        impact=total,
        facts=[*((count(group.count, "task"), capfirst(group.cause.words)) for group in groups[:8]), *_caveats(seen)],
        evidence=[group.sample_id for group in groups[:3] if group.sample_id],
        remedies=_remedies(job, groups),
        causes=blamed,
        signature=_signature(job, groups[0]) if groups else (),
    )


def _failing_outcomes(context: RuleContext, job: Job) -> Outcomes | Undecided | None:
    """Return the outcomes that show the job to be failing, None if they show that it is not, or else UNDECIDED."""
    is_open, after = (RULE, job.subject) in context.incidents, context.now - AFTERMATH
    # Only a new failure can open the incident, while any outcome can resolve it.
    basis = [job.failed_tasks, context.period(job), job.finished]
    if is_open or may_delete(job, SUCCESS):
        basis += [job.succeeded_tasks, job.unknown_tasks, job.running_tasks]
    verdict = _judge(job, context.ask(history, job, after, unless=basis) or History(Outcomes()), is_open)
    if isinstance(verdict, Outcomes) and (until := _counted_until(context, job)):
        counted = context.ask(history_until, job, after, until, unless=[*basis, until]) or History(Outcomes())
        verdict = _judge(job, counted, is_open)
        return verdict or (None if counted.latest.finished >= ENOUGH_WATCHED else UNDECIDED)
    return verdict


def history_until(job: Job, after: datetime, until: datetime) -> History:
    """Ask for the history under another name, since a job keeps one answer for each."""
    return history(job, after, until)


def _counted_until(context: RuleContext, job: Job) -> datetime | None:
    """Return the time after which the job's successes may be missing, while its kept failures already show."""
    pool = context.pools.get(job.pool_key)
    if pool is None or job.gone_at or engine_of(job) is Engine.DATA_FACTORY or not may_delete(job, SUCCESS):
        return None
    # Where other jobs keep their successes, the nodes are always ahead, and this job's alert must not wait for that.
    if not deletes(job, SUCCESS) and any(
        other.running_tasks and listed(other, SUCCESS) for other in context.jobs_on(pool)
    ):
        return None
    return context.once(_uncounted_since, pool)


def _uncounted_since(context: RuleContext, pool: Pool) -> datetime | None:
    unlisted = (
        pool.current_nodes
        and not pool.node_states
        and pool.account.polls.filter(pool=pool, synced_at=None, error="").exists()
    )
    return context.now - AFTERMATH if unlisted else Ledger(pool).uncounted_since()


def _judge(job: Job, past: History, is_open: bool) -> Outcomes | Undecided | None:
    verdict = _judge_outcomes(job, past.latest, is_open)
    if past.whole and not isinstance(verdict, Outcomes) and past.latest.finished < ENOUGH_WATCHED:
        return _judge_outcomes(job, past.whole, is_open)
    # A job that has ended is judged whole.
    return _judge_outcomes(job, past.whole, is_open) if past.whole and job.finished else verdict


def _judge_outcomes(job: Job, seen: Outcomes, is_open: bool) -> Outcomes | Undecided | None:
    """Open an incident only on what is sure, and resolve one only on what is sure."""
    # Where failures are kept, a task that vanished did not fail. Where all are deleted, those seen are a fair sample.
    vanished_passed = 0 if deletes(job, FAILURE) else seen.unknown
    sure = seen.failed - seen.doubtful
    if _too_many(job, seen, sure, seen.succeeded + seen.maybe_succeeded + vanished_passed, is_open):
        return seen
    passed = seen.succeeded + (vanished_passed if listed(job, FAILURE) else 0)
    unclear = seen.unknown > passed or _too_many(job, seen, seen.failed, passed, is_open)
    return UNDECIDED if unclear or job.state == "terminating" else None


def _too_many(job: Job, seen: Outcomes, failed: int, passed: int, is_open: bool) -> bool:
    own = failed - seen.interrupted
    if engine_of(job) is Engine.DATA_FACTORY:
        # Each task is a different piece of work, so one's success does not make up for another's failure.
        return own > 0
    # Terminating or deleting a job fails its running tasks, and one that was stopped needs reporting only if hopeless.
    if job.finished and own > seen.interrupted + job.running_tasks and own >= NEARLY_ALL * (own + passed):
        return True
    if job.finished and (job.gone_at or job.terminate_reason.lower() != "alltaskscomplete"):
        return False
    # When Nextflow gives up a run, it terminates the tasks of every step and then lets their jobs end.
    if engine_of(job) is Engine.NEXTFLOW and (job.finished or job.ends_with_its_tasks):
        failed = own
    return failed >= max(MIN_FAILURES, (FAILING_TO_STAY if is_open else FAILING_TO_OPEN) * (failed + passed))


def _summary(job: Job, seen: Outcomes, groups: list[FailureGroup]) -> str:
    failed, finished = seen.failed, seen.finished
    which = share(failed, finished, "task")
    if finished < job.succeeded_tasks + job.failed_tasks or not job.finished:
        which = (
            "the last task"
            if finished == 1
            else f"{'all' if failed == finished else f'{failed:,}'} of the last {finished:,} tasks"
        )
    percent = f" ({failed / finished:.0%})" * (MIN_FAILURES <= failed < finished)
    inferred = ", going by the nodes' counts" * bool(seen.inferred)
    ways = f", in {len(groups)} ways" * (len(groups) > 1)
    leading = "most often " * (len({(group.failure_code, group.exit_code) for group in groups}) > 1)
    cause = f"{leading}{groups[0].cause.words}" if groups else "they were deleted before the cause was seen"
    return f"{capfirst(which)} of job {job.name} failed{percent}{inferred}{ways}: {cause}."


def _caveats(seen: Outcomes) -> list[tuple[str, str]]:
    inferred = f"The results of {count(seen.inferred, 'task')}, deleted before they were read"
    unknown = f"How {count(seen.unknown, 'other deleted task')} ended"
    return [("Inferred", inferred)] * bool(seen.inferred) + [("Not known", unknown)] * bool(seen.unknown)


def _remedies(job: Job, groups: list[FailureGroup]) -> list[Remedy]:
    if not groups:
        return []
    remedies, only = [link_to("See the causes", job.get_page_url("failures"))], groups[0]
    # A group is rerun whole, so it must hold no older failures.
    if len(groups) == 1 and only.pk and not why_not_rerun(job) and (tasks := rerunnable(job, only)):
        label = f"Rerun these {tasks:,}" if tasks > 1 else "Rerun it"
        remedies.append(Remedy(label, "task.rerun", url=only.get_rerun_url()))
    return remedies


def _signature(job: Job, group: FailureGroup) -> tuple[object, ...] | None:
    """Return what failures must share to fold, or None while their output is still to be read.

    An exit code alone says too little: it takes the same error line too, or an error of Azure's on one pool.
    """
    if not wrote_output(group.failure_code, group.exit_code):
        return group.failure_code, job.pool_key, group.pattern
    if not group.line and (group.readable or not group.pk):
        return None
    return (group.failure_code, group.exit_code, group.pattern) if group.line and not group.line_is_guess else ()


def _groups_since(job: Job, after: datetime, seen: Outcomes) -> list[FailureGroup]:
    """List the groups of the failures since then, the largest first. One that is cut short is an unsaved copy."""
    groups = []
    for group in job.failure_groups.filter(count__gt=0, last_at__gt=after).order_by("pk"):
        if group.first_at <= after:
            recent = group.failures.filter(failed_at__gt=after).aggregate(tasks=Count("pk"), first=Min("failed_at"))
            group = copy(group)
            group.pk, group.count, group.first_at = None, recent["tasks"], recent["first"] or group.last_at
        groups.append(group)
    if 2 * sum(group.count for group in groups) < seen.failed - seen.inferred or not groups:
        groups = _provisional_groups(job, after)
    return sorted(groups, key=lambda group: -group.count)


def _provisional_groups(job: Job, after: datetime) -> list[FailureGroup]:
    """Group the job's failures by their codes alone, unsaved. Reading their output must not hold up the alert."""
    kinds = job.tasks.filter(result="failure", state_transition_time__gt=after).values("failure_code", "exit_code")
    counted = kinds.annotate(count=Count("pk"), first_at=Min(Coalesce("end_time", "changed_at")))
    return [FailureGroup(job=job, **kind) for kind in counted.order_by("failure_code", "exit_code")]
