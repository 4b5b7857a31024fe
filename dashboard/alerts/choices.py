"""A channel or a maintenance window in the body of a request, or in a configuration file."""

from datetime import datetime
from typing import Any

from django.utils.dateparse import parse_datetime
from rest_framework import serializers

from dashboard.actions.parameters import Flag, Length, Many, Option, Parameters, Time
from dashboard.actions.selections import SelectionParameters, team_parameter
from dashboard.alerts import channels, windows
from dashboard.alerts.models import REMINDERS, SEVERITIES

MAX_NAMES = 500


def _names(help_text: str) -> Many:
    return Many(serializers.CharField(max_length=200), default=list, max_length=MAX_NAMES, help_text=help_text)


class ChannelChoicesSerializer(Parameters):
    """Where alerts go, and which ones. With `teams` or `workloads`, it gets only what concerns one of those."""

    name = serializers.CharField(max_length=channels.MAX_NAME_LENGTH)
    url = serializers.CharField(
        default="",
        allow_blank=True,
        max_length=channels.MAX_URL_LENGTH,
        help_text="Never shown again. A new channel needs one, and a change without one keeps it.",
    )
    least_severity = Option(list(SEVERITIES), default="warning")
    accounts = _names("Accounts' names.")
    all_accounts = Flag(default=None, allow_null=True, help_text="By default, true if there are no `accounts`.")
    teams = _names("Teams' names.")
    workloads = _names("Workloads' names.")
    all_teams = Flag(
        default=None, allow_null=True, help_text="By default, true if there are no `teams` and no `workloads`."
    )
    remind_minutes = serializers.ChoiceField(
        list(REMINDERS),
        default=60,
        help_text="0 for never.",
        error_messages={"invalid_choice": f"Choose one of {', '.join(map(str, sorted(REMINDERS)))}."},
    )
    paused = Flag(default=False)


class _Moment(Time):
    def to_internal_value(self, value: Any) -> datetime:
        moment = datetime.fromisoformat(super().to_internal_value(value))
        if not (value if isinstance(value, datetime) else parse_datetime(value) or moment).tzinfo:
            raise serializers.ValidationError("Give its offset too, as in 2030-01-31T18:00Z or 2030-01-31T19:00+01:00.")
        return moment


class WindowChoicesSerializer(SelectionParameters):
    """What a maintenance window silences, and when. It has either `starts_at` or a `schedule`."""

    name = serializers.CharField(max_length=windows.MAX_NAME_LENGTH)
    account = serializers.CharField()
    team = team_parameter()
    everything = Flag(default=False, help_text="In place of a selection: all of the account, or all that the team has.")
    starts_at = _Moment(default=None, allow_null=True)
    schedule = serializers.CharField(default="", allow_blank=True, max_length=200, help_text="Such as `0 2 * * 0`.")
    time_zone = serializers.CharField(default="UTC", max_length=100)
    duration = Length(help_text="From `PT1M` to `P7D`.")
