"""Suggests a workload for a job, from the jobs like it that the mirror has."""

import math
import re
import statistics
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta
from itertools import pairwise
from zoneinfo import ZoneInfo

from django.utils import timezone

from dashboard.base.words import shared_start
from dashboard.mirror.engines import Engine, engine_of
from dashboard.mirror.models import Job
from dashboard.mirror.task_kinds import kind_of
from dashboard.workloads.follow import in_full, past_jobs
from dashboard.workloads.job_schedules import free_name
from dashboard.workloads.models import Workload
from dashboard.workloads.steps import is_everlasting
from dashboard.workloads.update import Sight, Update

_JOBS_READ, _RUNS_READ, _FEWEST_RUNS = 600, 30, 3
_DAY = 24 * 60
# So many of the runs must start within so many minutes of the usual time.
_MOST, _ON_TIME = 0.7, 45
_HOURS_APART = (1, 2, 3, 4, 6, 8, 12)
# A date or a run's number, which the steps of one run share.
_STAMP = re.compile(r"\d[\d_-]{4,}\d")
_TIME_TO_START, _ROOM = timedelta(minutes=30), 1.5


@dataclass(frozen=True)
class Suggestion:
    # Not saved.
    workload: Workload
    # How many runs it would have had, and their median length.
    runs: int
    usual_seconds: float | None


def suggest(job: Job, zone: str) -> Suggestion:
    """Suggest the selection, and the schedule and limits if its runs are regular. `zone` is the reader's."""
    is_nextflow = engine_of(job) is Engine.NEXTFLOW
    jobs, pools = ([], [job.pool_key]) if is_nextflow else ([_pattern(job)], [])
    name = free_name("nextflow" if is_nextflow else re.sub(r"[\W_]*\*[\W_]*", "-", jobs[0]), job.account)
    workload = Workload(account=job.account, name=name, jobs=jobs, pools=pools, time_zone=zone)
    update = Update(workload, Sight(timezone.now()))
    update.take_in(in_full(job.account, past_jobs(workload, _JOBS_READ)))
    runs = update.runs.all[-_RUNS_READ:]
    lengths = [run.length.total_seconds() for run in runs if run.whole and run.length]
    starts = [run.at for run in runs]
    fits = [(*found, name) for name in (zone, "UTC") if (found := _schedule(starts, ZoneInfo(name)))]
    if fits:
        _, workload.schedule, workload.time_zone = min(fits, key=lambda fit: fit[0])
    if len(lengths) >= _FEWEST_RUNS:
        longest = sorted(lengths)[len(lengths) * 9 // 10] + _TIME_TO_START.total_seconds() / 3
        workload.finish_within = timedelta(minutes=30 * math.ceil(_ROOM * longest / 1800))
    workload.start_within = _TIME_TO_START if fits else None
    return Suggestion(workload, len(update.runs.all), statistics.median(lengths) if lengths else None)


def _pattern(job: Job) -> str:
    """Put * for what varies in the id. Other steps of the same run widen it to what they all begin with."""
    if is_everlasting(job):
        return job.key
    own = re.sub(r"#(?:[\W_t]?#)*", "*", kind_of(job.key))
    if not (first_word := re.match(r"[a-z]{3,}[_-]", job.key)):
        return own
    alike = job.account.jobs.filter(key__startswith=first_word[0]).order_by("-creation_time")[:_JOBS_READ]
    stamped = [(stamp[0], kind_of(key)) for key in alike.values_list("key", flat=True) if (stamp := _STAMP.search(key))]
    stamps = {stamp for stamp, kind in stamped if kind == kind_of(job.key)}
    steps = {kind for stamp, kind in stamped if stamp in stamps}
    return shared_start([kind.partition("#")[0] for kind in steps]) + "*" if len(steps) > 1 else own


def _schedule(starts: Sequence[datetime], zone: ZoneInfo) -> tuple[int, str] | None:
    """Find the cron expression that these starts follow in this zone, and by how many minutes they stray from it."""
    if len(starts) < _FEWEST_RUNS:
        return None
    local = [start.astimezone(zone) for start in starts]
    gap = statistics.median((later - earlier).total_seconds() / 60 for earlier, later in pairwise(starts))
    hours = next((each for each in _HOURS_APART if abs(gap - 60 * each) < 10 * each), 24)
    period, minutes = 60 * hours, [60 * each.hour + each.minute for each in local]

    def offset(minute: int, usual: int) -> int:
        return (minute - usual + period // 2) % period - period // 2

    usual = min(minutes, key=lambda one: sum(abs(offset(other, one)) for other in minutes))
    on_time = {
        start: offset(minute, usual)
        for start, minute in zip(local, minutes, strict=True)
        if abs(offset(minute, usual)) <= min(_ON_TIME, period / 6)
    }
    if len(on_time) < max(_FEWEST_RUNS, _MOST * len(starts)):
        return None
    first = (usual + min(on_time.values())) // 5 * 5 % period
    strays = sum(abs(offset(minute, usual)) for minute in minutes)
    if hours < 24:
        return strays, f"{first % 60} {'*' if hours == 1 else f'{first // 60}-23/{hours}'} * * *"
    # One that starts just after midnight may have been due just before.
    days = [start - timedelta(minutes=(60 * start.hour + start.minute - first) % _DAY) for start in on_time]
    return (strays, f"{first % 60} {first // 60} {dates}") if (dates := _dates(days, gap)) else None


def _dates(days: Sequence[datetime], gap: float) -> str | None:
    """Return the last three fields of a cron expression for these days."""
    if gap > 20 * _DAY:
        return f"{days[0].day} * *" if len({each.day for each in days}) == 1 else None
    weekdays = {each.isoweekday() % 7 for each in days}
    between = [days[0] + timedelta(days=number) for number in range((days[-1].date() - days[0].date()).days + 1)]
    if len(days) < _MOST * sum(each.isoweekday() % 7 in weekdays for each in between):
        return None
    # A weekday that has yet to come round is taken to be like the others.
    skipped = {each.isoweekday() % 7 for each in between} - weekdays
    return f"* * {','.join(str(day) for day in range(7) if day not in skipped)}" if skipped else "* * *"
