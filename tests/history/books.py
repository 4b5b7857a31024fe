"""The rules of docs/chargeback.md, kept by plain arithmetic on what the simulator holds. No team is "unowned"."""

from collections import Counter, defaultdict
from dataclasses import dataclass
from datetime import date

UNOWNED = "unowned"


@dataclass
class Entry:
    day: date
    pool: str
    # Empty for idle time.
    job: str
    team: str
    minutes: float


class Books:
    def __init__(self):
        # Each team's selection, which is one label, and the label of each pool and job that there has been.
        self.teams, self.labels, self.pool_of = {}, {}, {}
        self.owned = []
        # By pool and day, each team's share of the idle node-minutes for which the pool had no owner.
        self.shared = defaultdict(Counter)

    def owner(self, name):
        selectors = [team for team, label in self.teams.items() if label == self.labels[name]]
        return min(selectors) if selectors else self.owner(self.pool_of[name]) if name in self.pool_of else UNOWNED

    def minute(self, day, pool, idle, running):
        self.owned += [Entry(day, pool, job, self.owner(job), tasks) for job, tasks in running.items() if tasks]
        if self.owner(pool) == UNOWNED:
            self.divide(pool, day, more=idle)
        else:
            self.owned.append(Entry(day, pool, "", self.owner(pool), idle))

    def claim(self, team):
        for entry in self.owned:
            if entry.team == UNOWNED and self.owner(entry.job) == team:
                entry.team = team
        for (pool, day), shares in sorted(self.shared.items()):
            if shares[UNOWNED] and self.owner(pool) == team:
                self.owned.append(Entry(day, pool, "", team, shares.pop(UNOWNED)))
            elif shares[UNOWNED]:
                self.divide(pool, day, among={UNOWNED, team})

    def divide(self, pool, day, more=0, among=None):
        shares = self.shared[pool, day]
        weights = {team: use for team, use in self.users(pool, day).items() if team in (among or [team])}
        idle = more + sum(shares.pop(team, 0) for team in among or list(shares))
        weights = weights or {UNOWNED: 1}
        for team, weight in weights.items():
            shares[team] = idle * weight / sum(weights.values())

    def users(self, pool, day):
        if use := self.busy(pool, day):
            return use
        before = max((each.day for each in self.entries() if each.pool == pool and each.day < day), default=None)
        use = Counter()
        for team, weight in (self.busy(pool, before) or self.shared.get((pool, before), {})).items():
            use[team if team in self.teams or self.shared[pool, day][team] else UNOWNED] += weight
        return use

    def busy(self, pool, day):
        work = [each for each in self.owned if each.job and (each.pool, each.day) == (pool, day)]
        return sum((Counter({each.team: each.minutes}) for each in work), Counter())

    def entries(self):
        yield from self.owned
        for (pool, day), shares in self.shared.items():
            yield from (Entry(day, pool, "", team, minutes) for team, minutes in shares.items())
