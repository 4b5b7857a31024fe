"""A run's steps on one time axis, each above where it usually lies."""

from datetime import datetime, timedelta
from typing import NamedTuple

from django.utils import timezone

from dashboard.base.batches import grouped
from dashboard.base.words import count, rounded_span, shared_start
from dashboard.web.components.time_axis import ticks_between
from dashboard.workloads.models import Run, Step
from dashboard.workloads.usual import Span, Usual
from dashboard.workloads.verdict import finish_of

MAX_ROWS = 100
_NARROWEST = 0.6
# A deadline further off than this many times the run's length would squeeze the bars.
_DEADLINE_REACH = 3


class Bar(NamedTuple):
    """In percent of the axis."""

    x: str
    width: str


class Row(NamedTuple):
    label: str
    url: str
    tone: str
    # None for a step that has not come, and for one that is not usual.
    bar: Bar | None
    usual: Bar | None
    said: str
    note: str


class Gantt:
    def __init__(self, run: Run, usual: Usual) -> None:
        self._start, self._now = run.started_at or run.at, timezone.now()
        reach = self._start + timedelta(seconds=max(60, usual.seconds or 0))
        end = max(reach, run.ended_at or self._now, run.latest or reach)
        if run.finish_by and run.finish_by - self._start < _DEADLINE_REACH * (end - self._start):
            end = max(end, run.finish_by)
        self._seconds = 1.02 * (end - self._start).total_seconds()
        by_name = grouped(run.members, usual.name_of)
        missing = usual.to_come(usual.spans(run))
        rows = [
            self._row(step, usual.steps.get(name) if len(steps) == 1 else None)
            for name, steps in by_name.items()
            for step in steps
        ]
        waiting = "Never came" if run.ended_at else "Yet to come"
        rows += [
            Row(each.label, "", "quiet", None, self._usual(each), waiting, _usually(each)) for each in missing.values()
        ]
        # Such as a pipeline's name.
        prefix = shared_start(labels) if len(labels := {row.label for row in rows}) > 1 else ""
        self.rows = [row._replace(label=row.label.removeprefix(prefix)) for row in rows[:MAX_ROWS]]
        self.more = max(0, len(rows) - MAX_ROWS)
        ticks = ticks_between(self._start, self._start + timedelta(seconds=self._seconds))
        self.ticks = [(f"{100 * tick.position:.2f}", tick.label) for tick in ticks if 0.03 < tick.position < 0.96]
        deadline = run.finish_by
        self.deadline = self._between(deadline, deadline).x if deadline and self._start < deadline <= end else None
        finish = finish_of(run)
        self.forecast = (
            self._between(finish.earliest, finish.latest) if finish and finish.earliest and finish.latest else None
        )
        self.has_usual = any(row.usual for row in self.rows)

    def _between(self, start: datetime, end: datetime) -> Bar:
        return self._bar((start - self._start).total_seconds(), (end - start).total_seconds())

    def _bar(self, start: float, seconds: float) -> Bar:
        return Bar(f"{100 * start / self._seconds:.2f}", f"{max(_NARROWEST, 100 * seconds / self._seconds):.2f}")

    def _usual(self, step: Span) -> Bar:
        return self._bar(step.start, step.seconds)

    def _row(self, step: Step, usual: Span | None) -> Row:
        seconds = ((self._now if step.busy else step.changed_at) - step.started_at).total_seconds()
        is_bad = step.failed_tasks or step.dropped_tasks or step.error
        tone = (
            "busy" if step.busy else "bad" if is_bad else "ok" if step.succeeded_tasks == step.total_tasks else "quiet"
        )
        tasks = (
            f"{step.done_tasks:,} of {step.total_tasks:,}"
            if step.busy or step.dropped_tasks
            else count(step.total_tasks, "task")
        )
        failed = f", {step.failed_tasks:,} failed" * bool(step.failed_tasks)
        bar = self._bar((step.started_at - self._start).total_seconds(), seconds)
        note = rounded_span(seconds) + " so far" * step.busy + (f", {_usually(usual)}" if usual else "")
        return Row(
            step.label, step.job.get_absolute_url(), tone, bar, usual and self._usual(usual), tasks + failed, note
        )


def _usually(step: Span) -> str:
    return f"usually {rounded_span(step.seconds)}"
