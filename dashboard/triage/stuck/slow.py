"""Finds a job's slow tasks in the mirror, each with what the tasks like it took."""

import re
from collections.abc import Iterator
from datetime import datetime, timedelta
from itertools import islice
from typing import Any

import msgspec
from django.db.models import F, Min, QuerySet

from dashboard.base.times import parse_time
from dashboard.mirror.engines import Engine, engine_of
from dashboard.mirror.models import WATCHED_SPAN, Job, Task
from dashboard.mirror.parse import Object
from dashboard.mirror.recent_tasks import node_descriptions, recent_tasks
from dashboard.triage.context import RuleContext
from dashboard.triage.models import CommandKinds
from dashboard.triage.stuck.likeness import ENOUGH_TO_COMPARE, MIN_STUCK, Run, Usual, compare

MAX_RUNNING, LATEST, CONTEMPORARY, LONGEST = 1000, 500, 200, 50
EARLIER_JOBS, FEWEST_EARLIER_RUNS, MOST_SOUGHT_IN_THEM = 30, 3, 20
# The command lines that are read are those of tasks that have run this long.
READ_AFTER = timedelta(minutes=20)
# An answer is kept for five minutes, so it holds the tasks that will be suspect by then.
_AHEAD = 330
_COLUMNS = (
    *("pk", "key", "name", "display_name", "creation_time", "start_time", "run_seconds", "required_slots"),
    *("depends_on", "node_name", "gone_at"),
)
_RUN_ID = re.compile(r"[0-9a-f-]{6,}|\d+")


class Attempt(msgspec.Struct, frozen=True, array_like=True):
    pk: int
    key: str
    start: datetime
    # Whether the job's command lines have been read since it became slow.
    checked: bool


class Slow(msgspec.Struct):
    """Running tasks of one kind."""

    attempts: list[Attempt]
    usual: Usual


def running_tasks(job: Job) -> QuerySet[Task]:
    # A job manager runs for as long as its job does.
    manager = str(job.properties.get("jobManagerTask", {}).get("id", "")).lower()
    return job.tasks.living().filter(state="running").exclude(key=manager)


def earliest_start(job: Job) -> datetime | None:
    start: datetime | None = running_tasks(job).aggregate(at=Min("start_time"))["at"]
    return start


def longest_running(context: RuleContext, job: Job) -> timedelta:
    """Return at least the age of the job's oldest running task. An old answer will do: new tasks start later."""
    if not job.running_tasks:
        return timedelta()
    return context.age(context.ask(earliest_start, job, unless=[job.total_tasks, context.period(job)]))


def commands_read_at(context: RuleContext) -> dict[int, datetime]:
    return dict(CommandKinds.objects.filter(job__account=context.account).values_list("job", "read_at"))


def suspects(context: RuleContext, job: Job) -> list[tuple[Attempt, Usual]]:
    """List the tasks that have run far longer than most of their like. Some may have ended in the last minutes."""
    longest = longest_running(context, job)
    if longest.total_seconds() < MIN_STUCK:
        return []
    pool, read_at = context.pools.get(job.pool_key), context.once(commands_read_at).get(job.pk)
    basis = [context.period(job), context.now - longest, read_at]
    return [
        (attempt, slow.usual)
        for slow in context.ask(slow_tasks, job, pool and pool.pk, context.now, context.skew, unless=basis) or ()
        for attempt in slow.attempts
        if context.age(attempt.start).total_seconds() >= slow.usual.suspect_after
    ]


def slow_tasks(job: Job, pool_pk: int | None, now: datetime, skew: timedelta) -> list[Slow]:
    rows = list(_rows(running_tasks(job).order_by("start_time"))[:MAX_RUNNING])
    read = CommandKinds.objects.filter(job=job).first() or CommandKinds()
    checked = {row.key for row in rows if read.read_at and row.start_time < read.read_at + skew - READ_AFTER}
    # One that Azure did not list then has ended, or was deleted, without the mirror knowing yet.
    rows = [row for row in rows if row.key in read.running or not (read.complete and row.key in checked)]
    if not rows:
        return []
    ended = _ended(job, rows[0].start_time)
    stages, engine = _stages([*ended, *rows]), engine_of(job)

    def run(row: Any, end: datetime, command: int | None) -> Run:
        # The ids of TES are random, and say nothing of the step.
        name = "" if engine is Engine.TES else row.display_name or row.name
        start = row.start_time.timestamp()
        added = row.creation_time.timestamp() if row.creation_time else start
        seconds = end.timestamp() - start if row.run_seconds is None else row.run_seconds
        return Run(row.key, name, added, start, seconds, row.required_slots, stages[row.key], command)

    running = [run(row, now, read.running.get(row.key)) for row in rows]
    nodes = node_descriptions(pool_pk) if pool_pk and (job.deleted_tasks or not job.succeeded_tasks) else []
    idle_since = {node.get("id"): parse_time(node.get("stateTransitionTime")) for node in nodes if _is_idle(node)}

    def ended_by(row: Any) -> datetime:
        """One that was deleted before its end was seen took at most until it was missed, or its node fell idle."""
        missed, idle = (row.gone_at or now) + skew, idle_since.get(row.node_name)
        return min(missed, idle) if idle and idle > row.start_time else missed

    finished = {row.key: run(row, ended_by(row), read.succeeded.get(row.key)) for row in ended}
    finished |= {each.key: each for each in _reported(job, nodes, running[0], finished)}
    if engine in (Engine.NEXTFLOW, Engine.TES) and len(finished) < ENOUGH_TO_COMPARE < job.inferred_succeeded_tasks:
        finished |= {each.key: each for each in islice(_never_seen(job, running[0], skew), len(finished), LONGEST)}
    attempts = {row.key: Attempt(row.pk, row.key, row.start_time, row.key in checked) for row in rows}
    return [
        Slow([attempts[each.key] for each in slow], usual)
        for runs, usual in compare(running, [*finished.values(), *_earlier_runs(job, running, bool(finished))])
        if (slow := [each for each in runs if each.seconds + _AHEAD >= usual.suspect_after])
    ]


def _rows(tasks: QuerySet[Task]) -> QuerySet[Any]:
    return tasks.filter(start_time__isnull=False).values_list(*_COLUMNS, named=True)


def _ended(job: Job, since: datetime) -> list[Any]:
    """Sample the tasks that succeeded: the latest, the first to end after `since` and the longest. Add the vanished."""
    passed = job.tasks.filter(result="success", run_seconds__isnull=False, state_transition_time__isnull=False)
    rows = list(_rows(passed.order_by("-state_transition_time"))[:LATEST]) if job.succeeded_tasks else []
    if len(rows) == LATEST:
        rows += _rows(passed.filter(state_transition_time__gt=since).order_by("state_transition_time"))[:CONTEMPORARY]
        rows += _rows(passed.order_by("-run_seconds"))[:LONGEST]
    if job.deleted_tasks:
        rows += _rows(job.tasks.filter(state="running", gone_at__isnull=False).order_by("-gone_at"))[:LATEST]
    return rows


def _stages(rows: list[Any]) -> dict[str, int]:
    """Count, for each of these tasks, the longest line of dependencies among them that leads up to it."""
    stages: dict[str, int] = {}
    for row in sorted(rows, key=lambda row: row.start_time):
        needs = row.depends_on or {}
        parents = [str(name).lower() for name in needs.get("taskIds", ())]
        parents += [str(span[end]) for span in needs.get("taskIdRanges", ()) for end in ("start", "end")]
        stages[row.key] = max((stages.get(parent, 0) + 1 for parent in parents), default=0)
    return stages


def _is_idle(node: Object) -> bool:
    return str(node.get("state")).lower() == "idle"


def _never_seen(job: Job, model: Run, skew: timedelta) -> Iterator[Run]:
    """Yield the successes that only the nodes' counters showed. Each took less than the time between two reads."""
    lots = job.unseen_ends.filter(result="success", before__lte=F("after") + WATCHED_SPAN).order_by("-before")
    for lot in lots[:LONGEST]:
        start, seconds = (lot.after + skew).timestamp(), (lot.before - lot.after).total_seconds()
        for number in range(lot.tasks):
            yield model._replace(key=f"{lot.pk} {number}", added=start, start=start, seconds=seconds, command=None)


def _reported(job: Job, nodes: list[Object], model: Run, known: dict[str, Run]) -> Iterator[Run]:
    """Yield the successes that the pool's nodes remember. One that was never seen is taken to be set up as `model`."""
    for task in recent_tasks(nodes):
        if task.job_key == job.key and task.succeeded and task.start and task.end:
            key, start = task.name.lower(), task.start.timestamp()
            run = known.get(key) or model._replace(key=key, name=model.name and task.name, added=start, command=None)
            yield run._replace(start=start, seconds=task.end.timestamp() - start)


def _earlier_runs(job: Job, running: list[Run], has_others: bool) -> list[Run]:
    """List how the tasks with these ids fared in the pool's earlier jobs, whose ids differ only in a number or hash."""
    by_key = {run.key: run for run in running if run.seconds + _AHEAD >= MIN_STUCK}
    if engine_of(job) or len(by_key) > MOST_SOUGHT_IN_THEM or not job.creation_time:
        return []
    family = _RUN_ID.split(job.key)
    before = Job.objects.filter(account=job.account_id, pool_key=job.pool_key, creation_time__lt=job.creation_time)
    jobs = before.filter(key__startswith=family[0]).order_by("-creation_time").values_list("pk", "key")[:EARLIER_JOBS]
    tasks = Task.objects.filter(job__in=[pk for pk, key in jobs if _RUN_ID.split(key) == family], key__in=by_key)
    runs = [
        by_key[row.key]._replace(start=row.start_time.timestamp(), seconds=row.run_seconds, command=None)
        for row in _rows(tasks.filter(result="success", run_seconds__isnull=False))
    ]
    return runs if has_others or len(runs) >= FEWEST_EARLIER_RUNS else []
