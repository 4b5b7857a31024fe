"""Looks up, in SQL, the team that owns what an incident or a piece of error output is about.

It is written out, because the ORM takes longer to build these subqueries than to serve the rest of a page.
"""

from typing import Any

from django.db.models import BigIntegerField, F, Func

from dashboard.access.models import Team
from dashboard.base.sql import position
from dashboard.mirror.models import Job, Pool, Schedule
from dashboard.workloads.models import Workload

PREPARATION = "Preparation task"


class _Lookup(Func):
    """A CASE that gives an id. Its WHEN clauses name the columns of a row in braces."""

    def __init__(self, whens: str, *columns: str) -> None:
        self.whens, self.columns = whens, ("account", "subject", *columns)
        super().__init__(*map(F, self.columns), output_field=BigIntegerField())

    def as_sql(self, compiler: Any, connection: Any, *args: Any, **options: Any) -> Any:
        names = [compiler.compile(column)[0] for column in self.get_source_expressions()]
        return f"(CASE {self.whens.format_map(dict(zip(self.columns, names, strict=True)))} END)", []


def owner_at(until: str) -> Func:
    """Find the team of the subject's pool, job, schedule or workload, of the one that had its id at that time."""
    return _Lookup(_owners(until), until)


def incident_owner() -> Func:
    return _Lookup(f"{_team()} {_owners('resolved_at')}", "opened_at", "resolved_at")


def incident_team() -> Func:
    """Find the team that an incident is about, as one about its budget is."""
    return _Lookup(_team(), "opened_at")


def incident_pool() -> Func:
    """Find the pool that an incident is about, or about whose node it is."""
    pool = _holder("id", Pool, _first_id(Pool.collection), "resolved_at")
    return _Lookup(_when(Pool.collection, pool), "resolved_at")


def evidence_owner() -> Func:
    # A preparation task is filed under its node, but is its job's.
    job = _holder("team_id", Job, f"LOWER(SUBSTR({{source}}, {len(f'{PREPARATION} of ') + 1}))", "failed_at")
    prepared = f"WHEN {_starts('source', PREPARATION)} THEN ({job})"
    return _Lookup(f"{prepared} {_owners('failed_at')}", "source", "failed_at")


def _team() -> str:
    team = f"""
        SELECT id FROM {Team._meta.db_table} team
        WHERE team.key = {_first_id("teams")} AND team.created_at <= {{opened_at}}"""
    return _when("teams", team)


def _owners(until: str) -> str:
    kinds: tuple[Any, ...] = (Pool, Job, Schedule)
    found = {kind.collection: _holder("team_id", kind, _first_id(kind.collection), until) for kind in kinds}
    found["workloads"] = _named("team_id", Workload, _first_id("workloads"))
    return " ".join(_when(collection, select) for collection, select in found.items())


def _holder(column: str, kind: Any, key: str, until: str) -> str:
    """Select from the last to have taken the id by the row's `until`, or by now where that is null."""
    born = "named.creation_time"
    was_there = f"{born} IS NULL OR {born} <= COALESCE({{{until}}}, {born})"
    return f"{_named(column, kind, key)} AND ({was_there}) ORDER BY {born} DESC LIMIT 1"


def _named(column: str, kind: Any, key: str) -> str:
    table = kind._meta.db_table
    return f"SELECT {column} FROM {table} named WHERE named.account_id = {{account}} AND named.key = {key}"


def _first_id(collection: str) -> str:
    rest = f"SUBSTR({{subject}}, {len(collection) + 2})"
    end = position(f"{rest} || '/'", "'/'")
    return f"LOWER(SUBSTR({rest}, 1, {end} - 1))"


def _when(collection: str, select: str) -> str:
    return f"WHEN {_starts('subject', f'{collection}/')} THEN ({select})"


def _starts(column: str, prefix: str) -> str:
    return f"SUBSTR({{{column}}}, 1, {len(prefix)}) = '{prefix}'"
