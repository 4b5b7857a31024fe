"""Reads timelines, lifetime totals, usage reports and the price table."""

from collections.abc import Sequence
from typing import Any

from django.urls import URLPattern, path
from drf_spectacular.utils import OpenApiParameter, extend_schema, extend_schema_view

from dashboard.accounts.models import Account
from dashboard.actions.targets import route_of
from dashboard.api.serializers.history import TimelineSerializer
from dashboard.api.views.base import DetailView, ListView
from dashboard.api.views.resources import DELETED_TOO
from dashboard.history import ranges, scope, serializers
from dashboard.history.handover import handover_note
from dashboard.history.lifetime import Lifetime, lifetime
from dashboard.history.prices.table import PriceTable
from dashboard.history.ranking import ORDERINGS, Ranking
from dashboard.history.series import Owner
from dashboard.history.timeline import timeline_events
from dashboard.history.usage import UsageReport
from dashboard.history.visible_series import visible_history
from dashboard.mirror.lookup import find_visible
from dashboard.mirror.models import Job, Pool
from dashboard.triage.models import Incident

DAYS_AND_ACCOUNT = (
    OpenApiParameter("from", description="The first UTC day, in place of `range`."),
    OpenApiParameter("to", description="The last UTC day."),
    OpenApiParameter("account"),
)


class OwnerView(DetailView):
    """Reads the history of an account, a pool or a job. A deleted one keeps its history."""

    kind: type[Owner]

    def get_owner(self) -> Owner:
        if issubclass(self.kind, Account):
            return self.account
        # A team filter picks that team's work out of a pool, whoever owns the pool.
        access = self.access.filtered_by(None) if self.kind is Pool else self.access
        return find_visible(access, self.kind, self.kwargs, deleted=True)

    def get_query_parameters(self) -> Sequence[OpenApiParameter]:
        return self.query_parameters if self.kind is Account else [*self.query_parameters, DELETED_TOO]


class TimelineView(OwnerView):
    serializer_class = TimelineSerializer
    query_parameters = (
        OpenApiParameter("range", enum=list(ranges.PRESETS), description="Up to now, or to the end of its life."),
        OpenApiParameter("from", description="An ISO 8601 time, in place of `range`."),
        OpenApiParameter("to", description="An ISO 8601 time."),
    )

    def is_by_team(self) -> bool:
        return self.kind is not Job

    def get_object(self) -> dict[str, Any]:
        owner = self.get_owner()
        start, end, _ = ranges.range_in(self.request.query_params, owner)
        history = visible_history(self.access, owner, start, end)
        events = timeline_events(self.access, owner, history, Incident.objects.visible_to(self.access))
        return {"summary": handover_note(self.access, owner, history, events), "history": history, "events": events}


class LifetimeView(OwnerView):
    def get_serializer_class(self) -> type[serializers.ComputedSerializer]:
        return serializers.JobLifetimeSerializer if self.kind is Job else serializers.LifetimeSerializer

    def get_object(self) -> Lifetime:
        return lifetime(self.access, self.get_owner())


class ReportView(ListView):
    paged = True
    query_parameters: Sequence[OpenApiParameter] = (
        OpenApiParameter("range", enum=list(scope.PRESETS), default=scope.DEFAULT_RANGE),
        *DAYS_AND_ACCOUNT,
        OpenApiParameter("pool", description="A pool's id."),
        OpenApiParameter("by", enum=list(scope.GRAINS), description="The length of a period."),
    )

    def is_by_team(self) -> bool:
        return True

    def get_report(self) -> UsageReport:
        return UsageReport(scope.scope_in(self.request.query_params, self.access))


class RankingView(ReportView):
    kind: type[Pool | Job]
    query_parameters = (
        *ReportView.query_parameters,
        OpenApiParameter("search", description="Part of an id."),
        OpenApiParameter("ordering", enum=[sign + name for name in ORDERINGS for sign in ("", "-")]),
    )

    def get_queryset(self) -> Any:
        return Ranking.from_query(self.get_report(), self.kind, self.request.query_params)


@extend_schema_view(get=extend_schema("usage.pools", summary="Rank pools by waste"))
class PoolUsageList(RankingView):
    kind = Pool
    serializer_class = serializers.PoolUsageSerializer


@extend_schema_view(get=extend_schema("usage.jobs", summary="Rank jobs by cost"))
class JobUsageList(RankingView):
    kind = Job
    serializer_class = serializers.JobUsageSerializer


@extend_schema_view(get=extend_schema("usage.periods", summary="List usage by day or month"))
class PeriodUsageList(ReportView):
    serializer_class = serializers.PeriodUsageSerializer

    def get_queryset(self) -> Any:
        return self.get_report().periods


@extend_schema_view(get=extend_schema("usage.prices", summary="List the price table"))
class PriceList(ListView):
    serializer_class = serializers.PriceSerializer
    paged = True
    query_parameters = (
        OpenApiParameter("search", description="Part of a VM size."),
        OpenApiParameter("history", enum=["include"], description="Also list earlier and future prices."),
    )

    def get_queryset(self) -> Any:
        return PriceTable.load().matching(self.request.query_params)


def _owner_route(kind: type[Owner], base: type[OwnerView], page: str, what: str) -> URLPattern:
    methods = {"get": extend_schema(f"{kind.noun}.{page}", summary=f"Get the {kind.noun}'s {what}")}
    return path(f"{route_of(kind)}{page}/", base.as_described_view(methods, kind=kind), name=f"{kind.noun}-{page}")


_OWNERS = (Account, Pool, Job)

urlpatterns = [
    *(_owner_route(kind, TimelineView, "timeline", "counts and events over a range of time") for kind in _OWNERS),
    *(_owner_route(kind, LifetimeView, "usage", "lifetime totals") for kind in _OWNERS),
    path("usage/", PoolUsageList.as_view(), name="usage-pools"),
    path("usage/jobs/", JobUsageList.as_view(), name="usage-jobs"),
    path("usage/periods/", PeriodUsageList.as_view(), name="usage-periods"),
    path("usage/prices/", PriceList.as_view(), name="price-list"),
]
