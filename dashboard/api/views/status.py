"""Status pages: choosing what they show, publishing them, and what they say now."""

from typing import Any

from django.core.exceptions import PermissionDenied, ValidationError
from django.urls import reverse
from drf_spectacular.utils import extend_schema, extend_schema_view
from rest_framework import mixins, serializers
from rest_framework.decorators import action
from rest_framework.request import Request
from rest_framework.response import Response
from rest_framework.routers import SimpleRouter

from dashboard.access.models import Role
from dashboard.api.serializers.status import StatusPageChoicesSerializer, StatusPageSerializer
from dashboard.api.serializers.structs import schema_of
from dashboard.api.views.base import ApiViewSet
from dashboard.status import manage
from dashboard.status.board import Board
from dashboard.status.filters import StatusPageFilterSet
from dashboard.status.models import StatusPage
from dashboard.status.serializers import LinkTermSerializer
from dashboard.upkeep.verdict import current_board

_WHO = "(operators; admins while it is published)"


@extend_schema_view(
    list=extend_schema("status_page.list", summary="List status pages"),
    retrieve=extend_schema("status_page.get", summary="Get a status page"),
    destroy=extend_schema("status_page.delete", summary=f"Delete a status page {_WHO}"),
)
class StatusPageViewSet(mixins.ListModelMixin, mixins.RetrieveModelMixin, mixins.DestroyModelMixin, ApiViewSet):
    """The role that a write needs depends on the page's state, so `manage` checks it."""

    queryset = StatusPage.objects.select_related("account", "workload", "team")
    serializer_class = StatusPageSerializer
    filterset_class = StatusPageFilterSet
    lookup_url_kwarg, lookup_value_converter = "page", "int"

    @extend_schema("status_page.add", summary="Make a status page (operators)", request=StatusPageChoicesSerializer)
    def create(self, request: Request) -> Response:
        if not self.access.accounts_with(Role.OPERATOR):
            raise PermissionDenied("This needs the operator role.")
        page = self._save(None)
        location = reverse("api:status-page-detail", args=[page.pk])
        return Response(self.get_serializer(page).data, 201, headers={"Location": location})

    @extend_schema("status_page.replace", summary=f"Change a status page {_WHO}", request=StatusPageChoicesSerializer)
    def update(self, request: Request, **route: Any) -> Response:
        page = self.get_object()
        manage.require_right_to_change(self.access, page)
        return Response(self.get_serializer(self._save(page)).data)

    def perform_destroy(self, instance: StatusPage) -> None:
        manage.delete_page(self.access, instance)

    @extend_schema("status_page.board", summary="What a status page says now", responses={200: schema_of(Board)})
    @action(detail=True)
    def board(self, request: Request, **route: Any) -> Response:
        return Response(current_board(self.get_object(), self.access))

    @extend_schema(
        "status_page.publish",
        summary="Publish a status page, or set a new expiry for its link (admins)",
        request=LinkTermSerializer,
    )
    @action(methods=["post"], detail=True)
    def publish(self, request: Request, **route: Any) -> Response:
        return Response(self.get_serializer(manage.publish(self.access, self.get_object(), request.data or {})).data)

    @extend_schema("status_page.revoke", summary="Revoke a status page's link (admins)", request=None)
    @action(methods=["post"], detail=True)
    def revoke(self, request: Request, **route: Any) -> Response:
        return Response(self.get_serializer(manage.revoke(self.access, self.get_object())).data)

    def _save(self, page: StatusPage | None) -> StatusPage:
        try:
            return manage.save_page(self.access, StatusPageChoicesSerializer.parse(self.request.data), page)
        except ValidationError as error:
            raise serializers.ValidationError(error.message_dict) from None


router = SimpleRouter(use_regex_path=False)
router.register("status-pages", StatusPageViewSet, "status-page")

urlpatterns = router.urls
