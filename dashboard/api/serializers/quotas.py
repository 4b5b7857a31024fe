"""Serializers for quotas, and for the accounts that are found in Azure."""

from typing import Any

from rest_framework import serializers

from dashboard.quotas.limits import LABELS
from dashboard.quotas.models import Quotas


class QuotaHolderSerializer(serializers.Serializer[Any]):
    name = serializers.CharField()
    subject = serializers.CharField()
    amount = serializers.IntegerField()


class QuotaSerializer(serializers.Serializer[Any]):
    kind = serializers.ChoiceField([*LABELS, "family"])
    label = serializers.CharField()  # type: ignore[assignment]
    family = serializers.CharField(allow_blank=True)
    used = serializers.IntegerField()
    limit = serializers.IntegerField(allow_null=True, help_text="Null when unknown.")
    limit_source = serializers.ChoiceField(Quotas.Source.values, source="source", allow_blank=True)
    holders = QuotaHolderSerializer(many=True)
    uncounted = serializers.ListField(child=serializers.CharField(), help_text="VM sizes that `used` leaves out.")
    read_from_name = serializers.ListField(child=serializers.CharField(), help_text="VM sizes counted by their name.")


class QuotasSerializer(serializers.Serializer[Any]):
    next = serializers.URLField(allow_null=True)
    results = QuotaSerializer(many=True)
    read_at = serializers.DateTimeField(allow_null=True, help_text="From Azure Resource Manager.")
    read_error = serializers.CharField(allow_null=True)
    typed_at = serializers.DateTimeField(allow_null=True)


class DiscoveredAccountSerializer(serializers.Serializer[Any]):
    name = serializers.CharField()
    url = serializers.CharField(allow_blank=True)
    location = serializers.CharField()
    resource_id = serializers.CharField()
    takes_entra = serializers.BooleanField()


class SubscriptionSerializer(serializers.Serializer[Any]):
    name = serializers.CharField()
    accounts = DiscoveredAccountSerializer(many=True)
    error = serializers.CharField(allow_blank=True, help_text="Why its accounts could not be listed.")
