"""Runs as cells of a table, and as charts."""

from collections.abc import Collection, Sequence
from typing import Any

from django.utils import timezone
from django.utils.safestring import SafeString
from django.utils.text import capfirst

from dashboard.base.words import day, span
from dashboard.history.figures import money
from dashboard.history.prices.table import PriceTable
from dashboard.mirror.states import Status
from dashboard.web.components.charts import Series, bar_chart
from dashboard.web.components.clock import between, day_and_time
from dashboard.web.components.markup import NOTHING, BarSegment, ago, badge, bar, html, name_link, number, with_note
from dashboard.web.components.tables import Column
from dashboard.workloads.cost import cost_of
from dashboard.workloads.models import Run, RunState, Workload
from dashboard.workloads.verdict import finish_of, standing, verdict

_TONES = {
    "ok": "Succeeded",
    "quiet": "No failure seen",
    "wait": "Late, or a few failures",
    "bad": "Failed",
    "busy": "Under way",
}


def verdict_on(run: Run, untrusted: Collection[int]) -> Status:
    return verdict(run, trusted=run.workload.account_id not in untrusted)


def standing_of(workload: Workload, untrusted: Collection[int]) -> Status:
    return standing(workload, trusted=workload.account_id not in untrusted)


def task_segments(run: Run) -> list[BarSegment]:
    return [
        BarSegment("Succeeded", "ok", run.succeeded_tasks),
        BarSegment("Failed", "bad", run.failed_tasks),
        BarSegment("Result not known", "spot", run.unknown_tasks),
        BarSegment("Running", "busy", run.running_tasks),
        BarSegment("Never finished" if run.ended_at else "Queued", "quiet", run.queued_tasks + run.dropped_tasks),
    ]


def expected_tasks(run: Run) -> int:
    """Count its tasks, with those of the steps that have yet to come."""
    return max(run.total_tasks, 100 * run.done_tasks // (run.percent + 1) if run.awaited else 0)


def _progress(run: Run | None) -> SafeString:
    if not (run and run.total_tasks):
        return NOTHING
    failed = f"{run.failed_tasks:,} failed" * bool(run.failed_tasks)
    said = (
        f"{run.percent}%{' so far' * run.open_ended}"
        if run.state == RunState.RUNNING
        else f"{run.total_tasks:,} task{'s' * (run.total_tasks > 1)}"
    )
    return with_note(bar(task_segments(run), expected_tasks(run)), said, failed)


def _finish(run: Run | None) -> SafeString:
    """Say when the run ended or should, above its deadline."""
    if run is None:
        return NOTHING
    finish = finish_of(run)
    if run.ended_at:
        return with_note(html("Ended {}", day_and_time(run.ended_at)), f"took {span(run.length or 0)}")
    if finish and finish.earliest and finish.latest:
        said: str = capfirst(between(finish.earliest, finish.latest))
    elif finish:
        said = html("Not before {}", day_and_time(finish.not_before)) if finish.not_before else "No finish time"
    else:
        said = html("Due {}", day_and_time(run.at))
    return with_note(SafeString(said), run.finish_by and html("needed by {}", day_and_time(run.finish_by)))


def schedule_of(workload: Workload) -> str:
    if workload.job_schedule:
        return "Batch job schedule"
    return f"{workload.timetable}, {workload.time_zone}" if workload.schedule else "No schedule"


def workload_columns(
    untrusted: Collection[int], *, name_accounts: bool, of_runs: bool = False
) -> list[Column[Workload]]:
    """Build the columns of a list of workloads. With `of_runs`, each name leads to the run."""

    def named(workload: Workload) -> SafeString:
        page = workload.leading_run if of_runs and workload.leading_run else workload
        return with_note(
            name_link(page.get_absolute_url(), workload.name),
            workload.account.name * name_accounts,
            schedule_of(workload),
        )

    return [
        Column("Workload", named, "name", "lead"),
        Column[Workload]("Latest run", lambda workload: badge(standing_of(workload, untrusted))),
        Column[Workload]("Progress", lambda workload: _progress(workload.leading_run), css="meter"),
        Column[Workload]("Finish", lambda workload: _finish(workload.leading_run), css="finish"),
        Column[Workload]("Next due", lambda workload: ago(workload.next_due_at), "next_due_at", "num wide"),
    ]


def cost_cell(run: Run, prices: PriceTable) -> SafeString:
    cost = cost_of(run, prices) if run.started_at else None
    return NOTHING if cost is None else html("{} <small>{}</small>", money(cost), prices.currency)


def run_columns(untrusted: Collection[int], prices: PriceTable) -> list[Column[Run]]:
    def named(run: Run) -> SafeString:
        link = html('<a class="name" href="{}">{}</a>', run.get_absolute_url(), run_name(run))
        return with_note(link, capfirst(run.reason)) if run.reason else link

    return [
        Column("Run", named, "-at", "lead"),
        Column[Run]("Verdict", lambda run: badge(verdict_on(run, untrusted))),
        Column[Run]("Length", lambda run: span(int(run.length.total_seconds())) if run.length else NOTHING, css="num"),
        Column[Run]("Tasks", lambda run: number(run.total_tasks), "-total_tasks", "num wide"),
        Column[Run]("Failed", lambda run: number(run.failed_tasks, "bad"), "-failed_tasks", "num"),
        Column[Run]("Cost", lambda run: cost_cell(run, prices), css="num wide"),
    ]


def run_name(run: Run) -> str:
    local = timezone.localtime(run.at)
    return f"{local:%a} {day(local, year=local.year != timezone.localdate().year)}, {local:%H:%M}"


def run_charts(runs: Sequence[Run], prices: PriceTable) -> dict[str, Any]:
    """Draw the length, cost and failures of these runs, which come oldest first."""
    local = [timezone.localtime(run.at) for run in runs]
    daily = len({each.date() for each in local}) > len(runs) / 2
    labels = [day(each, year=False) if daily else f"{each:%H:%M}" for each in local]
    tones = ["busy" if run.state == RunState.RUNNING else verdict(run).tone for run in runs]
    points = [f"{run_name(run)}: {verdict(run).label.lower()}" for run in runs]
    seconds = [run.length.total_seconds() if run.length else None for run in runs]
    unit, size = ("Hours", 3600) if max(filter(None, seconds), default=0) > 3 * 3600 else ("Minutes", 60)
    lengths = [
        Series(
            label,
            tone,
            [each / size if each and own == tone else None for each, own in zip(seconds, tones, strict=True)],
        )
        for tone, label in _TONES.items()
    ]
    costs = [cost_of(run, prices) if run.started_at else None for run in runs]
    failures = [Series("Failed tasks", "bad", [run.failed_tasks for run in runs])]
    return {
        "length": bar_chart("Length of each run", labels, lengths, unit=unit, points=points, whole=False),
        "cost": any(costs)
        and bar_chart(
            "Cost of each run",
            labels,
            [Series(prices.currency, "busy", costs)],
            unit=prices.currency,
            points=points,
            whole=False,
        ),
        "failures": any(failures[0].values)
        and bar_chart("Failures of each run", labels, failures, unit="Failed tasks", points=points),
    }
