"""Workloads and runs, as the API and exports give them."""

from datetime import timedelta
from functools import cached_property
from typing import Any

import isodate
from rest_framework import serializers

from dashboard.analytics.estimate import Estimate
from dashboard.history.prices.table import PriceTable
from dashboard.workloads.cost import cost_of
from dashboard.workloads.models import Run, Workload
from dashboard.workloads.verdict import finish_of, verdict


class IsoDuration(serializers.CharField):
    def to_representation(self, value: timedelta) -> str:  # type: ignore[override]
        return str(isodate.duration_isoformat(value))


class RunSerializer(serializers.ModelSerializer[Run]):
    """One occurrence of a workload. Its context may have the keys of the accounts that are `untrusted`."""

    workload = serializers.CharField(source="workload.name")
    verdict = serializers.SerializerMethodField(help_text="In words, as on its page.")
    awaited = serializers.ListField(child=serializers.CharField(), help_text="Usual steps that have yet to come.")
    earliest = serializers.DateTimeField(source="finish.earliest", allow_null=True)
    latest = serializers.DateTimeField(source="finish.latest", allow_null=True)
    not_before = serializers.DateTimeField(source="finish.not_before", allow_null=True)
    unknown = serializers.CharField(source="finish.unknown", allow_null=True, help_text="Why there is no range.")
    slowdown = serializers.FloatField(source="finish.slowdown", allow_null=True)
    estimated_cost = serializers.SerializerMethodField()
    currency = serializers.SerializerMethodField()

    class Meta:
        model = Run
        fields: tuple[str, ...] = (
            *("id", "workload", "state", "verdict", "reason", "due_at", "started_at", "ended_at"),
            *("start_by", "finish_by", "percent", "total_tasks", "succeeded_tasks", "failed_tasks", "unknown_tasks"),
            *("running_tasks", "queued_tasks", "awaited", "earliest", "latest", "not_before", "unknown", "slowdown"),
            *("usual_seconds", "estimated_cost", "currency"),
        )

    @cached_property
    def prices(self) -> PriceTable:
        return PriceTable.in_use()

    def to_representation(self, instance: Any) -> dict[str, Any]:
        instance.finish = finish_of(instance) or Estimate()
        return super().to_representation(instance)

    def get_verdict(self, run: Run) -> str:
        return verdict(run, trusted=run.workload.account_id not in self.context.get("untrusted", ())).label

    def get_estimated_cost(self, run: Run) -> float | None:
        cost = cost_of(run, self.prices)
        return cost and round(cost, 4)

    def get_currency(self, run: Run) -> str:
        return self.prices.currency


class WorkloadExportSerializer(serializers.ModelSerializer[Workload]):
    account = serializers.CharField(source="account.name")
    team = serializers.CharField(source="limited_to.name", allow_null=True, help_text="The team that it is limited to.")
    jobs = serializers.ListField(child=serializers.CharField())
    pools = serializers.ListField(child=serializers.CharField())
    start_within = IsoDuration(allow_null=True)
    finish_within = IsoDuration(allow_null=True)

    class Meta:
        model = Workload
        fields: tuple[str, ...] = (
            *("name", "account", "jobs", "pools", "schedule", "time_zone", "start_within", "finish_within"),
            *("failures_allowed", "announce", "job_schedule", "next_due_at", "team"),
        )
