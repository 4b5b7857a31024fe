"""Finds a resource by its id, or failures by their text, in any account."""

from typing import Any

from django.urls import path
from drf_spectacular.utils import OpenApiParameter, extend_schema, extend_schema_view
from rest_framework.request import Request
from rest_framework.response import Response

from dashboard.api.pagination import KeysetPagination
from dashboard.api.serializers.search import MatchesSerializer
from dashboard.api.views.base import DetailView, ListView
from dashboard.base.paging import BadQuery
from dashboard.search.find import MAX_TEXT_LENGTH, SearchResults, search
from dashboard.triage.search.find import FailureSearch, FailureSearchFilterSet
from dashboard.triage.search.serializers import FailureMatchSerializer


@extend_schema_view(
    get=extend_schema("jump.search", summary="Find a pool, node, job, schedule or task in any of your accounts")
)
class SearchView(DetailView):
    serializer_class = MatchesSerializer
    query_parameters = (OpenApiParameter("q", required=True, description="An id, part of one, job/task, or a URL."),)

    def get_object(self) -> SearchResults:
        text = self.request.query_params.get("q", "").strip()
        if not 0 < len(text) <= MAX_TEXT_LENGTH:
            raise BadQuery(f"q: give an id, part of one or a URL, of up to {MAX_TEXT_LENGTH:,} characters.")
        return search(self.access, text)


class FailureSearchPagination(KeysetPagination):
    """Adds what the search left out to each page."""

    def paginate_queryset(self, queryset: Any, request: Request, view: Any = None) -> list[Any]:
        self.search: FailureSearch = view.filterset.failure_search
        return super().paginate_queryset(queryset, request, view)

    def get_paginated_response(self, data: Any) -> Response:
        response = super().get_paginated_response(data)
        response.data |= {"search": self.search.text, "not_searched": self.search.gaps}
        return response

    def get_paginated_response_schema(self, schema: dict[str, Any]) -> dict[str, Any]:
        page, text = super().get_paginated_response_schema(schema), {"type": "string"}
        page["properties"] |= {"search": text, "not_searched": {"type": "array", "items": text}}
        return page


@extend_schema_view(get=extend_schema("failure.search", summary="Search failures by text, in all of your accounts"))
class FailureSearchView(ListView):
    serializer_class = FailureMatchSerializer
    filterset_class = FailureSearchFilterSet
    pagination_class = FailureSearchPagination

    def get_queryset(self) -> Any:
        return FailureSearch(self.access)


urlpatterns = [
    path("jump/", SearchView.as_view(), name="search"),
    path("failures/", FailureSearchView.as_view(), name="failure-search"),
]
