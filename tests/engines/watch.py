"""An installation that watches a simulated account for hours of a fast clock, and notes whom it would have woken."""

import time
from contextlib import ExitStack, contextmanager
from types import SimpleNamespace
from typing import NamedTuple
from unittest.mock import patch

import time_machine
from django.core.cache import cache
from django.utils import timezone

from dashboard import simulator
from dashboard.accounts import connect
from dashboard.accounts.models import Account
from dashboard.alerts.models import Channel, Delivery
from dashboard.alerts.plan import plan_alerts
from dashboard.base.crypto import encrypt
from dashboard.triage.models import Incident
from dashboard.upkeep.periodic import PERIODIC_TASKS
from tests.workers import Workers

_TRIAGE = [
    each for each in PERIODIC_TASKS.values() if each.after_sync and each.name not in ("quotas", "history samples")
]


class Seen(NamedTuple):
    """An alert, or an incident, as it first was."""

    at: float
    rule: str
    severity: str
    summary: str


class Watch:
    def __init__(self, azure, account, clock):
        self.azure, self.account, self.clock = azure, account, clock
        self.workers = Workers(account, azure, clock)
        # Only alerts that tell of a new fault: no reminders or endings.
        self.alerts = []
        self.incidents = {}
        self._due = dict.fromkeys(_TRIAGE, 0)

    def run(self, seconds, every=15, until=lambda: False):
        """Lets time pass in steps. After each, whatever has fallen due is done, as the workers would have."""
        end = time.time() + seconds
        while time.time() < end and not until():
            self.clock.shift(every)
            self.workers.work(1)
            self._triage()

    def _triage(self):
        for periodic, due in self._due.items():
            if due <= time.time():
                self._due[periodic] = time.time() + periodic.every_seconds
                while periodic.work(self.account) is True:
                    pass
        for each in Incident.objects.exclude(pk__in=self.incidents):
            self.incidents[each.pk] = Seen(time.time(), each.rule, each.severity, each.summary)
        plan_alerts()
        unsent = Delivery.objects.exclude(due_at=None)
        for message in unsent.filter(event="opened").values_list("message", flat=True):
            self.alerts.append(Seen(time.time(), message["rule"], message["severity"], message["text"]))
        unsent.update(due_at=None)


@contextmanager
def watching(name="prod"):
    """Yields a Watch over an empty account, with a channel that takes every warning."""
    with ExitStack() as stack:
        clock = stack.enter_context(time_machine.travel(timezone.now().replace(microsecond=0), tick=False))
        stack.enter_context(patch.object(connect, "time", SimpleNamespace(sleep=clock.shift)))
        azure = simulator.Account(name)
        azure.record.keep(10)
        azure.quotas.dedicated_cores = azure.quotas.spot_cores = 2000
        # About what real nodes take.
        azure.timings.resize, azure.timings.boot, azure.timings.start_task = 90, 120, 30
        url = stack.enter_context(simulator.serve(azure)).url
        account = Account.objects.create(name=name, azure_name=name, url=url, encrypted_secret=encrypt(azure.key))
        Channel.objects.create(name="On-call", all_accounts=True)
        stack.callback(cache.clear)
        yield Watch(azure, account, clock)
