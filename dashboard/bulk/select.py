"""Chooses the targets of a bulk action, and freezes them: what runs is what was previewed."""

import base64
import uuid
from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any
from urllib.parse import unquote

from django.core import signing
from django.db.models import QuerySet
from django.http import Http404
from pyroaring import BitMap64

from dashboard.access.roles import Access
from dashboard.accounts.models import Account
from dashboard.actions.action import Action
from dashboard.actions.catalog import ACTIONS
from dashboard.actions.submit import Blocked, blocked
from dashboard.base.batches import batched
from dashboard.base.paging import BadQuery
from dashboard.mirror.filters import FILTERSETS
from dashboard.mirror.lookup import PARENTS, children, find, ids_in
from dashboard.mirror.models import Node, Resource, Task

MAX_TARGETS = 100_000
# From this many on, the count has to be typed.
MANY = 20
PREVIEW_SECONDS = 1800
_ROWS_AT_ONCE = 2000
_SAMPLE_SIZE = 5

# A bulk action stores its parameters as they are, so none of these may take a secret.
IN_BULK = (
    *("pool.stopresize", "pool.delete"),
    *("node.reboot", "node.reimage", "node.drain", "node.undrain", "node.replace", "node.remove"),
    *("node.start", "node.deallocate"),
    *("job.terminate", "job.retire", "job.disable", "job.enable", "job.delete"),
    *("task.rerun", "task.terminate", "task.delete"),
    *("schedule.enable", "schedule.disable", "schedule.terminate", "schedule.delete"),
)


@dataclass(frozen=True)
class Selection:
    # The bulk action that it starts takes this id, so starting it twice acts once.
    id: uuid.UUID
    action: Action[Any]
    description: str
    pks: BitMap64

    @property
    def needs_typing(self) -> bool:
        return len(self.pks) >= MANY or self.action.name.endswith(".delete")

    def signed(self, account: Account) -> str:
        fields = [str(self.id), self.action.name, self.description, base64.b64encode(self.pks.serialize()).decode()]
        return signing.dumps(fields, salt=f"bulk {account.pk}", compress=True)

    @classmethod
    def from_signed(cls, account: Account, text: str) -> "Selection":
        try:
            pk, name, description, pks = signing.loads(text, salt=f"bulk {account.pk}", max_age=PREVIEW_SECONDS)
        except signing.BadSignature as error:
            raise Blocked("This preview is more than 30 minutes old, or is not ours. Preview again.") from error
        return cls(uuid.UUID(pk), ACTIONS[name], description, BitMap64.deserialize(base64.b64decode(pks)))


@dataclass
class Preview:
    selection: Selection
    # The first few targets.
    sample: list[Resource] = field(default_factory=list)
    running_tasks: int = 0
    # How many matches were left out, by what forbids the action on them.
    obstacles: Counter[str] = field(default_factory=Counter)

    @classmethod
    def of(cls, selection: Selection) -> "Preview":
        """Describe a selection that is already frozen."""
        found = cls(selection)
        for row in rows_of(selection.action.target, selection.pks):
            found.add(row)
        return found

    @property
    def count(self) -> int:
        return len(self.selection.pks)

    @property
    def sample_subjects(self) -> list[str]:
        return [row.subject for row in self.sample]

    @property
    def left_out(self) -> int:
        return self.obstacles.total()

    @property
    def main_obstacles(self) -> list[tuple[str, int]]:
        return self.obstacles.most_common(_SAMPLE_SIZE)

    def add(self, row: Any) -> None:
        if len(self.sample) < _SAMPLE_SIZE:
            self.sample.append(row)
        if isinstance(row, Task):
            self.running_tasks += row.state == "running"
        else:
            self.running_tasks += row.running_tasks_count if isinstance(row, Node) else getattr(row, "running_tasks", 0)


def bulk_actions(kind: type[Resource]) -> list[Action[Any]]:
    return [ACTIONS[name] for name in IN_BULK if ACTIONS[name].target is kind]


def bulk_action(name: str) -> Action[Any]:
    if name not in IN_BULK:
        raise Http404(f"{name} is not an action that can be done in bulk.")
    return ACTIONS[name]


def matching(
    access: Access, account: Account, action: Action[Any], within: str, filters: Mapping[str, Any]
) -> QuerySet[Any]:
    """Return the rows that a list shows to `access`. `within` is the subject of its pool or job, if it has one."""
    kind = action.target
    parent = find(account, *ids_in(within), access=access) if within else account
    if type(parent) is not PARENTS.get(kind, Account) and not (kind is Node and parent is account):
        expected = f"a {PARENTS[kind].noun}, such as {PARENTS[kind].noun}s/x" if kind in PARENTS else "left empty"
        raise BadQuery(f"within: for {action.name} this must be {expected}.")
    theirs = children(parent, kind).visible_to(access.with_role(action.role))
    matches: QuerySet[Any] = FILTERSETS[kind](filters, theirs).matches()
    return matches


def preview(action: Action[Any], targets: QuerySet[Any], description: str) -> Preview:
    """Freeze those of the targets whose state allows the action."""
    matches = BitMap64(targets.order_by().values_list("pk", flat=True)[: MAX_TARGETS + 1])
    if len(matches) > MAX_TARGETS:
        raise BadQuery(f"That matches more than {MAX_TARGETS:,}, the most for one bulk action. Narrow the filter.")
    found = Preview(Selection(uuid.uuid4(), action, description, BitMap64()))
    for row in rows_of(action.target, matches):
        if obstacle := blocked(action, row):
            found.obstacles[obstacle] += 1
        else:
            found.selection.pks.add(row.pk)
            found.add(row)
    found.selection.pks.run_optimize()
    return found


def rows_of(kind: type[Resource], pks: BitMap64) -> Iterator[Any]:
    """Yield the mirror's rows with these keys. Those of one pool or job share one copy of it."""
    rows, parents = kind._default_manager.order_by("pk"), dict[int, Any]()
    parent = PARENTS.get(kind)
    # Other columns load when they are asked for. Reading them all would take a long list several times as long.
    rows = rows.only("job", "name", "state", "result", "gone_at") if kind is Task else rows.defer("properties")
    for batch in batched(list(pks), _ROWS_AT_ONCE):
        page = list(rows.filter(pk__in=batch))
        if parent:
            keys = [getattr(row, f"{parent.noun}_id") for row in page]
            parents |= parent._default_manager.in_bulk(set(keys) - parents.keys())
            for row, key in zip(page, keys, strict=True):
                setattr(row, parent.noun, parents[key])
        yield from page


def describe_filters(within: str, filters: Mapping[str, Any]) -> str:
    terms = [f"{name.replace('_', ' ')} {value:.60}" for name, value in filters.items() if value]
    parent = [f"in {unquote(within).replace('s/', ' ', 1)}"] if within else []
    return ", ".join([*parent, *terms]) or "all in the account"
