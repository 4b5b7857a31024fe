"""Refuses a page's faulty query, and offers corrected addresses."""

from collections.abc import Callable
from functools import wraps
from typing import Any

from django.http import HttpRequest
from django.http.response import HttpResponseBase

from dashboard.base.filters import COMMON_PARAMETERS
from dashboard.base.paging import BadQuery
from dashboard.base.queries import BadParameter, check_query, without
from dashboard.web.components.frame import Link, show

View = Callable[..., HttpResponseBase]

# `gone` chooses the page, not its rows.
_UNLISTED = (*COMMON_PARAMETERS, "gone")
# A form sends these even when nothing is typed in them.
_FORM_FIELDS = ("search", "q", "from", "to")


def accepts(view: View, *filters: str) -> View:
    """Make a list or report refuse other parameters than these. One that uses `list_page` does so already."""

    @wraps(view)
    def checked(request: HttpRequest, **route: Any) -> HttpResponseBase:
        try:
            check_query(request.GET, filters, unlisted=_UNLISTED, may_be_empty=_FORM_FIELDS)
            return view(request, **route)
        except BadParameter as error:
            return refusal(request, error)

    return checked


def refusal(request: HttpRequest, error: BadParameter) -> HttpResponseBase:
    context = {"title": "This cannot be shown", "error": str(error), "corrections": corrections(request, error)}
    return show(request, "errors/query.html", context, live=False, status=400)


def corrections(request: HttpRequest, error: BadQuery) -> list[Link]:
    """Link to this address with the faulty parameter spelt as it may have been meant, and without it."""
    if not isinstance(error, BadParameter):
        return []
    rest, links = without(request.GET, error.name), []
    for name in error.near:
        meant = rest.copy()
        meant[name] = request.GET[error.name]
        links.append(Link(f"Use {name}", f"{request.path}?{meant.urlencode(safe=',')}"))
    return [*links, Link("Leave it out", f"{request.path}?{rest.urlencode(safe=',')}".removesuffix("?"))]
