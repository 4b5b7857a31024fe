"""Failure groups, and the evidence behind them."""

import re
from html import unescape
from urllib.parse import urljoin

import pytest
from django.core.cache import cache
from django.db import connection
from django.test.utils import CaptureQueriesContext
from django.utils import timezone

from dashboard.simulator import SUCCESS, Outcome
from dashboard.simulator.engines import Nextflow, Step
from dashboard.triage.causes.signature import masked
from dashboard.triage.exit_codes import cause_of
from dashboard.triage.failures import sample
from dashboard.triage.models import Evidence, Failure, FailureGroup
from tests.triage.conftest import HOUR, MINUTE

JOB = "/accounts/prod/jobs/j1/"


@pytest.fixture
def fail(azure):
    azure.add_pool("p1", 3, ago=HOUR / 2)
    azure.add_job("j1", ago=HOUR)

    def add(number, stderr="", exit_code=1, code=None, **options):
        def outcome(task):
            return Outcome(exit_code, stderr.format(id=task.id, n=task.index), **{"code": code} if code else {})

        return azure.add_tasks("j1", number, **{"state": "completed", "outcome": outcome, "rerun": SUCCESS} | options)

    return add


def groups():
    return [(each.count, each.exit_code, masked(each.line)) for each in FailureGroup.objects.order_by("-count", "pk")]


def file_reads(azure):
    return [request for request in azure.record.requests if "/files/" in request.path]


def test_well_known_exit_codes_are_explained_signed_or_not():
    assert cause_of("FailureExitCode", -1073741515) == cause_of("FailureExitCode", 0xC0000135)
    assert cause_of("FailureExitCode", -1073741515).words == "exit code 0xC0000135, a DLL was not found"
    assert cause_of("FailureExitCode", -1).words == "exit code -1"
    assert cause_of("FileUploadAccessDenied", 0).words == "storage refused the output files"


def test_failures_fall_into_causes_by_code_exit_code_and_output(azure, fail, triage, api_as):
    fail(6, "ERROR {id}: no such file /in/{n}.csv")
    fail(4, "ERROR {id}: connection refused after {n} tries")
    fail(3, "Killed", 137)
    fail(2, exit_code=None, code="BlobNotFound")

    triage()

    assert groups() == [
        (6, 1, "ERROR <id>: no such file <path>"),
        (4, 1, "ERROR <id>: connection refused after <n> tries"),
        (3, 137, "Killed"),
        (2, None, ""),
    ]
    first = api_as("operator").get(f"/api/v1{JOB}failures/").json()["results"][0]
    members = api_as("viewer").get(f"/api/v1{JOB}failures/{first['id']}/tasks/").json()["results"]
    assert [task["id"] for task in members] == [f"t{number}" for number in range(6)]
    assert first["nodes"] == len({task["node_id"] for task in members})
    azure.record.clear()
    triage()
    assert file_reads(azure) == []


def test_one_rerun_and_one_new_failure_between_two_passes_are_both_noticed(fail, triage, later):
    [first] = fail(1, "error: old", ago=MINUTE)
    triage()
    first.reactivate()
    fail(1, "error: new")

    triage()

    assert groups() == [(1, 1, "error: new"), (0, 1, "error: old")]


def test_a_flood_is_sampled_and_the_unread_join_only_a_cause_that_all_samples_share(azure, fail, triage, monkeypatch):
    monkeypatch.setattr(sample, "MAX_READ_PER_JOB", 20)
    fail(200, "out of memory at row {n}", 137)
    fail(100, "error: bad header")
    fail(100, "error: bad footer")

    triage()

    assert len(file_reads(azure)) <= 2 * 2 * (sample.MIN_READ_PER_KIND + sample.READ_AT_ONCE)
    alike, unread, *read = FailureGroup.objects.order_by("-count")
    assert alike.count == 200
    assert alike.tasks.count() == 200
    assert masked(alike.line) == "out of memory at row <n>"
    assert unread.line == ""
    assert unread.read == 0
    assert unread.tasks.count() == 200 - sum(group.count for group in read)
    assert {group.line for group in read} == {"error: bad header", "error: bad footer"}


def test_evidence_takes_at_most_a_fifth_of_the_budget_and_goes_on_next_minute(
    azure, fail, triage, sync, settings, later
):
    fail(30, "error")
    sync()
    settings.CALLS_PER_MINUTE = 100

    triage(synced=False)
    triage(synced=False)
    assert len(file_reads(azure)) == 20
    later(MINUTE + 5)
    triage(synced=False)
    assert len(file_reads(azure)) == 40


def test_evidence_is_bounded_scrubbed_encrypted_and_for_operators_only(fail, triage, pages_as, api_as):
    fail(5, "noise\n" * 5000 + "error: tulip refused, AccountKey=c2VjcmV0c2VjcmV0c2VjcmV0;")

    incident = triage()["tasks-failing"]

    kept = Evidence.objects.first()
    assert len(kept.text) <= 4096
    assert "tulip" in kept.text
    assert "c2VjcmV0" not in kept.text
    assert "tulip" not in str([*Evidence.objects.values(), *FailureGroup.objects.values()])
    group = FailureGroup.objects.get()
    for page in (JOB, f"{JOB}failures/", group.get_absolute_url(), f"{JOB}tasks/t0/", incident.get_absolute_url()):
        assert "tulip" in pages_as("operator").get(page).text, page
        assert "tulip" not in pages_as("viewer").get(page).text, page
    for path in (f"{JOB}failures/", f"{JOB}tasks/t0/evidence/", incident.get_absolute_url()):
        assert "tulip" in api_as("operator").get(f"/api/v1{path}").text, path
        assert "tulip" not in api_as("viewer").get(f"/api/v1{path}").text, path


def test_each_attempts_evidence_outlives_the_rerun_and_the_node(azure, fail, triage, later, pages_as):
    [task] = fail(1, "error: first try", rerun=Outcome(2, "error: second try"), seconds=5)
    triage()
    task.reactivate()
    later(MINUTE)
    triage()
    azure.pools["p1"].remove()
    triage()

    page = pages_as("operator").get(f"{JOB}tasks/t0/").text

    assert page.index("error: second try") < page.index("error: first try")
    assert groups() == [(1, 2, "error: second try"), (0, 1, "error: first try")]


@pytest.mark.parametrize(("ago", "calls"), [(20 * MINUTE, False), (0, True)])
def test_coming_too_late_is_said(azure, fail, triage, pages_as, ago, calls):
    [task] = fail(1, "gone with the node", ago=ago)
    task.node.remove()

    triage()

    assert bool(file_reads(azure)) == calls
    for page in (JOB, f"{JOB}tasks/t0/"):
        assert "The node had left the pool before Batchdeck could read it." in pages_as("operator").get(page).text


@pytest.mark.parametrize("fault", ["throttle", "error"])
def test_a_read_that_azure_fails_once_is_tried_again_later(azure, fail, triage, later, fault):
    cache.clear()
    fail(1, "error: kept in the end")
    getattr(azure.faults, fault)(path="/files/")
    triage()
    assert groups() == [(1, 1, "")]
    later(10)

    triage()

    assert groups() == [(1, 1, "error: kept in the end")]


def test_the_groups_of_a_job_are_read_without_touching_its_tasks(fail, triage, api_as):
    fail(300, exit_code=None, code="BlobNotFound")
    triage()
    client = api_as("operator")

    with CaptureQueriesContext(connection) as queries:
        assert client.get(f"/api/v1{JOB}failures/").json()["results"][0]["count"] == 300

    assert not any("mirror_task" in query["sql"] or '"triage_failure"' in query["sql"] for query in queries)


def test_a_group_is_rerun_whole_through_the_api_and_no_other_task_is(azure, fail, triage, api_as):
    fail(3, "error: a")
    fail(2, "error: b")
    triage()
    group, api = FailureGroup.objects.get(count=3), api_as("operator")

    frozen = api.post(f"/api/v1{group.get_absolute_url()}preview/").json()
    bulk = api.post("/api/v1/accounts/prod/bulk/", {"selection": frozen["selection"]}).json()

    assert sorted(frozen["sample"]) == [f"jobs/j1/tasks/t{number}" for number in range(3)]
    assert (bulk["action"], bulk["total"]) == ("task.rerun", 3)
    assert api_as("viewer").post(f"/api/v1{group.get_absolute_url()}preview/").status_code == 403


def test_a_deleted_jobs_groups_stay_reachable_after_its_id_is_used_again(account, fail, triage, pages_as):
    fail(3, "boom")
    triage()
    account.jobs.update(gone_at=timezone.now())
    group, viewer = FailureGroup.objects.get(), pages_as("viewer")
    account.jobs.create(name="j1", key="j1", creation_time=timezone.now(), changed_at=timezone.now())

    assert group.get_absolute_url() in viewer.get(group.job.get_absolute_url()).text
    assert group.job.get_page_url("failures") in viewer.get(group.get_absolute_url()).text


def test_a_deleted_jobs_group_links_to_its_own_tasks_after_its_id_is_used_again(account, fail, triage, pages_as):
    fail(1, "boom")
    triage()
    account.jobs.update(gone_at=timezone.now())
    group, operator = FailureGroup.objects.get(), pages_as("operator")
    account.jobs.create(name="j1", key="j1", creation_time=timezone.now(), changed_at=timezone.now())
    job_page, group_page = (operator.get(each.get_absolute_url()).text for each in (group.job, group))

    for page, link in (
        (job_page, r'([^"]*)">t0<'),
        (group_page, r'([^"]*)">Task t0<'),
        (group_page, r'([^"]*node_id=[^"]*)'),
    ):
        url = urljoin(group.get_absolute_url(), unescape(re.search(f'href="{link}', page)[1]))
        assert operator.get(url).status_code == 200, url


def test_nextflows_failures_are_told_apart_by_stdout_and_the_page_says_so(azure, triage, later, pages_as):
    errors = {
        "heap": "java.lang.OutOfMemoryError: Java heap space\n" + "\tat a.B.c(B.java:1)\n" * 400,
        "index": "[E::bwa_idx_load_from_disk] fail to locate the index files\n",
        "disk": "sort: write failed: {}.tmp: No space left on device\n",
    }
    steps = [Step(f"{name}-{n}", "ALIGN", 5, delay=1, fails=True) for name in errors for n in range(2)]
    run = Nextflow(azure, steps, pool=azure.add_pool("p1", 2, ago=HOUR))
    run.outcome = lambda step: Outcome(1, errors[step.id.partition("-")[0]].format(step.id))
    later(2 * MINUTE)

    triage()

    found = FailureGroup.objects.all()
    assert [(group.count, group.line_from) for group in found] == [(2, "stdout.txt")] * 3
    page = pages_as("operator").get(found[0].job.get_page_url("failures")).text
    assert all(words in page for words in ("heap space", "index files", "No space left", "From stdout.txt"))


def test_failures_with_no_output_are_told_apart_by_azures_details(azure, fail, triage, pages_as, api_as):
    def add(number, message):
        def outcome(task):
            details = {"ContainerImage": f"tool-{task.id}", "Message": message.format(task.id)}
            return Outcome(None, code="ContainerInvalidImage", details=details)

        fail(number, outcome=outcome)

    add(3, "manifest for acme.io/{}:1 not found: manifest unknown")
    triage()
    first = FailureGroup.objects.get()
    add(2, "Head https://acme.io/{}?sig=c2VjcmV0: unauthorized: authentication required")
    add(1, "manifest for acme.io/{}:2 not found: manifest unknown")

    triage()

    assert [group.tasks.count() for group in FailureGroup.objects.order_by("pk")] == [4, 2]
    assert FailureGroup.objects.get(count=4) == first
    assert file_reads(azure) == []
    page = pages_as("viewer").get(f"{JOB}failures/").text
    assert all(words in page for words in ("manifest unknown", "authentication required", "before the program started"))
    assert "c2VjcmV0" not in page
    listed = api_as("viewer").get(f"/api/v1{JOB}failures/").json()["results"][0]
    assert (listed["line_from"], listed["error_line"]) == ("failureInfo", first.line)


def test_new_failures_join_the_groups_that_an_earlier_version_stored(fail, triage):
    fail(2, "cat: alpha: No such file or directory")
    fail(1, "cat: beta: No such file or directory")
    triage()
    # As that version left them: other fingerprints, and a group for each file.
    kept, stray = FailureGroup.objects.get(), Failure.objects.latest("task_pk")
    Failure.objects.update(pattern=1)
    Failure.objects.filter(pk=stray.pk).update(pattern=2)
    FailureGroup.objects.update(pattern=1, line_from="", count=2)
    other = FailureGroup.objects.get()
    other.pk, other.pattern, other.count, other.sample_id = None, 2, 1, stray.evidence_pk
    other.save()
    fail(1, "cat: gamma: No such file or directory")

    triage()

    assert list(FailureGroup.objects.values_list("pk", "count", "line_from")) == [(kept.pk, 4, "stderr.txt")]


def test_jobs_fold_on_a_stated_cause_and_not_on_a_wrappers_words(azure, triage):
    azure.add_pool("p1", 3, ago=HOUR)
    outcomes = {
        "a": Outcome(1, stdout="ERROR: the licence has expired\n"),
        "b": Outcome(1, "Job failed, see above\n"),
        "c": Outcome(None, code="ContainerInvalidImage", details={"Message": "manifest unknown"}),
        "d": Outcome(None, code="ContainerInvalidImage", details={"Message": "authentication required"}),
    }
    for name in ("a1", "a2", "b1", "b2", "c1", "c2", "d1"):
        azure.add_job(name, ago=HOUR)
        azure.add_tasks(name, 5, state="completed", outcome=outcomes[name[0]])

    found = [each for each in triage(several=True) if each.rule == "tasks-failing"]

    assert sorted(each.subject_name[0] for each in found if not each.caused_by_id) == ["a", "b", "b", "c", "d"]
