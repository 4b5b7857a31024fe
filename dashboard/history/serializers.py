"""The fields of usage reports, timelines and prices, declared once for the API, its schema and CSV."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from copy import deepcopy
from datetime import datetime
from operator import attrgetter
from typing import Any, ClassVar, NamedTuple

from rest_framework import serializers
from rest_framework.fields import (
    BooleanField,
    CharField,
    ChoiceField,
    DateField,
    DateTimeField,
    FloatField,
    IntegerField,
)

from dashboard.history.models import Price
from dashboard.history.periods import BEGINNING
from dashboard.history.series import History, average
from dashboard.history.usage import Usage
from dashboard.history.uses import ALL, BUSY, KINDS, NOT_BUSY, WASTED

# A field, and the function that computes its value from a row.
Computed = tuple["serializers.Field[Any, Any, Any, Any]", Callable[[Any], Any]]


class ComputedSerializer(serializers.Serializer[Any]):
    computed: ClassVar[dict[str, Computed]]

    @classmethod
    def stream(cls, rows: Iterable[Any]) -> Iterator[dict[str, Any]]:
        """Serialize rows one at a time, so that an export need not hold them all."""
        return map(cls().to_representation, rows)

    def get_fields(self) -> dict[str, Any]:
        return {name: deepcopy(field) for name, (field, _) in self.computed.items()}

    def to_representation(self, instance: Any) -> dict[str, Any]:
        # Straight from the declaration: going through each field would be several times slower.
        return {name: compute(instance) for name, (_, compute) in self.computed.items()}


def _text(source: str) -> Computed:
    return CharField(allow_blank=True), attrgetter(source)


def _figure(compute: Callable[[Usage], float | None], help_text: str | None = None) -> Computed:
    """Declare a rounded figure of a report. What was not observed has none, rather than zero."""

    def rounded(usage: Usage) -> float | None:
        return round(value, 4) if usage.sums and (value := compute(usage)) is not None else None

    return FloatField(allow_null=True, help_text=help_text), rounded


def _hours(measure: str) -> Computed:
    """Declare a measure in hours. It does without `_figure`, as most of a long report's values are these."""
    return FloatField(allow_null=True), lambda usage: round(usage.sums[measure] / 60, 4) if usage.sums else None


def _owner(noun: str, **detail: Computed) -> dict[str, Computed]:
    deleted_at = DateTimeField(allow_null=True), attrgetter("owner.gone_at")
    return {"account": _text("owner.account.name"), noun: _text("owner.name"), **detail, "deleted_at": deleted_at}


_POOL = _owner("pool", vm_size=_text("owner.vm_size"))
_NODE_HOURS: dict[str, Computed] = {
    "observed": (
        FloatField(help_text="The share of the time that the figures cover, from 0 to 1."),
        lambda usage: round(usage.observed, 4),
    ),
    "node_hours": _figure(Usage.hours),
}
_WASTE = {
    **{f"{use}_{kind}_hours": _hours(f"{use}_{kind}") for use in ALL for kind in KINDS},
    "wasted_hours": _figure(lambda usage: usage.hours(WASTED)),
    "estimated_waste": _figure(lambda usage: usage.cost(WASTED)),
    "unread_task_minutes": _figure(lambda usage: usage.sums["minutes"] - usage.sums["task_minutes"]),
}
_WORK_AND_COST: dict[str, Computed] = {
    "slot_hours": _hours("slots"),
    "succeeded_tasks": _figure(lambda usage: usage.sums["succeeded"]),
    "failed_tasks": _figure(lambda usage: usage.sums["failed"]),
    "estimated_cost": _figure(Usage.cost, "Null if any of the time has no price, or is uncosted."),
    "priced_cost": _figure(
        lambda usage: usage.priced() if usage.costs or not usage.unpriced else None, "Of the time that has a price."
    ),
    "unpriced_hours": _figure(Usage.unpriced_hours),
    "currency": (CharField(allow_null=True), lambda usage: usage.currency if usage.sums else None),
}
_OF_NODES = _NODE_HOURS | _WASTE | _WORK_AND_COST
_SINCE: dict[str, Computed] = {
    "since": (DateTimeField(allow_null=True), attrgetter("since")),
    "observed_minutes": (IntegerField(), lambda lifetime: lifetime.sums["minutes"]),
    "tasks_complete": (
        BooleanField(help_text="False if more tasks may have finished than are counted."),
        lambda lifetime: not lifetime.tasks_incomplete,
    ),
}


class PoolUsageSerializer(ComputedSerializer):
    computed = _POOL | _OF_NODES


class PeriodUsageSerializer(ComputedSerializer):
    computed = {"start": (DateField(), attrgetter("start")), **_OF_NODES}


class PoolPeriodUsageSerializer(ComputedSerializer):
    computed = _POOL | PeriodUsageSerializer.computed


class JobUsageSerializer(ComputedSerializer):
    computed = {
        **_owner("job", pool=_text("owner.pool_name")),
        **_NODE_HOURS,
        **_WORK_AND_COST,
        "uncosted_minutes": _figure(
            attrgetter("uncosted_minutes"),
            "Minutes whose node time is missing or too low, because the job, its pool or another job was not read.",
        ),
    }


class ChargebackSerializer(ComputedSerializer):
    computed = {
        "month": (CharField(help_text="A UTC month, such as 2026-03."), lambda line: f"{line.start:%Y-%m}"),
        "team": (CharField(help_text="A team's name, or unowned."), attrgetter("team")),
        "team_deleted": (BooleanField(), attrgetter("team_deleted")),
        "workload": (
            CharField(allow_null=True, help_text="Only with `split`. Null for other jobs and for idle time."),
            lambda line: line.workload or None,
        ),
        **_NODE_HOURS,
        "busy_hours": _figure(lambda line: line.hours(BUSY)),
        "idle_hours": _figure(lambda line: line.hours(NOT_BUSY), "With those of starting, broken and leaving nodes."),
        "busy_cost": _figure(lambda line: line.cost(BUSY)),
        "idle_cost": _figure(lambda line: line.cost(NOT_BUSY)),
        **{name: _WORK_AND_COST[name] for name in ("estimated_cost", "priced_cost", "unpriced_hours", "currency")},
        "provisional": (
            BooleanField(help_text="True while past usage is still being assigned to teams."),
            attrgetter("provisional"),
        ),
    }


class LifetimeSerializer(ComputedSerializer):
    computed = _SINCE | _OF_NODES


class JobLifetimeSerializer(ComputedSerializer):
    computed = _SINCE | JobUsageSerializer.computed


class PriceSerializer(ComputedSerializer):
    computed = {
        **{name: _text(name) for name in ("vm_size", "region", "system")},
        **{kind: (FloatField(allow_null=True), attrgetter(kind)) for kind in KINDS},
        "currency": _text("currency"),
        "source": (ChoiceField(Price.Source.choices), attrgetter("source")),
        "changed_at": (DateTimeField(), attrgetter("changed_at")),
        # An upload does not read this, so an export that is edited and uploaded again leaves the past alone.
        "since": (
            DateField(allow_null=True, help_text="Its first UTC day. Null for the beginning."),
            lambda price: price.starts_on if price.starts_on > BEGINNING else None,
        ),
    }


class _Period(NamedTuple):
    start: datetime
    minutes: int
    sums: Counter[str]


def _average(*measures: str, clock: str, **options: Any) -> Computed:
    def rounded(period: _Period) -> float | None:
        return (value := average(period.sums, measures, clock)) and round(value, 3)

    return FloatField(allow_null=True, **options), rounded


def _tasks(measure: str) -> Computed:
    return _average(measure, clock="task_minutes", help_text="The average. Null in a gap.")


def _nodes(*measures: str) -> Computed:
    return _average(*measures, clock="minutes", required=False, help_text="The average. Not for a job.")


def _finished(measure: str) -> Computed:
    field = FloatField(allow_null=True, help_text="Those seen to finish in the period.")
    return field, lambda period: period.sums[measure] if period.sums["task_minutes"] else None


class TimelinePeriodSerializer(ComputedSerializer):
    computed = {
        "start": (DateTimeField(), attrgetter("start")),
        "minutes": (IntegerField(), attrgetter("minutes")),
        "observed_minutes": (IntegerField(), lambda period: period.sums["minutes"]),
        "queued_tasks": _tasks("queued"),
        "running_tasks": _tasks("running"),
        "succeeded_tasks": _finished("succeeded"),
        "failed_tasks": _finished("failed"),
        "target_nodes": _nodes("target"),
        "preempted_nodes": _nodes("preempted"),
        **{f"{use}_nodes": _nodes(*(f"{use}_{kind}" for kind in KINDS)) for use in ALL},
        "partial_minutes": (
            IntegerField(help_text="Those observed in which some part could not be read."),
            lambda period: period.sums["minutes"] - period.sums["task_minutes"] + period.sums["partial_minutes"],
        ),
    }


class JobTimelinePeriodSerializer(ComputedSerializer):
    computed = {name: each for name, each in TimelinePeriodSerializer.computed.items() if not name.endswith("_nodes")}


def serialize_periods(history: History) -> Iterator[dict[str, Any]]:
    serializer = TimelinePeriodSerializer if history.has_nodes else JobTimelinePeriodSerializer
    periods = enumerate(history.periods)
    return serializer.stream(_Period(history.time_at(index), history.step, sums) for index, sums in periods)
