"""Finds a resource by Azure's id: in the mirror, or live."""

from typing import Any, TypeVar, cast
from urllib.parse import unquote

from django.core.cache import cache
from django.db.models import Prefetch
from django.http import Http404
from django.utils import timezone

from dashboard.access.models import Role
from dashboard.access.roles import Access
from dashboard.accounts.budget import Share
from dashboard.accounts.connect import connected
from dashboard.accounts.models import Account
from dashboard.batch import BatchClient
from dashboard.mirror.models import DescribedResource, Job, Node, Pool, Resource, ResourceQuerySet, Schedule, Task
from dashboard.mirror.parse import Object, columns
from dashboard.mirror.parse_tasks import task_columns
from dashboard.mirror.redact import redacted

Kind = TypeVar("Kind", bound=Resource)

# Each kind's path under the account. The names in braces are those of the URL parameters.
PATHS: dict[type[Resource], str] = {
    Pool: "pools/{pool}",
    Node: "pools/{pool}/nodes/{node}",
    Job: "jobs/{job}",
    Task: "jobs/{job}/tasks/{task}",
    Schedule: "jobschedules/{schedule}",
}
PARENTS: dict[type[Resource], type[Pool] | type[Job]] = {Node: Pool, Task: Job}
DEFINITION_SECONDS = 15


def route(kind: type[Resource]) -> str:
    """Return the kind's path as a Django route."""
    return PATHS[kind].replace("{", "<str:").replace("}", ">")


def children(parent: Account | Resource, kind: type[Kind]) -> ResourceQuerySet[Kind]:
    """Return a parent's rows of this kind, through its own manager, so that each knows its parent without a query."""
    rows: Any
    if kind is Node and isinstance(parent, Account):
        pools = Prefetch("pool", parent.pools.defer("properties", "encrypted_properties"))
        rows = Node.objects.filter(pool__account=parent).prefetch_related(pools)
    else:
        rows = getattr(parent, f"{kind.noun}s").all()
    return cast("ResourceQuerySet[Kind]", rows)


def find_visible(
    access: Access,
    kind: type[Kind],
    ids: dict[str, str],
    role: Role = Role.VIEWER,
    *,
    deleted: bool = False,
    pk: int | None = None,
) -> Kind:
    """Find the resource that an address names, among those that this person may see. They need `role` on it."""
    found = find(access.account(ids["account"], role), kind, ids, deleted=deleted, pk=pk, access=access)
    access.require(role, found)
    return found


def find(
    account: Account,
    kind: type[Kind],
    ids: dict[str, str],
    *,
    deleted: bool = False,
    pk: int | None = None,
    access: Access | None = None,
) -> Kind:
    """Find the living resource with these ids or, with `deleted`, else the last that had them.

    `pk` picks an earlier one. A request goes through `find_visible`.
    """
    name = ids[kind.noun]
    candidates: list[Any]
    if pk is not None:
        candidates = [kind._default_manager.filter(pk=pk, **{kind.account_lookup: account})]
    else:
        parent = find(account, PARENTS[kind], ids, deleted=deleted, access=access) if kind in PARENTS else account
        rows = children(parent, kind)
        # The living one is looked for alone, since thousands may have had its id before.
        candidates = [rows.living(), *([rows.order_by("-creation_time")] if deleted else [])]
    for rows in () if "\0" in name else candidates:
        for found in (rows.visible_to(access) if access else rows).filter(key=name.lower())[:1]:
            return cast(Kind, found)
    raise Http404(f"There is no {kind.noun} {name} in {account.name}.")


def ids_in(subject: str) -> tuple[type[Resource], dict[str, str]]:
    """Return the kind and ids in a subject such as `pools/p1/nodes/n1`."""
    parts = subject.split("/")
    for kind, path in PATHS.items():
        if path.split("/")[::2] == parts[::2] and len(parts) % 2 == 0:
            return kind, {
                name.strip("{}"): unquote(part) for name, part in zip(path.split("/")[1::2], parts[1::2], strict=True)
            }
    raise Http404(f"{subject} is not the path of a pool, node, job, task or schedule.")


def name_and_parent(subject: str) -> tuple[str, str]:
    """Return the id in a subject and, for a task or a node, what it is in: `("t1", "job j1")`."""
    parts = [unquote(part) for part in subject.split("/")]
    return parts[-1], f"{parts[0].removesuffix('s')} {parts[1]}" if len(parts) > 2 else ""


def read_live(client: BatchClient, resource: Kind) -> tuple[Kind, Object]:
    """Read the resource from Azure. Return it as a row that is not to be saved, and as sent, secrets and all."""
    description = client.get(f"/{resource.subject}")
    kind = type(resource)
    values = columns(kind, description) if issubclass(kind, DescribedResource) else task_columns(description)
    kept = {field.name: getattr(resource, field.name) for field in kind._meta.fields}
    return kind(**kept | values | {"changed_at": timezone.now(), "gone_at": None}), description


def task_definition(task: Task) -> Object:
    """Read a task's definition, which is never stored, as an operator may see it. Its readers share one call."""

    def read() -> Object:
        with connected(task.account, Share.PAGES) as client:
            return redacted(client.get(f"/{task.subject}", expand="stats"), operator=True)

    definition: Object = cache.get_or_set(f"definition-{task.pk}-{task.digest}", read, DEFINITION_SECONDS)  # type: ignore[assignment]
    return definition
