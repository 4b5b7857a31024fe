"""Which channel hears of what, through a webhook on loopback."""

import json
from datetime import timedelta

import pytest
from django.db import connection
from django.test.utils import CaptureQueriesContext
from django.utils import timezone

from dashboard.accounts.models import Account
from dashboard.alerts.announce import announce_finishes
from dashboard.alerts.models import Channel
from dashboard.alerts.plan import plan_alerts
from dashboard.audit.models import Entry
from dashboard.base.crypto import decrypt
from dashboard.mirror.models import Job, Pool
from dashboard.triage.models import Incident
from dashboard.upkeep.run import run_after_sync
from dashboard.workloads.models import Run, Workload
from tests.alerts.conftest import change, resolve, run_alerts
from tests.teams.conftest import MARKER, blue, shared, zebra  # noqa: F401

CHANNELS = "/api/v1/settings/alerts/"


@pytest.fixture
def channels(route, add_team):
    for name in ("red", "green"):
        add_team(name)
        route(name, teams=[name])
    route("all")


def test_a_teams_channel_hears_all_that_is_its_own_and_no_name_of_another(shared, route, hook, later, account):  # noqa: F811
    route("blue", teams=["blue"], remind_minutes=15), route("all", remind_minutes=15)
    later()
    told = {each["rule"]: each["count"] for each in hook.at("blue")}
    assert told == {"quota-near": 1, "resize-failed": 1, "schedule-missed": 1, "tasks-failing": 3}
    later(16)
    account.incidents.update(resolved_at=timezone.now())
    later(6)
    assert {each["event"] for each in hook.at("blue")} == {"opened", "reminder", "resolved"}
    assert MARKER not in json.dumps(hook.at("blue")).lower()
    assert MARKER in json.dumps(hook.at("all"))


def test_one_fault_in_two_teams_pools_opens_and_ends_for_each(azure, account, sync, workers_alive, channels, hook):
    def look():
        sync()
        assert run_after_sync(account) == []
        run_alerts()

    azure.clock.freeze()
    for name in ("green-1", "red-1", "red-2"):
        azure.add_pool(name, dedicated=1, ago=7200).fail_resize("AllocationFailed", dedicated=8, ago=3600)
    look()
    head = Incident.objects.get(rule="resize-failed", caused_by=None)
    assert (head.subject, head.peers) == ("pools/green-1", 2)
    assert [[each["count"] for each in hook.at(name)] for name in ("green", "red", "all")] == [[1], [2], [3]]

    # The fault's incident passes to one of red's pools.
    del azure.pools["green-1"]
    look()
    assert Incident.objects.get(pk=head.pk).subject.startswith("pools/red")
    assert [hook.said(name) for name in ("green", "all")] == [
        ["opened pools/green-1", "resolved pools/green-1"],
        ["opened pools/green-1"],
    ]
    assert len(hook.at("red")) == 1
    del azure.pools["red-1"], azure.pools["red-2"]
    look()
    assert [each["event"] for each in hook.at("red")] == ["opened", "resolved"]
    assert "red-" not in json.dumps(hook.at("green"))
    assert "green-" not in json.dumps(hook.at("red"))


def test_a_shared_pools_fault_and_an_unread_account_reach_those_they_affect(channels, own, incident, hook):
    own("pools/common", "jobs/red-job@common", "pools/green-1", "jobs/green-job@green-1")
    incident("pools/common", summary="Pool common is broken, as is green-1. red-job and green-job wait.")
    incident("", rule="sync-failing")
    incident("pools/nobodys")
    run_alerts()
    assert hook.said("red") == ["opened pools/common", "opened "]
    assert "as is (hidden). red-job and (hidden) wait." in hook.at("red")[0]["message"]
    assert hook.said("green") == ["opened "]
    assert len(hook.at("all")) == 3


def test_a_teams_budget_reaches_its_channel_whichever_account_has_the_incident(channels, route, incident, hook):
    Account.objects.create(name="quiet"), route("elsewhere", teams=["red"], accounts=["quiet"])
    incident("teams/red", rule="over-budget"), incident("", rule="over-budget")
    run_alerts()
    assert [hook.said(name) for name in ("red", "elsewhere", "green")] == [["opened teams/red"]] * 2 + [[]]


def test_a_symptom_of_a_cause_that_the_channel_cannot_see_reaches_it(channels, own, incident, hook):
    own("pools/green-1", "jobs/red-job", "jobs/green-job")
    cause = incident("pools/green-1")
    symptom = incident("jobs/red-job", rule="job-waiting", caused_by=cause)
    incident("jobs/green-job", rule="job-waiting", caused_by=cause)
    run_alerts()
    resolve(symptom)
    run_alerts()
    assert hook.said("red") == ["opened jobs/red-job", "resolved jobs/red-job"]
    assert ["cause of 1 other incident" in each["message"] for each in hook.at("green")] == [True]
    assert ["cause of 2 other incidents" in each["message"] for each in hook.at("all")] == [True]


def test_a_resolution_goes_to_who_was_told_though_the_owner_changed(channels, own, incident, hook, later):
    own("pools/red-1", "pools/red-2")
    head = incident("pools/red-1", fold="f", peers=1, summary="As red heard it.")
    other = incident("pools/red-2", fold="f", caused_by=head)
    later()
    Pool.objects.update(team=Channel.objects.get(name="green").teams.get())
    change(head, summary="Only green may read this.")
    later(61)
    assert hook.said("red") == hook.said("green") == ["opened pools/red-1"]
    resolve(head), change(other, caused_by=None)
    later(1)
    assert len(hook.at("red")) == 1
    resolve(other)
    later(1)
    assert hook.said("red") == hook.said("green") == ["opened pools/red-1", "resolved pools/red-1"]
    assert "As red heard it." in hook.at("red")[1]["message"]


def test_a_teams_jobs_that_have_a_fault_in_turn_page_once(channels, own, incident, hook, later):
    own("jobs/green-long", "jobs/red-1", "jobs/red-2")
    fault = {"rule": "tasks-failing", "fold": "f"}
    head = incident("jobs/green-long", peers=1, **fault)
    for name in ("red-1", "red-2"):
        job = incident(f"jobs/{name}", caused_by=head, **fault)
        later(1)
        resolve(job)
        later(5)
    assert hook.said("red") == ["opened jobs/red-1"]
    later(11)
    assert hook.said("red") == ["opened jobs/red-1", "resolved jobs/red-1"]


def test_a_workloads_channel_gets_its_runs_its_jobs_and_its_finishes(channels, route, own, incident, hook):
    own("pools/red-1", "jobs/red-night-1@red-1", "jobs/red-day@red-1", "jobs/green-job")
    cause, red = incident("pools/red-1"), Job.objects.get(key="red-day").team
    night, day = (
        Workload.objects.create(account=cause.account, name=name, key=name, jobs=[f"red-{name}-*"], team=red)
        for name in ("night", "day")
    )
    route("night", workloads=["Night"])
    incident("workloads/night", rule="run-late", caused_by=cause, summary="night waits for green-job.")
    incident("jobs/red-night-1/tasks/t1", rule="task-stuck")
    incident("jobs/red-day", rule="tasks-failing"), incident("workloads/day", rule="run-missed")
    now = timezone.now()
    for workload in (night, day):
        times = {"at": now, "started_at": now - timedelta(hours=1), "ended_at": now}
        Run.objects.create(workload=workload, state="succeeded", announced=False, **times)
    plan_alerts(), announce_finishes(), run_alerts()
    assert hook.said("night") == [
        "opened workloads/night",
        "opened jobs/red-night-1/tasks/t1",
        "finished workloads/night",
    ]
    assert "night waits for (hidden)." in hook.at("night")[0]["message"]
    assert [sum(each["event"] == "finished" for each in hook.at(name)) for name in ("red", "green", "all")] == [2, 0, 2]


def test_an_unowned_workload_brings_no_teams_names_to_a_teams_channel(channels, route, own, incident, hook):
    own("jobs/green-job", "jobs/loose")
    late = incident("workloads/mixed", rule="run-late", summary="mixed waits for loose and green-job.")
    Workload.objects.create(account=late.account, name="mixed", key="mixed", jobs=["*"])
    route("both", teams=["red"], workloads=["mixed"])
    run_alerts()
    assert "mixed waits for loose and (hidden)." in hook.at("both")[0]["message"]


def test_a_channel_whose_team_or_workload_is_deleted_gets_nothing(channels, route, incident, hook, api_as, pages_as):
    api, pages = api_as("admin"), pages_as("admin")
    Workload.objects.create(account=incident().account, name="night", key="night", jobs=["n-*"])
    night = route("night", workloads=["night"])
    assert "stop getting its alerts: red." in pages.get("/settings/teams/red/delete/").text
    assert [api.delete(f"/api/v1/{path}/").status_code for path in ("settings/teams/red", "workloads/night")] == [
        204
    ] * 2
    assert api.patch(f"{CHANNELS}{night}/", {"remind_minutes": 15}).json()["all_teams"] is False
    run_alerts()
    assert [seen.path for seen in hook.seen] == ["/all"]
    assert pages.get("/settings/alerts/").text.count("Gets nothing") == 2
    assert pages.get(f"/settings/alerts/{night}/").context["form"]["narrowed"].value()


def test_it_is_shown_where_a_teams_alerts_go_nowhere(route, add_team, own, incident, api_as, pages_as):
    add_team("red"), add_team("green"), own("pools/red-1"), incident(account="test")
    route("red", teams=["red"], accounts=["test"]), route("green", teams=["green"], paused=True)
    found = api_as("admin").get(f"{CHANNELS}reach/").json()
    assert [(each["goes_nowhere"], each["unheard_accounts"]) for each in found["teams"]] == [
        (True, []),
        (False, ["prod"]),
    ]
    assert (found["unheard_accounts"], found["partly_heard_accounts"]) == (["prod"], ["test"])
    page = pages_as("admin").get("/settings/alerts/").text
    assert all(text in page for text in ("Its alerts go nowhere.", "from prod go nowhere", "no team owns in test"))
    assert pages_as("admin").get("/settings/teams/").text.count("No channel") == 2
    route("all")
    assert "owhere" not in pages_as("admin").get("/settings/alerts/").text


def test_planning_takes_as_many_queries_for_many_incidents_as_for_few(channels, own, incident, later):
    counts = []
    for numbers in (range(2), range(2, 30)):
        for number in numbers:
            own(f"pools/red-{number}"), incident(f"pools/red-{number}")
        later(1)
        with CaptureQueriesContext(connection) as queries:
            plan_alerts()
        counts.append(len(queries))
    assert counts[0] == counts[1] <= 14


def test_the_api_makes_changes_and_removes_a_channel_and_never_shows_its_url(hook, add_team, incident, api_as):
    api, _ = api_as("admin"), (add_team("red"), incident())
    made = api.post(CHANNELS, {"name": "Pager", "url": f"{hook.url}/hush", "teams": ["RED"]})
    address, replies = made["Location"], [made]
    for body, routing in [
        ({"accounts": ["prod"]}, (False, ["prod"], False, ["red"])),
        ({"all_teams": False, "paused": True}, (False, ["prod"], False, ["red"])),
        ({"all_teams": True}, (False, ["prod"], True, [])),
    ]:
        replies.append(api.patch(address, body))
        assert tuple(map(replies[-1].json().get, ("all_accounts", "accounts", "all_teams", "teams"))) == routing
    assert api.patch(address, {"accounts": []}).status_code == 400
    replies += [api.put(address, {"name": "Chat"}), api.get(address)]
    assert replies[-1].json().items() >= {"name": "Chat", "all_accounts": True, "paused": False}.items()
    assert decrypt(Channel.objects.get().encrypted_url).endswith("/hush")
    assert (made.status_code, api.delete(address).status_code, Channel.objects.count()) == (201, 204, 0)
    assert "hush" not in str([*(each.text for each in replies), *Entry.objects.values()])
    assert Entry.objects.filter(event__startswith="channel.").count() == 6


def test_the_api_and_the_form_refuse_alike(route, add_team, incident, hook, api_as, pages_as, add_channel):
    route("Taken"), add_team("red"), incident(account="test")
    Workload.objects.create(account=incident().account, name="night", key="night", jobs=["n-*"])
    api, good = api_as("admin"), {"name": "New", "url": hook.url}
    for given, refusal in [
        ({"name": "taken"}, "name: There is already"),
        ({"url": ""}, "url: This is required"),
        ({"url": "file://hush"}, "url: That is not a URL"),
        ({"teams": ["rde"]}, "teams: There is no team named rde"),
        ({"all_teams": False}, "teams: Choose at least one"),
        ({"all_teams": True, "teams": ["red"]}, "teams: Give teams and workloads or all_teams"),
        ({"accounts": ["test"], "workloads": ["night"]}, "workloads: night is in prod"),
        ({"remind_minutes": 7}, "remind_minutes: Choose one of 0, 15"),
        ({"least_severity": "notice"}, "least_severity: Choose warning or critical"),
        ({"team": "red"}, "team: There is no such field. Did you mean teams?"),
    ]:
        reply = api.post(CHANNELS, good | given)
        assert (reply.status_code, reply.json()["detail"][: len(refusal)]) == (400, refusal)
    form = good | {"least_severity": "warning", "all_accounts": "on", "remind_minutes": 60, "narrowed": "on"}
    assert "Choose at least one team" in pages_as("admin").post("/settings/alerts/add/", form).text
    assert add_channel(hook.url, narrowed="on", teams=["red"]).routing.endswith("for the team red")
