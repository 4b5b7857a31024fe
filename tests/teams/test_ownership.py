"""Which team owns what, as sync and edits to the teams leave it."""

import pytest

from dashboard.access.models import Team
from dashboard.mirror.models import Job, Pool, Schedule
from dashboard.teams.manage import delete_team, save_team
from dashboard.upkeep.run import run_after_sync
from tests.actions.examples import UBUNTU

TEAMS = "/api/v1/settings/teams/"


def labelled(team):
    return {"metadata": [{"name": "Team", "value": team}]}


def owners():
    return {row.name: row.team and row.team.name for kind in (Pool, Schedule, Job) for row in kind.objects.living()}


@pytest.mark.parametrize("teams_first", [True, False])
def test_each_resource_has_one_owner_by_the_stated_order(azure, sync, add_team, teams_first):
    azure.add_pool("risk-a", 0)
    azure.add_pool("risk-eu-a", 0)
    azure.add_pool("risk-labelled", 0, **labelled("data"))
    azure.add_pool("etl", 0, **labelled("DATA"))
    azure.add_pool("plain", 0)
    azure.add_job("inherits", "RISK-A")
    azure.add_job("labelled", "risk-a", **labelled("data"))
    azure.add_job("var-1", "etl")
    azure.add_job("ended", "etl", state="completed")
    azure.add_job("nobodys", "plain")
    azure.add_job("outlived-its-pool", "risk-gone", state="completed")
    azure.add_schedule("hourly", "risk-a", **labelled("data"))
    if not teams_first:
        sync()
    add_team("risk", pools=["risk-*"], jobs=["var-*"])
    add_team("europe", pools=["risk-eu-*"])
    add_team("later", metadata={"team": "d*"})
    add_team("data", metadata={"team": "data"})
    if teams_first:
        sync()
    assert owners() == {
        **dict.fromkeys(["risk-a", "risk-labelled", "inherits", "var-1", "outlived-its-pool"], "risk"),
        **dict.fromkeys(["etl", "labelled", "ended", "hourly", "hourly:job-1"], "data"),
        "risk-eu-a": "europe",
        "plain": None,
        "nobodys": None,
    }


def test_a_job_that_only_shares_a_schedules_id_goes_by_its_pool(azure, sync, add_team):
    add_team("data", metadata={"team": "data"}), add_team("risk")
    azure.add_pool("risk-a", 0)
    azure.add_schedule("hourly", "risk-a", **labelled("data"))
    azure.add_job("hourly", "risk-a")
    sync()
    assert dict(Job.objects.values_list("key", "team__name")) == {"hourly": "risk", "hourly:job-1": "data"}


def test_an_auto_pool_that_no_team_selects_goes_with_its_job_or_schedule(azure, sync, add_team):
    def auto(prefix):
        pool = {"vmSize": "standard_d2s_v3", "virtualMachineConfiguration": UBUNTU}
        spec = {"autoPoolIdPrefix": prefix, "poolLifetimeOption": "job", "pool": pool}
        return {"poolInfo": {"autoPoolSpecification": spec}}

    def pools():
        return {key.partition("_")[0]: team for key, team in Pool.objects.values_list("key", "team__name")}

    add_team("risk")
    data = add_team("data", metadata={"team": "data"})
    azure.add_job("risk-1", **auto("a"))
    azure.add_job("load", **auto("b"), **labelled("data"))
    azure.add_job("lodger", **auto("risk"), **labelled("data"))
    azure.add_schedule("hourly", jobSpecification=auto("c"), **labelled("data"))
    sync()
    assert pools() == {"a": "risk", "b": "data", "c": "data", "risk": "risk"}
    # Neither the job nor its pool keeps the other in a team that has let go of it.
    save_team({"metadata": {"team": "other"}}, data, actor="test")
    assert (pools()["b"], pools()["c"], owners()["load"]) == (None, None, None)


def test_jobs_follow_their_pool_when_it_or_the_teams_change(azure, account, sync, add_team):
    pool = azure.add_pool("etl", 0, ago=90000, **labelled("data"))
    azure.add_job("open", "etl")
    azure.add_job("ended", "etl", state="completed", ago=86400)
    data, risk = (add_team(name, metadata={"team": name}) for name in ("data", "risk"))
    sync()
    pool.configure(labelled("risk"))
    sync()
    assert run_after_sync(account) == []
    assert set(owners().values()) == {"risk"}
    save_team({"pools": ["etl"]}, data, actor="test")
    assert set(owners().values()) == {"data"}
    delete_team(data, actor="test")
    assert set(owners().values()) == {"risk"}
    delete_team(risk, actor="test")
    assert set(owners().values()) == {None}


def test_teams_are_suggested_and_what_is_unowned_or_claimed_twice_is_shown(azure, sync, add_team, api_as, pages_as):
    for name, team in {"a": "Data Science", "b": "Data Science", "risk-1": "ops", "risk-2": "ops"}.items():
        azure.add_pool(name, 0, **labelled(team))
    azure.add_job("load", "a")
    add_team("risk"), add_team("ops", metadata={"team": "ops"}, pools=["risk-2"])
    sync()
    found = api_as("admin").get("/api/v1/settings/claims/").json()
    assert (found["unowned_pools"], found["unowned_jobs"]) == (2, 1)
    assert {each["subject"]: (each["owner"], each["also_claimed_by"]) for each in found["contested"]} == {
        "pools/risk-1": ("risk", ["ops"]),
        "pools/risk-2": ("ops", ["risk"]),
    }
    assert found["suggested"] == [{"name": "data-science", "metadata": {"team": "data science"}, "matches": 2}]

    pages = pages_as("admin")
    assert "name=data-science&amp;metadata=team%3Ddata%20science" in pages.get("/settings/teams/").text
    assert (
        pages.post("/settings/teams/add/", {"name": "data-science", "metadata": "team=data science"}).status_code == 302
    )
    assert owners()["load"] == "data-science"
    assert "Every pool and unfinished job has a team." in pages.get("/settings/teams/").text


def test_a_bad_team_is_refused_by_name_and_the_form_keeps_what_was_typed(api_as, pages_as):
    api = api_as("admin")
    assert api.post(TEAMS, {"name": "risk", "pools": ["risk-*"]}).status_code == 201
    for body, cause in [
        ({"name": "RISK", "pools": ["x"]}, "already a team"),
        ({"name": "unowned", "pools": ["x"]}, "other meanings"),
        ({"name": "a/b", "pools": ["x"]}, "letters, digits"),
        ({"name": "empty"}, "Choose what it owns"),
        ({"name": "typo", "pool": ["x"]}, "no such field"),
    ]:
        reply = api.post(TEAMS, body)
        assert (reply.status_code, cause in reply.text) == (400, True), reply.text
    reply = pages_as("admin").post("/settings/teams/add/", {"name": "Risk", "jobs": "typed-*"})
    assert "already a team" in reply.text
    assert "typed-*" in reply.text
    assert Team.objects.count() == 1


def test_deleting_a_team_never_widens_what_its_people_and_tokens_reach(busy, blue, api_as, pages_as):
    member, admin = api_as("admin", blue), api_as("admin")
    assert member.post("/api/v1/workloads/", {"account": "prod", "name": "w", "jobs": ["*"]}).status_code == 201
    assert "the workload w" in admin.delete(f"{TEAMS}blue/").text
    assert admin.delete("/api/v1/workloads/w/").status_code == 204
    assert admin.delete(f"{TEAMS}blue/").status_code == 204
    assert member.get("/api/v1/accounts/").json()["results"] == []
