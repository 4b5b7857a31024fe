"""Filters the lists of messages and of maintenance windows, for their pages and API twins."""

import django_filters

from dashboard.alerts.models import IS_OVER
from dashboard.base.filters import AnyOf, BaseFilterSet
from dashboard.mirror.filters import ConditionFilter


class DeliveryFilterSet(BaseFilterSet):
    channel = django_filters.CharFilter("channel__name", "iexact", help_text="A channel's name.")
    event = AnyOf(help_text="Any of opened, escalated, reminder, resolved and test, separated by commas.")
    unsent = django_filters.BooleanFilter("sent_at", "isnull", help_text="Those that wait, or were given up.")

    searched = ("message__title",)
    orderings = {"created_at": "created_at"}
    default_ordering = "-created_at"


class WindowFilterSet(BaseFilterSet):
    account = django_filters.CharFilter("account__name", "iexact")
    over = ConditionFilter(IS_OVER, help_text="Those that will not open again.")

    searched = ("name",)
    orderings = {"name": "name", "created_at": "created_at"}
    default_ordering = "-created_at"
