import django_filters as filters
from django.db.models import QuerySet

from dashboard.access.models import Grant, Role, User
from dashboard.base.filters import BaseFilterSet


class PersonFilterSet(BaseFilterSet):
    role = filters.ChoiceFilter(
        method="by_role", choices=[(label, label) for label in Role.labels], help_text="Held on any account."
    )
    active = filters.BooleanFilter(field_name="is_active", help_text="False for those who are suspended.")

    searched = ("username",)
    default_ordering = "name"
    orderings = {"name": "username", "signed_in_at": "last_login"}

    def by_role(self, people: QuerySet[User], name: str, role: str) -> QuerySet[User]:
        return people.filter(pk__in=Grant.objects.filter(role=Role.from_label(role)).values("user"))


class TokenFilterSet(BaseFilterSet):
    owner = filters.CharFilter(field_name="user__username", lookup_expr="iexact")
    revoked = filters.BooleanFilter("revoked_at", "isnull", exclude=True)

    searched = ("name", "user__username")
    default_ordering = "-created_at"
    orderings = {"created_at": "pk", "name": "name", "last_used_at": "last_used_at", "expires_at": "expires_at"}


class GroupRoleFilterSet(BaseFilterSet):
    searched = ("group",)
    default_ordering = "group"
    orderings = {"group": "group"}


class TeamFilterSet(BaseFilterSet):
    searched = ("name",)
    default_ordering = "name"
    orderings = {"name": "key"}
