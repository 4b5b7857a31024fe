"""Adds up how a job's latest tasks ended, leaving out what deletion has biased."""

from collections import Counter
from collections.abc import Sequence
from datetime import datetime

import msgspec
from django.db.models import Max, Sum
from django.utils import timezone

from dashboard.mirror.models import Job, Node, UnseenEnds
from dashboard.mirror.tally.books import FAILURE, SUCCESS
from dashboard.mirror.tally.ends import Ends, latest_ends
from dashboard.mirror.tally.habits import Past, deletes

# A job is judged by this many of its latest tasks, or by all that ended while nobody watched, up to a limit.
LATEST, MAX_UNWATCHED = 200, 5000


class Outcomes(msgspec.Struct):
    succeeded: int = 0
    failed: int = 0
    # Of the failed, those that someone terminated.
    interrupted: int = 0
    # Deleted, with nothing to say how they ended.
    unknown: int = 0
    # Of the succeeded and failed, those whose results come from their nodes.
    inferred: int = 0
    # Successes that were shared out to other jobs by guesswork, and could all be this one's.
    maybe_succeeded: int = 0
    # Failures that prove nothing: they may be another job's, or the successes beside them left no trace.
    doubtful: int = 0
    first_failure: datetime | None = None
    last_failure: datetime | None = None
    # Failures.
    by_node: dict[str, int] = {}

    @property
    def finished(self) -> int:
        return self.succeeded + self.failed


class History(msgspec.Struct):
    # What ended while Batchdeck was watching.
    latest: Outcomes
    # That and what came before, where the earlier part is known only from the nodes' totals.
    whole: Outcomes | None = None


def history(job: Job, after: datetime, until: datetime | None = None) -> History:
    """Add up the job's ends between two times."""
    ends = latest_ends(job, after, until, LATEST)
    if not (job.inferred_tasks or deletes(job, SUCCESS)):
        return History(_add_up(_latest(ends)))
    unwatched = [each.at for each in ends if each.unseen and each.unseen.unwatched]
    maybe, maybe_until = _guessed_for_others(job, after)
    if watched_from := max(filter(None, (*unwatched, maybe_until)), default=None):
        watched = [each for each in ends if each.at > watched_from]
        whole = _counted(job, [_within(each, after) for each in latest_ends(job, after, until, MAX_UNWATCHED)])
        whole.maybe_succeeded = 0 if maybe and _fails_throughout(job) else maybe
        return History(_counted(job, _latest(watched)), whole)
    return History(_counted(job, _latest(ends)))


def _latest(ends: Sequence[Ends]) -> list[Ends]:
    """Keep the latest. Unseen ends with one time stay together, since their order is not known."""
    kept: list[Ends] = []
    tasks = 0
    for each in ends:
        if tasks >= LATEST and not (each.unseen and each.at == kept[-1].at):
            break
        kept.append(each)
        tasks += each.tasks
    return kept


def _within(ends: Ends, after: datetime) -> Ends:
    """Leave out the part of some unseen failures that, if they were evenly spread, came before a time."""
    if ends.unseen and ends.result == FAILURE and ends.unseen.after < after:
        return ends._replace(tasks=int(ends.tasks * (ends.at - after) / (ends.at - ends.unseen.after)))
    return ends


def _guessed_for_others(job: Job, after: datetime) -> tuple[int, datetime | None]:
    """Count the successes from its nodes' past that other jobs were given, and say when that past ended."""
    others = job.account.jobs.filter(pool_key=job.pool_key, inferred_succeeded_tasks__gt=0).exclude(pk=job.pk)
    guessed = UnseenEnds.objects.filter(job__in=others, result=SUCCESS, unwatched=True, split_from__gt=0)
    guessed = guessed.filter(before__gt=max(after, job.creation_time or after))
    found = guessed.aggregate(ends=Sum("tasks", default=0), until=Max("before"))
    return found["ends"], found["until"]


def _fails_throughout(job: Job) -> bool:
    pool = job.account.pools.living().filter(key=job.pool_key).first()
    return pool is not None and Past(pool, [job], timezone.now(), ()).fails_throughout(job)


def _counted(job: Job, ends: Sequence[Ends]) -> Outcomes:
    """Add up the ends of a job that loses its successes. A failure counts only beside its node's successes."""
    outcomes = _add_up(ends)
    failures = [each for each in ends if each.result == FAILURE]
    names = {each.node_name.lower() for each in failures if each.node_name}
    nodes = Node.objects.filter(pool__account=job.account_id, pool__key=job.pool_key, key__in=names)
    known = set(nodes.values_list("name", flat=True))
    for each in failures:
        if each.unseen:
            outcomes.doubtful += each.tasks * bool(each.unseen.unwatched and each.unseen.split_from)
        elif not deletes(job, FAILURE):
            outcomes.doubtful += bool(each.node_name) and each.node_name not in known
    return outcomes


def _add_up(ends: Sequence[Ends]) -> Outcomes:
    results: Counter[str] = Counter()
    by_node: Counter[str] = Counter()
    failures = [each for each in ends if each.result == FAILURE and each.tasks]
    for each in ends:
        results[each.result] += each.tasks
    for each in failures:
        by_node.update({each.node_name: each.tasks} if each.node_name else {})
    return Outcomes(
        succeeded=results[SUCCESS],
        failed=results[FAILURE],
        interrupted=sum(each.interrupted for each in failures),
        unknown=results[""],
        inferred=sum(each.tasks for each in ends if each.unseen and each.result),
        first_failure=min((each.unseen.after if each.unseen else each.at for each in failures), default=None),
        last_failure=failures[0].at if failures else None,
        by_node=dict(by_node),
    )
