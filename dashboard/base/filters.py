"""The base of the filter sets. One stands behind a list's page, its API twin and its export."""

from collections.abc import Collection
from datetime import datetime, time
from typing import Any, ClassVar

import django_filters
from django import forms
from django.db.models import Q, QuerySet

from dashboard.base.paging import BadQuery, Sort
from dashboard.base.queries import BadParameter, check_query
from dashboard.base.times import parse_typed_time

# These choose no rows, so every list takes them.
PAGING_PARAMETERS = ("ordering", "cursor", "page_size", "format")
# `team` narrows what the reader sees before any filter set gets the rows.
COMMON_PARAMETERS = (*PAGING_PARAMETERS, "team")


class BaseFilterSet(django_filters.FilterSet):  # type: ignore[misc]
    """Searches, filters and sorts a queryset. For rows in memory, override `__init__` and `matches`."""

    search = django_filters.CharFilter(method="containing", max_length=200, help_text="Part of an id or name.")

    searched: ClassVar[tuple[str, ...]]
    # As `Sort.named` takes them.
    orderings: ClassVar[Collection[str]]
    default_ordering: ClassVar[str]

    def containing(self, rows: QuerySet[Any], parameter: str, text: str) -> QuerySet[Any]:
        # Searching text that is masked would give it away.
        masked = rows.model.masked_fields if getattr(rows, "is_masked", False) else ()
        searched = [name for name in self.searched if name not in masked]
        # A `key` is in lower case already, which saves converting a million of them.
        tests = [
            ("key__contains", text.lower()) if name == "key" else (f"{name}__icontains", text) for name in searched
        ]
        return rows.filter(Q(*tests, _connector=Q.OR))

    @property
    def ordering(self) -> str:
        return str(self.data.get("ordering") or self.default_ordering)

    @property
    def sort(self) -> Sort | None:
        return Sort.named(self.ordering, self.orderings) if self.ordering else None

    def check_parameters(self) -> None:
        """Refuse a misspelt filter: ignoring it would match too much."""
        check_query(self.data, self.filters, unlisted=COMMON_PARAMETERS, may_be_empty=("search",))

    def cleaned(self) -> dict[str, Any]:
        """Return each filter's value, or raise `BadQuery`."""
        self.check_parameters()
        if not self.is_valid():
            raise BadQuery(" ".join(f"{name}: {errors[0]}" for name, errors in self.errors.items()))
        for name, value in self.form.cleaned_data.items():
            # A `BooleanFilter` takes a word that it does not know for "either".
            if name in self.data and value is None:
                raise BadParameter(name, "this is not one of its values. A yes or no is written true or false.")
        return dict(self.form.cleaned_data)

    def matches(self) -> QuerySet[Any]:
        """Return every row that the filters match."""
        self.cleaned()
        rows: QuerySet[Any] = self.qs
        return rows


class AnyOf(django_filters.CharFilter):  # type: ignore[misc]
    """Matches a lower-case column against values separated by commas, in any case."""

    def __init__(self, **options: Any) -> None:
        super().__init__(max_length=20_000, **options)

    def filter(self, rows: QuerySet[Any], text: str) -> QuerySet[Any]:
        return rows.filter(**{f"{self.field_name}__in": self.values(text)}) if text else rows

    @staticmethod
    def values(text: str) -> list[str]:
        return [value.strip() for value in text.lower().split(",")]


class _DayOrTimeField(forms.Field):
    """A time, or a day, which stands for `time_of_day` in the reader's zone."""

    def __init__(self, *, time_of_day: time, **options: Any) -> None:
        super().__init__(**options)
        self.time_of_day = time_of_day

    def to_python(self, text: Any) -> datetime | None:
        if not text:
            return None
        if found := parse_typed_time(text, self.time_of_day):
            return found
        raise forms.ValidationError("give a day, such as 2026-03-31, or a time, such as 2026-03-31T14:00Z.")


class DayOrTimeFilter(django_filters.Filter):  # type: ignore[misc]
    field_class = _DayOrTimeField
