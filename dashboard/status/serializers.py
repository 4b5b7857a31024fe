"""What the status pages' views and the API share."""

from rest_framework import serializers

from dashboard.actions.parameters import Parameters
from dashboard.status.models import StatusPage

DEFAULT_DAYS, MAX_DAYS = 30, 366


class StatusPageExportSerializer(serializers.ModelSerializer[StatusPage]):
    account = serializers.CharField(source="account.name")
    jobs = serializers.ListField(child=serializers.CharField())
    pools = serializers.ListField(child=serializers.CharField())
    workload = serializers.CharField(source="workload.name", default=None, allow_null=True)
    team = serializers.CharField(source="team.name", allow_null=True)
    state = serializers.ChoiceField(("private", "published", "expired"))

    class Meta:
        model = StatusPage
        fields: tuple[str, ...] = (
            *("id", "account", "title", "jobs", "pools", "workload", "needed_by"),
            *("state", "link_expires_at", "created_by", "team"),
        )


class LinkTermSerializer(Parameters):
    days = serializers.IntegerField(min_value=1, max_value=MAX_DAYS, default=DEFAULT_DAYS)
