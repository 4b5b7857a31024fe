"""The settings page for alert channels, and their messages."""

from typing import Any

from django.conf import settings
from django.contrib import messages
from django.http import HttpRequest, HttpResponse
from django.http.response import HttpResponseBase
from django.shortcuts import get_object_or_404, redirect, render
from django.urls import reverse
from django.views.decorators.http import require_GET, require_http_methods, require_POST

from dashboard.access.roles import admin_access
from dashboard.alerts.channels import delete_channel, save_channel
from dashboard.alerts.filters import DeliveryFilterSet
from dashboard.alerts.models import REMINDERS, Channel, Delivery
from dashboard.alerts.plan import queue_test
from dashboard.alerts.reach import reach
from dashboard.alerts.serializers import DeliverySerializer
from dashboard.alerts.services import EXAMPLES
from dashboard.base.urls import reverse_cached
from dashboard.mirror.states import Status
from dashboard.web.components.dialogs import posted, settings_frame
from dashboard.web.components.export import csv_line
from dashboard.web.components.frame import HtmxRequest, Link, show
from dashboard.web.components.lists import ListPage, list_page
from dashboard.web.components.markup import ago, badge, html
from dashboard.web.components.tables import Column
from dashboard.web.forms.alerts import ChannelForm
from dashboard.web.forms.settings import save_if_valid

_STATES = {
    "queued": Status("Sending", "wait"),
    "retrying": Status("Retrying", "bad"),
    "sent": Status("Delivered", "ok"),
    "failed": Status("Failed", "bad"),
}


def _message_cell(delivery: Delivery) -> str:
    # The stored link is absolute, and its host may not be the one that the reader uses.
    _, incidents, rest = delivery.message["link"].rpartition(reverse_cached("incident-list"))
    title: str = delivery.message["title"]
    name = html('<a class="name" href="{}{}">{}</a>', incidents, rest, title) if incidents else title
    if not delivery.error:
        return name
    again = html(" Attempt {} is due {}.", delivery.attempts + 1, ago(delivery.due_at)) if delivery.due_at else ""
    return html('{}<span class="note bad">{}{}</span>', name, delivery.error, again)


_MESSAGES = ListPage(
    noun="message",
    filterset_class=DeliveryFilterSet,
    columns=(
        Column("Message", _message_cell, css="lead"),
        Column("Channel", lambda delivery: delivery.channel.name),
        Column("State", lambda delivery: badge(_STATES[delivery.state])),
        Column("Queued", lambda delivery: ago(delivery.created_at), "-created_at", "num"),
    ),
    shortcuts={"Not delivered": {"unsent": "true"}},
    template="alerts/overview.html",
)


def _status(channel: Channel) -> Status:
    if channel.failing_since:
        return Status("Failing", "bad")
    if channel.is_orphaned:
        return Status("Gets nothing", "wait")
    if channel.paused:
        return Status("Paused", "quiet")
    return Status("Working", "ok") if channel.delivered_at else Status("Not tested", "wait")


@require_GET
def overview(request: HttpRequest) -> HttpResponseBase:
    access = admin_access(request)
    channels = list(Channel.objects.visible_to(access).for_display())
    context = settings_frame(request) | {
        "channels": [(channel, _status(channel), REMINDERS[channel.remind_minutes]) for channel in channels],
        "reach": reach(access, channels),
        "origins": [] if settings.PUBLIC_URL else sorted({channel.origin for channel in channels} - {""}),
    }
    deliveries = Delivery.objects.visible_to(access).select_related("channel")
    return list_page(request, _MESSAGES, deliveries, context, exported=csv_line(DeliverySerializer()))


@require_http_methods(["GET", "POST"])
def edit(request: HttpRequest, channel: int | None = None) -> HttpResponse:
    access = admin_access(request)
    row = None if channel is None else get_object_or_404(Channel.objects.visible_to(access), pk=channel)
    title = f"Change {row.name}" if row else "Add a channel"

    def save(values: dict[str, Any]) -> None:
        saved = save_channel(values, row, actor=access.name, origin=request.build_absolute_uri("/").removesuffix("/"))
        if "test" in request.POST:
            queue_test(saved, actor=access.name)

    form = ChannelForm(posted(request), access, row, request.GET.get("team", ""))
    if save_if_valid(form, save):
        return redirect("channel-list")
    context = {"title": title, "crumbs": [Link("Alerts", reverse("channel-list"))], "form": form, "examples": EXAMPLES}
    return show(request, "alerts/channel.html", context, live=False, status=400 if form.errors else 200)


@require_POST
def test(request: HttpRequest, channel: int) -> HttpResponse:
    access = admin_access(request)
    queue_test(get_object_or_404(Channel.objects.visible_to(access), pk=channel), actor=access.name)
    return redirect("channel-list")


@require_http_methods(["GET", "POST"])
def remove(request: HtmxRequest, channel: int) -> HttpResponse:
    access = admin_access(request)
    row = get_object_or_404(Channel.objects.visible_to(access).for_display(), pk=channel)
    if request.method == "POST":
        delete_channel(row, actor=access.name)
        messages.success(request, f"Removed the channel {row.name}.")
        return redirect("channel-list")
    context = {"title": "Remove a channel", "channel": row, "open": row.threads.count()}
    if request.htmx:
        return render(request, "alerts/remove.html", context | {"in_dialog": True})
    return show(request, "alerts/remove_page.html", context, live=False)
