"""Decides which run each step belongs to. It works on rows in memory, saved or not."""

from bisect import bisect_right, insort
from collections.abc import Iterable
from datetime import datetime, timedelta
from operator import attrgetter

from dashboard.mirror.engines import NEXTFLOW_ID_LENGTH, Engine
from dashboard.workloads.models import Run, Step, Workload

# With no schedule, a pause of this length ends a run.
QUIET = timedelta(minutes=30)
# With one, a step that comes again after this long is another run, such as one started by hand.
_ANOTHER_GO = timedelta(hours=2)
# A Nextflow run that was killed leaves its jobs open.
_ABANDONED = timedelta(hours=6)
_USUAL_TIME_TO_START, _BATCH_TIME_TO_START = timedelta(hours=1), timedelta(minutes=10)
# Submitting a job takes a while, however often it is due.
_LEAST_TIME_TO_START = timedelta(minutes=2)
_MAX_STEPS, _MAX_CANDIDATES = 2000, 30
_AT = attrgetter("at")


class Runs:
    """Some of a workload's runs, oldest first."""

    def __init__(self, workload: Workload, runs: Iterable[Run] = ()) -> None:
        self.workload, self.timetable = workload, workload.timetable
        self.all = sorted(runs, key=_AT)
        self._by_due = {run.due_at: run for run in self.all if run.due_at}

    def due(self, time: datetime) -> Run:
        """Return the run that is due at this time, which is made if need be."""
        if time not in self._by_due:
            self._by_due[time] = self._add(time, time)
        return self._by_due[time]

    def before(self, time: datetime, most: int = _MAX_CANDIDATES) -> list[Run]:
        """List the last runs up to this time, oldest first."""
        place = bisect_right(self.all, time, key=_AT)
        return self.all[max(0, place - most) : place]

    def run_for(self, step: Step) -> Run:
        """Find or make the run of a new step."""
        if self.workload.job_schedule:
            return self._of_job_schedule(step)
        if self.timetable:
            return self._scheduled(step, self.timetable.due_for(step.started_at))
        # Old jobs are read newest first, so a run may already have its later steps.
        near = [run for run in self.before(step.changed_at + QUIET) if 0 < len(run.members) < _MAX_STEPS]
        found = self._of_nextflow(step, near) if step.engine == Engine.NEXTFLOW else self._by_gap(step, near)
        if found and step.started_at < found.at:
            found.at = step.started_at
            self.all.sort(key=_AT)
        return found or self._add(step.started_at)

    def set_limits(self, run: Run) -> None:
        workload, run.start_by, run.finish_by = self.workload, None, None
        if workload.finish_within and (run.due_at or not self.timetable):
            run.finish_by = run.at + workload.finish_within
        if run.due_at:
            usual = min(_USUAL_TIME_TO_START, (self.timetable.after(run.at) - run.at) / 2) if self.timetable else None
            limit = workload.start_within or max(usual or _BATCH_TIME_TO_START, _LEAST_TIME_TO_START)
            run.start_by = run.at + min(limit, workload.finish_within or limit)

    def _add(self, at: datetime, due_at: datetime | None = None) -> Run:
        run = Run(workload=self.workload, at=at, due_at=due_at)
        self.set_limits(run)
        insort(self.all, run, key=_AT)
        return run

    def _of_job_schedule(self, step: Step) -> Run:
        """Batch makes one job for each run, so it is the awaited run's or else a new one's."""
        last = self.before(step.started_at + timedelta(minutes=1), 1)
        return last[0] if last and not last[0].members else self.due(step.started_at)

    def _scheduled(self, step: Step, due_at: datetime) -> Run:
        run = self._by_due.get(due_at)
        if step.since:
            return self.due(due_at)
        if run is None or not run.members:
            last = [each for each in self.before(step.started_at) if each.members][-1:]
            overran = last and step.started_at - last[0].last_change < QUIET and self._is_awaited(step, last[0])
            return last[0] if overran else self.due(due_at)
        [run] = [each for each in (run, *self.before(step.started_at)) if each.members and each.at >= due_at][-1:]
        is_over = step.started_at > max(run.last_change + _ANOTHER_GO, run.finish_by or run.at)
        return self._add(step.started_at) if is_over and _has(run, step.name) else run

    def _by_gap(self, step: Step, near: list[Run]) -> Run | None:
        for run in reversed(near):
            goes_on = not _has(run, step.name) and any(each.running_tasks for each in run.members)
            if step.started_at - run.last_change <= QUIET or (
                run is near[-1] and (goes_on or self._is_awaited(step, run))
            ):
                return run
        return None

    def _is_awaited(self, step: Step, run: Run) -> bool:
        """Tell whether the run lacks this step, which came at about this point of the run before it."""
        earlier = [each for each in self.before(run.at) if each.members and each is not run][-1:]
        if not earlier or _has(run, step.name):
            return False
        start = min(each.started_at for each in earlier[0].members)
        offsets = [each.started_at - start for each in earlier[0].members if each.name == step.name]
        return bool(offsets and min(offsets)) and step.started_at - run.at < 2 * min(offsets) + QUIET

    def _of_nextflow(self, step: Step, near: list[Run]) -> Run | None:
        """A run has one job for each process and pool, all open until it ends, and one work folder."""

        def fits(run: Run) -> bool:
            is_open = any(not each.closed_at or each.closed_at >= step.started_at for each in run.members)
            folders = {each.folder for each in run.members if each.folder}
            # Ids are cut short, so two processes can have one name.
            is_repeat = len(step.job.name) < NEXTFLOW_ID_LENGTH and any(
                (each.name, each.pool_key) == (step.name, step.pool_key) for each in run.members
            )
            begins_anew = not is_open and step.name == min(run.members, key=attrgetter("started_at")).name
            at_work = any(each.running_tasks for each in run.members)
            in_time = at_work or step.started_at - run.last_change <= (_ABANDONED if is_open else QUIET)
            elsewhere = step.folder and folders and step.folder not in folders
            return in_time and not (is_repeat or begins_anew or elsewhere)

        def likeness(run: Run) -> tuple[bool, bool]:
            same_folder = any(step.folder and each.folder == step.folder for each in run.members)
            return same_folder, any(each.pool_key == step.pool_key for each in run.members)

        # Of runs that are alike, the oldest gets to each process first.
        return max(filter(fits, near), key=likeness, default=None)


def _has(run: Run, name: str) -> bool:
    return any(step.name == name for step in run.members)
