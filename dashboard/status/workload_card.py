"""A workload as a stakeholder sees it. It names no job, pool or step."""

from dataclasses import dataclass
from datetime import datetime

from dashboard.access.roles import Access
from dashboard.analytics.estimate import Estimate
from dashboard.base.urls import segment
from dashboard.status.issues import PublicIssue, PublicIssues
from dashboard.workloads.models import Run, RunState, Workload
from dashboard.workloads.verdict import finish_of, standing, verdict

RUNS_SHOWN = 8


@dataclass(frozen=True)
class PastRun:
    at: datetime
    label: str
    tone: str
    seconds: float | None


@dataclass(frozen=True)
class WorkloadCard:
    label: str
    tone: str
    # Of the run that it is about. The first is None before any run.
    at: datetime | None
    started_at: datetime | None
    # None until it has started, and while nobody can say how much is to come.
    percent: int | None
    failed_tasks: int
    ended_at: datetime | None
    earliest: datetime | None
    latest: datetime | None
    not_before: datetime | None
    needed_by: datetime | None
    next_due_at: datetime | None
    hitches: list[PublicIssue]
    # Newest first.
    earlier: list[PastRun]


def workload_card(workload: Workload, access: Access | None, issues: PublicIssues, *, trusted: bool) -> WorkloadCard:
    runs = list((workload.runs.visible_to(access) if access else workload.runs).order_by("-at")[: RUNS_SHOWN + 1])
    run = workload.leading_run or Run()
    finish = (finish_of(run) if trusted else None) or Estimate()
    busy = run.steps.exclude(running_tasks=0, queued_tasks=0) if run.state == RunState.RUNNING else None
    places = busy.values_list("job__name", "pool_key") if busy is not None else ()
    subjects = [path for job, pool in places for path in (f"jobs/{segment(job)}", f"pools/{segment(pool)}")]
    return WorkloadCard(
        *standing(workload, trusted=trusted),
        at=run.at,
        started_at=run.started_at,
        percent=run.percent if run.started_at and not run.open_ended else None,
        failed_tasks=run.failed_tasks,
        ended_at=run.ended_at,
        earliest=finish.earliest,
        latest=finish.latest,
        not_before=finish.not_before,
        needed_by=run.finish_by,
        next_due_at=workload.next_due_at,
        hitches=issues.on(subjects),
        earlier=[_past(each) for each in runs if each.pk != run.pk][:RUNS_SHOWN],
    )


def _past(run: Run) -> PastRun:
    return PastRun(run.at, *verdict(run), run.length.total_seconds() if run.ended_at and run.length else None)
