"""Resources as the API and exports give them: Azure's fields in snake_case, with enum values in lower case."""

import re
from datetime import datetime
from functools import lru_cache
from typing import Any

from dashboard.access.models import Role
from dashboard.access.roles import Access
from dashboard.mirror.activity import activity_of
from dashboard.mirror.models import DescribedResource, Job, Node, OwnedResource, Pool, Resource, Schedule, Task
from dashboard.mirror.models.sources import snake_case, sources

_FIRST = ("id", "state", "state_transition_time", "display_name", "creation_time")


def _fields(kind: type[Resource], *more: str, **renamed: str) -> dict[str, str]:
    """Map public names to attributes: the fields that the model declares, then these that sync or the model adds."""
    declared = {
        source.alias or snake_case(source.path.rpartition(".")[2]) or field.name: field.name
        for field, source in sources(kind).items()
        if source.public
    }
    first = {name: declared[name] for name in _FIRST if name in declared}
    return first | declared | {name: name for name in more} | renamed | {"deleted_at": "deleted_at"}


# These are always present in the API, where whatever else Azure sent is added to them. They are an export's columns.
FIELDS: dict[type[Resource], dict[str, str]] = {
    Pool: _fields(Pool, "usable_nodes", "broken_nodes", "node_counts", "queued_tasks", "running_tasks"),
    Node: _fields(Node, pool_id="pool_name"),
    Job: _fields(
        Job,
        *("total_tasks", "active_tasks", "queued_tasks", "running_tasks", "succeeded_tasks", "failed_tasks"),
        pool_id="pool_name",
    )
    | {"running_tasks": "tasks_running_now", "tasks_read": "tasks_read"}
    | {name: name for name in ("unknown_tasks", "inferred_tasks", "deleted_tasks", "cancelled_tasks")},
    Task: _fields(Task),
    Schedule: _fields(Schedule),
}

_ENUM = re.compile(
    r"(state|category|result|policy|mode|caching|scope|protocol|placement|provision|Level|Option|Action|Condition"
    r"|State|Mode|Scope|FillType|securityType|storageAccountType|onAllTasksComplete|onTaskFailure|storeLocation"
    r"|visibility|targets|access)$"
)


def properties_seen_by(access: Access, row: DescribedResource) -> dict[str, Any]:
    """Return as much of the description as this person may see. A node's names the jobs that ran on it."""
    shown = row.properties_for(operator=access.has(Role.OPERATOR, row))
    if isinstance(row, Node) and row.account.pk in access.partly_seen:
        return {name: value for name, value in shown.items() if name != "recentTasks"}
    return shown


def item(row: Resource, synced_at: datetime | None, access: Access) -> dict[str, Any]:
    """Return the resource as the API gives it."""
    shown: dict[str, Any] = {"id": row.name}
    if isinstance(row, DescribedResource):
        shown |= snake_cased(properties_seen_by(access, row), "")
        shown |= shown.pop("execution_info", {})
    for name, attribute in FIELDS[type(row)].items():
        value = getattr(row, attribute)
        shown[name] = snake_cased(value, name) if isinstance(value, dict | list) else None if value == "" else value
    if isinstance(row, Pool | Job):
        shown["activity"] = activity_of(row)
    shown |= owner(row, access)
    shown["synced_at"] = max(row.changed_at, synced_at or row.changed_at)
    return shown


def owner(row: Resource, access: Access) -> dict[str, str | None]:
    """Return the `team` field of a pool, job or schedule."""
    return {"team": access.team_name(row.team_id)} if isinstance(row, OwnedResource) else {}


def csv_row(row: Resource) -> dict[str, Any]:
    """Return the resource's line in an export."""
    return {name: getattr(row, attribute) for name, attribute in FIELDS[type(row)].items()}


@lru_cache(maxsize=4096)
def is_enum(name: str) -> bool:
    return bool(_ENUM.search(name))


def snake_cased(value: Any, name: str = "") -> Any:
    """Convert Azure's JSON: names to snake_case, and enum values to lower case."""
    if isinstance(value, dict) and name != "resourceTags":
        return {snake_case(key): snake_cased(inner, key) for key, inner in value.items()}
    if isinstance(value, list):
        return [snake_cased(inner, name) for inner in value]
    return value.lower() if isinstance(value, str) and is_enum(name) else value
