"""The page that searches failures by text."""

from typing import Any

from django.http import HttpRequest
from django.http.response import HttpResponseBase
from django.shortcuts import redirect
from django.utils.safestring import SafeString
from django.views.decorators.cache import never_cache

from dashboard.access.roles import access_of
from dashboard.base.queries import without
from dashboard.base.words import count
from dashboard.mirror.models import Job, Task
from dashboard.triage.evidence import TASK
from dashboard.triage.search.find import FailureSearch, FailureSearchFilterSet
from dashboard.triage.search.matches import Match
from dashboard.triage.search.serializers import FailureMatchSerializer
from dashboard.triage.search.terms import MAX_SEARCH_LENGTH
from dashboard.triage.wording import short
from dashboard.web.components.export import csv_line
from dashboard.web.components.frame import Shows, show
from dashboard.web.components.lists import ListPage, list_page
from dashboard.web.components.markup import ago, html, joined, link, name_link, number, with_note
from dashboard.web.components.tables import Column

_TEMPLATE = "triage/search.html"
_FIELDS = ("search", "account", "since", "until")


def _marked(match: Match) -> SafeString:
    parts, done = [], 0
    for start, end in match.marks:
        parts.append(html("{}<mark>{}</mark>", match.line[done:start], match.line[start:end]))
        done = end
    return joined([*parts, match.line[done:]])


def _cause(match: Match) -> SafeString:
    words = match.cause[:1].upper() + match.cause[1:]
    if match.source != TASK:
        words, url = f"{match.source}: {match.cause}", match.owner.get_absolute_url()
    else:
        url = match.group.get_absolute_url() if match.group else match.owner.get_page_url("failures")
    cause = html('<a class="name" href="{}">{}</a><pre class="found">{}</pre>', url, words, _marked(match))
    unread = match.unread and f"{count(match.unread, 'more failure')} with the same codes, output not read"
    return with_note(cause, _example(match), unread)


def _example(match: Match) -> SafeString:
    if match.source != TASK or not isinstance(match.owner, Job):
        return html("Such as on node {}", short(match.example))
    if match.owner.gone_at:
        # Its id may be in use again, and the link would lead to another job's task.
        return html("Such as {}", match.example)
    return html("Such as {}", link(Task(job=match.owner, name=match.example).get_absolute_url(), match.example))


def _where(match: Match) -> SafeString:
    owner = match.owner
    kind = f"deleted {owner.noun}" if owner.gone_at else owner.noun
    return with_note(name_link(owner.get_absolute_url(), owner.name), f"{kind.capitalize()} in {owner.account.name}")


_PAGE = ListPage(
    noun="failure",
    filterset_class=FailureSearchFilterSet,
    template=_TEMPLATE,
    columns=[
        Column("Cause", _cause, css="lead found-cell"),
        Column("Where", _where, css="found-in"),
        Column[Match]("Failures", lambda match: number(match.count), "-count", "num"),
        Column[Match]("First", lambda match: ago(match.first_at), "first_at", "num"),
        Column[Match]("Last", lambda match: ago(match.last_at), "-last_at", "num"),
    ],
)


@never_cache
def search_failures(request: HttpRequest) -> HttpResponseBase:
    # The form sends its fields even when they are empty.
    if empty := [name for name in _FIELDS if request.GET.get(name) == ""]:
        return redirect(f"{request.path}?{without(request.GET, *empty).urlencode()}".removesuffix("?"))
    search = FailureSearch(access_of(request))
    context = {"title": "Search failures", "search": search, "max_length": MAX_SEARCH_LENGTH}
    # A search reads every kept output, which is too much to repeat every few seconds.
    frame: dict[str, Any] = {"shows": Shows.MIRROR, "live": False}
    if set(request.GET) <= {*_FIELDS[1:], "format", "team"}:
        return show(request, _TEMPLATE, context, **frame)
    return list_page(request, _PAGE, search, context, exported=csv_line(FailureMatchSerializer()), **frame)
