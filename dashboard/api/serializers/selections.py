"""A selection in an answer."""

from typing import Any

from rest_framework import serializers

from dashboard.access.models import Role


class SelectedMetadata(serializers.DictField):
    """A selection's metadata, which only operators may read."""

    child = serializers.CharField()

    def __init__(self) -> None:
        super().__init__(read_only=True, allow_null=True, help_text="Null unless you are an operator.")

    def get_attribute(self, instance: Any) -> Any:
        return instance.metadata if self.context["view"].access.has(Role.OPERATOR, instance) else None
