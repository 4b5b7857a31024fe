"""Over random histories, each team pays what the rules say, and the teams' sums are the usage report's total."""

import random
from collections import Counter
from datetime import date, timedelta

import pytest
from django.utils import timezone

from dashboard.access.models import Team
from dashboard.access.roles import Access
from dashboard.history.chargeback import Chargeback
from dashboard.history.charges import past
from dashboard.history.models import ChargeTotal, Price
from dashboard.history.periods import BEGINNING
from dashboard.history.ranking import Ranking
from dashboard.history.sampling import take_sample
from dashboard.history.scope import scope_in
from dashboard.history.usage import UsageReport
from dashboard.mirror.models import Pool
from dashboard.teams.manage import delete_team, save_team
from dashboard.upkeep.periodic import PERIODIC_TASKS
from dashboard.upkeep.verdict import FOLLOW
from dashboard.workloads.manage import save_workload
from tests.history.books import UNOWNED, Books
from tests.history.conftest import START

TEAMS = ("blue", "green", "red")
LABELS = (*TEAMS, "none", "none")
STEPS, NODES, JOBS_ON_A_POOL = 30, 7, 3
# By the day from which they apply. The second changes in the middle of a month.
PRICES = {"standard_d2s_v3": {BEGINNING: 60}, "standard_f8s_v2": {BEGINNING: 180, date(2026, 4, 9): 420}}
UPKEEP = ("settle ended jobs", "roll up usage", "retention")


class Company:
    """Makes random changes, to the simulator and the teams, and notes each in its books."""

    def __init__(self, azure, outside, chance):
        self.azure, self.outside, self.chance = azure, outside, chance
        self.books, self.sizes, self.running, self.labels = Books(), {}, {}, {}

    def label(self, name):
        self.labels[name] = self.chance.choice(LABELS)
        return {"metadata": [{"name": "team", "value": self.labels[name]}]}

    def add_pool(self):
        name = f"pool-{len(self.sizes)}"
        self.sizes[name], self.running[name] = self.chance.choice(list(PRICES)), {}
        self.azure.add_pool(name, dedicated=NODES, vm_size=self.sizes[name], **self.label(name))

    def delete_pool(self):
        if len(self.running) > 1:
            pool = self.chance.choice(list(self.running))
            for job in self.running.pop(pool):
                self.azure.jobs[job].remove()
            self.azure.pools[pool].remove()

    def add_job(self):
        pool = self.chance.choice(list(self.running))
        if len(self.running[pool]) < JOBS_ON_A_POOL:
            name = f"{self.chance.choice(('etl', 'misc'))}-{len(self.books.pool_of)}"
            self.books.pool_of[name], self.running[pool][name] = pool, self.chance.randint(1, 2)
            self.azure.add_job(name, pool, **self.label(name))
            self.azure.add_tasks(name, self.running[pool][name], seconds=10**9)

    def clear_pool(self):
        jobs = self.running[self.chance.choice(list(self.running))]
        while jobs:
            self.azure.jobs[jobs.popitem()[0]].remove()

    def relabel(self):
        name = self.chance.choice([name for pool, jobs in self.running.items() for name in (pool, *jobs)])
        self.outside("PATCH", f"/{'pools' if name in self.running else 'jobs'}/{name}", self.label(name))

    def change_team(self):
        name = self.chance.choice(TEAMS)
        team, label = Team.objects.filter(name=name).first(), self.chance.choice((name, name, "mistyped", TEAMS[0]))
        if team and label == self.books.teams[name]:
            delete_team(team, actor="test")
            del self.books.teams[name]
        else:
            save_team({"name": name, "metadata": {"team": label}}, team, actor="test")
            self.books.teams[name] = label
            self.books.claim(name)

    def note_minute(self):
        for pool, jobs in self.running.items():
            # A label that was gone by the next sync was never seen.
            self.books.labels |= {name: self.labels[name] for name in (pool, *jobs)}
            self.books.minute(timezone.now().date(), pool, NODES - sum(jobs.values()), jobs)

    def costs(self, scope, key):
        found = Counter()
        for entry in self.books.entries():
            if scope.first <= entry.day <= scope.last:
                prices = PRICES[self.sizes[entry.pool]]
                found[key(entry)] += entry.minutes / 60 * prices[max(day for day in prices if day <= entry.day)]
        return pytest.approx(dict(+found), abs=0.01)


def check(company, access, days):
    teams, workloads = (Chargeback.from_query(days | split, access) for split in ({}, {"split": "workload"}))
    scope, total = teams.report.scope, teams.report.total
    for lines in (teams.lines, workloads.lines):
        assert sum(line.hours() for line in lines) == pytest.approx(total.hours(), rel=1e-12)
        assert sum(line.priced() for line in lines) == pytest.approx(total.priced(), rel=1e-12)
        assert not any(line.provisional for line in lines)
    assert {(line.start, line.team, line.workload): line.priced() for line in workloads.lines} == company.costs(
        scope, lambda entry: (entry.day.replace(day=1), entry.team, "etl" * entry.job.startswith("etl"))
    )
    for team in (*Team.objects.all(), Team(name=UNOWNED, key=UNOWNED)):
        report = UsageReport(scope_in(days, access.filtered_by(team)))
        own = sum(line.priced() for line in teams.lines if line.team == team.name)
        assert report.total.priced() == pytest.approx(own)
        assert sum(pool.priced() for pool in Ranking(report, Pool, "-cost")) == pytest.approx(own)


@pytest.mark.parametrize("seed", range(2))
def test_teams_pay_what_the_rules_say_and_add_up_to_the_total(
    azure, account, sync, outside, clock, person, monkeypatch, seed
):
    monkeypatch.setattr(past, "JOBS_AT_ONCE", 4)
    monkeypatch.setattr(past, "POOLS_AT_ONCE", 2)
    monkeypatch.setattr("dashboard.teams.manage.TIME_LIMIT_SECONDS", 3600)
    chance, access = random.Random(seed), Access(person("admin"))
    for size, prices in PRICES.items():
        for day, hourly in prices.items():
            Price.objects.create(vm_size=size, starts_on=day, dedicated=hourly, currency="EUR", source="typed")
    save_workload(access, {"account": account.name, "name": "etl", "jobs": ["etl-*"]})
    company = Company(azure, outside, chance)
    changes = (company.add_pool, company.delete_pool, company.clear_pool, *[company.add_job, company.relabel] * 3)
    company.add_pool()

    def work(*names):
        for name in names:
            while PERIODIC_TASKS[name].work(account) is True:
                pass

    for step in range(STEPS):
        for change in chance.choices(changes, k=2):
            change()
        sync()
        take_sample(account)
        company.note_minute()
        if step > 5 and chance.random() < 0.5:
            company.change_team()
        work("assign owners", *[FOLLOW] * (step % 6 == 5))
        clock.shift(timedelta(minutes=chance.choice((1, 10, 10, 300, 1440, 9000))))
        if step % 6 == 5:
            work(*UPKEEP)

    check(company, access, {"range": "12m"})
    clock.shift(timedelta(days=35))
    work(*UPKEEP)
    assert ChargeTotal.objects.exists()
    assert len({entry.team for entry in company.books.entries()}) > 2
    check(company, access, {"range": "12m"})
    check(company, access, {"from": str(START.date() + timedelta(1)), "to": str(START.date() + timedelta(16))})
