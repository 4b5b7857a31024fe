import re
from functools import partial
from html import unescape

import pytest
from django.utils.html import strip_tags

from dashboard import simulator
from dashboard.accounts.models import Account
from dashboard.audit.models import Entry
from dashboard.base.crypto import decrypt
from dashboard.batch import ResourceManager
from dashboard.demo import setup
from dashboard.quotas import discovery
from dashboard.quotas.usage import quota_usage
from tests.web.test_resubmission import Browser

EDIT, API, DISCOVER = "/accounts/prod/quotas/edit/", "/api/v1/accounts/prod/quotas/", "/settings/accounts/discover/"
TYPED = {
    "pools": "2",
    "dedicated": " 40 ",
    "standard_d3_v2.cores": "4",
    "standard_d2s_v3.family": "DSv3",
    "standard_d2s_v3.quota": "10",
}


def words(response):
    return " ".join(unescape(strip_tags(response.text)).split())


@pytest.fixture
def pools(azure, sync):
    azure.add_pool("new", dedicated=3)
    azure.add_pool("old", dedicated=2, vm_size="Standard_D3_v2")
    sync()


def test_what_is_unknown_is_said_until_an_admin_types_it_in(pools, pages_as):
    viewer = pages_as("viewer")
    page = words(viewer.get("/accounts/prod/"))
    assert "Dedicated cores at least 6, limit unknown" in page
    assert "their cores are unknown: standard_d3_v2" in page
    assert "read from the size's name for standard_d2s_v3" in page
    assert "family is unknown for standard_d2s_v3, standard_d3_v2." in page
    assert "Type in limits" not in page
    assert pages_as("operator").post(EDIT, TYPED).status_code == 403

    assert pages_as("admin").post(EDIT, TYPED).status_code == 302
    page = words(viewer.get("/accounts/prod/"))
    for line in ("Pools Full 2 of 2", "Dedicated cores 14 of 40", "DSv3 family cores 6 of 10", "0, limit unknown"):
        assert line in page
    assert "Dedicated cores 40" in Entry.objects.get(event="quotas.changed").summary
    assert 'name="standard_d2s_v3.quota" value="10"' in pages_as("admin").get(EDIT).text


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"spot": "1,5"}, "Enter a whole number"),
        ({"spot": "-1"}, "greater than or equal to 0"),
        ({"standard_d3_v2.quota": "8"}, "Name the family"),
        ({"standard_d3_v2.quota": "8", "standard_d3_v2.family": "dsv3"}, "a quota of 10. Make them agree"),
    ],
)
def test_a_refused_form_says_why_and_keeps_what_was_typed(pools, account, pages_as, change, message):
    response = pages_as("admin").post(EDIT, TYPED | change)
    assert response.status_code == 400
    assert account.quotas.count() == 0
    assert message in response.text
    assert 'value="DSv3"' in response.text


def test_the_resize_dialog_warns_only_of_growth_past_a_known_quota(pools, pages_as):
    def panel(pool, dedicated):
        return words(admin.get(f"/accounts/prod/pools/{pool}/quotas/", {"targetDedicatedNodes": dedicated}))

    admin = pages_as("admin")
    assert panel("new", 900).startswith("Dedicated cores at least 6 → 1,800, limit unknown")
    assert "cores of standard_d3_v2 are unknown" in panel("old", 900)
    admin.post(EDIT, TYPED)
    assert "exceeds the quota of 10 DSv3 family cores. It leaves this pool room for 5 dedicated nodes" in panel(
        "new", 6
    )
    assert not any("exceeds" in panel("new", typed) for typed in (5, "", "x", "-4", "9" * 5000))
    assert "room for 5" in words(admin.get("/accounts/prod/pools/new/resize/?targetDedicatedNodes=6"))
    admin.post(EDIT, TYPED | {"standard_d2s_v3.quota": "2"})
    assert "exceeds" not in panel("new", 2)


def test_the_api_lists_and_sets_quotas(pools, api_as):
    body = {"spot": 0, "families": {"Dv2": 9}, "sizes": {"Standard_D3_v2": {"cores": 4, "family": "Dv2"}}}
    assert api_as("operator").put(API, body).status_code == 403
    assert "Did you mean pools?" in api_as("admin").put(API, {"pool": 3}).json()["detail"]
    assert "families: Use up to 80" in api_as("admin").put(API, {"families": {"a\0": 1}}).json()["detail"]
    assert api_as("admin").put(API, body).status_code == 200
    found = api_as("viewer").get(API).json()["results"]
    assert [(each["kind"], each["used"], each["limit"], each["limit_source"]) for each in found] == [
        ("pools", 2, None, ""),
        ("jobs", 0, None, ""),
        ("dedicated", 14, None, ""),
        ("spot", 0, 0, "typed"),
        ("family", 8, 9, "typed"),
    ]
    assert found[-1]["holders"] == [{"name": "old", "subject": "pools/old", "amount": 8}]


def test_a_hidden_pool_is_counted_but_not_named(pools, pages_as, api_as, add_team):
    team = add_team("old")
    page = pages_as("viewer", team).get("/accounts/prod/quotas/")
    assert "Dedicated cores at least 6" in words(page)
    assert "pools/new/" not in page.text
    of_pools = api_as("viewer", team).get(API).json()["results"][0]
    assert of_pools["used"] == 2
    assert [holder["name"] for holder in of_pools["holders"]] == ["old"]


def test_the_demo_types_in_the_quotas_that_its_simulator_enforces(azure, account, sync):
    prod, _ = simulator.company()
    azure.add_pool("gpu", dedicated=12, vm_size="Standard_NC4as_T4_v3")
    sync()
    setup.enter_quotas(account, prod.quotas)
    assert [usage.label for usage in quota_usage(account) if usage.full] == ["NCASv3_T4 family cores"]


@pytest.fixture
def sibling(azure):
    other = simulator.Account("research")
    other.tokens.add("token")
    azure.siblings.append(other)
    with simulator.serve(other) as server:
        other.url = server.url
        yield other


def add_button(response):
    return re.search(r'name="add" value="([^"]+)"', response.text)[1]


def test_a_subscriptions_accounts_are_offered_and_added_with_a_stored_identity(entra_account, sibling, pages_as):
    admin, form = pages_as("admin"), {"identity": f"like-{entra_account.pk}"}
    assert pages_as("admin", only_on=entra_account).post(DISCOVER, form).status_code == 403
    offered = admin.post(DISCOVER, form)
    assert "Added as prod" in offered.text
    assert decrypt(entra_account.encrypted_secret) not in unescape(offered.text)
    link = unescape(re.search(r'href="(/settings/accounts/add/\?[^"]+)"', offered.text)[1])
    assert f'value="{sibling.url}"' in admin.get(link).text

    sibling.tokens.clear()
    assert "research was not added." in admin.post(DISCOVER, form | {"add": add_button(offered)}).text
    sibling.tokens.add("token")
    assert "Added as research" in admin.post(DISCOVER, form | {"add": add_button(offered)}).text
    added = Account.objects.get(name="research")
    assert added.url == sibling.url
    assert added.auth == "service-principal"
    assert added.client_id == "client"
    assert decrypt(added.encrypted_secret) == decrypt(entra_account.encrypted_secret)


@pytest.mark.django_db(transaction=True)
def test_a_double_click_adds_a_found_account_once(entra_account, sibling, pages_as):
    admin, form = pages_as("admin"), {"identity": f"like-{entra_account.pk}"}
    browser = Browser(admin)
    request = browser.fill_in(DISCOVER, **form)
    request[2]["data"]["add"] = add_button(admin.post(DISCOVER, form))
    assert ["Added research." in each.text for each in browser.at_once(request, request)] == [True, True]
    assert Account.objects.count() == 2


def test_the_api_lists_a_subscriptions_accounts_to_admins_of_all(entra_account, sibling, api_as):
    route = "/api/v1/accounts/prod/subscriptions/"
    assert api_as("admin", only_on=entra_account).get(route).status_code == 403
    [subscription] = api_as("admin").get(route).json()["results"]
    assert [each["url"] for each in subscription["accounts"]] == [entra_account.url, sibling.url]
    Account.objects.update(auth="shared-key")
    assert "signs in with a key" in api_as("admin").get(route).json()["detail"]


def test_a_typed_identity_finds_accounts_or_is_told_why_not(azure, account, identity, sibling, pages_as, monkeypatch):
    at_simulator = partial(ResourceManager, url=account.url)
    monkeypatch.setattr(discovery, "ResourceManager", lambda cloud, credential, **_: at_simulator(cloud, credential))
    admin, form = (
        pages_as("admin"),
        {"identity": "service-principal", "tenant_id": "t", "client_id": "c", "secret": "s"},
    )
    assert add_button(admin.post(DISCOVER, form)).endswith("/batchAccounts/research")
    assert identity.given == [{"tenant_id": "t", "client_id": "c", "client_secret": "s"}]
    azure.faults.error(status=403, path="batchAccounts")
    assert "Its accounts cannot be listed." in admin.post(DISCOVER, form).text
    azure.management_access = False
    assert "can read no subscription" in admin.post(DISCOVER, form).text
    azure.tokens.clear()
    assert admin.post(DISCOVER, form).status_code == 400
