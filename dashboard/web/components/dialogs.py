"""What the settings pages share: their frame, and a form that opens over them or as a page of its own."""

from typing import Any

from django import forms
from django.contrib import messages
from django.http import HttpRequest, HttpResponse, QueryDict
from django.shortcuts import redirect, render
from django.urls import reverse
from django.utils.cache import add_never_cache_headers
from django.utils.safestring import SafeString
from django_htmx.http import HttpResponseClientRedirect

from dashboard.access.roles import Access, access_of
from dashboard.base.urls import reverse_cached
from dashboard.web.components.frame import HtmxRequest, Link, show
from dashboard.web.components.markup import html, joined
from dashboard.web.forms.settings import Save, save_if_valid

_DIALOG = "settings/dialog.html"
_ADMINS_TABS = {
    "Accounts": "connection-list",
    "People": "person-list",
    "Teams": "team-list",
    "Alerts": "channel-list",
    "System": "system",
}
_EVERYONES_TABS = {"Tokens": "token-list", "Password": "own-password"}


def settings_frame(request: HttpRequest) -> dict[str, Any]:
    return {"title": "Settings", "tabs": settings_tabs(access_of(request))}


def posted(request: HttpRequest) -> QueryDict | None:
    return request.POST if request.method == "POST" else None


def row_buttons(labels: dict[str, str], **ids: int | str) -> SafeString:
    """Make a row's buttons, each of which opens the dialog of a route. `labels` are by route name."""
    button = '<a class="button plain" href="{}" data-dialog>{}</a>'
    buttons = (html(button, reverse_cached(route, **ids), label) for route, label in labels.items())
    return html('<div class="row-buttons">{}</div>', joined(buttons))


def form_dialog(
    request: HtmxRequest, form: forms.BaseForm, save: Save, *, back: str, done: str, **words: Any
) -> HttpResponse:
    """Show the form, or save it and return to the route `back` to say `done`. `words` go to settings/dialog.html."""
    url = reverse(back)
    if not save_if_valid(form, save):
        return render_dialog(request, {"form": form, "back": url} | words)
    messages.success(request, done)
    return HttpResponseClientRedirect(url) if request.htmx else redirect(url)


def render_dialog(request: HtmxRequest, context: dict[str, Any], template: str = _DIALOG) -> HttpResponse:
    status = 400 if context["form"].errors else 200
    if request.htmx:
        response = render(request, template, context | {"in_dialog": True}, status=status)
    else:
        context = settings_frame(request) | context | {"dialog_template": template}
        response = show(request, "settings/dialog_page.html", context, live=False, status=status)
    # It may hold a password that was just typed, or a new token.
    add_never_cache_headers(response)
    return response


def settings_tabs(access: Access) -> list[Link]:
    tabs = _ADMINS_TABS | _EVERYONES_TABS if access.manages_dashboard else _EVERYONES_TABS
    return [Link(label, reverse_cached(route)) for label, route in tabs.items()]
