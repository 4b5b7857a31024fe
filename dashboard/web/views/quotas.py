"""An account's quotas, the form that types them in, and the resize dialog's forecast."""

from django.contrib import messages
from django.db.models import Q
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.views.decorators.http import require_GET, require_http_methods

from dashboard.access.models import Role
from dashboard.access.roles import access_of
from dashboard.mirror.freshness import ACCOUNT_WIDE
from dashboard.mirror.models import Pool
from dashboard.web.components.frame import show
from dashboard.web.forms.quotas import QuotaForm
from dashboard.web.views.resources.common import resource_at, resource_context


@require_GET
def quotas(request: HttpRequest, account: str) -> HttpResponse:
    owner = access_of(request).account(account)
    return show(
        request, "quotas/page.html", resource_context(owner), account=owner, polls=Q(account=owner) & ACCOUNT_WIDE
    )


@require_http_methods(["GET", "POST"])
def edit(request: HttpRequest, account: str) -> HttpResponse:
    access = access_of(request)
    access.require(Role.ADMIN, owner := access.account(account))
    form = QuotaForm(owner, request.POST if request.method == "POST" else None)
    if form.is_valid():
        form.save(actor=access.name)
        messages.success(request, "The quotas are saved.")
        return redirect("account-quotas", owner.name)
    status = 400 if form.errors else 200
    return show(
        request, "quotas/edit.html", resource_context(owner) | {"form": form}, account=owner, live=False, status=status
    )


@require_GET
def resize_forecast(request: HttpRequest, **ids: str) -> HttpResponse:
    return render(request, "quotas/forecast.html", {"pool": resource_at(request, Pool, ids)})
