"""Keeps a job's tally in step with its task rows, in the transaction that writes them."""

from collections import Counter
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from django.db.models import F
from django.utils import timezone

from dashboard.mirror.models import Job, Poll, Pool, UnseenEnds
from dashboard.mirror.tally.counts import counter_of, lock_queue, take_steps


@dataclass
class RowCounter:
    job: Job
    poll: Poll

    @cached_property
    def pool(self) -> Pool | None:
        pools = Pool.objects.living().filter(account=self.job.account_id, key=self.job.pool_key)
        return pools.defer("properties", "encrypted_properties").first()

    def count(self, steps: Counter[str], **also: Any) -> None:
        """Take these steps, keeping the queued at or above none, and the running within the pool's slots."""
        job = self.job
        if job.deleted_tasks:
            lock_queue(job)
            # Rows that were taken to be gone have turned out to be alive, so other tasks ran in their place.
            if (short := -(job.active_tasks + steps["active_tasks"])) > 0:
                steps.update(active_tasks=short, outdated_active_tasks=-short, total_tasks=short)
        if steps["running_tasks"]:
            rows = job.running_tasks + job.outdated_running_tasks + steps["running_tasks"]
            more = self._beyond_slots(rows) - job.outdated_running_tasks
            steps.update(running_tasks=-more, outdated_running_tasks=more, unknown_tasks=more)
        take_steps(job, steps, **also)

    def count_deleted(self, deleted: Counter[tuple[str, str, str | None]]) -> None:
        """Count the rows that were found deleted, given by state, result and node."""
        job, now = self.job, timezone.now()
        lock_queue(job)
        steps: Counter[str] = Counter()
        vanished: Counter[str | None] = Counter()
        for (state, result, node), tasks in deleted.items():
            if state == "completed":
                steps[f"deleted_{counter_of(state, result)}"] += tasks
            else:
                steps[counter_of(state, result)] -= tasks
                vanished[None if state == "active" else node] += tasks
        # The nodes have already told how these ended.
        known = min(job.outdated_active_tasks, -steps["active_tasks"])
        steps.update(active_tasks=known, outdated_active_tasks=-known)
        vanished[None] -= known
        if self.pool is None and not job.completed_tasks:
            cancelled = vanished.pop(None)
            steps.update(cancelled_tasks=cancelled, total_tasks=-cancelled)
        steps["unknown_tasks"] += vanished.total()
        same = {"job": job, "pool_name": job.pool_name, "after": self.poll.synced_at or now, "before": now}
        UnseenEnds.objects.bulk_create(
            UnseenEnds(**same, awaited=self.pool is not None, node_name=node, tasks=tasks)
            for node, tasks in (+vanished).items()
        )
        if any(+vanished):
            job.last_unseen_end = now
            self.count(steps, last_unseen_end=now)
        else:
            self.count(steps)

    def take_back(self, state: str, result: str) -> Counter[str]:
        """Return the steps that take a deleted row out of the tally, since a living one stands for its task again."""
        if state == "completed":
            counter = counter_of(state, result)
            return Counter({"total_tasks": -1, counter: -1, f"deleted_{counter}": -1})
        unknown = self.job.unseen_ends.select_for_update().filter(result="", tasks__gt=0).order_by("-before").first()
        if unknown is None:
            return Counter()
        UnseenEnds.objects.filter(pk=unknown.pk).update(tasks=F("tasks") - 1)
        return Counter(total_tasks=-1, unknown_tasks=-1)

    def _beyond_slots(self, running: int) -> int:
        return running - self.pool.within_slots(running) if running > 1 and self.pool else 0
