"""Keeps each pool's counts of queued and running tasks."""

from django.db import transaction
from django.db.models import Sum

from dashboard.mirror.models import FINISHED_JOB_STATES, OPEN_JOB, Job, Pool


@transaction.atomic
def tally_queues(account_id: int, pool_key: str | None = None) -> None:
    """Sum the jobs' queued and running tasks onto their pools."""
    pools = Pool.objects.living().filter(account=account_id)
    jobs = Job.objects.filter(OPEN_JOB, account=account_id)
    if pool_key is not None:
        pools, jobs = pools.filter(key=pool_key), jobs.filter(pool_key=pool_key)
    # Locked first, so that of two tallies the later sum is the one that stays.
    stored = list(pools.select_for_update(no_key=True).order_by("pk").defer("properties", "encrypted_properties"))
    waiting = jobs.exclude(state__in=FINISHED_JOB_STATES)
    queued = dict(waiting.values_list("pool_key").annotate(Sum("active_tasks")).order_by())
    running = dict(jobs.values_list("pool_key").annotate(Sum("running_tasks")).order_by())
    for pool in stored:
        # Jobs are read at different moments, so two of them can each show a task in the same slot.
        counts = queued.get(pool.key, 0), pool.within_slots(running.get(pool.key, 0))
        if counts != (pool.queued_tasks, pool.running_tasks):
            Pool.objects.filter(pk=pool.pk).update(queued_tasks=counts[0], running_tasks=counts[1])
