"""Compares nodes' counts of tasks run with the task rows, to find the ends that no row shows."""

from collections import Counter, defaultdict
from collections.abc import Collection
from datetime import datetime, timedelta

import msgspec
from django.db.models import Case, Count, Q, Value, When

from dashboard.base.sql import among
from dashboard.base.times import parse_time
from dashboard.mirror.models import LIVING, FailedAttempt, Pool, Task
from dashboard.mirror.node_reports import report_of

SUCCESS, FAILURE = RESULTS = ("success", "failure")
# Azure's nodes count a failure with exit code 0 as a success, but that is not documented.
_EITHER = "either"
# A listing takes time, and Azure's clock is not ours.
SLACK = timedelta(seconds=2)


class NodeReading(msgspec.Struct, array_like=True):
    """One node, as a listing showed it."""

    counts: dict[str, int]
    running: int
    allocated_at: datetime | None
    # No task had ended on it after this.
    last_end: datetime
    gone: bool
    # The job, id and result of its recent tasks. One that has not ended has no result.
    recent: list[tuple[str, str, str]]


class Reading(msgspec.Struct):
    """One listing of a pool's nodes, which waits for the pool's jobs to be read after it."""

    at: datetime
    nodes: dict[str, NodeReading]
    # When some jobs were asked to look for deletions. They must be read after that too.
    asked_at: datetime | None = None


class NodeAccount(msgspec.Struct, array_like=True):
    # Every end before this is accounted for.
    since: datetime
    # Its counts at the last reading.
    counts: dict[str, int] = {}
    # Of those, the ones that rows up to `Books.rows_to` show, that a job was given, or that were written off.
    explained: dict[str, int] = {}
    # Some ends fitted no job at the last reading, and were left for the next.
    held: bool = False


class Books(msgspec.Struct, omit_defaults=True):
    nodes: dict[str, NodeAccount] = {}
    # Later rows are counted afresh each time, since one can be read long after its node has counted it.
    rows_to: datetime | None = None
    reading: Reading | None = None

    def knows(self, reading: Reading) -> bool:
        """Tell whether a reading has nothing to add."""
        counted = {name: account.counts for name, account in self.nodes.items() if not account.held}
        return counted == {name: node.counts for name, node in reading.nodes.items()}


def read_nodes(pool: Pool, books: Books, at: datetime) -> Reading:
    """Take a reading from the mirror's nodes, and for a last time from those that have just left."""
    columns = ("name", "state", "state_transition_time", "creation_time", "gone_at", "running_tasks_count")
    counters = ("total_tasks_run", "total_tasks_succeeded")
    rows = pool.nodes.values_list(*columns, *counters, "properties__recentTasks")
    found = {row[0]: row for row in rows.filter(LIVING)}
    if left := [name.lower() for name in books.nodes.keys() - found.keys()]:
        found |= {row[0]: row for row in rows.filter(among("key", left)).order_by("pk")}
    nodes = {}
    for name, state, changed_at, allocated_at, gone_at, running, run, succeeded, recent in found.values():
        counts, account = {SUCCESS: succeeded, FAILURE: max(0, run - succeeded)}, books.nodes.get(name)
        last_end = min(at, changed_at) if changed_at and state != "running" and not running else at
        news = _recent(recent, account.since) if account and account.counts != counts else []
        news = news if account else _recent(recent, None)
        nodes[name] = NodeReading(counts, running, allocated_at, last_end, gone_at is not None, news)
    return Reading(at, nodes)


def _recent(entries: object, since: datetime | None) -> list[tuple[str, str, str]]:
    named = []
    for task in report_of({"recentTasks": entries or []}).recent_tasks:
        ended_at, completed = parse_time(task.execution_info.end_time), task.task_state.lower() == "completed"
        if not (completed and since and (ended_at is None or ended_at <= since)):
            result = (FAILURE if task.failed else SUCCESS) if completed else ""
            named.append((task.job_id.lower(), task.task_id.lower(), result))
    return named


def find_unexplained(
    pool: Pool, books: Books, reading: Reading, rows_to: datetime, ahead: timedelta
) -> dict[str, Counter[str]]:
    """Bring the books up to the reading. Return, by node, the ends that it counts and nothing explains.

    Rows that ended by `rows_to` are taken to have all been read. Azure's clock is `ahead` of ours by so much.
    """
    rows = _count_rows(pool, reading.nodes, books.rows_to, rows_to, reading.at + ahead + SLACK)
    books.rows_to = rows_to
    unexplained = {}
    for name, node in reading.nodes.items():
        account = books.nodes[name]
        if sum(node.counts.values()) < sum(account.counts.values()):
            # Its counts began again, so what came before the reset cannot be told from what came after.
            account.explained = dict(Counter(node.counts) - _either_way(rows[name, False], Counter(node.counts)))
        else:
            explained = Counter(account.explained)
            explained += _either_way(rows[name, True], Counter(node.counts) - explained)
            # A node may not count a task that never started, which must not hide the next one that does.
            account.explained = dict(explained & Counter(node.counts))
        account.counts = node.counts
        left = Counter(node.counts) - Counter(account.explained)
        if left := left - _either_way(rows[name, False], left):
            unexplained[name] = left
    return unexplained


def _either_way(rows: Counter[str], room: Counter[str]) -> Counter[str]:
    """Count the rows that a node may have counted either way as failures, while it has failures to spare."""
    failures = min(rows[_EITHER], max(0, room[FAILURE] - rows[FAILURE]))
    return Counter({SUCCESS: rows[SUCCESS] + rows[_EITHER] - failures, FAILURE: rows[FAILURE] + failures})


def _count_rows(
    pool: Pool, nodes: Collection[str], after: datetime | None, split: datetime, until: datetime
) -> dict[tuple[str, bool], Counter[str]]:
    """Count the ends that were seen, by node and by whether they came by `split`."""
    here = Q(among("node_name", list(nodes)), pool_name__iexact=pool.key, job__account=pool.account_id)
    here &= Q(end_time__lte=until) & (Q(end_time__gt=after) if after else Q())
    failed = Case(When(exit_code=0, then=Value(_EITHER)), default=Value(FAILURE))
    tasks = Task.objects.filter(state="completed")
    counted: dict[tuple[str, bool], Counter[str]] = defaultdict(Counter)
    for rows in (
        tasks.annotate(kind=Case(When(result=FAILURE, then=failed), default=Value(SUCCESS))),
        FailedAttempt.objects.filter(retried=False).annotate(kind=failed),
    ):
        groups = rows.filter(here).values_list("node_name", "kind").order_by()
        for name, kind, ends, early in groups.annotate(
            ends=Count("pk"), early=Count("pk", filter=Q(end_time__lte=split))
        ):
            counted[name or "", True][kind] += early
            counted[name or "", False][kind] += ends - early
    return counted
