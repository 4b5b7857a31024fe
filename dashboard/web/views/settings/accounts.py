"""The accounts page, and the dialogs that add, change and remove accounts."""

import time
from copy import copy

from django.contrib import messages
from django.core.exceptions import ValidationError
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.views.decorators.cache import never_cache
from django.views.decorators.http import require_POST

from dashboard.access.roles import Access, admin_access
from dashboard.accounts.forms import AccountForm, connection_problem
from dashboard.accounts.models import Account
from dashboard.accounts.remove import WHAT_GOES, remove_account
from dashboard.accounts.switches import Switch, set_switch
from dashboard.base.words import span
from dashboard.triage.failures.lost_output import allow_uploaded_logs
from dashboard.upkeep.health import account_health
from dashboard.upkeep.losses import losses
from dashboard.web.components.dialogs import form_dialog, posted, settings_frame
from dashboard.web.components.frame import HtmxRequest, Shows, show
from dashboard.web.forms.settings import ReasonForm, StorageAccountsForm, TypedNameForm, save_if_valid

_WHILE_PAUSED = "No new problem is noticed and no new action taken. Those under way finish."
# The last part of the address: the switch, where it goes, the button, and what will happen.
SWITCHES: dict[str, tuple[Switch, bool, str, str]] = {
    "pause": ("paused", True, "Pause polling", _WHILE_PAUSED),
    "resume": ("paused", False, "Resume polling", "Batchdeck reads it again, and catches up on what changed."),
    "lock": ("read_only", True, "Make read-only", "Nobody can change it from here. What is queued is not sent."),
    "unlock": ("read_only", False, "Allow changes", "Operators and admins can change it from here again."),
}


def accounts_page(request: HttpRequest) -> HttpResponse:
    context = settings_frame(request) | {"healths": account_health(admin_access(request))}
    return show(request, "settings/accounts.html", context, shows=Shows.WORK)


@never_cache
def add_account(request: HttpRequest) -> HttpResponse:
    access = admin_access(request)
    form = AccountForm(posted(request), initial={name: request.GET[name] for name in request.GET if name != "secret"})
    if save_if_valid(form, lambda _: form.save(actor=access.name)):
        return redirect(form.instance)
    return show(request, "settings/add_account.html", {"form": form}, live=False, status=400 if form.errors else 200)


@require_POST
def test_connection(request: HttpRequest, account: str) -> HttpResponse:
    (_, tested), began = _managed(request, account), time.monotonic()
    if problem := connection_problem(tested):
        messages.error(request, f"The test of {tested.name} failed. {problem}")
    else:
        messages.success(request, f"{tested.name} listed its pools and jobs in {span(time.monotonic() - began)}.")
    return redirect("connection-list")


def replace_credentials(request: HtmxRequest, account: str) -> HttpResponse:
    access, changed = _managed(request, account)
    stored = copy(changed)
    form = AccountForm(posted(request), instance=changed)

    def save(given: dict[str, str]) -> None:
        # Whoever took this for a rotation would go on to regenerate the key that is in use.
        if stored.has_secret(given["secret"]) and all(getattr(changed, n) == was for n, was in form.initial.items()):
            raise ValidationError(f"{changed.name} already uses this key. To rotate, give the account's other one.")
        form.save(actor=access.name)

    return form_dialog(
        request,
        form,
        save,
        heading=f"Rotate the key of {changed.name}",
        text="The new key, or the new way to sign in, is checked first. Until it works, the present one stays in use.",
        css="account-form rotating",
        button="Check and save",
        back="connection-list",
        done=f"{changed.name} now uses the new credentials.",
    )


def allow_storage(request: HtmxRequest, account: str) -> HttpResponse:
    access, changed = _managed(request, account)
    return form_dialog(
        request,
        StorageAccountsForm(posted(request), account=changed),
        lambda given: allow_uploaded_logs(changed, given["storage_accounts"], actor=access.name),
        heading=f"Uploaded logs of {changed.name}",
        text="When a task's node is gone, Batchdeck reads the log that the task uploaded, with the task's SAS or this "
        "account's Entra ID identity. It contacts only the storage accounts listed here.",
        button="Save",
        back="connection-list",
        done=f"The storage accounts of {changed.name} have been saved.",
    )


def switch(request: HtmxRequest, account: str, verb: str) -> HttpResponse:
    access, changed = _managed(request, account)
    which, on, button, effect = SWITCHES[verb]
    return form_dialog(
        request,
        ReasonForm(posted(request)),
        lambda given: set_switch(changed, which, on, actor=access.name, reason=given["reason"]),
        heading=f"{button}: {changed.name}",
        text=effect,
        button=button,
        back="connection-list",
        done=f"{changed.name}: {effect}",
    )


def remove(request: HtmxRequest, account: str) -> HttpResponse:
    access, removed = _managed(request, account)
    lost = losses(removed)
    return form_dialog(
        request,
        TypedNameForm(posted(request), name=removed.name),
        lambda _: remove_account(removed, actor=access.name, losses=lost),
        heading=f"Remove {removed.name}",
        text=WHAT_GOES,
        warnings=lost,
        button="Remove",
        danger=True,
        back="connection-list",
        done=f"{removed.name} has been removed. Nothing in Azure was changed.",
    )


def _managed(request: HttpRequest, name: str) -> tuple[Access, Account]:
    access = admin_access(request)
    return access, access.account(name)
