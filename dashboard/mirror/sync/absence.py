"""Decides what has been deleted. A listing can leave out a living resource, so absence needs a second witness.

That is Azure's 404 for the resource itself or, where there are too many to ask for, another complete listing.
"""

from collections.abc import Callable, Iterable
from datetime import datetime
from typing import Any, Self

import msgspec
from pyroaring import BitMap64

from dashboard.base.sql import snapshot
from dashboard.batch import BatchError, NotFound, Throttled
from dashboard.batch.paging import MAX_PAGES
from dashboard.mirror.models import Poll, ResourceQuerySet, Task
from dashboard.mirror.store import Store
from dashboard.mirror.store_tasks import TaskStore
from dashboard.mirror.sync.poll_run import PollRun, watermark
from dashboard.mirror.tally.habits import is_tidied
from dashboard.mirror.watch import request_poll

# Up to this many absentees from a listing are asked for one by one. More are confirmed by listing again.
FEW_ABSENTEES = 10

# For each page of a listing, the ids of the rows that it shows alive.
Pages = Iterable[Iterable[int]]


class Cursor(msgspec.Struct, omit_defaults=True):
    """How far a listing has come. One that is longer than a run is saved on the poll after each page."""

    began_at: datetime
    service_time: datetime | None = None
    link: str | None = None
    pages: int = 0
    # For a sweep: the rows not yet seen, and whether this is the listing that confirms their absence.
    unseen: bytes = b""
    second: bool = False
    # For a sweep of tasks: whether the job had already finished when it began.
    last: bool = False

    @classmethod
    def expecting(cls, pks: Iterable[int], began_at: datetime) -> Self:
        """Begin a listing that should show these rows."""
        return cls(began_at, unseen=BitMap64(pks).serialize())

    def advance(self, poll: Poll, link: str | None, service_time: datetime, pages: int = 1) -> None:
        if link and (link == self.link or self.pages >= MAX_PAGES):
            poll.write(progress={})
            raise RuntimeError(f"Azure's list of the {poll} does not end.")
        self.service_time = self.service_time or watermark(service_time)
        self.link, self.pages = link, self.pages + pages


def says_deleted(error: BatchError) -> bool:
    """Tell whether the pool or job of a listing is gone or going. Which answer Azure gives meanwhile is unconfirmed."""
    return isinstance(error, NotFound) or error.code.lower() in ("jobbeingdeleted", "poolbeingdeleted")


def begin_sweep(began_at: datetime, rows: ResourceQuerySet[Any]) -> Cursor:
    """Begin a listing that should show all the living among these rows, however many they are."""
    with snapshot():
        return Cursor.expecting(rows.living().values_list("pk", flat=True).iterator(10_000), began_at)


class Sweeper:
    """Finds which of a store's rows are deleted, and marks them. `query` goes with each request for one resource."""

    def __init__(self, run: PollRun, store: Store | TaskStore, **query: Any) -> None:
        self.run, self.store, self.query = run, store, query
        self.of_tasks = store.rows.model is Task

    def sweep(self, cursor: Cursor, read_pages: Callable[[], Pages]) -> bool:
        """Go on with a sweep. Return False if its pages stopped before the listing's end."""
        while True:
            absentees = self.absentees(cursor, read_pages())
            if cursor.link:
                return False
            if len(absentees) <= self.few(cursor):
                self.confirm(absentees)
                return True
            if cursor.second:
                self.store.mark_deleted(list(absentees))
                return True
            cursor.second, cursor.pages = True, 0

    def few(self, cursor: Cursor) -> int:
        """Return how many absentees are asked for one by one. Where they are routine, a listing is cheaper."""
        routine = isinstance(self.store, TaskStore) and is_tidied(self.store.job)
        return (0 if cursor.second else min(cursor.pages, FEW_ABSENTEES)) if routine else FEW_ABSENTEES

    def absentees(self, cursor: Cursor, pages: Pages) -> BitMap64:
        """Go through these pages, and return the rows that the cursor's listing has still not shown."""
        unseen = BitMap64.deserialize(cursor.unseen)
        for alive in pages:
            # A record without a readable id could be any of them.
            unseen = BitMap64() if self.store.unreadable.any_nameless else unseen - BitMap64(alive)
            unseen.run_optimize()
            cursor.unseen = unseen.serialize()
        return unseen

    def run_rechecks(self) -> None:
        """Confirm each row that has probably been deleted. What this run has no time for prompts another."""
        for recheck in self.run.poll.rechecks.order_by("pk"):
            if self.run.time_is_up:
                return request_poll(Poll.objects.filter(pk=self.run.poll.pk))
            # One that is throttled stays for the next run.
            if self.confirm([recheck.row_pk]):
                recheck.delete()

    def confirm(self, absentees: Iterable[int]) -> bool:
        """Ask Azure for each of these rows, and mark as deleted those it does not have. Return whether all answered."""
        answered, pks = True, list(absentees)
        for row in self.store.rows.living().filter(pk__in=pks) if pks else ():
            try:
                if not self.fetch(row.subject):
                    self.store.mark_deleted([row.pk])
            except Throttled:
                # One throttled resource must not fail the list of all: the next listing misses it again.
                # But a job's tasks may be having their last listing.
                if self.run.foreground or self.of_tasks:
                    raise
                answered = False
        return answered

    def fetch(self, subject: str) -> bool:
        """Read one resource into the store. Return False if Azure says that it does not exist."""
        try:
            with self.run.client() as client:
                description = client.get(f"/{subject}", **self.query)
        except NotFound as error:
            # The tasks of a deleted job stay as last seen.
            if self.of_tasks and error.code != "TaskNotFound":
                raise
            return False
        self.store.save_one(msgspec.json.encode(description))
        return True
