"""Reads the mirror: a list and a detail for each kind of resource, at Azure's paths."""

from datetime import datetime
from typing import Any

from django.db.models import Min, Q
from django.urls import URLPattern, path
from drf_spectacular.utils import OpenApiParameter, extend_schema
from rest_framework.request import Request
from rest_framework.response import Response

from dashboard.access.models import Role
from dashboard.actions.targets import route_of
from dashboard.api.serializers.resources import ACROSS_ACCOUNTS, SERIALIZERS
from dashboard.api.views.base import ApiView, DetailView, ListView
from dashboard.history.costs import add_usage
from dashboard.live.counts import require_existing
from dashboard.mirror.filters import FILTERSETS, AcrossAccounts, AllJobsFilterSet, AllPoolsFilterSet
from dashboard.mirror.lookup import PARENTS, PATHS, children, find_visible, task_definition
from dashboard.mirror.models import Node, Poll, Pool, Resource, Schedule, Task
from dashboard.mirror.watch import covering, poll_of, watch_from_page

DELETED_TOO = OpenApiParameter("deleted", description="Not needed: a deleted one answers too.")


class MirrorView(ApiView):
    """A view of resources of one kind, as fresh as `synced_at` and as far as the caller's role allows."""

    kind: type[Resource]
    synced_at: datetime | None = None

    def find(self, kind: type[Resource]) -> Any:
        return find_visible(self.access, kind, self.kwargs, deleted="deleted" in self.request.query_params)

    def get_serializer_class(self) -> Any:
        return SERIALIZERS[self.kind]

    def get_serializer_context(self) -> dict[str, Any]:
        if getattr(self, "swagger_fake_view", False):
            return {}
        return {"synced_at": self.synced_at, "access": self.access}


class ResourceList(MirrorView, ListView):
    def get_queryset(self) -> Any:
        kind, above = self.kind, PARENTS.get(self.kind)
        parent = self.find(above) if above and above.noun in self.kwargs else self.account
        polls = Poll.objects.filter(covering(parent, kind))
        self.synced_at = polls.aggregate(oldest=Min("synced_at"))["oldest"]
        if kind is Task and self.synced_at is None:
            watch_from_page(poll for poll in polls if poll.deferred)
        return children(parent, kind).visible_to(self.access).for_list()


class ListAcrossAccounts(ListView):
    filterset: AcrossAccounts

    def get_queryset(self) -> Any:
        """Return what the filter set takes. It finds the rows."""
        return None if getattr(self, "swagger_fake_view", False) else self.access

    def paginate_queryset(self, queryset: Any) -> Any:
        # Before the rows, so that none is said to be fresher than it is.
        covered = Q(*(covering(account, self.filterset.kind) for account in self.filterset.accounts), _connector=Q.OR)
        polls = Poll.objects.filter(covered) if covered else Poll.objects.none()
        self.synced_at = dict(polls.values_list("account", "synced_at"))
        rows: Any = super().paginate_queryset(queryset)
        add_usage(self.access, rows)
        return rows

    def get_serializer_context(self) -> dict[str, Any]:
        return {} if getattr(self, "swagger_fake_view", False) else {"access": self.access, "synced_at": self.synced_at}


class ResourceDetail(MirrorView, DetailView):
    query_parameters = (OpenApiParameter("deleted", enum=["include"], description="Answer even if it is deleted."),)

    def get_object(self) -> Any:
        row = self.find(self.kind)
        self.synced_at = poll_of(row).values_list("synced_at", flat=True).first()
        return row


class CheckedResourceDetail(ResourceDetail):
    """A detail that also answers HEAD, as Azure does for pools and schedules."""

    def head(self, request: Request, **ids: str) -> Response:
        kind: Any = self.kind
        require_existing(self.access, self.account, kind, ids[kind.noun])
        return Response()

    def get_query_parameters(self) -> Any:
        return () if self.request.method == "HEAD" else self.query_parameters


class TaskDefinition(ApiView):
    required_role = Role.OPERATOR

    @extend_schema(
        "task.definition",
        summary="Read a task's definition from Azure, in Azure's spelling (operators)",
        responses=dict,
    )
    def get(self, request: Request, **ids: str) -> Response:
        return Response(task_definition(find_visible(self.access, Task, ids)))


def _list(kind: type[Resource], route: str, operation_id: str, summary: str) -> URLPattern:
    methods = {"get": extend_schema(operation_id, summary=summary)}
    view = ResourceList.as_described_view(methods, kind=kind, filterset_class=FILTERSETS[kind])
    return path(route, view, name=operation_id.replace(".", "-"))


def _list_across_accounts(filterset: type[AcrossAccounts]) -> URLPattern:
    kind = filterset.kind
    methods = {"get": extend_schema(f"{kind.noun}.list_all", summary=f"List the {kind.noun}s of every account")}
    view = ListAcrossAccounts.as_described_view(
        methods, filterset_class=filterset, serializer_class=ACROSS_ACCOUNTS[kind]
    )
    return path(f"{kind.collection}/", view, name=f"{kind.noun}-list_all")


def _detail(kind: type[Resource]) -> URLPattern:
    noun, base = kind.noun, ResourceDetail
    methods = {"get": extend_schema(f"{noun}.get", summary=f"Get a {noun}")}
    if kind in (Pool, Schedule):
        base = CheckedResourceDetail
        methods["head"] = extend_schema(f"{noun}.exists", summary=f"Whether a {noun} exists", responses={200: None})
    return path(route_of(kind), base.as_described_view(methods, kind=kind), name=f"{noun}-detail")


urlpatterns = [
    *(_list(kind, f"{route_of(kind).rsplit('/', 2)[0]}/", f"{kind.noun}.list", f"List {kind.noun}s") for kind in PATHS),
    _list(Node, "accounts/<str:account>/nodes/", "node.list_all", "List the nodes of every pool"),
    *map(_list_across_accounts, (AllPoolsFilterSet, AllJobsFilterSet)),
    *map(_detail, PATHS),
    path(f"{route_of(Task)}definition/", TaskDefinition.as_view(), name="task-definition"),
]
