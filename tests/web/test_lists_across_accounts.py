"""The lists of every account's pools and jobs, and the activity, length and cost that all such lists show."""

import csv
import io
from datetime import timedelta

import pytest
from django.db import connection
from django.test.utils import CaptureQueriesContext

from dashboard import simulator
from dashboard.access.models import Grant, Role
from dashboard.accounts.models import Account
from dashboard.history.models import Price
from dashboard.mirror.models import Job, Poll, Pool
from dashboard.mirror.states import status_of
from dashboard.mirror.sync.foreground import sync_account
from tests.history.conftest import START, azure, clock, observe  # noqa: F401 (fixtures)
from tests.history.test_aging import steps

DAY = 86400
pytestmark = pytest.mark.usefixtures("clock", "workers_alive")


def listed(api, path, field, key="id"):
    return {item[key]: item[field] for item in api.get(f"/api/v1/{path}").json()["results"]}


def old_jobs(name, numbers):
    account, _ = Account.objects.get_or_create(name=name, url=f"https://{name}.example")
    common = {"account": account, "state": "completed", "changed_at": START}
    times = {n: None if n in (0, 9) else START - timedelta(hours=n // 3) for n in numbers}
    Job.objects.bulk_create(Job(name=f"j{n}", key=f"j{n}", creation_time=at, **common) for n, at in times.items())


def test_activity_tells_apart_what_azure_calls_active(azure, account, sync, api_as, pages_as):  # noqa: F811
    for pool, nodes in {"busy": 1, "spare": 1, "starved": 0, "none": 0}.items():
        azure.add_pool(pool, dedicated=nodes, ago=9 * DAY)
    failures = {
        "bad": 600,
        "ended": 5 * DAY,
        "left": 5 * DAY,
        "moved-on": 5 * DAY,
        "adfv2-old": 2 * DAY,
        "adfv2-new": 600,
    }
    for job, ago in failures.items():
        azure.add_job(job, "busy", ago=8 * DAY)
        azure.add_tasks(job, 1, prefix="bad", state="completed", exit_code=1, ago=ago)
    azure.add_tasks("moved-on", 1, state="completed", ago=600)
    for job, pool in {"runs": "busy", "waits": "starved", "open": "spare", "done": "busy"}.items():
        azure.add_job(job, pool, ago=600)
    azure.add_tasks("runs", 3, seconds=3600, ago=60)
    azure.add_tasks("waits", 1)
    sync()
    account.jobs.filter(key__in=("ended", "done")).update(state="completed")
    api = api_as("viewer")
    jobs = {
        "running": {"runs"},
        "waiting": {"waits"},
        "idle": {"open", "moved-on", "adfv2-old"},
        "failed": {"bad", "ended", "left", "adfv2-new"},
        "completed": {"done"},
    }
    pools = {"running": {"busy"}, "waiting": {"starved"}, "idle": {"spare"}, "empty": {"none"}}

    for kind, expected in ((Job, jobs), (Pool, pools)):
        for activity, names in expected.items():
            assert listed(api, f"{kind.collection}/?activity={activity}", "activity") == dict.fromkeys(names, activity)
            for row in kind.objects.filter(key__in=names):
                assert status_of(row).label == activity.capitalize()
                assert status_of(row).tone != "ok"
    assert listed(api, "accounts/prod/jobs/?activity=waiting", "state") == {"waits": "active"}
    assert api.get("/api/v1/accounts/prod/jobs/bad/").json()["activity"] == "failed"
    assert '<span class="badge wait">Waiting</span>' in pages_as("viewer").get("/accounts/prod/jobs/waits/").text

    account.jobs.filter(key="done").update(scheduling_error={"code": "InvalidAutoPoolSettings"})
    assert "done" in listed(api, "jobs/?activity=failed", "activity")
    Poll.objects.filter(job__key="open").update(swept_at=None)
    Poll.objects.filter(job__key="moved-on").update(error="Azure cannot be reached.")
    assert set(listed(api, "jobs/?activity=unknown", "state")) == {"open", "moved-on"}
    assert set(listed(api, "pools/?activity=unknown", "state")) == {"spare"}


def test_length_is_that_of_the_work_and_cost_is_that_of_the_usage_pages(azure, observe, api_as, pages_as):  # noqa: F811
    Price.objects.create(vm_size="standard_d2s_v3", dedicated=60, currency="USD")
    for name, size in (("priced", "standard_d2s_v3"), ("unpriced", "standard_f8s_v2")):
        azure.add_pool(name, dedicated=1, vm_size=size)
        azure.add_job(name, name)
        azure.add_tasks(name, 1, seconds=3600)
    azure.add_job("left-open", "priced", ago=DAY)
    azure.add_tasks("left-open", 1, state="completed", seconds=300, ago=7200)
    observe(3)
    api, pages = api_as("viewer"), pages_as("viewer")

    lengths, costs = (listed(api, "jobs/", field) for field in ("run_seconds", "estimated_cost"))
    assert (lengths["left-open"], lengths["priced"]) == (300, pytest.approx(180, abs=5))
    assert costs["priced"] == listed(api, "usage/jobs/", "estimated_cost", "job")["priced"] > 0
    assert costs["unpriced"] is costs["left-open"] is None
    assert listed(api, "pools/", "estimated_cost_7d") == listed(api, "usage/", "estimated_cost", "pool")
    for path in ("/pools/", "/jobs/", "/accounts/prod/pools/", "/accounts/prod/jobs/"):
        assert "<small>USD</small>" in pages.get(f"{path}?ids=priced").text
        assert ">Unknown<" in pages.get(f"{path}?ids=unpriced").text
    export = pages.get("/jobs/?format=csv&ids=priced").getvalue().decode("utf-8-sig")
    (line,) = csv.DictReader(io.StringIO(export))
    assert (line["account"], line["activity"], float(line["estimated_cost"])) == ("prod", "running", costs["priced"])


def test_each_row_follows_its_own_account(azure, account, sync, clock, add_account, person, api_as):  # noqa: F811
    lab = simulator.Account("lab")
    for each in (azure, lab):
        each.add_pool(f"{each.name}-pool", startTask={"commandLine": "mount-assets"})
    sync()
    clock.shift(30)
    other = add_account(lab)
    assert sync_account(other, threads=1) == []
    api = api_as("operator", other)
    assert listed(api, "pools/", "account") == {"lab-pool": "lab"}
    assert listed(api, "pools/?account=prod", "account") == {}

    Grant.objects.create(user=person("viewer"), role=Role.OPERATOR, account=other)
    api = api_as("viewer")
    clock.shift(30)
    sync()

    items = api.get("/api/v1/pools/").json()["results"]
    assert [item["start_task"]["command_line"] for item in items] == ["mount-assets", "(hidden)"]
    for item in items:
        assert item["synced_at"] == listed(api, f"accounts/{item['account']}/pools/", "synced_at")[item["id"]]
    assert listed(api, "pools/?account=PROD", "account") == {"prod-pool": "prod"}


@pytest.mark.parametrize("ordering", ["-creation_time", "id", "-failed_tasks"])
def test_pages_hold_every_accounts_jobs_once_and_in_order(db, api_as, ordering, monkeypatch):
    monkeypatch.setattr("dashboard.base.paging._MAX_MERGED", 8)
    for name, numbers in {"a": range(12), "b": range(6, 20), "c": range(1)}.items():
        old_jobs(name, numbers)
    api, url, found = api_as("viewer"), f"/api/v1/jobs/?page_size=5&ordering={ordering}", []
    while url:
        page = api.get(url).json()
        found, url = found + page["results"], page["next"]

    assert len(found) == len({(item["account"], item["id"]) for item in found}) == 27
    values = [item[ordering.lstrip("-")] or "" for item in found]
    assert values == sorted(values, reverse=ordering.startswith("-"))


def test_queries_do_not_grow_with_the_rows(azure, observe, pages_as):  # noqa: F811
    for number in range(6):
        azure.add_pool(f"p{number}", dedicated=1)
        azure.add_job(f"j{number}", f"p{number}")
    observe()
    old_jobs("other", range(1, 9))
    pages = pages_as("viewer")

    def queries(path):
        with CaptureQueriesContext(connection) as made:
            assert pages.get(path).status_code == 200
        return len(made)

    for path, most in {"/jobs/": 18, "/pools/": 16, "/api/v1/jobs/": 16, "/api/v1/pools/": 14}.items():
        queries(path)
        assert queries(f"{path}?page_size=1") == queries(f"{path}?page_size=5") <= most


@pytest.mark.embedded_only
def test_old_jobs_are_neither_scanned_nor_sorted(db, api_as):
    api = api_as("viewer")
    queries = ("", "account=a", "ordering=id", "activity=running", "activity=idle", "activity=failed")

    def work(numbers):
        old_jobs("a", numbers)
        old_jobs("b", numbers)
        return [steps(lambda query=query: api.get(f"/api/v1/jobs/?page_size=3&{query}")) for query in queries]

    few, many = work(range(10)), work(range(10, 400))

    assert [query for query, before, after in zip(queries, few, many, strict=True) if after > before + 400] == []
