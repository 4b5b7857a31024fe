"""The node time of a run's steps, and what it costs. Prices are applied when it is read, so a new one counts."""

from collections.abc import Mapping, Sequence

from django.db.models import Sum

from dashboard.accounts.models import Account
from dashboard.base.batches import batched
from dashboard.history.models import JobSample
from dashboard.history.owners import OWNERS_AT_ONCE, load_owners
from dashboard.history.periods import Grain, minute_of
from dashboard.history.prices.table import Machine, PriceTable, region_of
from dashboard.history.series import life_of
from dashboard.mirror.models import Job
from dashboard.workloads.models import Run, Step


def note_node_time(account: Account, steps: Sequence[Step], slot_seconds: Mapping[int, float]) -> None:
    """Give each step its job's share of its pool, as history has it.

    Where that was not all observed, or the step is a part of a job, go by its tasks' `slot_seconds`, by `id(step)`.
    """
    for batch in batched(steps, OWNERS_AT_ONCE):
        pks = list({step.job_id for step in batch})
        machines = load_owners(Job.objects.all(), [account], pks)
        samples = JobSample.objects.filter(job__in=pks, grain=Grain.MONTH).values_list("job").order_by()
        sums = map(Sum, ("minutes", "uncosted_minutes", "busy_dedicated", "busy_spot"))
        observed = {pk: rest for pk, *rest in samples.annotate(*sums)}
        used = account.pools.filter(key__in={step.pool_key for step in batch}).order_by("creation_time")
        pools = {pool.key: pool for pool in used.defer("properties", "encrypted_properties")}
        for step in batch:
            (job, machine), pool = machines[step.job_id], pools.get(step.pool_key)
            minutes, uncosted, dedicated, spot = observed.get(step.job_id, (0, 0, 0, 0))
            if step.since or uncosted or not dedicated + spot or minutes < len(life_of(job)):
                if pool is None or id(step) not in slot_seconds:
                    step.node_time = None if step.done_tasks or step.inferred_tasks is None else []
                    continue
                node_minutes = slot_seconds[id(step)] / 60 / max(1, pool.task_slots_per_node)
                spot = node_minutes * pool.target_low_priority_nodes / max(1, pool.target_nodes)
                dedicated = node_minutes - spot
            step.node_time = [[machine.vm_size, machine.system, round(dedicated, 2), round(spot, 2)]]


def cost_of(run: Run, prices: PriceTable) -> float | None:
    """Estimate what the run has cost. Return None if some of its node time, or a price, is not known."""
    if run.node_time is None:
        return None
    total = 0.0
    for size, system, *minutes in run.node_time:
        rates = prices.tariff_of(Machine(size, region_of(run.account), system)).at(minute_of(run.at))
        for used, hourly in zip(minutes, rates, strict=True):
            if used and hourly is None:
                return None
            total += used * (hourly or 0) / 60
    return total
