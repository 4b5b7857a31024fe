"""When a job will finish, from what the mirror has seen of it. The cost does not grow with the job."""

from dataclasses import dataclass
from datetime import datetime, timedelta

from django.core.cache import cache
from django.db.models import QuerySet
from django.utils import timezone

from dashboard.analytics.forecast import (
    ARRIVAL_SECONDS,
    MAX_CHANGES,
    MAX_RUNNING,
    Bounds,
    ForecastInput,
    Unknown,
    forecast,
    forecast_from_backlog,
    is_arriving,
)
from dashboard.analytics.models import JobSummary
from dashboard.mirror.freshness import is_stale
from dashboard.mirror.models import Job, Poll, Task

CACHE_SECONDS = 15
# Once this share of the tasks that left did so unseen, the ends that were seen no longer give the pace.
UNSEEN_SHARE = 0.1

_WHY = {
    Unknown.ARRIVING: "Tasks are still being added.",
    Unknown.TOO_EARLY: "Too few tasks have finished to tell.",
    Unknown.STALLED: "Nothing is moving.",
    Unknown.PAUSED: "The job is paused.",
    Unknown.STALE: "The figures are out of date.",
}


@dataclass(frozen=True)
class Estimate:
    """When a job will finish: either a range or the reason why there is none."""

    earliest: datetime | None = None
    latest: datetime | None = None
    unknown: Unknown | None = None

    @property
    def why(self) -> str:
        return _WHY[self.unknown] if self.unknown else ""


def select_estimate_inputs(jobs: QuerySet[Job]) -> QuerySet[Job]:
    """Load what `estimate_finish` reads along with the jobs, which saves two queries for each."""
    return jobs.select_related("poll", "summary").defer("summary__stored_figures", "summary__stored_nodes")


def estimate_finish(job: Job, *, stopped: bool) -> Estimate | None:
    """Estimate a job's finish, or return None if it has nothing left to run. `stopped`: no worker is reading Azure."""
    if job.finished or not (job.active_tasks or job.running_tasks):
        return None
    poll: Poll | None = getattr(job, "poll", None)
    if stopped or job.account.paused or (poll and (poll.error or is_stale(poll))):
        return Estimate(unknown=Unknown.STALE)
    if job.state in ("disabled", "disabling"):
        return Estimate(unknown=Unknown.PAUSED)
    if not (poll and poll.swept_at and poll.synced_at and poll.watermark):
        return Estimate(unknown=Unknown.TOO_EARLY)
    # Tasks' times are on the service's clock, which is past the watermark where it runs ahead of ours.
    service_time = max(poll.watermark, job.last_task_change or poll.watermark)
    key = f"estimate-{job.pk}-{job.total_tasks}-{service_time.timestamp() // CACHE_SECONDS}"
    found: Estimate | None = cache.get(key)
    if found is None:
        left = _seconds_left(job, service_time, poll.synced_at)
        if isinstance(left, Unknown):
            found = Estimate(unknown=left)
        else:
            earliest, latest = (poll.synced_at + timedelta(seconds=min(round(seconds), 10**9)) for seconds in left)
            found = Estimate(earliest, latest)
        cache.set(key, found, 4 * CACHE_SECONDS)
    if found.earliest and found.latest:
        return Estimate(max(found.earliest, timezone.now()), max(found.latest, timezone.now()))
    return found


def _seconds_left(job: Job, service_time: datetime, synced_at: datetime) -> Bounds | Unknown:
    seen = _forecast_input(job, service_time)
    summary: JobSummary | None = getattr(job, "summary", None)
    if summary and _ends_go_unseen(job, summary) and not is_arriving(seen.now, seen.additions):
        from_backlog = forecast_from_backlog(synced_at.timestamp(), summary.backlog)
        # One deletion alone is someone cancelling tasks, which says nothing of the pace.
        if len(summary.backlog) > 1 and from_backlog is not Unknown.STALLED:
            return from_backlog
    return forecast(seen)


def _ends_go_unseen(job: Job, summary: JobSummary) -> bool:
    """Tell whether tasks are deleted before their ends are seen. If most successes stay, the rest were cancelled."""
    cleared = summary.deleted_succeeded + summary.deleted_unfinished
    return (
        cleared > summary.succeeded_tasks - job.deleted_succeeded_tasks
        and summary.deleted_unfinished > UNSEEN_SHARE * cleared
    )


def _forecast_input(job: Job, now: datetime) -> ForecastInput:
    # A job manager runs for as long as its job does, whatever the other tasks take.
    manager = str(job.properties.get("jobManagerTask", {}).get("id", "")).lower()
    tasks = Task.objects.filter(job=job).exclude(key=manager)
    latest = tasks.filter(state_transition_time__isnull=False).order_by("-state_transition_time")
    changes = list(latest.values_list("state", "creation_time", "start_time", "end_time")[:MAX_CHANGES])
    additions = [added for _, added, _, _ in changes if added]
    if len(changes) == MAX_CHANGES:
        # In a busy job, the latest changes may not reach back to a batch that has only just come.
        lately = now - timedelta(seconds=ARRIVAL_SECONDS)
        just_added = latest.filter(state_transition_time__gt=lately, creation_time__gt=lately)
        additions += filter(None, just_added.values_list("creation_time", flat=True)[:1])
    running = tasks.living().filter(state="running").order_by("key")
    starts = running.values_list("state_transition_time", flat=True)[:MAX_RUNNING] if job.running_tasks else ()
    managing = bool(manager) and job.tasks.living().filter(key=manager, state="running").exists()
    return ForecastInput(
        now=now.timestamp(),
        queued=job.active_tasks,
        running=job.running_tasks - managing,
        starts=[start.timestamp() for start in starts if start],
        runs=[
            (start.timestamp(), end.timestamp())
            for state, _, start, end in changes
            if state == "completed" and start and end
        ],
        additions=[added.timestamp() for added in additions],
    )
