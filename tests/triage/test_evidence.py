"""Which file of a failure is kept, and how much of it."""

import pytest

from dashboard.access.roles import Access
from dashboard.base.crypto import encrypt
from dashboard.live.files import readable
from dashboard.mirror.models import Pool
from dashboard.simulator import Outcome
from dashboard.triage.models import Evidence, FailureGroup
from tests.triage.conftest import HOUR, MINUTE

HEAP = "Aligning\njava.lang.OutOfMemoryError: Java heap space\n"


@pytest.fixture
def fail(azure):
    azure.add_pool("p1", 3, ago=HOUR / 2)
    azure.add_job("j1", ago=HOUR)

    def add(stderr, stdout, number=1):
        return azure.add_tasks("j1", number, state="completed", outcome=Outcome(1, stderr, stdout=stdout), stdout="")

    return add


def file_reads(azure):
    return [request for request in azure.record.requests if "/files/" in request.path]


def test_stdout_is_kept_where_it_says_more_than_stderr(azure, fail, triage, pages_as):
    cases = [
        ("", HEAP, "stdout.txt"),
        ("Picked up JAVA_TOOL_OPTIONS: -Xmx2g\n", HEAP, "stdout.txt"),
        ("Process exited with code 1\n", HEAP, "stdout.txt"),
        ("Job failed, see above\n", "Every seat is taken\n", "stdout.txt"),
        ("Every seat is taken\n", "Total is 12\n", "stderr.txt"),
        ("", "", "stderr.txt"),
        ("sort: write failed: No space left on device\n", HEAP, "stderr.txt"),
    ]
    for stderr, stdout, _ in cases:
        fail(stderr, stdout)

    triage()

    assert [each.path for each in Evidence.objects.order_by("subject")] == [path for *_, path in cases]
    assert not [request for request in file_reads(azure) if "t6/files/stdout" in request.path]
    page = pages_as("operator").get("/accounts/prod/jobs/j1/tasks/t0/").text
    assert "<code>stdout.txt</code>" in page
    assert "Java heap space" in page


def test_a_start_tasks_stdout_is_kept_too(azure, triage, person):
    [node] = azure.add_pool("p1", 1, ago=HOUR).nodes.all()
    node.fail_start_task(100, "debconf: unable to initialize frontend\n", stdout="E: Unable to locate package nope\n")

    [kept] = triage()["start-task-failed"].error_output_for(Access(person("operator")))

    assert kept.path == "startup/stdout.txt"
    assert "Unable to locate package nope" in kept.text


def test_a_second_file_counts_against_the_budget(azure, fail, triage, sync, settings, later):
    fail("Starting\n", HEAP, 12)
    sync()
    settings.CALLS_PER_MINUTE = 100

    triage(synced=False)
    triage(synced=False)
    assert len(file_reads(azure)) == 20
    later(MINUTE + 5)
    triage(synced=False)
    assert len(file_reads(azure)) == 40


@pytest.mark.parametrize(
    "content",
    [
        "\ufeffZugriff verweigert für pwd=hunter2\r\nEnde\r\n".encode("utf-16-le"),
        b"\0" + "Zugriff verweigert für pwd=hunter2\r\nEnde\r\n".encode("utf-16-le"),
        "Zugriff verweigert für pwd=hunter2\r\n".encode() + "\ufeffEnde\r\n".encode("utf-16-le"),
    ],
)
def test_utf16_is_read_and_scrubbed(content):
    assert readable(content) == "Zugriff verweigert für pwd=[redacted]\nEnde\n"


def test_what_was_stored_before_a_kind_of_secret_was_known_is_masked_when_shown():
    stored, shown = "sqlcmd -P hunter2", "sqlcmd -P [redacted]"
    pool = Pool(encrypted_properties=encrypt({"startTask": {"commandLine": stored}}))
    assert Evidence(encrypted_text=encrypt(stored)).text == shown
    assert FailureGroup(encrypted_line=encrypt(stored)).line == shown
    assert pool.properties_for(operator=True) == {"startTask": {"commandLine": shown}}
