"""The virtual machine extensions on a node."""

from collections.abc import Callable, Iterable

from dashboard import batch
from dashboard.access.models import Role
from dashboard.access.roles import Access
from dashboard.live.lists import LiveItem, LiveList, natural_key, read_redacted
from dashboard.mirror.models import Node
from dashboard.mirror.parse import Object


def read_extension(node: Node, name: str, access: Access) -> LiveItem:
    if name in (".", ".."):
        raise batch.NotFound(f"There is no extension {name}.")
    path = f"/{node.subject}{batch.path('extensions', name)}"
    return _read(node, path, lambda client: [client.get(path)], access)[0]


def _rows(node: Node, access: Access) -> list[LiveItem]:
    path = f"/{node.subject}/extensions"
    rows = _read(node, path, lambda client: client.items(path), access)
    return sorted(rows, key=lambda row: (row["state"] != "failed", natural_key(row["id"])))


def _read(
    node: Node, path: str, read: Callable[[batch.BatchClient], Iterable[Object]], access: Access
) -> list[LiveItem]:
    rows = read_redacted(node, path, lambda client: map(_item, read(client)), access)
    # A script extension reports its script's output as a status, and output is for operators.
    return rows if access.has(Role.OPERATOR, node) else [LiveItem(row, statuses=None) for row in rows]


def _item(item: Object) -> Object:
    declared, view = item.get("vmExtension", {}), item.get("instanceView", {})
    statuses = [*view.get("statuses", ()), *view.get("subStatuses", ())]
    name = declared.get("name") or view.get("name", "")
    return {**declared, "id": name, "state": item.get("provisioningState", ""), "statuses": statuses}


EXTENSIONS = LiveList(
    noun="extension",
    owner=Node,
    path="extensions",
    read=_rows,
    fields={"id": str, "state": str, "publisher": str, "type": str, "type_handler_version": str, "statuses": list},
    searched=("id", "publisher", "type"),
    filters=("state",),
)
