"""An owner's samples over a range, at the finest grain that is still kept and gives a chart's worth of points."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta
from functools import cached_property
from itertools import groupby
from math import ceil
from operator import itemgetter

from django.utils import timezone

from dashboard.accounts.models import Account
from dashboard.history.periods import Grain, minute_of, oldest_kept, time_of
from dashboard.history.uses import KINDS
from dashboard.mirror.models import Job, Pool

Owner = Account | Pool | Job

# A grain is used up to this many of its periods. Neighbours are then merged down to MAX_POINTS.
MAX_PERIODS = 750
MAX_POINTS = 300
# Tells a period in which some part was always missing from one in which everything was.
_TRACE = 1e-6


@dataclass(frozen=True)
class History:
    """Equal periods from `first`, each with its sums. One that was never observed has none."""

    first: int
    step: int
    periods: list[Counter[str]]
    # The minutes in which the owner existed and that have passed: only these can be missing.
    life: range
    has_nodes: bool
    # Of the samples that it was read from.
    grain: Grain

    @property
    def start(self) -> datetime:
        return time_of(self.first)

    @property
    def end(self) -> datetime:
        return self.time_at(len(self.periods))

    @property
    def length(self) -> timedelta:
        return timedelta(minutes=self.step)

    def time_at(self, index: int) -> datetime:
        return time_of(self.first + index * self.step)

    @cached_property
    def total(self) -> Counter[str]:
        observed = [period for period in self.periods if period]
        return Counter({name: sum(map(itemgetter(name), observed)) for name in next(iter(observed), ())})

    @cached_property
    def expected(self) -> list[int]:
        """How many minutes of each period could have been observed."""
        starts = range(self.first, self.first + self.step * len(self.periods), self.step)
        return [
            max(period["minutes"], min(start + self.step, self.life.stop) - max(start, self.life.start))
            for start, period in zip(starts, self.periods, strict=True)
        ]

    def observed(self, clock: str = "minutes") -> list[float | None]:
        """List the share of each period that was observed in full: zero if nothing was, None if nothing could be."""
        in_full = (period[clock] and max(period[clock] - period["partial_minutes"], _TRACE) for period in self.periods)
        return [minutes / whole if whole else None for minutes, whole in zip(in_full, self.expected, strict=True)]

    def nodes(self, *measures: str) -> list[float | None]:
        """Average these measures' sum in each period."""
        return [average(period, measures, "minutes") for period in self.periods]

    def nodes_in(self, *uses: str) -> list[float | None]:
        return self.nodes(*(f"{use}_{kind}" for use in uses for kind in KINDS))

    def tasks(self, measure: str) -> list[float | None]:
        """Average a level in each period, or the number a minute of tasks that finished."""
        return [average(period, (measure,), "task_minutes") for period in self.periods]

    def gaps(self) -> list[tuple[datetime, datetime]]:
        gaps = []
        for missing, run in groupby(enumerate(self.observed()), key=lambda pair: pair[1] == 0):
            if missing:
                indexes = [index for index, _ in run]
                start, end = self.time_at(indexes[0]), self.time_at(indexes[-1] + 1)
                gaps.append((max(start, time_of(self.life.start)), min(end, time_of(self.life.stop))))
        return gaps


def average(sums: Counter[str], measures: Sequence[str], clock: str) -> float | None:
    """Average the sum of these measures over the minutes that `clock` counts. Return None if there are none."""
    return sum(map(sums.__getitem__, measures)) / sums[clock] if sums[clock] else None


def born_at(owner: Owner) -> datetime | None:
    return None if isinstance(owner, Account) else owner.creation_time


def ended_at(owner: Owner) -> datetime | None:
    if isinstance(owner, Job) and owner.finished:
        return owner.end_time or owner.gone_at
    return None if isinstance(owner, Account) else owner.gone_at


def life_of(owner: Owner) -> range:
    """Return its minutes but the first and current: it may have missed one's sample, and await the other's."""
    born = born_at(owner)
    return range(minute_of(born) + 1 if born else 0, minute_of(ended_at(owner) or timezone.now()))


def history_of(owner: Owner, start: datetime, end: datetime) -> History:
    """Load the owner's samples over a range, which is widened to whole periods."""
    first, last = minute_of(start), minute_of(end - timedelta(microseconds=1))
    grain = _grain_for(first, last)
    step = grain * ceil((last - first + 1) / grain / MAX_POINTS)
    first -= first % step
    periods: list[Counter[str]] = [Counter() for _ in range((last - first) // step + 1)]
    names = owner.samples.model.measures()
    rows = owner.samples.filter(grain=grain, start__gte=first, start__lt=first + step * len(periods))
    for at, *values in rows.values_list("start", *names):
        periods[(at - first) // step].update(dict(zip(names, values, strict=True)))
    return History(first, step, periods, life_of(owner), not isinstance(owner, Job), grain)


def _grain_for(first: int, last: int) -> Grain:
    now = timezone.now()
    for grain in (Grain.MINUTE, Grain.FIVE_MINUTES, Grain.HOUR):
        # With room for the widening, which must not reach into what has expired.
        if last - first < grain * MAX_PERIODS and first - 2 * grain >= oldest_kept(grain, now):
            return grain
    return Grain.DAY
