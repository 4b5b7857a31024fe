"""Whole nights, on a fast clock. `benchmarks/workloads.py` looks at the same thirty more often."""

from itertools import pairwise

import pytest

from tests.engines.watch import watching
from tests.workloads.conftest import DAY
from tests.workloads.nights import watch_nights


@pytest.mark.embedded_only
def test_thirty_healthy_nights_with_a_clock_change_send_nothing(db, clock):
    with watching() as watch:
        for _ in watch_nights(watch, 30, lambda chance: (chance.uniform(1, 70), 120)):
            pass

        runs = list(watch.account.workloads.get().runs.order_by("at"))
        assert [run.state for run in runs] == ["succeeded"] * 30
        gaps = [later.due_at - earlier.due_at for earlier, later in pairwise(runs)]
        assert {gap.total_seconds() / 3600 for gap in gaps} == {23.5, 24}
        assert watch.alerts == []
        assert not [each for each in watch.incidents.values() if each.rule.startswith("run-")]
        # Nor is the silence that of a workload that nobody watches.
        watch.run(DAY, every=DAY)
        assert [alert.rule for alert in watch.alerts] == ["run-missed"]
