"""Workloads through their forms, pages, API, status pages and metrics."""

import re
from datetime import timedelta
from html import unescape

import pytest
from django.db import connection
from django.test import Client
from django.test.utils import CaptureQueriesContext
from django.utils import timezone

from dashboard import simulator
from dashboard.audit.models import Entry
from dashboard.simulator.engines import Nextflow, Step
from dashboard.triage.review import review
from dashboard.upkeep.periodic import PERIODIC_TASKS
from dashboard.workloads.models import Run, Workload
from tests.actions.forms import form_in
from tests.workloads.conftest import API, DAY, HOUR, MINUTE, NIGHTLY, since_due

FORM = {"name": "nightly", "account": "prod", "jobs": "nightly-*", "days": [1, 2, 3, 4, 5], "at": "22:30"}


def text_of(response):
    return " ".join(unescape(re.sub(r"<[^>]+>", " ", response.text)).split())


@pytest.mark.parametrize(
    ("change", "field", "fault"),
    [
        ({"schedule": "0 25 * * *"}, "schedule", "“25” is not a valid hour"),
        ({"time_zone": "Europe/Londn"}, "time_zone", "Did you mean Europe/London?"),
        ({"finish_within": "soon"}, "finish_within", "Give a duration"),
        ({"finish_within": "PT0S"}, "finish_within", "more than 0"),
        ({"finish_within": "P9999999D"}, "finish_within", "at most 90 d"),
        ({"start_within": "PT2H", "finish_within": "PT1H"}, "start_within", "longer to start"),
        ({"start_within": "PT2H", "schedule": ""}, "start_within", "needs a schedule"),
        ({"jobs": []}, "jobs", "Choose some jobs"),
        ({"jobs": ["a b"]}, "jobs", "is not a job's id"),
        ({"metadata": {"": "x"}}, "metadata", "needs a name and a value"),
        ({"name": "a/b"}, "name", "letters, digits"),
        ({"name": "Add"}, "name", "another page"),
        ({"name": "TAKEN"}, "name", "already a workload named taken"),
        ({"cron": "0 2 * * *"}, "cron", "no such field"),
    ],
)
def test_bad_input_names_its_fault(api, make, change, field, fault):
    make(name="taken")
    answer = api.post(API, NIGHTLY | change)
    assert answer.status_code == 400
    assert field in answer.text
    assert fault in answer.json()["detail"] + str(answer.json())
    assert Workload.objects.count() == 1


def test_only_an_operator_of_its_account_changes_a_workload(api_as, add_account, make, api):
    made = make(start_within="30 min", finish_within="PT4H", time_zone="europe/paris", announce=True)
    assert [made[name] for name in ("start_within", "finish_within", "time_zone")] == ["PT30M", "PT4H", "Europe/Paris"]
    outsider = api_as("admin", add_account(simulator.Account("other")))
    for client, status in ((api_as("viewer"), 403), (outsider, 404)):
        assert client.patch(f"{API}nightly/", {"announce": False}).status_code == status
        assert client.delete(f"{API}nightly/").status_code == status
        assert client.post(API, NIGHTLY | {"name": "x"}).status_code == status
    assert outsider.get(API).json()["results"] == []

    changed = api.patch(f"{API}NIGHTLY/", {"finish_within": None}).json()
    assert (changed["finish_within"], changed["start_within"], changed["announce"]) == (None, "PT30M", True)
    assert api.delete(f"{API}nightly/").status_code == 204
    events = Entry.objects.filter(event__startswith="workload.").order_by("pk").values_list("event", flat=True)
    assert list(events) == ["workload.added", "workload.changed", "workload.deleted"]


def test_the_form_speaks_in_days_and_clock_times_and_keeps_what_was_typed(account, pages_as):
    pages = pages_as("operator")
    typed = FORM | {
        "time_zone": "Paris",
        "start_within": "within 1 h 15 min",
        "finish_within": "by 06:00",
        "metadata": "team",
    }
    refused = pages.post("/workloads/add/", typed)
    assert refused.status_code == 400
    assert "needs a value" in refused.text
    assert form_in(refused)["start_within"] == "within 1 h 15 min"
    assert "Did you mean Europe/Paris?" in pages.post("/workloads/add/", typed | {"metadata": ""}).text

    pages.post("/workloads/add/", typed | {"time_zone": "Europe/Paris", "metadata": "Team = risk"})
    saved = Workload.objects.get()
    assert (saved.schedule, saved.metadata) == ("30 22 * * 1,2,3,4,5", {"team": "risk"})
    assert (saved.start_within, saved.finish_within) == (timedelta(minutes=75), timedelta(hours=7.5))
    shown = form_in(pages.get("/workloads/nightly/edit/"))
    assert [shown[name] for name in ("at", "schedule", "start_within", "finish_within")] == [
        "22:30",
        "",
        "by 23:45",
        "by 06:00",
    ]


@pytest.mark.parametrize(
    ("starts", "schedule"),
    [
        ([since * DAY + 60 * (since % 3) for since in range(5)], "55 1 * * *"),
        # Wednesday back to the Monday before last, and one run by hand.
        ([*(since * DAY for since in (0, 1, 2, 5, 6, 7, 8, 9)), 3.4 * DAY], "0 2 * * 1,2,3,4,5"),
        ([since * 6 * HOUR for since in range(6)], "0 2-23/6 * * *"),
        ([0, 0.3 * DAY, 1.9 * DAY, 2.5 * DAY], ""),
    ],
)
def test_a_jobs_workload_is_suggested_from_the_jobs_like_it(ran, look, api, starts, schedule):
    for number, ago in enumerate(starts):
        ran(f"Risk_{2027_0310 - number}_ab{number}f9c1e", since_due(0) + ago)
    look()
    suggested = api.get("/api/v1/accounts/prod/jobs/risk_20270310_ab0f9c1e/workload/").json()
    assert [suggested[name] for name in ("name", "jobs", "schedule")] == ["risk", ["risk_*"], schedule]
    assert (suggested.pop("runs"), round(suggested.pop("usual_seconds"))) == (len(starts), 600)
    assert api.post(API, suggested).json()["run"]["verdict"] == "Finished on time"


def test_a_runs_page_names_its_processes_and_groups_their_failures(azure, look, make, runs, pages_as):
    make(schedule="", jobs=["job-*"])
    steps = [Step(f"{kind}{n}", f"NFCORE:RNA:{kind}", 60, fails=n == 0) for kind in ("TRIM", "ALIGN") for n in range(2)]
    Nextflow(azure, steps, pool=azure.add_pool("p1", 4))
    look(30)
    look(3 * MINUTE)
    path = f"/workloads/nightly/runs/{runs('id')[0]}/"
    page = text_of(pages_as("operator").get(path))

    assert re.search(r"Steps .* TRIM 2 tasks, 1 failed .* ALIGN 2 tasks, 1 failed", page)
    assert "2 Exit code 1 ERROR: too few distinct reads to extrapolate from In NFCORE_RNA_" in page
    assert "too few distinct" not in pages_as("viewer").get(path).text


def test_every_place_gives_one_verdict_and_none_is_green_on_old_data(azure, ran, look, make, api_as, pages_as, clock):
    for days in (1, 2, 3):
        ran(f"nightly-secret-{days}", since_due(days), tasks=40, seconds=600)
    azure.add_job("nightly-secret-0")
    azure.add_tasks("nightly-secret-0", 40, seconds=600)
    look(11 * MINUTE)
    make(start_within="PT90M", finish_within="PT4H")
    look()
    admin, pages = api_as("admin"), pages_as("viewer")
    status = admin.post("/api/v1/status-pages/", {"account": "prod", "title": "Risk", "workload": "nightly"}).json()
    link = admin.post(f"/api/v1/status-pages/{status['id']}/publish/").json()["link"]
    assert admin.delete(f"{API}nightly/").status_code == 409

    def everywhere():
        shown = [pages.get(path) for path in ("/", "/workloads/", "/workloads/nightly/", "/workloads/nightly/runs/")]
        return [*map(text_of, shown), text_of(Client().get(link)), admin.get(API).text]

    assert all("On course to finish on time" in each for each in everywhere())
    public = text_of(Client().get(link))
    assert "10% done" in public
    assert public.count("Finished on time") == 3
    assert "secret" not in public
    metrics = admin.get("/metrics").text
    assert 'batchdeck_workload_run_state{account="prod",state="running",workload="nightly"} 1.0' in metrics
    assert 'batchdeck_workload_run_late{account="prod",workload="nightly"} 0.0' in metrics

    clock.shift(2.5 * MINUTE)
    assert not any("On course" in each for each in everywhere())


def test_a_status_page_selects_by_pattern_and_metadata_but_never_a_pools_jobs(azure, ran, look, api):
    ran("labelled", HOUR, metadata=[{"name": "team", "value": "risk"}])
    ran("private", HOUR)
    look()
    chosen = {"account": "prod", "title": "Risk", "pools": ["P*"], "metadata": {"team": "R*"}}
    board = api.get(f"/api/v1/status-pages/{api.post('/api/v1/status-pages/', chosen).json()['id']}/board/").json()
    assert [[card["name"] for card in board[kind]] for kind in ("jobs", "pools")] == [["labelled"], ["p1"]]


def test_more_workloads_and_runs_cost_no_more_queries(account, ran, look, make, pages_as, api, runs):
    for days in (0, 1):
        ran(f"nightly-{days}", since_due(days))
    look(5 * MINUTE)
    make()
    look()
    pages, run = pages_as("operator"), f"workloads/nightly/runs/{runs('id')[0]}/"
    work = {path: lambda path=path: pages.get(f"/{path}") for path in ("", "workloads/", "workloads/nightly/", run)}
    work |= {
        f"api {path}": lambda path=path: api.get(f"/api/v1/{path}")
        for path in ("workloads/", "workloads/nightly/runs/", run)
    }
    work |= {"metrics": lambda: api.get("/metrics"), "review": lambda: review(account)}
    work |= {"follow": lambda: PERIODIC_TASKS["follow workloads"].work(account)}

    def queries():
        counts = {}
        for name, do in work.items():
            with CaptureQueriesContext(connection) as made:
                do()
            counts[name] = len(made)
        return counts

    few = queries()
    for number in range(20):
        make(name=f"more-{number}")
    old = [timezone.now() - timedelta(days=days) for days in range(5, 60)]
    Run.objects.bulk_create(Run(workload=Workload.objects.get(key="nightly"), at=at, state="missed") for at in old)
    assert {name: count for name, count in queries().items() if count > few[name]} == {}
    assert few["follow"] <= 6
