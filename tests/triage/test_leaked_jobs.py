"""Only jobs that nothing will come back to are offered, and each is checked again when the button is pressed."""

import math

import pytest

from dashboard.mirror.engines import Engine, engine_of
from dashboard.mirror.models import Job
from dashboard.simulator import SUCCESS
from dashboard.simulator.engines import Nextflow, Step
from tests.triage.conftest import DAY, HOUR, MINUTE

TES = "TES-prod-D2s_v3-ABCDEFGHIJKLMNOPQRSTUVWXYZ234567-K5QW2ZLB"


def step(process):
    return f"job-1742050b17039dbbc159-{process}"


def leaked(triage):
    return next((each for each in triage(several=True) if each.rule == "jobs-leaked"), None)


def offered(incident):
    return set(Job.objects.filter(pk__in=incident.remedies[0].targets).values_list("name", flat=True))


def add(azure, job, pool, ago, *lots):
    """Adds a job, with a finished task so long ago for each of `lots`."""
    if pool not in azure.pools and pool != "gone":
        azure.add_pool(pool, 1, ago=90 * DAY)
    azure.add_job(job, pool, ago=ago)
    for when in lots:
        azure.add_tasks(job, state="completed", ago=when)


def run_and_delete(azure, job, ago):
    [task] = azure.add_tasks(job, state="running", ago=ago + MINUTE, seconds=math.inf)
    task.finish(SUCCESS, ago=ago)
    task.remove()


@pytest.mark.parametrize(
    ("job", "pool", "engine"),
    [
        (step("sayHello"), "p1", Engine.NEXTFLOW),
        (TES, TES, Engine.TES),
        (TES[4:], TES[4:], Engine.TES),
        ("adfv2-etl", "etl", Engine.DATA_FACTORY),
        ("snakejob-2024-05-01T10-00-00", "p1", Engine.SNAKEMAKE),
        ("render", "render", None),
        ("job-20240501-render", "p1", None),
    ],
)
def test_an_engine_is_known_by_its_job_ids(job, pool, engine):
    assert engine_of(Job(key=job.lower(), pool_key=pool.lower())) is engine


def test_one_sync_offers_only_what_nothing_will_come_back_to(azure, account, triage, press, frozen):
    add(azure, TES, TES, 9 * DAY)
    add(azure, "adfv2-etl", "etl", 60 * DAY, 20 * DAY)
    add(azure, "weekly", "p1", 60 * DAY, 19 * DAY, 12 * DAY, 5 * DAY)
    add(azure, "monthly", "p1", 90 * DAY, 55 * DAY, 25 * DAY)
    for job, ago in (("tidy", 2 * MINUTE), ("tidy-and-weekly", 5 * DAY)):
        add(azure, job, f"of-{job}", 30 * DAY)
        run_and_delete(azure, job, ago)
    add(azure, step("WAITS"), "nf", 4 * DAY)
    add(azure, step("WAITS_ELSEWHERE"), "nf-large", 3 * DAY)
    add(azure, step("WORKS"), "nf", 3 * DAY)
    add(azure, "cohort-42-extract", "p1", 3 * DAY, 2.9 * DAY)
    add(azure, "cohort-42-train", "p4", 3 * DAY)
    for job in (step("WORKS"), "cohort-42-train"):
        azure.add_tasks(job, state="running", seconds=math.inf, ago=2 * DAY)
    kept = {job.id for job in azure.jobs.all()}
    add(azure, step("CRASHED"), "nf", 9 * DAY, 8.9 * DAY)
    add(azure, "finished", "p1", 3 * DAY, 2.9 * DAY)
    add(azure, "never-used", "p1", 3 * DAY)
    add(azure, "once-weekly", "p1", 60 * DAY, 59 * DAY, 52 * DAY)
    add(azure, "gone", "gone", 3 * DAY)

    incident = leaked(triage)

    assert offered(incident) == {step("CRASHED"), "finished", "never-used", "once-weekly", "gone"}
    assert "terminatejob" not in incident.advice
    assert dict(incident.facts)["weekly"].startswith("Left out, because it has been given more tasks")
    press(incident, "Terminate 5 idle jobs")
    assert {job.id for job in azure.jobs.all() if job.state == "active"} == kept
    assert leaked(triage) is None


def test_a_nextflow_run_keeps_its_jobs_until_a_day_after_it_has_crashed(azure, sync, triage, frozen):
    steps = [Step("a", "TRIM", 90), Step("b", "ALIGN", 30 * HOUR, ("a",)), Step("c", "TRIM", 90, ("b",))]
    run = Nextflow(azure, [*steps, Step("d", "REPORT", 90, ("c",), delay=HOUR)])
    for seconds in (MINUTE, 5 * MINUTE, 28 * HOUR, 2.5 * HOUR):
        frozen(seconds)
        assert leaked(triage) is None
    run.crash()
    frozen(25 * HOUR)

    assert offered(leaked(triage)) == {job.id for job in run.jobs}


def test_what_happens_between_the_offer_and_the_press_keeps_a_job(azure, account, triage, press, frozen):
    add(azure, "got-a-task", "p1", 3 * DAY, 2.9 * DAY)
    add(azure, "got-one-and-deleted-it", "p2", 3 * DAY)
    add(azure, step("WAITS"), "nf", 3 * DAY)
    add(azure, step("WAKES"), "nf-large", 3 * DAY)
    add(azure, "still-idle", "p1", 3 * DAY, 2.9 * DAY)
    incident = leaked(triage)
    azure.add_tasks("got-a-task", state="completed", ago=2 * HOUR)
    run_and_delete(azure, "got-one-and-deleted-it", MINUTE)
    azure.add_tasks(step("WAKES"), seconds=HOUR)

    press(incident, "Terminate 5 idle jobs")

    assert [job.id for job in azure.jobs.all() if job.state != "active"] == ["still-idle"]


def test_terminatejob_is_advised_only_where_it_would_not_end_a_job_too_soon(azure, triage, frozen):
    azure.add_pool("p1", 2)
    add(azure, "finished", "p1", 3 * DAY, 2.9 * DAY)
    manager = {"jobManagerTask": {"id": "m", "commandLine": "plan", "killJobOnCompletion": False}}
    for name, job in (("managed", manager), ("fed", {}), ("being-fed", {})):
        azure.add_schedule(name, jobSpecification=job)
    frozen(HOUR + 20 * MINUTE)
    azure.add_tasks("being-fed:job-1", state="completed")

    found = {each.subject_name: each for each in triage(several=True)}

    assert {name for name, each in found.items() if "terminatejob" in each.advice} == {"managed", "prod"}
    assert [remedy.action for remedy in found["being-fed"].remedies] == [""]
