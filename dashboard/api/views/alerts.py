"""Alert channels, their messages, and whom they reach."""

from typing import Any

from django.urls import path
from drf_spectacular.utils import extend_schema, extend_schema_view
from rest_framework.decorators import action
from rest_framework.request import Request
from rest_framework.response import Response
from rest_framework.routers import SimpleRouter

from dashboard.alerts.channels import channel_values, delete_channel, save_channel
from dashboard.alerts.choices import ChannelChoicesSerializer
from dashboard.alerts.filters import DeliveryFilterSet
from dashboard.alerts.models import Channel, Delivery
from dashboard.alerts.plan import queue_test
from dashboard.alerts.reach import Reach, reach
from dashboard.alerts.serializers import DeliverySerializer
from dashboard.api.permissions import ManagesDashboard
from dashboard.api.serializers.alerts import ChannelSerializer
from dashboard.api.serializers.structs import schema_of
from dashboard.api.views.base import ListView
from dashboard.api.views.saving import SavingViewSet


@extend_schema_view(
    list=extend_schema("alert.channels", summary="List the alert channels, and whether each works"),
    retrieve=extend_schema("alert.channel.get", summary="Get a channel, without its URL"),
    create=extend_schema(
        "alert.channel.add",
        summary="Add a channel",
        request=ChannelChoicesSerializer,
        responses={201: ChannelSerializer},
    ),
    update=extend_schema(
        "alert.channel.replace", summary="Replace a channel's settings", request=ChannelChoicesSerializer
    ),
    partial_update=extend_schema(
        "alert.channel.edit", summary="Change some of a channel's settings", request=ChannelChoicesSerializer
    ),
    destroy=extend_schema("alert.channel.delete", summary="Remove a channel and its messages"),
)
class ChannelViewSet(SavingViewSet):
    permission_classes = (ManagesDashboard,)
    queryset = Channel.objects.for_display()
    serializer_class = ChannelSerializer
    lookup_url_kwarg, lookup_value_converter = "channel", "int"

    def save(self, given: Any, row: Channel | None) -> Any:
        values, origin = ChannelChoicesSerializer.parse(given), self.request.build_absolute_uri("/").removesuffix("/")
        return self.get_queryset().get(pk=save_channel(values, row, actor=self.access.name, origin=origin).pk)

    def unchanged(self, row: Channel, changed: dict[str, Any]) -> dict[str, Any]:
        """Let a list that is given narrow a channel. Emptying one widens it only if the request says so."""
        values = channel_values(row)
        for flag, lists in {"all_accounts": ["accounts"], "all_teams": ["teams", "workloads"]}.items():
            values[flag] = None if values[flag] else False
            if changed.get(flag):
                values |= {name: [] for name in lists}
        return values

    def perform_destroy(self, instance: Channel) -> None:
        delete_channel(instance, actor=self.access.name)

    @extend_schema("alert.reach", summary="See where each team's alerts go", responses={200: schema_of(Reach)})
    @action(detail=False)
    def reach(self, request: Request) -> Response:
        return Response(reach(self.access, list(self.get_queryset())))

    @extend_schema(
        "alert.test", summary="Queue a test message to a channel", request=None, responses={202: DeliverySerializer}
    )
    @action(methods=["post"], detail=True)
    def test(self, request: Request, **route: Any) -> Response:
        return Response(DeliverySerializer(queue_test(self.get_object(), actor=self.access.name)).data, 202)


@extend_schema_view(get=extend_schema("alert.messages", summary="List the alerts that were sent or are waiting"))
class DeliveryList(ListView):
    permission_classes = (ManagesDashboard,)
    queryset = Delivery.objects.select_related("channel")
    serializer_class = DeliverySerializer
    filterset_class = DeliveryFilterSet


router = SimpleRouter(use_regex_path=False)
router.register("settings/alerts", ChannelViewSet)

urlpatterns = [*router.urls, path("settings/alerts/messages/", DeliveryList.as_view(), name="delivery-list")]
