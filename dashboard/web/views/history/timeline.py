"""The timeline of an account, a pool or a job."""

from datetime import timedelta
from functools import partial
from typing import Any

from django.http import HttpRequest
from django.http.response import HttpResponseBase
from django.utils import timezone

from dashboard.access.roles import Access, access_of
from dashboard.actions.targets import account_of
from dashboard.base.paging import BadQuery
from dashboard.history.figures import percent
from dashboard.history.handover import clock_time, handover_note
from dashboard.history.lifetime import Lifetime, lifetime
from dashboard.history.ranges import PRESETS, TimeRange, range_in
from dashboard.history.serializers import serialize_periods
from dashboard.history.series import History, Owner, ended_at
from dashboard.history.timeline import timeline_events
from dashboard.history.uses import ALL, WASTED
from dashboard.history.visible_series import visible_history
from dashboard.mirror.models import Job, Pool
from dashboard.triage.models import Incident
from dashboard.web.components import amounts
from dashboard.web.components.charts import Marker
from dashboard.web.components.export import csv_response
from dashboard.web.components.frame import is_refresh, show
from dashboard.web.components.history_plots import nodes_chart, queue_chart, running_chart, throughput_chart
from dashboard.web.components.links import chips, here_with
from dashboard.web.components.markup import html, time_tag
from dashboard.web.components.queries import View
from dashboard.web.components.team_filter import by_team
from dashboard.web.views.resources.common import resource_at, resource_context

MAX_LISTED = 60
# A longer range would not visibly move.
MAX_LIVE_RANGE = timedelta(days=1)


def account_timeline(request: HttpRequest, account: str) -> HttpResponseBase:
    return _timeline(request, access_of(request).account(account))


def pool_timeline(request: HttpRequest, **ids: str) -> HttpResponseBase:
    # Found before the filter applies, which picks one team's work out of a pool whoever owns it.
    return _by_given_team(request, partial(_timeline, owner=resource_at(request, Pool, ids)))


def job_timeline(request: HttpRequest, **ids: str) -> HttpResponseBase:
    return _by_given_team(request, lambda request: _timeline(request, resource_at(request, Job, ids)))


def _by_given_team(request: HttpRequest, view: View) -> HttpResponseBase:
    """Apply `?team=`, but not a remembered choice, which would hide the faults of another team's resource."""
    return (by_team(view) if "team" in request.GET else view)(request)


def _timeline(request: HttpRequest, owner: Owner) -> HttpResponseBase:
    access, account = access_of(request), account_of(owner)
    base = "accounts" if owner is account else "resources"
    context = resource_context(owner) | {
        "base": f"{base}/base.html",
        "hidden_fields": {name: request.GET.get(name) for name in ("gone", "team")},
    }
    try:
        asked = range_in(request.GET, owner)
    except BadQuery as error:
        context |= {"error": str(error), "picker": _picker(request, None)}
        return show(request, "history/timeline.html", context, account=account, live=False, status=400)
    history = visible_history(access, owner, asked.start, asked.end)
    if request.GET.get("format") == "csv":
        return csv_response(f"{owner.name} timeline", serialize_periods(history))
    context |= _timeline_context(access, owner, history) | {"picker": _picker(request, asked)}
    if not is_refresh(request):
        context |= _lifetime_context(lifetime(access, owner))
    live = asked.end - asked.start <= MAX_LIVE_RANGE and not request.GET.get("to") and not ended_at(owner)
    return show(request, "history/timeline.html", context, account=account, live=live)


def _picker(request: HttpRequest, asked: TimeRange | None) -> dict[str, Any]:
    labels = {name: name for name in PRESETS}
    return {
        "type": "datetime-local",
        "from": asked and f"{timezone.localtime(asked.start):%Y-%m-%dT%H:%M}",
        "to": asked and f"{timezone.localtime(asked.end):%Y-%m-%dT%H:%M}",
        "choices": chips(request, "range", labels, asked.preset if asked else "", "from", "to"),
        "csv": here_with(request, format="csv"),
    }


def _timeline_context(access: Access, owner: Owner, history: History) -> dict[str, Any]:
    events = timeline_events(access, owner, history, Incident.objects.visible_to(access))
    markers = [Marker(each.at, each.tone, each.text) for each in events]
    first, *rest = [nodes_chart, queue_chart, running_chart, throughput_chart][0 if history.has_nodes else 1 :]
    charts = [first(history, markers=markers, zoom=True), *(chart(history, zoom=True) for chart in rest)]
    # Routine changes give way when there are too many to list.
    listed = sorted(events, key=lambda each: each.tone == "quiet")[:MAX_LISTED]
    listed.sort(key=lambda each: each.at, reverse=True)
    return {
        "charts": charts if history.total["minutes"] else [],
        "step": history.length,
        "note": handover_note(access, owner, history, events),
        "events": [(time_tag(each.at, clock_time(each.at)), each) for each in listed],
        "more_events": len(events) > MAX_LISTED,
    }


def _lifetime_context(usage: Lifetime) -> dict[str, Any]:
    if usage.since is None:
        return {}
    facts = {"Node-hours": amounts.hours(usage.hours()), "Estimated cost": amounts.cost(usage, ALL, usage.currency)}
    if not isinstance(usage.owner, Job):
        facts["Of that, wasted"] = amounts.cost(usage, WASTED, usage.currency)
    facts["Slot-hours"] = amounts.hours(usage.sums["slots"] / 60)
    if usage.sums["task_minutes"] < usage.sums["minutes"]:
        facts["Slot-hours"] = html("<small>at least</small> {}", facts["Slot-hours"])
    return {"lifetime": usage, "lifetime_observed": percent(usage.observed), "lifetime_facts": facts}
