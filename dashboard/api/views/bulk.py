"""Previews, starts, follows and cancels bulk actions."""

from typing import Any

from django.shortcuts import get_object_or_404
from django.urls import path
from drf_spectacular.utils import extend_schema, extend_schema_view
from rest_framework import mixins
from rest_framework.decorators import action
from rest_framework.request import Request
from rest_framework.response import Response
from rest_framework.routers import SimpleRouter

from dashboard.access.models import Role
from dashboard.access.teams import ALL, filtered
from dashboard.api.serializers.bulk import (
    BulkChoiceSerializer,
    BulkItemSerializer,
    BulkPreviewSerializer,
    BulkSerializer,
    BulkStartSerializer,
)
from dashboard.api.views.base import ApiView, ApiViewSet, ListView
from dashboard.bulk import run
from dashboard.bulk.filters import BulkFilterSet, ItemFilterSet
from dashboard.bulk.models import Bulk
from dashboard.bulk.select import Selection, bulk_action, describe_filters, matching, preview


class BulkPreviewView(ApiView):
    required_role, acts_on_many = Role.OPERATOR, True
    serializer_class = BulkPreviewSerializer
    idempotent = False

    @extend_schema("bulk.preview", summary="Count and freeze the targets", request=BulkChoiceSerializer)
    def post(self, request: Request, account: str) -> Response:
        body = BulkChoiceSerializer.parse(request.data)
        chosen, within, filters = bulk_action(body["action"]), body["within"], body["filter"]
        self.access.account(self.account.name, chosen.role)
        access = filtered(self.access, filters.get("team", ALL))
        targets = matching(access, self.account, chosen, within, filters)
        return Response(self.get_serializer(preview(chosen, targets, describe_filters(within, filters))).data)


class BulkStartView(ApiView):
    required_role, acts_on_many = Role.OPERATOR, True
    idempotent = False

    @extend_schema(
        "bulk.start",
        summary="Act on a previewed selection",
        request=BulkStartSerializer,
        responses={202: BulkSerializer},
    )
    def post(self, request: Request, account: str) -> Response:
        body = BulkStartSerializer.parse(request.data)
        selection = Selection.from_signed(self.account, body["selection"])
        reason, typed = request.query_params.get("reason", ""), str(body.get("confirm", ""))
        bulk = run.start(self.access, self.account, selection, body["parameters"], reason=reason, typed=typed)
        return Response(BulkSerializer(bulk).data, 202)


@extend_schema_view(
    list=extend_schema("bulk.list", summary="List bulk actions"),
    retrieve=extend_schema("bulk.get", summary="Follow a bulk action"),
)
class BulkViewSet(mixins.ListModelMixin, mixins.RetrieveModelMixin, ApiViewSet):
    queryset = Bulk.objects.select_related("account")
    serializer_class = BulkSerializer
    filterset_class = BulkFilterSet
    lookup_url_kwarg, lookup_value_converter = "bulk", "uuid"

    @extend_schema("bulk.cancel", summary="Call off what has not been sent", request=None)
    @action(methods=["post"], detail=True, idempotent=False)
    def cancel(self, request: Request, **route: Any) -> Response:
        run.stop(self.access, self.get_object())
        return self.retrieve(request)


@extend_schema_view(get=extend_schema("bulk.items", summary="List the result for each target"))
class BulkItemList(ListView):
    serializer_class = BulkItemSerializer
    filterset_class = ItemFilterSet

    def get_queryset(self) -> Any:
        return get_object_or_404(Bulk.objects.visible_to(self.access), pk=self.kwargs["bulk"]).items_with_results()


router = SimpleRouter(use_regex_path=False)
router.register("bulk", BulkViewSet)

urlpatterns = [
    *router.urls,
    path("bulk/<uuid:bulk>/items/", BulkItemList.as_view(), name="bulk-items"),
    path("accounts/<str:account>/bulk/", BulkStartView.as_view(), name="bulk-start"),
    path("accounts/<str:account>/bulk/preview/", BulkPreviewView.as_view(), name="bulk-preview"),
]
