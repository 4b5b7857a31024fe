from datetime import time

import django_filters as filters
from django.db.models import Q, QuerySet

from dashboard.audit.models import Entry
from dashboard.base.filters import BaseFilterSet, DayOrTimeFilter


class EntryFilterSet(BaseFilterSet):
    account = filters.CharFilter(field_name="account_name", lookup_expr="iexact")
    actor = filters.CharFilter(lookup_expr="iexact")
    token = filters.CharFilter(method="by_token", max_length=200, help_text="An API token's name or id.")
    event = filters.CharFilter(
        method="of_kind",
        max_length=200,
        help_text="Events, or their first or last parts, with commas between: `operation`, `refused,sign-in.failed`.",
    )
    since = DayOrTimeFilter("at", "gte", time_of_day=time.min, help_text="A day or a time, in ISO 8601.")
    until = DayOrTimeFilter("at", "lte", time_of_day=time.max, help_text="A day, which is included, or a time.")
    request_id = filters.CharFilter(help_text="As in the log and the X-Request-ID header.")

    searched = ("summary", "subject", "reason", "actor", "account_name", "token_name")
    default_ordering = "-at"
    orderings = {"at": "pk", "actor": "actor", "event": "event"}

    def by_token(self, rows: QuerySet[Entry], name: str, text: str) -> QuerySet[Entry]:
        return rows.filter(Q(token_name__iexact=text) | (Q(token_id=int(text)) if text.isdecimal() else Q()))

    def of_kind(self, rows: QuerySet[Entry], name: str, text: str) -> QuerySet[Entry]:
        kinds = [kind.strip() for kind in text.lower().split(",") if kind.strip()]
        tests = [Q(event__startswith=kind) | Q(event__endswith=f".{kind}") for kind in kinds]
        return rows.filter(Q(*tests, _connector=Q.OR))
