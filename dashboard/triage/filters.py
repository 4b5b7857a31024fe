"""Filters the lists of incidents and failure groups."""

import django_filters as filters
from django.db.models import Q

from dashboard.base.filters import AnyOf, BaseFilterSet
from dashboard.mirror.filters import ConditionFilter, IntegerFilter


class IncidentFilterSet(BaseFilterSet):
    state = filters.ChoiceFilter(
        choices=[("open", "open"), ("resolved", "resolved")],
        method=lambda rows, name, state: rows.filter(resolved_at__isnull=state == "open"),
    )
    account = filters.CharFilter(field_name="account__name", lookup_expr="iexact")
    rule = AnyOf(help_text="One rule, or several separated by commas.")
    severity = AnyOf(help_text="`critical`, `warning` or `notice`; several can be separated by commas.")
    subject = filters.CharFilter(lookup_expr="iexact", help_text="A path such as `pools/p1`.")
    root = ConditionFilter(Q(is_root=True), help_text="`true` leaves out those that another incident explains.")
    caused_by = IntegerFilter(min_value=0, max_value=2**62)
    fold = filters.CharFilter(max_length=100, help_text="Those that share this `fold`, and so have one fault.")
    window = IntegerFilter(
        "window_pk", min_value=0, max_value=2**31 - 1, help_text="The id of the window that silences them."
    )
    acknowledged = ConditionFilter(Q(acknowledged_at__isnull=False))

    searched = ("summary", "subject", "rule")
    orderings = {"impact": "rank", "opened_at": "opened_at", "began_at": "began_at", "resolved_at": "resolved_at"}
    default_ordering = "-impact"


class FailureGroupFilterSet(BaseFilterSet):
    current = ConditionFilter(
        Q(count__gt=0), help_text="`false` for causes whose tasks have all been rerun or deleted."
    )

    searched = ("failure_code",)
    orderings = {"count": "count", "first_at": "first_at", "last_at": "last_at"}
    default_ordering = "-count"
