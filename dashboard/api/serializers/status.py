from rest_framework import serializers

from dashboard.access.models import Role
from dashboard.actions.selections import SelectionParameters, team_parameter
from dashboard.api.serializers.selections import SelectedMetadata
from dashboard.status.manage import link_url
from dashboard.status.models import MAX_TITLE_LENGTH, StatusPage
from dashboard.status.serializers import StatusPageExportSerializer


class StatusPageSerializer(StatusPageExportSerializer):
    link = serializers.SerializerMethodField(help_text="For admins, while the page is published.")
    metadata = SelectedMetadata()

    class Meta(StatusPageExportSerializer.Meta):
        fields = (*StatusPageExportSerializer.Meta.fields, "metadata", "link", "created_at")

    def get_link(self, page: StatusPage) -> str | None:
        view = self.context["view"]
        return link_url(view.request, page) if view.access.has(Role.ADMIN, page) else None


class StatusPageChoicesSerializer(SelectionParameters):
    """What a page shows."""

    account = serializers.CharField()
    team = team_parameter()
    title = serializers.CharField(max_length=MAX_TITLE_LENGTH)
    workload = serializers.CharField(default=None, allow_null=True, help_text="A name, in place of jobs.")
    needed_by = serializers.DateTimeField(default=None, allow_null=True)
