"""A simulated week of resizes, work, preemptions and faults, and how its node-hours compare with the truth."""

import random
from datetime import timedelta

from django.utils import timezone

from dashboard.access.roles import Access
from dashboard.history.periods import Grain, minute_of
from dashboard.history.sampling import take_sample
from dashboard.history.scope import Scope
from dashboard.history.usage import UsageReport
from dashboard.mirror.sync.foreground import sync_account

MINUTES = 7 * 24 * 60
HOUR = 3600
# The simulator's record counts drained and leaving nodes as idle.
USES = {"busy": ("busy",), "idle": ("idle", "drained"), "starting": ("starting",), "broken": ("broken",)}


def plan_week(azure):
    """Everything happens at random seconds, and so between samples."""
    chance = random.Random(5)
    azure.timings.resize, azure.timings.boot, azure.timings.reboot = 150, 240, 200
    fixed = azure.add_pool("fixed", dedicated=6, ago=HOUR)
    elastic = azure.add_pool("elastic", dedicated=2, spot=6, ago=HOUR)

    def every(hours, action):
        def again():
            action()
            azure.timeline.after(chance.uniform(0.5, 1.5) * hours * HOUR, again)

        azure.timeline.after(chance.uniform(0, hours) * HOUR, again)

    def work(pool):
        for task in azure.jobs[pool.id].tasks.all():
            if task.state == "completed":
                task.remove()
        azure.add_tasks(pool.id, chance.randint(3, 9), seconds=lambda task: chance.uniform(0.5, 3) * HOUR)

    def break_and_mend():
        node = chance.choice(fixed.nodes.all())
        node.make_unusable()
        azure.timeline.after(chance.uniform(2, 5) * HOUR, node.reboot)

    def preempt():
        for node in [node for node in elastic.nodes.all() if not node.dedicated and node.state == "idle"][:2]:
            node.preempt(seconds=chance.uniform(0.5, 2) * HOUR)

    for pool in (fixed, elastic):
        azure.add_job(pool.id, pool.id)
        every(3, lambda pool=pool: work(pool))
    every(4, lambda: elastic.resize(chance.randint(1, 3), chance.randint(3, 10)))
    every(11, break_and_mend)
    every(7, preempt)


def live_through(clock, azure, account, minutes, outage):
    """Syncs and samples at each of these minutes of the week. In those of `outage`, Azure does not answer."""
    start = timezone.now()
    for minute in minutes:
        clock.move_to(start + timedelta(minutes=minute))
        azure.faults.clear()
        if minute in outage:
            azure.faults.error("AccountIsDisabled", status=403, times=None)
        assert bool(sync_account(account, threads=1)) == (minute in outage)
        take_sample(account)
    clock.move_to(start + timedelta(minutes=MINUTES))


def true_hours(azure, start, stretches):
    """By the simulator's own record, in these ranges of minutes."""

    def hours(**which):
        first = minute_of(start) * 60
        spans = ((first + each.start * 60, first + each.stop * 60) for each in stretches)
        return sum(azure.record.node_seconds(None, *span, **which) for span in spans) / HOUR

    kinds = {"all": hours(), "dedicated": hours(dedicated=True), "spot": hours(dedicated=False)}
    return kinds | {use: hours(use=use) for use in USES}


def reported_hours(account, start):
    access = Access.of_teams([None])
    total = UsageReport(Scope(access, [account], start.date(), timezone.now().date(), Grain.DAY)).total
    kinds = {"all": total.hours(), "dedicated": total.hours_of("dedicated"), "spot": total.hours_of("spot")}
    return kinds | {name: total.hours(uses) for name, uses in USES.items()}
