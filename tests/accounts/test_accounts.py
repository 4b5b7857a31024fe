"""Adding accounts by page, command and variables, and looking after them."""

import base64
from contextlib import suppress
from html import unescape

import pytest
from django.core.management import CommandError, call_command

from dashboard import simulator
from dashboard.access.models import Grant
from dashboard.accounts.budget import Share
from dashboard.accounts.forms import AccountForm
from dashboard.accounts.models import Account, EnvironmentKey
from dashboard.actions.models import Hold
from dashboard.alerts.models import Channel
from dashboard.audit.trail import record
from dashboard.base.crypto import decrypt, encrypt
from dashboard.cli.accounts import add_from_environment
from dashboard.mirror.models import Job, Task
from dashboard.mirror.sync.schedule import queue
from tests.services import free_port

WRONG_KEY = base64.b64encode(b"w" * 64).decode()


@pytest.fixture
def url(azure):
    with simulator.serve(azure) as server:
        yield server.url


@pytest.fixture(params=["page", "command", "variables"])
def add(request, pages_as, command, monkeypatch):
    """Adds the account `prod` in one of the three ways. Returns the refusal, if there is one."""

    def run(url, key):
        if request.param == "page":
            fields = {"name": "prod", "url": url, "auth": "shared-key", "secret": key}
            answer = pages_as("admin").post("/settings/accounts/add/", fields)
            return unescape(answer.text) if answer.status_code == 400 else None
        monkeypatch.setenv("AZURE_BATCH_ACCESS_KEY", key)
        try:
            if request.param == "command":
                command("account", "add", "prod", "--url", url)
            else:
                monkeypatch.setenv("AZURE_BATCH_ENDPOINT", url)
                monkeypatch.setenv("AZURE_BATCH_ACCOUNT", "prod")
                add_from_environment()
        except CommandError as error:
            return str(error)

    return run


def test_only_an_account_that_answers_is_added_and_its_key_is_encrypted(add, url, azure, trail, pages_as):
    for given_url, key, cause in (
        (url, WRONG_KEY, "Azure rejected the key for the account named prod"),
        (url, azure.key[:-5], "cut short"),
        (f"{url}/pools", azure.key, "no path or query"),
        ("htps://prod.westeurope.batch.azure.com", azure.key, "must start with https://"),
        (f"127.0.0.1:{free_port()}", azure.key, "was refused"),
    ):
        refusal = add(given_url, key)
        assert cause in refusal
        assert not Account.objects.exists()
    assert add(f" {url.removeprefix('http://')}/ ", f"{azure.key}\n") is None
    account = Account.objects.get()
    assert (account.name, account.url, decrypt(account.encrypted_secret)) == ("prod", url, azure.key)
    assert azure.key not in f"{vars(account)} {[vars(entry) for entry in trail()]}"
    assert len(trail("account.added")) == 1
    for page in ("/settings/accounts/", "/settings/accounts/prod/credentials/", "/api/v1/settings/accounts/"):
        assert azure.key not in pages_as("admin").get(page).text


def test_a_refused_form_names_each_bad_value_and_keeps_what_was_typed(pages_as):
    fields = {"name": "my prod", "url": "prod.westeurope.batch.azure.com", "auth": "service-principal"}
    refused = pages_as("admin").post("/settings/accounts/add/", fields | {"api_version": "latest"})
    assert set(refused.context["form"].errors) == {"name", "api_version", "tenant_id", "client_id", "secret"}
    for text in ("Use only letters", "An API version looks like", "needed to sign in with", 'value="my prod"'):
        assert text in refused.text


def test_the_form_is_filled_from_a_link_but_never_with_a_secret(pages_as):
    page = pages_as("admin").get("/settings/accounts/add/?name=picked&secret=from-a-link").text
    assert 'value="picked"' in page
    assert 'value="from-a-link"' not in page


def test_the_variables_are_taken_once_and_a_changed_key_is_followed(account, azure, monkeypatch):
    monkeypatch.setenv("AZURE_BATCH_ENDPOINT", account.url)
    monkeypatch.setenv("AZURE_BATCH_ACCOUNT", "prod")
    monkeypatch.setenv("AZURE_BATCH_ACCESS_KEY", azure.key)
    assert add_from_environment() is None
    Account.objects.update(encrypted_secret=encrypt(WRONG_KEY))
    assert add_from_environment().startswith("Updated the key of prod")
    for model in (Account, EnvironmentKey):
        model.objects.all().delete()
    monkeypatch.delenv("AZURE_BATCH_ACCESS_KEY")
    with pytest.raises(CommandError, match="AZURE_BATCH_ACCESS_KEY is not"):
        add_from_environment()


def test_a_key_is_replaced_only_by_one_that_works_and_never_the_endpoint(account, azure, pages_as):
    admin = pages_as("admin")
    Account.objects.update(encrypted_secret=encrypt(WRONG_KEY), paused=True)
    test = lambda: admin.post("/settings/accounts/prod/test/", follow=True).text  # noqa: E731
    assert "The test of prod failed. Azure rejected the key" in test()
    fields = {"auth": "shared-key", "url": f"127.0.0.1:{free_port()}"}
    assert admin.post("/settings/accounts/prod/credentials/", fields | {"secret": "AAAA"}).status_code == 400
    assert decrypt(Account.objects.get().encrypted_secret) == WRONG_KEY
    assert admin.post("/settings/accounts/prod/credentials/", fields | {"secret": azure.key}).status_code == 302
    assert "prod listed its pools and jobs" in test()
    assert Account.objects.values_list("url", "paused").get() == (account.url, True)


def test_a_key_is_rotated_by_command(account, azure, command, monkeypatch):
    Account.objects.update(encrypted_secret=encrypt(WRONG_KEY))
    monkeypatch.setenv("AZURE_BATCH_ACCESS_KEY", azure.key)
    assert "now uses the new credentials" in command("account", "rotate", "PROD")
    assert decrypt(Account.objects.get().encrypted_secret) == azure.key


def test_pausing_stops_polls_and_is_recorded_with_its_reason(account, sync, workers_alive, pages_as, api_as, trail):
    sync()
    account.polls.update(due_at=account.added_at)
    for _ in range(2):
        pages_as("admin").post("/settings/accounts/prod/pause/", {"reason": "Migration"})
    assert not queue(account.pk, Share.LISTS).exists()
    api = api_as("admin")
    assert api.patch("/api/v1/settings/accounts/prod/", {"pasued": False}).status_code == 400
    assert api.patch("/api/v1/settings/accounts/prod/", {"paused": False}).json()["state"] == "fresh"
    assert queue(account.pk, Share.LISTS).exists()
    assert [(entry.event, entry.reason) for entry in trail("account")] == [
        ("account.paused", "Migration"),
        ("account.resumed", ""),
    ]


def test_removing_an_account_forgets_it_but_not_its_trail(azure, account, sync, pages_as, person, api_as, trail):
    azure.add_pool("p1")
    azure.add_job("j1", pool="p1")
    azure.add_tasks("j1", 5)
    sync()
    person("viewer", account)
    api_as("operator").post("/api/v1/accounts/prod/jobs/j1/terminate/")
    admin = pages_as("admin")
    assert "That is not prod." in admin.post("/settings/accounts/prod/remove/", {"name": "test"}).text
    assert Task.objects.count() == 5
    admin.post("/settings/accounts/prod/remove/", {"name": "prod"})
    assert [model.objects.count() for model in (Account, Job, Task)] == [0, 0, 0]
    assert not Grant.objects.filter(user__username="viewer-of-prod").exists()
    assert trail("account.removed")[0].summary.endswith("1 operation is left unfinished.")
    assert azure.record.writes() == []


def test_an_endpoint_is_not_added_again_under_another_name_or_spelling(account, azure, command, pages_as, monkeypatch):
    monkeypatch.setenv("AZURE_BATCH_ACCESS_KEY", azure.key)
    monkeypatch.setenv("AZURE_BATCH_ACCOUNT", "again")
    for url in (account.url, f"{account.url.upper()}/", account.url.replace("127.0.0.1", "LocalHost.")):
        fields = {"name": "again", "azure_name": "prod", "url": url, "auth": "shared-key", "secret": azure.key}
        assert "already here, as prod" in pages_as("admin").post("/settings/accounts/add/", fields).text
        with pytest.raises(CommandError, match="already here, as prod"):
            command("account", "add", "again", "--url", url, "--azure-name", "prod")
        monkeypatch.setenv("AZURE_BATCH_ENDPOINT", url)
        assert add_from_environment() is None
    assert Account.objects.count() == 1


@pytest.mark.parametrize(
    "spelling",
    ["Prod.WestEurope.batch.azure.com.", "https://prod.westeurope.privatelink.batch.azure.com:443/"],
)
def test_other_spellings_of_azures_endpoints_are_the_same_account(db, spelling):
    Account.objects.create(name="prod", url="https://prod.westeurope.batch.azure.com")
    # Without a key, so that nothing is contacted whatever the outcome.
    form = AccountForm({"name": "again", "url": spelling, "auth": "shared-key"})
    assert form.errors["url"] == ["This account is already here, as prod."]


@pytest.fixture
def twin(account):
    return Account.objects.create(
        name="twin", azure_name="prod", url=account.url, encrypted_secret=account.encrypted_secret
    )


def test_admins_are_told_of_an_endpoint_that_is_here_twice(twin, pages_as, command):
    told = "prod and twin are the same Batch account."
    assert told in pages_as("admin").get("/").text
    assert told not in pages_as("viewer").get("/").text
    with suppress(CommandError):
        command("doctor")
    assert told in command.output.getvalue()


def test_read_only_holds_under_both_names(twin, api_as):
    api = api_as("admin")
    api.patch("/api/v1/settings/accounts/prod/", {"read_only": True})
    refused = api.post("/api/v1/accounts/twin/jobs/", {"id": "j1", "poolInfo": {"poolId": "p1"}})
    assert refused.json() == {"detail": "twin is switched to read-only."}


def test_an_upgrade_locks_a_twin_and_keeps_rotations_and_removals(transactional_db, twin, account):
    Account.objects.filter(pk=account.pk).update(read_only=True)
    record("ann", "account.changed", "Replaced the account's credentials (Account key).", account=account)
    record("ann", "account.removed", "Removed the account at https://a.b.batch.azure.com. 1 operation had not ended.")
    call_command("migrate", "accounts", "0003", verbosity=0)
    call_command("migrate", verbosity=0)
    assert dict(Account.objects.values_list("name", "read_only")) == {"prod": True, "twin": True}
    assert {each.endpoint for each in EnvironmentKey.objects.all()} == {account.url, "https://a.b.batch.azure.com"}


def test_a_firewall_is_not_blamed_on_the_key(account, azure, command):
    azure.faults.error("AuthorizationFailure", times=None)
    with pytest.raises(CommandError):
        command("doctor")
    assert "firewall turns this server away" in command.output.getvalue()
    assert "account rotate" not in command.output.getvalue()


@pytest.mark.parametrize("by", ["page", "command"])
def test_removing_an_account_says_what_ends_with_it(by, account, azure, sync, pages_as, api_as, command, trail):
    azure.add_pool("auto")
    sync()
    Hold.objects.create(pool=account.pools.get(), until=account.added_at)
    Channel.objects.create(name="On-call", all_accounts=False).accounts.add(account)
    api, admin, path = api_as("admin"), pages_as("admin"), "/settings/accounts/prod/remove/"
    for title in ("Private", "Frames"):
        page = api.post("/api/v1/status-pages/", {"account": "prod", "title": title, "jobs": ["*"]}).json()
    api.post(f"/api/v1/status-pages/{page['id']}/publish/")
    said = admin.get(path).text if by == "page" else command("account", "remove", "prod")
    admin.post(path, {"name": "prod"})
    for loss in ("stop working: “Frames”.", "formula or size back: auto.", "with no account: On-call."):
        assert loss in said
        assert loss in trail("account.removed")[0].summary
