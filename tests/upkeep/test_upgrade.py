"""A database and a backup that release 0.1.0 wrote, opened by today's code. `released/record.py` made them."""

import gzip
import json
import lzma
import subprocess
from contextlib import ExitStack, contextmanager
from io import StringIO
from pathlib import Path
from types import SimpleNamespace

import msgspec
import pytest
import time_machine
from django.apps import apps
from django.conf import settings
from django.core.management import call_command
from django.db import connection
from django.test import Client, override_settings
from django.utils import timezone

from dashboard import simulator
from dashboard.accounts.models import Account
from dashboard.actions import execute
from dashboard.actions.models import Operation
from dashboard.base.crypto import decrypt
from dashboard.bulk.models import Bulk
from dashboard.cli.command import prepare_database
from dashboard.mirror.models import Job, Node, Pool, Schedule, Task
from dashboard.mirror.sync.foreground import sync_account
from dashboard.status.models import StatusPage
from dashboard.triage.models import FailureGroup, Incident
from dashboard.upkeep.rekey import check_secrets
from dashboard.upkeep.run import run_after_sync
from tests.conftest import PASSWORD
from tests.services import program

RELEASED = Path(__file__).with_name("released")
RENAMED_TABLES = {
    "upkeep_run": "upkeep_periodicrun",
    "triage_entry": "triage_incidententry",
    "triage_study": "triage_rulecache",
    "triage_sorting": "triage_groupingstate",
}
RENAMED_COLUMNS = {"chore": "name", "doubted": "maybe_sent"}
SECRET_KEY = "a-key-for-tests-only-" + "0123456789" * 4
HEADER, *PAGES, _ = map(json.loads, gzip.decompress((RELEASED / "backup").read_bytes()).splitlines())

pytestmark = pytest.mark.django_db


@contextmanager
def new_database(folder):
    """Turns the connection to an empty database, so that a migration that fails spoils no other test."""

    def connect_to(name):
        connection.close()
        if connection.vendor == "postgresql":
            connection.close_pool()
        connection.settings_dict["NAME"] = name

    usual, name = connection.settings_dict["NAME"], str(folder / "batchdeck.sqlite3")
    if connection.vendor == "postgresql":
        name = folder.name
        connection.cursor().execute(f"CREATE DATABASE {name}")
    connect_to(name)
    try:
        yield name
    finally:
        connect_to(usual)


def rows_in_database():
    with connection.cursor() as cursor:
        tables = {}
        for table in set(connection.introspection.table_names(cursor)):
            rows = cursor.execute(f'SELECT * FROM "{table}"').fetchall()
            tables[table] = [dict(zip((column[0] for column in cursor.description), row, strict=True)) for row in rows]
    return tables


def upgrade_database(name):
    content = lzma.decompress((RELEASED / f"{connection.vendor}.xz").read_bytes())
    if connection.vendor == "sqlite":
        Path(name).write_bytes(content)
    else:
        psql = [program("psql"), "-qv", "ON_ERROR_STOP=1", settings.TEST_SERVERS[0].url(name)]
        subprocess.run(psql, input=content, check=True, capture_output=True)
    before = rows_in_database()
    prepare_database()
    return before, rows_in_database()


def restore_backup():
    call_command("restore", RELEASED / "backup", stdout=StringIO())
    before, after = {}, {}
    for page in PAGES:
        rows = [dict(zip(page["columns"], row, strict=True)) for row in page["rows"]]
        before.setdefault(page["table"].replace(".", "_"), []).extend(rows)
    for model in apps.get_models(include_auto_created=True):
        after[model._meta.db_table] = json.loads(msgspec.json.encode(list(model._base_manager.values())))
    return before, after


def as_named_today(tables):
    def column(name):
        return RENAMED_COLUMNS.get(name, name.replace("sealed_", "encrypted_"))

    return {
        RENAMED_TABLES.get(table, table): [{column(name): value for name, value in row.items()} for row in rows]
        for table, rows in tables.items()
    }


@pytest.fixture(scope="module", params=["database", "backup"])
def opened(request, django_db_setup, django_db_blocker, tmp_path_factory):
    """The rows of each table before and after, and the secrets that people were given."""
    restored = request.param == "backup"
    with ExitStack() as stack:
        stack.enter_context(django_db_blocker.unblock())
        stack.enter_context(override_settings(SECRET_KEY=SECRET_KEY))
        stack.enter_context(time_machine.travel(HEADER["made_at"]))
        name = stack.enter_context(new_database(tmp_path_factory.mktemp("released")))
        before, after = restore_backup() if restored else upgrade_database(name)
        secrets = json.loads((RELEASED / f"{'sqlite' if restored else connection.vendor}.json").read_text())
        yield SimpleNamespace(restored=restored, before=as_named_today(before), after=after, **secrets)


def meant_to_last(table, row, restored):
    """The values of a row that must be there afterwards."""
    if table == "upkeep_periodicrun" and row["name"] == "send alerts":
        return {}
    if table == "django_content_type":
        return only(row, "id app_label")
    if table == "bulk_item" and not row["subject"]:
        # An upgrade names it.
        row = {column: value for column, value in row.items() if column != "subject"}
    if table == "analytics_jobsummary":
        # The tally gives the pace of a job whose tasks are deleted.
        return {column: value for column, value in row.items() if column != "backlog"}
    if table == "accounts_account":
        # The two have one endpoint, and one was read-only.
        return row | {"read_only": True}
    if restored:
        # A restore ends what was under way: see test_backup.py.
        if table == "actions_hold":
            return only(row, "id pool_id encrypted_autoscale until targets user_name began_with_id")
        if table == "actions_operation" and not row["finished_at"]:
            return only(row, "id account_id action subject parameters reason user_id token_id user_name created_at")
        if table == "actions_taskresult" and row["status"] == "unsent":
            return only(row, "id operation_id position name")
        if table == "bulk_bulk" and not row["finished_at"]:
            return only(row, "id account_id action description total parameters user_id token_id created_at")
        if table == "bulk_item" and row["state"] in ("waiting", "started"):
            return only(row, "id bulk_id target_pk operation_id")
    return row


def only(row, columns):
    return {column: row[column] for column in columns.split()}


def test_every_row_keeps_every_value(opened):
    lost = [
        (table, values)
        for table, rows in opened.before.items()
        for row in rows
        if (values := meant_to_last(table, row, opened.restored))
        and not any(values.items() <= found.items() for found in opened.after[table])
    ]
    assert lost == []


def test_every_secret_decrypts(opened):
    assert check_secrets().unreadable == {}
    assert [decrypt(each.encrypted_secret) for each in Account.objects.all()] == [simulator.Account("prod").key] * 2


def test_the_password_signs_in(opened, client):
    client.post("/login/", {"login": "admin", "password": PASSWORD})
    assert client.get("/settings/people/").status_code == 200


def test_a_session_outlives_an_upgrade_but_not_a_restore(opened, client):
    client.cookies["sessionid"] = opened.session
    assert client.get("/settings/people/").status_code == (302 if opened.restored else 200)


def test_the_token_reads_both_accounts_of_one_endpoint(opened, client):
    answer = client.get("/api/v1/accounts/", headers={"Authorization": f"Bearer {opened.token}"})
    assert [each["id"] for each in answer.json()["results"]] == ["prod", "twin"]


def test_the_status_link_opens(opened):
    assert "Our run" in Client().get(opened.status_link).text


def test_the_pages_open(opened, pages_as):
    admin = pages_as("admin")
    pages = ["/", "/incidents/", "/operations/", "/audit/", "/usage/", "/usage/prices/", "/accounts/twin/"]
    pages += [f"/accounts/prod/{page}" for page in ("", "quotas/", "pools/etl/timeline/")]
    pages += [f"/settings/{page}/" for page in ("accounts", "alerts", "system")]
    for model in (Operation, Bulk, StatusPage, Incident, FailureGroup, Pool, Job, Schedule):
        pages += [each.get_absolute_url() for each in model.objects.all()]
    pages += [model.objects.first().get_absolute_url() for model in (Node, Task)]
    assert [page for page in pages if admin.get(page).status_code != 200] == []


def test_workers_take_it_up(opened, settings):
    """Azure has lost all that was there, so what was under way can only end."""
    settings.CALLS_PER_MINUTE = 1_000_000
    Account.objects.update(read_only=False)
    account = Account.objects.get(name="prod")
    with simulator.serve(simulator.Account("prod")) as server, time_machine.travel(timezone.now()) as clock:
        account.url = server.url
        account.save()
        for _ in range(3):
            clock.shift(180)
            assert sync_account(account, threads=1) + run_after_sync(account) == []
            unfinished = Operation.objects.filter(finished_at=None)
            for _ in range(unfinished.update(due_at=timezone.now())):
                execute.run_next(account.pk)
    assert list(unfinished.values_list("action", "state", "message")) == []
