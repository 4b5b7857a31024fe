"""Writes pages of pools, nodes, jobs and schedules. Unchanged rows are not rewritten."""

from collections.abc import Callable, Sequence
from copy import copy
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from typing import Any

import msgspec
from django.conf import settings
from django.utils import timezone

from dashboard.base.batches import batched
from dashboard.base.crypto import fingerprint
from dashboard.base.sql import bulk_write_lock
from dashboard.batch.replies import JSON_ERRORS
from dashboard.mirror import events
from dashboard.mirror.definition.changes import record_changes
from dashboard.mirror.models import DescribedResource, Event, Job, Node, Poll, Pool, ResourceQuerySet
from dashboard.mirror.ownership import assign_written
from dashboard.mirror.parse import Object, columns
from dashboard.mirror.watch import request_poll

# A job that is first seen this soon after it ended has its tasks read as if it were running.
JUST_ENDED = timedelta(minutes=2)


def same_creation(stored: datetime | None, seen: datetime | None) -> bool:
    """Tell whether two creation times can be those of one resource."""
    return stored == seen or stored is None or seen is None


@dataclass
class BadRecords:
    """Records that made no sense. They are reported, and stop nothing else."""

    count: int = 0
    example: str = ""
    any_nameless: bool = False

    def note(self, raw: msgspec.Raw | bytes, error: Exception, rows: ResourceQuerySet[Any]) -> list[int]:
        """Count a bad record. Return the rows with its id: it is alive, whatever else is wrong with it."""
        try:
            name = msgspec.json.decode(raw, type=_Named).id
        except JSON_ERRORS:
            name = ""
        self.count += 1
        self.example = f"{name or 'a record'!a:.100}: {error}"
        self.any_nameless |= not name
        return list(rows.filter(key=name.lower().replace("\0", "")).values_list("pk", flat=True)) if name else []

    def __str__(self) -> str:
        return f"{self.count:,} of Azure's records could not be read, such as {self.example}" if self.count else ""


class _Named(msgspec.Struct):
    id: str


@dataclass
class Store:
    """The writer of the pools, nodes, jobs or schedules that one poll covers."""

    poll: Poll
    rows: ResourceQuerySet[Any]
    # Hears of each row that is written, with its earlier description or an empty one.
    on_change: Callable[[DescribedResource, Object], None] = lambda row, earlier: None
    unreadable: BadRecords = field(default_factory=BadRecords)
    changed: bool = False
    # All that it is given was read after this.
    began_at: datetime = field(default_factory=timezone.now)
    # Rows by their digest.
    _expected: dict[int, int] = field(default_factory=dict)
    # Pools and jobs whose nodes or tasks should be read again.
    _moved: list[DescribedResource] = field(default_factory=list)

    def expect(self, **conditions: Any) -> list[int]:
        """Return the living rows that a listing should show, and spare parsing those that it shows unchanged."""
        expected = list(self.rows.living().filter(**conditions).values_list("digest", "pk"))
        self._expected = dict(expected)
        return [pk for _, pk in expected]

    def save(self, items: Sequence[msgspec.Raw | bytes]) -> list[int]:
        """Store these items. Return the rows, stored before now, that they show to be alive."""
        parsed, seen = self._parse(items)
        if parsed:
            with bulk_write_lock():
                stored = self._namesakes(parsed)
                with self.poll.fenced():
                    written = self._write(parsed, stored)
            if written and self.rows.model is not Node:
                assign_written(self.poll.account, written)
            seen += [row.pk for row in stored]
            self._follow_up()
        return seen

    def save_one(self, raw: bytes) -> None:
        self.save([raw])

    def mark_deleted(self, pks: Sequence[int]) -> None:
        for batch in batched(pks, 1000):
            with self.poll.fenced():
                self._mark_deleted(list(self.rows.living().filter(pk__in=batch)))
            self._follow_up()

    def _parse(self, items: Sequence[msgspec.Raw | bytes]) -> tuple[dict[str, Object], list[int]]:
        """Return the columns of the items that may have changed, by key, and the rows of the others."""
        parsed, seen = {}, []
        for raw in items:
            digest = fingerprint(raw)
            if digest in self._expected:
                seen.append(self._expected[digest])
                continue
            try:
                values = columns(self.rows.model, msgspec.json.decode(raw, type=Object))
                parsed[values["key"]] = values | {"digest": digest}
            except (msgspec.MsgspecError, RecursionError, UnicodeError) as error:
                seen += self.unreadable.note(raw, error, self.rows)
        return parsed, seen

    def _namesakes(self, parsed: dict[str, Object]) -> list[DescribedResource]:
        """Return the rows that these could be, oldest first. An id may have had thousands of earlier holders."""
        rows, times = self.rows.filter(key__in=parsed), [values["creation_time"] for values in parsed.values()]
        gone = rows.filter(gone_at__isnull=False, **({"creation_time__gte": min(times)} if all(times) else {}))
        return sorted([*rows.living(), *gone], key=lambda row: row.pk)

    def _write(self, parsed: dict[str, Object], stored: list[DescribedResource]) -> list[Any]:
        """Write the rows that are new or have changed, and return them."""
        now, matches, replaced = timezone.now(), {}, []
        for row in stored:
            if same_creation(row.creation_time, parsed[row.key]["creation_time"]):
                matches[row.key] = row
            elif row.gone_at is None:
                replaced.append(row)
        self._mark_deleted(replaced)
        noticed: list[Event] = []
        for key, row in matches.items():
            if row.digest != parsed[key]["digest"] or row.gone_at:
                noticed += self._update(row, parsed[key] | {"changed_at": now, "gone_at": None})
        parent = {"pool": self.poll.pool} if self.rows.model is Node else {"account": self.poll.account}
        new = [self.rows.model(**parsed[key], **parent, changed_at=now) for key in parsed if key not in matches]
        self.rows.model.objects.bulk_create(new)
        Poll.objects.bulk_create(self._poll_below(row) for row in new if isinstance(row, Pool | Job))
        for row in new:
            self.on_change(row, {})
        noticed += [events.event(row, Event.CREATED, row.creation_time or now) for row in new]
        Event.objects.bulk_create(noticed)
        self.changed |= bool(new)
        return [*new, *(row for row in matches.values() if row.changed_at == now)]

    def _update(self, row: DescribedResource, values: Object) -> list[Event]:
        before, last_written, revived = events.tracked(row), row.changed_at, row.gone_at is not None
        was = copy(row)
        if row.creation_time:
            del values["creation_time"]
        for name, value in values.items():
            setattr(row, name, value)
        type(row)._default_manager.filter(pk=row.pk).update(**values)
        self.changed = True
        self.on_change(row, was.properties)
        if isinstance(row, Pool) and isinstance(was, Pool):
            record_changes(was, row, last_read=self.poll.synced_at, read_at=self.began_at)
        # A finished job that is being deleted has no more to tell.
        if revived or (before != events.tracked(row) and before["state"] != "completed"):
            self._moved.append(row)
        return list(events.changes(row, before, last_written))

    def _poll_below(self, row: Pool | Job) -> Poll:
        """Make the poll of a new pool's nodes, or of a new job's tasks."""
        now, last_listed = timezone.now(), self.poll.synced_at
        poll = Poll(account=row.account, created_after=last_listed, **{row.noun: row})
        poll.kind = Poll.Kind.NODES if isinstance(row, Pool) else Poll.Kind.TASKS
        if isinstance(row, Job) and row.state == "completed":
            ended_at = min(now, row.end_time or row.state_transition_time or now)
            if not self.poll.swept_at or ended_at < now - JUST_ENDED:
                poll.kind = Poll.Kind.OLD_TASKS
                poll.due_at = ended_at if ended_at > now - timedelta(days=settings.KEEP_TASKS_DAYS) else None
        # Its first failures may have been reported before there was a poll to tell.
        poll.hints = int(poll.kind == Poll.Kind.TASKS and last_listed is not None)
        return poll

    def _mark_deleted(self, rows: list[DescribedResource]) -> None:
        if not rows:
            return
        now = timezone.now()
        self.rows.filter(pk__in=[row.pk for row in rows]).update(gone_at=now, **rows[0].when_gone)
        Event.objects.bulk_create(events.event(row, Event.GONE, now) for row in rows)
        for row in rows:
            row.gone_at = now
        self._moved += rows
        self.changed = True

    def _follow_up(self) -> None:
        """Tell the polls below. It comes after the transaction, since theirs lock the same rows in the other order."""
        moved, self._moved = self._moved, []
        if moved and self.rows.model is Pool:
            # The poll of a deleted pool's nodes runs once more, to mark them as gone under its own lease.
            request_poll(Poll.objects.filter(pool__in=moved))
        elif moved and self.rows.model is Job:
            request_poll(Poll.objects.filter(job__in=[job for job in moved if not job.gone_at]))
            Poll.objects.filter(job__in=[job for job in moved if job.gone_at]).update(due_at=None)
