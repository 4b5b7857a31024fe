"""Filters the lists of workloads and of runs."""

from datetime import time

import django_filters as filters
from django.db.models import Exists, OuterRef, Q

from dashboard.base.filters import AnyOf, BaseFilterSet, DayOrTimeFilter
from dashboard.mirror.filters import ConditionFilter
from dashboard.workloads.models import Run, RunState

_CURRENT = Run.objects.filter(workload=OuterRef("pk"), current=True)


class WorkloadFilterSet(BaseFilterSet):
    account = filters.CharFilter(field_name="account__name", lookup_expr="iexact")
    attention = ConditionFilter(Q(Exists(_CURRENT.filter(troubled=True))), help_text="Missed, late or failed.")
    running = ConditionFilter(Q(Exists(_CURRENT.filter(state=RunState.RUNNING))))

    searched = ("key",)
    orderings = {"name": "key", "next_due_at": "next_due_at"}
    default_ordering = "name"


class RunFilterSet(BaseFilterSet):
    state = AnyOf(help_text="One state, or several separated by commas.")
    since = DayOrTimeFilter(field_name="at", lookup_expr="gte", time_of_day=time.min)
    until = DayOrTimeFilter(field_name="at", lookup_expr="lte", time_of_day=time.max)

    searched = ("reason",)
    orderings = {name: name for name in ("at", "failed_tasks", "total_tasks")}
    default_ordering = "-at"
