"""Narrows a list or report to one team, and remembers each person's choice."""

from contextlib import suppress
from functools import wraps
from typing import Any

from django.http import HttpRequest
from django.http.response import HttpResponseBase

from dashboard.access.models import User
from dashboard.access.roles import Access, access_of
from dashboard.access.teams import ALL, UNOWNED, filtered
from dashboard.base.queries import BadParameter, without
from dashboard.web.components.frame import Link, is_refresh
from dashboard.web.components.queries import View, refusal


def by_team(view: View, *, remembers: bool = True) -> View:
    """Make a view take `?team=`, which is the reader's last choice unless it is given. Its links then carry it.

    Without `remembers`, only the address counts. That is for a dialog, which also opens from pages with no filter.
    """

    @wraps(view)
    def narrowed(request: Any, **route: Any) -> HttpResponseBase:
        access, given = access_of(request), request.GET.get("team")
        if given is not None:
            try:
                request.access = filtered(access, given)
            except BadParameter as error:
                return refusal(request, error)
            if remembers:
                _remember(request, access.user, request.access.team_filter.key if request.access.team_filter else "")
        elif remembers and access.user.team_filter:
            # The team may have gone since.
            with suppress(BadParameter):
                request.access = filtered(access, access.user.team_filter)
                request.GET = request.GET.copy()
                request.GET["team"] = access.user.team_filter
        request.team_choices = lambda: _choices(request, access)
        return view(request, **route)

    return narrowed


def _remember(request: HttpRequest, user: User, key: str) -> None:
    # Two open pages with different teams would otherwise take turns.
    if key != user.team_filter and not is_refresh(request):
        User.objects.filter(pk=user.pk).update(team_filter=key)


def _choices(request: HttpRequest, access: Access) -> list[Link]:
    """Link to this page for each team. There is nothing to choose without teams, or for a member of only one."""
    is_member = access.is_only_a_member
    if len(access.teams) <= is_member and not access_of(request).team_filter:
        return []
    labels = {ALL: "All teams"} | {team.key: team.name for team in access.teams}
    rest = without(request.GET, "team", "cursor").urlencode(safe=",")
    return [
        Link(label, f"{request.path}?{rest}{'&' * bool(rest)}team={key}")
        for key, label in (labels if is_member else labels | {UNOWNED: "Unowned"}).items()
    ]
