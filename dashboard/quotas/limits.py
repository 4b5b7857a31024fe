"""What is known of an account's limits: Azure's word first, then what an admin has typed in."""

import re
from dataclasses import dataclass
from typing import Any, NamedTuple

from django.core.validators import MaxValueValidator, MinValueValidator, RegexValidator
from django.db import transaction
from django.utils import timezone

from dashboard.accounts.models import Account
from dashboard.audit.trail import record
from dashboard.quotas.families import family_key, series_of
from dashboard.quotas.models import Quotas

LABELS = {
    "pools": "Pools",
    "jobs": "Active jobs and schedules",
    "dedicated": "Dedicated cores",
    "spot": "Spot cores",
}
# In these series the number is the cores. In older ones it is a model number: a D3_v2 has four.
_CORES_IN_NAME = re.compile(r"standard_(?:[a-z]+(\d+)[a-z]*(?:_[a-z0-9]+)?_v[3-9]|[af](\d+)[ms]?_v2)")


class VmCores(NamedTuple):
    cores: int | None
    # Empty when unknown.
    family: str
    # Nobody gave the cores, so they were read from the size's name.
    from_name: bool


@dataclass(frozen=True)
class Limits:
    azure: Quotas
    typed: Quotas

    def of(self, kind: str, family: str = "") -> tuple[int | None, str]:
        """Return a limit and its source, or `(None, "")` if it is unknown."""
        for quotas in (self.azure, self.typed):
            limit = quotas.family_quota(family) if family else getattr(quotas, kind)
            if limit is not None:
                return limit, quotas.source
        return None, ""

    def size(self, name: str) -> VmCores:
        given = [quotas.sizes.get(name.lower(), {}) for quotas in (self.azure, self.typed)]
        cores, family = (given[0].get(fact) or given[1].get(fact) for fact in ("cores", "family"))
        named = None if cores else _CORES_IN_NAME.fullmatch(name.lower())
        return VmCores(int(named[1] or named[2]) if named else cores, family or "", bool(named))

    def family_of(self, name: str) -> str:
        """Return a key that the sizes of one family share. Where nobody gave the family, it is inferred."""
        series, sizes = series_of(name), (*self.azure.sizes, *self.typed.sizes)
        alike = (self.size(size).family for size in (name, *sizes) if series_of(size) == series)
        return family_key(next(filter(None, alike), series))


def limits_of(account: Account) -> Limits:
    stored = {quotas.source: quotas for quotas in account.quotas.all()}
    return Limits(*(stored.get(source) or Quotas(account=account, source=source) for source in Quotas.Source))


MAX_QUOTA = 100_000_000
# The rules for the form and the API alike.
QUOTA_VALIDATORS = (MinValueValidator(0), MaxValueValidator(MAX_QUOTA))
CORES_VALIDATORS = (MinValueValidator(1), MaxValueValidator(MAX_QUOTA))
validate_name = RegexValidator(r"^[\w .-]{1,80}\Z", "Use up to 80 letters, digits, spaces and . - _ only.")


@transaction.atomic
def save_typed_quotas(account: Account, values: dict[str, Any], *, actor: str) -> None:
    """Replace all that was typed before. `values` holds fields of `Quotas`; one left out becomes unknown."""
    values = dict.fromkeys(LABELS) | {"families": {}, "sizes": {}} | values
    stamp = {"set_at": timezone.now(), "typed_by": actor}
    account.quotas.update_or_create(source=Quotas.Source.TYPED, defaults=values | stamp)
    limits = {label: values[kind] for kind, label in LABELS.items()} | values["families"]
    said = ", ".join(f"{label} {'unknown' if limit is None else limit}" for label, limit in limits.items())
    record(actor, "quotas.changed", f"Typed in the quotas: {said}.", account=account)
