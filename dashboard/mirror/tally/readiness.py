"""Tells whether a pool's task rows have caught up with a reading of its nodes, and prompts the jobs that have not."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from datetime import datetime, timedelta

from django.db.models import Count
from django.utils import timezone

from dashboard.base.sql import among
from dashboard.mirror.freshness import BUSY_SECONDS
from dashboard.mirror.models import Job, Poll, Pool, Task
from dashboard.mirror.tally.books import SLACK, Reading
from dashboard.mirror.tally.habits import TIME_TO_DELETE, is_tidied
from dashboard.mirror.watch import request_poll

# The first reading waits this long for the tasks of jobs that had already finished.
OLD_JOBS_WAIT = timedelta(minutes=3)
MIN_SWEEP_GAP = timedelta(minutes=5)
# With no better clue, the pool's jobs are all swept if they are this few.
FEW_JOBS = 5


def polled(jobs: Sequence[Job]) -> list[Job]:
    """Keep the jobs whose tasks are still being read."""
    return [job for job in jobs if hasattr(job, "poll") and job.poll.due_at]


def all_read(pool: Pool, jobs: Sequence[Job], since: datetime) -> bool:
    """Tell whether the list of jobs, and each job that may have had tasks running, has been read since then."""
    for job in polled(jobs):
        poll = job.poll
        if (job.creation_time or since) > since + SLACK or (poll.deferred and timezone.now() > since + OLD_JOBS_WAIT):
            continue
        if poll.synced_at is None or poll.swept_at is None:
            return False
        # A job that is resting is prompted as soon as a node shows one of its tasks.
        expected = poll.interval <= BUSY_SECONDS or (poll.prompted_at or poll.synced_at) > poll.synced_at
        if expected and poll.synced_at < since:
            return False
    listings = Poll.objects.filter(account=pool.account_id, kind=Poll.Kind.JOBS, swept_at__isnull=False)
    return listings.filter(synced_at__gte=since).exists()


def ask_for_sweeps(pool: Pool, jobs: Sequence[Job], reading: Reading, nodes: list[str], *, held: bool) -> bool:
    """Have the jobs swept whose clients may have begun to delete tasks. Return whether there were any.

    These nodes count ends that no row explains. `held` says that some of those have already fitted no job once.
    """
    rested = timezone.now() - MIN_SWEEP_GAP
    trusted = [job for job in polled(jobs) if not is_tidied(job) and (job.poll.sweep_asked_at or rested) <= rested]
    crowded = _crowding(pool, reading, nodes) if any(job.running_tasks for job in trusted) else set()
    suspects = [job for job in trusted if job.pk in crowded]
    if held and not suspects:
        lately = reading.at - TIME_TO_DELETE
        at_work = [job for job in trusted if (job.last_task_change or lately) > lately]
        suspects = at_work if len(at_work) <= FEW_JOBS else []
    if suspects:
        request_poll(Poll.objects.filter(job__in=suspects), sweep=True)
    return bool(suspects)


def _crowding(pool: Pool, reading: Reading, nodes: list[str]) -> set[int]:
    """Find the jobs on nodes that, going by the rows, were running more tasks than they said."""
    running = Task.objects.living().filter(among("node_name", nodes), end_time=None, state="running")
    running = running.filter(job__account=pool.account_id, job__gone_at=None, start_time__lt=reading.at - SLACK)
    by_node: dict[str | None, Counter[int]] = defaultdict(Counter)
    for name, job, tasks in running.values_list("node_name", "job").annotate(Count("pk")).order_by():
        by_node[name][job] = tasks
    return {job for name in nodes if by_node[name].total() > reading.nodes[name].running for job in by_node[name]}
