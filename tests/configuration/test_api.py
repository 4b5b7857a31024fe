import pytest

from dashboard import simulator
from dashboard.accounts.models import Account
from dashboard.audit.models import Entry

ACCOUNTS = "/api/v1/settings/accounts/"


@pytest.fixture
def body(azure, endpoint):
    return {"name": "prod", "url": endpoint, "secret": azure.key}


def test_an_account_is_added_and_its_key_is_never_shown(api_as, body, azure, export):
    api, once = api_as("admin"), {"Idempotency-Key": "one"}
    body |= {"read_only": True, "storage_accounts": ["logs"]}
    answer, again = (api.post(ACCOUNTS, body, headers=once) for _ in range(2))
    assert (answer.status_code, again.status_code, again.json()) == (201, 201, answer.json())
    assert (answer.json()["id"], answer.json()["read_only"]) == ("prod", True)
    assert answer.json()["storage_accounts"] == ["https://logs.blob.core.windows.net"]
    assert api.get(answer["Location"]).json()["url"] == body["url"]
    assert Account.objects.get().has_secret(azure.key)
    assert Entry.objects.get(event="account.added").actor == "admin"
    assert azure.key not in f"{answer.content}{api.get(ACCOUNTS).content}{list(Entry.objects.values())}"
    assert set(api.post(ACCOUNTS, body).json()["errors"]) == {"name", "url"}


@pytest.mark.parametrize(
    ("change", "field", "said"),
    [
        ({"secret": simulator.Account("other").key}, "non_field_errors", "Azure rejected the key"),
        ({"secret": None}, "secret", "This is needed to sign in"),
        ({"name": "a b"}, "name", "Use only letters"),
        ({"secrets": "x"}, "secrets", "Did you mean secret?"),
        ({"storage_accounts": ["?"]}, "storage_accounts", "Entry 1"),
    ],
)
def test_an_account_is_checked_as_in_the_form(api_as, body, change, field, said):
    answer = api_as("admin").post(ACCOUNTS, body | change)
    assert (answer.status_code, list(answer.json()["errors"])) == (400, [field])
    assert said in answer.json()["detail"]
    assert not Account.objects.exists()


def test_only_an_admin_of_the_dashboard_adds_one(api_as, body, add_account, add_team):
    other = add_account(simulator.Account("other"))
    for api in (api_as("operator"), api_as("admin", other), api_as("admin", add_team("render"))):
        assert api.post(ACCOUNTS, body).status_code == 403
    assert Account.objects.get() == other
