"""Every route, for someone who is not signed in, has too low a role, or has a role on another account only."""

import re
from datetime import timedelta

import pytest
from django.apps import apps
from django.db import connection
from django.test import Client
from django.test.utils import CaptureQueriesContext
from django.utils import timezone

from dashboard import simulator
from dashboard.access.models import GroupRole, Role, Team, Token
from dashboard.actions.catalog import ACTIONS
from dashboard.alerts.models import Channel, Window
from dashboard.base.crypto import encrypt
from dashboard.bulk.models import Bulk
from dashboard.history.models import Budget
from dashboard.history.sampling import take_sample
from dashboard.status.models import StatusPage
from dashboard.triage.models import FailureGroup, Incident
from dashboard.upkeep.run import run_after_sync
from dashboard.workloads.models import Run, Workload
from tests.web.routes import filled, methods, routes

PUBLIC = {"/login/", "/login/sso/", "/login/sso/callback/", "/logout/", "/healthz", "/metrics"}
PUBLIC |= {"/setup/<str:token>/", "/status/<str:token>/"}
# Whatever their role, people manage their own password and tokens.
OWN = re.compile(r"/settings/(password/|tokens/(add/)?)?$")
BOOKKEEPING = re.compile("audit_entry|last_used_at|accounts_budget")
FOR_OPERATORS = re.compile(r"/(files|definition|evidence|remoteloginsettings|rdp)/")
OF_ONE_ACCOUNT = re.compile(r":(account|operation|bulk|incident|page|pk|window|workload)>")
FOR_ADMINS = re.compile(r"/settings/(?!password|tokens|$)")


@pytest.fixture
def ids(busy, azure, account, api_as, person):
    """Something real for each parameter."""
    azure.add_application("ffmpeg")
    assert run_after_sync(account) == []
    operation = api_as("admin").post("/api/v1/accounts/prod/jobs/frames/tasks/t9/terminate/").json()["id"]
    workload = Workload.objects.create(account=account, name="renders", key="renders", jobs=["frames"], saved_by="ann")
    return {
        "account": "prod",
        "pool": "render",
        "job": "frames",
        "task": "bad0",
        "schedule": "nightly",
        "path": "stderr.txt",
        "name": "ffmpeg",
        "thumbprint": "ab" * 20,
        "thumbprintAlgorithm": "sha1",
        "action_name": "job.terminate",
        "token": "x",
        "operation": operation,
        **dict.fromkeys(("page", "pk"), StatusPage.objects.create(account=account, title="Frames", jobs=["frames"]).pk),
        "node": azure.pools["render"].nodes.all()[0].id,
        "bulk": Bulk.objects.create(account=account, action="task.rerun", description="in jobs/Frames", total=1).pk,
        "incident": Incident.objects.filter(subject="pools/etl").first().pk,
        "group": FailureGroup.objects.first().pk,
        "channel": Channel.objects.create(name="Pager", encrypted_url=encrypt("json://127.0.0.1:1"), paused=True).pk,
        "window": Window.objects.create(
            account=account, name="Upgrade", pools=["none"], schedule="0 2 * * 0", duration=timedelta(hours=1)
        ).pk,
        "person": person("admin").pk,
        "group_role": GroupRole.objects.create(group="ops", role=Role.VIEWER).pk,
        "team": Team.objects.create(name="ops", key="ops", pools=["ops-*"]).name,
        "budget": Budget.objects.create(account=account, amount=100).pk,
        "workload": workload.name,
        "run": Run.objects.create(workload=workload, at=timezone.now()).pk,
        "number": Token.objects.get().pk,
    }


def calls(ids, pages, api, only=""):
    """Each route and method, with its reply and whether it changed anything but the books."""
    for route, view in routes():
        for method in methods(view) if route not in PUBLIC and re.search(only, route) else ():
            with CaptureQueriesContext(connection) as queries:
                reply = getattr(api if route.startswith("/api/") else pages, method)(filled(route, ids))
            writes = [query["sql"] for query in queries if query["sql"].startswith(("INSERT", "UPDATE", "DELETE"))]
            yield route, method, reply, [sql for sql in writes if not BOOKKEEPING.search(sql)]


def test_strangers_get_nothing(ids):
    assert {route for route, _ in routes()} >= PUBLIC
    for route, method, reply, writes in calls(ids, Client(), Client()):
        turned_away = reply.status_code == 401 or reply.get("Location", "").startswith("/login/?next=")
        assert (turned_away, writes) == (True, []), (method, route)


@pytest.mark.embedded_only
def test_an_admin_of_another_account_sees_and_changes_nothing_of_this_one(ids, azure, add_account, pages_as, api_as):
    other = add_account(simulator.Account("other"))
    azure.record.clear()
    for route, method, reply, writes in calls(ids, pages_as("admin", other), api_as("admin", other)):
        if OF_ONE_ACCOUNT.search(route) or FOR_ADMINS.search(route):
            assert reply.status_code in (403, 404, 405), (method, route)
        assert not re.search(r"Frames|Render|/accounts/prod/pools/etl", reply.getvalue().decode()), (method, route)
        assert not writes or OWN.search(route), (method, route)
    assert azure.record.requests == []


@pytest.mark.embedded_only
def test_a_viewer_changes_nothing_and_reads_nothing_that_is_for_operators(ids, azure, pages_as, api_as):
    refused = 0
    for route, method, reply, writes in calls(ids, pages_as("viewer"), api_as("viewer")):
        assert not writes or OWN.search(route), (method, route)
        if FOR_OPERATORS.search(route) or FOR_ADMINS.search(route):
            assert reply.status_code in (403, 405), (method, route)
        elif route.startswith("/api/") and method != "get" and "/tokens/" not in route:
            assert reply.status_code == 403, (method, route)
        assert reply.status_code < 500
        assert "mount-assets" not in reply.getvalue().decode(), (method, route)
        refused += reply.status_code == 403
    assert refused > 2 * len(ACTIONS)
    assert azure.record.writes() == []


def test_an_admin_reaches_them_all_so_the_refusals_above_are_not_mistyped_addresses(ids, pages_as, api_as):
    pages, api = pages_as("admin"), api_as("admin")
    replies = {
        route: (api if route.startswith("/api/") else pages).get(filled(route, ids)).status_code
        for route, view in routes()
        if route not in PUBLIC and "get" in methods(view)
    }
    # This account has no such certificate, extension, node file or remedy, and `matches` needs a query.
    absent = re.compile(r"thumbprint|extensions/<|node>/files/<|remedies|matches")
    assert {
        route: status
        for route, status in replies.items()
        if status in (401, 403, 404) or status >= 500
        if not absent.search(route)
    } == {}


@pytest.mark.embedded_only
def test_nothing_is_shown_that_did_not_come_through_visible_to(ids, account, pages_as, api_as, monkeypatch):
    take_sample(account)
    pages, api = pages_as("admin"), api_as("admin")
    paths = [filled(route, ids) for route, view in routes() if "get" in methods(view) and "schema" not in route]
    paths += [f"{path}?format=csv" for path in paths if not path.startswith("/api/")]
    paths += [f"{prefix}/jump/?q={text}" for prefix in ("", "/api/v1") for text in ("rend", "fram", "bad0")]
    paths += [f"{prefix}/failures/?search={text}" for prefix in ("", "/api/v1") for text in ("killed", "exit")]

    names = re.compile(rb'Frames|Render\b|pools/etl|pool="etl"')

    def naming_a_resource():
        replies = {path: (api if re.match("/api/|/metrics", path) else pages).get(path) for path in paths}
        return {path for path, reply in replies.items() if names.search(reply.getvalue())}

    assert naming_a_resource() >= {"/", "/metrics", "/incidents/?format=csv", "/api/v1/operations/", "/jump/?q=rend"}
    for model in apps.get_models():
        if hasattr(rows := type(model._default_manager.all()), "visible_to"):
            monkeypatch.setattr(rows, "visible_to", lambda *given, real=rows.visible_to: real(*given).none())
    assert naming_a_resource() == set()
