from typing import Any

from django.http import HttpResponse
from django.shortcuts import redirect, render
from django.views.decorators.http import require_GET

from dashboard.access.roles import access_of
from dashboard.base.urls import reverse_cached
from dashboard.search.find import MAX_TEXT_LENGTH, search
from dashboard.triage.search.terms import MAX_SEARCH_LENGTH
from dashboard.web.components.frame import HtmxRequest, Shows, show


@require_GET
def jump(request: HtmxRequest) -> HttpResponse:
    """List the matches for the search box. Opened as a page, go straight to the one thing with exactly that id."""
    text = request.GET.get("q", "").strip()
    found = search(access_of(request), text) if len(text) <= MAX_TEXT_LENGTH else None
    context: dict[str, Any] = {"text": text, "found": found, "max_length": MAX_TEXT_LENGTH}
    context["failures_url"] = reverse_cached("failure-search", {"search": text[:MAX_SEARCH_LENGTH]})
    status = 200 if found else 400
    if request.htmx:
        return render(request, "search/matches.html", context | {"in_dialog": True}, status=status)
    if found and found.sole:
        return redirect(found.sole.url)
    return show(
        request, "search/page.html", context | {"title": "Jump to"}, shows=Shows.MIRROR, live=False, status=status
    )
