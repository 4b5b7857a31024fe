"""The changes to a pool's definition, as one person may see them."""

from collections.abc import Iterator
from datetime import datetime
from typing import Any, NamedTuple

from dashboard.access.models import Role
from dashboard.access.roles import Access, Share
from dashboard.actions.catalog import ACTIONS
from dashboard.actions.models import Operation, State
from dashboard.actions.serializers.pools import FORMULA
from dashboard.base.words import count, listed
from dashboard.batch.scrubbing import scrub
from dashboard.mirror.definition.fields import canonical
from dashboard.mirror.models import Pool, PoolChange
from dashboard.mirror.redact import scrub_formula

BATCHDECK, ELSEWHERE, UNKNOWN = ORIGINS = ("batchdeck", "elsewhere", "unknown")
MAX_NAMED = 3


class FieldChange(NamedTuple):
    """One field's values before and after. None is "not set"."""

    field: str
    old: Any
    new: Any

    @property
    def texts(self) -> list[str | None]:
        return [each if each is None or (each and isinstance(each, str)) else canonical(each) for each in self[1:]]


class DefinitionChange(NamedTuple):
    at: datetime
    origin: str
    # Those of the operations behind it that this person may see.
    operations: list[Operation]
    fields: list[FieldChange]
    left_out: int
    # Why its origin is not known.
    doubt: str

    @property
    def sentence(self) -> str:
        names = list(dict.fromkeys(each.field.partition(".")[0].partition("[")[0] for each in self.fields))
        if len(names) > MAX_NAMED:
            names[MAX_NAMED:] = [count(len(names) - MAX_NAMED, "more setting")]
        if self.origin == ELSEWHERE:
            return f"Change made elsewhere: {listed(names)}."
        who = listed(list(dict.fromkeys(f"{op.user_name} ({ACTIONS[op.action].title})" for op in self.operations)))
        if self.origin == BATCHDECK:
            return f"Change made through Batchdeck{who and f' by {who}'}: {listed(names)}."
        doubt = self.doubt or f"it matches a request from {who or 'Batchdeck'} that Azure has not confirmed"
        return f"Change to {listed(names)}. Who made it is not known: {doubt}."


def definition_changes(
    access: Access, pool: Pool, start: datetime, end: datetime, limit: int
) -> Iterator[DefinitionChange]:
    """Yield the newest changes in a range, newest first."""
    rows = list(pool.changes.filter(at__range=(start, end)).select_related("write").order_by("-at", "-pk")[:limit])
    behind = Operation.objects.filter(pk__in={pk for row in rows if row.write for pk in row.write.operation_ids})
    visible = {str(each.pk): each for each in behind.visible_to(access)}
    # After a lost reply, it is the operation that finds out whether its request arrived.
    unanswered = {pk for row in rows if row.write and not row.write.accepted_at for pk in row.write.operation_ids}
    arrived = behind.filter(pk__in=unanswered, state__in=(State.ACCEPTED, State.SUCCEEDED))
    landed = set(map(str, arrived.values_list("pk", flat=True)))
    for row in rows:
        ids = row.write.operation_ids if row.write and not row.write.refused else []
        origin = UNKNOWN if ids or row.doubt else ELSEWHERE
        if ids and row.write and (row.write.accepted_at or landed.intersection(ids)):
            origin = BATCHDECK
        fields = [_scrubbed(*entry) for entry in row.fields_for(operator=_operates(access, row, pool))]
        operations = [visible[pk] for pk in ids if pk in visible]
        yield DefinitionChange(row.at, origin, operations, fields, row.left_out, row.get_doubt_display())


def _operates(access: Access, row: PoolChange, pool: Pool) -> bool:
    """Tell whether they get an operator's view. What a pool held while it was another team's stays that team's."""
    teams = {pool.team_id, row.team_id or pool.team_id}
    if access.team_filter and teams != {access.team_filter.pk}:
        return False
    return all(access.has(Role.OPERATOR, Share(pool.account, team)) for team in teams)


def _scrubbed(path: str, *values: Any) -> FieldChange:
    """Scrub again: a change may be older than the knowledge of its kind of secret."""
    scrubber = scrub_formula if path == FORMULA else scrub
    return FieldChange(path, *(scrubber(value) if isinstance(value, str) else value for value in values))
