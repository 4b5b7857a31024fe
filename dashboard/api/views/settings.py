"""The twins of the settings pages. Nothing here gives a secret."""

from typing import Any

from django.core.exceptions import ValidationError
from django.urls import path, reverse
from drf_spectacular.utils import extend_schema, extend_schema_view
from rest_framework import mixins, serializers
from rest_framework.decorators import action
from rest_framework.permissions import IsAuthenticated
from rest_framework.request import Request
from rest_framework.response import Response
from rest_framework.routers import SimpleRouter

from dashboard.access.filters import GroupRoleFilterSet, PersonFilterSet, TokenFilterSet
from dashboard.access.models import GroupRole, Token, User
from dashboard.access.people import set_active
from dashboard.access.roles import Access
from dashboard.access.serializers import ApiTokenSerializer, HeldRoleSerializer, PersonSerializer
from dashboard.access.tokens import revoke_token
from dashboard.accounts.switches import set_switch
from dashboard.api.permissions import ManagesDashboard
from dashboard.api.serializers.settings import AccountSettingsSerializer, AccountSwitchesSerializer, SystemSerializer
from dashboard.api.views.base import ApiView, ApiViewSet, ListView
from dashboard.configuration.connections import check_account, save_account
from dashboard.configuration.serializers import AccountChoicesSerializer
from dashboard.triage.failures.lost_output import allow_uploaded_logs
from dashboard.upkeep.health import account_health, system_health


@extend_schema_view(list=extend_schema("settings.people", summary="List people and their roles"))
class PersonViewSet(mixins.ListModelMixin, ApiViewSet):
    permission_classes = (ManagesDashboard,)
    queryset = User.objects.with_grants()
    serializer_class = PersonSerializer
    filterset_class = PersonFilterSet
    lookup_url_kwarg, lookup_value_converter = "person", "int"

    @extend_schema("settings.suspend", summary="Take all access from a person", request=None)
    @action(methods=["post"], detail=True)
    def suspend(self, request: Request, **route: Any) -> Response:
        user = self.get_object()
        set_active(user, False, actor=self.access.name)
        return Response(self.get_serializer(user).data)


@extend_schema_view(get=extend_schema("settings.groups", summary="List the roles that groups give"))
class GroupRoleList(ListView):
    permission_classes = (ManagesDashboard,)
    queryset = GroupRole.objects.select_related("account", "team")
    serializer_class = HeldRoleSerializer
    filterset_class = GroupRoleFilterSet


class MayRevokeToken(IsAuthenticated):
    """Lets a token revoke only itself, unless it is an admin's: one on a wall screen must not stop the others."""

    def has_object_permission(self, request: Request, view: Any, obj: Token) -> bool:
        if view.access.token not in (None, obj):
            view.access.require_dashboard_admin()
        return True


@extend_schema_view(list=extend_schema("settings.tokens", summary="List your API tokens or, as an admin, everyone's"))
class TokenViewSet(mixins.ListModelMixin, ApiViewSet):
    queryset = Token.objects.select_related("user", "team")
    serializer_class = ApiTokenSerializer
    filterset_class = TokenFilterSet
    lookup_url_kwarg, lookup_value_converter = "number", "int"

    @extend_schema("settings.revoke", summary="Revoke an API token", request=None)
    @action(methods=["post"], detail=True, permission_classes=[MayRevokeToken])
    def revoke(self, request: Request, **route: Any) -> Response:
        token = self.get_object()
        revoke_token(token, actor=self.access.name)
        return Response(self.get_serializer(token).data)


@extend_schema_view(list=extend_schema("settings.accounts", summary="List the accounts' settings and call budgets"))
class AccountSettingsViewSet(mixins.ListModelMixin, ApiViewSet):
    permission_classes = (ManagesDashboard,)
    serializer_class = AccountSettingsSerializer
    lookup_url_kwarg, lookup_value_converter = "account", "str"

    def get_queryset(self) -> Any:
        return account_health(self.access)

    @extend_schema(
        "settings.add_account",
        summary="Check the connection to a Batch account, and add it",
        request=AccountChoicesSerializer,
        responses={201: AccountSettingsSerializer},
    )
    def create(self, request: Request) -> Response:
        try:
            account = save_account(check_account(AccountChoicesSerializer.parse(request.data)), actor=self.access.name)
        except ValidationError as error:
            raise serializers.ValidationError(serializers.as_serializer_error(error)) from None
        # The request's own access has listed the accounts without this one.
        health = account_health(Access(self.access.user, self.access.token), pk=account.pk)[0]
        location = reverse("api:account-detail", args=[account.name])
        return Response(self.get_serializer(health).data, 201, headers={"Location": location})

    @extend_schema(
        "settings.switch",
        summary="Pause an account's polling, make it read-only, or allow storage accounts",
        request=AccountSwitchesSerializer,
    )
    def partial_update(self, request: Request, **route: Any) -> Response:
        account = self.account
        given = AccountSwitchesSerializer(data=request.data, context={"account": account})
        given.is_valid(raise_exception=True)
        if (urls := given.validated_data.pop("storage_accounts", None)) is not None:
            allow_uploaded_logs(account, urls, actor=self.access.name)
        for switch, on in given.validated_data.items():
            set_switch(account, switch, on, actor=self.access.name)
        return Response(self.get_serializer(account_health(self.access, pk=account.pk)[0]).data)


class SystemView(ApiView):
    permission_classes = (ManagesDashboard,)
    serializer_class = SystemSerializer

    @extend_schema("settings.system", summary="See workers, queue lag, failures and call budgets")
    def get(self, request: Request) -> Response:
        return Response(self.get_serializer(system_health(self.access)).data)


router = SimpleRouter(use_regex_path=False)
router.register("settings/people", PersonViewSet, "person")
router.register("settings/tokens", TokenViewSet)
router.register("settings/accounts", AccountSettingsViewSet, "connection")

urlpatterns = [
    *router.urls,
    path("settings/groups/", GroupRoleList.as_view(), name="group-role-list"),
    path("settings/system/", SystemView.as_view(), name="system"),
]
