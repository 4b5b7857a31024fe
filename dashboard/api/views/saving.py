"""A viewset whose rows are made and changed by a function that the pages use too."""

from typing import Any

from django.core.exceptions import ValidationError
from django.urls import reverse
from rest_framework import mixins, serializers
from rest_framework.request import Request
from rest_framework.response import Response

from dashboard.api.views.base import ApiViewSet


class SavingViewSet(mixins.ListModelMixin, mixins.RetrieveModelMixin, mixins.DestroyModelMixin, ApiViewSet):
    def save(self, given: Any, row: Any) -> Any:
        """Validate a whole body and save it, as a new row if `row` is None. Return the saved row."""
        raise NotImplementedError

    def unchanged(self, row: Any, changed: dict[str, Any]) -> dict[str, Any]:
        """Return the body that a PATCH is laid over. `changed` has its keys in lower case."""
        raise NotImplementedError

    def create(self, request: Request) -> Response:
        row = self._save(request.data, None)
        location = reverse(f"api:{self.basename}-detail", args=[row.pk])
        return Response(self.get_serializer(row).data, 201, headers={"Location": location})

    def update(self, request: Request, **route: Any) -> Response:
        row = self.get_object()
        return Response(self.get_serializer(self._save(request.data, row)).data)

    def partial_update(self, request: Request, **route: Any) -> Response:
        row, given = self.get_object(), request.data
        if isinstance(given, dict):
            changed = {name.lower(): value for name, value in given.items()}
            given = {name: kept for name, kept in self.unchanged(row, changed).items() if name not in changed} | given
        return Response(self.get_serializer(self._save(given, row)).data)

    def _save(self, given: Any, row: Any) -> Any:
        try:
            return self.save(given, row)
        except ValidationError as error:
            raise serializers.ValidationError(serializers.as_serializer_error(error)) from None
