"""Loads pools and jobs by primary key, with what their time is priced by."""

from collections import defaultdict
from collections.abc import Sequence
from typing import Any

from django.db.models import Exists, OuterRef, Q, QuerySet, Subquery, Value
from django.db.models.functions import Coalesce
from django.utils import timezone

from dashboard.access.roles import Access
from dashboard.accounts.models import Account
from dashboard.base.batches import batched
from dashboard.history.models import ChargeTotal, MachineKind, Payer, PoolTotal
from dashboard.history.prices.table import Machine, rolled_up_machines, with_machines
from dashboard.mirror.models import Job, Pool

Kind = type[Pool] | type[Job]

OWNERS_AT_ONCE = 1000
NO_MACHINE = Machine("", "", "")
_JOB_COLUMNS = ("account", "name", "key", "state", "pool_name", "pool_key", "creation_time", "end_time", "gone_at")


def load_owners(rows: QuerySet[Any], accounts: Sequence[Account], pks: Sequence[int]) -> dict[int, tuple[Any, Machine]]:
    """Load a batch of these accounts' `rows`. A job takes the machine of the last pool with that id as it ran."""
    if rows.model is Pool:
        return {pool.pk: (pool, machine) for pool, machine in with_machines(accounts, rows.filter(pk__in=pks))}
    namesakes = Pool.objects.filter(account=OuterRef("account"), key=OuterRef("pool_key")).values("pk")
    last = namesakes.filter(creation_time__lte=OuterRef("end")).order_by("-creation_time")
    jobs = list(
        rows.filter(pk__in=pks)
        .only(*_JOB_COLUMNS)
        .alias(end=Coalesce("end_time", "gone_at", Value(timezone.now())))
        .annotate(pool_pk=Coalesce(Subquery(last[:1]), Subquery(namesakes.filter(creation_time=None)[:1])))
    )
    pools = load_owners(Pool.objects.all(), accounts, list({job.pool_pk for job in jobs if job.pool_pk}))
    by_pk = {account.pk: account for account in accounts}
    for job in jobs:
        job.account = by_pk[job.account_id]
    return {job.pk: (job, pools[job.pool_pk][1] if job.pool_pk in pools else NO_MACHINE) for job in jobs}


class MachinesInUse:
    """The kinds of machine that need a price: those of the pools there are, and of those there have been."""

    def __init__(self, access: Access) -> None:
        self._pools = Pool.objects.visible_to(access)
        self._names: dict[Machine, list[str]] = defaultdict(list)
        pks = list(self._pools.filter(rolled_up_at=None).values_list("pk", flat=True))
        for batch in batched(pks, OWNERS_AT_ONCE):
            for pool, machine in with_machines(access.accounts, self._pools.filter(pk__in=batch)):
                self._names[machine].append(pool.name)
        kinds, self._is_partial = MachineKind.objects.visible_to(access), bool(access.partly_seen)
        if self._is_partial:
            own = ChargeTotal.objects.filter(
                machine=OuterRef("pk"), payer__in=Payer.objects.filter(team__in=access.teams).values("pk")
            )
            kinds = kinds.filter(~Q(account__in=access.partly_seen) | Q(Exists(own)))
        self._rolled_up = rolled_up_machines(access.accounts, kinds)
        self.machines = sorted(each for each in {*self._names, *self._rolled_up.values()} if each.vm_size)

    def pools_of(self, machine: Machine, limit: int) -> tuple[list[str], int]:
        """Name some of its pools, those that exist first, and count the others."""
        totals = PoolTotal.objects.filter(machine__in=[pk for pk, each in self._rolled_up.items() if each == machine])
        if self._is_partial:
            totals = totals.filter(Exists(self._pools.filter(pk=OuterRef("owner"))))
        names = sorted(self._names[machine], key=str.lower)[:limit]
        names += self._pools.filter(pk__in=totals.values("owner")[: limit - len(names)]).values_list("name", flat=True)
        return names, len(self._names[machine]) + totals.count() - len(names)
