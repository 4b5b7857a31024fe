"""The forms that make, change and delete a workload."""

from typing import Any

from django.contrib import messages
from django.core.exceptions import PermissionDenied
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.utils import timezone

from dashboard.access.models import Role
from dashboard.access.roles import access_of
from dashboard.accounts.models import Account
from dashboard.actions.submit import Blocked
from dashboard.mirror.models import Job
from dashboard.web.components.dialogs import posted
from dashboard.web.components.frame import show
from dashboard.web.forms.settings import save_if_valid
from dashboard.web.forms.workloads import WorkloadForm
from dashboard.web.views.resources.common import resource_at
from dashboard.web.views.workloads.pages import crumbs
from dashboard.workloads import manage
from dashboard.workloads.models import Workload
from dashboard.workloads.suggest import suggest
from dashboard.workloads.timetable import zone_names


def add(request: HttpRequest) -> HttpResponse:
    if not (accounts := access_of(request).accounts_with(Role.OPERATOR)):
        raise PermissionDenied("Making a workload needs the operator role on an account.")
    return _form(request, Workload(account=accounts[0], time_zone=timezone.get_current_timezone_name()), accounts)


def add_for_job(request: HttpRequest, **ids: str) -> HttpResponse:
    job = resource_at(request, Job, ids, Role.OPERATOR)
    if request.method == "POST":
        return _form(request, Workload(account=job.account), [job.account])
    suggestion = suggest(job, timezone.get_current_timezone_name())
    return _form(request, suggestion.workload, [job.account], suggestion=suggestion)


def edit(request: HttpRequest, workload: str) -> HttpResponse:
    found = manage.find_workload(access_of(request), workload, Role.OPERATOR)
    return _form(request, found, [found.account])


def _form(request: HttpRequest, workload: Workload, accounts: list[Account], **context: Any) -> HttpResponse:
    form = WorkloadForm(posted(request), access_of(request), accounts, workload)
    existing, saved = workload if workload.pk else None, []
    if save_if_valid(form, lambda values: saved.append(manage.save_workload(access_of(request), values, existing))):
        return redirect(saved[0])
    title = f"Edit {workload.name}" if existing else "New workload"
    context |= {"title": title, "crumbs": crumbs(existing), "workload": existing, "form": form, "zones": zone_names()}
    return show(request, "workloads/edit.html", context, live=False, status=400 if form.errors else 200)


def relearn(request: HttpRequest, workload: str) -> HttpResponse:
    found = manage.find_workload(access_of(request), workload, Role.OPERATOR)
    if request.method == "POST":
        manage.forget_usual(access_of(request), found)
        messages.success(request, f"{found.name} now learns what is usual from its latest run on.")
        return redirect(found)
    context = {"title": f"Forget what is usual for {found.name}", "crumbs": crumbs(found), "workload": found}
    return show(request, "workloads/relearn.html", context, live=False)


def delete(request: HttpRequest, workload: str) -> HttpResponse:
    found = manage.find_workload(access_of(request), workload, Role.OPERATOR)
    refusal, status = manage.why_kept(found), 200
    if request.method == "POST":
        try:
            manage.delete_workload(access_of(request), found)
        except Blocked as error:
            refusal, status = str(error), 409
        else:
            messages.success(request, f"Deleted the workload {found.name}.")
            return redirect("workload-list")
    context = {"title": f"Delete {found.name}", "crumbs": crumbs(found), "workload": found, "refusal": refusal}
    return show(request, "workloads/delete.html", context, live=False, status=status)
