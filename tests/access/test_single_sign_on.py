"""Against a real OpenID provider on loopback."""

from datetime import timedelta

import httpx
import pytest
import time_machine
from django.core.cache import cache
from django.test import Client
from django.utils import timezone
from playwright.sync_api import expect

from dashboard import environment
from dashboard.access.groups import give_group_role
from dashboard.access.identities import groups_in
from dashboard.access.models import GroupRole, Role, Token, User
from dashboard.access.people import set_active
from dashboard.access.roles import Access
from dashboard.access.tokens import issue_token
from dashboard.accounts.models import Account
from tests.browser import chromium
from tests.processes import running
from tests.services import free_port

# The provider is built on parts of authlib that are deprecated.
pytestmark = pytest.mark.filterwarnings("ignore::DeprecationWarning")

GROUP_ID = "6F9619FF-8B86-D011-B42D-00C04FC964FF"


@pytest.fixture(scope="module")
def issuer():
    from oidc_provider_mock import run_server_in_thread

    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("AUTHLIB_INSECURE_TRANSPORT", "1")
        with run_server_in_thread() as server:
            yield f"http://127.0.0.1:{server.server_port}"


@pytest.fixture
def use_provider(settings, monkeypatch, db):
    def use(issuer):
        for name, value in {"ISSUER": issuer, "CLIENT_ID": "batchdeck", "CLIENT_SECRET": "client-secret"}.items():
            monkeypatch.setenv(f"BATCHDECK_OIDC_{name}", value)
        settings.OIDC = environment.oidc_provider()
        settings.SOCIALACCOUNT_PROVIDERS = {"openid_connect": {"APPS": [settings.OIDC.allauth_app]}}

    return use


@pytest.fixture
def sign_on(issuer, use_provider):
    use_provider(issuer)

    def go(subject, client=None, **claims):
        client = client or Client()
        httpx.put(f"{issuer}/users/{subject}", json={"preferred_username": subject} | claims).raise_for_status()
        go.callback = httpx.post(client.get("/login/sso/").url, data={"sub": subject}).headers["Location"]
        return client.get(go.callback)

    return go


@pytest.fixture
def prod(db):
    return Account.objects.create(name="prod")


def role_of(name, account):
    return Access(User.objects.get(username=name)).role_on(account)


def test_roles_follow_groups_and_app_roles_at_each_sign_in(sign_on, prod, trail):
    test, client = Account.objects.create(name="test"), Client()
    give_group_role(GROUP_ID, Role.VIEWER, None, actor="test")
    give_group_role("Batch.Operator", Role.OPERATOR, prod, actor="test")
    assert sign_on("oncall", client, groups=[GROUP_ID.lower()], roles=["Batch.Operator"]).url == "/"
    assert (role_of("oncall", prod), role_of("oncall", test)) == (Role.OPERATOR, Role.VIEWER)
    sign_on("oncall", groups=[GROUP_ID], roles=["batch.operator"])
    assert role_of("oncall", prod) == Role.VIEWER
    assert sign_on("oncall", groups=[]).status_code == 403
    assert client.get(prod.get_absolute_url()).status_code == 404
    assert [entry.event for entry in trail("user")] == ["user.added", "user.roles", "user.roles"]


def test_an_unknown_person_gets_nothing_and_the_trail_says_why(sign_on, trail):
    give_group_role("ops", Role.ADMIN, None, actor="test")
    refused = sign_on("visitor", groups=["sales"])
    assert refused.status_code == 403
    assert "visitor has no role in Batchdeck" in refused.text
    sign_on("busy", _claim_names={"groups": "src1"})
    assert not User.objects.exists()
    first, second = trail("sign-in.refused")
    assert "The provider sent sales." in first.summary
    assert "too many groups" in second.summary
    assert trail("access.refused") == []


def test_a_name_at_the_provider_does_not_take_over_a_person_here(sign_on, person, prod):
    person("admin")
    give_group_role("staff", Role.VIEWER, None, actor="test")
    client = Client()
    sign_on("someone", client, preferred_username="Admin", groups=["staff"])
    assert role_of("Admin-2", prod) == Role.VIEWER
    assert client.get("/settings/people/").status_code == 403
    assert "You use single sign-on" in client.post("/settings/password/", {"password": "a long enough phrase"}).text
    assert not User.objects.get(username="Admin-2").has_usable_password()


def test_changing_a_groups_role_holds_at_once(sign_on, pages_as, prod):
    admin = pages_as("admin")
    admin.post("/settings/groups/add/", {"group": "ops", "role": "viewer"})
    sign_on("oncall", groups=["ops"])
    admin.post("/settings/groups/add/", {"group": "ops", "role": "operator"})
    assert role_of("oncall", prod) == Role.OPERATOR
    assert "through ops" in admin.get("/settings/people/").text
    assert admin.get("/api/v1/settings/groups/").json()["results"] == [
        {"group": "ops", "role": "operator", "account": None, "team": None}
    ]
    admin.post(f"/settings/groups/{GroupRole.objects.get().pk}/remove/")
    assert role_of("oncall", prod) is None


def test_suspension_holds_whatever_the_groups_and_tokens_lapse_without_sign_ins(sign_on):
    give_group_role("ops", Role.OPERATOR, None, actor="test")
    sign_on("oncall", groups=["ops"])
    user = User.objects.get()
    issue_token(user, actor="test")
    assert Token.objects.get().valid
    with time_machine.travel(timezone.now() + timedelta(days=31)):
        assert not Token.objects.get().valid
    set_active(user, False, actor="test")
    assert "has been suspended" in sign_on("oncall", groups=["ops"]).text


def test_an_answer_from_the_provider_works_once_and_only_in_the_browser_that_asked(sign_on):
    give_group_role("ops", Role.OPERATOR, None, actor="test")
    sign_on("oncall", groups=["ops"])
    other = Client()
    assert other.get(sign_on.callback).status_code == 400
    assert other.get("/").status_code == 302


def test_a_denial_and_a_provider_that_is_down_are_explained(client, issuer, use_provider, trail):
    use_provider(issuer)
    asked = httpx.URL(client.get("/login/sso/").url).params
    assert asked["code_challenge_method"] == "S256"
    denied = client.get("/login/sso/callback/", {"state": asked["state"], "error": "access_denied"})
    assert "denied it, or it was cancelled" in denied.text
    for wrong in (f"http://127.0.0.1:{free_port()}", f"{issuer}/mistyped"):
        use_provider(wrong)
        cache.clear()
        assert "cannot be reached" in client.get("/login/sso/").text
        assert f"{wrong} did not answer as an OpenID provider" in trail("sign-in.failed")[-1].summary


def test_groups_are_read_from_nested_namespaced_and_single_claims():
    claims = {"realm": {"roles": ["a", 7]}, "https://example.com/groups": "b", "groups": {"odd": 1}}
    assert groups_in(claims, ["realm.roles", "https://example.com/groups", "groups", "absent.path"]) == ["a", "b"]


@pytest.mark.embedded_only
def test_single_sign_on_in_a_browser(issuer, use_provider, transactional_db, prod):
    use_provider(issuer)
    give_group_role("ops", Role.ADMIN, None, actor="test")
    httpx.put(f"{issuer}/users/u1", json={"email": "oncall@example.com", "groups": ["ops"]})
    port = free_port()
    with running("web", "--host", "0.0.0.0", "--port", port, until="set BATCHDECK_URL") as web, chromium() as browser:
        # Listening on every address, with no name given, it answers to any.
        assert httpx.get(f"http://127.0.0.1:{port}/login/", headers={"Host": "batch.internal"}, timeout=60).is_success
        page = browser.new_page(base_url=f"http://127.0.0.1:{port}")
        # The provider's own page asks for a stylesheet from the internet.
        page.route(lambda url: "//127.0.0.1:" not in url, lambda route: route.abort())

        def sign_on_as(subject):
            page.goto("/settings/tokens/")
            page.get_by_role("link", name="Sign in with single sign-on").click()
            page.locator("input[name=sub]").first.fill(subject)
            page.get_by_role("button", name="Authorize").click()

        sign_on_as("stranger")
        expect(page.get_by_role("heading", name="No access")).to_be_visible()
        sign_on_as("u1")
        expect(page.locator(".who")).to_have_text("oncall@example.com")

        page.get_by_role("link", name="New token").click()
        page.get_by_label("What it is for").fill("metrics")
        page.get_by_role("button", name="Make the token").click()
        headers = {"Authorization": f"Bearer {page.locator('#new-token').inner_text()}"}
        ask = lambda: httpx.get(f"http://127.0.0.1:{port}/api/v1/accounts/", headers=headers).status_code  # noqa: E731
        assert ask() == 200
        page.get_by_role("button", name="Done").click()
        page.get_by_role("link", name="Revoke", exact=True).click()
        page.get_by_role("button", name="Revoke").click()
        expect(page.get_by_text("The token has been revoked.")).to_be_visible()
        assert ask() == 401
        assert "Traceback" not in web.output
