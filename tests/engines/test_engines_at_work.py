"""The rules, on the engines' work. `benchmarks/engines.py` looks more often, and tries every fault on each."""

import pytest

from dashboard.simulator.engines import (
    Airflow,
    DataFactory,
    Nextflow,
    Snakemake,
    Tes,
    activities,
    read_graph,
    read_pipeline,
)
from dashboard.simulator.formats import DAY, HOUR
from dashboard.triage.rules import RULES
from tests.engines.faults import FAULTS
from tests.engines.watch import watching
from tests.shared import workload_data


@pytest.mark.embedded_only
def test_a_healthy_day_of_every_engine_sends_no_alert(db):
    with watching() as watch:
        runs = [
            Nextflow(watch.azure, read_pipeline(workload_data("pipelines/eager.csv")), nodes=6),
            Tes(watch.azure, read_graph(workload_data("graphs/montage-dss-10d-001.csv")), nodes=2),
            Snakemake(watch.azure, read_graph(workload_data("graphs/1000genome-10ch-250k-001.csv")), nodes=2),
            DataFactory(watch.azure, activities(1), nodes=2),
            Airflow(watch.azure, activities(0.2), nodes=2),
        ]
        watch.run(DAY, every=0.9 * HOUR)
        assert watch.alerts == []
        assert all(run.results["success"] > 20 for run in runs)
        # Nor is the silence that of a channel which hears nothing.
        runs[3].pool.break_start_task(127)
        watch.run(120, every=60)
        assert [alert.rule for alert in watch.alerts] == ["start-task-failed"]


def test_every_rule_has_a_fault_to_inject():
    # No engine uses Batch's schedules.
    assert {fault.rule for fault in FAULTS} == RULES.keys() - {"schedule-missed"}
