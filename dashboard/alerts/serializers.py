"""The fields of a message and of a maintenance window, for the export and the API."""

from rest_framework import serializers

from dashboard.alerts.models import Delivery, Window
from dashboard.workloads.serializers import IsoDuration


class DeliverySerializer(serializers.ModelSerializer[Delivery]):
    state = serializers.ChoiceField(["queued", "retrying", "sent", "failed"])
    attempts = serializers.IntegerField()
    channel = serializers.CharField(source="channel.name")
    title = serializers.CharField(source="message.title")
    incident = serializers.IntegerField(source="message.incident", allow_null=True)

    class Meta:
        model = Delivery
        fields = ("id", "event", "state", "attempts", "error", "created_at", "sent_at", "channel", "title", "incident")


class WindowExportSerializer(serializers.ModelSerializer[Window]):
    account = serializers.CharField(source="account.name")
    team = serializers.CharField(source="team.name", allow_null=True)
    pools = serializers.ListField(child=serializers.CharField())
    jobs = serializers.ListField(child=serializers.CharField())
    duration = IsoDuration()
    state = serializers.ChoiceField(["planned", "open", "over"])
    opens_at = serializers.DateTimeField(source="period.start", allow_null=True, help_text="This time, or the next.")
    closes_at = serializers.DateTimeField(source="period.end", allow_null=True)

    class Meta:
        model = Window
        fields: tuple[str, ...] = (
            *("id", "name", "account", "team", "everything", "pools", "jobs", "starts_at", "schedule", "time_zone"),
            *("duration", "state", "opens_at", "closes_at", "saved_by"),
        )
