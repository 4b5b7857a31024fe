"""The base classes of every API view."""

from collections.abc import Callable, Sequence
from datetime import timedelta
from functools import cached_property, partial
from typing import Any

import msgspec
from drf_spectacular.utils import OpenApiParameter, extend_schema_view
from rest_framework import generics, viewsets
from rest_framework.permissions import SAFE_METHODS
from rest_framework.request import Request
from rest_framework.response import Response

from dashboard.access.models import Role
from dashboard.access.roles import Access, access_of
from dashboard.access.submissions import once
from dashboard.access.teams import filtered
from dashboard.accounts.models import Account
from dashboard.actions.submit import Blocked
from dashboard.api.permissions import HasRequiredRole
from dashboard.api.wire import JsonRenderer
from dashboard.base.filters import COMMON_PARAMETERS, BaseFilterSet
from dashboard.base.queries import check_query

KEEP_ANSWERS = timedelta(days=1)
# Empty text is a value like any other for these.
_MAY_BE_EMPTY = ("search", "q", "folder", "user")


class ApiView(generics.GenericAPIView[Any]):
    """A generic view that refuses unknown query parameters, and acts once for each `Idempotency-Key`."""

    permission_classes: Sequence[Any] = (HasRequiredRole,)
    required_role = Role.VIEWER
    filterset_class: type[BaseFilterSet] | None = None
    # True for a long list with no filter set: `get_queryset` returns it in order, as anything that can be sliced.
    paged = False
    # Those that it takes besides its filter set's.
    query_parameters: Sequence[OpenApiParameter] = ()
    # False where what a write makes keeps the key in its own row.
    idempotent = True
    # True where `required_role` is checked on each thing that it acts on, so that a role on a team will do.
    acts_on_many = False

    @classmethod
    def as_described_view(cls, schemas: dict[str, Any], **attributes: Any) -> Callable[..., Any]:
        """Make a view from a subclass with these attributes, so that each route's methods have their own schemas."""
        view: type[ApiView] = extend_schema_view(**schemas)(type(cls.__name__, (cls,), attributes))
        return view.as_view()

    @property
    def access(self) -> Access:
        return access_of(self.request)

    @cached_property
    def account(self) -> Account:
        """The account that the address names."""
        return self.access.account(self.kwargs["account"])

    def get_queryset(self) -> Any:
        """Return the rows of `queryset` that the caller may see."""
        rows: Any = super().get_queryset()
        return rows if getattr(self, "swagger_fake_view", False) else rows.visible_to(self.access)

    def get_query_parameters(self) -> Sequence[OpenApiParameter]:
        return self.query_parameters

    def is_filtered(self) -> bool:
        """Tell whether this request reads a list through `filterset_class`."""
        return bool(self.filterset_class and self.request.method in SAFE_METHODS and not getattr(self, "detail", False))

    def is_by_team(self) -> bool:
        """Tell whether the schema lists `team`. Every read takes it, but it is of use only for lists and reports."""
        return self.is_filtered() and HasRequiredRole in self.permission_classes

    def is_paged(self) -> bool:
        return self.paged or self.filterset_class is not None

    def is_idempotent(self) -> bool:
        return self.idempotent and self.request.method not in SAFE_METHODS

    def initial(self, request: Request, *arguments: Any, **route: Any) -> None:
        super().initial(request, *arguments, **route)
        method = str(request.method).lower()
        if handler := getattr(self, method, None):
            self._check_query()
            if "team" in request.query_params:
                request.access = filtered(self.access, request.query_params["team"])  # type: ignore[attr-defined]
            if self.is_idempotent() and (key := request.headers.get("Idempotency-Key")):
                setattr(self, method, partial(_answer_once, handler, key))

    def options(self, request: Any, *arguments: Any, **route: Any) -> Response:
        """Answer with `Allow` alone. The schema says the rest."""
        return Response()

    def perform_content_negotiation(self, request: Request, force: bool = False) -> Any:
        """Accept any `Accept` header: a file download is not JSON, and must not be refused for that."""
        return super().perform_content_negotiation(request, force=True)

    def _check_query(self) -> None:
        unlisted = COMMON_PARAMETERS if self.request.method in SAFE_METHODS else ("reason",)
        known = [*self.filterset_class.base_filters] if self.filterset_class and self.is_filtered() else []
        known += [each.name for each in self.get_query_parameters() if each.name not in unlisted]
        check_query(self.request.query_params, known, unlisted=unlisted, may_be_empty=_MAY_BE_EMPTY)


class ListView(ApiView, generics.ListAPIView[Any]):
    pass


class DetailView(ApiView, generics.RetrieveAPIView[Any]):
    pass


class ApiViewSet(viewsets.ViewSetMixin, ApiView):
    pass


def _answer_once(handler: Callable[..., Response], key: str, request: Request, **route: Any) -> Response:
    """Run the handler, unless this key has an answer already: then give that again."""
    asked = ascii([request.method, request.get_full_path(), msgspec.json.encode(request.data, order="sorted")])
    with once(request.user.pk, request.headers.get("Authorization"), key) as receipt:
        if answer := receipt.answer:
            if answer["asked"] != asked:
                raise Blocked("This Idempotency-Key was already used for a different request.")
            return Response(msgspec.json.decode(answer["body"] or b"null"), answer["status"])
        response = handler(request, **route)
        body = JsonRenderer().render(response.data)
        receipt.remember({"asked": asked, "status": response.status_code, "body": body}, KEEP_ANSWERS)
    return response
