from typing import Any

from rest_framework import serializers

from dashboard.alerts.models import Channel
from dashboard.alerts.serializers import WindowExportSerializer
from dashboard.api.serializers.selections import SelectedMetadata


class ChannelSerializer(serializers.ModelSerializer[Channel]):
    accounts: Any = serializers.SlugRelatedField("name", many=True, read_only=True)
    teams: Any = serializers.SlugRelatedField("name", many=True, read_only=True)
    workloads: Any = serializers.SlugRelatedField("name", many=True, read_only=True)
    waiting = serializers.IntegerField(help_text="Messages not yet delivered.")

    class Meta:
        model = Channel
        fields = (
            "id", "name", "kind", "all_accounts", "accounts", "all_teams", "teams", "workloads", "least_severity",
            "remind_minutes", "paused", "delivered_at", "failing_since", "error", "waiting",
        )  # fmt: skip


class WindowSerializer(WindowExportSerializer):
    metadata = SelectedMetadata()

    class Meta(WindowExportSerializer.Meta):
        fields = (*WindowExportSerializer.Meta.fields, "metadata")
