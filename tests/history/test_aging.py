"""What concerns living resources takes the same work, however many dead ones there are."""

from datetime import timedelta

import pytest
from django.core.management import call_command
from django.db import connection
from django.db.migrations.executor import MigrationExecutor

from dashboard.access.tokens import issue_token
from dashboard.accounts.remove import remove_account
from dashboard.history import sampling
from dashboard.history.models import DailyUsage, PoolTotal
from dashboard.mirror.models import Job, Node, Poll, Pool, Task
from dashboard.search import find
from dashboard.status.models import StatusPage
from dashboard.status.selection import chosen_jobs
from dashboard.upkeep.periodic import PERIODIC_TASKS
from tests.history import aged
from tests.history.addresses import of_the_living, of_the_past
from tests.history.conftest import START

DELETED = aged.Shape(days=40, per_day=20, jobs_stay=False, ids_reused=False)
KEPT = aged.Shape(days=40, per_day=20, jobs_stay=True, ids_reused=True)
# A filter on part of an id reads the ids of all the jobs that Azure has.
READS_EVERY_KEPT_JOB = ("jobs/?search=", "jobs/?schedule_id=")


def steps(work):
    """How many steps SQLite's virtual machine takes. Unlike time, that is the same in every run."""
    taken = []
    connection.connection.set_progress_handler(lambda: taken.append(10), 10)
    try:
        assert getattr(work(), "status_code", 200) == 200
    finally:
        connection.connection.set_progress_handler(None, 0)
    return sum(taken)


@pytest.mark.embedded_only
@pytest.mark.parametrize("shape", [DELETED, KEPT], ids=["deleted", "kept"])
def test_no_page_or_periodic_task_reads_the_dead(azure, account, clock, pages_as, person, settings, monkeypatch, shape):
    for limit in ("MAX_PARENTS", "MAX_SCANNED"):
        monkeypatch.setattr(find, limit, 6)
    # A status page's patterns are tried on the jobs that ended this lately.
    monkeypatch.setattr("dashboard.status.selection.ENDED_JOBS_STAY", timedelta(hours=6))
    settings.CALLS_PER_MINUTE = 1_000_000
    aged.start_fresh(azure, account)
    pages, token = pages_as("operator"), {"Authorization": f"Bearer {issue_token(person('operator'), actor='test')}"}
    paths = [path for path in of_the_living(account, page_size=3) if not path.startswith("/api/")]
    works = {path: lambda path=path: pages.get(path, headers=token) for path in paths}
    works |= {
        name: lambda each=each: each.work(*[account][: each.per_account]) for name, each in PERIODIC_TASKS.items()
    }
    works["a sample"] = lambda: sampling._read(account, START, None)
    works["a status page's choice"] = lambda: list(chosen_jobs(account, StatusPage(jobs=["work*", "work0"])))
    fresh = {name: steps(work) for name, work in works.items()}

    aged.age(account, shape)
    aged.catch_up(account)

    # Going through the dead of the last 30 days alone would take several steps for each.
    allowed = 30 * shape.per_day * 2
    slower = {name: more for name, work in works.items() if (more := steps(work) - fresh[name]) > allowed}
    excused = [name for name in slower if shape.jobs_stay and any(part in name for part in READS_EVERY_KEPT_JOB)]
    assert {name: slower[name] for name in slower if name not in excused} == {}
    old = Pool.objects.filter(gone_at__lt=START - timedelta(days=30))
    assert old.exists()
    assert not Poll.objects.filter(pool__in=old).exists()
    assert not Poll.objects.filter(job__tasks_expired_at__isnull=False).exists()


def test_an_old_database_of_the_first_release_gives_the_same_answers_once_it_has_caught_up(
    transactional_db, azure, account, clock, api_as, pages_as, settings
):
    settings.CALLS_PER_MINUTE = 1_000_000
    aged.start_fresh(azure, account)
    aged.age(account, aged.Shape(days=40, per_day=3, jobs_stay=True, ids_reused=True))
    api, pages = api_as("viewer"), pages_as("viewer")
    past = of_the_past(account)
    reports = [path for path in past if path.startswith("/api/") and "usage/" in path and "ordering" not in path]

    def answers():
        metrics = [line for line in api.get("/metrics").text.splitlines() if line.startswith("batchdeck_jobs")]
        return metrics, [api.get(path).json() for path in reports[::2]]

    before = answers()
    try:
        MigrationExecutor(connection).migrate([("history", "0001_initial"), ("mirror", "0001_initial")])
    finally:
        call_command("migrate", verbosity=0)
    aged.catch_up(account)

    assert PoolTotal.objects.count() == 120
    assert Job.objects.filter(unsettled=False).count() >= 119
    assert answers() == before
    assert {pages.get(path, follow=True).status_code for path in past[::7] if not path.startswith("/api/")} == {200}
    remove_account(account, actor="test")
    assert not any(model.objects.exists() for model in (Pool, Node, Job, Task, PoolTotal, DailyUsage))
