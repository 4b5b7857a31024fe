"""Works out which jobs ran the tasks that a reading of their pool's nodes leaves unexplained."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta
from functools import cached_property

from django.db.models import Max

from dashboard.base.sql import among
from dashboard.mirror.models import WATCHED_SPAN, Job, Pool, Task, UnseenEnds
from dashboard.mirror.tally.attribution import NOBODY, Clues, Credit, attribute
from dashboard.mirror.tally.books import FAILURE, RESULTS, SUCCESS, NodeAccount, Reading
from dashboard.mirror.tally.habits import (
    Past,
    deletes,
    failure_rate,
    is_tidied,
    likelihood,
    listed,
    may_delete,
    part_open,
)

# A row can show its task's end this long after its node has counted it.
HOLD = timedelta(seconds=90)
NEVER = datetime.fromtimestamp(0, UTC)


@dataclass
class Settlement:
    pool: Pool
    reading: Reading
    jobs: Sequence[Job]
    awaited: Sequence[UnseenEnds]
    # Whether this is the pool's first reading, whose counts go back to each node's allocation.
    first: bool
    # What the jobs are to be given, unsaved.
    found: list[UnseenEnds] = field(default_factory=list)

    def share_out(self, name: str, account: NodeAccount, ends: Counter[str]) -> None:
        """Give a node's unexplained ends to jobs. Hold those that fit none for a while, and then write them off."""
        node, waited = self.reading.nodes[name], self.reading.at - account.since
        after, before = account.since, max(account.since, node.last_end)
        unwatched = self.first or waited > WATCHED_SPAN
        overdue = unwatched or node.gone or waited > HOLD
        weights = {
            result: self._weights_then(result, after, before) if unwatched else self._weights_now(name, result, overdue)
            for result in ends
        }
        stray = FAILURE in ends and bool(self._rivals(after, before) or self._last_retry > after)
        clues = Clues(self._named[name], self._vanished[name], self._vanished[None], weights, self._rates, stray)
        credits = attribute(ends, clues, turn=sum(node.counts.values()) + len(self.found))
        self.found += [
            self._entry(credit, name, after, before, unwatched) for credit in credits if credit.job != NOBODY
        ]
        explained = Counter({FAILURE: ends[FAILURE] * stray})
        explained |= ends if overdue else sum((Counter({each.result: each.tasks}) for each in credits), Counter())
        account.explained = dict(Counter(account.explained) + explained)
        account.held = explained != ends

    def _entry(self, credit: Credit, node: str, after: datetime, before: datetime, unwatched: bool) -> UnseenEnds:
        job = self._living[credit.job]
        # Most of the time was before its own, so the tasks may be those of a job that was deleted whole.
        came_late = self.first and part_open(job, after, before) < 0.5
        before = max(after, min(before, job.end_time or before))
        return UnseenEnds(
            job=job,
            tasks=credit.tasks,
            result=credit.result,
            pool_name=self.pool.name,
            node_name=node,
            after=min(before, max(after, job.creation_time or after)),
            before=before,
            unwatched=unwatched,
            split_from=credit.split_from or credit.tasks * came_late,
        )

    def _weights_then(self, result: str, after: datetime, before: datetime) -> dict[int, float]:
        weights = self._past.weights(result, after, before)
        unread = sum(part_open(job, after, before) for job in self._rivals(after, before))
        return weights | {NOBODY: unread * max(weights.values())} if weights and unread else weights

    def _weights_now(self, node: str, result: str, overdue: bool) -> dict[int, float]:
        """Weigh the jobs that may have run tasks unseen. Only the best-founded kind of candidate is considered."""
        lately, named = self.reading.at - 2 * HOLD, {job for job, _, _ in self.reading.nodes[node].recent}
        jobs = [job for job in self._living.values() if may_delete(job, result) and (job.end_time or lately) >= lately]
        known = [job for job in jobs if deletes(job, result) or is_tidied(job)]
        at_work = [job for job in known if job.key in named or (job.last_task_activity or lately) > lately]
        blank = [job for job in jobs if not listed(job, SUCCESS)]
        vanishing = [job for job in (*known, *(() if at_work else blank)) if self._vanished[None][job.pk]]
        rivals = self._rivals(lately, self.reading.at)
        last_resort = [job for job in blank if job.state == "active"] if overdue and not rivals else []
        likeliest = [*at_work, *vanishing] or known or last_resort
        weights = {job.pk: likelihood(job, result) * (4 if job.key in named else 1) for job in likeliest}
        return weights | {NOBODY: 1} if rivals else weights

    def _rivals(self, after: datetime, before: datetime) -> list[Job]:
        """List the jobs that may have run tasks then which no row will ever show."""
        return [
            job
            for job in self._unreadable
            if part_open(job, after, before) and (job.running_tasks or job.active_tasks or not job.tasks_read)
        ]

    @cached_property
    def _unreadable(self) -> list[Job]:
        return [job for job in self.jobs if job.pk not in self._living]

    @cached_property
    def _living(self) -> dict[int, Job]:
        return {job.pk: job for job in self.jobs if job.tasks_read and not job.gone_at and job.state != "deleting"}

    @cached_property
    def _past(self) -> Past:
        named = {job for node in self.reading.nodes.values() for job, _, _ in node.recent}
        return Past(self.pool, list(self._living.values()), self.reading.at, named)

    @cached_property
    def _rates(self) -> dict[int, float]:
        return {pk: failure_rate(job) for pk, job in self._living.items()}

    @cached_property
    def _vanished(self) -> dict[str | None, Counter[int]]:
        """The tasks that await a result, by the node on which they were last seen and by job."""
        vanished: dict[str | None, Counter[int]] = defaultdict(Counter)
        for entry in self.awaited:
            if entry.job_id in self._living:
                vanished[entry.node_name][entry.job_id] += entry.tasks
        return vanished

    @cached_property
    def _named(self) -> dict[str, list[tuple[int, str]]]:
        """By node: the job and result of each task that it says has ended, and whose row is missing or vanished."""
        by_key = {job.key: job.pk for job in self._living.values()}
        ended = [
            (name, by_key[job], task, result)
            for name, node in self.reading.nodes.items()
            for job, task, result in node.recent
            if result in RESULTS and job in by_key
        ]
        rows = Task.objects.filter(among("key", [task for _, _, task, _ in ended]), job__in={each[1] for each in ended})
        accounted = set(rows.exclude(gone_at__isnull=False, result="").values_list("job", "key"))
        named = defaultdict(list)
        for name, job, task, result in ended:
            if (job, task) not in accounted:
                named[name].append((job, result))
        return named

    @cached_property
    def _last_retry(self) -> datetime:
        retried = Task.objects.filter(job__in=list(self._living), retry_count__gt=0)
        latest: datetime = retried.aggregate(latest=Max("last_retry_time", default=NEVER))["latest"]
        return latest
