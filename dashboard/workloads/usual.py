"""What a workload's earlier runs say of the next: its steps, their order and their lengths."""

import statistics
from collections.abc import Iterable, Sequence
from datetime import datetime
from typing import Any, NamedTuple

from django.db.models import Prefetch, QuerySet
from django.utils import timezone

from dashboard.base.batches import grouped
from dashboard.base.words import rounded_span
from dashboard.workloads.models import Run, Step

RUNS_COMPARED = 10
# A step is usual if this share of the runs had it. One that only weekdays have is not.
_NEARLY_ALL = 0.9
# A step has been slower once it has taken this much longer, as a share of the run and in seconds.
_NOTABLY, _NOTABLE_SECONDS = 0.15, 60
# Tasks that take this many times as long are worth a word, as are this many times as many.
SLOWER = 1.3


class Span(NamedTuple):
    """The steps of one name in a run. Times are seconds from the run's start."""

    label: str
    start: float
    last_added: float
    end: float
    tasks: float
    done: float
    mean_seconds: float | None
    # When each quarter of its tasks had ended.
    marks: Sequence[float] = ()

    @property
    def seconds(self) -> float:
        return self.end - self.start


Spans = dict[str, Span]


def with_steps(runs: QuerySet[Run]) -> QuerySet[Run]:
    members: Any = Prefetch("steps", Step.objects.order_by("started_at", "pk"), to_attr="members")
    return runs.prefetch_related(members)


def usual_for(run: Run) -> "Usual":
    earlier = run.workload.runs.filter(whole=True, at__lt=run.at).order_by("-at")[:RUNS_COMPARED]
    return Usual(reversed(list(with_steps(earlier))), run.workload.usual_since)


class Usual:
    """The last whole runs among some, which come oldest first."""

    def __init__(self, earlier: Iterable[Run], since: datetime | None) -> None:
        self.runs = [run for run in earlier if run.whole and run.at >= (since or run.at)][-RUNS_COMPARED:]
        # Where every run is one job, that is the same step whatever it is called.
        self._one_job = bool(self.runs) and all(len(run.members) == 1 for run in self.runs)
        self.earlier = [self.spans(run) for run in self.runs]
        self.seconds = statistics.median(map(length_of, self.earlier)) if self.runs else None
        by_name = grouped((each for spans in self.earlier for each in spans.items()), lambda each: each[0])
        self.steps = {
            name: _typical([each for _, each in alike])
            for name, alike in by_name.items()
            if len(alike) >= _NEARLY_ALL * len(self.runs)
        }

    def name_of(self, step: Step) -> str:
        return "" if self._one_job else step.name

    def spans(self, run: Run) -> Spans:
        began = min((step.started_at for step in run.members), default=run.at)
        return {name: _span(steps, began) for name, steps in grouped(run.members, self.name_of).items()}

    def to_come(self, present: Spans) -> Spans:
        """Find the usual steps that a run lacks, unless one that comes after them shows that they were skipped."""
        reached = max((self.steps[name].start for name in present if name in self.steps), default=-1)
        return {name: step for name, step in self.steps.items() if name not in present and step.end > reached}

    def pause_before(self, step: Span) -> float:
        return _pause_before(step, self.steps)

    def slower_step(self, run: Run) -> str:
        """Say which step has made the run slower than usual, and how. Empty if none has."""
        present = self.spans(run)
        if run.started_at and not run.ended_at:
            age, busy = (timezone.now() - run.started_at).total_seconds(), filter(lambda step: step.busy, run.members)
            present |= {name: present[name]._replace(end=age) for name in map(self.name_of, busy)}
        delays = []
        for name in present.keys() & self.steps.keys():
            step, usual = present[name], self.steps[name]
            pause = _pause_before(step, present) - self.pause_before(usual)
            delays.append((pause, f"{step.label} began after a pause {rounded_span(pause)} longer than usual."))
            took = "took" if step.done >= step.tasks or run.ended_at else "has taken"
            said = f"{step.label} {took} {rounded_span(step.seconds)}, against the usual {rounded_span(usual.seconds)}"
            delays.append((step.seconds - usual.seconds, f"{said}{_why_longer(step, usual)}."))
        busy_steps = [step for step in run.members if step.busy]
        if busy_steps and run.slowdown and run.slowdown >= SLOWER:
            slowest = max(busy_steps, key=lambda step: step.queued_tasks + step.running_tasks)
            return f"The tasks of {slowest.label} are {times(run.slowdown)} slower than usual."
        seconds, sentence = max(delays, default=(0, ""))
        is_slower = run.length and run.length.total_seconds() > (self.seconds or 0) * bool(run.ended_at)
        return sentence if is_slower and seconds > max(_NOTABLE_SECONDS, _NOTABLY * (self.seconds or 0)) else ""


def length_of(spans: Spans) -> float:
    return max((step.end for step in spans.values()), default=0)


def _span(steps: Sequence[Step], began: datetime) -> Span:
    def offset(time: datetime) -> float:
        return (time - began).total_seconds()

    start, end = offset(min(step.started_at for step in steps)), offset(max(step.changed_at for step in steps))
    timed = [step for step in steps if step.mean_seconds and step.done_tasks]
    means, weights = [step.mean_seconds or 0 for step in timed], [step.done_tasks for step in timed]
    return Span(
        label=steps[0].label,
        start=start,
        last_added=offset(max(step.last_added_at or step.started_at for step in steps)),
        end=end,
        tasks=sum(step.total_tasks for step in steps),
        done=sum(step.done_tasks for step in steps),
        mean_seconds=statistics.fmean(means, weights) if timed else None,
        marks=[min(end, start + mark) for mark in steps[0].marks] if len(steps) == 1 else (),
    )


def _typical(alike: Sequence[Span]) -> Span:
    medians = (statistics.median(values) for values in list(zip(*alike, strict=True))[1:6])
    means = [each.mean_seconds for each in alike if each.mean_seconds]
    return Span._make((alike[-1].label, *medians, statistics.median(means) if means else None, ()))


def _pause_before(step: Span, spans: Spans) -> float:
    """Return how long nothing had been running when the step began."""
    return max(
        0, step.start - max((each.end for each in spans.values() if each.start < step.start), default=step.start)
    )


def _why_longer(step: Span, usual: Span) -> str:
    slower = step.mean_seconds / usual.mean_seconds if step.mean_seconds and usual.mean_seconds else 1
    more = step.tasks / max(1, usual.tasks)
    if max(slower, more) < SLOWER:
        return ", with tasks no slower and no more of them" if step.mean_seconds and usual.mean_seconds else ""
    return f": its tasks were {times(slower)} slower" if slower > more else f": it had {times(more)} the tasks"


def times(factor: float) -> str:
    """Word a factor, as in "1.4x" or "4x"."""
    return f"{round(factor, 1 if factor < 3 else None):g}x"
