"""Serializes a timeline. The serializers that CSV exports share are in `history/serializers.py`."""

from operator import attrgetter
from typing import Any

from drf_spectacular.utils import extend_schema_field
from rest_framework import serializers

from dashboard.history.definition_changes import ORIGINS
from dashboard.history.serializers import ComputedSerializer, TimelinePeriodSerializer, serialize_periods


class FieldChangeSerializer(serializers.Serializer[Any]):
    field = serializers.CharField(help_text="Its path in Azure's JSON, with a list's items by name: `metadata[owner]`.")
    old = serializers.JSONField(allow_null=True, help_text="Null if it was not set. A long value is cut.")
    new = serializers.JSONField(allow_null=True)


class ChangingOperationSerializer(serializers.Serializer[Any]):
    id = serializers.UUIDField()
    action = serializers.CharField()
    user = serializers.CharField(source="user_name")


class DefinitionChangeSerializer(serializers.Serializer[Any]):
    origin = serializers.ChoiceField(ORIGINS)
    operations = ChangingOperationSerializer(many=True, help_text="Those behind it that you may see.")
    changes = FieldChangeSerializer(many=True, source="fields")
    left_out = serializers.IntegerField(help_text="How many more fields changed.")


class TimelineEventSerializer(ComputedSerializer):
    computed = {
        "at": (serializers.DateTimeField(), attrgetter("at")),
        **{name: (serializers.CharField(allow_blank=True), attrgetter(name)) for name in ("kind", "subject", "text")},
        "definition": (
            DefinitionChangeSerializer(allow_null=True, help_text="For an event of the kind `definition`."),
            lambda event: event.definition and DefinitionChangeSerializer(event.definition).data,
        ),
    }


class TimelineSerializer(serializers.Serializer[Any]):
    summary = serializers.CharField(help_text="What happened, as plain text.")
    periods = serializers.SerializerMethodField()
    events = TimelineEventSerializer(many=True)

    @extend_schema_field(TimelinePeriodSerializer(many=True))
    def get_periods(self, timeline: dict[str, Any]) -> list[dict[str, Any]]:
        return list(serialize_periods(timeline["history"]))
