"""Writes a settlement into the jobs' tallies."""

from collections import Counter
from datetime import datetime, timedelta

from django.db.models import F

from dashboard.base.batches import grouped
from dashboard.base.times import latest_of
from dashboard.mirror.models import Job, UnseenEnds
from dashboard.mirror.tally.counts import inferred, lock_queue, take_steps
from dashboard.mirror.tally.habits import is_tidied
from dashboard.mirror.tally.settlement import Settlement

# How long a node's counts are given to catch up with a task that vanished from it, or from the queue.
RUNNING_GRACE, QUEUED_GRACE = timedelta(minutes=2), timedelta(minutes=1)


class Posting:
    """The writes of one settlement, which share a transaction. `last_read_at` is the reading before its own."""

    def __init__(self, settlement: Settlement, last_read_at: datetime | None) -> None:
        self.read_at = settlement.reading.at
        self.last_read_at = last_read_at or self.read_at
        self.found = grouped(settlement.found, lambda entry: entry.job_id)
        self.awaited = grouped(settlement.awaited, lambda entry: entry.job_id)
        touched = self.found.keys() | self.awaited.keys()
        self.jobs = [job for job in settlement.jobs if job.pk in touched or job.outdated_active_tasks]
        self.jobs.sort(key=lambda job: job.pk)
        # Ends given to tasks that vanished after the reading. They may belong to some that vanished before it.
        self.borrowed = 0

    def credit(self) -> None:
        for job in self.jobs:
            lock_queue(job)
            if job.outdated_active_tasks and _swept_since(job, self.last_read_at):
                # Those rows are alive, so tasks that were never seen ran in their place.
                rows = job.outdated_active_tasks
                take_steps(job, Counter(active_tasks=rows, outdated_active_tasks=-rows, total_tasks=rows))
            if job.pk in self.found:
                self._credit(job, self.found[job.pk])

    def stop_awaiting(self, at: datetime, blind_until: datetime | None) -> None:
        """Close what the nodes had time to explain by then. Their counts are complete after `blind_until`."""
        for job in self.jobs:
            # If its running tasks vanished and no node counted them, the counts prove nothing.
            counts_work = job.inferred_tasks or not job.last_unseen_end
            for entry in self.awaited.get(job.pk, ()):
                grace = RUNNING_GRACE if entry.node_name else QUEUED_GRACE if is_tidied(job) else timedelta()
                if entry.before + grace > at:
                    continue
                if entry.node_name is None and counts_work and (blind_until is None or blind_until <= entry.after):
                    self._cancel(job, entry)
                else:
                    UnseenEnds.objects.filter(pk=entry.pk).update(awaited=False)

    def _credit(self, job: Job, found: list[UnseenEnds]) -> None:
        """Count these ends. Each is one of the job's vanished tasks if possible, and otherwise one never seen."""
        unmatched = sum(entry.tasks - self._match(job, entry.node_name, entry.tasks) for entry in found)
        unseen = unmatched - self._match(job, None, unmatched)
        steps = Counter(unknown_tasks=unseen - sum(entry.tasks for entry in found))
        for entry in found:
            steps.update(inferred(entry.result, entry.tasks))
        # Until a long queue is next swept, its rows do not show which of them have run.
        outdated = 0 if _swept_since(job, self.read_at) else min(unseen, job.active_tasks)
        steps.update(active_tasks=-outdated, outdated_active_tasks=outdated, total_tasks=unseen - outdated)
        job.last_unseen_end = latest_of([job.last_unseen_end, *(entry.before for entry in found)])
        UnseenEnds.objects.bulk_create(found)
        take_steps(job, steps, last_unseen_end=job.last_unseen_end)

    def _match(self, job: Job, node: str | None, most: int) -> int:
        """Strike off up to so many of the tasks that vanished from a node, oldest first. Return how many."""
        matched = 0
        for entry in self.awaited.get(job.pk, ()):
            if entry.node_name == node and (tasks := min(entry.tasks, most - matched)):
                _strike_off(entry, tasks)
                matched += tasks
                self.borrowed += tasks * (entry.before > self.read_at)
        return matched

    def _cancel(self, job: Job, entry: UnseenEnds) -> None:
        """Count as cancelled the tasks that left the queue without any node running them."""
        spared = min(self.borrowed, entry.tasks) * is_tidied(job)
        self.borrowed -= spared
        tasks = entry.tasks - spared
        take_steps(job, Counter(unknown_tasks=-tasks, total_tasks=-tasks, cancelled_tasks=tasks))
        _strike_off(entry, tasks)


def _strike_off(entry: UnseenEnds, tasks: int) -> None:
    entry.tasks -= tasks
    row = UnseenEnds.objects.filter(pk=entry.pk)
    if entry.tasks:
        row.update(tasks=F("tasks") - tasks)
    else:
        row.delete()


def _swept_since(job: Job, time: datetime) -> bool:
    poll = getattr(job, "poll", None)
    return poll is None or (poll.swept_at is not None and poll.swept_at >= time)
