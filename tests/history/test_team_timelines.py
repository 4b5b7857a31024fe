"""No timeline tells a team of another's jobs, operations, people or incidents. All of those have "zebra" in them."""

import csv

import pytest
from django.utils import timezone

from dashboard.triage.models import Incident

BASE = "/accounts/prod/"
ZEBRA = {"metadata": [{"name": "team", "value": "zebra"}]}
RED = {"metadata": [{"name": "team", "value": "red"}]}


@pytest.fixture
def red(azure, account, add_team, observe, api_as, carry_out, outside):
    """Red has a pool, a job on the other team's pool, and a pool and a job with ids that were that team's."""
    red, other = (add_team(name, metadata={"team": name}) for name in ("red", "zebra"))

    def incident(subject, text):
        made = Incident.objects.create(account=account, rule="r", subject=subject, severity="critical", summary=text)
        made.entries.create(kind="opened", text=text)
        made.entries.create(kind="changed", severity="warning", text=text)

    azure.add_pool("own", dedicated=1, ago=60, **RED)
    azure.add_pool("common", dedicated=2, ago=60, **ZEBRA)
    azure.add_pool("zebra-pool", dedicated=16, ago=60, **ZEBRA)
    reused = azure.add_pool("again", dedicated=8, ago=60, **ZEBRA), azure.add_job("rerun", "common", **ZEBRA)
    azure.add_job("zebra-job", "common", **ZEBRA)
    azure.add_job("guest", "common", **RED)
    azure.add_tasks("zebra-job", 500, seconds=9000)
    azure.add_tasks("zebra-job", 70, prefix="done", state="completed")
    observe()
    azure.add_tasks("guest", 3, seconds=9000)
    theirs = api_as("admin", other)
    for path in ("pools/common", "pools/again", "jobs/rerun", "jobs/zebra-job"):
        labels = [*ZEBRA["metadata"], {"name": "note", "value": "zebra-note"}]
        assert theirs.patch(f"/api/v1{BASE}{path}/?reason=zebra-reason", {"metadata": labels}).status_code == 202
    assert api_as("admin", red).patch(f"/api/v1{BASE}jobs/guest/", {"priority": 5}).status_code == 202
    carry_out()
    for subject in ("pools/again", "pools/zebra-pool", "jobs/rerun", "jobs/zebra-job"):
        incident(subject, "A zebra fault.")
    incident("jobs/guest", "It waits behind zebra-job.")
    incident("pools/common", "Its nodes fail under zebra-job.")
    outside("POST", "/pools/own/enableautoscale", {"autoScaleFormula": "$TargetDedicatedNodes = 1; // as zebra-pool"})
    observe()
    for each in reused:
        each.remove()
    azure.add_pool("again", dedicated=0, **RED)
    azure.add_job("rerun", "own", **RED)
    observe()
    Incident.objects.filter(subject__in=("pools/again", "jobs/rerun")).update(resolved_at=timezone.now())
    observe()
    return red


def test_a_member_and_the_team_filter_get_only_the_teams_own(red, pages_as, api_as):
    paths = ("", "pools/own/", "pools/common/", "pools/again/", "jobs/guest/", "jobs/rerun/")
    whole = api_as("admin").get(f"/api/v1{BASE}timeline/?range=1h").json()
    assert all(word in str(whole) for word in ("admin-of-zebra", "zebra-reason", "A zebra fault", "zebra-pool"))
    assert max(period["queued_tasks"] or 0 for period in whole["periods"]) > 400

    for who, query in ((("admin", red), "?range=1h"), (("admin",), "?range=1h&team=red")):
        pages, api, found = pages_as(*who), api_as(*who), {}
        for path in paths:
            address = f"{BASE}{path}timeline/{query}"
            found[path] = api.get(f"/api/v1{address}").json()
            page, export = pages.get(address), pages.get(f"{address}&format=csv").getvalue().decode()
            # Someone who may choose among the teams is offered their names.
            content = page.text.partition('data-key="range"')[2] if "team" in query else page.text
            assert "What happened" in content
            assert "zebra" not in f"{content}{found[path]}".lower(), address
            assert max(float(line["queued_tasks"] or 0) for line in csv.DictReader(export.splitlines())) <= 3

        peaks = {
            path: [
                max(period[name] or 0 for period in found[path]["periods"]) for name in ("target_nodes", "queued_tasks")
            ]
            for path in paths[:3]
        }
        assert peaks == {"": [1, 3], "pools/own/": [1, 0], "pools/common/": [2, 3]}
        texts = {path: [event["text"] for event in timeline["events"]] for path, timeline in found.items()}
        assert {"admin-of-red: Edit job on guest, succeeded.", "Incident: It waits behind (hidden)."} <= set(texts[""])
        assert "Change made through Batchdeck: metadata." in texts["pools/common/"]
        assert texts["jobs/rerun/"] == ["The job was created."]
        assert "At least 70 tasks finished." in whole["summary"]
        assert "70 tasks" not in found[""]["summary"] + found["pools/common/"]["summary"]
        assert "are counted." in found[""]["summary"]


def test_an_earlier_holder_of_an_id_stays_closed(red, account, pages_as):
    for rows in (account.pools, account.jobs):
        address = rows.exclude(gone_at=None).get().get_page_url("timeline")
        assert (pages_as("admin").get(address).status_code, pages_as("admin", red).get(address).status_code) == (
            200,
            404,
        )


def test_a_pool_that_changes_hands_does_not_bring_its_former_values(azure, add_team, observe, outside, api_as):
    red, _ = (add_team(name, metadata={"team": name}) for name in ("red", "zebra"))
    azure.add_pool("p1", startTask={"commandLine": "zebra-setup"}, **ZEBRA)
    observe()
    outside("PATCH", "/pools/p1", {"startTask": {"commandLine": "red-one"}} | RED)
    observe()
    outside("PATCH", "/pools/p1", {"startTask": {"commandLine": "red-two"}})
    observe()

    timeline = api_as("operator", red).get(f"/api/v1{BASE}pools/p1/timeline/").text

    assert "red-two" in timeline
    assert "zebra" not in timeline
