"""Clients that use a simulated account as the common workflow engines use Batch."""

from dashboard.simulator.engines.clients import Airflow, DataFactory, Nextflow, Snakemake, Tes
from dashboard.simulator.engines.engine import Engine
from dashboard.simulator.engines.plans import Step, activities, read_graph, read_pipeline, sequencing

__all__ = [
    "Airflow",
    "DataFactory",
    "Engine",
    "Nextflow",
    "Snakemake",
    "Step",
    "Tes",
    "activities",
    "read_graph",
    "read_pipeline",
    "sequencing",
]
