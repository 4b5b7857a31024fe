"""Every route, for a member of one team, on an account where another team's names are planted everywhere."""

import re

import pytest
from django.utils import timezone

from dashboard.access.models import GroupRole, Role, Token
from dashboard.actions.models import Operation
from dashboard.alerts.models import Channel
from dashboard.bulk.models import Bulk
from dashboard.mirror.models import Job
from dashboard.status.models import StatusPage
from dashboard.triage.models import FailureGroup, Incident
from dashboard.upkeep.run import run_after_sync
from dashboard.workloads.models import Run, Workload
from tests.teams.conftest import MARKER
from tests.web.routes import filled, methods, routes
from tests.web.test_routes import FOR_ADMINS, calls

OF_A_TEAM = re.compile(r":(pool|job|schedule|operation|bulk|incident|page|pk|workload)>")
SEARCHES = [
    *(f"/jump/?q={text}" for text in ("ebra", "on-", "bad0", "task", "common")),
    *(f"/failures/?search={text}" for text in ("input", "denied", "found")),
    *("/pools/?deleted=include", "/jobs/?deleted=include", "/incidents/?state=all", "/usage/?by=pool"),
]


@pytest.fixture
def ids_of(shared, azure, account, blue, zebra, api_as, person, carry_out):
    """Each team's admin does something of everything. Returns a function that gives a team's ids for the routes."""
    for team in (blue, zebra):
        api, job = api_as("admin", team), f"{team.name}-on-common"
        chosen = {"account": "prod", "jobs": [f"{team.name}-on-*"]}
        bulk = {"action": "task.rerun", "within": f"jobs/{job}", "filter": {"result": "failure"}}
        selection = api.post("/api/v1/accounts/prod/bulk/preview/", bulk).json()["selection"]
        replies = [
            api.post(f"/api/v1/accounts/prod/jobs/{job}/tasks/{team.name}-task4/terminate/?reason={team.name}"),
            api.post("/api/v1/accounts/prod/bulk/", {"selection": selection, "parameters": {}}),
            api.post("/api/v1/workloads/", {"name": f"{team.name}-runs", **chosen}),
            api.post("/api/v1/status-pages/", {"title": f"{team.name} status", **chosen}),
        ]
        assert [reply.status_code for reply in replies] == [202, 202, 201, 201]
    everyones = {"account": "prod", "pools": ["common", "blue-pool"]}
    assert api_as("admin").post("/api/v1/workloads/", {"name": "zebra-and-all", **everyones}).status_code == 201
    assert api_as("admin").post("/api/v1/status-pages/", {"title": "zebra and all", **everyones}).status_code == 201
    carry_out()
    azure.add_application("ffmpeg")
    assert run_after_sync(account) == []
    common = {
        "account": "prod",
        "path": "stderr.txt",
        "name": "ffmpeg",
        "action_name": "job.terminate",
        "token": "x",
        "thumbprint": "ab" * 20,
        "thumbprintAlgorithm": "sha1",
        "team": "blue",
        "channel": Channel.objects.create(name="zebra pager", paused=True).pk,
        "person": person("admin", zebra).pk,
        "group_role": GroupRole.objects.create(group="zebra-ops", role=Role.VIEWER, team=zebra).pk,
        "number": Token.objects.filter(user=person("admin", zebra)).first().pk,
    }

    def of(team, pool):
        job, workload = Job.objects.get(key=f"{team.name}-on-{pool}"), Workload.objects.get(limited_to=team)
        return common | {
            "pool": pool,
            "node": azure.pools[pool].nodes.all()[0].id,
            "schedule": f"{team.name}-nightly",
            "job": job.name,
            "task": f"{team.name}-bad0",
            "workload": workload.name,
            **dict.fromkeys(("page", "pk"), StatusPage.objects.get(team=team).pk),
            "operation": Operation.objects.filter(team=team).first().pk,
            "bulk": Bulk.objects.get(team=team).pk,
            "incident": Incident.objects.filter(subject__startswith=f"jobs/{team.name}").first().pk,
            "group": FailureGroup.objects.filter(job=job).first().pk,
            "run": (workload.runs.first() or Run.objects.create(workload=workload, at=timezone.now())).pk,
        }

    return of


def readable(ids, only=""):
    paths = [filled(route, ids) for route, view in routes() if "get" in methods(view) and re.search(only, route)]
    return [path for path in paths if "/schema/" not in path and not path.startswith("/log")]


def leaks(paths, pages, api):
    """Returns the text around the marker, by path. Lists are read as CSV too."""
    found, paths = {}, list(dict.fromkeys(paths))
    for path in paths:
        reply = (api if re.match("/api/|/metrics", path) else pages).get(path)
        assert reply.status_code < 500, path
        text = reply.getvalue().decode()
        if "format=csv" in text and "format=csv" not in path:
            paths.append(f"{path}{'&' if '?' in path else '?'}format=csv")
        if near := re.search(rf".{{0,90}}{MARKER}.{{0,60}}", text, re.IGNORECASE):
            found[path] = near[0]
    return found


def test_a_member_finds_nothing_of_another_team_and_changes_nothing_of_it(ids_of, azure, blue, zebra, pages_as, api_as):
    paths = readable(ids_of(blue, "blue-pool"))
    for pool in ("common", "lent"):
        paths += readable(ids_of(blue, pool), "<str:pool>|<str:job>/(waiting/|timeline/|usage/|analytics/)?$")
    paths += readable(
        ids_of(blue, "common") | {"pool": "blue-small", "node": azure.pools["blue-small"].nodes.all()[0].id},
        "<str:pool>",
    )
    paths += [f"{prefix}{path}" for prefix in ("", "/api/v1") for path in SEARCHES]
    paths += [f"{prefix}/incidents/{each.pk}/" for prefix in ("", "/api/v1") for each in Incident.objects.all()]
    paths += [f"/accounts/prod/bulk/{name}/?all=true" for name in ("pool.delete", "node.reboot", "job.terminate")]
    pages, api = pages_as("admin", blue), api_as("admin", blue)
    assert leaks(paths, pages, api) == {}

    # The markers are there to be found.
    planted = ["/", "/metrics", "/audit/", "/accounts/prod/quotas/", "/accounts/prod/pools/common/", "/jump/?q=ebra"]
    planted += ["/api/v1/accounts/prod/jobs/blue-on-common/waiting/", "/failures/?search=input", "/workloads/"]
    assert set(leaks(planted, pages_as("admin"), api_as("admin"))) >= set(planted)

    azure.record.clear()
    for route, method, reply, writes in calls(
        ids_of(zebra, "zebra-pool"), pages, api, f"{OF_A_TEAM.pattern}|{FOR_ADMINS.pattern}"
    ):
        assert reply.status_code in ((404, 405) if OF_A_TEAM.search(route) else (403, 405)), (method, route)
        assert writes == [], (method, route)
    assert azure.record.requests == []


def test_on_a_shared_pool_a_member_sees_that_it_is_busy_but_not_with_what(shared, blue, pages_as, api_as):
    waiting = api_as("viewer", blue).get("/api/v1/accounts/prod/jobs/blue-on-common/waiting/").text
    assert "both slots of pool common are in use by someone else's job" in waiting
    page = pages_as("viewer", blue).get("/accounts/prod/pools/blue-small/").text
    assert "Jobs that are not your team's use this pool." in page
    assert "others hold 8" in pages_as("viewer", blue).get("/accounts/prod/quotas/").text
