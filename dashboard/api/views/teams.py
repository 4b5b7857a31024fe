"""Teams, what they claim, and the ones that the mirror suggests."""

from typing import Any

from django.core.exceptions import ValidationError
from django.urls import path, reverse
from drf_spectacular.utils import extend_schema, extend_schema_view
from rest_framework import mixins, serializers
from rest_framework.request import Request
from rest_framework.response import Response
from rest_framework.routers import SimpleRouter

from dashboard.access.filters import TeamFilterSet
from dashboard.access.models import Team
from dashboard.access.serializers import TeamSerializer
from dashboard.api.permissions import ManagesDashboard
from dashboard.api.serializers.structs import schema_of
from dashboard.api.views.base import ApiView, ApiViewSet
from dashboard.teams import manage
from dashboard.teams.claims import Claims, claims
from dashboard.teams.serializers import TeamChoicesSerializer


@extend_schema_view(
    list=extend_schema("team.list", summary="List teams"),
    retrieve=extend_schema("team.get", summary="Get a team"),
    destroy=extend_schema("team.delete", summary="Delete a team, with the roles on it"),
)
class TeamViewSet(mixins.ListModelMixin, mixins.RetrieveModelMixin, mixins.DestroyModelMixin, ApiViewSet):
    permission_classes = (ManagesDashboard,)
    queryset = Team.objects.all()
    serializer_class = TeamSerializer
    filterset_class = TeamFilterSet
    lookup_url_kwarg, lookup_value_converter = "team", "str"

    def get_object(self) -> Team:
        return manage.find_team(self.access, self.kwargs["team"])

    @extend_schema("team.add", summary="Make a team", request=TeamChoicesSerializer, responses={201: TeamSerializer})
    def create(self, request: Request) -> Response:
        team = self._save(request.data, None)
        location = reverse("api:team-detail", args=[team.name])
        return Response(self.get_serializer(team).data, 201, headers={"Location": location})

    @extend_schema("team.replace", summary="Replace a team's name and selection", request=TeamChoicesSerializer)
    def update(self, request: Request, **route: Any) -> Response:
        return Response(self.get_serializer(self._save(request.data, self.get_object())).data)

    def perform_destroy(self, instance: Team) -> None:
        manage.delete_team(instance, actor=self.access.name)

    def _save(self, given: Any, team: Team | None) -> Team:
        try:
            return manage.save_team(TeamChoicesSerializer.parse(given), team, actor=self.access.name)
        except ValidationError as error:
            raise serializers.ValidationError(serializers.as_serializer_error(error)) from None


class ClaimsView(ApiView):
    permission_classes = (ManagesDashboard,)

    @extend_schema(
        "team.claims",
        summary="See what is unowned or claimed twice, and the teams that metadata suggests",
        responses={200: schema_of(Claims)},
    )
    def get(self, request: Request) -> Response:
        return Response(claims(self.access))


router = SimpleRouter(use_regex_path=False)
router.register("settings/teams", TeamViewSet)

urlpatterns = [*router.urls, path("settings/claims/", ClaimsView.as_view(), name="team-claims")]
