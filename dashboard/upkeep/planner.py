"""Tells SQLite's query planner what the tables that grow with time look like. PostgreSQL finds that out itself.

Left alone, SQLite takes it that an account has ten jobs, and that a partial index holds half of its table. These
figures are fixed rather than measured by ANALYZE, so a query has the same plan in a test as after years of use.
"""

from collections.abc import Iterator
from typing import Any

from django.db import connection, transaction

_TABLES = ("mirror_pool", "mirror_node", "mirror_job", "triage_incident", "triage_failuregroup")
_TABLE_ROWS, _FEW_ROWS = 1_000_000, 100
# Partial indexes that stay small, however old the installation is.
_SMALL = {
    *("pool_living", "pool_not_rolled_up", "node_living", "job_open", "job_unsettled", "job_not_rolled_up"),
    *("incident_open_once", "incident_silenced", "group_readable", "group_emptied", "job_faulty"),
}
# By how much one value of such a column narrows a search. Any other leaves a handful of rows.
_DISTINCT_VALUES = {"account_id": 1, "gone_at": 1, "state": 100, "pool_key": 100, "caused_by_id": 2, "team_id": 10}


def describe_tables(**signal: Any) -> None:
    """Store the figures. This follows each migration, since SQLite forgets those of a table that one rebuilds."""
    if connection.vendor != "sqlite":
        return
    with connection.cursor() as cursor:
        wanted = {row for table in _TABLES for row in _figures(cursor, table)}
        exists = "sqlite_stat1" in connection.introspection.table_names(cursor)
        if exists and wanted == set(cursor.execute("SELECT tbl, idx, stat FROM sqlite_stat1")):
            return
        with transaction.atomic():
            # The first creates the table of statistics, and the second loads it.
            cursor.execute("ANALYZE sqlite_master")
            cursor.execute("DELETE FROM sqlite_stat1")
            cursor.executemany("INSERT INTO sqlite_stat1 VALUES (%s, %s, %s)", list(wanted))
            cursor.execute("ANALYZE sqlite_master")


def _figures(cursor: Any, table: str) -> Iterator[tuple[str, str, str]]:
    """Yield each index's rows, and then how many share a value of its first column, its first two, and so on."""
    for index, partial in list(cursor.execute("SELECT name, partial FROM pragma_index_list(%s)", [table])):
        rows = [_FEW_ROWS if index in _SMALL else _TABLE_ROWS // 2 if partial else _TABLE_ROWS]
        for (column,) in list(cursor.execute("SELECT name FROM pragma_index_info(%s) ORDER BY seqno", [index])):
            handful = 2 if index in _SMALL else 5 if partial else 10
            rows.append(rows[-1] // _DISTINCT_VALUES[column] if column in _DISTINCT_VALUES else min(rows[-1], handful))
        # Newer versions would rather walk every row of a narrow index than the living ones of a wide one.
        yield table, index, " ".join(str(max(1, each)) for each in rows) + " sz=10" * partial
