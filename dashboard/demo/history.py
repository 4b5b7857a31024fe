"""Gives a demo account a past: a week of samples that leads up to what the mirror holds now, and prices."""

import math
import random
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from datetime import datetime, timedelta

from django.db import transaction
from django.utils import timezone

from dashboard.accounts.models import Account
from dashboard.history.models import AccountSample, ChargePass, JobSample, PoolSample, Price
from dashboard.history.periods import minute_of, time_of
from dashboard.history.prices.table import DEFAULT_CURRENCY, with_machines
from dashboard.history.series import ended_at
from dashboard.history.store import Row, periods_since, store_past
from dashboard.history.uses import KINDS, node_measures
from dashboard.mirror.events import event
from dashboard.mirror.models import Event, Job, Pool
from dashboard.simulator.catalog import vm_size
from dashboard.simulator.load import Load

Periods = Sequence[tuple[int, int]]

# A budget's forecast goes by the seven whole days before today.
PAST = timedelta(days=8)
# The dashboard itself was down for these minutes, counted back from now.
OUTAGE = range(14 * 60 - 85, 14 * 60)
DEFAULT_LOAD = Load("An ordinary working day", 0.3, 0.85, weekend=0.6)
_SPOT_SHARE = 0.2
_WINDOWS_PER_CORE = 0.046
# A pool's ordinary days fade into its present over this many minutes.
_FADE = 15
_MIN_SETTLED = 60
_STEADY_STATES = ("idle", "running")
_RESIZES_EVERY = 60


@transaction.atomic
def backfill(account: Account, loads: Mapping[str, Load] | None = None) -> None:
    """Write the account's past week, and its prices. `loads` has each pool's daily load."""
    now = timezone.now()
    periods: Periods = [
        (grain.value, start)
        for grain, start in periods_since(minute_of(now - PAST), now)
        if minute_of(now) - start not in OUTAGE
    ]
    jobs = defaultdict(list)
    for job in account.jobs.all():
        jobs[job.pool_key].append(job)
    together: dict[float, list[Row]] = defaultdict(list)
    for pool in account.pools.all():
        load = (loads or {}).get(pool.name, DEFAULT_LOAD)
        work = {job: _job_past(job, pool, load, periods) for job in jobs[pool.key]}
        rows, events = pool_past(pool, load, periods, work)
        for job, its_rows in work.items():
            store_past(JobSample, job.pk, its_rows)
        store_past(PoolSample, pool.pk, rows)
        Event.objects.bulk_create(events)
        for row in rows:
            together[row[1]].append(row)
    totals = (_total(*period, together[period[1]]) for period in periods if together[period[1]])
    store_past(AccountSample, account.pk, totals)
    ChargePass.objects.filter(account=account).delete()
    enter_prices(account)


def _total(grain: int, start: int, rows: list[Row]) -> Row:
    return (grain, start, grain, grain, *list(map(sum, zip(*rows, strict=True)))[4:], 0)


def enter_prices(account: Account) -> None:
    prices = []
    for machine in {machine for _, machine in with_machines([account], account.pools.all())}:
        size = vm_size(machine.vm_size)
        hourly = size.price + (_WINDOWS_PER_CORE * size.cores if machine.system == "windows" else 0)
        amounts = {"dedicated": round(hourly, 4), "spot": round(hourly * _SPOT_SHARE, 4)}
        prices.append(Price(**machine._asdict(), **amounts, currency=DEFAULT_CURRENCY, source=Price.Source.UPLOAD))
    Price.objects.bulk_create(prices, ignore_conflicts=True)


def _job_past(job: Job, pool: Pool, load: Load, periods: Periods) -> list[Row]:
    """Draw a job's samples: an even pace until its last task changed, or until now if it has tasks running."""
    now = minute_of(timezone.now())
    first = minute_of(job.creation_time or job.changed_at)
    last = minute_of(ended_at(job) or timezone.now())
    busy_until = now if job.running_tasks else minute_of(job.last_task_change or job.changed_at)
    length = max(1, min(busy_until, last) - first)
    slots = pool.current_nodes * pool.task_slots_per_node
    running = job.running_tasks or min(slots, math.ceil(job.completed_tasks * load.task_seconds / 60 / length))
    spot = pool.current_low_priority_nodes / (pool.current_nodes or 1)
    rows: list[Row] = []
    for minutes, start in periods:
        if first <= start < last:
            before, after = (min(1, (at - first) / length) for at in (start, start + minutes))
            done = [int(total * after) - int(total * before) for total in (job.succeeded_tasks, job.failed_tasks)]
            queued = job.queued_tasks + int(job.completed_tasks * (1 - after))
            held = running * minutes if before < 1 else 0
            nodes = held / pool.task_slots_per_node
            tasks = (queued * minutes, held, held, *done)
            rows.append((minutes, start, minutes, minutes, *tasks, nodes * (1 - spot), nodes * spot, 0))
    return rows


def pool_past(
    pool: Pool, load: Load, periods: Periods, work: Mapping[Job, Sequence[Row]]
) -> tuple[list[Row], list[Event]]:
    """Draw a pool's ordinary days, then its present jobs' hours, with each node's trouble from when it began."""
    now, born = minute_of(timezone.now()), minute_of(pool.creation_time or pool.changed_at)
    current = [job.creation_time for job in work if job.creation_time and (job.running_tasks or job.queued_tasks)]
    settled = min([now - _MIN_SETTLED, *map(minute_of, current)])
    by_start: dict[float, list[Row]] = defaultdict(list)
    for row in (row for rows in work.values() for row in rows):
        by_start[row[1]].append(row)
    troubles, events = _troubles(pool)
    sizes = _sizes(pool, load, settled)
    wobble = _wobble(pool.name)
    per_node, measures = pool.task_slots_per_node, node_measures(pool.node_counts)
    busy_now = (measures["busy_dedicated"] + measures["busy_spot"]) / (pool.usable_nodes or 1)

    rows: list[Row] = []
    last_target, last_present, owed = None, (0, 0), [0.0, 0.0]
    for minutes, start in periods:
        if start < born:
            continue
        present, target = sizes(start)
        if last_target and target != last_target:
            before, after = (dict(zip(KINDS, each, strict=True)) for each in (last_target, target))
            events.append(event(pool, "target", time_of(start), before, after))
        ordinary = min(1, max(0, (settled - start) / _FADE))
        demand = (0.85 if load.scales else load.busy_share(start * 60)) * wobble(start)
        share = min(1, demand) * ordinary + busy_now * (1 - ordinary)
        nodes = []
        for kind, number, earlier in zip(KINDS, present, last_present, strict=True):
            lost = [sum(since <= start for since in troubles[f"{use}_{kind}"]) for use in ("broken", "preempted")]
            starting = max(0, number - earlier) * min(minutes, 4) if last_target else 0
            usable = max(0, (number - sum(lost)) * minutes - starting)
            busy = round(usable * share)
            nodes.append((busy, usable - busy, starting, lost[0] * minutes, 0, lost[1] * minutes))
        by_use = [number for pair in zip(*nodes, strict=True) for number in pair]

        # The work of jobs that have since been deleted, and that of those that are still there.
        known = sum(row[5] for row in by_start[start])
        running = max(0, round((by_use[0] + by_use[1]) * per_node * min(1, share + 0.5) - known))
        queued = round(running * max(0.02, demand - 0.75) * 4)
        finishing = running * 60 / load.task_seconds
        owed = [owed[0] % 1 + finishing * (1 - load.failure_rate), owed[1] % 1 + finishing * load.failure_rate]
        own = (queued, running, running, int(owed[0]), int(owed[1]))
        tasks = list(map(sum, zip(own, *(row[4:9] for row in by_start[start]), strict=True)))
        rows.append((minutes, start, minutes, minutes, *tasks, sum(target) * minutes, *by_use[:10], sum(by_use[10:])))
        last_target, last_present = target, present
    return rows, events


def _sizes(pool: Pool, load: Load, settled: int) -> Callable[[int], tuple[tuple[int, int], tuple[int, int]]]:
    """Build a function that gives the dedicated and Spot nodes that it had at a minute, and those that it wanted."""
    present = (pool.current_dedicated_nodes, pool.current_low_priority_nodes)
    wanted = (pool.target_dedicated_nodes, pool.target_low_priority_nodes)
    resized = minute_of(pool.allocation_state_transition_time or pool.changed_at) if pool.resize_errors else settled
    base_share = max(load.busy_share(settled * 60), load.high / 2 if any(present) else load.high)

    def at(minute: int) -> tuple[tuple[int, int], tuple[int, int]]:
        if minute >= settled or not load.scales or not base_share:
            return present, wanted if minute >= resized else present
        factor = load.busy_share((minute - minute % _RESIZES_EVERY) * 60) / base_share
        scaled = (round(wanted[0] * factor), round(wanted[1] * factor))
        return scaled, scaled

    return at


def _troubles(pool: Pool) -> tuple[dict[str, list[int]], list[Event]]:
    """Find since when each of today's broken and preempted nodes has been so, and the events that said it."""
    since, events = defaultdict(list), list(_errors(pool))
    for node in pool.nodes.exclude(state__in=_STEADY_STATES):
        kind, at = KINDS[not node.is_dedicated], node.state_transition_time or node.changed_at
        for measure in node_measures({kind: {node.state: 1}}):
            since[f"{measure.partition('_')[0]}_{kind}"].append(minute_of(at))
        events.append(event(node, "state", at, "idle", node.state))
    return since, events


def _errors(pool: Pool) -> Iterator[Event]:
    if pool.resize_errors and pool.allocation_state_transition_time:
        yield event(pool, "resize_errors", pool.allocation_state_transition_time, [], pool.resize_errors)
    if error := pool.auto_scale_error:
        edited = datetime.fromisoformat(pool.properties["lastModified"])
        yield event(pool, "formula", edited, "", pool.properties["autoScaleFormula"])
        yield event(pool, "formula_error", edited, None, error["code"])


def _wobble(seed: str) -> Callable[[int], float]:
    """Build a factor that moves around 1, and is never quite the same on two days."""
    chance = random.Random(seed)
    slow, medium, fast = (chance.uniform(0.7, 1.3) / minutes for minutes in (310, 47, 7))
    return lambda at: 1 + 0.12 * math.sin(at * slow) + 0.08 * math.sin(at * medium) + 0.04 * math.sin(at * fast)
