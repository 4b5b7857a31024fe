"""A job's analytics. It reads the stored summary and never the tasks, so its cost is the same for any job."""

from datetime import timedelta
from typing import Any

import msgspec
from django.http import HttpRequest
from django.http.response import HttpResponseBase
from django.utils.safestring import SafeString

from dashboard.analytics.figures import Figures, NodeResult, Point, SlowTask, Spread
from dashboard.analytics.models import summary_of
from dashboard.base.words import listed, span
from dashboard.mirror.models import Job, Task
from dashboard.mirror.states import Status
from dashboard.web.components.charts import Series, bar_chart, time_chart
from dashboard.web.components.export import csv_response
from dashboard.web.components.links import here_with
from dashboard.web.components.markup import NOTHING, badge, html, name_link, number
from dashboard.web.components.resource_columns import node_link
from dashboard.web.components.tables import Column, table
from dashboard.web.views.resources.common import resource_at, show_resource

MAX_SLOW_TASKS_SHOWN = 10
TABLES = ("progress", "run_time", "queue_time", "slowest", "nodes")
_FAILED, _SUCCEEDED = Status("Failed", "bad"), Status("Succeeded", "ok")


def job_analytics(request: HttpRequest, **ids: str) -> HttpResponseBase:
    job = resource_at(request, Job, ids)
    summary = summary_of(job)
    context: dict[str, Any] = {}
    if request.GET.get("format") == "csv":
        name = request.GET.get("table", "progress")
        if name in TABLES:
            rows = summary and (summary.nodes if name == "nodes" else getattr(summary.figures, name))
            return csv_response(f"{job.name}-{name}", map(msgspec.structs.asdict, getattr(rows, "bands", rows) or ()))
        context["error"] = f"table: {name!r} is not one of {listed(TABLES, 'or')}."
    if summary:
        figures = summary.figures
        context |= {
            "summary": summary,
            "current": summary.is_current(job),
            "figures": figures,
            "deleted": job.deleted_tasks + job.cancelled_tasks,
            "export": here_with(request, "table", format="csv"),
            "all_by_duration": job.get_page_url("tasks", {"ordering": "-run_seconds"}),
            "progress": figures.progress and _progress(figures.progress),
            "run_chart": figures.run_time and _histogram("Tasks by run time", figures.run_time),
            "queue_chart": figures.queue_time and _histogram("Tasks by time in the queue", figures.queue_time),
            "slowest": figures.slowest and _slowest(job, figures),
            "nodes": figures.worst_nodes and _nodes(job, figures),
        }
    return show_resource(request, "analytics/job.html", job, context, status=400 if "error" in context else 200)


def _progress(points: list[Point]) -> SafeString:
    step = points[1].at - points[0].at if len(points) > 1 else timedelta(seconds=1)
    series = [
        Series("Succeeded", "ok", [point.succeeded for point in points]),
        Series("Failed", "bad", [point.failed for point in points]),
        Series("Deleted before a result was seen", "spot", [point.deleted_unfinished for point in points]),
        Series("Added", "plain", [point.added for point in points], line=True),
    ]
    return time_chart("Tasks added and finished over time", points[0].at - step, step, series, unit="Tasks")


def _histogram(title: str, spread: Spread) -> SafeString:
    bands = spread.bands
    series = [
        Series("Succeeded", "ok", [band.succeeded for band in bands]),
        Series("Failed", "bad", [band.failed for band in bands]),
        Series("Unfinished", "busy", [band.unfinished for band in bands]),
    ]
    names = [f"{span(band.from_seconds)} to {span(band.to_seconds)}" for band in bands]
    labels = [span(band.from_seconds).replace(" min", "m").replace(" ", "") + "+" for band in bands]
    return bar_chart(title, labels, series, unit="Tasks", points=names)


def _node(job: Job, row: SlowTask | NodeResult) -> SafeString:
    return node_link(Task(job=job, pool_name=row.pool_id, node_name=row.node_id))


def _slowest(job: Job, figures: Figures) -> SafeString:
    def name(task: SlowTask) -> str:
        return task.id if job.tasks_expired_at else name_link(Task(job=job, name=task.id).get_absolute_url(), task.id)

    columns = [
        Column("Task", name, css="lead"),
        Column[SlowTask]("Result", lambda task: badge(_FAILED if task.result == "failure" else _SUCCEEDED)),
        Column[SlowTask]("Node", lambda task: _node(job, task), css="wide"),
        Column[SlowTask]("Ran for", lambda task: span(task.run_seconds), css="num"),
    ]
    return table(columns, figures.slowest[:MAX_SLOW_TASKS_SHOWN])


def _nodes(job: Job, figures: Figures) -> SafeString:
    def tasks(node: NodeResult, result: str) -> str:
        return "" if job.tasks_expired_at else job.get_page_url("tasks", {"node_id": node.node_id, "result": result})

    def failed(node: NodeResult) -> SafeString:
        figure = number(node.failed, "bad", tasks(node, "failure") if node.failed > node.failed_earlier else "")
        again = html('{}<span class="note">{} earlier</span>', figure, f"{node.failed_earlier:,}")
        return again if node.failed_earlier else figure

    def mean(node: NodeResult) -> str:
        return NOTHING if node.mean_seconds is None else span(node.mean_seconds)

    columns = [
        Column[NodeResult]("Node", lambda node: _node(job, node), css="lead"),
        Column[NodeResult]("Succeeded", lambda node: number(node.succeeded, "", tasks(node, "success")), css="num"),
        Column("Failed", failed, css="num"),
        Column("Mean run time", mean, css="num"),
    ]
    return table(columns, figures.worst_nodes)
