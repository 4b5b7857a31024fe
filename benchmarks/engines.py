"""What the rules say of each engine's work: on a healthy day, and with each rule's fault injected.

python -m benchmarks.run engines.healthy_days engines.faults

ENGINES and FAULTS, if set, are regular expressions that choose among them by name.
"""

import logging
import os
import re
import time

from django.db import transaction

from benchmarks.bench import report, start_afresh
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
from dashboard.simulator.formats import DAY, HOUR, MINUTE
from tests.engines.faults import FAULTS
from tests.engines.watch import watching
from tests.shared import workload_data


def _pipeline(name):
    return read_pipeline(workload_data(f"pipelines/{name}.csv"))


def _graph(name):
    return read_graph(workload_data(f"graphs/{name}-001.csv"))


# By engine: the steps of the runs of its day, one after another, and its pool's size.
DAYS = {
    Nextflow: (lambda: [_pipeline("chipseq"), _pipeline("eager")], 20),
    Tes: (lambda: [_graph("1000genome-10ch-250k"), _graph("montage-dss-10d"), _pipeline("methylseq")], 20),
    Snakemake: (lambda: [_graph("montage-dss-10d"), _graph("epigenomics-hep-4seq-100k"), _pipeline("chipseq")], 8),
    DataFactory: (lambda: [activities(1)], 3),
    Airflow: (lambda: [activities(1)], 3),
}
# By engine: a run that lasts for hours, its pool's size, and how far into it the fault comes.
RUNS = {
    Nextflow: (lambda: _pipeline("chipseq"), 6, 90 * MINUTE),
    Tes: (lambda: _graph("1000genome-10ch-250k"), 5, 30 * MINUTE),
    Snakemake: (lambda: _graph("blast-medium"), 5, 30 * MINUTE),
    DataFactory: (lambda: activities(5), 5, DAY + 2 * HOUR + 24 * MINUTE),
    Airflow: (lambda: activities(5), 5, 2 * HOUR + 24 * MINUTE),
}
WATCHED_BEFORE, WATCHED_AFTER = 6 * MINUTE, 20 * MINUTE
# Up to how long after the fault time passes in what steps.
STEPS = (
    (2 * MINUTE, 15),
    (20 * MINUTE, MINUTE),
    (90 * MINUTE, 5 * MINUTE),
    (8 * HOUR, 30 * MINUTE),
    (7 * DAY, 4 * HOUR),
)


def _chosen(variable, name):
    return re.search(os.environ.get(variable, ""), name, re.IGNORECASE)


def healthy_days():
    start_afresh()
    for engine, (plans, nodes) in DAYS.items():
        if not _chosen("ENGINES", engine.__name__):
            continue
        with transaction.atomic(), watching() as watch:
            end, tasks = time.time() + DAY, 0
            for steps in plans():
                run = engine(watch.azure, steps, nodes=nodes)
                watch.run(end - time.time(), every=2 * MINUTE, until=lambda run=run: run.finished_at)
                tasks += len(run.tasks)
            watch.run(end - time.time(), every=2 * MINUTE)
            for each in (*watch.alerts, *watch.incidents.values()):
                print(engine.__name__, f"{(each.at - end + DAY) / HOUR:.1f} h", *each[1:], flush=True)
            notices = sum(each.severity == "notice" for each in watch.incidents.values())
            result = f"{len(watch.alerts)} alerts and {notices} notices, for {tasks:,} tasks"
            report(f"A healthy day of {engine.__name__}", "No alert", result, not watch.alerts)
            transaction.set_rollback(True)


def faults():
    # Each poll of an unreachable account warns.
    logging.disable(logging.WARNING)
    start_afresh()
    engines = [engine for engine in RUNS if _chosen("ENGINES", engine.__name__)]
    rows = [
        [fault.name, f"`{fault.rule}`", *(_try(engine, fault) for engine in engines)]
        for fault in FAULTS
        if _chosen("FAULTS", f"{fault.name} {fault.rule}")
    ]
    for row in (["Fault", "Rule", *(engine.__name__ for engine in engines)], ["---"] * (2 + len(engines)), *rows):
        print(f"| {' | '.join(row)} |")


def _try(engine, fault):
    """Returns how soon the fault's rule spoke, and what else was raised."""
    steps, nodes, comes_after = RUNS[engine]
    with transaction.atomic(), watching() as watch:
        run = engine(watch.azure, steps(), nodes=nodes)
        watch.clock.shift(comes_after - WATCHED_BEFORE)
        watch.run(WATCHED_BEFORE, every=MINUTE)
        began = time.time()
        with watch.azure.timeline.moment():
            fault.inject(run, watch)

        def caught():
            return next((each for each in watch.incidents.values() if each.rule == fault.rule), None)

        for until, every in STEPS:
            watch.run(began + min(until, fault.within) - time.time(), every, until=caught)
        watch.run(WATCHED_AFTER, every=4 * MINUTE)
        for each in watch.alerts:
            print(" ", engine.__name__, fault.name, f"{each.at - began:.0f} s", *each[1:], flush=True)
        cell = _cell(caught(), began, [each.rule for each in watch.alerts], fault)
        print(engine.__name__, fault.name, cell, sep=": ", flush=True)
        transaction.set_rollback(True)
    return cell


def _cell(caught, began, alerts, fault):
    seconds = caught and caught.at - began
    took = (
        "no"
        if not caught
        else f"{seconds:.0f} s"
        if seconds < 100
        else f"{seconds / MINUTE:.0f} min"
        if seconds < 2 * HOUR
        else f"{seconds / HOUR:.0f} h"
    )
    own, wrong = alerts.count(fault.rule), sorted(set(alerts) - {fault.rule, *fault.also})
    remarks = [
        *(["notice"] if caught and caught.severity == "notice" and not own else []),
        *([f"{own} alerts"] if own > 1 else []),
        *(f"**{rule}**" for rule in wrong),
    ]
    return ", ".join([took, *remarks])
