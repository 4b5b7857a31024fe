"""Writes pages of tasks, keeping the job's counts in step in the same transaction."""

from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from functools import cached_property
from typing import NamedTuple

from django.db.models import F
from django.utils import timezone
from pyroaring import BitMap

from dashboard.base.batches import batched
from dashboard.base.sql import adapt_time, among, bulk_write_lock, insert_columns
from dashboard.base.times import in_utc, latest_of
from dashboard.mirror.models import FailedAttempt, Job, Poll, ResourceQuerySet, Task
from dashboard.mirror.models.sources import sources
from dashboard.mirror.parse_tasks import ParsedPage, WireTask, parse_page
from dashboard.mirror.retries import retried_attempts
from dashboard.mirror.store import BadRecords, same_creation
from dashboard.mirror.tally.counts import counter_of
from dashboard.mirror.tally.rows import RowCounter

# A set of such hashes takes 2 MB at most.
_HASH_MASK = 2**24 - 1
_ATTEMPT_COLUMNS = {field.name for field in FailedAttempt._meta.fields} & {field.name for field in sources(Task)}


class _Stored(NamedTuple):
    pk: int
    key: str
    digest: int
    state: str
    result: str
    gone_at: datetime | None


@dataclass
class TaskStore:
    """The writer of one job's tasks."""

    poll: Poll
    job: Job
    unreadable: BadRecords = field(default_factory=BadRecords)
    changed: bool = False
    # For a job that had no rows: hashes of the keys written since. A key that is not among them needs no looking up.
    _written: BitMap | None = field(default=None, init=False)
    _saved: bool = field(default=False, init=False)

    @cached_property
    def counter(self) -> RowCounter:
        return RowCounter(self.job, self.poll)

    @property
    def rows(self) -> ResourceQuerySet[Task]:
        return self.job.tasks.all()

    def save(self, page: ParsedPage) -> list[int]:
        """Store a page. Return the rows, stored before now, that it shows to be alive."""
        alive = [pk for raw, error in page.unreadable for pk in self.unreadable.note(raw, error, self.rows)]
        with bulk_write_lock():
            stored = self._stored(page.by_key)
            digests = dict(zip(page.by_key, page.columns["digest"], strict=True)) if stored else {}
            same = {row.key for row in stored if row.gone_at is None and row.digest == digests[row.key]}
            if len(same) < len(page.by_key):
                self._write(page.without(same), [row for row in stored if row.key not in same])
        return alive + [row.pk for row in stored]

    def save_one(self, raw: bytes) -> None:
        self.save(parse_page([raw]))

    def mark_deleted(self, pks: Sequence[int]) -> None:
        for batch in batched(pks, 1000):
            with self.poll.fenced():
                self._mark_deleted(batch)

    def _stored(self, keys: Collection[str]) -> list[_Stored]:
        if not (self._saved or self.job.total_tasks or self.rows.exists()):
            self._written = BitMap()
        self._saved = True
        if self._written is not None:
            hashes = [hash(key) & _HASH_MASK for key in keys]
            again = set(self._written & (new := BitMap(hashes)))
            self._written |= new
            keys = [key for key, hashed in zip(keys, hashes, strict=True) if hashed in again]
        if not keys:
            return []
        return list(map(_Stored._make, self.rows.filter(among("key", list(keys))).values_list(*_Stored._fields)))

    def _write(self, page: ParsedPage, stored: list[_Stored]) -> None:
        counts: Counter[str] = Counter()
        for (state, result), number in Counter(zip(page.columns["state"], page.columns["result"], strict=True)).items():
            counts.update({"total_tasks": number, counter_of(state, result): number})
        latest = latest_of([task.state_transition_time for task in page.by_key.values()])
        self.job.last_task_change = latest_of((in_utc(latest), self.job.last_task_change))
        first = min(filter(None, (task.execution_info.start_time for task in page.by_key.values())), default=None)
        self.job.first_task_start = min(filter(None, (in_utc(first), self.job.first_task_start)), default=None)
        same = {"job_id": self.job.pk, "changed_at": adapt_time(timezone.now())}
        with self.poll.fenced():
            if any(page.columns["retry_count"]):
                self._keep_retries(page, stored)
            if pks := self._delete_changed(page.by_key, stored, counts) if stored else {}:
                again = page.without(page.by_key.keys() - pks)
                insert_columns(Task, again.columns | {"id": [pks[key] for key in again.by_key]}, same, typed=True)
            insert_columns(Task, page.without(pks).columns, same, typed=True)
            self.counter.count(
                counts, first_task_start=self.job.first_task_start, last_task_change=self.job.last_task_change
            )
            self.changed = True

    def _delete_changed(self, seen: dict[str, WireTask], stored: list[_Stored], counts: Counter[str]) -> dict[str, int]:
        """Delete the rows that have changed, and return their ids to be used again: one way to write, the fastest."""
        times = Task.objects.filter(pk__in=[row.pk for row in stored]).values_list("pk", "creation_time", "end_time")
        created_and_ended = {pk: (created, ended) for pk, created, ended in times}
        matches, replaced, erased_failures = {}, [], []
        for row in stored:
            task, (created, ended) = seen[row.key], created_and_ended[row.pk]
            if not same_creation(created, in_utc(task.creation_time)):
                replaced.append(row.pk)
                continue
            matches[row.key] = row.pk
            if row.gone_at is None:
                counts.subtract(("total_tasks", counter_of(row.state, row.result)))
            else:
                counts.update(self.counter.take_back(row.state, row.result))
            if row.result == "failure" and ended != in_utc(task.execution_info.end_time):
                erased_failures.append(row.pk)
        self._mark_deleted(replaced)
        # A failed task that is added again under its id has been rerun.
        for row in {row.key: row for row in sorted(stored)}.values():
            if row.key not in matches and row.state == "completed" and row.result == "failure":
                counts.update(self.counter.take_back(row.state, row.result))
        self._keep_failures(erased_failures)
        Task.objects.filter(pk__in=matches.values()).delete()
        return matches

    def _mark_deleted(self, pks: Sequence[int]) -> None:
        rows = Task.objects.living().filter(pk__in=pks)
        if deleted := Counter(rows.values_list("state", "result", "node_name")):
            rows.update(gone_at=timezone.now())
            self.counter.count_deleted(deleted)
            self.changed = True

    def _keep_failures(self, pks: list[int]) -> None:
        failures = Task.objects.filter(pk__in=pks).values(*_ATTEMPT_COLUMNS, task_key=F("key"))
        FailedAttempt.objects.bulk_create(FailedAttempt(job=self.job, **failure) for failure in failures)

    def _keep_retries(self, page: ParsedPage, stored: list[_Stored]) -> None:
        retried = {key: task for key, task in page.by_key.items() if task.execution_info.retry_count}
        pks = [row.pk for row in stored if row.key in retried]
        FailedAttempt.objects.bulk_create(retried_attempts(self.job, retried, pks))
