"""The rule about a job that has work and is doing none of it."""

from datetime import datetime, timedelta

from django.db.models import F, Q
from django.utils.text import capfirst

from dashboard.base.times import earliest_of, latest_of
from dashboard.base.words import count
from dashboard.mirror.engines import Engine, engine_of
from dashboard.mirror.models import USABLE_NODE_STATES, Job, Pool
from dashboard.triage.context import RuleContext
from dashboard.triage.faults import fault_digest, known_faults
from dashboard.triage.models import Severity
from dashboard.triage.pool_faults import evaluation_interval, shortfall
from dashboard.triage.remedy import Remedy, act, act_on_all, link_to
from dashboard.triage.rule import UNDECIDED, Finding, Verdict
from dashboard.triage.rules.common import edit_formula, grow
from dashboard.triage.waiting.answer import ORDINARY, PASSING, WaitingReason, why_waiting
from dashboard.triage.waiting.checks import TIME_TO_TAKE_A_SLOT
from dashboard.triage.waiting.dependencies import TIME_TO_ADD_PARENTS, dependencies_of

PATIENCE = timedelta(minutes=15)
# Waiting behind other jobs is what a queue is for, and nodes can take a while to start.
PATIENCE_IN_A_QUEUE, PATIENCE_WITH_NEW_NODES = timedelta(hours=1), timedelta(minutes=30)

# Reasons that are the job's own. Any other is its pool's, and shared with the jobs beside it.
_OWN = ("disabled", "enabling", "too-large", "blocked", "dependencies", "preparation")
_ADVICE = {
    "disabled": "If it was not meant to stay disabled, enable it.",
    "empty": "Give the pool nodes.",
    "drained": "Let the nodes take tasks again, or replace them.",
    "deallocated": "Start the nodes again.",
    "busy": "It will start when slots come free. To start it sooner, raise its priority or grow the pool.",
    "starting": "Nodes should not take this long. Open one and read its start task's output.",
    "dependencies": "None of the tasks they wait for is running either, so look for a cycle among the dependencies.",
    "too-large": "Some tasks do not fit the pool as it is.",
    "blocked": "Rerun or add the tasks that they depend on.",
    "unknown": "Look for a container that the pool cannot run. Disabling the job and enabling it again makes Batch "
    "look at it afresh.",
}


def idle_since(job: Job, slots_per_node: int) -> datetime | None:
    """Find since when a task has been queued while none ran. Those too large for a node count only if all are."""
    queued = job.tasks.living().filter(state="active").order_by("key")
    times = queued.values_list("state_transition_time", flat=True)
    since = earliest_of(times.filter(required_slots__lte=slots_per_node)[:100] or times[:100])
    if since is None:
        return None
    # A task that ended, or came back to the queue, had been running. One that was only added had not.
    ran = Q(result__in=("success", "failure")) | Q(state_transition_time__gt=F("creation_time") + timedelta(seconds=1))
    later = job.tasks.filter(ran, state_transition_time__gt=since).order_by("-state_transition_time")
    return later.values_list("state_transition_time", flat=True).first() or since


def _waiting_since(context: RuleContext, job: Job, pool: Pool | None) -> datetime | None:
    """Find since when the job has waited for its pool.

    Tasks that wait for their parents have not been waiting for the pool, as a parent that is rerun now does.
    """
    dependencies = dependencies_of(context, job)
    idle = context.ask(idle_since, job, pool.task_slots_per_node if pool else 1)
    unseen = job.last_unseen_end and job.last_unseen_end + context.skew
    return latest_of([idle, unseen, job.state_transition_time, dependencies.ready_since if dependencies else None])


def job_waiting(context: RuleContext, job: Job) -> Verdict:
    if job.running_tasks or not job.queued_tasks:
        return None
    pool, is_open = context.pools.get(job.pool_key), ("job-waiting", job.subject) in context.incidents
    since = _waiting_since(context, job, pool)
    restarted = context.age(since) < PATIENCE
    # A job need not wait its turn to show a fault that others on its pool have already shown.
    known = _known_reasons(context, job) if restarted and not is_open else []
    if restarted and not (is_open or known):
        return None
    if pool and not context.nodes_known(pool):
        return UNDECIDED
    answer = why_waiting(job, context)
    assert answer
    if known and answer.reason not in known:
        return None
    # A rerun or a deletion restarts the clock, but mends no pool.
    if restarted and answer.reason in (*ORDINARY, *PASSING, "unknown"):
        return None
    causes = [check.incident for check in (answer.cause, answer.shortage) if check and check.incident]
    if answer.reason == "allocating" and pool:
        causes.append(("resize-failed", pool.subject))
    if answer.cause is None:
        causes += [check.incident for check in answer.checks if check.incident]
    explained = any(cause in context.open_keys for cause in causes)
    if not explained and (_too_soon(context, answer, pool, since) or _behind_its_run(context, answer, pool)):
        return None
    calm, reasons = answer.reason in ("busy", "moving", "disabled"), answer.reasons or [answer.reason]
    if any(check.reason == "too-large" and check.decisive for check in answer.obstacles):
        # More nodes of this pool would stand idle.
        reasons = [reason for reason in reasons if reason != "empty"]
    advice = dict.fromkeys(filter(None, map(_ADVICE.get, reasons)))
    return Finding(
        severity=Severity.NOTICE if calm else Severity.WARNING if answer.cause is None else Severity.CRITICAL,
        summary=answer.describe(naming_the_job=True),
        advice=" ".join(advice) or "The tasks will start by themselves once that is put right.",
        diagnosis=answer.reason,
        since=since,
        affected=count(job.queued_tasks, "queued task"),
        impact=job.queued_tasks,
        facts=[(check.topic, capfirst(check.found)) for check in answer.checks],
        remedies=[remedy for reason in reasons for remedy in _remedies(reason, answer)]
        or ([link_to("See the pool", pool.get_absolute_url())] if pool else []),
        causes=causes,
        shared_fault="" if answer.reason in _OWN else _fault(job, answer.reason),
    )


def _fault(job: Job, reason: str) -> str:
    return f"waiting {job.pool_key} {reason}"


def _known_reasons(context: RuleContext, job: Job) -> list[str]:
    """List the lasting reasons to wait on the job's pool that already have an incident."""
    known = context.once(known_faults, "job-waiting")
    reasons = ("empty", "drained", "deallocated") if known else ()
    return [reason for reason in reasons if fault_digest(context, "job-waiting", _fault(job, reason)) in known]


def _behind_its_run(context: RuleContext, answer: WaitingReason, pool: Pool | None) -> bool:
    """Tell whether this is a step of Nextflow, which has a job for each, queued behind other steps."""
    if not pool or answer.reason != "busy":
        return False
    jobs = [answer.job, *(job for job in context.jobs_on(pool) if job.running_tasks)]
    return all(engine_of(job) is Engine.NEXTFLOW for job in jobs)


def _too_soon(context: RuleContext, answer: WaitingReason, pool: Pool | None, since: datetime | None) -> bool:
    """Tell whether this is, so far, how a pool behaves that is busy, or that has just been mended."""
    if answer.reason in PASSING:
        return answer.cause is not None and context.age(answer.cause.since) < PATIENCE_WITH_NEW_NODES
    if answer.reason == "dependencies" and answer.cause and answer.cause.since:
        return context.age(answer.cause.since) <= TIME_TO_ADD_PARENTS
    if answer.reason == "busy":
        # A pool that has only just got its nodes needs time to work through what piled up.
        times = (since, pool.allocation_state_transition_time if pool else None)
        return context.age(latest_of(times)) < PATIENCE_IN_A_QUEUE
    if answer.reason == "empty" and pool and pool.enable_auto_scale:
        # The formula must have run once since the tasks were queued.
        return context.age(since) < PATIENCE + evaluation_interval(pool)
    if answer.cause is None and pool:
        # Free slots are a riddle only on a node that has had time to take a task.
        nodes = pool.nodes.living().filter(state__in=USABLE_NODE_STATES)
        settled = nodes.filter(state_transition_time__lt=context.now - TIME_TO_TAKE_A_SLOT)
        if pool.node_states.get("idle"):
            return not settled.filter(state="idle").exists()
        return not settled.filter(changed_at__lt=context.now - context.skew - TIME_TO_TAKE_A_SLOT).exists()
    return answer.reason == "moving" or answer.cause is None


def _remedies(reason: str, answer: WaitingReason) -> list[Remedy]:
    pool = answer.pool
    if reason == "disabled":
        return [act("Enable the job", "job.enable", answer.job)]
    if pool and reason == "drained":
        return [act_on_all("Let the nodes take tasks", "node.undrain", pool, scheduling_state="disabled")]
    if pool and reason == "deallocated":
        return [act_on_all("Start the nodes", "node.start", pool, state="deallocated")]
    # A pool that cannot get the nodes it wants gains nothing from wanting more.
    if pool and reason in ("empty", "busy") and pool.allocation_state == "steady" and not shortfall(pool):
        if pool.enable_auto_scale:
            return [edit_formula(pool)]
        if reason == "empty" and hasattr(pool, "hold"):
            return [act("End the hold", "pool.endhold", pool)]
        # A start, not a guess at what the work deserves.
        return [grow("Add nodes", pool, min(10, -(-pool.queued_tasks // pool.task_slots_per_node)))]
    return []
