"""Reads how the preparation and release tasks of jobs fared, where that could explain a wait."""

from contextlib import suppress
from datetime import datetime, timedelta
from typing import Any

import msgspec
from django.db.models import Exists, F, OuterRef, Q
from django.utils import timezone

from dashboard.accounts.budget import Share
from dashboard.accounts.connect import CALL_FAILURES, connected
from dashboard.accounts.models import Account
from dashboard.base.isolation import run_each
from dashboard.base.times import parse_time
from dashboard.base.urls import segment
from dashboard.batch import BatchError
from dashboard.mirror.models import MANY_RESTARTS, OPEN_JOB, Job, Task
from dashboard.mirror.parse import Object
from dashboard.mirror.redact import redacted
from dashboard.triage.evidence import TIME_LIMIT_SECONDS, Collector, ReadLimitReached
from dashboard.triage.models import SideTasks
from dashboard.triage.owners import PREPARATION

JOBS_PER_RUN = 20
SAMPLED = 2
# A preparation task hangs once it has run this long, and so many times the longest that succeeded.
TIME_TO_PREPARE, TIMES_THE_LONGEST = timedelta(minutes=30), 3
_PREPARATION, _RELEASE = "jobPreparationTaskExecutionInfo", "jobReleaseTaskExecutionInfo"


class FailedPreparation(msgspec.Struct):
    pool: str
    node: str
    code: str
    exit_code: int | None
    ended: datetime
    folder: str
    # Azure's `failureInfo`, as a viewer may see it.
    info: Object = {}

    @property
    def subject(self) -> str:
        return f"pools/{segment(self.pool)}/nodes/{segment(self.node)}"


class HungPreparation(msgspec.Struct):
    node: str
    started: datetime
    # Batch reports one that it keeps retrying as running.
    loops: bool
    # The longest that it took on another node, or 0.
    usual_seconds: float = 0


def hung_preparations(row: SideTasks | None, skew: timedelta) -> list[HungPreparation]:
    if row is None:
        return []
    return [
        each
        for each in msgspec.convert(row.hung_preparations, list[HungPreparation])
        if each.loops
        or row.read_at + skew - each.started
        > max(TIME_TO_PREPARE, TIMES_THE_LONGEST * timedelta(0, each.usual_seconds))
    ]


def failed_preparations(row: SideTasks | None) -> list[FailedPreparation]:
    return msgspec.convert(row.failed_preparations, list[FailedPreparation]) if row else []


def preparation_source(job: Job) -> str:
    return f"{PREPARATION} of {job.name}"


def read_side_tasks(account: Account) -> None:
    """Read the statuses of some jobs, starting with those that were read longest ago."""
    on_a_node = Exists(Task.objects.living().filter(job=OuterRef("pk"), state="preparing"))
    waits = Q(active_tasks__gt=0) | Q(on_a_node) | Q(side_tasks__hung_preparations__0__isnull=False)
    preparing = Q(waits, state="active", properties__has_key="jobPreparationTask")
    releasing = Q(state__in=("terminating", "deleting"), properties__has_key="jobReleaseTask")
    jobs = account.jobs.filter(preparing | releasing, OPEN_JOB, account__paused=False)
    rows: list[SideTasks] = []

    def read(job: Job) -> None:
        with suppress(*CALL_FAILURES):
            rows.append(_read(job))

    run_each(
        read, jobs.order_by(F("side_tasks__read_at").asc(nulls_first=True))[:JOBS_PER_RUN], seconds=TIME_LIMIT_SECONDS
    )
    with suppress(ReadLimitReached, *CALL_FAILURES):
        _collect(Collector(account), rows)


def _read(job: Job) -> SideTasks:
    row = SideTasks(job=job, read_at=timezone.now())
    if job.finished:
        row.releasing = [str(status.get("nodeId")) for status in _statuses(job, f"{_RELEASE}/state eq 'running'")]
    else:
        statuses = _statuses(job, f"{_PREPARATION}/result eq 'failure' or {_PREPARATION}/state eq 'running'")
        running = [status for status in statuses if _is_running(status)]
        failures = [_failure(job, status) for status in statuses if not _is_running(status)]
        row.failed_preparations = msgspec.to_builtins(failures)
        row.hung_preparations = msgspec.to_builtins(_long_running(job, running, row.read_at))
    row.save()
    return row


def _is_running(status: Object) -> bool:
    return str(status.get(_PREPARATION, {}).get("state")).lower() == "running"


def _long_running(job: Job, running: list[Object], now: datetime) -> list[HungPreparation]:
    found = []
    for status in running:
        run = status[_PREPARATION]
        started, loops = parse_time(run.get("startTime")) or now, run.get("retryCount", 0) >= MANY_RESTARTS
        if loops or now - started > TIME_TO_PREPARE:
            found.append(HungPreparation(str(status.get("nodeId", "")), started, loops))
    passed = _statuses(job, f"{_PREPARATION}/result eq 'success'") if found else []
    times = ([parse_time(status[_PREPARATION].get(name)) for name in ("startTime", "endTime")] for status in passed)
    longest = max(((end - start).total_seconds() for start, end in times if start and end), default=0)
    return [msgspec.structs.replace(each, usual_seconds=longest) for each in found]


def _statuses(job: Job, condition: str) -> list[Any]:
    try:
        with connected(job.account, Share.EVIDENCE) as client:
            return list(client.items(f"/{job.subject}/jobpreparationandreleasetaskstatus", filter=condition))
    except BatchError as error:
        if error.status not in (404, 409):
            raise
        return []


def _failure(job: Job, status: Object) -> FailedPreparation:
    run = status.get(_PREPARATION, {})
    return FailedPreparation(
        str(status.get("poolId", job.pool_name)),
        str(status.get("nodeId", "")),
        str(run.get("failureInfo", {}).get("code", "")),
        run.get("exitCode"),
        parse_time(run.get("endTime")) or parse_time(run.get("startTime")) or job.changed_at,
        str(run.get("taskRootDirectory", "")),
        redacted(run.get("failureInfo", {}), operator=False),
    )


def _collect(collector: Collector, rows: list[SideTasks]) -> None:
    for row in rows:
        ran = [failure for failure in failed_preparations(row) if failure.folder and failure.exit_code is not None]
        for failure in ran[:SAMPLED]:
            separator = "\\" if "\\" in failure.folder else "/"
            path = f"{failure.folder}{separator}stderr.txt"
            collector.read(failure.subject, preparation_source(row.job), failure.ended, failure.exit_code, path)
