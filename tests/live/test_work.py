import html
import math
import re

import pytest

from tests.live.conftest import API, TASK

pytestmark = pytest.mark.embedded_only

JOB = "/accounts/prod/jobs/j1/"
PREPARATIONS = f"{JOB}jobpreparationandreleasetaskstatus/"


def test_a_failed_preparation_links_to_its_stderr_for_operators(azure, sync, pages, pages_as, api_as, add_team):
    azure.add_pool("p1", dedicated=2)
    azure.add_job("j1", jobPreparationTask={"commandLine": "prepare"}).fail_preparation(3, "no licence\n")
    azure.add_tasks("j1", 2)
    azure.clock.advance(10)
    sync()

    assert f'hx-get="{PREPARATIONS}panel/"' in pages.get(JOB).text
    panel = pages.get(f"{PREPARATIONS}panel/").text
    stderr = html.unescape(re.search(r'href="([^"]+)">stderr<', panel)[1])
    rows = api_as("viewer").get(f"{API}{PREPARATIONS}?state=failed").json()["results"]

    assert "Exit code 3." in panel
    assert pages.get(f"{stderr}?format=text").json()["text"] == "no licence\n"
    assert [row["job_preparation_task_execution_info"]["exit_code"] for row in rows] == [3, 3]
    assert ">stderr<" not in pages_as("viewer").get(PREPARATIONS).text
    member = pages_as("operator", add_team("owner", pools=["p1"]))
    assert stderr in member.get(PREPARATIONS).text
    assert member.get(f"{stderr}?format=text").json()["text"] == "no licence\n"
    assert ">stderr<" not in pages_as("operator", add_team("guest", jobs=["j1"])).get(PREPARATIONS).text


def test_a_plain_job_and_task_have_no_preparations_or_subtasks(task, pages, api):
    assert api.get(API + PREPARATIONS).json() == {"next": None, "results": []}
    assert PREPARATIONS not in pages.get(JOB).text
    assert pages.get(f"{TASK}subtasksinfo/panel/").text.strip() == ""


def test_subtasks_of_every_page_link_to_their_nodes(azure, sync, pages, api):
    azure.add_pool("p1", dedicated=3, enableInterNodeCommunication=True)
    azure.add_job("j1")
    settings = {"numberOfInstances": 3, "coordinationCommandLine": "start"}
    azure.add_tasks("j1", seconds=math.inf, multiInstanceSettings=settings)
    azure.clock.advance(5)
    sync()
    azure.faults.page_size = 1

    rows = api.get(f"{API}{TASK}subtasksinfo/?ordering=-id").json()["results"]

    assert [(row["id"], row["state"]) for row in rows] == [(2, "running"), (1, "running")]
    assert f'/nodes/{rows[0]["node_id"]}/"' in pages.get(f"{TASK}subtasksinfo/panel/").text


def test_dependencies_are_links_with_their_states_and_problems_come_first(azure, sync, pages, api):
    azure.add_pool("p1")
    azure.add_job("j1")
    azure.add_tasks("j1", ids=["Fetch", "1", "002"], state="completed")
    azure.add_tasks("j1", ids=["3"], state="completed", exit_code=9)
    azure.add_tasks("j1", dependsOn={"taskIds": ["fetch", "typo"], "taskIdRanges": [{"start": 1, "end": 3}]})
    sync()
    azure.record.clear()

    rows = api.get(f"{API}{TASK}dependencies/").json()["results"]
    panel = pages.get(f"{TASK}dependencies/panel/").text

    assert [(row["id"], row["outcome"]) for row in rows] == [
        ("typo", "missing"),
        ("3", "failed"),
        *((name, "succeeded") for name in ("Fetch", "1", "002")),
    ]
    assert f'href="{JOB}tasks/002/"' in panel
    assert "tasks/typo" not in panel
    assert f'hx-get="{TASK}dependencies/panel/"' in pages.get(TASK).text
    assert not azure.record.requests


def test_a_vast_range_of_dependencies_is_refused_at_once(azure, sync, pages):
    azure.add_job("j1")
    azure.add_tasks("j1", dependsOn={"taskIdRanges": [{"start": 0, "end": 30_000}]})
    sync()

    assert "limit of 20,000" in pages.get(f"{TASK}dependencies/panel/").text


def test_task_counts_include_slots(azure, sync, api, pages):
    azure.add_job("j1")
    azure.add_tasks("j1", 3, requiredSlots=4)
    sync()

    counts = api.get(f"{API}{JOB}taskcounts/").json()

    assert counts["task_counts"]["active"] == 3
    assert counts["task_slot_counts"]["active"] == 12
    assert ">12<" in pages.get(f"{JOB}taskcounts/").text


def test_a_schedule_lists_only_its_own_jobs(azure, sync, api, pages):
    azure.add_schedule("Nightly")
    azure.add_schedule("nightly2")
    azure.add_job("nightly")
    sync()
    url = "/accounts/prod/jobschedules/nightly/jobs/"

    assert [job["id"] for job in api.get(API + url).json()["results"]] == ["Nightly:job-1"]
    assert "Nightly:job-1" in pages.get(url).text
    assert len(pages.get(f"{url}?format=csv").getvalue().splitlines()) == 2
