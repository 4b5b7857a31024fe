"""Writes samples, and adds them to the longer periods that hold them."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from datetime import datetime
from itertools import groupby, pairwise
from typing import Any

from django.db import connection
from django.db.models import Model

from dashboard.base.batches import batched
from dashboard.base.sql import insert_rows
from dashboard.history.models import Sample
from dashboard.history.periods import KEPT, Grain, minute_of, oldest_kept

Measures = Mapping[str, float]
# A period's grain and start, then its sums in the order of `Sample.measures`.
Row = tuple[float, ...]

# Keeps a statement under the number of parameters that SQLite takes.
_OWNERS_AT_ONCE = 20_000


def columns_of(model: type[Sample]) -> list[str]:
    return [f"{model.owner}_id", "grain", "start", *model.measures()]


def store_minute(model: type[Sample], minute: int, by_owner: Mapping[int, Measures]) -> None:
    names, owners = model.measures(), list(by_owner)
    rows = [(pk, Grain.MINUTE.value, minute, *(seen.get(name, 0) for name in names)) for pk, seen in by_owner.items()]
    insert_rows(model, columns_of(model), rows)
    for batch in batched(owners, _OWNERS_AT_ONCE):
        _add_to_longer_periods(model, minute, batch)


def _add_to_longer_periods(model: type[Sample], minute: int, owners: Sequence[int]) -> None:
    """Add a minute's samples to the periods that hold it. The ORM's upsert can only overwrite, not add."""
    table, owner, names = model._meta.db_table, f"{model.owner}_id", model.measures()
    periods = " UNION ALL ".join(
        f"SELECT {grain.value} AS grain, {grain.start_of(minute)} AS start" for grain in Grain if grain > Grain.MINUTE
    )
    with connection.cursor() as cursor:
        cursor.execute(
            f"INSERT INTO {table} ({', '.join(columns_of(model))}) "
            f"SELECT {owner}, longer.grain, longer.start, {', '.join(names)} "
            f"FROM {table} AS seen CROSS JOIN ({periods}) AS longer "
            f"WHERE {owner} IN ({', '.join(['%s'] * len(owners))}) AND seen.grain = %s AND seen.start = %s "
            f"ON CONFLICT ({owner}, grain, start) DO UPDATE SET "
            + ", ".join(f"{name} = {table}.{name} + excluded.{name}" for name in names),
            [*owners, Grain.MINUTE.value, minute],
        )


def add_rows(
    model: type[Model],
    keys: Sequence[str],
    added: Sequence[str],
    rows: Sequence[Sequence[Any]],
    unique: Sequence[str] = (),
) -> None:
    """Insert rows, or add to those that have the same `keys`. If only some of those are `unique`, name them."""
    table, columns = model._meta.db_table, [*keys, *added]
    if not rows:
        return
    with connection.cursor() as cursor:
        cursor.executemany(
            f"INSERT INTO {table} ({', '.join(columns)}) VALUES ({', '.join(['%s'] * len(columns))}) "
            f"ON CONFLICT ({', '.join(unique or keys)}) DO UPDATE SET "
            + ", ".join(f"{name} = {table}.{name} + excluded.{name}" for name in added),
            rows,
        )


def periods_since(first: int, now: datetime) -> Iterator[tuple[Grain, int]]:
    """Yield the periods from about that minute to the last whole one, each at the finest grain that is kept for it."""
    grains = [Grain.DAY, *reversed(KEPT)]
    borders = [longer.start_of(oldest_kept(grain, now)) for longer, grain in pairwise(grains)]
    for grain, (low, high) in zip(grains, pairwise([0, *borders, minute_of(now)]), strict=True):
        for start in range(max(low, grain.start_of(first + grain - 1)), high, grain):
            yield grain, start


def store_past(model: type[Sample], owner_pk: int, rows: Iterable[Row]) -> None:
    """Write a past as sampling and retention would have left it. `rows` has one of `periods_since` each, in order."""
    given = list(rows)
    shorter: Sequence[Row] = []
    stored: list[Row] = []
    for grain in Grain:
        own = [row for row in given if row[0] == grain]
        for start, group in groupby(shorter, key=lambda row: grain.start_of(int(row[1]))):
            own.append((grain.value, start, *list(map(sum, zip(*group, strict=True)))[2:]))
        stored += own
        shorter = own
    insert_rows(model, columns_of(model), [(owner_pk, *row) for row in stored])
