"""Compares a failing node with the other nodes of its pool, on the same work and at the same time."""

import re
from collections import Counter
from collections.abc import Callable, Collection, Iterator, Sequence
from datetime import timedelta
from heapq import nsmallest
from typing import NamedTuple

from dashboard.base.batches import grouped
from dashboard.triage.bad_nodes.attempts import Attempt
from dashboard.triage.bad_nodes.record import NEARLY_ALL, Record

# What passed this long before a node began to fail still shows that the same job's tasks can pass.
SHORTLY_BEFORE = timedelta(minutes=10)
# Failures in so many jobs, or of so many sorts of work, are not those of one broken job.
SEVERAL = 3
# A node that fails fast gets through many tasks, so each peer has the same small say.
_SAY = 5
_SAME_MOMENT = timedelta(seconds=5)


class Comparison(NamedTuple):
    """How the other nodes did on the work that a node failed."""

    passed: int = 0
    # Still running, past the point at which the node's tasks failed.
    outlasted: int = 0
    failed: int = 0
    # False if all that the peers were given was other work.
    same_work: bool = True

    @property
    def good(self) -> int:
        return self.passed + self.outlasted

    @property
    def fails_elsewhere(self) -> bool:
        return self.good < NEARLY_ALL * (self.good + self.failed)


def comparisons(record: Record, elsewhere: Sequence[Attempt], least: int) -> Iterator[Comparison]:
    """Yield comparisons on ever less similar work, as far as the failures are varied enough to allow it.

    A success speaks against the node only if it failed `least` tasks like that one.
    """
    failures = record.failures
    kinds = {each.kind for each in failures if each.kind is not None}
    # Where ids hold the names of inputs, every task is a kind of its own.
    by_word = len(kinds) >= SEVERAL and len(kinds) > len(failures) / 2

    def kind(attempt: Attempt) -> str | None:
        return _first_word(attempt.kind) if attempt.kind and by_word else attempt.kind

    def alike(job_of: Callable[[Attempt], object], among: Collection[Attempt]) -> list[Attempt]:
        failed: Counter[tuple[object, str | None]] = Counter()
        for each in failures:
            failed[job_of(each), kind(each)] += each.tasks

        def matches(attempt: Attempt) -> list[tuple[object, str | None]]:
            job, own = job_of(attempt), kind(attempt)
            return [work for work in failed if work[0] == job and (own == work[1] or None in (own, work[1]))]

        found = {attempt: works for attempt in among if (works := matches(attempt))}
        shown = {work for attempt, works in found.items() if not attempt.failed for work in works}
        enough = sum(failed[work] for work in shown) >= least
        return [attempt for attempt in among if attempt in found and (attempt.failed or enough)]

    decided = [each for each in elsewhere if not each.running or each.took > record.time_to_fail]
    meanwhile = [each for each in decided if each.ended >= record.began]
    yield _count(record, alike(lambda each: each.job, decided))
    if len({each.job for each in failures}) >= SEVERAL:
        yield _count(record, alike(lambda each: _job_kind(each.job_key), meanwhile))
    if len({(_job_kind(each.job_key), _first_word(each.kind or "")) for each in failures if each.kind}) >= SEVERAL:
        yield _count(record, meanwhile)._replace(same_work=False)


def _count(record: Record, attempts: list[Attempt]) -> Comparison:
    # Work that broke at some moment goes on passing where it had already begun, and fails wherever it begins anew.
    fresh = _sum(record, [each for each in attempts if each.began >= record.began - _SAME_MOMENT])
    return fresh if fresh.failed >= max(1, fresh.good) else _sum(record, attempts)


def _sum(record: Record, attempts: list[Attempt]) -> Comparison:
    counts: Counter[str] = Counter()
    for of_node in grouped(attempts, lambda each: each.node).values():
        own: Counter[str] = Counter()
        for each in nsmallest(_SAY, of_node, key=lambda each: abs(each.ended - record.last_failure)):
            own["failed" if each.failed else "outlasted" if each.running else "passed"] += each.tasks
        counts.update({name: round(number * min(1, _SAY / own.total())) for name, number in own.items()})
    return Comparison(counts["passed"], counts["outlasted"], counts["failed"])


def _first_word(kind: str) -> str:
    return re.split(r"[\W_]", kind, maxsplit=1)[0]


def _job_kind(key: str) -> str:
    """Return a job's id without the words that number its runs."""
    return " ".join(word for word in re.split(r"[\W_]", key) if word.isalpha())
