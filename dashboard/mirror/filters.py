"""The filter sets of pools, nodes, jobs, tasks and schedules."""

from dataclasses import replace
from typing import Any, ClassVar

import django_filters as filters
from django import forms
from django.db.models import Q, QuerySet
from django.db.models.functions import Lower

from dashboard.access.roles import Access
from dashboard.base.filters import AnyOf, BaseFilterSet
from dashboard.base.paging import Sort
from dashboard.mirror.activity import with_activity
from dashboard.mirror.models import (
    FAULTY_JOB,
    FINISHED_JOB_STATES,
    LIVING,
    OPEN_JOB,
    SORTABLE_JOB_NUMBERS,
    Job,
    Node,
    Pool,
    Resource,
    Schedule,
    Task,
)

NEEDS_ATTENTION = Q(troubled=True) | Q(broken_nodes__gt=0)


class IntegerFilter(filters.NumberFilter):  # type: ignore[misc]
    field_class = forms.IntegerField


class ConditionFilter(filters.TypedChoiceFilter):  # type: ignore[misc]
    """A filter that keeps the rows that meet a condition for `true`, and the others for `false`."""

    def __init__(self, condition: Q, **options: Any) -> None:
        super().__init__(choices=[("true", "true"), ("false", "false")], coerce=lambda text: text == "true", **options)
        self.condition = condition

    def filter(self, rows: QuerySet[Any], wanted: bool | str) -> QuerySet[Any]:
        return rows if wanted == "" else rows.filter(self.condition if wanted else ~self.condition)


class ResourceFilterSet(BaseFilterSet):
    ids = AnyOf(field_name="key", help_text="Whole ids, separated by commas.")
    state = AnyOf(help_text="One state, or several separated by commas.")
    deleted = filters.ChoiceFilter(
        choices=[("include", "include"), ("only", "only")],
        method=lambda rows, name, value: rows,
        help_text="Deleted resources are left out unless this is given.",
    )

    searched: ClassVar[tuple[str, ...]] = ("key", "display_name")
    default_ordering = "id"

    def filter_queryset(self, rows: QuerySet[Any]) -> QuerySet[Any]:
        kept: QuerySet[Any] = super().filter_queryset(with_activity(rows))
        deleted = self.form.cleaned_data.get("deleted")
        return kept if deleted == "include" else kept.filter(gone_at__isnull=deleted != "only")


_COMMON: dict[str, str | tuple[str, str]] = {
    "id": "key",
    "state": ("state", "key"),
    "state_transition_time": "state_transition_time",
}


class PoolFilterSet(ResourceFilterSet):
    activity = AnyOf(help_text="Such as `running`, `waiting`, `idle` or `empty`, or several separated by commas.")
    allocation_state = AnyOf()
    vm_size = AnyOf()
    enable_auto_scale = ConditionFilter(Q(enable_auto_scale=True))
    attention = ConditionFilter(
        NEEDS_ATTENTION, help_text="Resize errors that matter, a failing formula or broken nodes."
    )

    searched = ("key", "display_name", "vm_size")
    orderings = _COMMON | {
        name: (name, "key")
        for name in (
            *("allocation_state", "vm_size", "current_dedicated_nodes", "current_low_priority_nodes"),
            *("queued_tasks", "running_tasks", "broken_nodes", "creation_time"),
        )
    }


class NodeFilterSet(ResourceFilterSet):
    scheduling_state = AnyOf()
    is_dedicated = ConditionFilter(Q(is_dedicated=True))
    has_errors = ConditionFilter(~Q(errors=[]))

    searched = ("key", "ip_address")
    orderings = _COMMON | {
        "running_tasks_count": ("running_tasks_count", "key"),
        "total_tasks_run": ("total_tasks_run", "key"),
        "last_boot_time": "last_boot_time",
        "allocation_time": "creation_time",
    }


class JobFilterSet(ResourceFilterSet):
    state = AnyOf(field_name="unindexed_state", help_text="One state, or several separated by commas.")
    activity = AnyOf(help_text="Such as `running`, `waiting`, `idle` or `failed`, or several separated by commas.")
    pool_id = AnyOf(field_name="pool_key")
    schedule_id = filters.CharFilter(method=lambda rows, name, text: rows.of_schedule(text))
    finished = ConditionFilter(Q(unindexed_state__in=FINISHED_JOB_STATES))
    has_failures = ConditionFilter(Q(failed_tasks__gt=0))
    has_queued = ConditionFilter(Q(active_tasks__gt=0) & ~Q(state__in=FINISHED_JOB_STATES))
    has_running = ConditionFilter(LIVING & Q(running_tasks__gt=0))
    has_succeeded = ConditionFilter(Q(succeeded_tasks__gt=0))

    default_ordering = "-creation_time"
    orderings = _COMMON | {
        "creation_time": "creation_time",
        "pool_id": ("pool_key", "key"),
        **{name: (name, "key") for name in SORTABLE_JOB_NUMBERS},
    }

    def filter_queryset(self, rows: QuerySet[Any]) -> QuerySet[Any]:
        """Add what the filters imply, where that leads the database to a small index.

        The index of states would not help: for completed jobs, it would have nearly every row read and sorted.
        """
        asked, kept = self.form.cleaned_data, super().filter_queryset(rows.alias(unindexed_state=Lower("state")))
        if asked["deleted"]:
            return kept
        activities = set(AnyOf.values(asked["activity"])) if asked["activity"] else set()
        not_completed = asked["state"] and "completed" not in asked["state"].lower()
        not_completed = not_completed or (activities and activities.isdisjoint(("completed", "failed")))
        if not_completed or asked["has_queued"] is True or asked["finished"] is False:
            return kept.filter(OPEN_JOB)
        if activities == {"failed"}:
            return kept.filter(FAULTY_JOB)
        return kept.filter(unsettled=True) if asked["has_running"] is True else kept


class TaskFilterSet(ResourceFilterSet):
    result = filters.CharFilter(
        method=lambda rows, name, text: rows.filter(result=text.lower()), help_text="`success` or `failure`."
    )
    exit_code = IntegerFilter(method="with_exit_code", min_value=-(2**32), max_value=2**32)
    failure_code = filters.CharFilter(lookup_expr="iexact")
    node_id = filters.CharFilter(method="on_node", help_text="One node, or several separated by commas.")
    retried = ConditionFilter(Q(retry_count__gt=0))

    # Only those that an index serves: any other order would sort a million rows for each page.
    orderings = _COMMON | {"run_seconds": "run_seconds"}

    def with_exit_code(self, rows: QuerySet[Task], name: str, code: int) -> QuerySet[Task]:
        """Filter by exit code. Only codes above zero are indexed, and SQLite has to be told that this is one."""
        return rows.filter(Q(exit_code__gt=0) if code > 0 else Q(), exit_code=code)

    def on_node(self, rows: QuerySet[Task], name: str, nodes: str) -> QuerySet[Task]:
        """Filter by node in a subquery, or SQLite would read each of the job's rows to look at its node."""
        return rows.filter(pk__in=Task.objects.filter(node_name__in=nodes.split(",")).values("pk"))


class ScheduleFilterSet(ResourceFilterSet):
    orderings = _COMMON | {"next_run_time": "next_run_time", "creation_time": "creation_time"}


FILTERSETS: dict[type[Resource], type[ResourceFilterSet]] = {
    Pool: PoolFilterSet,
    Node: NodeFilterSet,
    Job: JobFilterSet,
    Task: TaskFilterSet,
    Schedule: ScheduleFilterSet,
}


class AcrossAccounts(ResourceFilterSet):
    """Filters the resources of every account that a person may see. It takes their access in place of rows."""

    account = filters.CharFilter(method=lambda rows, name, value: rows, help_text="An account's name.")

    kind: ClassVar[type[Pool] | type[Job]]

    def __init__(self, data: Any, access: Access) -> None:
        name = data.get("account", "").strip().lower()
        self.accounts = [account for account in access.accounts if name in ("", account.name.lower())]
        rows = self.kind.objects.all()
        if name:
            # Before `visible_to`: SQLite goes by the first test of the account, and would sort after a list of them.
            rows = rows.filter(account=self.accounts[0]) if self.accounts else rows.none()
        super().__init__(data, rows.visible_to(access).for_list().prefetch_related("account"))

    @property
    def sort(self) -> Sort | None:
        sort = super().sort
        return sort and replace(sort, merging=tuple(Q(account=account) for account in self.accounts))


class AllPoolsFilterSet(AcrossAccounts, PoolFilterSet):
    kind = Pool


class AllJobsFilterSet(AcrossAccounts, JobFilterSet):
    kind = Job
