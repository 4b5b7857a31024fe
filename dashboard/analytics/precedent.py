"""What a job's earlier runs say of its stages, and how its own tasks compare with that."""

import math
import statistics
from bisect import bisect_right
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from random import Random

import msgspec

from dashboard.analytics.graph import Graph, Stage
from dashboard.analytics.run_times import RunTimes, times_so_far

FEWEST_RUNS = 3
_LENGTHS_KEPT = 30
# An earlier run in which a stage was this much slower or faster than in most is left out.
_ODD = 1.5
# The usual pace counts for as much as so many of this run's tasks.
_TRUST = 0.2
# Past this pace, with few tasks finished, those that are running show only the least that the stage takes.
_OUTRUN, _FEW = 1.3, 3
# The tasks so far say nothing of the job's pace until they are this much of its usual work.
_TELLING_SECONDS, _TELLING_SHARE = 60, 0.02


class StageProfile(msgspec.Struct, array_like=True):
    """One stage of one run."""

    kind: str
    position: int
    tasks: int
    # Evenly spaced among its run times, from short to long.
    lengths: list[float]


class UsualStage(msgspec.Struct, array_like=True):
    """One stage over several runs."""

    kind: str
    position: int
    fewest_tasks: int
    # Of all those runs, each scaled to the usual mean.
    lengths: list[float]
    # How much the logarithm of its mean differs from run to run.
    drift: float


def profile_of(graph: Graph) -> list[StageProfile]:
    """Sum up a job that has ended."""
    lengths, tasks = times_so_far(graph, 0)[0], Counter(graph.stages)
    return [StageProfile(*stage, tasks[stage], _spaced(sorted(each))) for stage, each in lengths.items()]


def _spaced(lengths: Sequence[float]) -> list[float]:
    kept = min(len(lengths), _LENGTHS_KEPT)
    return [max(0.05, round(lengths[int((rank + 0.5) * len(lengths) / kept)], 2)) for rank in range(kept)]


def usual_stages(profiles: Iterable[Sequence[StageProfile]]) -> list[UsualStage]:
    """Combine the profiles of earlier runs, for the stages that enough of them had."""
    runs = defaultdict(list)
    for profile in profiles:
        for stage in profile:
            runs[stage.kind, stage.position].append(stage)
    usual = []
    for (kind, position), earlier in runs.items():
        if len(earlier) >= FEWEST_RUNS:
            means = [statistics.fmean(stage.lengths) for stage in earlier]
            mean = statistics.median(means)
            shifts = sorted(abs(math.log(each / mean)) for each in means)
            # With few runs, an odd one is as likely as not to come again.
            shifts = [each for each in shifts if each < math.log(_ODD)] if len(shifts) > 4 else shifts
            drift = math.sqrt(sum(each**2 for each in shifts) / max(1, len(shifts) - 1))
            scaled = [each * mean / own for stage, own in zip(earlier, means, strict=True) for each in stage.lengths]
            usual.append(UsualStage(kind, position, min(each.tasks for each in earlier), sorted(scaled), drift))
    return usual


class Pace:
    """How long a stage's tasks take in this run, as a multiple of the usual."""

    def __init__(self, usual: UsualStage, lengths: Sequence[float], ages: Sequence[float]) -> None:
        self.usual, self.finished, self.ratio = usual, len(lengths), 1.0
        self.mean = statistics.fmean(usual.lengths)
        # A running task is taken to last as long as the usual ones that got as far. That and the pace settle together.
        for _ in range(12):
            telling = [age for age in ages if age > self.ratio * usual.lengths[0]]
            total = sum(lengths) + sum(map(self._expected, telling))
            self.tasks = len(lengths) + len(telling)
            self.ratio = (total / self.mean + _TRUST) / (self.tasks + _TRUST) if self.tasks else 1
        self.outrun = self.finished < min(_FEW, usual.fewest_tasks) and total > _OUTRUN * self.mean * self.tasks

    def _expected(self, age: float) -> float:
        longer = self.usual.lengths[bisect_right(self.usual.lengths, age / self.ratio) :]
        return self.ratio * sum(longer) / len(longer) if longer else age


class UsualTimes(RunTimes):
    """A stage's run times as they usually are, at this run's pace. `overall` is the pace of the job so far."""

    luck = 0.95

    def __init__(self, pace: Pace, overall: float) -> None:
        super().__init__([pace.ratio * length for length in pace.usual.lengths])
        self.bounded = not pace.outrun
        spread = statistics.pstdev(map(math.log, self.lengths[self.finished // 2 :]))
        self._reach = 0.01 + (spread + pace.usual.drift) / 2
        # Until it shows its own pace, it may or may not share that of the other stages.
        shared = (overall / pace.ratio) ** (1 / (1 + pace.finished))
        own = (0.1 + spread) / math.sqrt(pace.finished + 1) * min(1, abs(math.log(pace.ratio)))
        doubt = math.exp(0.03 + pace.usual.drift / math.sqrt(1 + pace.finished / 8) + own)
        # A few earlier runs can be more alike than the next will be, and it is the slow ones that matter.
        self._factors = min(1, shared) / doubt, max(1, shared) * doubt * (1 + 0.06 / (1 + pace.finished))

    def factor(self, queued: int, *, slow: bool) -> float:
        return self._factors[slow]

    def rest(self, chance: Random, age: float, *, slow: bool) -> float:
        factor = self._factors[slow]
        return factor * self.draw(chance, age / factor, slow=slow) - age


class Comparison:
    """A job's stages beside what is usual for them."""

    def __init__(self, graph: Graph, usual: Sequence[UsualStage], now: float) -> None:
        lengths, ages = times_so_far(graph, now)
        tasks, by_stage = Counter(graph.stages), {Stage(each.kind, each.position): each for each in usual}
        self._paces = {
            stage: Pace(each, lengths.get(stage, ()), ages.get(stage, ()))
            for stage, each in by_stage.items()
            if stage in tasks
        }
        self.lacks_stages = bool(self._paces) and len(self._paces) < len(by_stage)
        self.has_all_tasks = bool(usual) and all(tasks[stage] >= each.fewest_tasks for stage, each in by_stage.items())

    @property
    def slowdown(self) -> float | None:
        """How many times longer than usual its tasks have taken. None until enough have shown it."""
        paces = self._paces.values()
        enough = sum(pace.tasks for pace in paces) >= min(_FEW, sum(pace.usual.fewest_tasks for pace in paces))
        return self._overall() if enough else None

    def times(self) -> Mapping[Stage, RunTimes]:
        return {stage: UsualTimes(pace, self._overall() or 1) for stage, pace in self._paces.items()}

    def _overall(self) -> float | None:
        paces = self._paces.values()
        usual = sum(pace.tasks * pace.mean for pace in paces)
        if usual <= min(_TELLING_SECONDS, _TELLING_SHARE * sum(pace.usual.fewest_tasks * pace.mean for pace in paces)):
            return None
        return sum(pace.tasks * pace.mean * pace.ratio for pace in paces) / usual
