"""What the mirror does not hold, at Azure's own paths."""

from collections.abc import Iterator
from typing import Any

from django.http.response import HttpResponseBase
from django.urls import URLPattern, path
from drf_spectacular.utils import OpenApiParameter, extend_schema, extend_schema_view
from rest_framework.request import Request

from dashboard.access.models import Role
from dashboard.accounts.models import Account
from dashboard.actions.targets import route_of
from dashboard.api.serializers.live import RemoteLoginSerializer, TaskCountsSerializer, serializer_of
from dashboard.api.views.base import ApiView, DetailView, ListView
from dashboard.api.views.resources import ResourceList
from dashboard.live.applications import APPLICATIONS, read_application
from dashboard.live.certificates import CERTIFICATE_ROUTE, CERTIFICATES, read_certificate
from dashboard.live.counts import NODE_COUNTS, read_task_counts
from dashboard.live.dependencies import DEPENDENCIES
from dashboard.live.downloads import download_response, head_response
from dashboard.live.executions import PREPARATIONS, SUBTASKS
from dashboard.live.extensions import EXTENSIONS, read_extension
from dashboard.live.file_refs import FileRef, open_file, record_read
from dashboard.live.folders import FILES, is_recursive, read_folder
from dashboard.live.images import IMAGES
from dashboard.live.lists import LiveItem, LiveList
from dashboard.live.login import RemoteLogin, rdp_response, remote_login
from dashboard.mirror.filters import JobFilterSet
from dashboard.mirror.lookup import find_visible
from dashboard.mirror.models import Job, Node, Schedule, Task

_RANGE = OpenApiParameter("Range", location="header", description="Such as `bytes=-4096` for the end.")
_USER = OpenApiParameter("user", description="The user to sign in as.")


class LiveListView(ListView):
    source: LiveList

    def get_queryset(self) -> Any:
        kind = self.source.owner
        owner = self.account if issubclass(kind, Account) else find_visible(self.access, kind, self.kwargs)
        return self.source.read(owner, self.access)


@extend_schema_view(get=extend_schema("application.get", summary="Get an application"))
class ApplicationDetail(DetailView):
    serializer_class = serializer_of(APPLICATIONS)

    def get_object(self) -> LiveItem:
        return read_application(self.account, self.kwargs["name"])


@extend_schema_view(get=extend_schema("certificate.get", summary="Get a certificate (retired)"))
class CertificateDetail(DetailView):
    serializer_class = serializer_of(CERTIFICATES)

    def get_object(self) -> LiveItem:
        return read_certificate(self.account, self.kwargs["thumbprintAlgorithm"], self.kwargs["thumbprint"])


@extend_schema_view(get=extend_schema("node.extension", summary="Get a node's extension"))
class ExtensionDetail(DetailView):
    serializer_class = serializer_of(EXTENSIONS)

    def get_object(self) -> LiveItem:
        return read_extension(find_visible(self.access, Node, self.kwargs), self.kwargs["name"], self.access)


@extend_schema_view(get=extend_schema("job.task_counts", summary="Read Azure's count of a job's tasks and their slots"))
class TaskCountsDetail(DetailView):
    serializer_class = TaskCountsSerializer

    def get_object(self) -> LiveItem:
        return read_task_counts(find_visible(self.access, Job, self.kwargs))


@extend_schema_view(get=extend_schema("schedule.jobs", summary="List a schedule's jobs"))
class ScheduleJobList(ResourceList):
    kind = Job
    filterset_class = JobFilterSet

    def get_queryset(self) -> Any:
        return super().get_queryset().of_schedule(find_visible(self.access, Schedule, self.kwargs).key)


@extend_schema_view(
    get=extend_schema("node.remote_login", summary="Get a node's remote login address and an SSH command (operators)")
)
class RemoteLoginDetail(DetailView):
    required_role = Role.OPERATOR
    query_parameters = (_USER,)
    serializer_class = RemoteLoginSerializer

    def get_object(self) -> RemoteLogin:
        return remote_login(find_visible(self.access, Node, self.kwargs), self.request.query_params.get("user", ""))


class RdpDownload(ApiView):
    required_role = Role.OPERATOR
    query_parameters = (_USER,)

    @extend_schema("node.rdp", summary="Get a Remote Desktop file for a node (operators)", responses=bytes)
    def get(self, request: Request, **ids: str) -> HttpResponseBase:
        return rdp_response(find_visible(self.access, Node, ids), request.query_params.get("user", ""))


class FileView(ApiView):
    """Reads files on a task or a node, and records that in the audit trail."""

    required_role = Role.OPERATOR
    kind: type[Task] | type[Node]

    def open(self, file_path: str, verb: str) -> FileRef:
        file_ref = open_file(self.access, find_visible(self.access, self.kind, self.kwargs), file_path)
        record_read(self.access, file_ref, verb)
        return file_ref


class FileList(FileView, ListView):
    serializer_class = serializer_of(FILES)
    filterset_class = FILES.filterset_class
    query_parameters = (
        OpenApiParameter("folder", description="The folder to list. By default, the top one."),
        OpenApiParameter("recursive", bool, description="Also list what its folders hold."),
    )

    def get_queryset(self) -> Any:
        query = self.request.query_params
        folder = self.open(query.get("folder", "").strip("/\\"), "listed")
        return read_folder(folder, is_recursive(query.get("recursive", "")))


class FileDownload(FileView):
    def get(self, request: Request, path: str, **ids: str) -> HttpResponseBase:
        return download_response(self.open(path, "downloaded"), request.headers)

    def head(self, request: Request, path: str, **ids: str) -> HttpResponseBase:
        return head_response(self.open(path, "inspected"))


def _list(source: LiveList, operation_id: str, summary: str) -> URLPattern:
    methods = {"get": extend_schema(operation_id, summary=summary)}
    view = LiveListView.as_described_view(
        methods, source=source, serializer_class=serializer_of(source), filterset_class=source.filterset_class
    )
    return path(f"{route_of(source.owner)}{source.path}/", view, name=f"{source.owner.noun}-{source.path}")


def _files(kind: type[Task] | type[Node]) -> Iterator[URLPattern]:
    noun, route = kind.noun, f"{route_of(kind)}files/"
    folder = {"get": extend_schema(f"{noun}.files", summary=f"List a {noun}'s files (operators)")}
    summary = f"Download a {noun}'s file or, with HEAD, read its properties (operators)"
    file = {
        "get": extend_schema(f"{noun}.file", summary=summary, parameters=[_RANGE], responses=bytes),
        "head": extend_schema(f"{noun}.file_properties", summary="Read a file's properties", responses={200: None}),
    }
    yield path(route, FileList.as_described_view(folder, kind=kind), name=f"{noun}-files")
    yield path(f"{route}<path:path>/", FileDownload.as_described_view(file, kind=kind), name=f"{noun}-file")


urlpatterns = [
    *_files(Task),
    *_files(Node),
    _list(APPLICATIONS, "application.list", "List applications"),
    _list(CERTIFICATES, "certificate.list", "List certificates (retired)"),
    _list(DEPENDENCIES, "task.dependencies", "List the tasks that a task depends on"),
    _list(EXTENSIONS, "node.extensions", "List a node's extensions"),
    _list(IMAGES, "account.images", "List supported images"),
    _list(NODE_COUNTS, "account.node_counts", "Count each pool's nodes"),
    _list(PREPARATIONS, "job.preparations", "List a job's preparation and release status on each node"),
    _list(SUBTASKS, "task.subtasks", "List a task's subtasks"),
    path(f"{route_of(Account)}applications/<str:name>/", ApplicationDetail.as_view(), name="account-application"),
    path(f"{route_of(Account)}{CERTIFICATE_ROUTE}/", CertificateDetail.as_view(), name="account-certificate"),
    path(f"{route_of(Node)}extensions/<str:name>/", ExtensionDetail.as_view(), name="node-extension"),
    path(f"{route_of(Node)}remoteloginsettings/", RemoteLoginDetail.as_view(), name="node-connect"),
    path(f"{route_of(Node)}rdp/", RdpDownload.as_view(), name="node-rdp"),
    path(f"{route_of(Job)}taskcounts/", TaskCountsDetail.as_view(), name="job-taskcounts"),
    path(f"{route_of(Schedule)}jobs/", ScheduleJobList.as_view(), name="schedule-jobs"),
]
