"""Maintenance windows."""

from typing import Any

from django.core.exceptions import PermissionDenied
from drf_spectacular.utils import extend_schema, extend_schema_view
from rest_framework.routers import SimpleRouter

from dashboard.access.models import Role
from dashboard.alerts import windows
from dashboard.alerts.choices import WindowChoicesSerializer
from dashboard.alerts.filters import WindowFilterSet
from dashboard.alerts.models import Window
from dashboard.api.serializers.alerts import WindowSerializer
from dashboard.api.views.saving import SavingViewSet


@extend_schema_view(
    list=extend_schema("window.list", summary="List maintenance windows"),
    retrieve=extend_schema("window.get", summary="Get a maintenance window"),
    create=extend_schema(
        "window.add",
        summary="Make a maintenance window (operators)",
        request=WindowChoicesSerializer,
        responses={201: WindowSerializer},
    ),
    update=extend_schema(
        "window.replace", summary="Replace a window's settings (operators)", request=WindowChoicesSerializer
    ),
    partial_update=extend_schema(
        "window.edit", summary="Change some of a window's settings (operators)", request=WindowChoicesSerializer
    ),
    destroy=extend_schema("window.delete", summary="Delete a window, which ends it (operators)"),
)
class WindowViewSet(SavingViewSet):
    queryset = Window.objects.select_related("account", "team")
    serializer_class = WindowSerializer
    filterset_class = WindowFilterSet
    lookup_url_kwarg, lookup_value_converter = "window", "int"

    def get_object(self) -> Window:
        role = Role.VIEWER if self.action == "retrieve" else Role.OPERATOR
        return windows.find_window(self.access, self.kwargs["window"], role)

    def save(self, given: Any, row: Window | None) -> Window:
        if not self.access.accounts_with(Role.OPERATOR):
            raise PermissionDenied("This needs the operator role.")
        return windows.save_window(self.access, WindowChoicesSerializer.parse(given), row)

    def unchanged(self, row: Window, changed: dict[str, Any]) -> dict[str, Any]:
        return windows.window_values(row) | {"duration": self.get_serializer(row).data["duration"]}

    def perform_destroy(self, instance: Window) -> None:
        windows.delete_window(self.access, instance)


router = SimpleRouter(use_regex_path=False)
router.register("windows", WindowViewSet)

urlpatterns = router.urls
