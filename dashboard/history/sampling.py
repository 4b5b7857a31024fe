"""Takes each minute's sample of an account from the mirror. What is stale or failing there gets none."""

from collections import Counter, defaultdict
from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import datetime, timedelta

from django.db.models import Q, Sum
from django.utils import timezone

from dashboard.accounts.models import Account
from dashboard.base.batches import batched
from dashboard.history.charges.booking import charge_minute
from dashboard.history.charges.ledger import charges_lock
from dashboard.history.charges.payers import Payers, by_team, current_payers
from dashboard.history.models import AccountSample, JobSample, LastSample, PoolSample
from dashboard.history.owners import OWNERS_AT_ONCE
from dashboard.history.periods import minute_of
from dashboard.history.rollup import take_back
from dashboard.history.store import Measures, store_minute
from dashboard.history.uses import KINDS, node_measures
from dashboard.mirror.freshness import GRACE, JUDGED_FIELDS, is_current
from dashboard.mirror.models import Job, Poll, Pool, Task, UnseenEnds

# Busy workers can miss a minute or two. A sample stands for those too, if the one before them was good.
MAX_STRIDE = 3
_FINISHED = ("succeeded", "failed")
_POLL_COLUMNS = [f"poll__{name}" for name in JUDGED_FIELDS]


@dataclass
class _Reading:
    pools: dict[Pool, Counter[str]] = field(default_factory=dict)
    jobs: dict[Job, dict[str, float]] = field(default_factory=dict)
    account: Counter[str] = field(default_factory=Counter)
    # For `LastSample.jobs`.
    finished: dict[str, list[int] | None] = field(default_factory=dict)
    # Those that were rolled up, and have samples again.
    returned: list[Pool | Job] = field(default_factory=list)


def take_sample(account: Account) -> None:
    now = timezone.now()
    minute = minute_of(now)
    last = LastSample.objects.filter(account=account).first() or LastSample(account=account)
    if minute < last.minute or (minute == last.minute and last.pools is not None):
        return
    if not _account_is_current(account):
        LastSample(account=account, minute=minute).save()
        return
    unbroken = last.pools is not None and minute - last.minute <= MAX_STRIDE
    reading = _read(account, now, last.jobs if unbroken else None)
    seen_before, payers = set(last.pools or ()), by_team(current_payers())
    with charges_lock(account):
        for owner in reading.returned:
            take_back(type(owner), [owner.pk])
        for missed in range(last.minute + 1, minute) if unbroken else ():
            pools = {pool: _levels(seen) for pool, seen in reading.pools.items() if pool.pk in seen_before}
            jobs = {job: _levels(seen) for job, seen in reading.jobs.items() if last.jobs.get(str(job.pk))}
            _store(account, payers, missed, _levels(reading.account), pools, jobs)
        _store(account, payers, minute, reading.account, reading.pools, reading.jobs)
        seen_now = [pool.pk for pool in reading.pools]
        LastSample(account=account, minute=minute, pools=seen_now, jobs=reading.finished).save()


def _store(
    account: Account,
    payers: Payers,
    minute: int,
    total: Measures,
    pools: Mapping[Pool, Measures],
    jobs: Mapping[Job, Measures],
) -> None:
    store_minute(AccountSample, minute, {account.pk: total})
    store_minute(PoolSample, minute, {pool.pk: seen for pool, seen in pools.items()})
    store_minute(JobSample, minute, {job.pk: seen for job, seen in jobs.items()})
    charge_minute(payers, minute, pools, jobs)


def _levels(seen: Measures) -> Measures:
    """Leave out the tasks that finished, which must be counted once."""
    return {name: value for name, value in seen.items() if name not in _FINISHED}


def _account_is_current(account: Account) -> bool:
    polls = account.polls.filter(kind__in=(Poll.Kind.POOLS, Poll.Kind.JOBS))
    return sum(map(is_current, polls)) == 2


def _read(account: Account, now: datetime, finished_before: dict[str, list[int] | None] | None) -> _Reading:
    reading = _Reading()
    jobs_on: dict[str, list[dict[str, float]]] = defaultdict(list)
    uncounted = set()
    # A job that is this young and was not in the last sample has finished all its tasks since then.
    young = now - timedelta(minutes=MAX_STRIDE) - GRACE
    jobs = _followed_jobs(account, young)
    slots, unwatched = _running_slots(jobs), _unwatched_ends(jobs)
    for job in jobs:
        is_young = job.creation_time is not None and job.creation_time > young
        if not (is_current(job.poll) or (is_young and not job.poll.synced_at and not job.poll.error)):
            reading.finished[str(job.pk)] = None
            if not job.finished:
                uncounted.add(job.pool_key)
                if job.running_tasks:
                    reading.jobs[job] = {"uncosted_minutes": 1}
            continue
        counts = reading.finished[str(job.pk)] = [
            job.succeeded_tasks - unwatched[job.pk, "success"],
            job.failed_tasks - unwatched[job.pk, "failure"],
        ]
        before = None if finished_before is None else finished_before.get(str(job.pk), [0, 0] if is_young else None)
        # A rerun lowers a count.
        steps = [max(0, new - old) for new, old in zip(counts, before or counts, strict=True)]
        running = 0 if job.state == "completed" else job.running_tasks
        if not job.finished or running or any(steps):
            seen = {"queued": job.queued_tasks, "running": running, "slots": slots.get(job.pk, 0) if running else 0}
            seen |= dict(zip(_FINISHED, steps, strict=True))
            reading.account.update(seen)
            reading.jobs[job] = {"minutes": 1, "task_minutes": 1, **seen}
            jobs_on[job.pool_key].append(reading.jobs[job])
    reading.returned += [job for job in jobs if job.rolled_up_at and job in reading.jobs]

    partial = bool(uncounted)
    for pool in _living_pools(account):
        if not is_current(pool.poll):
            partial = True
            _mark_uncosted(jobs_on[pool.key])
            continue
        nodes = node_measures(pool.node_counts) + Counter(target=pool.target_nodes)
        reading.account.update(nodes)
        reading.pools[pool] = nodes + Counter(minutes=1)
        reading.returned += [pool] if pool.rolled_up_at else []
        if pool.key not in uncounted:
            reading.pools[pool].update(_task_totals(jobs_on[pool.key]), task_minutes=1)
            _share_busy_nodes(nodes, jobs_on[pool.key])
        else:
            # The job that was not read may hold all the other slots.
            slots_in_all = pool.task_slots_per_node * sum(nodes[f"busy_{kind}"] for kind in KINDS)
            if _share_busy_nodes(nodes, jobs_on[pool.key], slots_in_all) < slots_in_all:
                _mark_uncosted(jobs_on[pool.key])
    reading.account.update(minutes=1, task_minutes=1, partial_minutes=int(partial))
    return reading


def _followed_jobs(account: Account, young: datetime) -> list[Job]:
    """Find the jobs whose counts can still change, or changed for the last time just now."""
    counts: tuple[str, ...] = ("active_tasks", "running_tasks", "succeeded_tasks", "failed_tasks")
    counts += ("inferred_succeeded_tasks", "inferred_failed_tasks")
    return list(
        account.jobs.living()
        .filter(Q(poll__due_at__isnull=False) | Q(poll__synced_at__gte=young), unsettled=True)
        .exclude(poll__kind=Poll.Kind.OLD_TASKS)
        .select_related("poll")
        .only(
            "account", "team", "state", "gone_at", "creation_time", "pool_key", "rolled_up_at", *counts, *_POLL_COLUMNS
        )
    )


def _living_pools(account: Account) -> list[Pool]:
    sizes = ("target_dedicated_nodes", "target_low_priority_nodes", "task_slots_per_node")
    pools = account.pools.living().filter(poll__isnull=False).select_related("poll")
    return list(pools.only("account", "team", "key", "node_counts", "rolled_up_at", *sizes, *_POLL_COLUMNS))


def _running_slots(jobs: list[Job]) -> dict[int, int]:
    busy = [job.pk for job in jobs if job.running_tasks]
    tasks = Task.objects.living().filter(state__in=("preparing", "running")).values_list("job").order_by()
    slots = tasks.annotate(Sum("required_slots"))
    return {pk: held for some in batched(busy, OWNERS_AT_ONCE) for pk, held in slots.filter(job__in=some)}


def _unwatched_ends(jobs: list[Job]) -> Counter[tuple[int, str]]:
    """Count, by job and result, what the tallies learned of times that have no samples. It belongs in no minute."""
    ends = UnseenEnds.objects.filter(job__in=[job.pk for job in jobs if job.inferred_tasks], unwatched=True)
    sums = ends.values_list("job", "result").annotate(Sum("tasks")).order_by()
    return Counter({(pk, result): tasks for pk, result, tasks in sums})


def _task_totals(jobs: list[dict[str, float]]) -> dict[str, int]:
    return {name: int(sum(job[name] for job in jobs)) for name in ("queued", "running", "slots", *_FINISHED)}


def _share_busy_nodes(nodes: Counter[str], jobs: list[dict[str, float]], min_slots: int = 0) -> float:
    """Divide busy nodes by the slots that the jobs hold, or by `min_slots` if that is more. Return the slots held."""
    if held := sum(job["slots"] for job in jobs):
        for job in jobs:
            job |= {f"busy_{kind}": nodes[f"busy_{kind}"] * job["slots"] / max(held, min_slots) for kind in KINDS}
    return held


def _mark_uncosted(jobs: list[dict[str, float]]) -> None:
    for job in jobs:
        job["uncosted_minutes"] = int(job["slots"] > 0)
