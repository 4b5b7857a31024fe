"""What surrounds every page: navigation, the age of its data, and banners."""

from collections.abc import Sequence
from enum import Enum, auto
from typing import Any, NamedTuple, cast

from django.conf import settings
from django.db.models import Q
from django.http import HttpRequest, HttpResponse
from django.shortcuts import render
from django.urls import reverse, reverse_lazy
from django_htmx.middleware import HtmxDetails

from dashboard.access.models import Role
from dashboard.access.roles import Owned, access_of
from dashboard.accounts.models import DUPLICATES_ADVICE, Account, duplicates
from dashboard.alerts.deliver import failing_channels
from dashboard.mirror.freshness import ACCOUNT_KINDS, Freshness, FreshnessState, account_freshness, freshness, worst
from dashboard.mirror.models import Poll
from dashboard.mirror.watch import watch_from_page
from dashboard.upkeep.heartbeats import outage
from dashboard.web.components.markup import ago, html, link

MAX_BANNERS = 4


class HtmxRequest(HttpRequest):
    """A request as django-htmx's middleware leaves it. For type annotations only."""

    htmx: HtmxDetails


class Link(NamedTuple):
    label: str
    url: str
    # A figure beside a tab.
    note: str = ""


_ACTIVITY = {"Operations": "operation-list", "Bulk actions": "bulk-list", "Audit trail": "audit-trail"}
ACTIVITY_TABS = [Link(label, cast(str, reverse_lazy(name))) for label, name in _ACTIVITY.items()]


class Shows(Enum):
    """What a page depends on, which decides the banners that it gets."""

    # Data read from Azure.
    MIRROR = auto()
    # Batchdeck's own work, which stops with its workers.
    WORK = auto()
    SETTINGS = auto()


class Banner(NamedTuple):
    tone: str
    title: str
    text: str


def show(
    request: HttpRequest,
    template: str,
    context: dict[str, Any],
    *,
    account: Account | None = None,
    about: Owned | None = None,
    polls: Q | None = None,
    shows: Shows | None = None,
    freshness_by_account: dict[int, Freshness] | None = None,
    live: bool = True,
    status: int = 200,
) -> HttpResponse:
    """Render a template that extends `page.html`.

    `polls` selects those that are kept fresh while the page is open. If they are of nodes or tasks they give it its
    age, and otherwise its accounts do. Unless told, a page `shows` the mirror if it is about an `account`.
    A view that has judged those accounts already passes `freshness_by_account`.
    The reader's role is that on what it is `about`, or else on its `resource` or account. A `live` page refreshes
    itself in place.
    """
    access = access_of(request)
    accounts = [account] if account else access.accounts
    shows = shows or (Shows.MIRROR if account else Shows.SETTINGS)
    stopped = None if shows is Shows.SETTINGS else outage()
    banners = [Banner("bad", stopped, "Nothing is being read from Azure or sent to it.")] if stopped else []
    frame: dict[str, Any] = {
        "layout": "layout/refresh.html" if is_refresh(request) else "layout/document.html",
        "live": live,
        "access": access,
        "account": account,
        "is_operator": account and access.has(Role.OPERATOR, about or context.get("resource", account)),
        "stopped": stopped,
        "banners": banners,
    }
    if shows is Shows.MIRROR and accounts:
        own = list(Poll.objects.filter(polls)) if polls else []
        watch_from_page(own)
        by_account = freshness_by_account or account_freshness(accounts)
        frame |= {"freshness": by_account, **_age(accounts, by_account, own, stopped)}
        banners += _data_banners(accounts, by_account)
    if shows is not Shows.SETTINGS and (settings.READ_ONLY or (len(accounts) == 1 and accounts[0].read_only)):
        banners.append(Banner("quiet", "Read-only.", "Nothing can be changed in Azure from here."))
    if access.manages_dashboard:
        banners += _admin_banners(access.accounts)
    return render(request, template, frame | context, status=status)


def is_refresh(request: HttpRequest) -> bool:
    """Tell whether an open page is asking for its own content again."""
    return cast(HtmxRequest, request).htmx.target == "live"


def _admin_banners(accounts: Sequence[Account]) -> list[Banner]:
    banners = []
    for channel in failing_channels()[:2]:
        text = html("{} {}", channel.error, link(reverse("channel-list"), "See the channel"))
        banners.append(Banner("bad", f"Alerts are not reaching {channel.name}.", text))
    for sentence in duplicates(accounts)[:2]:
        text = html("{} {}", DUPLICATES_ADVICE, link(reverse("connection-list"), "See the accounts"))
        banners.append(Banner("wait", sentence, text))
    return banners


def _age(
    accounts: Sequence[Account], by_account: dict[int, Freshness], own: list[Poll], stopped: str | None
) -> dict[str, Any]:
    if all(poll.kind in ACCOUNT_KINDS for poll in own) or accounts[0].paused:
        fresh = worst(list(by_account.values())).given(stopped)
        return {"fresh": fresh, "fresh_state": fresh.state}
    fresh = freshness(own).given(stopped)
    changing = any(poll.due_at or poll.deferred for poll in own)
    return {"fresh": fresh, "fresh_state": fresh.state if changing else "final"}


def _data_banners(accounts: Sequence[Account], by_account: dict[int, Freshness]) -> list[Banner]:
    banners = list(filter(None, (_data_banner(account.name, by_account[account.pk]) for account in accounts)))
    if len(banners) > MAX_BANNERS:
        banners[MAX_BANNERS:] = [Banner("wait", f"And {len(banners) - MAX_BANNERS} more.", "See each account.")]
    return banners


def _data_banner(name: str, fresh: Freshness) -> Banner | None:
    age = html("What you see is from {}.", ago(fresh.synced_at)) if fresh.synced_at else ""
    match fresh.state:
        case FreshnessState.PAUSED:
            return Banner("wait", f"Polling of {name} is paused.", age)
        case FreshnessState.FAILING if fresh.kind in ACCOUNT_KINDS:
            return Banner("bad", f"{name} cannot be read.", html("{} {}", fresh.error, age))
        case FreshnessState.FAILING:
            return Banner("bad", f"Some {fresh.kind} of {name} cannot be read.", fresh.error)
        case FreshnessState.STALE:
            return Banner("bad", f"The data of {name} is stale.", fresh.reason)
    return Banner("wait", f"Part of {name} is not shown.", fresh.warning) if fresh.warning else None
