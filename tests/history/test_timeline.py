import csv
from datetime import timedelta

import pytest
from django.utils import timezone

from dashboard.triage.models import Incident

POOL = "/accounts/prod/pools/p1/timeline/"


@pytest.fixture
def night(azure, account, observe, clock, api_as, carry_out):
    """A pool is resized by an operator, is not seen for ten minutes, and then fails to grow and loses a node."""
    pool = azure.add_pool("p1", dedicated=2, ago=60)
    azure.add_pool("p10", ago=60)
    azure.add_job("j1")
    azure.add_tasks("j1", 4, seconds=30, exit_code=1)
    observe(2)
    api_as("operator").post("/api/v1/accounts/prod/pools/p1/resize/?reason=<b>Rush", {"targetDedicatedNodes": 4})
    carry_out()
    observe()
    clock.shift(timedelta(minutes=10))
    pool.fail_resize("AccountCoreQuotaReached", dedicated=9)
    pool.nodes.all()[0].make_unusable()
    for subject in ("pools/p1", "pools/p10"):
        incident = Incident.objects.create(account=account, rule="r", subject=subject, severity="critical")
        incident.entries.create(kind="opened", text=f"{subject}!")
    observe(2)


def test_a_pools_timeline_tells_what_happened_and_who_did_what(night, api_as):
    timeline = api_as("viewer").get(f"/api/v1{POOL}?range=1h").json()

    texts = [event["text"] for event in timeline["events"]]
    assert "operator: Resize pool on p1, succeeded. Reason: <b>Rush" in texts
    assert {"The target went from 2 to 4 dedicated nodes.", "1 node: unusable.", "Incident: pools/p1!"} <= set(texts)
    assert any(text.startswith("A resize failed.") and "AccountCoreQuotaReached" in text for text in texts)
    assert "Incident: pools/p10!" not in texts
    assert timeline["summary"].splitlines()[2:7] == [
        "Usable nodes: 2 to 4, against a target of 2 to 9.",
        "Node-hours: 0.267, of which 12% busy, 75% idle and 12% broken.",
        "At least 4 tasks finished, and 4 of them failed. "
        "There may be more: what was deleted or rerun while nothing was observed is not known.",
        "Queued tasks: 2 when first observed and 0 when last, with a peak of 2 around 30 Mar 22:00.",
        "Not observed for 10 min, which the node and queue figures leave out. "
        "Nothing was seen from 30 Mar 22:03 to 30 Mar 22:13.",
    ]


def test_an_incident_is_marked_when_it_began_and_a_symptom_only_away_from_its_cause(azure, account, sync, api_as):
    azure.add_job("j1", ago=9000)
    sync()
    alike = {"account": account, "rule": "r", "severity": "critical", "began_at": timezone.now() - timedelta(hours=1)}
    cause = Incident.objects.create(subject="pools/p1", title="Cause", summary="As it is now", **alike)
    Incident.objects.create(subject="jobs/j1", title="Symptom", caused_by=cause, **alike)

    def marked(path):
        events = api_as("viewer").get(f"/api/v1/accounts/prod/{path}timeline/").json()["events"]
        return [(event["at"], event["text"]) for event in events if event["kind"] == "incident"]

    for path, what in (("", "Cause (p1)"), ("jobs/j1/", "Symptom (j1)")):
        assert marked(path) == [
            ("2026-03-30T22:00:05Z", f"Incident: {what}."),
            ("2026-03-30T21:00:05Z", f"Incident began, noticed 1 h later: {what}."),
        ]


def test_a_gap_is_empty_in_the_export_and_marked_on_the_page(night, pages_as):
    pages = pages_as("viewer")
    between = "?from=2026-03-30T22:02Z&to=2026-03-30T22:04Z"

    lines = csv.DictReader(pages.get(f"{POOL}{between}&format=csv").getvalue().decode().splitlines())
    page = pages.get(POOL + between).text

    assert [(line["observed_minutes"], line["target_nodes"]) for line in lines] == [("1", "4.0"), ("0", "")]
    assert 'class="gap"' in page
    assert "&lt;b&gt;Rush" in page
    assert "<b>Rush" not in page


def test_an_account_sums_its_pools_and_a_job_has_only_its_tasks(night, api_as, pages_as):
    account = api_as("viewer").get("/api/v1/accounts/prod/timeline/?range=1y").json()
    job = api_as("viewer").get("/api/v1/accounts/prod/jobs/j1/timeline/").json()

    assert account["periods"][-1]["target_nodes"] == (2 + 2 + 4 + 9 + 9) / 5 + 3
    assert "Incident: pools/p10!" in [event["text"] for event in account["events"]]
    assert sum(period["failed_tasks"] or 0 for period in job["periods"]) == 4
    assert "target_nodes" not in job["periods"][0]
    assert "Running tasks" in pages_as("viewer").get("/accounts/prod/jobs/j1/timeline/").text


def test_a_deleted_pool_keeps_its_own_history_when_its_id_is_used_again(azure, account, observe, clock, pages_as):
    pool = azure.add_pool("p1", dedicated=7)
    observe(2)
    pool.remove()
    observe()
    clock.shift(timedelta(days=2))
    azure.add_pool("p1", dedicated=1)
    observe()
    old = account.pools.exclude(gone_at=None).get()

    past, present = (pages_as("viewer").get(POOL + query).text for query in (f"?gone={old.pk}", ""))

    assert "Usable nodes, in averages of 1 h: 7," in past
    assert "The pool was deleted." in past
    assert "Usable nodes, in averages of 5 min: 1," in present
    assert "Not observed for" not in present, "the time before a pool existed is no gap"


def test_a_typed_time_is_in_the_readers_zone(azure, observe, pages_as):
    azure.add_pool("p1")
    observe()
    pages = pages_as("viewer")
    pages.cookies["zone"] = "Asia/Tokyo"

    export = pages.get(f"{POOL}?from=2026-03-31T07:00&format=csv").getvalue().decode()

    assert export.splitlines()[1].startswith("2026-03-30T22:00:00Z,1,1,")


def test_a_bad_range_is_refused_with_its_cause(account, pages_as, api_as):
    causes = {
        "range=fortnight": "is not one of 1h",
        "from=yesterday": "give a time such as",
        "from=0001-01-01T00:00": "give a time such as",
        "from=2026-03-02&to=2026-03-01": "must begin before it ends",
        "from=2020-01-01": "two years",
    }
    for query, cause in causes.items():
        for client, prefix in ((pages_as("viewer"), ""), (api_as("viewer"), "/api/v1")):
            answer = client.get(f"{prefix}/accounts/prod/timeline/?{query}")
            assert answer.status_code == 400, query
            assert cause in answer.text, query


def test_a_year_takes_the_same_queries_as_a_day(night, pages_as, django_assert_max_num_queries, clock):
    pages = pages_as("viewer")
    with django_assert_max_num_queries(50) as day:
        pages.get(POOL)
    with django_assert_max_num_queries(len(day)):
        year = pages.get(f"{POOL}?range=1y")

    assert "Averages of 2 d" in year.text
    assert f"to {timezone.now():%d %b %H:%M} UTC" in year.text
