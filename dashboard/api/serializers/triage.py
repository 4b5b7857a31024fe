"""Serializes incidents, failure groups, stored error output and why a job waits."""

from typing import Any

from drf_spectacular.utils import extend_schema_field
from rest_framework import serializers

from dashboard.access.models import Role
from dashboard.actions.parameters import Parameters
from dashboard.alerts.windows import window_over
from dashboard.mirror.items import FIELDS
from dashboard.mirror.models import Task
from dashboard.triage.models import Evidence, FailureGroup, Incident, IncidentEntry
from dashboard.triage.serializers import IncidentExportSerializer


class RemedySerializer(serializers.Serializer[Any]):
    label = serializers.CharField()  # type: ignore[assignment]
    action = serializers.CharField(allow_blank=True, help_text="Empty for a page to look at.")
    subject = serializers.CharField(allow_blank=True, help_text="The target or, with `filters`, the targets' parent.")
    values = serializers.DictField(help_text="The action's parameters.")
    filters = serializers.DictField(help_text="For a bulk action.")
    url = serializers.CharField(allow_blank=True)


class IncidentSerializer(IncidentExportSerializer):
    remedies = RemedySerializer(many=True)

    class Meta(IncidentExportSerializer.Meta):
        fields = (
            *(name.removesuffix("_id") for name in IncidentExportSerializer.Meta.fields),
            *("title", "advice", "fold", "facts", "remedies", "acknowledged_at", "silenced_until"),
            "maintenance_until",
        )


class TimelineEntrySerializer(serializers.ModelSerializer[IncidentEntry]):
    class Meta:
        model = IncidentEntry
        fields = ("at", "kind", "actor", "text")


class EvidenceSerializer(serializers.ModelSerializer[Evidence]):
    text = serializers.CharField(allow_blank=True)

    class Meta:
        model = Evidence
        fields = ("subject", "source", "failed_at", "exit_code", "path", "read_at", "text", "missed")


class IncidentDetailSerializer(IncidentSerializer):
    timeline = serializers.SerializerMethodField()
    evidence = serializers.SerializerMethodField(help_text="Empty for viewers.")
    window = serializers.SerializerMethodField(help_text="The id of the window that silences it, if you may see that.")

    class Meta(IncidentSerializer.Meta):
        fields = (*IncidentSerializer.Meta.fields, "timeline", "evidence", "window")

    def get_window(self, incident: Incident) -> int | None:
        window = window_over(self.context["view"].access, incident)
        return window.pk if window else None

    @extend_schema_field(TimelineEntrySerializer(many=True))
    def get_timeline(self, incident: Incident) -> Any:
        return TimelineEntrySerializer(incident.timeline_for(self.context["view"].access), many=True).data

    @extend_schema_field(EvidenceSerializer(many=True))
    def get_evidence(self, incident: Incident) -> Any:
        return EvidenceSerializer(incident.error_output_for(self.context["view"].access), many=True).data


class KeptWarmSerializer(Parameters):
    kept_warm = serializers.BooleanField()


class CheckSerializer(serializers.Serializer[Any]):
    topic = serializers.CharField()
    verdict = serializers.ChoiceField(["cause", "factor", "clear", "unchecked"])
    found = serializers.CharField()


class WaitingSerializer(serializers.Serializer[Any]):
    reason = serializers.CharField(help_text="Such as `busy` or `resize-failed`; `none` when nothing is queued.")
    reasons = serializers.ListField(
        child=serializers.CharField(), help_text="That reason, and any others that would remain once it was cured."
    )
    sentence = serializers.CharField()
    checks = CheckSerializer(many=True)


class FailureGroupSerializer(serializers.ModelSerializer[FailureGroup]):
    cause = serializers.CharField(source="cause.words")
    advice = serializers.CharField(source="cause.advice")
    coverage = serializers.CharField(allow_blank=True, help_text="Says so where not all error output was read.")
    error_line = serializers.SerializerMethodField(help_text="Null for viewers, unless it is from Azure's details.")

    class Meta:
        model = FailureGroup
        fields = (
            *("id", "count", "failure_code", "exit_code", "cause", "advice", "error_line", "read", "coverage"),
            *("first_at", "last_at", "nodes", "worst_nodes", "sample_task", "line_from", "line_is_guess"),
        )

    def get_error_line(self, group: FailureGroup) -> str | None:
        is_operator = self.context["view"].access.has(Role.OPERATOR, group.job)
        return group.line if is_operator or group.line_is_public else None


class FailedTaskSerializer(serializers.ModelSerializer[Task]):
    class Meta:
        model = Task
        fields = ("id", "state", "exit_code", "node_id", "start_time", "end_time", "retry_count")
        extra_kwargs = {name: {"source": source} for name, source in FIELDS[Task].items() if source != name}
