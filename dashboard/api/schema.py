"""Describes the API in OpenAPI, from its views and serializers."""

import re
from typing import Any

from drf_spectacular import openapi
from drf_spectacular.utils import OpenApiParameter

from dashboard.api.errors import ErrorSerializer

IDEMPOTENCY_KEY = OpenApiParameter(
    "Idempotency-Key", location="header", description="A repeat with the same key acts once."
)
TEAM = OpenApiParameter("team", description="Only what this team owns, or what is `unowned`.")


class AutoSchema(openapi.AutoSchema):
    """Adds what every view shares: its declared query parameters, `Idempotency-Key` and the shape of errors."""

    def get_operation(self, *arguments: Any, **options: Any) -> dict[str, Any] | None:
        operation = super().get_operation(*arguments, **options)
        if operation:
            error = self.resolve_serializer(ErrorSerializer(), "response").ref
            operation["responses"]["4XX"] = {"content": {"application/json": {"schema": error}}, "description": ""}
        return operation

    def get_override_parameters(self) -> list[Any]:
        view: Any = self.view
        by_team = [TEAM] if self.method == "GET" and view.is_by_team() else []
        return [*view.get_query_parameters(), *by_team, *([IDEMPOTENCY_KEY] if view.is_idempotent() else [])]

    def get_tags(self) -> list[str]:
        return [self.get_operation_id().partition(".")[0]]

    def get_description(self) -> str:  # type: ignore[override]
        """Leave out the views' docstrings, which are for those who read the code."""
        return ""

    def get_paginated_name(self, serializer_name: str) -> str:
        return f"{serializer_name}Page"


def keep_parentheses(endpoints: list[tuple[Any, ...]]) -> list[tuple[Any, ...]]:
    """Rebuild each path from its route. Django takes the parentheses in a certificate's for a regular expression's."""
    return [("/" + re.sub(r"<\w+:(\w+)>", r"{\1}", route), route, *rest) for _, route, *rest in endpoints]
