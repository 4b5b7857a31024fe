"""Recognises the workflow engine behind a job, from how it names its jobs."""

import re
from enum import StrEnum

from django.db.models import F, Q

from dashboard.mirror.models import Job


class Engine(StrEnum):
    NEXTFLOW = "Nextflow"
    TES = "Cromwell or TES"
    DATA_FACTORY = "Data Factory"
    SNAKEMAKE = "Snakemake"


_JOB_IDS = {
    Engine.NEXTFLOW: re.compile(r"(?:job|nf)-[0-9a-f]{16,32}-"),
    Engine.DATA_FACTORY: re.compile(r"adfv2-"),
    Engine.SNAKEMAKE: re.compile(r"snakejob-"),
}
# Nextflow cuts its ids here.
NEXTFLOW_ID_LENGTH = 62
# TES names a job after its pool, whose id ends in a hash and eight random characters. Not every version prefixes it.
_TES_POOL_ID = re.compile(r"^tes-|-[0-9a-z]{32}-[0-9a-z]{8}$")
# The jobs of Data Factory and TES, which hold unrelated work and never end.
EVERLASTING_JOB = Q(key__startswith=_JOB_IDS[Engine.DATA_FACTORY].pattern) | Q(
    key=F("pool_key"), key__regex=_TES_POOL_ID.pattern
)


def engine_of(job: Job) -> Engine | None:
    if job.key == job.pool_key and _TES_POOL_ID.search(job.key):
        return Engine.TES
    return next((engine for engine, pattern in _JOB_IDS.items() if pattern.match(job.key)), None)


def process_of(job: Job) -> str:
    """Return the name of a Nextflow job's process, as far as its id has it. Empty for any other job."""
    found = _JOB_IDS[Engine.NEXTFLOW].match(job.key)
    return job.name[found.end() :] if found else ""
