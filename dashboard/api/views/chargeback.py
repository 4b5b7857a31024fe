"""Chargeback, and monthly budgets."""

from collections.abc import Sequence
from typing import Any

from django.core.exceptions import ValidationError
from django.urls import path, reverse
from drf_spectacular.utils import OpenApiParameter, extend_schema, extend_schema_view
from rest_framework import mixins, serializers
from rest_framework.permissions import SAFE_METHODS
from rest_framework.request import Request
from rest_framework.response import Response
from rest_framework.routers import SimpleRouter

from dashboard.api.permissions import ManagesDashboard
from dashboard.api.views.base import ApiViewSet
from dashboard.api.views.history import DAYS_AND_ACCOUNT, ReportView
from dashboard.history import chargeback
from dashboard.history.budgets import manage
from dashboard.history.budgets.serializers import AmountParameters, BudgetParameters, BudgetSerializer
from dashboard.history.budgets.standing import Standing, standings
from dashboard.history.models import Budget
from dashboard.history.scope import PRESETS
from dashboard.history.serializers import ChargebackSerializer


@extend_schema_view(get=extend_schema("usage.chargeback", summary="List what each team cost in each month"))
class ChargebackList(ReportView):
    serializer_class = ChargebackSerializer
    query_parameters = (
        OpenApiParameter("range", enum=list(PRESETS), default=chargeback.DEFAULT_RANGE),
        *DAYS_AND_ACCOUNT,
        OpenApiParameter("split", enum=["workload"], description="A line for each workload of each team."),
    )

    def get_queryset(self) -> Any:
        return chargeback.Chargeback.from_query(self.request.query_params, self.access).lines


@extend_schema_view(
    list=extend_schema("budget.list", summary="List budgets, with this month's cost and forecast"),
    retrieve=extend_schema("budget.get", summary="Get a budget"),
)
class BudgetViewSet(mixins.ListModelMixin, mixins.RetrieveModelMixin, ApiViewSet):
    serializer_class = BudgetSerializer
    lookup_url_kwarg, lookup_value_converter = "budget", "int"

    def get_permissions(self) -> Sequence[Any]:
        return super().get_permissions() if self.request.method in SAFE_METHODS else [ManagesDashboard()]

    def is_paged(self) -> bool:
        return self.action == "list"

    def is_by_team(self) -> bool:
        return self.is_paged()

    def get_queryset(self) -> Any:
        return standings(Budget.objects.visible_to(self.access).by_holder())

    def get_object(self) -> Standing:
        return standings([self._find()])[0]

    @extend_schema(
        "budget.set",
        summary="Set a team's or an account's budget",
        request=BudgetParameters,
        responses={201: BudgetSerializer},
    )
    def create(self, request: Request) -> Response:
        saved = self._save(BudgetParameters.parse(request.data))
        return Response(saved, 201, headers={"Location": reverse("api:budget-detail", args=[saved["id"]])})

    @extend_schema("budget.replace", summary="Change a budget's amount", request=AmountParameters)
    def update(self, request: Request, **route: Any) -> Response:
        budget = self._find()
        return Response(self._save({budget.kind: budget.holder.name, **AmountParameters.parse(request.data)}))

    @extend_schema("budget.delete", summary="Delete a budget")
    def destroy(self, request: Request, **route: Any) -> Response:
        try:
            manage.delete_budget(self._find(), actor=self.access.name)
        except ValidationError as error:
            raise serializers.ValidationError(serializers.as_serializer_error(error)) from None
        return Response(status=204)

    def _find(self) -> Budget:
        return manage.find_budget(self.access, self.kwargs["budget"])

    def _save(self, values: dict[str, Any]) -> dict[str, Any]:
        try:
            budget = manage.save_budget(values, actor=self.access.name)
        except ValidationError as error:
            raise serializers.ValidationError(serializers.as_serializer_error(error)) from None
        return dict(self.get_serializer(standings([budget])[0]).data)


router = SimpleRouter(use_regex_path=False)
router.register("usage/budgets", BudgetViewSet, "budget")

urlpatterns = [path("usage/chargeback/", ChargebackList.as_view(), name="chargeback"), *router.urls]
