from rest_framework import serializers

from dashboard.actions.selections import SelectionParameters
from dashboard.teams.manage import MAX_NAME_LENGTH


class TeamChoicesSerializer(SelectionParameters):
    """A team's name, and what it owns. Any one match of `jobs`, `pools` and `metadata` selects."""

    name = serializers.CharField(max_length=MAX_NAME_LENGTH)
