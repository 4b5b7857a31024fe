"""The workers, played in the test's own thread on a fast clock."""

import time
from collections import Counter

from django.db.models import Q
from django.utils import timezone

from dashboard.base.broker import Queue
from dashboard.base.leases import after
from dashboard.mirror.models import Poll
from dashboard.mirror.sync import schedule
from dashboard.upkeep import run as chores
from dashboard.upkeep.heartbeats import SCHEDULER
from dashboard.upkeep.models import Heartbeat, PeriodicRun
from dashboard.upkeep.rewind import rewind_if_stepped_back
from dashboard.upkeep.verdict import REVIEW


class Workers:
    """Each second, they take from every queue in turn until none can go on, and then run triage if it is due."""

    def __init__(self, account, azure, clock):
        self.account, self.azure, self.clock = account, azure, clock
        self.shares = list(schedule.QUEUES)
        # Of the last `work`, by share.
        self.turns = Counter()
        schedule.start_polling(account)
        Heartbeat.objects.all().delete()
        Heartbeat.objects.bulk_create(Heartbeat(role, role, timezone.now()) for role in (*Queue, SCHEDULER))

    def with_triage(self):
        PeriodicRun.objects.get_or_create(account=self.account, name=REVIEW)
        return self

    def work(self, seconds, each_second=lambda: None, until=lambda: False):
        """Returns the paths that were asked for."""
        self.azure.record.clear()
        self.turns.clear()
        for second in range(seconds):
            each_second()
            if second % 5 == 0:
                rewind_if_stepped_back()
            self._poll()
            chores.run_next(self.account.pk, Queue.FAST)
            Heartbeat.objects.update(seen_at=after(0))
            if until():
                break
            self.clock.shift(1)
        return [request.path for request in self.azure.record.requests]

    def seconds_until(self, condition, each_second=lambda: None, most=300):
        began = time.time()
        self.work(most, each_second, until=condition)
        assert condition(), f"Still not so after {most} s."
        return round(time.time() - began)

    def _poll(self):
        pk = self.account.pk
        while kinds := self._kinds_astir():
            waiting = {share for _, share in schedule.backlogs([pk])}
            waiting |= {schedule.Share.OLD_TASKS} if Poll.Kind.OLD_TASKS in kinds else set()
            going = [share for share in self.shares if share in waiting]
            before = self.turns.total()
            while going := [share for share in going if chores.poll_next(pk, share)]:
                self.turns.update(going)
            if self.turns.total() == before:
                return

    def _kinds_astir(self):
        """Of the polls that any queue could hold. In most seconds there are none, and this is cheaper to ask."""
        now = timezone.now()
        astir = Q(due_at__lte=now) | Q(hints__gt=0) | Q(watched_until__gt=now, refresh_at__lte=now)
        return set(Poll.objects.filter(astir, account=self.account.pk).values_list("kind", flat=True))
