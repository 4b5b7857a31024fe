"""Which price applies to a pool on a day."""

import re
from bisect import bisect_right
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import date
from itertools import groupby
from typing import Any, NamedTuple
from urllib.parse import urlsplit

from django.db.models import Case, Expression, Field, FloatField, QuerySet, Value, When
from django.db.models.fields.json import KT
from django.utils import timezone

from dashboard.accounts.models import Account
from dashboard.base.queries import BadParameter
from dashboard.history.models import MachineKind, Price
from dashboard.history.periods import BEGINNING, first_minute
from dashboard.history.uses import KINDS
from dashboard.mirror.models import Pool

DEFAULT_CURRENCY = "USD"
MAX_PRICES = 10_000


class BadPrices(Exception):
    """Prices that cannot be used. The message says what is wrong, and where."""


class Machine(NamedTuple):
    """What a price depends on."""

    vm_size: str
    region: str
    system: str

    def __str__(self) -> str:
        return " ".join(filter(None, (self.vm_size, self.system.title(), self.region and f"in {self.region}")))

    def fits(self) -> list["Machine"]:
        """List the rows that can give its price, the closest first."""
        return [Machine(self.vm_size, region, system) for region in (self.region, "") for system in (self.system, "")]


class Rates(NamedTuple):
    """The prices of one node-hour. None is unknown."""

    dedicated: float | None = None
    spot: float | None = None


class Tariff(NamedTuple):
    """Rates over time. Each holds from its start, the first minute of a day, until the next."""

    starts: tuple[int, ...] = (0,)
    rates: tuple[Rates, ...] = (Rates(),)

    def at(self, minute: int) -> Rates:
        return self.rates[bisect_right(self.starts, minute) - 1]

    def in_sql(self, kind: str, column: str, unknown: float) -> Expression:
        """Find in SQL the dedicated or Spot rate on this column's day, or `unknown` where there is none."""
        amounts = [unknown if (amount := getattr(rates, kind)) is None else amount for rates in self.rates]
        return by_day(column, list(zip(self.starts, amounts, strict=True)), FloatField())


@dataclass(frozen=True)
class PriceTable:
    # Each machine's prices, the earliest first.
    histories: dict[Machine, list[Price]]
    currency: str
    _tariffs: dict[Machine, Tariff] = field(default_factory=dict)

    @classmethod
    def load(cls, **conditions: Any) -> "PriceTable":
        prices = Price.objects.filter(**conditions).order_by(*Machine._fields, "starts_on")
        return cls({machine: list(history) for machine, history in groupby(prices, machine_of)}, table_currency())

    @classmethod
    def in_use(cls) -> "PriceTable":
        """Load the prices of only those sizes that some pool has or had."""
        loose = Pool.objects.filter(rolled_up_at=None).values_list("vm_size", flat=True)
        return cls.load(vm_size__in=set(map(size_key, loose.union(MachineKind.objects.values_list("vm_size")))))

    @property
    def starts(self) -> set[int]:
        """The first minute of each day on which a price changes."""
        return {first_minute(price.starts_on) for history in self.histories.values() for price in history}

    def matching(self, query: Mapping[str, str]) -> list[Price]:
        """List today's prices, or all with `history`, whose size holds the `search`."""
        if query.get("history", "include") != "include":
            raise BadParameter("history", "its only value is include.")
        search, today = "_".join(query.get("search", "").lower().split()), timezone.now().date()
        histories = [history for machine, history in self.histories.items() if search in machine.vm_size]
        if "history" in query:
            return [price for history in histories for price in history]
        return [price for history in histories if (price := in_force(history, today)) and not price.has_ended]

    def giving(self, machine: Machine, kind: str, day: date) -> Price | None:
        """Find the closest row that has a dedicated or Spot price on this day."""
        rows = (in_force(self.histories.get(fit, []), day) for fit in machine.fits())
        return next((price for price in rows if getattr(price, kind, None) is not None), None)

    def price_of(self, machine: Machine, day: date) -> Rates:
        return Rates._make(getattr(self.giving(machine, kind, day), kind, None) for kind in KINDS)

    def tariff_of(self, machine: Machine) -> Tariff:
        if machine not in self._tariffs:
            days = {BEGINNING, *(price.starts_on for fit in machine.fits() for price in self.histories.get(fit, []))}
            steps = {0 if day == BEGINNING else first_minute(day): self.price_of(machine, day) for day in sorted(days)}
            self._tariffs[machine] = Tariff(tuple(steps), tuple(steps.values()))
        return self._tariffs[machine]


def table_currency() -> str:
    return Price.objects.values_list("currency", flat=True).first() or DEFAULT_CURRENCY


def in_force(history: Sequence[Price], day: date) -> Price | None:
    return next((price for price in reversed(history) if price.starts_on <= day), None)


def machine_of(price: Price) -> Machine:
    return Machine(price.vm_size, price.region, price.system)


def rates_of(price: Price) -> Rates:
    return Rates(price.dedicated, price.spot)


def size_key(name: str) -> str:
    """Normalize a VM size: `D2s v3` and `Standard_D2s_v3` are one size."""
    key = "_".join(name.lower().split())
    return key if not key or key.startswith(("standard_", "basic_")) else f"standard_{key}"


def region_of(account: Account) -> str:
    """Read the region from the account's URL. It is empty behind a proxy or on a simulator."""
    found = re.fullmatch(r"[^.]+\.([a-z0-9]+)\.(?:privatelink\.)?batch\..+", urlsplit(account.url).hostname or "")
    return found[1] if found else ""


def with_machines(accounts: Sequence[Account], pools: QuerySet[Pool]) -> list[tuple[Pool, Machine]]:
    """Load pools of these accounts, each with its machine and without its long description."""
    by_pk, regions = {each.pk: each for each in accounts}, {each.pk: region_of(each) for each in accounts}
    rows: Iterable[Any] = pools.only("account", "team", "name", "key", "vm_size", "creation_time", "gone_at").annotate(
        agent=KT("properties__virtualMachineConfiguration__nodeAgentSKUId"),
        family=KT("properties__cloudServiceConfiguration__osFamily"),
    )
    found = []
    for pool in rows:
        pool.account = by_pk[pool.account_id]
        system = "windows" if pool.family or "windows" in (pool.agent or "").lower() else "linux"
        found.append((pool, Machine(size_key(pool.vm_size), regions[pool.account_id], system)))
    return found


def rolled_up_machines(accounts: Sequence[Account], kinds: QuerySet[MachineKind]) -> dict[int, Machine]:
    """Map the primary key of each of these accounts' `kinds` to its machine."""
    regions = {each.pk: region_of(each) for each in accounts}
    return {kind.pk: Machine(kind.vm_size, regions[kind.account_id], kind.system) for kind in kinds}


def by_day(column: str, steps: Sequence[tuple[int, Any]], output: "Field[Any, Any]") -> Expression:
    """Find in SQL, by binary search, the value of the last step that starts by this column's minute."""
    if len(steps) == 1:
        return Value(steps[0][1], output)
    earlier, later = steps[: len(steps) // 2], steps[len(steps) // 2 :]
    before = When(**{f"{column}__lt": later[0][0]}, then=by_day(column, earlier, output))
    return Case(before, default=by_day(column, later, output))
