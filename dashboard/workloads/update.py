"""Brings one workload's runs up to date with some of its jobs."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from functools import partial
from itertools import pairwise
from operator import attrgetter, itemgetter
from typing import Any

from django.db import transaction
from django.db.models import F
from django.utils import timezone

from dashboard.analytics.models import JobSummary
from dashboard.base.batches import batched, grouped
from dashboard.base.times import earliest_of, latest_of
from dashboard.history.charges.booking import name_workloads
from dashboard.mirror.models import Job, Schedule
from dashboard.workloads import steps as measures
from dashboard.workloads.cost import note_node_time
from dashboard.workloads.judge import judge
from dashboard.workloads.models import UNDECIDED_STATES, Run, RunState, Step, WorkFolder, Workload
from dashboard.workloads.placing import QUIET, Runs
from dashboard.workloads.usual import RUNS_COMPARED, Usual, with_steps
from dashboard.workloads.verdict import LATE, LIKELY_LATE, lateness

_RUNS_LOOKED_BACK = 2 * RUNS_COMPARED
# Older jobs of a new workload get their counts, but not their tasks' times.
_JOBS_TIMED = 1000
_MAX_MISSED = 1000
_LATEST_PERIODS = 2


@dataclass(frozen=True)
class Sight:
    """How well the mirror shows a workload's jobs."""

    # Any job that had work by then is in the mirror with it. None if the jobs are not being read.
    complete_until: datetime | None
    # Some job that was still open then has tasks that are being read.
    unread_until: datetime | None = None
    job_schedule: Schedule | None = None

    def shows(self, run: Run) -> bool:
        return self.complete_until is not None and (self.unread_until is None or self.unread_until < run.at)


@dataclass
class Update:
    """One update. Nothing is written before `save`."""

    workload: Workload
    sight: Sight
    now: datetime = field(default_factory=timezone.now)
    # By `id()`, since some are not saved yet.
    touched: dict[int, Run] = field(default_factory=dict)
    _measured: dict[int, Step] = field(default_factory=dict)
    _slot_seconds: dict[int, float] = field(default_factory=dict)

    def take_in(self, jobs: Sequence[Job], *, judge_all_current: bool = False) -> None:
        """Measure the jobs, which have been read and have changed, and judge the runs that this or time has changed."""
        jobs = sorted(jobs, key=lambda job: (job.creation_time or job.changed_at, job.pk))
        self.runs = Runs(self.workload, self._load(jobs) if self.workload.pk else ())
        self._steps = grouped((step for run in self.runs.all for step in run.members), attrgetter("job_id"))
        self._read_for(jobs)
        for _, place in sorted((piece for job in jobs for piece in self._pieces(job)), key=itemgetter(0)):
            place()
        measures.note_last_failures(self._measured.values())
        measures.note_last_additions(list(self._measured.values()))
        note_node_time(self.workload.account, list(self._measured.values()), self._slot_seconds)
        self._add_due_runs()
        for run in self.runs.all:
            if judge_all_current and run.current:
                self.runs.set_limits(run)
                self.touched[id(run)] = run
            if id(run) in self.touched or run.state in UNDECIDED_STATES:
                self._judge(run)

    def usual_for(self, run: Run) -> Usual:
        earlier = (each for each in self.runs.before(run.at, _RUNS_LOOKED_BACK + 1) if each is not run)
        return Usual(earlier, self.workload.usual_since)

    def save(self) -> bool:
        """Save it all, unless the workload has changed meanwhile. Return whether it was saved."""
        workload = self.workload
        self._mark_current()
        runs, steps = list(self.touched.values()), list(self._measured.values())
        joined = list({step.job_id for step in steps if not step.pk})
        with transaction.atomic():
            unchanged = Workload.objects.filter(pk=workload.pk, revision=workload.revision)
            if not unchanged.update(revision=F("revision") + 1, next_due_at=workload.next_due_at, filled=True):
                return False
            _upsert(Run, runs, "announced")
            _upsert(Step, steps)
            if workload.announce and workload.filled:
                ended = [run.pk for run in runs if run.ended_at and run.ended_at > workload.created_at and run.current]
                Run.objects.filter(pk__in=ended, announced=None).update(announced=False)
        workload.revision, workload.filled = workload.revision + 1, True
        name_workloads(workload.account, joined)
        return True

    def _steps_of(self, jobs: Sequence[Job]) -> Iterator[Step]:
        for batch in batched(jobs, 1000):
            steps = Step.objects.filter(job__in=batch, run__workload=self.workload).annotate(at=F("run__at"))
            yield from steps.only("job", "since", "running_tasks", "queued_tasks").order_by("since")

    def _load(self, jobs: Sequence[Job]) -> list[Run]:
        """Load the runs that these jobs are in or may join, those that are not decided, and some before."""
        known: Mapping[int, list[Any]] = grouped(self._steps_of(jobs), attrgetter("job_id"))
        times = [job.creation_time or self.now for job in jobs if job.pk not in known]
        times += [step.at for steps in known.values() for step in _changeable(steps)]
        runs, timetable = self.workload.runs, self.workload.timetable
        since = min([self.now, *times, *([self.workload.next_due_at] if self.workload.next_due_at else [])])
        since = min(since, timetable.due_for(since)) if timetable else since
        before = runs.filter(at__lt=since).order_by("-at").values_list("at", flat=True)[:_RUNS_LOOKED_BACK]
        # Each has an index of its own.
        others = runs.filter(state__in=UNDECIDED_STATES).values("pk").union(runs.filter(current=True).values("pk"))
        pks = [
            *runs.filter(at__gte=earliest_of(before) or since).values_list("pk", flat=True),
            *(each["pk"] for each in others),
        ]
        return [run for batch in batched(sorted(set(pks)), 1000) for run in with_steps(runs.filter(pk__in=batch))]

    def _read_for(self, jobs: Sequence[Job]) -> None:
        timed = [job.pk for job in jobs[-_JOBS_TIMED:]]
        self._summaries = JobSummary.objects.defer("stored_nodes").in_bulk(timed)
        self._folders = dict(WorkFolder.objects.filter(job__in=timed).values_list("job", "digest"))

    def _pieces(self, job: Job) -> Iterator[tuple[datetime, Callable[[], None]]]:
        """Yield what there is to place of the job, each with its time, so that all jobs' are placed in order."""
        steps = sorted(self._steps.get(job.pk, ()), key=attrgetter("started_at"))
        in_parts = measures.is_everlasting(job) or any(step.since for step in steps)
        if in_parts and not job.tasks_expired_at:
            steps = _changeable(steps)
            minutes = measures.minutes_of(job, steps[0].since if steps else None)
        elif in_parts and steps:
            return
        elif not (minutes := self._minutes_if_reused(job, steps)):
            yield job.creation_time or job.changed_at, partial(self._place_whole, job, steps)
            return
        periods: dict[int, list[measures.Minute]] = {}
        for step in steps:
            step.since = step.since or min(step.started_at, *(each.first_added for each in minutes[:1]), self.now)
        for minute in minutes:
            yield minute.first_added, partial(self._place_minute, job, minute, steps, periods)
        yield datetime.max.replace(tzinfo=self.now.tzinfo), partial(self._measure_periods, job, steps, periods)

    def _minutes_if_reused(self, job: Job, steps: Sequence[Step]) -> list[measures.Minute]:
        """Return the job's minutes if tasks have been added to it for more than one run."""
        first, last = job.creation_time, job.last_task_change
        has_grown = not steps or steps[0].total_tasks != job.total_tasks
        if not (first and last and has_grown and measures.may_be_reused(job)):
            return []
        timetable = self.runs.timetable
        if timetable.due_for(first) == timetable.due_for(last) if timetable else last - first < QUIET:
            return []
        minutes = measures.minutes_of(job, None)
        if timetable:
            return minutes if minutes and timetable.due_for(first) != timetable.due_for(minutes[-1].last_added) else []
        changed_at = first
        for minute in minutes:
            if minute.first_added - changed_at > QUIET:
                return minutes
            changed_at = max(changed_at, minute.changed_at or minute.last_added)
        return []

    def _place_whole(self, job: Job, steps: Sequence[Step]) -> None:
        step = steps[0] if steps else measures.new_step(job, job.creation_time or job.changed_at)
        summary = self._summaries.get(job.pk)
        measures.measure_whole(step, job, summary.figures if summary else None)
        step.folder = self._folders.get(job.pk, step.folder)
        if summary and summary.figures.run_time and not job.inferred_tasks:
            self._slot_seconds[id(step)] = summary.figures.run_time.total_seconds
        if not steps:
            self._join(step, self.runs.run_for(step))
        self._note(step, job)

    def _place_minute(
        self, job: Job, minute: measures.Minute, steps: list[Step], periods: dict[int, list[measures.Minute]]
    ) -> None:
        begun = [step for step in steps if step.since and step.since <= minute.first_added]
        if not begun or begun[-1] is steps[-1]:
            step = measures.new_step(job, minute.first_added)
            step.since = minute.first_added
            run = self.runs.run_for(step)
            if not (begun and begun[-1].run is run):
                self._join(step, run)
                steps.insert(len(begun), step)
                begun.append(step)
        step = begun[-1]
        step.changed_at = max(step.changed_at, minute.changed_at or minute.last_added)
        periods.setdefault(id(step), []).append(minute)

    def _measure_periods(self, job: Job, steps: list[Step], periods: dict[int, list[measures.Minute]]) -> None:
        for step, following in pairwise([*steps, None]):
            if step and (minutes := periods.get(id(step))):
                measures.measure_period(step, job, minutes, following.since if following else None)
                if not step.inferred_tasks:
                    self._slot_seconds[id(step)] = sum(each.slot_seconds for each in minutes)
                self._note(step, job)

    def _join(self, step: Step, run: Run) -> None:
        step.run = run
        run.members.append(step)

    def _note(self, step: Step, job: Job) -> None:
        summary = self._summaries.get(job.pk)
        step.signature = measures.signature(job, summary.made_at if summary else None)
        self._measured[id(step)], self.touched[id(step.run)] = step, step.run

    def _add_due_runs(self) -> None:
        """Make the runs that have fallen due. A new workload gets those since its first, or else the latest."""
        workload, timetable, schedule = self.workload, self.runs.timetable, self.sight.job_schedule
        if timetable:
            first = earliest_of(run.at for run in self.runs.all)
            # Its first jobs may be read only after it was made.
            since = first if first and not self.runs.all[0].pk else workload.next_due_at or first
            due = timetable.up_to(self.now, since=since, most=_MAX_MISSED if since else 1)
            workload.next_due_at = timetable.after(self.now)
        else:
            workload.next_due_at = next_due = schedule.next_run_time if schedule else None
            # The list of jobs can be ahead of that of schedules.
            awaited = next_due and not any(run.at > next_due - timedelta(minutes=1) for run in self.runs.all)
            due = [next_due] if next_due and awaited and next_due <= self.now else []
        for run in map(self.runs.due, due):
            self.touched[id(run)] = run

    def _judge(self, run: Run) -> None:
        self.touched[id(run)] = run
        is_shown, was_open = self.sight.shows(run), run.state in UNDECIDED_STATES
        if run.members and (is_shown or not was_open or not run.started_at):
            judge(run, self.usual_for(run), self.now)
        if not is_shown:
            # What has yet to be read may carry it on.
            if was_open and run.ended_at and self.sight.complete_until and run is self.runs.all[-1]:
                run.state, run.ended_at, run.whole, run.reason = RunState.RUNNING, None, False, ""
            return
        run.checked_at = self.now
        if not run.members and run.start_by and self.sight.complete_until:
            run.state = RunState.MISSED if self.sight.complete_until > run.start_by else RunState.EXPECTED
        if run.state != RunState.RUNNING:
            run.earliest = run.latest = run.not_before = run.slowdown = run.offer = None
            run.unknown = ""

    def _mark_current(self) -> None:
        later_end: datetime | None = None
        later_decided = False
        for run in reversed(self.runs.all):
            latest = self.runs.all[-1]
            stands = not _is_overtaken(run, later_end) if run.started_at else not later_decided
            later_end, later_decided = (
                latest_of((later_end, run.ended_at)),
                later_decided or run.state != RunState.EXPECTED,
            )
            times = (run.ended_at, run.finish_by if run.state == RunState.RUNNING else None)
            current = run is latest or any(time and time >= latest.at for time in times)
            # What was already past when the workload was made is no news.
            current = current or (stands and (run.current or run.at >= self.workload.created_at))
            failed = stands and run.state == RunState.FAILED and not run.tolerated
            troubled = current and (failed or run.state == RunState.MISSED or lateness(run) in (LATE, LIKELY_LATE))
            if (current, troubled) != (run.current, run.troubled):
                run.current, run.troubled, self.touched[id(run)] = current, troubled, run


def _is_overtaken(run: Run, later_end: datetime | None) -> bool:
    """Tell whether a later run has ended in this one's place. Runs that were not due can go on side by side."""
    if later_end is None or run.due_at:
        return later_end is not None
    return run.ended_at <= later_end if run.ended_at else not run.running_tasks


def _changeable(steps: Sequence[Any]) -> list[Any]:
    """Of a job's steps, oldest first, keep those from the first that may still change."""
    first = next((place for place, step in enumerate(steps) if step.busy), len(steps))
    return list(steps[max(0, min(first, len(steps) - _LATEST_PERIODS)) :])


def _upsert(model: Any, rows: Sequence[Any], *kept: str) -> None:
    columns = [each.name for each in model._meta.concrete_fields if each.name not in ("id", *kept)]
    model.objects.bulk_create(rows, 500, update_conflicts=True, update_fields=columns, unique_fields=["id"])
