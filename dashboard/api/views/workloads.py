"""Workloads and their runs."""

from typing import Any

from django.core.exceptions import PermissionDenied, ValidationError
from django.urls import path, reverse
from drf_spectacular.utils import extend_schema, extend_schema_view
from rest_framework import mixins, serializers
from rest_framework.decorators import action
from rest_framework.request import Request
from rest_framework.response import Response
from rest_framework.routers import SimpleRouter

from dashboard.access.models import Role
from dashboard.actions.targets import route_of
from dashboard.api.serializers.workloads import RunDetailSerializer, SuggestionSerializer, WorkloadSerializer
from dashboard.api.views.base import ApiView, ApiViewSet, DetailView, ListView
from dashboard.mirror.lookup import find_visible
from dashboard.mirror.models import Job
from dashboard.upkeep.verdict import untrusted
from dashboard.workloads import manage
from dashboard.workloads.choices import WorkloadChoicesSerializer
from dashboard.workloads.filters import RunFilterSet, WorkloadFilterSet
from dashboard.workloads.models import Run, Workload
from dashboard.workloads.serializers import RunSerializer
from dashboard.workloads.suggest import suggest


class _JudgesRuns(ApiView):
    def get_serializer_context(self) -> dict[str, Any]:
        doubted = () if getattr(self, "swagger_fake_view", False) else untrusted(self.access.accounts)
        return {**super().get_serializer_context(), "untrusted": doubted}

    def find(self, role: Role = Role.VIEWER) -> Workload:
        return manage.find_workload(self.access, self.kwargs["workload"], role)


@extend_schema_view(
    list=extend_schema("workload.list", summary="List workloads"),
    retrieve=extend_schema("workload.get", summary="Get a workload"),
    destroy=extend_schema("workload.delete", summary="Delete a workload and its runs (operators)"),
)
class WorkloadViewSet(
    mixins.ListModelMixin, mixins.RetrieveModelMixin, mixins.DestroyModelMixin, _JudgesRuns, ApiViewSet
):
    queryset = Workload.objects.for_list()
    serializer_class = WorkloadSerializer
    filterset_class = WorkloadFilterSet
    lookup_url_kwarg, lookup_value_converter = "workload", "str"

    def get_object(self) -> Workload:
        return self.find(Role.VIEWER if self.action == "retrieve" else Role.OPERATOR)

    @extend_schema(
        "workload.add",
        summary="Make a workload, with its past runs (operators)",
        request=WorkloadChoicesSerializer,
        responses={201: WorkloadSerializer},
    )
    def create(self, request: Request) -> Response:
        if not self.access.accounts_with(Role.OPERATOR):
            raise PermissionDenied("This needs the operator role.")
        workload = self._save(request.data, None)
        location = reverse("api:workload-detail", args=[workload.name])
        return Response(self.get_serializer(workload).data, 201, headers={"Location": location})

    @extend_schema(
        "workload.replace", summary="Replace a workload's settings (operators)", request=WorkloadChoicesSerializer
    )
    def update(self, request: Request, **route: Any) -> Response:
        workload = self.get_object()
        return Response(self.get_serializer(self._save(request.data, workload)).data)

    @extend_schema(
        "workload.edit", summary="Change some of a workload's settings (operators)", request=WorkloadChoicesSerializer
    )
    def partial_update(self, request: Request, **route: Any) -> Response:
        workload, given = self.get_object(), request.data
        if isinstance(given, dict):
            present, changed = self.get_serializer(workload).data, {name.lower() for name in given}
            given = {
                name: present[name] for name in WorkloadChoicesSerializer().names.values() if name not in changed
            } | given
        return Response(self.get_serializer(self._save(given, workload)).data)

    def perform_destroy(self, instance: Workload) -> None:
        manage.delete_workload(self.access, instance)

    @extend_schema("workload.relearn", summary="Learn what is usual from its latest run on (operators)", request=None)
    @action(methods=["post"], detail=True)
    def relearn(self, request: Request, **route: Any) -> Response:
        manage.forget_usual(self.access, workload := self.get_object())
        return Response(self.get_serializer(workload).data)

    def _save(self, given: Any, workload: Workload | None) -> Workload:
        try:
            return manage.save_workload(self.access, WorkloadChoicesSerializer.parse(given), workload)
        except ValidationError as error:
            raise serializers.ValidationError(error.message_dict) from None


@extend_schema_view(get=extend_schema("workload.runs", summary="List a workload's runs, newest first"))
class RunList(_JudgesRuns, ListView):
    serializer_class = RunSerializer
    filterset_class = RunFilterSet

    def get_queryset(self) -> Any:
        if getattr(self, "swagger_fake_view", False):
            return Run.objects.none()
        return self.find().runs.visible_to(self.access)


@extend_schema_view(get=extend_schema("workload.run", summary="Get a run, with its steps and failures"))
class RunDetail(_JudgesRuns, DetailView):
    serializer_class = RunDetailSerializer

    def get_object(self) -> Run:
        return manage.find_run(self.access, self.kwargs["workload"], self.kwargs["run"])


class SuggestionView(ApiView):
    required_role = Role.OPERATOR
    serializer_class = SuggestionSerializer

    @extend_schema("job.workload", summary="Suggest a workload for a job (operators)")
    def get(self, request: Request, **ids: str) -> Response:
        job = find_visible(self.access, Job, ids, deleted=True)
        return Response(self.get_serializer(suggest(job, "UTC")).data)


router = SimpleRouter(use_regex_path=False)
router.register("workloads", WorkloadViewSet, "workload")

urlpatterns = [
    *router.urls,
    path("workloads/<str:workload>/runs/", RunList.as_view(), name="workload-runs"),
    path("workloads/<str:workload>/runs/<int:run>/", RunDetail.as_view(), name="workload-run"),
    path(f"{route_of(Job)}workload/", SuggestionView.as_view(), name="job-workload"),
]
