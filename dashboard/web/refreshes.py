"""People with the same roles who have the same page open share each refresh of it, so a crowd costs little."""

import threading
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import lru_cache, wraps
from typing import Any

from django.http import HttpRequest, HttpResponse
from django.http.response import HttpResponseBase
from django.utils import timezone

from dashboard.access.roles import Access, access_of
from dashboard.web.components.frame import is_refresh

# Less than a page's pause between refreshes, so that a lone reader always gets a new one.
SHARED_SECONDS = 1
# While the next is being made, one this old will still do.
STAND_IN_SECONDS = 2


@dataclass
class _Refresh:
    made_at: float = float("-inf")
    content: bytes = b""
    making: threading.Lock = field(default_factory=threading.Lock)


def _sight(access: Access) -> tuple[object, ...]:
    """Tell apart readers who may see different things. With one account, a role on it is one on all."""
    on_teams = frozenset(role for role in access.roles.items() if role[0][1])
    on_accounts = ((each.pk, access.role_on(each), access.sees_all_of(each)) for each in access.accounts)
    return access.manages_dashboard, access.team_filter and access.team_filter.key, on_teams, *on_accounts


def shared(view: Callable[..., HttpResponseBase]) -> Callable[..., HttpResponseBase]:
    """Share the refreshes of a view whose page depends on its reader only through their roles, team filter and zone.

    A refresh that holds a form is not shared, since its CSRF token is its reader's own.
    """

    @wraps(view)
    def sharing(request: HttpRequest, **route: Any) -> HttpResponseBase:
        if request.method != "GET" or not is_refresh(request):
            return view(request, **route)
        access = access_of(request)
        refresh = _refresh_of(request.get_full_path(), _sight(access), timezone.get_current_timezone_name())
        age = time.monotonic() - refresh.made_at
        if age > SHARED_SECONDS and refresh.making.acquire(blocking=age > STAND_IN_SECONDS):
            try:
                if (began := time.monotonic()) - refresh.made_at > SHARED_SECONDS:
                    response = view(request, **route)
                    if isinstance(response, HttpResponse) and response.status_code == 200 and not _has_token(request):
                        refresh.content, refresh.made_at = response.content, began
                    return response
            finally:
                refresh.making.release()
        return HttpResponse(refresh.content)

    return sharing


def _has_token(request: HttpRequest) -> bool:
    """Tell whether the answer holds a CSRF token. Django's `get_token` leaves this mark."""
    return bool(request.META.get("CSRF_COOKIE_NEEDS_UPDATE"))


@lru_cache(maxsize=128)
def _refresh_of(address: str, roles: tuple[Any, ...], zone: str) -> _Refresh:
    return _Refresh()
