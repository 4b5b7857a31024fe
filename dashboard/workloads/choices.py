"""A workload in the body of a request, or in a configuration file."""

from rest_framework import serializers

from dashboard.actions.parameters import Flag, Length
from dashboard.actions.selections import SelectionParameters, team_parameter
from dashboard.workloads.manage import MAX_NAME_LENGTH


class WorkloadChoicesSerializer(SelectionParameters):
    """A workload's jobs and times. Any one match of `jobs`, `pools` and `metadata` selects a job."""

    name = serializers.CharField(max_length=MAX_NAME_LENGTH)
    account = serializers.CharField()
    team = team_parameter()
    schedule = serializers.CharField(default="", allow_blank=True, max_length=200, help_text="Such as `0 2 * * 1-5`.")
    time_zone = serializers.CharField(default="UTC", max_length=100)
    start_within = Length(default=None, allow_null=True)
    finish_within = Length(default=None, allow_null=True)
    failures_allowed = serializers.FloatField(default=0, help_text="The percentage that may fail without an incident.")
    announce = Flag(default=False, help_text="Tell channels of each finish.")
