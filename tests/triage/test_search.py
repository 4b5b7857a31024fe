"""Searching failures by text."""

import csv
import io
import re
from datetime import timedelta

import pytest
from django.db import connection
from django.test.utils import CaptureQueriesContext
from django.utils import timezone

from dashboard import simulator
from dashboard.access.models import Grant, Role
from dashboard.mirror.models import Task
from dashboard.mirror.sync.foreground import sync_account
from dashboard.simulator import Outcome
from dashboard.triage.collect import collect
from dashboard.triage.models import Evidence, FailureGroup
from dashboard.triage.search import outputs, reports
from dashboard.triage.search.terms import Terms, lasting_words
from tests.triage.conftest import DAY

API = "/api/v1/failures/"
FULL = "OSError: [Errno 28] No space left on device: '/mnt/{}.tmp'"
HEAP = "java.lang.OutOfMemoryError: Java heap space"


def writing(error):
    return lambda task: Outcome(1, f"Starting <b>{task.id}</b>\n{error.format(task.id)}\nJob failed, see above\n")


def never_started(message):
    return lambda task: Outcome(None, code="ContainerInvalidImage", details={"Message": message, "Image": task.id})


@pytest.fixture
def failures(azure, triage):
    azure.clock.freeze()
    azure.add_pool("p1", ago=9 * DAY)
    for job, ago in (("Align", 600), ("render", 3 * DAY)):
        azure.add_job(job, ago=9 * DAY)
        azure.add_tasks(job, 3, state="completed", outcome=writing(FULL), ago=ago, over=60)
    azure.add_tasks("Align", 2, prefix="big", state="completed", outcome=writing(HEAP), ago=300)
    for prefix, message in (("m", "manifest unknown"), ("a", "authentication required")):
        azure.add_tasks("render", 2, prefix=prefix, state="completed", outcome=never_started(message), ago=900)
    triage(several=True)


@pytest.fixture
def find(api_as):
    operator = api_as("operator")

    def run(text, *fields, api=operator, **filters):
        answer = api.get(API, {"search": text, **filters} if text else filters).json()
        rows = [tuple(row[name] for name in fields or ("subject", "count")) for row in answer["results"]]
        run.gaps = " ".join(answer["not_searched"])
        return rows

    return run


def test_failures_are_found_by_job_and_cause(failures, find, pages_as):
    assert find("no SPACE left") == [("jobs/Align", 3), ("jobs/render", 3)]
    assert find.gaps == ""
    assert find("space") == find("see above") == [("jobs/Align", 2), ("jobs/Align", 3), ("jobs/render", 3)]
    assert find("space", ordering="count")[0] == ("jobs/Align", 2)
    assert find("heap errno") == []
    assert find("containerinvalidimage") == [("jobs/render", 2)] * 2
    assert find("ContainerInvalidImage manifest", "found_in", "count") == [("report", 2)]
    assert find('"exit code 1"') == [("jobs/Align", 5), ("jobs/render", 3)]
    # Both Azure's message and the output have this.
    assert sum(count for (count,) in find("fail", "count")) == 12
    yesterday = (timezone.now() - timedelta(days=1)).date().isoformat()
    assert (find("errno", since=yesterday), find("errno", until=yesterday)) == (
        [("jobs/Align", 3)],
        [("jobs/render", 3)],
    )
    assert find("manifest", until=yesterday) == []

    [(line, marks, first, last, group)] = find(
        "left no space", "line", "marks", "first_at", "last_at", "group", since=yesterday
    )
    assert (line, [line[slice(*mark)] for mark in marks], first < last) == (FULL.format("t2"), ["No space left"], True)
    assert "No space left" in FailureGroup.objects.get(pk=group, job__key="align").line

    pages = pages_as("operator")
    assert "<mark>Starting</mark> &lt;b&gt;" in pages.get("/failures/?search=starting").text
    assert pages.get("/failures/?search=heap&account=&since=").url == "/failures/?search=heap"
    assert "/failures/?search=no+space" in pages.get("/jump/?q=no space").text
    export = pages.get("/failures/?search=space&format=csv").getvalue().decode("utf-8-sig")
    assert [(row["subject"], int(row["count"])) for row in csv.DictReader(io.StringIO(export))] == find("space")


def test_a_group_leads_to_where_else_it_happened_without_putting_output_in_the_link(failures, find, pages_as, api_as):
    groups = FailureGroup.objects.filter(job__key="render")
    full, manifest = (next(group for group in groups if words in group.line) for words in ("No space", "manifest"))
    assert f'href="/failures/?like={full.pk}"' in pages_as("operator").get(full.get_absolute_url()).text
    assert find("", like=full.pk) == [("jobs/Align", 3), ("jobs/render", 3)]
    assert find("", "group", like=manifest.pk) == [(manifest.pk,)]
    as_viewer = api_as("viewer").get(API, {"like": full.pk})
    assert (as_viewer.json()["search"], "space" in as_viewer.text) == ('"exit code 1"', False)


def test_output_is_searched_only_where_the_reader_is_an_operator(failures, find, account, add_account, api_as, person):
    lab = simulator.Account("lab")
    lab.add_pool("p1")
    lab.add_job("trial")
    lab.add_tasks("trial", state="completed", outcome=writing(FULL))
    other = add_account(lab)
    assert sync_account(other, threads=1) == []
    collect(other)
    assert {name for (name,) in find("errno", "account")} == {"lab", "prod"}
    assert find("errno", account="LAB") == [("jobs/trial", 1)]

    viewer = api_as("viewer")
    with CaptureQueriesContext(connection) as queries:
        right, wrong = (viewer.get(API, {"search": text}).text.replace(text, "") for text in ("errno", "zebra"))
    assert right == wrong
    assert "for operators, so it was not searched in lab and prod" in right
    assert not any("triage_evidence" in query["sql"] for query in queries)
    assert find("manifest", api=viewer) == [("jobs/render", 2)]

    outsider = api_as("operator", other)
    assert (find("errno", api=outsider), find("manifest", api=outsider), find.gaps) == ([("jobs/trial", 1)], [], "")
    hidden_group = FailureGroup.objects.filter(job__account=account).first().pk
    for name, hidden, absent in (("account", "prod", "nowhere"), ("like", hidden_group, 10**9)):
        text = {"search": "errno"} if name == "account" else {}
        first, second = (outsider.get(API, text | {name: value}) for value in (hidden, absent))
        assert (first.status_code, first.text) == (400, second.text)
    Grant.objects.create(user=person("operator", other), role=Role.VIEWER, account=account)
    assert (find("errno", api=outsider), find.gaps[-9:]) == ([("jobs/trial", 1)], " in prod.")


def test_failures_are_still_found_after_a_rerun_or_their_jobs_deletion(failures, find, azure, triage, pages_as):
    for task in ("t0", "big0", "big1"):
        azure.jobs["align"].tasks[task].reactivate()
    azure.jobs["render"].remove()
    triage(several=True)
    azure.add_job("render")
    azure.clock.advance(1)
    azure.add_tasks("render", state="completed", outcome=writing(FULL))
    triage(several=True)

    def found(text):
        return [(subject, count, bool(gone)) for subject, count, gone in find(text, "subject", "count", "gone_at")]

    expected = [("jobs/render", 1, False), ("jobs/Align", 3, False), ("jobs/render", 3, True)]
    assert found("errno") == expected
    assert found("heap") == [("jobs/Align", 2, False)]
    assert found("manifest") == [("jobs/render", 2, True)]
    pages = pages_as("operator")
    links = set(re.findall(r'href="(/accounts/prod/jobs/[^"]+)"', pages.get("/failures/?search=errno").text))
    assert {pages.get(link).status_code for link in links} == {200}
    Task.objects.all().delete()
    assert found("errno") == expected


def test_start_and_preparation_tasks_are_covered(azure, triage, find):
    azure.add_pool("broken", startTask={"commandLine": "setup"}, ago=7200).break_start_task(
        100, "E: Could not get lock /var/lib/dpkg/lock\n", ago=3600
    )
    azure.add_pool("p1", dedicated=2, ago=7200)
    job = azure.add_job("j1", jobPreparationTask={"commandLine": "fetch"}, ago=3600)
    job.fail_preparation(2, "cannot reach the data share")
    azure.add_tasks("j1", 2, ago=3600)
    azure.clock.advance(60)
    triage(several=True)
    fields = ("subject", "source", "found_in", "count")
    assert find("dpkg lock", *fields) == [("pools/broken", "Start task", "output", 3)]
    assert find("data share", *fields) == [("jobs/j1", "Preparation task", "output", 2)]
    assert set(find("unexpected exit code", *fields)) == {
        ("pools/broken", "Start task", "report", 3),
        ("jobs/j1", "Preparation task", "report", 2),
    }


@pytest.mark.embedded_only
def test_it_says_what_it_did_not_search_and_its_queries_do_not_grow(failures, find, azure, sync, monkeypatch):
    with CaptureQueriesContext(connection) as before:
        find("space")
    for number in range(5):
        azure.add_job(f"more{number}")
        azure.add_tasks(f"more{number}", 4, state="completed", outcome=writing(FULL))
    sync()
    with CaptureQueriesContext(connection) as after:
        assert len(find("space")) == 3
    assert len(after) <= len(before)
    assert find.gaps == "No output is kept for 20 failures, so only their codes and messages were searched."

    Evidence.objects.filter(subject__endswith="big0").update(encrypted_text="under another key")
    monkeypatch.setattr(outputs, "MAX_OUTPUTS", 5)
    monkeypatch.setattr(reports, "MAX_REPORTS", 2)
    assert find("space") == [("jobs/Align", 1), ("jobs/Align", 3)]
    for words in ("latest 2 different reports", "latest 5 outputs", "1 output could not be decrypted"):
        assert words in find.gaps


@pytest.mark.embedded_only
def test_a_bad_search_is_refused(account, api_as, pages_as):
    api, pages = api_as("operator"), pages_as("operator")
    for query in ('search=""', "search=a%00", "search=a&since=soon", "search=a&ordering=line", "serch=a", "like=x"):
        assert (api.get(f"{API}?{query}").status_code, pages.get(f"/failures/?{query}").status_code) == (400, 400), (
            query
        )
    assert (api.get(API).status_code, pages.get("/failures/").status_code) == (400, 200)


@pytest.mark.parametrize(
    ("text", "output", "line"),
    [
        ("403", "wrote 14035 rows\nHTTP 403\ntook 4031 ms", "HTTP 403"),
        ('"not found"', "Not  Found: a\nfound it, not lost", "Not  Found: a"),
        ("a.*b (", "axb (\nA.*B (", "A.*B ("),
        ("größe", "İİİİİİİİ\nGRÖßE fehlt\nend", "GRÖßE fehlt"),
        ("heap space", "heap\nspace", None),
        ("no space", "Errno 5 in namespace", None),
        ("错误", "发生错误了", "发生错误了"),
        ('say "half', 'they say "half\n\n', 'they say "half'),
        ("“no such file”", "No such file\nfile: no such", "No such file"),
        ("can\u2019t open 'a.csv'", "can't open \u2018a.csv\u2019", "can't open \u2018a.csv\u2019"),
        ("start…end", "start of it and its end", "start of it and its end"),
    ],
)
def test_the_words_must_share_a_line(text, output, line):
    assert Terms(text).line_in(output) == line


def test_a_long_line_is_cut_around_its_match():
    shown = Terms("needle").shortened(f"{'a' * 2000} needle {'b' * 2000}")
    assert (shown[0], shown[-1], "needle" in shown, len(shown)) == ("…", "…", True, 402)


def test_a_search_for_the_like_leaves_out_what_differs_between_tasks():
    line = "12:00:01 requests.HTTPError: 403 Forbidden for url: https://a.test/b (sample 'Ann', reads.bam, try 2)"
    assert lasting_words(line) == ["requests.HTTPError", "403", "Forbidden", "for", "url", "sample", "try"]
