"""The poll of one job's tasks: what changed lately, and now and then a sweep of everything to find deletions.

A listing can be far longer than a run, so its cursor is saved after every page.
"""

from collections.abc import Iterator
from datetime import datetime
from functools import partial
from typing import Any

import msgspec

from dashboard.accounts.budget import OutOfBudget, Share
from dashboard.batch import BatchError, datetime_literal
from dashboard.mirror.freshness import BUSY_SECONDS
from dashboard.mirror.models import Poll
from dashboard.mirror.parse_tasks import selection
from dashboard.mirror.queues import tally_queues
from dashboard.mirror.store_tasks import TaskStore
from dashboard.mirror.sync.absence import Cursor, Sweeper, begin_sweep, says_deleted
from dashboard.mirror.sync.poll_run import OVERLAP, PollRun
from dashboard.mirror.sync.read_ahead import read_batches
from dashboard.mirror.tally.habits import is_tidied
from dashboard.mirror.watch import request_poll

QUIET_SECONDS = 300
COUNT_CHECK_SECONDS = 300
WATCHED_COUNT_CHECK_SECONDS = 5
SWEEP_SECONDS = 3600
POLLS_PER_SWEEP = 30
# Sweeps of one job are spaced by its size: at least this long for each page, and ten times that without a reason.
SECONDS_PER_SWEPT_PAGE = 6
TASKS_PER_PAGE = 1000
# A job this small is swept where a larger one's counts are checked, which saves a call.
SMALL_JOB_TASKS = 100
# A long listing goes to the back of its queue after this many pages.
PAGES_IN_A_ROW = 25
_ON_A_NODE = ("preparing", "running")


class TaskSyncState(msgspec.Struct, omit_defaults=True):
    changes: Cursor | None = None
    sweep: Cursor | None = None
    counted_at: datetime | None = None
    done: bool = False


def poll_tasks(run: PollRun) -> float | None:
    job = run.poll.job
    assert job
    if job.gone_at or job.tasks_expired_at:
        return None
    tasks = _TaskPoll(run, TaskStore(run.poll, job), msgspec.convert(run.poll.progress, TaskSyncState))
    run.results["synced_at"] = run.poll.synced_at
    failed = job.failed_tasks
    try:
        return tasks.sync()
    except BatchError as error:
        if says_deleted(error):
            request_poll(job.account.polls.filter(kind=Poll.Kind.JOBS), sweep=job.state == "completed")
            if not job.finished:
                return BUSY_SECONDS
            # It has no work left to lose sight of.
            run.results["synced_at"] = run.began_at
            return QUIET_SECONDS
        if error.status == 400 or error.cause == "not-batch":
            # A saved next link may have expired.
            run.poll.write(progress={})
        raise
    finally:
        if tasks.store.changed:
            tally_queues(job.account_id, job.pool_key)
        run.found_trouble = job.failed_tasks > failed and run.share is not Share.OLD_TASKS


class _TaskPoll:
    def __init__(self, run: PollRun, store: TaskStore, progress: TaskSyncState) -> None:
        self.run, self.store, self.progress = run, store, progress
        self.poll, self.job = run.poll, store.job
        self.path = f"/{self.job.subject}/tasks"
        self.select = selection(self.job.uses_task_dependencies)
        self.sweeper = Sweeper(run, store, select=self.select)

    def sync(self) -> float | None:
        run, progress, finished = self.run, self.progress, self.job.state == "completed"
        self.sweeper.run_rechecks()
        if progress.done and not self.poll.sweep_asked:
            return None
        if progress.sweep is None and (finished or self._sweep_is_due()):
            self._begin_sweep(finished)
        if progress.sweep is None or self._changes_cannot_wait(progress.sweep):
            watching = self._tasks_may_vanish()
            self._follow_changes()
            if progress.changes is None and not watching and self._tasks_may_vanish():
                self._follow_changes()
            if progress.sweep is None and progress.changes is None and self._counts_disagree():
                self._begin_sweep(finished)
        if progress.sweep:
            self._sweep(progress.sweep)
        if run.foreground and (self.poll.swept_at or run.began_at) < run.began_at:
            # That finished a sweep which began before this pass was asked for.
            self._sweep(self._begin_sweep(finished))
        if self.store.unreadable.count:
            run.results["warning"] = str(self.store.unreadable)
        if progress.done:
            return None
        if progress.changes or progress.sweep or finished:
            return 0
        busy = self.store.changed or self.job.running_tasks or self.job.queued_tasks
        return BUSY_SECONDS if busy else max(BUSY_SECONDS, min(QUIET_SECONDS, 2 * self.poll.interval))

    def _changes_cannot_wait(self, sweep: Cursor) -> bool:
        """Tell whether to read what changed lately before going on with a sweep of several pages."""
        run, poll = self.run, self.poll
        if run.foreground or not poll.watermark or not (sweep.link or self.job.listed_tasks > TASKS_PER_PAGE):
            return False
        asked = run.watched or poll.hints or poll.awaited_at
        return bool(asked) or run.since(poll.synced_at or poll.watermark) >= BUSY_SECONDS

    def _tasks_may_vanish(self) -> bool:
        """Tell whether the job's client deletes tasks, or more seem to be running than can be."""
        return is_tidied(self.job) or bool(self.job.outdated_running_tasks) or self.poll.sweep_asked

    def _min_sweep_gap(self) -> float:
        return SECONDS_PER_SWEPT_PAGE * (self.job.listed_tasks // TASKS_PER_PAGE)

    def _count_check_gap(self) -> float:
        return WATCHED_COUNT_CHECK_SECONDS if self.run.watched else max(COUNT_CHECK_SECONDS, 5 * self.poll.interval)

    def _sweep_is_due(self) -> bool:
        if self.poll.swept_at is None or self.run.foreground:
            return True
        if self.poll.sweep_asked or self.job.outdated_active_tasks:
            gap = self._min_sweep_gap()
        elif self.job.listed_tasks < TASKS_PER_PAGE and is_tidied(self.job):
            # One page costs no more than asking what changed.
            gap = 0
        elif self.job.listed_tasks <= SMALL_JOB_TASKS:
            gap = self._count_check_gap()
        else:
            gap = max(SWEEP_SECONDS, POLLS_PER_SWEEP * self.poll.interval) + 10 * self._min_sweep_gap()
        return self.run.since(self.poll.swept_at) >= gap

    def _counts_disagree(self) -> bool:
        """Compare Azure's task counts with ours, if that is due. Azure's can be wrong, so they only prompt a sweep."""
        run = self.run
        if run.since(self.poll.swept_at) < max(self._min_sweep_gap(), self._count_check_gap()):
            return False
        if 0 <= run.since(self.progress.counted_at) < self._count_check_gap():
            return False
        with run.client() as client:
            reply = client.get(f"/{self.job.subject}/taskcounts")
        run.cost += 1
        self.progress.counted_at = run.began_at
        self._save()
        counts = reply.get("taskCounts", reply)
        return bool(sum(counts.get(state, 0) for state in ("active", "running", "completed")) != self.job.listed_tasks)

    def _follow_changes(self) -> None:
        assert self.poll.watermark
        cursor = self.progress.changes = self.progress.changes or self._begin_changes()
        wanted = f"stateTransitionTime ge {datetime_literal(self.poll.watermark - OVERLAP)}"
        if cursor.unseen:
            wanted = " or ".join([wanted, *(f"state eq '{state}'" for state in _ON_A_NODE)])
            self.sweeper.sweep(cursor, partial(self._pages, cursor, filter=wanted))
        else:
            for _ in self._pages(cursor, filter=wanted):
                pass
        if cursor.link is None:
            self.progress.changes = None
            self._caught_up(cursor)

    def _begin_changes(self) -> Cursor:
        """Begin a listing of what changed. Where running tasks may vanish, it is also a sweep of those."""
        if self.job.running_tasks and self._tasks_may_vanish():
            return begin_sweep(self.run.began_at, self.store.rows.filter(state__in=_ON_A_NODE))
        return Cursor(self.run.began_at)

    def _begin_sweep(self, finished: bool) -> Cursor:
        rows = self.store.rows
        cursor = self.progress.sweep = begin_sweep(self.run.began_at, rows if self.job.listed_tasks else rows.none())
        cursor.last, self.progress.done = finished, False
        return cursor

    def _sweep(self, cursor: Cursor) -> None:
        if self.sweeper.sweep(cursor, partial(self._pages, cursor)):
            self.progress.sweep, self.progress.done = None, cursor.last
            self._caught_up(cursor, swept_at=cursor.began_at, warning="")

    def _pages(self, cursor: Cursor, **query: Any) -> Iterator[list[int]]:
        """Store pages until the last, or the end of the run or the budget. Yield the rows that each showed alive."""
        rounds = cursor.pages // PAGES_IN_A_ROW
        try:
            for batch in read_batches(self.run, self.path, cursor.link, select=self.select, **query):
                yield self.store.save(batch.tasks)
                self.run.on_page(len(batch.tasks.by_key))
                cursor.advance(self.poll, batch.next_link, batch.service_time, batch.pages)
                if cursor.link:
                    self.run.gives_way |= cursor.pages // PAGES_IN_A_ROW > rounds
                    # While a first listing goes on, changes since its start can already be followed.
                    self._save(watermark=self.poll.watermark or cursor.service_time)
        except OutOfBudget:
            if not self.run.has_called:
                raise

    def _caught_up(self, cursor: Cursor, **also: Any) -> None:
        synced_at = max(filter(None, (cursor.began_at, self.poll.synced_at)))
        newest = synced_at == cursor.began_at
        self.run.results["synced_at"] = synced_at
        self._save(watermark=cursor.service_time if newest else self.poll.watermark, synced_at=synced_at, **also)

    def _save(self, **changes: Any) -> None:
        self.poll.write(progress=msgspec.to_builtins(self.progress), **changes)
