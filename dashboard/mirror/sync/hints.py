"""Lets one listing of a pool's nodes say which of its jobs to read next.

A hint may be wrong or absent. It only moves a job forward: nothing is stored from it, and no job is read later for it
than its place in the round allows.
"""

from collections import Counter, defaultdict
from dataclasses import dataclass, field
from datetime import datetime, timedelta

from django.db.models import F

from dashboard.base.leases import after
from dashboard.base.times import parse_time
from dashboard.mirror.freshness import BUSY_SECONDS
from dashboard.mirror.models import DescribedResource, Poll, Pool, Task
from dashboard.mirror.node_reports import report_of
from dashboard.mirror.parse import Object
from dashboard.mirror.watch import request_poll

# What one failure adds to a poll's `hints`. A new job has 1.
FAILURE = 10
MAX_HINTS = 1_000_000
# A task listing this long after a failure has surely shown it.
_SURELY_VISIBLE = timedelta(seconds=5)


@dataclass
class Hints:
    """What changed in the nodes' reports during one listing. Jobs go by their id in lower case."""

    pool: Pool
    # By job: when each newly reported failure was.
    failures: dict[str, list[datetime | None]] = field(default_factory=lambda: defaultdict(list))
    at_work: set[str] = field(default_factory=set)
    # By node: failures that only its counters show, and the jobs that it is known to have run.
    unexplained: dict[str, tuple[int, set[str]]] = field(default_factory=dict)

    def compare(self, node: DescribedResource, earlier: Object) -> None:
        """Note how a node differs from its earlier description, which is empty for a new node."""
        before, now = report_of(earlier), report_of(node.properties)
        news = [task for task in now.recent_tasks if task not in before.recent_tasks]
        failed = [task for task in news if task.failed]
        self.at_work.update(task.job_id.lower() for task in news)
        for task in failed:
            self.failures[task.job_id.lower()].append(parse_time(task.execution_info.end_time))
        if earlier and (more := now.failures - before.failures - len(failed)) > 0:
            jobs = {task.job_id.lower() for task in (*before.recent_tasks, *now.recent_tasks)}
            self.unexplained[node.name] = more, jobs

    def apply(self) -> None:
        """Move the suspected jobs forward, and end the rest of quiet ones that are at work again."""
        if not (self.at_work or self.unexplained):
            return
        polls = self.pool.account.polls.filter(kind=Poll.Kind.TASKS, due_at__isnull=False)
        on_pool = list(polls.filter(job__pool_key=self.pool.key).values_list("pk", "job__key", "watermark", "interval"))
        suspicion = self._suspicion()
        weights = {
            pk: suspicion[job] + FAILURE * sum(_unseen(failure, read_at) for failure in self.failures.get(job, ()))
            for pk, job, read_at, _ in on_pool
        }
        for weight in set(weights.values()) - {0}:
            suspects = Poll.objects.filter(pk__in=[pk for pk in weights if weights[pk] == weight], hints__lt=MAX_HINTS)
            suspects.update(hints=F("hints") + min(weight, MAX_HINTS))
        quiet = {pk: job for pk, job, _, interval in on_pool if interval > BUSY_SECONDS}
        request_poll(Poll.objects.filter(pk__in=[pk for pk, job in quiet.items() if job in self.at_work]))
        if self.unexplained:
            Poll.objects.filter(pk__in=quiet, due_at__gt=after(BUSY_SECONDS)).update(due_at=after(BUSY_SECONDS))

    def _suspicion(self) -> Counter[str]:
        """Share each node's unexplained failures among its jobs, and those that the mirror has running on it."""
        running = Task.objects.living().filter(node_name__in=self.unexplained, end_time=None)
        for node, job in running.filter(job__account=self.pool.account_id).values_list("node_name", "job__key"):
            self.unexplained[node or ""][1].add(job)
        suspicion: Counter[str] = Counter()
        for failures, jobs in self.unexplained.values():
            suspicion.update({job: max(1, FAILURE * failures // len(jobs)) for job in jobs})
        return suspicion


def _unseen(failed_at: datetime | None, read_at: datetime | None) -> bool:
    return not (failed_at and read_at and failed_at + _SURELY_VISIBLE < read_at)
