"""Rules about a workload's latest run: one that has not started, will be late, or has failed."""

from collections.abc import Iterator
from datetime import datetime, timedelta

import msgspec
from django.db.models import Q
from django.utils import timezone

from dashboard.analytics.forecast import Unknown
from dashboard.base.batches import grouped
from dashboard.base.urls import segment
from dashboard.base.words import count, listed, rounded_span, span
from dashboard.history.figures import money
from dashboard.mirror.models import Job
from dashboard.triage.context import AFTERMATH, Key, RuleContext
from dashboard.triage.models import Failure, Severity, last_id
from dashboard.triage.remedy import Remedy, link_to
from dashboard.triage.rule import UNDECIDED, Finding, Verdict
from dashboard.triage.rules.job_ends import MAX_LATENESS
from dashboard.workloads import verdict
from dashboard.workloads.finish import STOPPED
from dashboard.workloads.models import Run, RunState, Workload
from dashboard.workloads.more_nodes import Offer
from dashboard.workloads.usual import SLOWER, times

MISSED, LATE, FAILED = RULES = "run-missed", "run-late", "run-failed"
# A pool's fault explains a late run once it has cost this share of its nodes.
_MANY_NODES = 0.2
_OF_POOLS = (
    *("resize-failed", "resize-slow", "spot-preempted", "autoscale-failed"),
    *("start-task-failed", "nodes-stuck", "nodes-unusable"),
)
_OF_FAILURES = ("node-failing-tasks", "job-scheduling-failed", "tasks-failing")


def workloads(context: RuleContext) -> list[Workload]:
    """List the workloads that are in trouble, or have an incident."""
    return [runs[0].workload for runs in context.once(_current_runs).values()]


def _current_runs(context: RuleContext) -> dict[int, list[Run]]:
    """Load their current runs, by workload and oldest first."""
    named = [last_id(subject).lower() for rule, subject in context.incidents if rule in RULES]
    runs = Run.objects.filter(Q(troubled=True) | Q(workload__key__in=named), current=True)
    # A query with few columns is far quicker to build, and there is nearly always nothing to find.
    pks = list(runs.filter(workload__account=context.account).values_list("pk", flat=True))
    found = Run.objects.filter(pk__in=pks).select_related("workload").order_by("at") if pks else ()
    return grouped(found, lambda run: run.workload_id)


def run_missed(context: RuleContext, workload: Workload) -> Verdict:
    runs = context.once(_current_runs)[workload.pk]
    # That the next is due does not mean that it will start.
    run = next((each for each in reversed(runs) if each.state != RunState.EXPECTED), None)
    if run is None or run.state != RunState.MISSED or not run.due_at:
        return None if run else UNDECIDED
    # Someone has stopped its job schedule, so no later run will come to end this.
    if workload.job_schedule and not workload.next_due_at:
        return None
    schedules = context.account.schedules.living().filter(state="active", next_run_time__lt=context.now)
    covers = workload.coverage()
    late = [each for each in schedules if covers(Job(key=f"{each.key}:job-1", team_id=each.team_id), None)]
    causes = [("schedule-missed", each.subject) for each in late]
    if context.open_keys.isdisjoint(causes):
        # The rule about Batch's schedules is about to speak, and knows why.
        if any(context.age(each.next_run_time) < 2 * MAX_LATENESS for each in late):
            return UNDECIDED
        if workload.job_schedule and not workload.start_within:
            return None
    causes += [("quota-near", "")] * any(each.kind == "jobs" and each.full for each in context.quotas)
    empty = [
        job for job in context.unfinished_jobs if not job.total_tasks and covers(job, context.pools.get(job.pool_key))
    ]
    empty = [job for job in empty if job.creation_time and job.creation_time > run.due_at - MAX_LATENESS]
    why = f" Job {empty[0].name} was made, but has no tasks." if empty else ""
    limit = f" It is needed by {_clock(run.finish_by, workload)}." if run.finish_by else ""
    return Finding(
        severity=Severity.CRITICAL if run.finish_by else Severity.WARNING,
        summary=f"{workload.name} was due at {_clock(run.due_at, workload)}, and has not started.{why}{limit}",
        advice="Look at whatever submits it. If it ran under other ids, or is due at another time, edit the workload.",
        diagnosis=str(run.pk),
        since=run.start_by,
        remedies=[link_to("See the workload", workload.get_absolute_url())],
        causes=_unsilenced(context, causes),
    )


def run_late(context: RuleContext, workload: Workload) -> Verdict:
    runs = [run for run in context.once(_current_runs)[workload.pk] if run.state == RunState.RUNNING and run.finish_by]
    is_open, timings = (LATE, workload.subject) in context.incidents, [(run, verdict.lateness(run)) for run in runs]
    # It opens only when the whole range is late, and stays until the whole range is on time.
    worrying = (verdict.LATE, verdict.LIKELY_LATE, *[verdict.MAY_BE_LATE] * is_open)
    run, timing = next(((run, timing) for run, timing in timings if timing in worrying), (None, None))
    if not (run and run.finish_by and verdict.is_known(run)):
        return UNDECIDED if any(timing is not verdict.ON_COURSE or run for _, timing in timings) else None
    deadline = _clock(run.finish_by, workload)
    lead = f"{'may' if timing is verdict.MAY_BE_LATE else 'will'} miss {deadline}"
    lead = f"has missed {deadline}, and is {run.percent}% done" if timing is verdict.LATE else lead
    offer = msgspec.convert(run.offer, Offer | None)
    causes = _unsilenced(context, list(_what_slows(context, run)))
    said = [f"{workload.name} {lead}.", _why_late(run), _what_would_help(run, offer)]
    return Finding(
        # Its cause has been told of already, and is told of again only if it becomes worse.
        severity=Severity.CRITICAL if timing is verdict.LATE or causes else Severity.WARNING,
        summary=" ".join(filter(None, said)),
        advice=_advice(run, offer),
        diagnosis="fact" if timing is verdict.LATE else "forecast",
        since=run.finish_by if timing is verdict.LATE else None,
        affected=f"{count(run.queued_tasks + run.running_tasks, 'task')} to go" if run.busy else "",
        impact=run.queued_tasks + run.running_tasks,
        facts=[
            ("Finish", _finish(run)),
            *([("Usual length", rounded_span(run.usual_seconds))] if run.usual_seconds else []),
        ],
        remedies=[*([_add_nodes(workload, offer)] if offer else []), link_to("See the run", run.get_absolute_url())],
        causes=causes,
    )


def run_failed(context: RuleContext, workload: Workload) -> Verdict:
    runs, stored = context.once(_current_runs)[workload.pk], context.incidents.get((FAILED, workload.subject))
    run = next((each for each in reversed(runs) if each.ended_at and each.troubled), None)
    if run is None:
        # Only its rerun, or a later run, that ends well shows the fault to be gone.
        since = next((each.at for each in runs if stored and stored.diagnosis == str(each.pk)), runs[0].at)
        return None if any(each.ended_at and each.at >= since for each in runs) else UNDECIDED
    is_old = context.age(run.ended_at) > AFTERMATH
    if is_old and not workload.next_due_at:
        return None
    causes = _unsilenced(context, list(_what_failed(context, run)))
    # A failure that was told as its cause's does not page again when that incident ends.
    is_told = stored and stored.diagnosis == str(run.pk) and (stored.caused_by_id or stored.severity == Severity.NOTICE)
    is_quiet = (is_old and not stored) or (is_told and not causes)
    never_came = run.reason.endswith("never came")
    return Finding(
        severity=Severity.NOTICE if is_quiet else Severity.WARNING,
        summary=f"The {_clock(run.at, workload)} run of {workload.name} failed: {run.reason}.",
        advice="Look at whatever submits that step. If it has been dropped on purpose, have the workload forget its "
        "earlier runs."
        if never_came
        else "The run's page has the failures by cause. This ends when they are rerun and pass, or a later run does.",
        diagnosis=str(run.pk),
        since=run.ended_at,
        affected=count(run.failed_tasks, "failed task") if run.failed_tasks else "",
        impact=run.failed_tasks + run.dropped_tasks,
        remedies=[link_to("See the run", run.get_absolute_url())],
        causes=causes,
    )


def _places(run: Run) -> Iterator[tuple[str, str, bool]]:
    """Yield the subject of each of the run's jobs in lower case, its pool's key, and whether it has work left."""
    for name, pool_key, *left in run.steps.values_list("job__name", "pool_key", "running_tasks", "queued_tasks"):
        yield f"jobs/{segment(name)}".lower(), pool_key, any(left)


def _what_slows(context: RuleContext, run: Run) -> Iterator[Key]:
    """Yield the open incidents that would explain a late run. One broken node of forty does not."""
    busy = [(subject, pool_key) for subject, pool_key, is_busy in _places(run) if is_busy]
    is_stopped = bool(run.unknown) and Unknown(run.unknown) in STOPPED
    for pool in filter(None, map(context.pools.get, dict.fromkeys(pool_key for _, pool_key in busy))):
        if is_stopped or pool.auto_scale_error or pool.usable_nodes < (1 - _MANY_NODES) * pool.target_nodes:
            yield from ((rule, pool.subject) for rule in _OF_POOLS)
    jobs = {subject for subject, _ in busy if is_stopped}
    yield from sorted(key for key in context.open_keys if key[1].lower() in jobs and key[0] != "tasks-failing")


def _what_failed(context: RuleContext, run: Run) -> Iterator[Key]:
    jobs = {subject for subject, *_ in _places(run)}
    yield from sorted(key for key in context.open_keys if key[0] in _OF_FAILURES and key[1].lower() in jobs)
    blamed = {last_id(key[1]): key for key in context.open_keys if key[0] == _OF_FAILURES[0]}
    failures = Failure.objects.filter(job__steps__run=run, node_name__in=blamed)
    if blamed and 2 * failures.count() > run.failed_tasks:
        yield from (blamed[name] for name in failures.values_list("node_name", flat=True)[:1])


def _unsilenced(context: RuleContext, causes: list[Key]) -> list[Key]:
    """Keep the open causes whose alert would be heard. Nobody silenced the workload by silencing a pool."""
    stored = {each.pk: each for each in context.incidents.values()}

    def is_heard(key: Key) -> bool:
        incident = context.incidents.get(key)
        return incident is None or not stored.get(incident.caused_by_id or 0, incident).silenced

    return [key for key in causes if key in context.open_keys and is_heard(key)]


def _why_late(run: Run) -> str:
    if run.slowdown and run.slowdown >= SLOWER:
        least = "at least " * (run.unknown == Unknown.TOO_EARLY)
        return f"Its tasks are {least}{times(run.slowdown)} slower than in its last {count(run.usual_runs, 'run')}."
    if not run.busy:
        return (
            f"{listed(run.awaited[:3])} has yet to come." if len(run.awaited) == 1 else "Some steps have yet to come."
        )
    finish = verdict.finish_of(run)
    if finish and finish.unknown in STOPPED:
        return finish.why
    if run.due_at and run.started_at and run.finish_by and run.started_at - run.due_at > (run.finish_by - run.at) / 10:
        return f"It started {span(run.started_at - run.due_at)} late."
    return ""


def _what_would_help(run: Run, offer: Offer | None) -> str:
    if offer is None:
        return f"It should finish {_finish(run)}." if run.latest else ""
    amount = offer.cost and (f"{offer.cost:,.0f}" if offer.cost >= 10 else money(offer.cost))
    price = f", for about {amount} {offer.currency}" if amount else ""
    finish = _clock(_rounded_up(offer.finish), run.workload)
    return f"{count(offer.nodes, 'more node')} would finish it by {finish}{price}."


def _advice(run: Run, offer: Offer | None) -> str:
    if offer is None and run.unknown == Unknown.TOO_EARLY and run.queued_tasks:
        return "Once a few tasks have finished, more nodes are offered here if they would help."
    if offer is None:
        return "Tell whoever is waiting for it. The run's page shows which step is behind."
    doubts = ["The account's quota is not known, so Azure may give fewer."] * (not offer.quota_known)
    doubts += ["Their size has no price here."] * (offer.cost is None)
    return " ".join([f"Add them to pool {offer.pool}. It goes back to what it was when the run ends.", *doubts])


def _add_nodes(workload: Workload, offer: Offer) -> Remedy:
    sizes = {"targetDedicatedNodes": offer.dedicated, "targetLowPriorityNodes": offer.spot}
    # A formula may have grown the pool past these sizes by the time that the button is pressed.
    values = {**sizes, "hours": offer.hours, "workload": workload.name, "nodeDeallocationOption": "taskcompletion"}
    label = "Add them until it ends" if offer.nodes > 1 else "Add it until the run ends"
    return Remedy(label, "pool.hold", f"pools/{segment(offer.pool)}", values)


def _finish(run: Run) -> str:
    if run.earliest and run.latest:
        return f"between {_clock(run.earliest, run.workload)} and {_clock(_rounded_up(run.latest), run.workload)}"
    return f"not before {_clock(run.not_before, run.workload)}" if run.not_before else "not known"


def _rounded_up(time: datetime) -> datetime:
    step = 300 if time - timezone.now() > timedelta(hours=1) else 60
    return time + timedelta(seconds=-time.timestamp() % step)


def _clock(time: datetime, workload: Workload) -> str:
    """Word a time in the workload's zone, with its day unless it is near."""
    local = time.astimezone(workload.zone)
    day = f"{local:%a} {local.day} {local:%b} " if abs(time - timezone.now()) > timedelta(hours=18) else ""
    return f"{day}{local:%H:%M %Z}"
