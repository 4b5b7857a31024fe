"""Decides from its steps whether a run is over, and how it went. Who ended its jobs does not come into it."""

from collections import defaultdict
from collections.abc import Sequence
from datetime import datetime, timedelta

from dashboard.analytics.precedent import FEWEST_RUNS
from dashboard.base.batches import grouped
from dashboard.base.times import latest_of
from dashboard.base.words import count, listed
from dashboard.mirror.engines import Engine
from dashboard.workloads.models import Run, RunState, Step
from dashboard.workloads.placing import QUIET
from dashboard.workloads.usual import Spans, Usual

_COUNTS = ("total_tasks", "succeeded_tasks", "failed_tasks", "unknown_tasks", "running_tasks", "queued_tasks")
# How long an engine with an open job may take over its next task.
_THINKING = {Engine.NEXTFLOW: QUIET, Engine.SNAKEMAKE: QUIET, Engine.TES: timedelta(minutes=10)}
# A usual step is given up after so many times its usual pause, or QUIET if that is longer.
_PATIENCE = 3
# A run with this share of failures shows nothing usual, and is no success even if an engine went on from them.
MANY_FAILURES = 0.2
_FEWER_TASKS = 0.8
_MAX_NAMED = 3


def judge(run: Run, usual: Usual, now: datetime) -> None:
    """Sum up a run that has steps."""
    steps, present = run.members, usual.spans(run)
    for name in _COUNTS:
        setattr(run, name, sum(getattr(step, name) for step in steps))
    run.started_at, run.node_time = min(step.started_at for step in steps), _node_time(steps)
    run.usual_runs, run.usual_seconds = len(usual.runs), usual.seconds
    run.partly_seen = any(step.inferred_tasks != 0 or step.unknown_tasks for step in steps)
    failure, lost = _failure(run)
    allowed = bool(failure) and lost <= run.workload.failures_allowed / 100 * run.total_tasks
    missing, short = usual.to_come(present), _short_of_tasks(run, usual, present)

    quiet, age = now - run.last_change, (now - run.started_at).total_seconds()
    thinking = any(not step.closed_at and quiet < _THINKING.get(step.engine, timedelta()) for step in steps)  # type: ignore[call-overload]
    wound_up = all(step.engine == Engine.NEXTFLOW and step.closed_at for step in steps)
    patience = max([QUIET, *(timedelta(seconds=_PATIENCE * usual.pause_before(each)) for each in missing.values())])
    filling = {name: step for name, step in short.items() if age < step.last_added or quiet < patience}
    awaited = filling | (missing if quiet < patience and not wound_up else {})
    if run.busy or thinking or (awaited and (allowed or not failure)):
        expected = sum(
            max(0, step.tasks - (present[name].tasks if name in present else 0))
            for name, step in usual.steps.items()
            if name in missing or name in short or steps[0].engine
        )
        run.state, run.ended_at, run.reason, run.tolerated, run.whole = RunState.RUNNING, None, "", False, False
        run.awaited = [step.label for step in (missing | filling).values()]
        run.percent = min(99, int(100 * run.done_tasks / max(1, run.total_tasks + expected)))
        return

    run.ended_at, run.awaited = run.last_change, []
    run.percent = 100 * run.done_tasks // (run.total_tasks or 1)
    if missing and (allowed or not failure):
        failure, allowed = f"{_some([step.label for step in missing.values()])} never came", False
    run.state, run.tolerated = RunState.FAILED if failure else RunState.SUCCEEDED, allowed
    run.reason = failure or _oddity(run, short, present)
    ran_through = not (missing or run.dropped_tasks or any(step.inferred_tasks is None for step in steps))
    run.whole = ran_through and run.failed_tasks < MANY_FAILURES * run.total_tasks


def _failure(run: Run) -> tuple[str, float]:
    """Say what has gone wrong, if anything, and count the tasks that it cost. Only failed tasks can be few."""
    steps = run.members
    if broken := next((step for step in steps if step.error), None):
        return f"{broken.label} {broken.error}", float("inf")
    if not run.total_tasks and all(step.inferred_tasks is not None for step in steps):
        return "its job ended without a task", float("inf")
    failing = [alike for alike in grouped(steps, lambda step: step.name).values() if not _went_on(alike, run)]
    failed = sum(step.failed_tasks for alike in failing for step in alike)
    dropped = sum(step.dropped_tasks for alike in failing for step in alike)
    if not (failed or dropped):
        return "", 0
    parts = [f"{failed:,} failed"] * bool(failed) + [f"{dropped:,} never finished"] * bool(dropped)
    where = f", in {_some([alike[0].label for alike in failing])}" if len(steps) > 1 else ""
    return f"of {count(run.total_tasks, 'task')}, {listed(parts)}{where}", float("inf") if dropped else failed


def _went_on(steps: Sequence[Step], run: Run) -> bool:
    """Tell whether these steps of one name had no failure, or only ones that their engine can have tried again."""
    if not any(step.failed_tasks or step.dropped_tasks for step in steps):
        return True
    failed_at = latest_of(step.last_failure_at for step in steps)
    if not failed_at or steps[0].engine in ("", Engine.DATA_FACTORY) or steps[-1].dropped_tasks:
        return False
    if run.failed_tasks >= MANY_FAILURES * run.total_tasks or not any(step.succeeded_tasks for step in steps):
        return False
    # Where no success was seen, a retry would have left no trace. A later step shows that the run got past it.
    unwatched = all(step.inferred_tasks == step.succeeded_tasks for step in steps)
    return any((step.last_added_at or step.started_at) > failed_at for step in (run.members if unwatched else steps))


def _short_of_tasks(run: Run, usual: Usual, present: Spans) -> Spans:
    """Find the open steps, everlasting or idle, that usually go on to get more tasks."""
    idle = len(usual.runs) >= FEWEST_RUNS and not (run.busy or run.members[0].engine)
    periods = {usual.name_of(step) for step in run.members if (step.since or idle) and not step.closed_at}
    return {
        name: step
        for name, step in usual.steps.items()
        if name in periods and step.last_added > step.start + 60 and present[name].tasks < _FEWER_TASKS * step.tasks
    }


def _oddity(run: Run, short: Spans, present: Spans) -> str:
    for name, step in short.items():
        return f"it had {count(int(present[name].tasks), 'task')}, against the usual {int(step.tasks):,}"
    if run.failed_tasks:
        return f"its engine went on after {count(run.failed_tasks, 'failed attempt')}"
    return ""


def _node_time(steps: Sequence[Step]) -> list[list[object]] | None:
    minutes: dict[tuple[str, str], list[float]] = defaultdict(lambda: [0, 0])
    for step in steps:
        if step.node_time is None:
            return None
        for size, system, *own in step.node_time:
            minutes[size, system] = [before + more for before, more in zip(minutes[size, system], own, strict=True)]
    return [[*machine, *each] for machine, each in minutes.items()]


def _some(labels: Sequence[str]) -> str:
    rest = len(labels) - _MAX_NAMED
    return listed([*labels[:_MAX_NAMED], *([count(rest, "more step")] if rest > 0 else [])])
