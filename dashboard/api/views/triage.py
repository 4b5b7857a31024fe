"""Incidents and what people do about them, why a job waits, and how its tasks failed."""

from datetime import timedelta
from typing import Any

from django.urls import path
from drf_spectacular.utils import extend_schema, extend_schema_view
from rest_framework import mixins
from rest_framework.decorators import action
from rest_framework.request import Request
from rest_framework.response import Response
from rest_framework.routers import SimpleRouter

from dashboard.access.models import Role
from dashboard.actions.catalog import ACTIONS
from dashboard.actions.targets import route_of
from dashboard.api.serializers.bulk import BulkPreviewSerializer
from dashboard.api.serializers.triage import (
    EvidenceSerializer,
    FailedTaskSerializer,
    FailureGroupSerializer,
    IncidentDetailSerializer,
    IncidentSerializer,
    KeptWarmSerializer,
    WaitingSerializer,
)
from dashboard.api.views.base import ApiView, ApiViewSet, DetailView, ListView
from dashboard.api.views.resources import DELETED_TOO
from dashboard.bulk.select import preview
from dashboard.mirror.filters import TaskFilterSet
from dashboard.mirror.lookup import find_visible
from dashboard.mirror.models import Job, Node, Pool, Task
from dashboard.triage import respond
from dashboard.triage.evidence import evidence_of
from dashboard.triage.filters import FailureGroupFilterSet, IncidentFilterSet
from dashboard.triage.lookup import find_group, find_incident
from dashboard.triage.models import FailureGroup, Incident
from dashboard.triage.serializers import IncidentNoteSerializer, IncidentSilenceSerializer
from dashboard.triage.waiting.answer import why_waiting_for

_NOTHING_QUEUED = {"reason": "none", "reasons": [], "sentence": "No task is queued.", "checks": []}


@extend_schema_view(
    list=extend_schema("incident.list", summary="List incidents"),
    retrieve=extend_schema("incident.get", summary="Read an incident"),
)
class IncidentViewSet(mixins.ListModelMixin, mixins.RetrieveModelMixin, ApiViewSet):
    queryset = Incident.objects.select_related("account")
    filterset_class = IncidentFilterSet
    lookup_url_kwarg, lookup_value_converter = "incident", "int"

    def get_serializer_class(self) -> type[IncidentSerializer]:
        return IncidentSerializer if self.action == "list" else IncidentDetailSerializer

    def get_object(self) -> Incident:
        return find_incident(self.access, self.kwargs["incident"], self.required_role)

    @extend_schema("incident.acknowledge", summary="Acknowledge an incident (needs the operator role)", request=None)
    @action(methods=["post"], detail=True, required_role=Role.OPERATOR)
    def acknowledge(self, request: Request, **route: Any) -> Response:
        respond.acknowledge(self.access, self.get_object())
        return self.retrieve(request)

    @extend_schema(
        "incident.silence",
        summary="Silence an incident for a time (needs the operator role)",
        request=IncidentSilenceSerializer,
    )
    @action(methods=["post"], detail=True, required_role=Role.OPERATOR)
    def silence(self, request: Request, **route: Any) -> Response:
        incident, body = self.get_object(), IncidentSilenceSerializer.parse(request.data)
        respond.silence(self.access, incident, timedelta(minutes=body["minutes"]), body["reason"])
        return self.retrieve(request)

    @extend_schema(
        "incident.notes", summary="Add a note to an incident (needs the operator role)", request=IncidentNoteSerializer
    )
    @action(methods=["post"], detail=True, required_role=Role.OPERATOR)
    def notes(self, request: Request, **route: Any) -> Response:
        respond.add_note(self.access, self.get_object(), IncidentNoteSerializer.parse(request.data)["text"])
        return self.retrieve(request)


class KeptWarmView(ApiView):
    serializer_class = KeptWarmSerializer

    @extend_schema("pool.keptwarm", summary="Whether a pool's idle nodes are wanted")
    def get(self, request: Request, **ids: str) -> Response:
        pool = find_visible(self.access, Pool, ids)
        kept_warm = pool.account.kept_warm.filter(pool_key=pool.key).exists()
        return Response(self.get_serializer({"kept_warm": kept_warm}).data)

    @extend_schema("pool.keepwarm", summary="Mark a pool as kept warm, or not (needs the operator role)")
    def put(self, request: Request, **ids: str) -> Response:
        pool = find_visible(self.access, Pool, ids, Role.OPERATOR)
        respond.keep_warm(self.access, pool, KeptWarmSerializer.parse(request.data)["kept_warm"])
        return self.get(request, **ids)


@extend_schema_view(get=extend_schema("job.waiting", summary="Why a job's tasks are queued"))
class WaitingView(DetailView):
    serializer_class = WaitingSerializer

    def get_object(self) -> Any:
        return why_waiting_for(self.access, find_visible(self.access, Job, self.kwargs)) or _NOTHING_QUEUED


@extend_schema_view(
    list=extend_schema("failure.list", summary="List a job's failure groups"),
    retrieve=extend_schema("failure.get", summary="Read a failure group"),
)
class FailureGroupViewSet(mixins.ListModelMixin, mixins.RetrieveModelMixin, ApiViewSet):
    serializer_class = FailureGroupSerializer
    filterset_class = FailureGroupFilterSet
    lookup_url_kwarg, lookup_value_converter = "group", "int"

    def get_queryset(self) -> Any:
        return find_visible(self.access, Job, self.kwargs).failure_groups.all()

    def get_object(self) -> FailureGroup:
        return find_group(find_visible(self.access, Job, self.kwargs), self.kwargs["group"])

    @extend_schema(
        "failure.preview", summary="Freeze a failure group for a bulk rerun (needs the operator role)", request=None
    )
    @action(methods=["post"], detail=True, required_role=Role.OPERATOR, serializer_class=BulkPreviewSerializer)
    def preview(self, request: Request, **route: Any) -> Response:
        group = self.get_object()
        return Response(self.get_serializer(preview(ACTIONS["task.rerun"], group.tasks, group.description)).data)


@extend_schema_view(get=extend_schema("failure.tasks", summary="List the tasks in a failure group"))
class FailedTaskList(ListView):
    serializer_class = FailedTaskSerializer
    filterset_class = TaskFilterSet

    def get_queryset(self) -> Any:
        return find_group(find_visible(self.access, Job, self.kwargs), self.kwargs["group"]).tasks


@extend_schema_view(
    get=extend_schema("task.evidence", summary="The error output kept from a task's failures (needs the operator role)")
)
class TaskEvidenceList(ListView):
    kind: type[Task | Node] = Task
    required_role = Role.OPERATOR
    serializer_class = EvidenceSerializer
    query_parameters = (DELETED_TOO,)

    def get_queryset(self) -> Any:
        return evidence_of(self.access, find_visible(self.access, self.kind, self.kwargs, deleted=True))


@extend_schema_view(
    get=extend_schema("node.evidence", summary="The error output kept from a node's failures (needs the operator role)")
)
class NodeEvidenceList(TaskEvidenceList):
    kind = Node


router = SimpleRouter(use_regex_path=False)
router.register("incidents", IncidentViewSet)
router.register(f"{route_of(Job)}failures", FailureGroupViewSet, "failure-group")

urlpatterns = [
    *router.urls,
    path(f"{route_of(Job)}failures/<int:group>/tasks/", FailedTaskList.as_view(), name="failure-group-tasks"),
    path(f"{route_of(Job)}waiting/", WaitingView.as_view(), name="job-waiting"),
    path(f"{route_of(Pool)}keepwarm/", KeptWarmView.as_view(), name="pool-keepwarm"),
    path(f"{route_of(Task)}evidence/", TaskEvidenceList.as_view(), name="task-evidence"),
    path(f"{route_of(Node)}evidence/", NodeEvidenceList.as_view(), name="node-evidence"),
]
