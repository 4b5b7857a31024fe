"""Gathers the API's routes, which stand beside their views."""

from django.urls import include, path
from drf_spectacular.views import SpectacularAPIView

from dashboard.api.views import live, resources
from dashboard.api.views.catalog import with_actions

_MODULES = (
    *("accounts", "operations", "bulk", "triage", "search", "alerts", "windows"),
    *("quotas", "history", "chargeback", "analytics", "workloads", "status", "audit", "settings", "teams"),
)

app_name = "api"
urlpatterns = [
    path("schema/", SpectacularAPIView.as_view(), name="schema"),
    *with_actions([*resources.urlpatterns, *live.urlpatterns]),
    *(path("", include(f"dashboard.api.views.{module}")) for module in _MODULES),
]
