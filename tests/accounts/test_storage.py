import pytest

from dashboard.audit.models import Entry

PAGE, API = "/settings/accounts/prod/storage/", "/api/v1/settings/accounts/prod/"
ONE, TWO = "https://one.blob.core.windows.net", "https://two.blob.core.windows.net"


def test_an_admin_edits_the_allowed_storage_accounts_and_each_change_is_audited(account, pages_as, api_as):
    pages, api = pages_as("admin"), api_as("admin")
    assert api.get("/api/v1/settings/accounts/").json()["results"][0]["storage_accounts"] == []
    assert pages.post(PAGE, {"storage_accounts": f"two\r\none, {ONE}/"}).status_code == 302
    assert f"{ONE}\n{TWO}" in pages.get(PAGE).text
    assert api.patch(API, {"paused": False}).json()["storage_accounts"] == [ONE, TWO]
    assert api.patch(API, {"storage_accounts": ["one"]}).json()["storage_accounts"] == [ONE]
    assert [entry.summary for entry in Entry.objects.filter(event="account.storage").order_by("pk")] == [
        f"Allowed reading uploaded logs from {ONE} and {TWO}.",
        f"Stopped reading uploaded logs from {TWO}.",
    ]


@pytest.mark.embedded_only
def test_a_bad_list_changes_nothing_and_a_pasted_signature_is_not_shown_again(account, pages_as, api_as):
    api, pasted = api_as("admin"), f"{ONE}/logs?sv=2024&sig=hush"
    replies = [api.patch(API, {"storage_accounts": bad}) for bad in ([pasted], "one", [f"a{n:03}" for n in range(101)])]
    replies.append(pages_as("admin").post(PAGE, {"storage_accounts": pasted}))
    assert [(reply.status_code, "hush" in reply.text) for reply in replies] == [(400, False)] * 4
    assert api_as("admin", account).patch(API, {"storage_accounts": ["one"]}).status_code == 403
    account.refresh_from_db()
    assert account.storage_accounts == []
