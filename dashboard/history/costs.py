"""The length and estimated cost of each pool or job in a list."""

from collections.abc import Sequence
from typing import Any

from django.utils import timezone

from dashboard.access.roles import Access
from dashboard.history.periods import BEGINNING, Grain
from dashboard.history.scope import Scope, scope_in
from dashboard.history.usage import UsageReport
from dashboard.mirror.models import Job, Pool


def add_usage(access: Access, rows: Sequence[Pool | Job]) -> None:
    """Give each its `usage`, or None if it was not observed: a job's over its life, and a pool's over 7 days."""
    if not rows:
        return
    life = Scope(access, access.accounts, BEGINNING, timezone.now().date(), Grain.MONTH)
    kind = type(rows[0])
    report = UsageReport(life if kind is Job else scope_in({"range": "7d"}, access))
    found = {usage.pk: usage for usage in report.usages(kind, [row.pk for row in rows])}
    for row in rows:
        row.usage = found.get(row.pk)


def length_and_cost(row: Pool | Job) -> dict[str, Any]:
    """Return the fields that the API and exports add to a row that has been through `add_usage`."""
    usage = row.usage
    cost = usage and usage.cost()
    cost = None if cost is None else round(cost, 4)
    own = (
        {"run_seconds": row.run_seconds, "estimated_cost": cost}
        if isinstance(row, Job)
        else {"age_seconds": row.age_seconds, "estimated_cost_7d": cost}
    )
    return own | {"currency": usage and usage.currency, "observed": round(usage.observed, 4) if usage else 0}
