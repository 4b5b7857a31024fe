"""A match as the API and the export give it."""

from rest_framework import serializers

from dashboard.triage.search.hits import OUTPUT, REPORT
from dashboard.triage.search.matches import Match


class FailureMatchSerializer(serializers.Serializer[Match]):
    account = serializers.CharField(source="owner.account.name")
    subject = serializers.CharField(source="owner.subject", help_text="The job or, for start tasks, the pool.")
    gone_at = serializers.DateTimeField(source="owner.gone_at", allow_null=True, help_text="When that was deleted.")
    source = serializers.CharField(help_text="`Task`, `Start task` or `Preparation task`.")  # type: ignore[assignment]
    failure_code = serializers.CharField(allow_blank=True)
    exit_code = serializers.IntegerField(allow_null=True)
    cause = serializers.CharField()
    group = serializers.IntegerField(source="group.pk", allow_null=True, help_text="Its failure group, if it has one.")
    count = serializers.IntegerField()
    unread = serializers.IntegerField(help_text="Further failures in that group, whose output was not read.")
    first_at = serializers.DateTimeField()
    last_at = serializers.DateTimeField()
    example = serializers.CharField(help_text="The id of a task or node that failed so.")
    found_in = serializers.ChoiceField([OUTPUT, REPORT], help_text="`report` is Azure's codes, message and details.")
    line = serializers.CharField()
    marks = serializers.ListField(
        child=serializers.ListField(child=serializers.IntegerField()),
        help_text="Each start and end of a match in `line`.",
    )
