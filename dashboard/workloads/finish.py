"""When a run will finish: by its jobs' own estimates and the steps that usually follow, or else by earlier runs."""

import statistics
from collections.abc import Mapping, Sequence
from dataclasses import replace
from datetime import datetime, timedelta
from itertools import pairwise

from dashboard.analytics.estimate import Estimate
from dashboard.analytics.forecast import MIN_FINISHED, Bounds, Unknown
from dashboard.analytics.precedent import FEWEST_RUNS
from dashboard.base.times import latest_of
from dashboard.workloads.models import Run
from dashboard.workloads.steps import QUARTERS
from dashboard.workloads.usual import SLOWER, Span, Spans, Usual, length_of

# With any of these, the run is not going as earlier ones did, so those give only the least that it can take.
STOPPED = (Unknown.HELD_UP, Unknown.TIME_LIMIT, Unknown.PAUSED, Unknown.STUCK, Unknown.STALLED, Unknown.NO_NODES)
_LUCK, _BAD_LUCK = 0.9, 1.12
# Runs are alike if their numbers of tasks, and their lengths, are within these factors.
_SAME_SIZE, _SAME_LENGTH = 1.25, 1.5


def finish_of_run(run: Run, usual: Usual, estimates: Mapping[int, Estimate], now: datetime) -> Estimate:
    """Estimate a run's finish, given that of each of its jobs that has work left."""
    present = usual.spans(run)
    busy = [(step, estimates.get(step.job_id, Estimate(unknown=Unknown.STALE))) for step in run.members if step.busy]
    # An engine's step often stands still while the others have the slots.
    own = [each for step, each in busy if not (step.engine and run.running_tasks and each.unknown is Unknown.STALLED)]
    reasons = [each.unknown for each in own if each.unknown]
    if Unknown.STALE in reasons:
        return Estimate(unknown=Unknown.STALE)
    slowdown = _slowdown(own, usual, present)
    tail = tail_of(run, usual, slowdown)
    soonest = latest_of(each.earliest or each.not_before for each in own)
    soonest = soonest and soonest + timedelta(seconds=tail.least if tail else 0)
    if busy and tail and not reasons and len(own) == len(busy):
        latest = max(each.latest or now for each in own) + timedelta(seconds=tail.most)
        return Estimate(soonest, latest, slowdown=slowdown)

    why = next(
        (each for each in (*STOPPED, Unknown.NEAR_TIME_LIMIT, *reasons) if each in reasons), Unknown.MORE_TO_COME
    )
    found = Estimate(not_before=soonest, unknown=why, slowdown=slowdown)
    # Tasks that have outlasted the usual, with few finished, show only the least that they take.
    outrun = any(each.unknown is Unknown.TOO_EARLY and (each.slowdown or 1) >= SLOWER for each in own)
    left = _by_earlier_runs(run, usual, present, slowdown, now) if run.working else None
    if left is None:
        return found
    earliest = latest_of((soonest, now + timedelta(seconds=left.least)))
    latest = now + timedelta(seconds=left.most)
    if why in (*STOPPED, Unknown.NEAR_TIME_LIMIT) or outrun or not earliest or latest <= earliest:
        return replace(found, not_before=earliest)
    return Estimate(earliest, latest, slowdown=slowdown)


def tail_of(run: Run, usual: Usual, slowdown: float | None) -> Bounds | None:
    """Return how long the run will go on after its present steps. None if more are to come, with too few to go by."""
    present = usual.spans(run)
    if not run.awaited:
        return Bounds(0, 0)
    if len(usual.runs) < FEWEST_RUNS or not usual.to_come(present):
        return None
    tails = [
        length_of(spans) - length_of({name: spans[name] for name in spans.keys() & present.keys()})
        for spans in _alike(usual.earlier)
    ]
    # Later steps may or may not be slowed by what slows this one. Half of it is allowed for.
    return Bounds(_LUCK * min(tails), _BAD_LUCK * max(tails) * max(1, slowdown or 1) ** 0.5) if tails else None


def _slowdown(estimates: Sequence[Estimate], usual: Usual, present: Spans) -> float | None:
    """Say how many times longer than usual the run's tasks take."""
    if told := [each.slowdown for each in estimates if each.slowdown]:
        return statistics.median(told)
    pairs = [
        (step.done * step.mean_seconds, step.done * earlier.mean_seconds)
        for name, step in present.items()
        if (earlier := usual.steps.get(name)) and step.mean_seconds and earlier.mean_seconds
        # The first tasks to end are the short ones, and an everlasting job's are of many kinds.
        if step.done >= 0.8 * earlier.tasks
    ]
    enough = len(usual.runs) >= FEWEST_RUNS and sum(step.done for step in present.values()) >= MIN_FINISHED
    return round(sum(now for now, _ in pairs) / sum(then for _, then in pairs), 2) if pairs and enough else None


def _alike(earlier: Sequence[Spans]) -> list[Spans]:
    """Leave out the runs whose size or length was odd. Return none unless most were alike."""
    size, length = (statistics.median(map(measure, earlier)) for measure in (_size_of, length_of))
    kept = [
        spans
        for spans in earlier
        if size / _SAME_SIZE <= _size_of(spans) <= size * _SAME_SIZE
        and length / _SAME_LENGTH <= length_of(spans) <= length * _SAME_LENGTH
    ]
    return kept if len(kept) > len(earlier) / 2 else []


def _size_of(spans: Spans) -> float:
    return sum(step.tasks for step in spans.values())


def _by_earlier_runs(run: Run, usual: Usual, present: Spans, slowdown: float | None, now: datetime) -> Bounds | None:
    """Find the point at which each earlier run had got as far, and see how long it took from there."""
    earlier = _alike(usual.earlier) if len(usual.runs) >= FEWEST_RUNS else []
    # Steps that earlier runs lacked, or that have far more tasks, make this a run of another size.
    surplus = sum(
        max(0, step.tasks - _SAME_SIZE * max((spans[name].tasks for spans in earlier if name in spans), default=0))
        for name, step in present.items()
    )
    if not earlier or surplus > 0.05 * _size_of(present):
        return None
    elapsed, since = length_of(present), (now - run.last_change).total_seconds()
    leasts, mosts = [], []
    for spans in earlier:
        length, reached = length_of(spans), _time_of_progress(spans, present)
        pace = elapsed / reached if reached > length / 10 else 1
        # A run that is behind is slow from here on only if its tasks are: it may have waited for nodes.
        quick, slow = min(pace, slowdown or 1), max(1, pace, slowdown or 1)
        unbegun = max((step.seconds for name, step in spans.items() if name not in present), default=0)
        # Time without any task running brings the end no nearer.
        passed = since if run.running_tasks else min(since, length - reached - unbegun) * (not run.busy)
        leasts.append(max(_LUCK * quick * (length - reached) - passed - length / 20, _LUCK * min(1, quick) * unbegun))
        mosts.append(_BAD_LUCK * slow * (length - reached) - since + length / 20)
        if run.members[0].engine:
            # Its steps overlap and one task can be half of it, so the clock may be a better guide than its progress.
            age, slower = elapsed + since, max(1, slowdown or 1)
            leasts.append(_LUCK * length * slower**0.5 - age - length / 20)
            mosts.append(_BAD_LUCK * length * slower - age)
    return Bounds(max(0, min(leasts)), max(mosts))


def _time_of_progress(spans: Spans, present: Spans) -> float:
    """Find when an earlier run had ended as much of its steps as this one has. Each step weighs as its length."""
    target = sum(
        step.seconds * min(1, present[name].done / max(1, step.tasks))
        for name, step in spans.items()
        if name in present
    )
    low, high = 0.0, length_of(spans)
    for _ in range(14):
        time = (low + high) / 2
        done = sum(step.seconds * _part_done(step, time) for step in spans.values())
        low, high = (time, high) if done < target else (low, time)
    return high


def _part_done(step: Span, time: float) -> float:
    marks = zip(step.marks, QUARTERS, strict=True) if step.marks else ()
    # No task can have ended before about a task's length has passed.
    first = min([step.start + 0.7 * (step.mean_seconds or 0), step.end, *step.marks])
    points = [(first, 0), *marks, (step.end, 1)]
    for (before, low), (after, high) in pairwise(points):
        if time < after:
            return low + (high - low) * (time - before) / (after - before) if time > before else low
    return 1
