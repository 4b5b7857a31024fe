"""The list of maintenance windows, and the forms that make, change and delete one."""

from collections.abc import Sequence
from datetime import timedelta
from functools import partial
from typing import Any

from django import forms
from django.contrib import messages
from django.core.exceptions import PermissionDenied
from django.db.models import Count
from django.http import HttpRequest, HttpResponse
from django.http.response import HttpResponseBase
from django.shortcuts import redirect
from django.urls import reverse
from django.utils import timezone
from django.utils.safestring import SafeString

from dashboard.access.models import Role
from dashboard.access.roles import Access, access_of
from dashboard.alerts import windows
from dashboard.alerts.filters import WindowFilterSet
from dashboard.alerts.models import Window
from dashboard.alerts.serializers import WindowExportSerializer
from dashboard.base.urls import reverse_cached
from dashboard.base.words import count
from dashboard.mirror.states import Status
from dashboard.triage.models import Incident
from dashboard.web.components.dialogs import form_dialog, posted
from dashboard.web.components.frame import HtmxRequest, Link, show
from dashboard.web.components.incidents import incident_tabs
from dashboard.web.components.lists import ListPage, list_page
from dashboard.web.components.markup import NOTHING, ago, badge, html, link, with_note
from dashboard.web.components.tables import Column
from dashboard.web.forms.settings import save_if_valid
from dashboard.web.forms.windows import WindowForm
from dashboard.workloads.timetable import zone_names

_STATES = {"open": Status("Open", "wait"), "planned": Status("Planned", "quiet"), "over": Status("Over", "quiet")}
_BUTTONS = (
    '<div class="row-buttons"><a class="button plain" href="{}">Edit</a>'
    '<a class="button plain" href="{}" data-dialog>Delete</a></div>'
)


def window_list(request: HttpRequest) -> HttpResponseBase:
    access = access_of(request)
    may_add = bool(access.accounts_with(Role.OPERATOR))
    columns: list[Column[Any]] = [
        Column("Window", partial(_name_cell, access), "name", "lead"),
        Column("State", _state_cell),
        Column("When", lambda window: window.timing),
        Column("Silences", _silences_cell, css="num"),
    ]
    page = ListPage(
        noun="window",
        filterset_class=WindowFilterSet,
        template="alerts/windows.html",
        shortcuts={"Not over": {"over": "false"}, "Over": {"over": "true"}},
        columns=columns + [Column("Change", partial(_buttons, access), css="changes")] * may_add,
        prepare=_count_incidents,
    )
    context = {"title": "Incidents", "tabs": incident_tabs(), "may_add": may_add}
    rows = Window.objects.visible_to(access).select_related("account", "team")
    return list_page(request, page, rows, context, exported=WindowExportSerializer().to_representation)


def _count_incidents(access: Access, rows: Sequence[Any]) -> None:
    marked = Incident.objects.visible_to(access).filter(resolved_at=None, window_pk__in=[row.pk for row in rows])
    counts = dict(marked.values_list("window_pk").annotate(Count("pk")).order_by())
    for row in rows:
        row.incident_count = counts.get(row.pk, 0)


def _name_cell(access: Access, window: Window) -> SafeString:
    chosen = window.describe(operator=access.has(Role.OPERATOR, window))
    return with_note(html("<b>{}</b>", window.name), f"In {window.account.name}: {chosen}")


def _state_cell(window: Window) -> SafeString:
    state, note = window.state, html("")
    if period := window.period:
        note = html("Ends {}", ago(period.end)) if state == "open" else html("Starts {}", ago(period.start))
    return with_note(badge(_STATES[state]), note)


def _silences_cell(window: Any) -> str:
    url = reverse_cached("incident-list", {"state": "open", "window": window.pk})
    return link(url, count(window.incident_count, "incident")) if window.incident_count else NOTHING


def _buttons(access: Access, window: Window) -> str:
    if not access.has(Role.OPERATOR, window):
        return ""
    return html(_BUTTONS, window.get_absolute_url(), reverse_cached("window-delete", window=window.pk))


def edit(request: HttpRequest, window: int | None = None) -> HttpResponse:
    access = access_of(request)
    found = None if window is None else windows.find_window(access, window, Role.OPERATOR)
    if not (accounts := [found.account] if found else access.accounts_with(Role.OPERATOR)):
        raise PermissionDenied("Making a maintenance window needs the operator role.")
    now, zone = timezone.now().replace(second=0, microsecond=0), timezone.get_current_timezone_name()
    shown = found or Window(account=accounts[0], starts_at=now, duration=timedelta(hours=1), time_zone=zone)
    form = WindowForm(posted(request), access, accounts, shown)
    if save_if_valid(form, lambda values: windows.save_window(access, values, found)):
        messages.success(request, "The window has been saved.")
        return redirect("window-list")
    context = {
        "title": f"Edit {found}" if found else "New maintenance window",
        "crumbs": [Link("Maintenance windows", reverse("window-list"))],
        "form": form,
        "zones": zone_names(),
    }
    return show(request, "alerts/window.html", context, live=False, status=400 if form.errors else 200)


def delete(request: HtmxRequest, window: int) -> HttpResponse:
    access = access_of(request)
    found = windows.find_window(access, window, Role.OPERATOR)
    effect = " It is open, so what is still wrong alerts now." * (found.state == "open")
    return form_dialog(
        request,
        forms.Form(posted(request)),
        lambda _: windows.delete_window(access, found),
        back="window-list",
        title="Incidents",
        tabs=incident_tabs(),
        heading=f"Delete the window {found}",
        text=f"{found.timing}.{effect}",
        button="Delete",
        danger=True,
        done=f"The window {found} has been deleted.",
    )
