"""The rules, on the engines' work. `benchmarks/engines.py` looks more often, and tries every fault on each."""

import pytest

from dashboard.simulator.engines import (
    Airflow,
    DataFactory,
    Nextflow,
    Snakemake,
    Step,
    Tes,
    activities,
    read_graph,
    read_pipeline,
)
from dashboard.simulator.formats import DAY, HOUR
from dashboard.triage.rules import RULES, runs
from tests.engines.faults import FAULTS, bad_nodes
from tests.engines.watch import watching
from tests.shared import workload_data


@pytest.mark.embedded_only
def test_a_healthy_day_of_every_engine_sends_no_alert(db):
    with watching() as watch:
        engines = [
            Nextflow(watch.azure, read_pipeline(workload_data("pipelines/eager.csv")), nodes=6),
            Tes(watch.azure, read_graph(workload_data("graphs/montage-dss-10d-001.csv")), nodes=2),
            Snakemake(watch.azure, read_graph(workload_data("graphs/1000genome-10ch-250k-001.csv")), nodes=2),
            DataFactory(watch.azure, activities(1), nodes=2),
            Airflow(watch.azure, activities(0.2), nodes=2),
        ]
        watch.run(DAY, every=0.9 * HOUR)
        assert watch.alerts == []
        assert all(run.results["success"] > 20 for run in engines)
        # Nor is the silence that of a channel which hears nothing.
        engines[3].pool.break_start_task(127)
        watch.run(120, every=60)
        assert [alert.rule for alert in watch.alerts] == ["start-task-failed"]


@pytest.mark.embedded_only
@pytest.mark.parametrize(("name", "minutes"), [("Tasks need a task that is missing", 36), ("Every task hangs", 60)])
def test_one_fault_in_several_steps_of_a_run_is_one_alert(db, name, minutes):
    [fault] = [each for each in FAULTS if each.name == name]
    # Three processes side by side, whose second tasks come at different times.
    steps = [Step(f"a{n}", f"P{n % 3}", 200 + 20 * (n % 3), delay=n) for n in range(36)]
    steps += [Step(f"b{n}", f"P{n % 3}", 200, (f"a{n}",), delay=30 + 100 * (n % 3)) for n in range(36)]
    with watching() as watch:
        run = Nextflow(watch.azure, steps, pool=watch.azure.add_pool("p", 5, slots=8))
        watch.run(300, every=60)
        with watch.azure.timeline.moment():
            fault.inject(run, watch)
        watch.run(180, every=60)
        watch.run(60 * minutes, every=360)
        assert [alert.rule for alert in watch.alerts] == [fault.rule]


@pytest.mark.embedded_only
def test_the_steps_that_nextflow_stops_when_it_gives_up_are_not_called_failing(db):
    steps = [Step("bad", "INDEX", 100, fails=True), *(Step(f"s{n}", f"P{n % 2}", 900) for n in range(12))]
    with watching() as watch:
        run = Nextflow(watch.azure, steps, pool=watch.azure.add_pool("p", 2, slots=8), stops_on_failure=True)
        watch.run(420, every=60)
        assert run.results["failure"] == 13
        assert [each.summary for each in watch.incidents.values() if "INDEX" not in each.summary] == []


@pytest.mark.embedded_only
def test_a_run_that_bad_nodes_ruined_does_not_page_again_when_its_pool_has_gone(db):
    with watching() as watch:
        run = Snakemake(watch.azure, [Step(f"s{n}", "align", 200, delay=2 * n) for n in range(200)], nodes=5)
        watch.run(60, every=30)
        with watch.azure.timeline.moment():
            bad_nodes(2)(run, watch)
        watch.run(1500, every=60, until=lambda: run.finished_at)
        watch.run(600, every=120)
        assert not watch.account.pools.living().exists()
        assert [alert.rule for alert in watch.alerts] == ["node-failing-tasks"]


def test_every_rule_has_a_fault_to_inject():
    # No engine uses Batch's schedules, and the rules about runs and budgets are tested with those.
    assert {fault.rule for fault in FAULTS} == RULES.keys() - {"schedule-missed", "over-budget", *runs.RULES}
