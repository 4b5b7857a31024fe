"""What a published page says, as a stranger reads it."""

import re
from datetime import timedelta

import pytest
from django.db import connection
from django.test import Client
from django.test.utils import CaptureQueriesContext
from django.utils import timezone
from django.utils.html import strip_tags

from dashboard.mirror.models import Poll
from dashboard.status import board
from dashboard.triage.models import Incident
from dashboard.upkeep.models import Heartbeat


@pytest.fixture
def azure(clock, azure):
    azure.add_pool("secret-pool", dedicated=2)
    return azure


@pytest.fixture
def running(azure, catch_up):
    """40 of 100 tasks are done, and the rest take until 09:50."""
    job = azure.add_job("Nightly-1", pool="secret-pool")
    azure.add_tasks(job.id, 100, seconds=60, commandLine="secret-command")
    catch_up(1230)
    return job


def read(page):
    text = re.sub(r'<p class="[^"]*unreachable.*?</p>', "", Client().get(page["link"]).text, flags=re.DOTALL)
    return " ".join(strip_tags(text).split())


def test_it_says_how_far_along_and_when(running, share):
    text = read(share(jobs=["NIGHTLY-*"]))
    assert "40% 40 of 100 tasks finished" in text
    assert re.search(r"Should finish in 2\d min to \d\d min today between 09:4\d and (09:5\d|10:00)", text)
    assert "Updated just now" in text


def test_a_distant_deadline_reads_well(running, share):
    assert "Needed by Fri 5 Mar at 12:00" in read(share(jobs=["nightly-1"], needed_by="2027-03-05T12:00Z"))


@pytest.mark.parametrize(
    ("needed_by", "verdict"),
    [
        ("11:00", "On course to finish on time"),
        ("09:50", "May finish late"),
        ("09:30", "Likely to finish late"),
        ("09:10", "Late, and not yet finished"),
    ],
)
def test_it_says_whether_the_work_will_be_on_time(running, share, needed_by, verdict):
    assert verdict in read(share(jobs=["nightly-1"], needed_by=f"2027-03-01T{needed_by}Z"))


def test_being_on_time_is_not_good_news_where_a_job_has_failed(azure, running, share, catch_up):
    azure.add_job("nightly-0")
    azure.add_tasks("nightly-0", 2, state="completed", exit_code=1)
    catch_up(1)
    text = read(share(jobs=["nightly-*"], needed_by="2027-03-01T11:00Z"))
    assert "On time, but with failures Updated just now 2 tasks failed" in text


def test_it_promises_nothing_while_one_job_has_no_estimate(azure, running, share, catch_up):
    azure.add_pool("other", dedicated=1)
    azure.add_job("nightly-2", pool="other")
    azure.add_tasks("nightly-2", 1)
    catch_up(1)
    text = read(share(jobs=["nightly-*"], needed_by="2027-03-01T11:00Z"))
    assert "Tasks are still being added" in text
    assert "on time" not in text
    assert "All expected" not in text


def test_it_tells_of_an_issue_and_that_someone_is_on_it_but_not_who_or_what_else(account, running, share):
    page = share(jobs=["nightly-1"])
    secret = {"account": account, "summary": "secret-summary", "severity": "warning"}
    cause = Incident.objects.create(rule="resize-failed", subject="pools/secret-other", **secret)
    Incident.objects.create(rule="tasks-failing", subject="jobs/nightly-10", **secret)
    Incident.objects.create(rule="start-task-failed", subject="pools/secret-pool", resolved_at=timezone.now(), **secret)
    assert "lowed" not in read(page)

    Incident.objects.create(rule="node-failing-tasks", subject="pools/Secret-Pool/nodes/secret-node", **secret)
    Incident.objects.create(rule="job-waiting", subject="jobs/Nightly-1", caused_by=cause, **secret)
    assert "Running, but slowed" in read(page)
    assert "Someone is on it" not in read(page)

    Incident.objects.filter(pk=cause.pk).update(acknowledged_at=timezone.now(), acknowledged_by="secret-person")
    assert "waiting for a machine to run on. Someone is on it." in read(page)
    assert "making tasks fail. Nobody has picked this up yet." in read(page)
    Incident.objects.filter(rule="job-waiting").update(severity="critical")
    assert "Held up" in read(page)
    source = Client().get(page["link"]).text
    assert not re.search("secret|prod|admin", source, re.IGNORECASE)
    assert all(url.startswith("/static/") for url in re.findall(r'(?:href|src|action)="([^"]*)"', source))


@pytest.mark.parametrize(
    ("failed", "queued", "end", "verdict"),
    [
        (0, 0, "terminate", "Finished successfully"),
        (0, 0, None, "All tasks succeeded"),
        (1, 0, "terminate", "Finished with failures"),
        (1, 0, None, "Finished with failures"),
        (1, 0, "remove", "Finished with failures"),
        (0, 1, "terminate", "Stopped early"),
        (1, 1, "terminate", "Stopped early, with failures"),
        (0, 1, "remove", "Removed before its end was seen"),
    ],
)
def test_only_a_job_whose_every_task_succeeded_is_a_success(azure, catch_up, share, failed, queued, end, verdict):
    job = azure.add_job("j1", pool="none")
    azure.add_tasks("j1", 3, state="completed")
    azure.add_tasks("j1", failed, state="completed", exit_code=1)
    azure.add_tasks("j1", queued)
    catch_up()
    if end:
        getattr(job, end)()
    catch_up(10)
    text = read(share(jobs=["j1"]))
    assert f"Our run {verdict} Updated" in text
    assert ("success" in text) == (verdict == "Finished successfully")


def test_a_failure_among_jobs_that_are_not_shown_still_spoils_the_headline(azure, catch_up, share, monkeypatch):
    monkeypatch.setattr(board, "MAX_JOBS_SHOWN", 2)
    for age in range(3):
        azure.add_job(f"j{age}", ago=age)
        azure.add_tasks(f"j{age}", 1, state="completed", exit_code=age // 2)
    catch_up()
    text = read(share(jobs=["j*"]))
    assert "Finished, with problems in 1 job" in text
    assert "And 1 more job" in text


def test_progress_does_not_go_back_when_the_client_deletes_tasks(running, catch_up, share):
    for task in running.tasks.all()[:30]:
        task.remove()
    catch_up(1)
    assert "40 of 100 tasks finished" in read(share(jobs=["nightly-1"]))


def test_patterns_match_whole_ids_and_only_recent_runs(azure, catch_up, share, api_as):
    for name in ("a_1", "ab1", "xa_1", "a_reused"):
        azure.add_job(name)
    for name in ("a_old", "named-old"):
        azure.add_job(name, state="completed", ago=9 * 86400)
    catch_up()
    azure.jobs["a_reused"].remove()
    catch_up(5)
    azure.add_job("a_reused")
    catch_up(5)
    page = share(jobs=["a_*", "named-old"])
    jobs = api_as("viewer").get(f"/api/v1/status-pages/{page['id']}/board/").json()["jobs"]
    assert sorted(job["name"] for job in jobs) == ["a_1", "a_reused", "named-old"]


def test_a_pool_counts_only_usable_machines(azure, catch_up, share):
    azure.pools["secret-pool"].nodes.all()[0].make_unusable()
    catch_up()
    text = read(share(pools=["Secret-Pool"]))
    assert "Has problems 1 available, of 2 asked for" in text
    assert "No known problems" not in text


@pytest.mark.parametrize(
    "fault",
    [
        lambda account: Heartbeat.objects.all().delete(),
        lambda account: Poll.objects.filter(kind="tasks").update(synced_at=timezone.now() - timedelta(hours=1)),
        lambda account: Poll.objects.filter(kind="jobs").update(error="secret-error"),
        lambda account: type(account).objects.update(paused=True),
    ],
)
def test_old_figures_are_called_old_and_give_no_estimate(account, running, share, fault):
    page = share(jobs=["nightly-1"], needed_by="2027-03-01T11:00Z")
    fault(account)
    text = read(page)
    assert "This page is out of date" in text
    assert not re.search("Should finish|on time|secret", text)


def test_viewing_writes_nothing_calls_nobody_and_costs_the_same_for_more_jobs(
    azure, running, share, catch_up, monkeypatch
):
    for number in range(5):
        azure.add_job(f"nightly-x{number}", pool="secret-pool")
        azure.add_tasks(f"nightly-x{number}", 2)
    catch_up(1)
    woken, counts = [], []
    monkeypatch.setattr("dashboard.mirror.watch.wake", lambda *what: woken.append(what))
    azure.record.clear()
    for jobs in ("nightly-1", "nightly-*"):
        page = share(jobs=[jobs], pools=["secret-pool"])
        read(page)
        with CaptureQueriesContext(connection) as queries:
            read(page)
        assert all(query["sql"].startswith("SELECT") for query in queries)
        counts.append(len(queries))
    assert counts == [12, 12]
    assert list(azure.record.requests) == []
    assert woken == []
