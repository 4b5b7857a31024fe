import gc
import os
import shutil
from contextlib import ExitStack
from functools import cache
from types import SimpleNamespace

import pytest
import time_machine
from django.conf import settings
from django.contrib.auth.hashers import make_password
from django.core.cache import caches
from django.core.files import locks
from django.test import Client
from django.utils import timezone
from hypothesis import HealthCheck
from hypothesis import settings as hypothesis_settings
from rest_framework.test import APIClient

from dashboard import simulator
from dashboard.access.models import Grant, Role, Team, User
from dashboard.access.tokens import issue_token
from dashboard.accounts import connect
from dashboard.accounts.models import Account
from dashboard.actions import execute
from dashboard.actions.models import Operation
from dashboard.base.batches import grouped
from dashboard.base.broker import Queue
from dashboard.base.crypto import encrypt
from dashboard.mirror.sync.foreground import sync_account
from dashboard.teams.manage import save_team
from dashboard.upkeep.heartbeats import SCHEDULER
from dashboard.upkeep.models import Heartbeat
from tests.browser import DESKTOP, chromium
from tests.processes import batchdeck, running
from tests.services import free_port
from tests.workers import Workers

PASSWORD = "correct horse battery"
SLOWEST = ("test_faults", "test_every_page", "test_ten_jobs", "test_api_fuzz", "browser", "test_recordings")

hypothesis_settings.register_profile(
    "seeded", derandomize=True, deadline=None, database=None, suppress_health_check=list(HealthCheck)
)
hypothesis_settings.load_profile("seeded")


@pytest.hookimpl(trylast=True)
def pytest_collection_modifyitems(config, items):
    # The longest go first, so that no worker is left with one at the end.
    items.sort(key=lambda item: [*(name in item.path.name for name in SLOWEST), True].index(True))
    # All that has been imported is here to stay, and would slow every garbage collection.
    gc.freeze()
    # On PostgreSQL, leave out what would only repeat the run on SQLite.
    if settings.TEST_SERVERS:
        items[:] = [item for item in items if _uses_database(item) and not item.get_closest_marker("embedded_only")]
        # The cases of one test differ in their data more than in their queries, so the first and last will do.
        cases = grouped(items, lambda item: (item.path, item.originalname)).values()
        kept = {item for alike in cases for item in (alike if os.environ.get("EVERY_CASE") else (alike[0], alike[-1]))}
        items[:] = [item for item in items if item in kept or item.get_closest_marker("postgres_only")]
    else:
        items[:] = [item for item in items if not item.get_closest_marker("postgres_only")]


def _uses_database(item):
    return item.get_closest_marker("django_db") or {"db", "transactional_db"} & set(item.fixturenames)


@pytest.fixture(scope="session")
def migrated(tmp_path_factory, worker_id):
    """An empty SQLite database to copy. It is migrated once for all workers, since that takes seconds."""
    own = tmp_path_factory.getbasetemp()
    folder = (own if worker_id == "master" else own.parent) / "migrated"
    folder.mkdir(exist_ok=True)
    with (folder / "lock").open("w") as lock:
        locks.lock(lock, locks.LOCK_EX)
        done = batchdeck("user", "list", BATCHDECK_DATA_DIR=folder, DATABASE_URL=None, REDIS_URL=None)
    assert done.returncode == 0, done.stderr
    return folder / "batchdeck.sqlite3"


@pytest.fixture(scope="session")
def django_db_keepdb():
    return not settings.TEST_SERVERS


@pytest.fixture(scope="session")
def django_db_modify_db_settings(request):
    if not settings.TEST_SERVERS:
        shutil.copy(request.getfixturevalue("migrated"), settings.DATA_DIR)
    with ExitStack() as servers:
        for server in settings.TEST_SERVERS:
            servers.enter_context(server)
        yield


@pytest.fixture(autouse=True)
def _forget():
    yield
    caches["default"].clear()


@pytest.fixture(autouse=True)
def _no_time_limits(monkeypatch):
    """Work that stops after so many real seconds would do less on a busy machine. Its own tests set the limit."""
    for module in (
        "workloads.folders",
        "workloads.follow",
        "analytics.summarise",
        "triage.collect",
        "triage.evidence",
        "triage.side_tasks",
        "triage.stuck.commands",
    ):
        monkeypatch.setattr(f"dashboard.{module}.TIME_LIMIT_SECONDS", 3600)
    monkeypatch.setattr("dashboard.base.batches.TIME_LIMIT_SECONDS", 3600)
    monkeypatch.setattr("dashboard.mirror.sync.poll_run.SLICE_SECONDS", 3600)


@pytest.fixture
def add_account(db):
    """Serves a simulated account, and adds it to the dashboard."""
    with ExitStack() as servers:

        def add(azure):
            url = servers.enter_context(simulator.serve(azure)).url
            return Account.objects.create(
                name=azure.name, azure_name=azure.name, url=url, encrypted_secret=encrypt(azure.key)
            )

        yield add


@pytest.fixture
def azure():
    """The simulator's side of `account`."""
    return simulator.Account("prod")


@pytest.fixture
def account(add_account, azure):
    return add_account(azure)


@pytest.fixture
def sync(account, settings):
    """One complete pass over `account`, which must succeed."""
    settings.CALLS_PER_MINUTE = 1_000_000

    def run():
        assert sync_account(account, threads=1) == []

    return run


@pytest.fixture
def carry_out(azure, sync):
    """Plays the worker, without its pauses, until every operation has ended. Returns the newest."""

    def run(rounds=30):
        unfinished = Operation.objects.filter(finished_at=None)
        for _ in range(rounds):
            for pk, account_id in unfinished.values_list("pk", "account"):
                unfinished.filter(pk=pk).update(due_at=timezone.now())
                execute.run_next(account_id)
            if not unfinished.exists():
                break
            azure.clock.advance(3)
            sync()
        return Operation.objects.latest("created_at")

    return run


@pytest.fixture
def workers(account, azure, monkeypatch):
    """Stops the clock, for the simulator too. It moves as they work."""
    with time_machine.travel(timezone.now().replace(microsecond=0), tick=False) as clock:
        monkeypatch.setattr(connect, "time", SimpleNamespace(sleep=clock.shift))
        yield Workers(account, azure, clock)


@pytest.fixture
def workers_alive(db):
    """Pages show a banner when no worker is running."""
    Heartbeat.objects.bulk_create(Heartbeat(role, role, timezone.now()) for role in (*Queue, SCHEDULER))


@pytest.fixture
def busy(azure, sync, workers_alive):
    """An account with something of everything, synced."""
    azure.clock.freeze()
    azure.add_pool("Render", dedicated=3, spot=1, startTask={"commandLine": "mount-assets"}, ago=7200)
    azure.add_pool("etl", dedicated=2, ago=7200).fail_resize(
        "AllocationFailed", dedicated=8, Reason="The subnet is full.", ago=3600
    )
    azure.pools["etl"].nodes.all()[0].make_unusable(ago=3600)
    azure.add_job("Frames", pool="Render", ago=7200)
    azure.add_tasks("Frames", 60, prefix="done", state="completed", ago=600)
    azure.add_tasks("Frames", 3, prefix="bad", state="completed", exit_code=137, stderr="Killed\n", ago=600)
    azure.add_tasks("Frames", 10, seconds=3600, ago=60)
    azure.add_schedule("nightly", pool="etl")
    sync()


@cache
def _password_hash():
    return make_password(PASSWORD)


@pytest.fixture
def person(db):
    """Someone with a role on all accounts, or only on an account or a team. Their password is PASSWORD."""

    def make(role, only_on=None):
        name = f"{role}-of-{only_on.name}" if only_on else role
        place = {"team" if isinstance(only_on, Team) else "account": only_on}
        user, new = User.objects.get_or_create(username=name, defaults={"password": _password_hash()})
        if new:
            Grant.objects.create(user=user, role=Role[role.upper()], **place)
        return user

    return make


@pytest.fixture
def add_team(db):
    """Makes a team. Unless told, it owns the pools and jobs whose ids start with its name."""

    def add(name, **selection):
        return save_team({"name": name} | (selection or {"pools": [f"{name}*"], "jobs": [f"{name}*"]}), actor="test")

    return add


@pytest.fixture
def pages_as(person):
    def make(role, only_on=None):
        client = Client()
        client.force_login(person(role, only_on))
        return client

    return make


@pytest.fixture
def api_as(person):
    def make(role, only_on=None):
        client = APIClient(HTTP_AUTHORIZATION=f"Bearer {issue_token(person(role, only_on), actor='test')}")
        client.default_format = "json"
        return client

    return make


@pytest.fixture
def served(transactional_db):
    """The URL of a real `batchdeck serve`, workers and all, on the tests' database."""
    port = free_port()
    with running("serve", "--port", port, until="Batchdeck is at") as serve:
        yield f"http://127.0.0.1:{port}"
        assert "Traceback" not in serve.output


@pytest.fixture
def browser_as(served, person):
    """A Chromium page on `served`, signed in. The test fails if a script throws or the content policy is broken."""
    problems = []
    with chromium() as browser:

        def open_page(role, **options):
            context = browser.new_context(base_url=served, **{"viewport": DESKTOP} | options)
            if role:
                client = Client()
                client.force_login(person(role))
                context.add_cookies([{"name": "sessionid", "value": client.cookies["sessionid"].value, "url": served}])
            page = context.new_page()
            page.on("pageerror", lambda error: problems.append(str(error)))
            page.on("console", lambda line: "Content Security" in line.text and problems.append(line.text))
            return page

        yield open_page
    assert problems == []
