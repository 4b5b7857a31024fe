import csv
import io
import re
from datetime import timedelta
from html import unescape

import pytest
import time_machine
from django.core.cache import cache
from django.db import connection
from django.test.utils import CaptureQueriesContext
from django.utils import timezone

from dashboard.mirror.models import Pool
from dashboard.mirror.sync.foreground import sync_account
from dashboard.upkeep.models import Heartbeat
from dashboard.web import refreshes
from dashboard.web.components.heat_map import heat_map

TASKS = "/accounts/prod/jobs/frames/tasks/"


def words(response):
    return " ".join(unescape(re.sub(r"<[^>]*>", " ", response.text)).split())


def names(response):
    return re.findall(r'data-label="Task"><a class="name" href="[^"]*">([^<]*)', response.text)


@pytest.fixture
def get(busy, pages_as):
    return pages_as("viewer").get


def test_the_overview_shows_problems_and_counts(get):
    shown = words(get("/"))
    for text in (
        "AllocationFailed",
        "1 unusable",
        "4 running",
        "60 succeeded",
        "3 failed",
        "6 queued",
        "Read from Azure",
    ):
        assert text in shown


def test_a_pool_shows_every_detail_of_its_resize_error(get):
    shown = words(get("/accounts/PROD/pools/ETL/"))
    assert "Reason The subnet is full." in shown
    assert "Dedicated nodes 2 of 8 wanted" in shown


def test_a_task_links_to_where_it_ran_and_the_node_back_to_it(get, azure):
    node = azure.jobs["frames"].tasks["t0"].wire()["nodeInfo"]["nodeId"]
    page = get(f"{TASKS}t0/").text
    assert f'href="/accounts/prod/pools/Render/nodes/{node}/"' in page
    assert f"TVM:{node}" in page
    assert 'href="/accounts/prod/jobs/Frames/tasks/t0/"' in get(f"/accounts/prod/pools/render/nodes/{node}/").text


def test_command_lines_and_buttons_are_for_operators(get, pages_as):
    viewer = get("/accounts/prod/pools/render/").text
    operator = pages_as("operator").get("/accounts/prod/pools/render/").text
    for text in ("mount-assets", "/resize/"):
        assert text not in viewer
        assert text in operator
    assert "The pool is not resizing." in operator


def test_lists_filter_search_sort_and_page(get):
    assert names(get(f"{TASKS}?result=failure&ordering=-id")) == ["bad2", "bad1", "bad0"]
    assert names(get(f"{TASKS}?search=ONE5")) == ["done5", *(f"done5{digit}" for digit in range(10))]
    assert names(get(f"{TASKS}?search=%25")) == []
    first = get(TASKS)
    second = get(unescape(re.search(r'rel="next" href="([^"]*)"', first.text)[1]))
    assert len(names(first)) == 50
    assert len(set(names(first) + names(second))) == 73


@pytest.mark.parametrize(
    ("query", "cause"),
    [("stat=active", "no such parameter"), ("exit_code=x", "whole number"), ("ordering=size", "not one of")],
)
def test_a_bad_filter_is_named(get, query, cause):
    page = get(f"{TASKS}?{query}")
    assert page.status_code == 400
    assert cause in words(page)


def test_csv_holds_the_whole_filter(get, azure, sync):
    azure.add_tasks("Frames", 1100, prefix="more", state="completed")
    sync()
    export = get(f"{TASKS}?result=success&format=csv")
    rows = list(csv.DictReader(io.StringIO(b"".join(export.streaming_content).decode("utf-8-sig"))))
    assert len({row["id"] for row in rows}) == len(rows) == 1160
    assert rows[0]["exit_code"] == "0"
    assert rows[0]["end_time"].endswith("Z")


def test_a_deleted_resource_keeps_its_page_when_its_id_is_used_again(get, azure, sync):
    azure.pools["etl"].remove()
    azure.add_pool("etl", vm_size="standard_f4s_v2")
    sync()
    old = Pool.objects.get(gone_at__isnull=False)
    assert "gone from Azure" in words(get(old.get_absolute_url()))
    assert "standard_f4s_v2" in words(get("/accounts/prod/pools/etl/"))


def test_stale_data_a_dead_worker_and_a_refusal_are_banners(get, azure, account):
    assert 'class="age fresh"' in get("/").text
    with time_machine.travel(timezone.now() + timedelta(minutes=3)):
        assert "No worker is running." in words(get("/"))
        Heartbeat.objects.update(seen_at=timezone.now())
        page = get("/")
        assert "The data of prod is stale." in words(page)
        assert 'class="age fresh"' not in page.text
    azure.faults.error("AuthenticationFailed", times=None)
    sync_account(account, threads=1)
    assert "prod cannot be read." in words(get("/accounts/prod/pools/"))


def test_times_are_in_the_readers_zone(busy, pages_as):
    client = pages_as("viewer")
    client.cookies["zone"] = "Asia%2FTokyo"
    assert re.search(r'UTC">[^<]* JST</time>', client.get(f"{TASKS}done0/").text)
    client.cookies["zone"] = "../../etc/passwd"
    assert "UTC</time>" in client.get(f"{TASKS}done0/").text


def test_the_heat_map_of_ten_thousand_nodes_is_small(busy):
    pool = Pool.objects.get(key="etl")
    pool.node_counts = {"dedicated": {"unusable": 1, "running": 7000, "idle": 2999}}
    drawn = heat_map(pool)
    assert 'data-nodes="10000"' in drawn
    assert "Unusable: tvm" in drawn
    assert len(drawn) < 5000


def test_pages_write_nothing_call_nothing_and_query_the_same_at_any_size(busy, azure, sync, pages_as):
    client, node = pages_as("operator"), azure.pools["render"].nodes.all()[0].id
    paths = ["", "pools/", "pools/render/", "nodes/", "pools/render/nodes/", f"pools/render/nodes/{node}/", "jobs/"]
    paths += ["jobs/frames/", "jobs/frames/tasks/", "jobs/frames/tasks/bad0/", "jobschedules/", "jobschedules/nightly/"]

    def queries():
        azure.record.clear()
        cache.clear()
        counts = {}
        for path in paths:
            with CaptureQueriesContext(connection) as made:
                assert client.get(f"/accounts/prod/{path}").status_code == 200
            assert all(query["sql"].lstrip("(").startswith("SELECT") for query in made)
            counts[path] = len(made)
        assert not azure.record.requests
        return counts

    small = queries()
    for number in range(30):
        azure.add_pool(f"pool{number}", dedicated=2).nodes.all()[0].make_unusable()
        azure.add_job(f"job{number}", pool="render")
        azure.add_tasks(f"job{number}", 2, state="completed", node=azure.pools["render"].nodes[node])
    sync()
    large = queries()
    assert {path: count for path, count in large.items() if count > small[path]} == {}
    # A job's finish takes some of its own, until it is cached.
    assert large.pop("jobs/frames/") <= 31
    assert max(large.values()) <= 20


def test_readers_with_the_same_roles_share_a_refresh_and_no_others_do(busy, account, pages_as, monkeypatch):
    monkeypatch.setattr(refreshes, "SHARED_SECONDS", 60)
    refreshes._refresh_of.cache_clear()
    first, second, viewer = pages_as("operator"), pages_as("operator", account), pages_as("viewer")

    def refresh(client):
        with CaptureQueriesContext(connection) as made:
            page = client.get("/accounts/prod/pools/render/", headers={"HX-Request": "true", "HX-Target": "live"})
        return "mount-assets" in page.text, any("mirror_" in query["sql"] for query in made)

    assert [refresh(client) for client in (first, second, viewer)] == [(True, True), (True, False), (False, True)]


def test_a_refresh_that_holds_a_csrf_token_is_not_shared(busy, account, pages_as, monkeypatch):
    monkeypatch.setattr(refreshes, "SHARED_SECONDS", 60)
    refreshes._refresh_of.cache_clear()
    account.kept_warm.create(pool_key="render", by="someone")

    def token(client):
        page = client.get("/accounts/prod/pools/render/", headers={"HX-Request": "true", "HX-Target": "live"})
        return re.search(r'name="csrfmiddlewaretoken" value="(\w+)"', page.text)[1]

    assert token(pages_as("operator")) != token(pages_as("operator", account))
