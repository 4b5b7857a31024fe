"""An account and its typed quotas, in the body of a request or in a configuration file."""

from typing import Any

from rest_framework import serializers

from dashboard.accounts.models import Auth
from dashboard.actions.parameters import Flag, Many, Option, Parameters
from dashboard.batch import CLOUDS
from dashboard.quotas.limits import CORES_VALIDATORS, QUOTA_VALIDATORS, validate_name


def _text(help_text: str, **options: Any) -> serializers.CharField:
    return serializers.CharField(default="", allow_blank=True, help_text=help_text, **options)


class AccountChoicesSerializer(Parameters):
    """A Batch account, and how to sign in to it."""

    name = serializers.CharField(help_text="What Batchdeck calls it, such as prod.")
    url = serializers.CharField(help_text="The account endpoint.")
    auth = Option(Auth.values, default=Auth.SHARED_KEY.value)
    secret = _text("The account key or client secret. It is stored encrypted, and never given back.", write_only=True)
    tenant_id = _text("For Entra ID.")
    client_id = _text("For Entra ID.")
    azure_name = _text("Requests are signed with it. By default it is read from the endpoint, or else is `name`.")
    cloud = Option(list(CLOUDS), required=False, help_text="By default it is read from the endpoint.")
    api_version = _text("By default, the one that Batchdeck prefers.")
    paused = Flag(default=False)
    read_only = Flag(default=False)  # type: ignore[assignment]
    storage_accounts = Many(
        serializers.CharField(max_length=300), default=list, help_text="Those from which uploaded logs may be read."
    )


def _limit() -> serializers.IntegerField:
    return serializers.IntegerField(validators=QUOTA_VALIDATORS, allow_null=True, required=False)


def _validate_keys(by_name: dict[str, Any]) -> None:
    for name in by_name:
        validate_name(name)


class TypedSizeSerializer(Parameters):
    cores = serializers.IntegerField(validators=CORES_VALIDATORS, required=False)
    family = serializers.CharField(validators=[validate_name], required=False)


class TypedQuotasSerializer(Parameters):
    pools = _limit()
    jobs = _limit()
    dedicated = _limit()
    spot = _limit()
    families = serializers.DictField(
        child=_limit(), validators=[_validate_keys], required=False, help_text="Dedicated cores, by VM family."
    )
    sizes = serializers.DictField(
        child=TypedSizeSerializer(), validators=[_validate_keys], required=False, help_text="By VM size."
    )

    def validate(self, values: dict[str, Any]) -> dict[str, Any]:
        return values | {"sizes": {name.lower(): size for name, size in values.get("sizes", {}).items()}}
