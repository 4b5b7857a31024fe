"""The only SQL that differs between SQLite and PostgreSQL."""

import threading
import time
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, closing, contextmanager, nullcontext
from datetime import datetime
from typing import Any

import msgspec
from django.conf import settings
from django.core.files import locks
from django.db import connection, models, transaction
from django.db.models.expressions import RawSQL

_sqlite_writer = threading.Lock()


def bulk_write_lock() -> AbstractContextManager[Any]:
    """Make threads take turns at SQLite's one writer, since those that race for it hold it longer."""
    return _sqlite_writer if connection.vendor == "sqlite" else nullcontext()


@contextmanager
def bulk_loading() -> Iterator[None]:
    """Have SQLite keep the indexes in memory for a long run of inserts. PostgreSQL has its own cache.

    Nor does SQLite check the JSON that we have just encoded: to be able to undo a statement that fails such a check,
    it would first copy every page that the statement touches.
    """
    if connection.vendor != "sqlite":
        yield
        return
    with connection.cursor() as cursor:
        cursor.execute("PRAGMA cache_size=-14000")
        cursor.execute("PRAGMA ignore_check_constraints=ON")
        try:
            yield
        finally:
            cursor.execute("PRAGMA cache_size=-2000")
            cursor.execute("PRAGMA ignore_check_constraints=OFF")


def adapt_times(times: list[datetime | None]) -> list[Any]:
    """Convert UTC times into what `insert_rows` takes: on SQLite, the text that Django itself would store."""
    if connection.vendor != "sqlite":
        return times
    return msgspec.json.decode(msgspec.json.encode(times).replace(b"T", b" ").replace(b"Z", b""), type=list)


def adapt_time(when: datetime) -> Any:
    return adapt_times([when])[0]


def insert_rows(model: type[models.Model], columns: Sequence[str], rows: Sequence[Sequence[Any]]) -> None:
    """Insert plain tuples, about ten times faster than `bulk_create`."""
    if rows:
        insert_columns(model, dict(zip(columns, zip(*rows, strict=True), strict=True)), {})


def insert_columns(
    model: type[models.Model], columns: Mapping[str, Sequence[Any]], same: Mapping[str, Any], *, typed: bool = False
) -> None:
    """Insert rows that are given as columns of one length, with JSON as text. `same` holds what every row has.

    `typed` promises that each value has its field's own type, which spares PostgreSQL parsing it.
    """
    count = len(next(iter(columns.values())))
    if not count:
        return
    # Nulls are slow to send, and most columns that can hold one hold nothing else.
    used = {name: values for name, values in columns.items() if values[0] is not None or values.count(None) < count}
    used |= {name: [value] * count for name, value in same.items()}
    with connection.cursor() as cursor, connection.wrap_database_errors:
        if connection.vendor == "postgresql":
            _copy(cursor, model, used, typed)
        else:
            _insert_values(model, used, count)


def _into(model: type[models.Model], columns: Iterable[str]) -> str:
    return f"{model._meta.db_table} ({', '.join(map(connection.ops.quote_name, columns))})"


def _copy(cursor: Any, model: type[models.Model], columns: dict[str, Sequence[Any]], binary: bool) -> None:
    with cursor.copy(f"COPY {_into(model, columns)} FROM STDIN{' (FORMAT BINARY)' * binary}") as copy:
        if binary:
            types = {field.column: field.db_type(connection) for field in model._meta.fields}
            for name in columns:
                if types[name] == "jsonb":
                    # Binary jsonb is a version byte and then the text.
                    types[name], columns[name] = "text", [text and f"\1{text}" for text in columns[name]]
            copy.set_types([types[name] for name in columns])
        for row in zip(*columns.values(), strict=True):
            copy.write_row(row)


def _insert_values(model: type[models.Model], columns: Mapping[str, Sequence[Any]], count: int) -> None:
    """Insert many rows a statement: after each, a thread waits for the interpreter's lock, holding the database's."""
    width, start = len(columns), 0
    values: list[Any] = [None] * (count * width)
    for index, column in enumerate(columns.values()):
        values[index::width] = column
    # OR FAIL leaves undoing to the transaction, which spares each statement a journal of its own.
    head, row = f"INSERT OR FAIL INTO {_into(model, columns)} VALUES ", f"({','.join('?' * width)})"
    # Few sizes of statement, since each is kept compiled.
    for size in (250, 25, 5, 1):
        statement = head + ",".join([row] * size)
        while len(values) - start >= size * width:
            connection.connection.execute(statement, values[start : start + size * width])
            start += size * width


def unix_ms(column: str) -> RawSQL:
    """Select a time as whole milliseconds since 1970, which is far cheaper to read and count than a datetime."""
    sql = f'CAST((julianday("{column}") - 2440587.5) * 86400000 + 0.5 AS INTEGER)'
    if connection.vendor == "postgresql":
        sql = f"""(date_part('epoch', "{column}") * 1000)::bigint"""
    # A field of no kind, so that Django converts nothing.
    return RawSQL(sql, [], models.Field())


def among(column: str, values: Sequence[str]) -> RawSQL:
    """Filter as `column__in=values` does. The ORM takes longer to build a long list than the database to use it."""
    test = "IN (SELECT value FROM json_each(%s))"
    if connection.vendor == "postgresql":
        # Shown the whole list, the planner would sooner read all of a job whose size it does not know yet.
        test = "= ANY(ARRAY(SELECT jsonb_array_elements_text(%s::jsonb)))"
    return RawSQL(f'"{column}" {test}', [msgspec.json.encode(values).decode()], models.BooleanField())


class Bytewise(models.Func):
    """Text that sorts as it does in Python, whatever the database's locale."""

    template = "%(expressions)s"

    def as_postgresql(self, compiler: Any, connection: Any) -> Any:
        return self.as_sql(compiler, connection, template='%(expressions)s COLLATE "C"')


def position(text: str, part: str) -> str:
    """Write the SQL for where one text first is in another, from 1."""
    return f"{'INSTR' if connection.vendor == 'sqlite' else 'STRPOS'}({text}, {part})"


def is_read_only() -> RawSQL:
    """Ask whether the server refuses writes, in an expression that can ride along with another query."""
    test = "current_setting('transaction_read_only')::boolean" if connection.vendor == "postgresql" else "FALSE"
    return RawSQL(test, [], models.BooleanField())


@contextmanager
def serialized(name: str) -> Iterator[None]:
    """Open a transaction that takes turns with all others of this name. On SQLite, every transaction does."""
    with transaction.atomic():
        if connection.vendor == "postgresql":
            with connection.cursor() as cursor:
                cursor.execute("SELECT pg_advisory_xact_lock(hashtext(%s))", [f"batchdeck {name}"])
        yield


@contextmanager
def migration_lock() -> Iterator[None]:
    """Hold the lock that lets one process migrate at a time. It is let go if that process dies."""
    if connection.vendor == "sqlite":
        with (settings.DATA_DIR / "migration.lock").open("w") as file:
            locks.lock(file, locks.LOCK_EX)
            yield
        return
    import psycopg  # Slow to load, and of no use to SQLite.

    # Behind PgBouncer only a transaction stays in one session. Migrations commit, so the lock has its own connection.
    with connection.wrap_database_errors, closing(psycopg.connect(**connection.get_connection_params())) as holder:
        # Those who wait hold no session meanwhile, or they could leave none for the one who migrates.
        while holder.execute("SELECT pg_try_advisory_xact_lock(hashtext('batchdeck migration'))").fetchone() != (True,):
            holder.rollback()
            time.sleep(0.1)
        holder.execute("SET LOCAL idle_in_transaction_session_timeout = 0")
        yield


@contextmanager
def snapshot() -> Iterator[None]:
    """Read the database as it was at one moment, without holding up any writer.

    On PostgreSQL, `QuerySet.iterator()` keeps its memory bounded only here or in another transaction.
    """
    if connection.in_atomic_block:
        yield
    elif connection.vendor == "postgresql":
        with transaction.atomic(), connection.cursor() as cursor:
            cursor.execute("SET TRANSACTION ISOLATION LEVEL REPEATABLE READ")
            yield
    else:
        # Django's own transactions take SQLite's write lock.
        with connection.cursor() as cursor:
            cursor.execute("BEGIN DEFERRED")
            try:
                yield
            finally:
                cursor.execute("ROLLBACK")
