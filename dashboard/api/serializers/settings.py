"""The accounts' settings and the system's health."""

from dataclasses import asdict
from typing import Any

from rest_framework import serializers

from dashboard.accounts.storage import parse_storage_accounts
from dashboard.base.words import listed
from dashboard.upkeep.health import AccountHealth


class AccountSwitchesSerializer(serializers.Serializer[Any]):
    paused = serializers.BooleanField(required=False)
    read_only = serializers.BooleanField(required=False)  # type: ignore[assignment]
    storage_accounts = serializers.ListField(
        child=serializers.CharField(max_length=300),
        required=False,
        help_text="Replaces those from which uploaded logs may be read. Each is a name or a blob endpoint.",
    )

    def validate_storage_accounts(self, entries: list[str]) -> list[str]:
        return parse_storage_accounts(self.context["account"], entries)

    def validate(self, attrs: dict[str, Any]) -> dict[str, Any]:
        if unknown := set(self.initial_data) - set(self.fields):
            raise serializers.ValidationError({min(unknown): f"Only {listed(list(self.fields))} can be set here."})
        return attrs


class AccountSettingsSerializer(serializers.Serializer[AccountHealth]):
    id = serializers.CharField(source="account.name")
    url = serializers.URLField(source="account.url")
    auth = serializers.CharField(source="account.auth")
    paused = serializers.BooleanField(source="account.paused")
    read_only = serializers.BooleanField(source="account.read_only")  # type: ignore[assignment]
    storage_accounts = serializers.ListField(child=serializers.CharField(), source="account.storage_accounts")
    state = serializers.CharField(source="freshness.state")
    synced_at = serializers.DateTimeField(source="freshness.synced_at", allow_null=True)
    reason = serializers.CharField(source="freshness.reason", allow_blank=True, help_text="Why its data is not fresh.")
    error = serializers.CharField(source="freshness.error", allow_blank=True)
    calls = serializers.IntegerField(help_text="In the last minute.")
    calls_allowed = serializers.IntegerField()
    throttles = serializers.IntegerField()
    throttled_until = serializers.DateTimeField(allow_null=True)


class _DataclassField(serializers.DictField):
    def to_representation(self, value: Any) -> dict[str, Any]:
        return asdict(value)


class SystemSerializer(serializers.Serializer[Any]):
    processes = serializers.ListField(child=_DataclassField(), help_text="Workers and schedulers.")
    queues = serializers.ListField(child=_DataclassField(), help_text="`waiting` and `lag_seconds`, by lane.")
    failures = serializers.ListField(child=_DataclassField(), help_text="Polls and chores that are failing.")
    accounts = AccountSettingsSerializer(many=True)
