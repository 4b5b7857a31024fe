"""Every form and API write, sent twice at once and again after a lost reply. Each request has its own thread."""

import re
import threading
from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta

import httpx
import pytest
import time_machine
from django.contrib.auth.hashers import PBKDF2PasswordHasher
from django.core.wsgi import get_wsgi_application
from django.db import connection
from django.utils import timezone

from dashboard import simulator
from dashboard.access import submissions
from dashboard.access.models import Role, Submission, Token, User
from dashboard.access.people import add_user, setup_token
from dashboard.access.tokens import issue_token
from dashboard.accounts.models import Account
from dashboard.alerts.models import Channel
from dashboard.audit.models import Entry
from dashboard.base.leases import after
from dashboard.bulk.models import Bulk
from dashboard.history.prices import retail
from dashboard.status.models import StatusPage
from tests.access.conftest import quick_passwords  # noqa: F401
from tests.actions.forms import form_in
from tests.conftest import PASSWORD
from tests.web.routes import filled, methods, routes
from tests.web.test_routes import ids  # noqa: F401

pytestmark = pytest.mark.django_db(transaction=True)

FORM = re.compile(r'<form\b[^>]*\bmethod="post".*?</form>', re.DOTALL)
NEW_PERSON = {"username": "ann", "password": PASSWORD}
NEW_CHANNEL = {"name": "New", "url": "json://127.0.0.1:1"}
NEW_TOKEN = {"name": "metrics", "role": "viewer"}
TOMORROW = str(timezone.now().date() + timedelta(days=1))
WEEKLY = {"pools": ["*"], "schedule": "0 2 * * 0", "duration": "PT1H"}
# These have tests of their own.
NOT_WALKED = re.compile(r"accounts/prod/test/|/discover/|/log(in|out)/")
# Each of these takes away something that the forms before it need.
LAST = ("/lock/", "/pause/", "/delete/", "/remove/", "/accounts/prod/remove/")


class Browser:
    def __init__(self, client=None, **headers):
        self.application, self.headers = get_wsgi_application(), headers
        self.cookies = {name: cookie.value for name, cookie in client.cookies.items()} if client else {}

    def at_once(self, *requests):
        """The answers to these (method, path, options). No cookie is kept from them, as when a reply is lost."""
        ready = threading.Barrier(len(requests))

        def send(request):
            method, path, options = request
            transport = httpx.WSGITransport(self.application)
            client = httpx.Client(transport=transport, cookies=self.cookies, headers=self.headers)
            ready.wait()
            try:
                return client.request(method, f"http://localhost{path}", **options)
            finally:
                connection.close()

        with ThreadPoolExecutor(len(requests)) as threads:
            return list(threads.map(send, requests))

    def send(self, request):
        [answer] = self.at_once(request)
        self.cookies |= {cookie.name: cookie.value for cookie in answer.cookies.jar}
        return answer

    def forms(self, page):
        """The forms on a page, by where they are sent."""
        found = FORM.findall(self.send(("GET", page, {})).text)
        return {next(iter(re.findall(r' action="([^"]+)"', form)), page): form for form in found}

    def fill_in(self, page, path=None, file=None, **typed):
        form = self.forms(page)[path or page]
        first_options = dict(re.findall(r'<select[^>]* name="([^"]+)"[^>]*>\s*<option value="([^"]*)"', form))
        values = form_in(httpx.Response(200, text=form), **typed)
        values = {name: value or first_options.get(name, "") for name, value in values.items()}
        ticked = dict.fromkeys(re.findall(r'type="checkbox" name="(\w+)"(?! value=)[^>]* checked', form), "on")
        return "POST", path or page, {"data": values | ticked, "files": file and {"file": ("prices.csv", file)}}


@pytest.fixture
def admin(pages_as):
    return Browser(pages_as("admin"))


@pytest.fixture
def new_account():
    with simulator.serve(azure := simulator.Account("new")) as server:
        # Long enough for both requests to have passed the form's checks.
        azure.faults.stall(0.1, path="/pools", times=2)
        yield {"name": "new", "url": server.url, "secret": azure.key}


@pytest.fixture
def every_form(ids, admin, azure, account, new_account, monkeypatch):  # noqa: F811
    """The page, address and input of each form that some page shows. One that needs input fails until it is here."""
    monkeypatch.setattr(retail, "ADDRESS", f"{account.url}/api/retail/prices")
    ids["person"] = add_user("bob", None, Role.VIEWER, actor="test").pk
    typed = {
        "accounts/add/": new_account,
        "credentials/": {"secret": azure.secondary_key},
        "prod/storage/": {"storage_accounts": "https://results.blob.core.windows.net"},
        "prod/remove/": {"name": "prod"},
        "people/add/": NEW_PERSON,
        r"\d/roles/": {"all": "operator"},
        r"\d/password/": {"password": PASSWORD},
        r"people/\d+/remove/": {"name": "bob"},
        "groups/add/": {"group": "staff"},
        "tokens/add/": NEW_TOKEN,
        "alerts/add/": NEW_CHANNEL,
        "status-pages/add/": {"title": "All", "jobs": "*"},
        "workloads/add/": {"name": "all", "jobs": "*", "at": "02:00"},
        "renders/edit/": {"at": "02:00"},
        "teams/ops/": {"pools": "o*"},
        "teams/ops/delete/": {"name": "ops"},
        "teams/add/": {"name": "new", "pools": "new-*"},
        "windows/add/": {"name": "New", "pools": "*", "starts_at": TOMORROW, "at": "02:00", "duration": "1 h"},
        r"windows/\d+/": {"at": "03:00"},
        "budgets/add/": {"amount": "200"},
        r"budgets/\d+/": {"amount": "300"},
        "prices/edit/": {"vm_size": "Standard_D2s_v3", "dedicated": "0.1"},
        "prices/upload/": {"file": b"vm_size,dedicated\nStandard_D4s_v3,0.2\n"},
        "prices/retail/": {"region": "eastus"},
        "notes/": {"text": "Looking."},
    }
    pages = {}
    for route, _ in routes():
        # Actions share one view, so one stands for all. A changed password would sign the repeat out.
        if not re.match(r"/api/|/accounts/(?!.*(quotas/edit|<str:job>/disable)/$)|/settings/password/", route):
            page = filled(route, ids)
            pages |= {path: page for path in admin.forms(page) if not NOT_WALKED.search(path) and path not in pages}
    assert len(pages) >= 30
    order = lambda path: [path.endswith(end) for end in reversed(LAST)]  # noqa: E731
    return [
        (pages[path], path, next((values for end, values in typed.items() if re.search(f"{end}$", path)), {}))
        for path in sorted(pages, key=order)
    ]


def acting_requests(since):
    return set(Entry.objects.filter(pk__gt=since).values_list("request_id", flat=True))


def test_every_form_acts_once_and_answers_each_repeat_alike(every_form, admin):
    for page, path, typed in every_form:
        request, before = admin.fill_in(page, path, **typed), Entry.objects.latest("pk").pk
        answers = [*admin.at_once(request, request), *admin.at_once(request)]
        assert answers[0].status_code in (200, 302), (path, answers[0].status_code)
        assert len({(each.status_code, each.headers.get("Location"), each.text) for each in answers}) == 1, path
        # Resuming what is not paused changes nothing.
        assert len(acting_requests(before)) == (not path.endswith(("/resume/", "/unlock/"))), path


def test_every_form_sent_from_two_tabs_at_once_is_taken_or_refused_in_words(every_form, admin):
    for page, path, typed in every_form:
        tabs = [admin.fill_in(page, path, **typed) for _ in range(2)]
        first, second = sorted(each.status_code for each in admin.at_once(*tabs))
        assert first < 400, (path, first, second)
        assert second < 500, (path, first, second)
    assert [model.objects.filter(name__iexact="new").count() for model in (Account, Channel)] == [1, 1]
    removals = Entry.objects.filter(event__regex="removed|deleted").values_list("event", flat=True)
    assert len(removals) == len(set(removals))


def test_a_double_click_starts_one_bulk_action(busy, admin):
    page = "/accounts/prod/bulk/job.disable/?all=true"
    request = admin.fill_in(page)
    assert [each.status_code for each in admin.at_once(request, request)] == [302, 302]
    assert Bulk.objects.count() == 1


def test_a_double_click_tests_a_connection_or_signs_out_without_an_error(account, admin):
    for page, path in (("/settings/accounts/", "/settings/accounts/prod/test/"), ("/logout/", "/logout/")):
        request = admin.fill_in(page, path)
        assert [each.status_code for each in admin.at_once(request, request)] == [302, 302]


def test_one_endpoint_under_two_names_at_once_is_added_once(admin, new_account):
    fields = new_account | {"azure_name": "new"}
    tabs = [admin.fill_in("/settings/accounts/add/", **fields | {"name": name}) for name in ("one", "two")]
    assert sorted(each.status_code for each in admin.at_once(*tabs)) == [302, 400]
    assert Account.objects.count() == 1


@pytest.fixture
def slow_passwords(monkeypatch):
    monkeypatch.setattr(PBKDF2PasswordHasher, "iterations", 200_000)


def test_a_double_click_on_the_first_admin_form_signs_in_whichever_answer_arrives(slow_passwords):
    browser = Browser()
    browser.cookies["sessionid"] = "left-by-another-installation"
    request = browser.fill_in(f"/setup/{setup_token()}/", **NEW_PERSON)
    first, second = browser.at_once(request, request)
    assert first.cookies["sessionid"] == second.cookies["sessionid"] == browser.send(request).cookies["sessionid"]
    assert browser.send(("GET", "/settings/people/", {})).status_code == 200
    # A slow second click comes with the cookies of the first one's answer.
    late = browser.send(request)
    assert browser.send(("GET", late.headers["Location"], {})).headers["Location"] == "/"


def test_the_first_admins_link_works_once_though_two_use_it_at_once(slow_passwords):
    browser, link = Browser(), f"/setup/{setup_token()}/"
    browser.at_once(*(browser.fill_in(link, username=name, password=PASSWORD) for name in ("ann", "bob")))
    assert User.objects.count() == 1


def test_a_double_click_changes_ones_own_password_once_and_does_not_call_it_wrong(admin):
    request = admin.fill_in("/settings/password/", current=PASSWORD, password="another long phrase")
    assert [each.status_code for each in admin.at_once(request, request)] == [302, 302]
    assert list(Entry.objects.values_list("event", flat=True)) == ["user.password"]


def test_a_sign_in_is_repeated_only_in_its_own_browser(person):
    mine, other = Browser(), Browser()
    request = mine.fill_in("/login/", login=person("admin").username, password=PASSWORD)
    assert all("sessionid" in each.cookies for each in mine.at_once(request, request))
    other.forms("/login/")
    assert other.send(request).status_code == 403


def test_a_retried_new_token_is_shown_again_for_a_while_and_is_not_stored_readably(admin):
    request = admin.fill_in("/settings/tokens/add/", **NEW_TOKEN)
    secret = lambda: re.search(r"bdk_[\w-]+", admin.send(request).text)[0]  # noqa: E731
    first = secret()
    assert secret() == first
    assert Token.objects.count() == 1
    assert first not in str(list(Submission.objects.values()))
    with time_machine.travel(timezone.now() + timedelta(minutes=16)):
        assert secret() != first


def test_an_earlier_form_that_is_sent_again_after_a_later_one_acts_again(account, admin):
    lock, unlock = (admin.fill_in(f"/settings/accounts/prod/{verb}/") for verb in ("lock", "unlock"))
    for request in (lock, unlock, lock):
        admin.send(request)
    assert Account.objects.get().read_only


def test_a_refusal_is_not_remembered(admin, new_account):
    Account.objects.create(name="new")
    request = admin.fill_in("/settings/accounts/add/", **new_account)
    assert admin.send(request).status_code == 400
    Account.objects.all().delete()
    assert admin.send(request).status_code == 302


def test_a_repeat_waits_only_so_long_and_takes_over_from_a_process_that_died(admin, monkeypatch):
    monkeypatch.setattr(submissions, "MAX_WAIT_SECONDS", 0.1)
    request = admin.fill_in("/settings/tokens/add/", **NEW_TOKEN)
    admin.send(request)
    Submission.objects.update(answer="", leased_until=after(20))
    assert "still being carried out" in admin.send(request).text
    Submission.objects.update(leased_until=after(-1))
    assert admin.send(request).status_code == 200


@pytest.fixture
def api(person):
    return Browser(Authorization=f"Bearer {issue_token(person('admin'), actor='test')}")


@pytest.mark.parametrize("with_key", [True, False])
def test_every_api_write_to_batchdeck_itself_survives_a_race(ids, api, new_account, with_key):  # noqa: F811
    ids["person"] = add_user("bob", None, Role.VIEWER, actor="test").pk
    ids["number"] = Token.objects.exclude(pk=Token.objects.latest("pk").pk).get().pk
    bodies = {
        r"status-pages/(\d+/)?": {"account": "prod", "title": "All", "jobs": ["*"]},
        "workloads/": {"account": "prod", "name": "all", "jobs": ["*"]},
        "workloads/renders/": {"account": "prod", "name": "renders", "jobs": ["f*"]},
        "settings/accounts/": new_account,
        "settings/alerts/": NEW_CHANNEL,
        r"alerts/\d+/": {"name": "Renamed"},
        "teams/": {"name": "new", "pools": ["new-*"]},
        "teams/ops/": {"name": "ops", "pools": ["o*"]},
        "windows/": {"account": "prod", "name": "New", **WEEKLY},
        r"windows/\d+/": {"account": "prod", "name": "Renamed", **WEEKLY},
        "budgets/": {"team": "ops", "amount": 200},
        r"budgets/\d+/": {"amount": 300},
        "prices/retail/": {"region": "eastus"},
        "notes/": {"text": "Looking."},
        "silence/": {"minutes": 5},
        "keepwarm/": {"kept_warm": True},
        "accounts/prod/": {"paused": True},
    }
    writes = [
        (method.upper(), filled(route, ids))
        for route, view in routes()
        if re.match(r"/api/v1/(?!accounts/(?!.*(quotas|keepwarm)/$)|operations/|bulk/)", route)
        for method in methods(view)
        if method != "get"
    ]
    assert len(writes) >= 14
    replaced = set()
    for method, path in sorted(writes, key=lambda write: write[0] == "DELETE"):
        body = next((values for end, values in bodies.items() if re.search(f"{end}$", path)), {})
        request = (method, path, {"json": body, "headers": {"Idempotency-Key": method + path} if with_key else {}})
        before = Entry.objects.latest("pk").pk
        first, second = sorted(api.at_once(request, request), key=lambda each: each.status_code)
        assert first.status_code < 300, (method, path, first.text)
        assert second.status_code < 500, (method, path, first.text)
        if with_key:
            assert first.text == second.text
            assert first.status_code == second.status_code
            # PATCH repeats what PUT has set, or PUT what PATCH has, and what changes nothing need not be audited.
            assert len(acting_requests(before)) == 1 or (path in replaced and not acting_requests(before)), path
            replaced |= {path} if method in ("PUT", "PATCH") else set()


def test_an_idempotency_key_is_for_one_request(account, api):
    options = lambda title: {"json": {"account": "prod", "title": title, "jobs": ["*"]}}  # noqa: E731
    api.headers["Idempotency-Key"] = "1"
    statuses = [api.send(("POST", "/api/v1/status-pages/", options(title))).status_code for title in "aab"]
    assert statuses == [201, 201, 409]
    assert StatusPage.objects.count() == 1
