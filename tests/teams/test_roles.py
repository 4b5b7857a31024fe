"""What a role on a team lets someone do, and the ways into another team's pool that it does not."""

import csv

import pytest
from rest_framework.test import APIClient

from dashboard.access.models import Grant, Role
from dashboard.access.tokens import issue_token
from dashboard.actions.models import Operation
from dashboard.base.words import HIDDEN
from dashboard.teams.manage import save_team
from tests.actions.examples import UBUNTU
from tests.teams.conftest import THEIRS

PROD = "/api/v1/accounts/prod/"
POOL = {"vmSize": "standard_d2s_v3", "virtualMachineConfiguration": UBUNTU}
OURS = [{"name": "team", "value": "blue"}]


@pytest.fixture
def blue(add_team):
    return add_team("blue", pools=["blue*"], jobs=["blue*"], metadata={"team": "blue"})


@pytest.fixture
def neighbours(azure, sync, workers_alive, blue, zebra):
    for pool in ("blue-pool", "zebra-pool", "common", "unused"):
        azure.add_pool(pool, 2)
    azure.add_pool("labelled", 1, metadata=OURS)
    azure.add_pool("lent", 1, metadata=THEIRS)
    for pool in ("blue-pool", "common", "lent"):
        azure.add_job(f"blue-on-{pool}", pool)
    azure.add_job("by-its-pool", "labelled")
    azure.add_job("zebra-early", "blue-to-be")
    azure.add_schedule("blue-nightly", "blue-pool")
    sync()


def on(pool):
    return {"poolInfo": {"poolId": pool}}


def test_an_operator_runs_their_own_pools_and_only_looks_at_shared_ones(neighbours, azure, blue, api_as, carry_out):
    api = api_as("operator", blue)
    seen = [pool["id"] for pool in api.get(f"{PROD}pools/").json()["results"]]
    assert seen == ["blue-pool", "common", "labelled", "lent"]
    shrunk = {
        pool: api.post(
            f"{PROD}pools/{pool}/resize/", {"targetDedicatedNodes": 0, "targetLowPriorityNodes": 0}
        ).status_code
        for pool in ("blue-pool", "common", "lent", "zebra-pool", "unused")
    }
    assert shrunk == {"blue-pool": 202, "common": 403, "lent": 403, "zebra-pool": 404, "unused": 404}
    assert api.post(f"{PROD}jobs/blue-on-lent/terminate/").status_code == 202
    carry_out()
    assert set(Operation.objects.values_list("state", flat=True)) == {"succeeded"}
    assert [pool.id for pool in azure.pools.all() if not pool.target_dedicated] == ["blue-pool"]


def test_an_admin_cannot_create_edit_or_relabel_their_way_into_another_teams_pool(neighbours, blue, api_as):
    api = api_as("admin", blue)
    auto = {"poolLifetimeOption": "job", "pool": POOL}
    refused = [
        ("post", "jobs/", {"id": "blue-2", **on("ZEBRA-pool")}),
        ("post", "jobs/", {"id": "blue-2", **on("lent")}),
        ("post", "jobs/", {"id": "blue-2", **on("unused")}),
        ("post", "jobs/", {"id": "blue-2", **on("zebra-to-be")}),
        ("post", "jobs/", {"id": "zebra-2", **on("blue-pool")}),
        ("post", "jobs/", {"id": "other", "metadata": THEIRS, **on("blue-pool")}),
        (
            "post",
            "jobs/",
            {"id": "blue-2", "poolInfo": {"autoPoolSpecification": auto | {"autoPoolIdPrefix": "zebra"}}},
        ),
        ("post", "jobs/blue-on-lent/clone/", {"id": "blue-2"}),
        ("patch", "jobs/blue-on-common/", on("zebra-pool")),
        ("put", "jobs/blue-on-common/", on("zebra-pool")),
        ("patch", "jobs/by-its-pool/", {"metadata": THEIRS}),
        ("post", "jobschedules/", {"id": "blue-2", "schedule": {}, "jobSpecification": on("zebra-pool")}),
        ("patch", "jobschedules/blue-nightly/", {"jobSpecification": on("zebra-pool")}),
        ("post", "pools/", {"id": "zebra-2", "metadata": OURS, **POOL}),
        ("post", "pools/", {"id": "nobodys", **POOL}),
        ("post", "pools/", {"id": "blue-to-be", **POOL}),
        ("patch", "pools/labelled/", {"metadata": THEIRS}),
        ("post", "pools/labelled/updateproperties/", {"metadata": [], "applicationPackageReferences": []}),
        ("patch", "pools/lent/", {"metadata": OURS}),
        ("patch", "pools/common/", {"metadata": OURS}),
    ]
    for method, path, body in refused:
        reply = getattr(api, method)(PROD + path, body)
        assert (reply.status_code, "zebra" in reply.text.lower()) == (403, False), (method, path, body, reply.text)
    assert not Operation.objects.exists()
    for method, path, body in [
        ("post", "jobs/", {"id": "any", **on("blue-pool")}),
        ("post", "jobs/", {"id": "blue-2", **on("common")}),
        ("post", "jobs/", {"id": "blue-3", "poolInfo": {"autoPoolSpecification": auto}}),
        ("patch", "jobs/blue-on-lent/", {"priority": 5}),
        ("post", "pools/", {"id": "another", "metadata": OURS, **POOL}),
        ("post", "pools/blue-pool/clone/", {"id": "blue-copy"}),
    ]:
        reply = getattr(api, method)(PROD + path, body)
        assert reply.status_code == 202, (method, path, reply.text)
        assert api.get(f"/api/v1/operations/{reply.json()['id']}/").status_code == 200


@pytest.mark.parametrize("changed_in", ["Batchdeck", "Azure"])
def test_an_operation_is_not_sent_once_its_pool_is_another_teams(
    neighbours, azure, blue, zebra, api_as, carry_out, changed_in
):
    assert api_as("admin", blue).delete(f"{PROD}pools/labelled/").status_code == 202
    if changed_in == "Azure":
        azure.pools["labelled"].configure({"metadata": THEIRS})
    else:
        save_team({"pools": ["labelled"]}, zebra, actor="test")
    assert carry_out().state in ("failed", "cancelled")
    assert azure.record.writes() == []


def test_roles_on_a_team_and_on_an_account_add_up_and_a_token_can_be_narrower(neighbours, blue, person, api_as):
    Grant.objects.create(user=person("viewer"), role=Role.OPERATOR, team=blue)
    api = api_as("viewer")
    assert len(api.get(f"{PROD}pools/").json()["results"]) == 6
    assert api.post(f"{PROD}jobs/zebra-early/terminate/").status_code == 403
    assert api.post(f"{PROD}jobs/by-its-pool/terminate/").status_code == 202
    assert "zebra-secret" not in api.get(f"{PROD}pools/lent/").text

    narrow = APIClient(HTTP_AUTHORIZATION=f"Bearer {issue_token(person('admin'), team=blue, actor='test')}")
    assert narrow.get(f"{PROD}pools/zebra-pool/").status_code == 404
    assert narrow.get("/api/v1/settings/teams/").status_code == 403
    assert narrow.post(f"{PROD}jobs/blue-on-common/terminate/").status_code == 202


def test_pages_api_and_exports_name_the_owner_unless_it_is_another_team(neighbours, blue, api_as, pages_as):
    def owners(api):
        return {pool["id"]: pool["team"] for pool in api.get(f"{PROD}pools/").json()["results"]}

    assert owners(api_as("viewer", blue)) == {"blue-pool": "blue", "common": None, "labelled": "blue", "lent": HIDDEN}
    assert owners(api_as("viewer"))["lent"] == "zebra"
    member = pages_as("viewer", blue)
    assert "· team blue" in member.get("/accounts/prod/jobs/by-its-pool/").text
    assert "· another team" in member.get("/accounts/prod/pools/lent/").text
    lines = csv.DictReader(member.get("/pools/?format=csv").getvalue().decode("utf-8-sig").splitlines())
    assert {line["id"]: line["team"] for line in lines if line["team"] != "blue"} == {"common": "", "lent": HIDDEN}


def test_the_team_filter_narrows_lists_and_is_remembered_for_each_person(neighbours, blue, api_as, pages_as):
    api, ann, bob = api_as("admin"), pages_as("admin"), pages_as("viewer")

    def pools(team):
        return {pool["id"] for pool in api.get(f"{PROD}pools/?team={team}").json()["results"]}

    assert (pools("Zebra"), pools("unowned")) == ({"zebra-pool", "lent"}, {"common", "unused"})
    assert "blue-pool" not in ann.get("/pools/?team=zebra").text
    for path in ("/pools/", "/accounts/prod/jobs/", "/jobs/?format=csv"):
        assert "blue-on-common" not in (text := ann.get(path).getvalue().decode())
        assert "zebra-" in text
    assert "blue-pool" not in ann.get("/accounts/prod/nodecounts/").text
    assert "blue-pool" in bob.get("/pools/").text
    assert len(api.get(f"{PROD}pools/").json()["results"]) == 6
    ann.get("/pools/?team=all")
    assert "blue-pool" in ann.get("/pools/").text

    # A member cannot tell another team from one that does not exist.
    replies = [api_as("viewer", blue).get(f"{PROD}pools/?team={team}") for team in ("zebra", "absent")]
    assert [(reply.status_code, reply.text) for reply in replies] == [(400, replies[1].text)] * 2


def test_a_bulk_action_keeps_to_the_team_filter_says_so_and_leaves_it_as_it_was(neighbours, api_as, pages_as):
    def preview(team):
        return api_as("admin").post(f"{PROD}bulk/preview/", {"action": "pool.delete", "filter": {"team": team}})

    assert preview("Zebra").json()["sample"] == ["pools/lent", "pools/zebra-pool"]
    assert preview("absent").status_code == 400
    ann = pages_as("admin")
    ann.get("/pools/?team=zebra")
    assert "team zebra" in ann.get("/accounts/prod/bulk/pool.delete/?all=true&team=zebra").text
    # The link on a list that has no team filter, such as a pool's nodes.
    ann.get("/accounts/prod/bulk/node.reboot/?within=pools/common&all=true&team=all")
    assert "blue-pool" not in ann.get("/pools/").text
    # The remedy of an incident, which may be another team's.
    assert "2 nodes" in ann.get("/accounts/prod/bulk/node.reboot/?within=pools/common&all=true").text


def test_a_deleted_pool_does_not_show_its_team_the_incidents_of_the_next_with_its_id(
    azure, account, sync, blue, zebra, api_as
):
    azure.add_pool("again", metadata=OURS, ago=7200)
    sync()
    del azure.pools["again"]
    sync()
    azure.add_pool("again", metadata=THEIRS, ago=3600)
    sync()
    account.incidents.create(subject="pools/again", rule="resize-failed", severity="critical", summary="No quota.")
    seen = [api_as("viewer", team).get("/api/v1/incidents/").json()["results"] for team in (blue, zebra)]
    assert list(map(len, seen)) == [0, 1]
