"""An account's quotas, and the other accounts that its identity can see."""

from typing import Any

from django.urls import path
from drf_spectacular.utils import extend_schema, extend_schema_view
from rest_framework.request import Request
from rest_framework.response import Response

from dashboard.access.models import Role
from dashboard.accounts.models import Auth
from dashboard.api.permissions import ManagesDashboard
from dashboard.api.serializers.quotas import QuotasSerializer, SubscriptionSerializer
from dashboard.api.views.base import ApiView, ListView
from dashboard.base.paging import BadQuery
from dashboard.configuration.serializers import TypedQuotasSerializer
from dashboard.quotas.discovery import resource_manager, subscriptions
from dashboard.quotas.limits import limits_of, save_typed_quotas
from dashboard.quotas.usage import visible_quota_usage


class QuotasView(ApiView):
    serializer_class = QuotasSerializer

    def check_permissions(self, request: Request) -> None:
        self.required_role = Role.ADMIN if request.method == "PUT" else Role.VIEWER
        super().check_permissions(request)

    @extend_schema("quota.list", summary="List an account's quotas, used against limit")
    def get(self, request: Request, account: str) -> Response:
        limits = limits_of(self.account)
        answer = {
            "next": None,
            "results": visible_quota_usage(self.account, limits, self.access),
            "read_at": limits.azure.set_at,
            "read_error": limits.azure.error or None,
            "typed_at": limits.typed.set_at,
        }
        return Response(self.get_serializer(answer).data)

    @extend_schema("quota.set", summary="Replace the quotas that were typed in", request=TypedQuotasSerializer)
    def put(self, request: Request, account: str) -> Response:
        save_typed_quotas(self.account, TypedQuotasSerializer.parse(request.data), actor=self.access.name)
        return self.get(request, account)


@extend_schema_view(
    get=extend_schema(
        "account.discover", summary="List the Batch accounts that this account's Entra ID identity can see"
    )
)
class SubscriptionList(ListView):
    permission_classes = (ManagesDashboard,)
    serializer_class = SubscriptionSerializer

    def get_queryset(self) -> Any:
        if self.account.auth == Auth.SHARED_KEY:
            raise BadQuery(f"{self.account.name} signs in with a key, which cannot list subscriptions.")
        return list(subscriptions(resource_manager(self.account)))


urlpatterns = [
    path("accounts/<str:account>/quotas/", QuotasView.as_view(), name="account-quotas"),
    path("accounts/<str:account>/subscriptions/", SubscriptionList.as_view(), name="account-subscriptions"),
]
