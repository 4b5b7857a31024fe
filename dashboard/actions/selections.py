"""A selection in the body of a request, or in a configuration file."""

from typing import Any

from rest_framework import serializers

from dashboard.actions.parameters import Parameters
from dashboard.base.selection import MAX_PATTERNS


class _Patterns(serializers.ListField):
    child = serializers.CharField()

    def to_internal_value(self, data: Any) -> Any:
        # One too many is enough for the model to refuse, so a huge list is not gone through.
        return super().to_internal_value(data[: MAX_PATTERNS + 1] if isinstance(data, list) else data)


class SelectionParameters(Parameters):
    jobs = _Patterns(default=list, help_text="Ids, or patterns in which `*` stands for any text.")
    pools = _Patterns(default=list)
    metadata = serializers.DictField(child=serializers.CharField(), default=dict, help_text="By name, a pattern.")


def team_parameter() -> serializers.CharField:
    return serializers.CharField(default=None, allow_null=True, help_text="Select only what this team owns.")
