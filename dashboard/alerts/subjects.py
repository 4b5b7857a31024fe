"""Tells whether a selection covers what an incident is about."""

from collections import defaultdict
from collections.abc import Callable, Iterable
from functools import cached_property
from typing import Any
from urllib.parse import unquote

from dashboard.base.batches import batched
from dashboard.base.selection import Selection, metadata_in
from dashboard.mirror.models import Job, Pool, Schedule
from dashboard.mirror.ownership import pool_key_of
from dashboard.triage.models import Incident
from dashboard.workloads.models import Workload

# An account's id, a collection such as `pools`, and a key.
Place = tuple[int, str, str]

_KINDS: dict[str, Any] = {"jobs": Job, "jobschedules": Schedule, "workloads": Workload, "pools": Pool}
_COLUMNS = {
    Job: ("encrypted_properties", "pool_key"),
    Schedule: ("encrypted_properties", "properties"),
    Workload: ("jobs", "pools", "metadata"),
    Pool: ("encrypted_properties",),
}


class Subjects:
    """The pools, jobs, schedules and workloads of some incidents, loaded when first needed."""

    def __init__(self, incidents: Iterable[Incident]) -> None:
        self._incidents = incidents

    def of(self, incident: Incident) -> Any:
        """Return the row that its subject is or is part of, or None."""
        return self._rows.get(_place(incident))

    def in_workload(self, workload: Workload) -> Callable[[Incident], object]:
        """Build the test of whether an incident is about the workload or one of its jobs."""
        covers = workload.coverage()

        def test(incident: Incident) -> object:
            row = self.of(incident) if incident.account_id == workload.account_id else None
            return covers(row, self._pool_of(row)) if isinstance(row, Job) else row == workload

        return test

    def in_selection(self, selection: Selection) -> Callable[[Incident], object]:
        """Build the test of whether an incident is about a selected pool or job, or about what makes only such jobs."""
        covers = selection.coverage()

        def test(incident: Incident) -> object:
            row = self.of(incident)
            if isinstance(row, Pool):
                return selection.fit("pools", row.key) or selection.matches_metadata(row)
            if isinstance(row, Schedule):
                job = Job(
                    key=f"{row.key}:job-1", pool_key=pool_key_of(row), encrypted_properties=row.encrypted_properties
                )
                given = metadata_in(row.encrypted_properties, "jobSpecification")
                return selection.fit("jobs", row.key) or covers(job, self._pool_of(row)) or selection.has_any(given)
            if isinstance(row, Workload):
                return _contains(selection, row)
            return row and covers(row, self._pool_of(row))

        return test

    def _pool_of(self, row: Job | Schedule) -> Any:
        return self._rows.get((row.account_id, "pools", pool_key_of(row)))

    @cached_property
    def _rows(self) -> dict[Place, Any]:
        wanted: dict[str, set[tuple[int, str]]] = defaultdict(set)
        for account_pk, collection, key in map(_place, self._incidents):
            wanted[collection].add((account_pk, key))
        found = {}
        # Pools come last, since the others name theirs.
        for collection, kind in _KINDS.items():
            rows = kind.objects.filter(account__in={pk for pk, _ in wanted[collection]})
            rows = rows.only("account", "key", "team", *_COLUMNS[kind]).order_by("pk")
            for keys in batched(sorted({key for _, key in wanted[collection]}), 500):
                # The last to have taken an id stands for it.
                for row in rows.filter(key__in=keys):
                    found[row.account_id, collection, row.key] = row
                    if kind in (Job, Schedule):
                        wanted["pools"].add((row.account_id, pool_key_of(row)))
        return found


def _place(incident: Incident) -> Place:
    collection, _, rest = incident.subject.partition("/")
    return incident.account_id, collection, unquote(rest.partition("/")[0]).lower()


def _contains(selection: Selection, workload: Workload) -> bool:
    """Tell whether each of the workload's patterns lies within one of the selection's."""
    by_id = (selection.fit(field, pattern) for field in ("jobs", "pools") for pattern in getattr(workload, field))
    return all(by_id) and all(selection.has_any([pair]) for pair in workload.metadata.items())
