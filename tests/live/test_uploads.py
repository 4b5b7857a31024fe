"""Logs that tasks uploaded, read from Azurite once their files are no longer on a node."""

import logging
import re
import uuid
from datetime import timedelta

import pytest
from django.core.cache import cache
from django.db import connection
from django.db.models import F

from dashboard.accounts import connect
from dashboard.audit.models import Entry
from dashboard.batch import network
from dashboard.simulator import Outcome
from dashboard.simulator.engines import Nextflow, Step
from dashboard.triage.collect import collect
from dashboard.triage.failures import lost_output
from dashboard.triage.models import FailureGroup
from tests.batch.stub import Stub, answer
from tests.live.conftest import API, TASK, time_passes
from tests.live.storage import Container, Identity, upload
from tests.services import Azurite

pytestmark = pytest.mark.embedded_only

SETTINGS = "/api/v1/settings/accounts/prod/"
STDERR = f"{TASK}files/stderr.txt/"
ERROR = "ValueError: no such scene\n"


@pytest.fixture(scope="module")
def azurite():
    with Azurite() as server:
        yield server


@pytest.fixture
def container(azurite, monkeypatch):
    monkeypatch.setenv("SSL_CERT_FILE", str(azurite.folder / "ca.pem"))
    return Container(azurite, uuid.uuid4().hex)


@pytest.fixture
def sent(monkeypatch, account):
    """The requests that go anywhere but to the Batch account."""
    requests, send = [], network.send

    def noting(request):
        requests.extend([] if str(request.url).startswith(f"{account.url}/") else [request])
        return send(request)

    monkeypatch.setattr(network, "send", noting)
    return requests


@pytest.fixture
def allow(api_as, account):
    admin = api_as("admin")

    def run(*urls):
        assert admin.patch(SETTINGS, {"storage_accounts": urls}).json()["storage_accounts"] == sorted(urls)
        account.refresh_from_db()

    return run


@pytest.fixture
def allowed(allow, azurite):
    allow(azurite.url())


@pytest.fixture
def identity(account, azure, monkeypatch):
    stand_in = Identity()
    azure.tokens.add("token")
    monkeypatch.setattr(connect, "entra_credential", lambda *kind, **given: stand_in)
    connect._credential.cache_clear()
    account.auth = "managed-identity"
    account.save(update_fields=["auth"])
    yield stand_in
    connect._credential.cache_clear()


@pytest.fixture
def fail(azure):
    """Adds a failed task that ran for the last ten minutes, with these uploads."""
    azure.add_pool("p1", dedicated=1, ago=86_400)
    azure.add_job("j1", ago=86_400)

    def add(*uploads, id="t0", job="j1", ago=0, exit_code=1):
        return azure.add_tasks(
            job, ids=[id], state="completed", exit_code=exit_code, seconds=600, ago=ago, outputFiles=list(uploads)
        )[0]

    return add


@pytest.fixture
def lose_node(azure, sync):
    def run():
        azure.pools["p1"].nodes.all()[0].remove()
        sync()

    return run


def groups(account):
    while collect(account):
        pass
    return list(FailureGroup.objects.order_by("sample_task"))


def test_the_uploaded_log_stands_in_everywhere_and_its_signature_is_kept_nowhere(
    container, allowed, fail, lose_node, account, pages, api, pages_as, api_as, caplog
):
    caplog.set_level(logging.DEBUG)
    log = "".join(f"step {n}\n" for n in range(30_000)) + f"password=hunter2\n{ERROR}"
    container.upload("j1/t0/stderr.txt", log)
    container.upload("j1/t0/stdout.txt", "")
    fail(upload(container.with_sas()))
    lose_node()

    end = pages.get(f"{STDERR}?format=text").json()
    assert end["text"].endswith(f"step 29999\npassword=[redacted]\n{ERROR}")
    assert (end["uploaded_to"], end["upload_warning"]) == (f"{container.url}/j1/t0/stderr.txt", "")
    assert [each["name"] for each in end["uploaded_logs"]] == ["stderr.txt", "stdout.txt"]
    top = pages.get(STDERR, {"format": "text", "start": 0, "end": end["start"], "side": "top"}).json()
    assert top["text"].startswith("step 0\nstep 1\n")
    assert api.get(API + STDERR).getvalue().decode() == log
    assert api.get(API + STDERR, headers={"Range": "bytes=-6"}).getvalue() == b"scene\n"
    assert api.get(f"{API}{TASK}files/stdout.txt/").getvalue() == b""
    assert api.head(API + STDERR)["Uploaded-To"] == end["uploaded_to"]
    listing = api.get(f"{API}{TASK}files/").json()["results"]
    assert [(each["name"], each["content_length"]) for each in listing] == [("stderr.txt", len(log)), ("stdout.txt", 0)]
    assert {"file.viewed", "file.downloaded", "file.inspected", "file.listed"} <= {e.event for e in Entry.objects.all()}
    assert pages_as("viewer").get(STDERR).status_code == api_as("viewer").get(API + STDERR).status_code == 403

    [group] = groups(account)
    assert (group.line, group.sample.path) == (ERROR.strip(), end["uploaded_to"])
    shown = [pages.get(url).text for url in (TASK, f"{TASK}definition/", f"{TASK}files/", STDERR)]
    assert "These are the logs that it uploaded" in shown[2]
    assert "Delete the file" not in shown[3]
    kept = [
        *shown,
        str(end),
        str(listing),
        caplog.text,
        *connection.connection.iterdump(),
        *map(str, cache._cache.values()),
    ]
    # The longest part of the signature that no escaping changes.
    telltale = max(re.findall(r"\w+", container.signatures[0]), key=len)
    assert [text[:100] for text in kept if telltale in text] == []


@pytest.mark.parametrize("loss", ["pool deleted", "cleaned up", "reimaged", "preempted"])
def test_other_ways_to_lose_the_files(loss, container, allowed, fail, azure, sync, account, api):
    container.upload("j1/t0/stderr.txt", ERROR)
    task = fail(upload(container.with_sas()))
    sync()
    assert "Uploaded-To" not in api.head(API + STDERR)
    losses = {
        "pool deleted": azure.pools["p1"].remove,
        "cleaned up": lambda: task.edit(constraints={"retentionTime": "PT0S"}),
        "reimaged": task.node.reimage,
        "preempted": task.node.preempt,
    }
    losses[loss]()
    azure.clock.advance(1)
    sync()
    time_passes()
    assert api.get(API + STDERR).getvalue().decode() == ERROR
    assert [group.line for group in groups(account)] == [ERROR.strip()]


def test_nextflows_logs_are_offered_and_grouped_in_place_of_stderr(container, allowed, fail, lose_node, account, pages):
    errors = {"a" * 32: "java.lang.OutOfMemoryError: Java heap space", "b" * 32: "Error: No space left on device"}
    for digest, error in errors.items():
        names = {
            name: f"work/{digest[:2]}/{digest[2:]}/{name}" for name in (".command.log", ".command.err", ".exitcode")
        }
        container.upload(names[".command.log"], f"Staging\n{error}\n")
        fail(*(upload(container.with_sas(), *pair) for pair in names.items()), id=f"nf-{digest}")
    lose_node()

    refusal = pages.get(f"/accounts/prod/jobs/j1/tasks/nf-{'a' * 32}/files/stderr.txt/?format=text").json()
    assert [log["name"] for log in refusal["uploaded_logs"]] == [".command.log", ".command.err"]
    assert refusal["detail"].endswith("(NodeNotFound). The task uploads wd/.command.log and wd/.command.err.")
    log, absent = (pages.get(f"{each['url']}?format=text") for each in refusal["uploaded_logs"])
    assert "heap space" in log.json()["text"]
    assert (absent.status_code, "its upload failed" in absent.json()["detail"]) == (404, True)
    assert [group.line for group in groups(account)] == list(errors.values())


def test_a_wildcards_logs_are_found_by_listing_and_nothing_else_is_read(container, allowed, fail, lose_node, api):
    for name in ("run.log", "deep/more.log", "result.csv"):
        container.upload(f"j1/t0/{name}", name)
    fail(upload(container.with_sas("rwl"), "**/*.log"), upload(container.with_sas(), "*.csv"))
    lose_node()
    assert [each["name"] for each in api.get(f"{API}{TASK}files/").json()["results"]] == [
        "wd/deep/more.log",
        "wd/run.log",
    ]
    assert api.get(f"{API}{TASK}files/wd/deep/more.log/").getvalue() == b"deep/more.log"
    assert api.get(f"{API}{TASK}files/wd/result.csv/").status_code == 404


def unreadable(container):
    return {
        "cannot read": upload(container.with_sas("w")),
        "has expired": upload(container.with_sas(seconds=-60)),
        "was refused (AuthorizationFailure)": upload(container.with_sas().replace("sig=", "sig=AAAA")),
        "without a SAS": upload(container.url, identityReference={"resourceId": "/subscriptions/s/identity"}),
    }


def details(fail, lose_node, api, uploads):
    """Fails a task for each upload, and asks for its stderr."""
    for number, each in enumerate(uploads):
        fail(each, id=f"t{number}")
    lose_node()
    return [api.get(f"{API}/accounts/prod/jobs/j1/tasks/t{n}/files/stderr.txt/") for n in range(len(uploads))]


def test_with_a_key_a_sas_that_cannot_read_is_explained(container, allowed, fail, lose_node, api):
    container.upload("j1/t0/stderr.txt", ERROR)
    cases = unreadable(container) | {"only when it succeeds": upload(container.with_sas(), condition="TaskSuccess")}
    said = [reply.json()["detail"] for reply in details(fail, lose_node, api, cases.values())]
    assert [reason in detail for reason, detail in zip(cases, said, strict=True)] == [True] * 5, said
    assert ["Storage Blob Data Reader" in detail for detail in said] == [True] * 4 + [False]


def test_with_entra_id_such_a_sas_gives_way_to_a_token(container, allowed, identity, fail, lose_node, api, sent):
    container.upload("j1/t0/stderr.txt", ERROR)
    replies = details(fail, lose_node, api, unreadable(container).values())
    assert [reply.getvalue().decode() for reply in replies] == [ERROR] * 4
    assert not any(request.url.query for request in sent if "Authorization" in request.headers)

    identity.audience = "https://elsewhere.example"
    time_passes()
    refusal = api.get(API + STDERR)
    assert refusal.status_code == 424
    assert re.search("identity was refused .* Give it the Storage Blob Data Reader role", refusal.json()["detail"])


def test_only_allowed_storage_is_contacted_and_allowing_it_reads_what_was_missed(
    container, azurite, identity, allow, fail, lose_node, account, pages, pages_as, sent
):
    container.upload("j1/t0/stderr.txt", ERROR)
    fail(upload(container.url), ago=30)
    lose_node()
    for urls in ([], [f"{azurite.url()}2", azurite.url().replace("https", "http")]):
        allow(*urls)
        refusal = pages.get(f"{STDERR}?format=text").json()
        assert f"storage account {azurite.url()}, which an admin has not allowed" in refusal["detail"]
        assert refusal["allow_url"] == ""
        [group] = groups(account)
        assert (group.line, azurite.url() in group.coverage) == ("", bool(urls))
    assert 'href="/settings/accounts/prod/storage/"' in pages_as("admin").get(STDERR).text
    assert (sent, [scope for scope in identity.scopes if "storage" in scope]) == ([], [])

    allow(azurite.url())
    assert pages.get(f"{STDERR}?format=text").json()["text"] == ERROR
    assert [(each.pk, each.line) for each in groups(account)] == [(group.pk, ERROR.strip())]
    allow()
    assert pages.get(f"{STDERR}?format=text").status_code == 424


def test_a_blob_that_may_be_another_runs_is_shown_with_a_warning_but_not_grouped(
    container, allowed, fail, azure, lose_node, account, api
):
    azure.add_job("j2", ago=86_400)
    for name in ("all", "old", "own", "nightly", "earlier"):
        container.upload(f"{name}/stderr.txt", ERROR)
    expected = {
        "first": ("all", 30, "may be the log of task last", False),
        "last": ("all", 0, "", True),
        "yesterday": ("old", 7500, "changed 2 h after this task ended", False),
        "own": ("own", 7500, "changed 2 h after this task ended", True),
        "nightly": ("nightly", 7500, "changed 2 h after this task ended", False),
    }
    for id, (path, ago, *_) in expected.items():
        fail(upload(container.with_sas(), path=path), id=id, ago=ago + 1)
    fail(id="nightly", job="j2", ago=3600)
    azure.clock.advance(3600)
    fail(upload(container.with_sas(), path="earlier"), id="retried")
    lose_node()
    groups(account)

    for id, (_, _, warning, kept) in (expected | {"retried": ("", 0, "before this run began", False)}).items():
        reply = api.get(f"{API}/accounts/prod/jobs/j1/tasks/{id}/files/stderr.txt/")
        assert reply.getvalue().decode() == ERROR
        assert warning in reply["Upload-Warning"] if warning else "Upload-Warning" not in reply, id
        evidence = account.evidence.get(subject=f"jobs/j1/tasks/{id}")
        assert (bool(evidence.text), "was not used" in evidence.missed) == (kept, not kept), id


def test_a_redirect_is_not_followed_and_an_errors_body_is_not_repeated(allow, fail, lose_node, account, api):
    with Stub() as storage, Stub() as elsewhere:
        allow(f"{storage.url}/store")
        fail(upload(f"{storage.url}/store/logs?sp=r&sig=hush"))
        lose_node()
        for status, words in ((307, "never followed"), (403, "was refused (HTTP 403)"), (503, "(HTTP 503)")):
            storage.will(answer(b"sig hush", status, {"Location": elsewhere.url, "x-ms-error-code": "sig hush"}))
            time_passes()
            detail = api.get(API + STDERR).json()["detail"]
            assert (words in detail, "hush" in detail) == (True, False), detail
        assert elsewhere.seen == []
        # Storage's bad moment is given a second chance, and does not pause the Batch account.
        assert ["HTTP 503" in groups(account)[0].coverage for _ in range(2)] == [False, True]
        assert account.budget.throttles == 0


def test_a_job_that_uploads_nothing_is_soon_left_alone(allowed, fail, azure, lose_node, account, monkeypatch):
    monkeypatch.setattr(lost_output, "MAX_MISSES", 3)
    monkeypatch.setattr("dashboard.triage.evidence.MAX_READS_PER_MINUTE", 10)
    azure.add_tasks("j1", 50, state="completed", exit_code=1, ago=3600)
    lose_node()
    assert groups(account)[0].readable == 45
    account.evidence.update(read_at=F("read_at") - timedelta(minutes=1))
    [group] = groups(account)
    assert (group.readable, account.evidence.count()) == (0, 5)
    assert group.coverage == "No error output was kept. The node had left the pool before Batchdeck could read it."


def test_the_simulator_can_serve_nextflows_logs(azure, allow, account, sync):
    azure.clock.freeze()
    azure.serves_storage = True
    allow(azure.storage_url)
    run = Nextflow(azure, [Step("align", "ALIGN", 60, delay=1)], nodes=1)
    run.outcome = lambda step: Outcome(1, ERROR)
    azure.clock.advance(1800)
    azure.pools[run.pool.id].remove()
    sync()
    [group] = groups(account)
    assert (group.line, group.sample.path.rpartition("/")[2]) == (ERROR.strip(), ".command.log")
