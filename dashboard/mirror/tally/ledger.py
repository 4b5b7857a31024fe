"""Accounts for the tasks that a pool's nodes have run, and gives each job those that were deleted unseen.

A node counts the tasks that end on it, and how many succeeded. What the rows do not explain of that was deleted. A
reading of the nodes is settled only once the jobs have been read after it, so that a row is never taken to be missing
just because it is late.
"""

from collections import Counter
from collections.abc import Sequence
from datetime import datetime, timedelta

import msgspec
from django.db import transaction
from django.db.models import Max, Q, QuerySet, Sum
from django.utils import timezone

from dashboard.accounts.models import Account
from dashboard.base.batches import grouped
from dashboard.base.isolation import run_each
from dashboard.base.times import latest_of
from dashboard.mirror.freshness import BUSY_SECONDS
from dashboard.mirror.models import WATCHED_SPAN, Job, Node, NodeLedger, Poll, Pool, UnseenEnds
from dashboard.mirror.queues import tally_queues
from dashboard.mirror.tally.books import FAILURE, SUCCESS, Books, NodeAccount, Reading, find_unexplained, read_nodes
from dashboard.mirror.tally.habits import may_hide_tasks
from dashboard.mirror.tally.posting import Posting
from dashboard.mirror.tally.readiness import all_read, ask_for_sweeps, polled
from dashboard.mirror.tally.settlement import HOLD, Settlement
from dashboard.mirror.watch import request_poll

_BULKY = ("properties", "encrypted_properties")


class Ledger:
    """One pool's ledger, loaded to be brought up to date."""

    def __init__(self, pool: Pool) -> None:
        self.pool = pool
        self.row = NodeLedger.objects.filter(pool=pool).first() or NodeLedger(pool=pool)
        self.books = msgspec.convert(self.row.state, Books)
        self.found_failures = False

    def follow(self, listed_at: datetime, listed_before: datetime | None) -> None:
        """After a listing of the nodes: settle the reading that waits, if the jobs allow, and take the next."""
        waiting = self.books.reading
        # One from the future was left by a clock that was stepped back.
        if waiting and waiting.at <= listed_at:
            jobs = self._jobs(waiting)
            if not (all_read(self.pool, jobs, waiting.asked_at or waiting.at) and self._settle(waiting, jobs)):
                return
        elif listed_before:
            # Had any count moved by then, there would be a reading.
            for account in self.books.nodes.values():
                account.since = account.since if account.held else min(listed_before, listed_at)
        reading = read_nodes(self.pool, self.books, listed_at)
        if self.row.counted_at is None or not self.books.knows(reading) or self._has_loose_ends():
            self.books.reading = reading
            self._save()

    def catch_up(self, listed_at: datetime, pass_began_at: datetime) -> None:
        """Settle at once, after a pass that has read the nodes and then swept every job."""
        reading = read_nodes(self.pool, self.books, listed_at)
        jobs = self._jobs(reading)
        if all_read(self.pool, jobs, pass_began_at):
            self._settle(reading, jobs, all_swept=True)

    def uncounted_since(self) -> datetime | None:
        """Return the time from which the nodes report successes that no job has been given yet, if they do."""
        if self.books.reading and self.books.reading.at < timezone.now() - WATCHED_SPAN:
            # Some job cannot be read, and may never be.
            return None
        nodes = self.pool.nodes.living().values_list("name", "total_tasks_succeeded", "creation_time")
        times = []
        for name, succeeded, allocated_at in nodes:
            account = self.books.nodes.get(name) or NodeAccount(allocated_at or timezone.now())
            if account.held or succeeded > account.counts.get(SUCCESS, 0):
                times.append(account.since)
        return min(times, default=None)

    def _on_pool(self) -> QuerySet[Job]:
        return Job.objects.filter(account=self.pool.account_id, pool_key=self.pool.key)

    def _has_loose_ends(self) -> bool:
        loose = Q(outdated_active_tasks__gt=0) | Q(unknown_tasks__gt=0, unseen_ends__awaited=True)
        return self._on_pool().filter(loose, unsettled=True, gone_at=None).exists()

    def _jobs(self, reading: Reading) -> list[Job]:
        """List the jobs that can have run tasks since the last settlement."""
        allocations = [node.allocated_at or reading.at for node in reading.nodes.values()]
        since = (self.row.counted_at or min(allocations, default=reading.at)) - WATCHED_SPAN
        jobs = self._on_pool().filter(unsettled=True) if self.row.counted_at else self._on_pool()
        jobs = jobs.exclude(end_time__lt=since, unknown_tasks=0).exclude(gone_at__lt=since)
        return list(jobs.select_related("poll").defer(*_BULKY, "poll__progress"))

    def _settle(self, reading: Reading, jobs: Sequence[Job], *, all_swept: bool = False) -> bool:
        """Give the jobs the reading's unexplained ends. Return False if that must wait."""
        books = self.books
        for name, node in reading.nodes.items():
            since = min(reading.at, latest_of((node.allocated_at, self.row.counted_at)) or reading.at)
            books.nodes.setdefault(name, NodeAccount(since))
        unexplained = self._unexplained(reading, jobs)
        held = any(books.nodes[name].held for name in unexplained)
        may_ask = unexplained and not (all_swept or reading.asked_at)
        if may_ask and ask_for_sweeps(self.pool, jobs, reading, list(unexplained), held=held):
            self.books = msgspec.convert(self.row.state, Books)
            self.books.reading = msgspec.structs.replace(reading, asked_at=timezone.now())
            self._save()
            return False
        awaited = UnseenEnds.objects.filter(job__in=[job for job in jobs if job.unknown_tasks], awaited=True)
        settlement = Settlement(self.pool, reading, jobs, list(awaited.order_by("pk")), self.row.counted_at is None)
        for name in reading.nodes:
            account = books.nodes[name]
            account.held = False
            if name in unexplained:
                settlement.share_out(name, account, unexplained[name])
            account.since = account.since if account.held else reading.at
        books.nodes = {name: books.nodes[name] for name, node in reading.nodes.items() if not node.gone}
        books.reading = None
        return self._post(settlement, timezone.now() if all_swept else reading.at)

    def _unexplained(self, reading: Reading, jobs: Sequence[Job]) -> dict[str, Counter[str]]:
        books = self.books
        read_to = min([reading.at, *filter(None, (job.poll.watermark for job in polled(jobs)))])
        rows_to = min(reading.at, latest_of((books.rows_to, read_to - HOLD)) or read_to)
        ahead = max(timedelta(), (latest_of(job.last_task_change for job in jobs) or reading.at) - timezone.now())
        counted = sum(sum(node.counts.values()) for node in reading.nodes.values())
        if books.rows_to or may_hide_tasks(counted, jobs):
            return find_unexplained(self.pool, books, reading, rows_to, ahead)
        # Going through a million rows would find nothing, so the books open with the counts as they stand.
        books.rows_to = rows_to
        for name, ends in find_unexplained(self.pool, books, reading, rows_to, ahead).items():
            books.nodes[name].explained = dict(ends)
        return {}

    def _post(self, settlement: Settlement, closing_at: datetime) -> bool:
        posting = Posting(settlement, self.row.counted_at)
        may_close = settlement.awaited and not any(account.held for account in self.books.nodes.values())
        blind_until = self._blind_until() if may_close else None
        self.row.counted_at = settlement.reading.at
        with transaction.atomic():
            if not self._save():
                return False
            posting.credit()
            if may_close:
                posting.stop_awaiting(closing_at, blind_until)
        if posting.jobs:
            tally_queues(self.pool.account_id, self.pool.key)
            at_work = {entry.job_id for entry in settlement.found}
            request_poll(Poll.objects.filter(job__in=at_work, due_at__isnull=False, interval__gt=BUSY_SECONDS))
        self.found_failures = any(entry.result == FAILURE for entry in settlement.found)
        return True

    def _blind_until(self) -> datetime | None:
        """Return the last time at which a node may have taken some of its counts with it."""
        preempted = Max("state_transition_time", filter=Q(state="preempted"))
        lost = self.pool.nodes.aggregate(left=Max("gone_at"), preempted=preempted)
        # Between two passes that are far apart, a node can come and go.
        return latest_of([*lost.values(), self.pool.allocation_state_transition_time])

    def _save(self) -> bool:
        """Save the books, unless someone else has since they were loaded: `batchdeck sync` can run beside a worker."""
        loaded, self.row.state = self.row.state, msgspec.json.decode(msgspec.json.encode(self.books))
        with transaction.atomic():
            stored, _ = NodeLedger.objects.select_for_update().get_or_create(pool=self.pool)
            if stored.state == loaded:
                self.row.save(force_update=True)
        return bool(stored.state == loaded)


def catch_up(account: Account, pass_began_at: datetime) -> None:
    """Settle the account's ledgers after a complete pass. A pool with nothing to explain gets none, and no query."""
    nodes = Node.objects.living().filter(pool__account=account).values_list("pool")
    counted = dict(nodes.annotate(Sum("total_tasks_run")).order_by())
    jobs = grouped(account.jobs.filter(unsettled=True).defer(*_BULKY), lambda job: job.pool_key)
    pools = account.pools.living().filter(poll__synced_at__gte=pass_began_at, poll__error="")

    def settle(pool: Pool) -> None:
        own = jobs.get(pool.key, [])
        wanted = any(job.unknown_tasks for job in own) or may_hide_tasks(counted.get(pool.pk, 0), own)
        if pool.poll.synced_at and (wanted or hasattr(pool, "ledger")):
            Ledger(pool).catch_up(pool.poll.synced_at, pass_began_at)

    run_each(settle, pools.select_related("poll", "ledger").defer(*_BULKY, "ledger__state"))
