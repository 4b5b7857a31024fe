"""Checks the caller's role. Each refusal names the role that is missing."""

from typing import Any

from rest_framework.permissions import IsAuthenticated
from rest_framework.request import Request

from dashboard.access.roles import access_of
from dashboard.mirror.lookup import find_visible
from dashboard.mirror.models import Job, Pool


class HasRequiredRole(IsAuthenticated):
    """Needs the view's `required_role` on the pool, job or account that the address names, and on its object."""

    def has_permission(self, request: Request, view: Any) -> bool:
        if not super().has_permission(request, view):
            return False
        if "account" in view.kwargs:
            access, role = access_of(request), view.required_role
            account = access.account(view.kwargs["account"], role)
            if not (access.has(role, account) or view.acts_on_many):
                kind = next((each for each in (Pool, Job) if each.noun in view.kwargs), None)
                access.require(role, find_visible(access, kind, view.kwargs, deleted=True) if kind else account)
        return True

    def has_object_permission(self, request: Request, view: Any, obj: Any) -> bool:
        if account := getattr(obj, "account", None):
            access_of(request).require(view.required_role, obj if hasattr(obj, "team_id") else account)
        return True


class ManagesDashboard(IsAuthenticated):
    """Needs the admin role on all accounts."""

    def has_permission(self, request: Request, view: Any) -> bool:
        if not super().has_permission(request, view):
            return False
        access_of(request).require_dashboard_admin()
        return True
