"""The days of a pool or job that has ended, as roll-ups count them."""

from bisect import bisect_left
from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence

from dashboard.history.models import SAMPLES, DailyUsage
from dashboard.history.owners import Kind
from dashboard.history.periods import FIRST_DAY, Grain, overlap

# An owner's sums, in the order of `Sample.measures`, by the first minute of each day on which it was observed.
Days = dict[int, Sequence[float]]


def days_of(kind: Kind, pks: Sequence[int]) -> dict[int, Days]:
    model = SAMPLES[kind]
    samples = model.objects.filter(**{f"{model.owner}__in": pks}, grain=Grain.DAY)
    days: dict[int, Days] = defaultdict(dict)
    for pk, start, *sums in samples.values_list(model.owner, "start", *model.measures()):
        days[pk][start] = sums
    return days


def days_lived(days: Collection[int], life: range) -> Iterator[tuple[tuple[int, int, int], int]]:
    """Yield each day of a pool that was seen on these: that day with `seen_before` and `seen_after`, and `expected`."""
    seen = sorted(days)
    # A pool whose creation time is unknown has a life that starts in 1970. No report does.
    lived = range(Grain.DAY.start_of(max(life.start, FIRST_DAY)), life.stop, Grain.DAY) if life else ()
    for day in {*seen, *lived}:
        expected, index = overlap(life, range(day, day + Grain.DAY)), bisect_left(seen, day)
        if day in days:
            yield (day, day, day), expected
        else:
            before, after = seen[index - 1] if index else 0, seen[index] if index < len(seen) else DailyUsage.NEVER
            yield (day, before, after), expected
