"""Reads a job's analytics and its finish-time estimate."""

from datetime import datetime

import msgspec
from django.urls import path
from drf_spectacular.utils import OpenApiParameter, extend_schema
from rest_framework.request import Request
from rest_framework.response import Response

from dashboard.actions.targets import route_of
from dashboard.analytics.estimate import Estimate
from dashboard.analytics.figures import Figures, NodeResult
from dashboard.analytics.models import summary_of
from dashboard.api.serializers.structs import schema_of
from dashboard.api.views.base import ApiView
from dashboard.mirror.lookup import find_visible
from dashboard.mirror.models import Job
from dashboard.triage.outlook import finish_of
from dashboard.upkeep.heartbeats import outage


class JobReport(msgspec.Struct):
    # None until the job's tasks have been summed up for the first time.
    summarised_at: datetime | None
    # Whether no task has changed since.
    current: bool
    figures: Figures | None


class NodeReport(msgspec.Struct):
    # Always None: all the nodes come as one page.
    next: str | None
    results: list[NodeResult]


class JobView(ApiView):
    query_parameters = (
        OpenApiParameter("deleted", enum=["include"], description="Answer even if the job has been deleted."),
    )

    def get_object(self) -> Job:
        return find_visible(self.access, Job, self.kwargs, deleted="deleted" in self.request.query_params)


class JobAnalyticsView(JobView):
    @extend_schema(
        "job.analytics",
        summary="A job's progress, run and queue times, and slowest tasks",
        responses={200: schema_of(JobReport)},
    )
    def get(self, request: Request, **ids: str) -> Response:
        job = self.get_object()
        if summary := summary_of(job):
            return Response(JobReport(summary.made_at, summary.is_current(job), summary.figures))
        return Response(JobReport(None, False, None))


class JobNodesView(JobView):
    @extend_schema(
        "job.analytics_nodes", summary="A job's results on every node", responses={200: schema_of(NodeReport)}
    )
    def get(self, request: Request, **ids: str) -> Response:
        summary = summary_of(self.get_object())
        return Response(NodeReport(None, summary.nodes if summary else []))


class JobEstimateView(JobView):
    @extend_schema(
        "job.estimate",
        summary="When a job will finish; all null if it has nothing left to run",
        responses={200: schema_of(Estimate)},
    )
    def get(self, request: Request, **ids: str) -> Response:
        return Response(finish_of(self.get_object(), stopped=outage() is not None) or Estimate())


urlpatterns = [
    path(f"{route_of(Job)}analytics/", JobAnalyticsView.as_view(), name="job-analytics"),
    path(f"{route_of(Job)}analytics/nodes/", JobNodesView.as_view(), name="job-analytics-nodes"),
    path(f"{route_of(Job)}estimate/", JobEstimateView.as_view(), name="job-estimate"),
]
