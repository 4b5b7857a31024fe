"""Serializes pools, nodes, jobs, tasks and schedules."""

from typing import Any

from rest_framework import serializers

from dashboard.history.costs import length_and_cost
from dashboard.mirror.items import FIELDS, item
from dashboard.mirror.models import Job, OwnedResource, Pool, Resource


class ResourceSerializer(serializers.ModelSerializer[Any]):
    """A resource's `FIELDS`, then Azure's other fields. Its context has `synced_at` and `access`."""

    synced_at = serializers.DateTimeField()

    def to_representation(self, instance: Resource) -> dict[str, Any]:
        # Straight from the declaration: going through each field would be seven times slower.
        return item(instance, self.synced_at_of(instance), self.context["access"])

    def synced_at_of(self, instance: Any) -> Any:
        return self.context["synced_at"]


class AcrossAccountsSerializer(ResourceSerializer):
    """A pool or job with its account, length and cost. Its context has `access`, and `synced_at` by account."""

    def to_representation(self, instance: Any) -> dict[str, Any]:
        return super().to_representation(instance) | {"account": instance.account.name} | length_and_cost(instance)

    def synced_at_of(self, instance: Any) -> Any:
        return self.context["synced_at"].get(instance.account_id)


def _serializer(
    kind: type[Resource], base: type[ResourceSerializer] = ResourceSerializer, prefix: str = "", **more: Any
) -> type[ResourceSerializer]:
    if kind in (Pool, Job):
        more["activity"] = serializers.CharField(help_text="What it is doing, such as `running`, `waiting` or `idle`.")
    if issubclass(kind, OwnedResource):
        more["team"] = serializers.CharField(allow_null=True, help_text="The team that owns it.")
    options = {
        name: {"read_only": True, "allow_null": name != "id"} | ({"source": attribute} if attribute != name else {})
        for name, attribute in FIELDS[kind].items()
    }
    meta = type("Meta", (), {"model": kind, "fields": [*options, *more, "synced_at"], "extra_kwargs": options})
    members = {"Meta": meta, "__doc__": "Azure's other fields follow these.", **more}
    return type(f"{prefix}{kind.__name__}Serializer", (base,), members)


def _across_accounts(kind: type[Resource], length: str, cost: str) -> type[ResourceSerializer]:
    more: dict[str, Any] = {
        "account": serializers.CharField(),
        length: serializers.IntegerField(allow_null=True),
        cost: serializers.FloatField(
            allow_null=True, help_text="Null if any of the time has no price, or is uncosted."
        ),
        "currency": serializers.CharField(allow_null=True),
        "observed": serializers.FloatField(help_text="The share of the time that the cost is based on, from 0 to 1."),
    }
    return _serializer(kind, AcrossAccountsSerializer, "Listed", **more)


SERIALIZERS = {kind: _serializer(kind) for kind in FIELDS}
ACROSS_ACCOUNTS = {
    Pool: _across_accounts(Pool, "age_seconds", "estimated_cost_7d"),
    Job: _across_accounts(Job, "run_seconds", "estimated_cost"),
}
