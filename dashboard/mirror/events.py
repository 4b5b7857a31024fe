"""Turns the changes that are worth remembering into events."""

from collections.abc import Iterator
from datetime import datetime
from typing import Any

from dashboard.mirror.definition.fields import could_be
from dashboard.mirror.models import USABLE_NODE_STATES, DescribedResource, Event, Job, Node, Pool
from dashboard.mirror.redact import clean_text, scrub_formula


def tracked(row: DescribedResource) -> dict[str, Any]:
    """Return the values whose changes become events, by the name that the event gets."""
    values: dict[str, Any] = {"state": row.state}
    if isinstance(row, Pool):
        values |= {
            "allocation_state": row.allocation_state,
            "target": {"dedicated": row.target_dedicated_nodes, "spot": row.target_low_priority_nodes},
            "resize_errors": row.resize_errors,
            "formula": row.properties.get("autoScaleFormula") if row.enable_auto_scale else None,
            "formula_error": (row.auto_scale_error or {}).get("code"),
        }
    elif isinstance(row, Node):
        values |= {"scheduling_state": row.scheduling_state, "errors": [error.get("code") for error in row.errors]}
    elif isinstance(row, Job):
        values |= {"priority": row.priority, "pool": row.pool_name}
    return values


def changes(row: DescribedResource, before: dict[str, Any], last_written: datetime) -> Iterator[Event]:
    """Yield an event for each tracked value that differs from `before`."""
    for name, value in tracked(row).items():
        if value == before[name] or (value in USABLE_NODE_STATES and before[name] in USABLE_NODE_STATES):
            continue
        if name == "formula" and _is_only_redacted_otherwise(before[name], value):
            continue
        # Azure's own time for the change, where it has one that is not left over from an earlier change.
        at = getattr(row, f"{name}_transition_time", None)
        yield event(row, name, at if at and last_written < at < row.changed_at else row.changed_at, before[name], value)


def _is_only_redacted_otherwise(stored: str | None, formula: str | None) -> bool:
    """Tell whether this is the stored formula, of which an earlier release hid more or less."""
    return bool(stored and formula and could_be(clean_text(stored, scrub_formula), formula))


def event(row: DescribedResource, change: str, at: datetime, before: Any = None, after: Any = None) -> Event:
    return Event(
        account_id=row.account.pk,
        at=at,
        noun=row.noun,
        subject=row.subject,
        resource_pk=row.pk,
        pool=row if isinstance(row, Pool) else getattr(row, "pool", None),
        change=change,
        before=before,
        after=after,
    )
