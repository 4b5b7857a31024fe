"""A selection in the body of a request, and in an answer."""

from typing import Any

from rest_framework import serializers

from dashboard.access.models import Role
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


class SelectedMetadata(serializers.DictField):
    """A selection's metadata, which only operators may read."""

    child = serializers.CharField()

    def __init__(self) -> None:
        super().__init__(read_only=True, allow_null=True, help_text="Null unless you are an operator.")

    def get_attribute(self, instance: Any) -> Any:
        return instance.metadata if self.context["view"].access.has(Role.OPERATOR, instance) else None
