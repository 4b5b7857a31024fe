"""One fault is one incident and one page, whichever jobs or pools have it at the moment."""

import random
from datetime import timedelta

import pytest

from dashboard.access.roles import Access
from dashboard.accounts.models import Account
from dashboard.alerts import deliver
from dashboard.alerts.models import Channel, Delivery
from dashboard.base.crypto import encrypt
from dashboard.triage.collect import collect
from dashboard.triage.context import RuleContext
from dashboard.triage.models import Incident, Severity
from dashboard.triage.reconcile import reconcile
from dashboard.triage.respond import acknowledge, add_note, silence
from dashboard.triage.review import review
from dashboard.triage.rule import Finding

RULE, CAUSE = "tasks-too-large", ("resize-failed", "pools/cause")


def fault(signature=("alike",), severity="warning", **more):
    return Finding(severity=Severity(severity), summary="It failed.", advice="", signature=signature, **more)


def heard():
    """Each message's event, and the number of the PagerDuty key that it goes under."""
    sent = list(Delivery.objects.order_by("pk").values_list("event", "thread"))
    keys = list(dict.fromkeys(thread for _, thread in sent))
    return [f"{event} {keys.index(thread)}" for event, thread in sent]


def head():
    return Incident.objects.exclude(rule=CAUSE[0]).get(resolved_at=None, caused_by=None)


def hours(number):
    return timedelta(hours=number)


@pytest.fixture(autouse=True)
def _pager(db, monkeypatch):
    monkeypatch.setattr(deliver, "send", lambda url, delivery: None)
    Channel.objects.create(name="Pager", kind="PagerDuty", encrypted_url=encrypt("url"), remind_minutes=0)


@pytest.fixture
def operator(person):
    return Access(person("operator"))


@pytest.fixture
def report(later):
    """A pass that finds these, by subject or key, and a minute of alerts. None is undecided."""
    account = Account.objects.create(name="made-up")

    def run(verdicts, minutes=1):
        context = RuleContext(account)
        verdicts = {key if isinstance(key, tuple) else (RULE, key): found for key, found in verdicts.items()}
        context.open_keys = {key for key, found in verdicts.items() if found or key in context.incidents}
        reconcile(context, {key: found for key, found in verdicts.items() if found})
        later()
        later(minutes)
        assert set(account.incidents.filter(resolved_at=None).values_list("rule", "subject")) == context.open_keys

    return run


@pytest.fixture
def watch(account, sync, later):
    def run(minutes=1):
        later(minutes)
        sync()
        review(account)
        later()

    return run


def submit(azure, name):
    job = azure.add_job(name, "missing")
    azure.add_tasks(name, 1)
    return job


@pytest.mark.parametrize("kind", ["jobs", "pools"])
def test_the_incident_stays_however_its_subject_leaves(kind, report, operator):
    found = {f"{kind}/{name}": fault() for name in "abcdef"}
    report(found)
    first = head()
    acknowledge(operator, first)
    silence(operator, first, hours(9))
    add_note(operator, Incident.objects.get(subject=f"{kind}/b"), "Seen on b.")
    found[CAUSE] = fault((), "notice")
    for verdict in (None, fault(None), "gone", fault(causes=[CAUSE]), fault(("other",), "notice"), "gone", "gone"):
        subject = Incident.objects.get(pk=first.pk).subject
        found[subject] = verdict
        report(found := {key: each for key, each in found.items() if each != "gone"})
        now = Incident.objects.get(pk=first.pk)
        assert (now.state, now.caused_by, now.silenced, now.acknowledged_by) == ("open", None, True, "operator")
        assert (now.subject == subject) == (verdict in (None, fault(None)))
    assert (now.subject, now.peers) == (f"{kind}/f", 0)
    assert now.entries.filter(text="Seen on b.").exists()
    # The silence was for the fault, so it still covers one that joins the last member.
    report(found | {f"{kind}/g": fault()}, 10)
    assert Incident.objects.get(subject=f"{kind}/g").caused_by == first
    # The second key is the cause's, which became a warning with its symptom.
    assert heard() == ["opened 0", "opened 1"]
    report({})
    assert sorted(heard()[2:]) == ["resolved 0", "resolved 1"]


def test_a_fault_that_changes_as_its_subject_leaves_keeps_its_incident(report):
    report({"jobs/a": fault(), "jobs/b": fault()})
    first = head()
    report({"jobs/b": fault(("worded otherwise",))})
    assert (head(), head().subject, heard()) == (first, "jobs/b", ["opened 0"])


def test_a_job_is_no_news_for_being_as_bad_as_the_fault_has_been(report, operator):
    report({"jobs/a": fault(severity="critical")})
    silence(operator, first := head(), hours(9))
    report({"jobs/a": fault()}, 45)
    report({"jobs/a": fault(), "jobs/b": fault(severity="critical")})
    assert (head(), head().subject, head().severity, heard()) == (first, "jobs/b", "critical", ["opened 0"])


def test_a_symptom_gets_time_to_follow_its_cause_and_pages_if_it_does_not(report):
    symptoms = {f"jobs/{name}": fault((), causes=[CAUSE]) for name in ("quick", "unread", "lasting")}
    report({CAUSE: fault(())} | symptoms)
    report(symptoms, 2)
    assert heard() == ["opened 0", "resolved 0"]
    for _ in range(3):
        report({"jobs/unread": None, "jobs/lasting": symptoms["jobs/lasting"]}, 2)
    assert [each.message["subject"] for each in Delivery.objects.order_by("pk")[2:]] == ["jobs/lasting"]


@pytest.mark.embedded_only
def test_whatever_subjects_do_each_has_its_row_and_a_fault_that_lasts_keeps_its_incident(report):
    chance, before = random.Random(0), {}
    verdicts = [fault(shared_fault="x"), fault(shared_fault="y"), fault(causes=[CAUSE]), fault(()), None]
    for _ in range(60):
        found = {f"jobs/{name}": chance.choice(verdicts) for name in chance.sample("abcde", 4)}
        report(found | {CAUSE: fault(())})
        heads = Incident.objects.filter(resolved_at=None, caused_by=None).exclude(fold="")
        now = dict(heads.values_list("fold", "pk"))
        kept = now.keys() & before.keys()
        assert all(now[fold] == before[fold] for fold in kept) or set(now.values()) == set(before.values())
        before = now


@pytest.mark.embedded_only
@pytest.mark.parametrize("silenced", [False, True])
def test_short_jobs_that_have_a_fault_in_turn_are_one_incident(azure, watch, operator, api_as, pages_as, silenced):
    a = submit(azure, "a")
    watch()
    first = head()
    if silenced:
        silence(operator, first, hours(2))
    b = submit(azure, "b")
    watch()
    watch(6)
    a.terminate()
    watch()
    b.remove()
    c = submit(azure, "c")
    watch()
    c.terminate()
    watch()
    assert "This reopens if the next one" in pages_as("viewer").get(first.get_absolute_url()).text
    watch(10)
    d = submit(azure, "d")
    watch()

    listed = api_as("viewer").get("/api/v1/incidents/").json()["results"]
    assert {each["subject"]: (each["state"], each["caused_by"] or each["id"]) for each in listed} == {
        f"jobs/{name}": ("open" if name == "d" else "resolved", first.pk) for name in "abcd"
    }
    d.remove()
    watch()
    watch(13)
    assert heard() == ["opened 0"]
    watch(3)
    assert heard() == ["opened 0", "resolved 0"]
    assert Delivery.objects.latest("pk").message["text"].startswith("No job has had this fault for 16 min.")
    # A silence outlasts even that, until it is ended. A fault that is cured is over at once.
    submit(azure, "e")
    watch()
    assert head().silenced == silenced == (len(heard()) == 2)
    silence(operator, head(), hours(0))
    assert not Incident.objects.filter(silenced_until__isnull=False, caused_by=None).exists()
    watch()
    azure.add_pool("missing")
    watch()
    assert heard()[2:] == ["opened 1", "resolved 1"]


@pytest.mark.embedded_only
def test_a_schedules_next_run_is_waited_for(azure, watch):
    azure.add_schedule("hourly", "missing", work=lambda job: azure.add_tasks(job.id, 1))
    watch()
    first = head()
    azure.jobs.all()[0].terminate()
    for minutes in (1, 30, 30):
        watch(minutes)
    assert (head(), head().subject_name, heard()) == (first, "hourly:job-2", ["opened 0"])


@pytest.mark.embedded_only
def test_the_pools_that_jobs_make_for_themselves_pass_a_fault_on_too(azure, watch):
    for name in "ab":
        pool = azure.add_pool(f"auto-{name}", 0)
        pool.fail_resize("AllocationTimedout", dedicated=5)
        job = azure.add_job(name, pool.id)
        job.props["poolInfo"] = {"poolId": pool.id, "autoPoolSpecification": {"poolLifetimeOption": "job"}}
        watch(5)
        job.terminate()
        pool.remove()
        watch()
    assert heard() == ["opened 0"]
    watch(15)
    assert heard() == ["opened 0", "resolved 0"]


@pytest.mark.embedded_only
def test_a_job_whose_output_is_still_unread_does_not_page_for_a_known_fault(azure, account, watch):
    azure.add_pool("p1", 1)
    for name, line in (("a", "Error: db refused"), ("b", "Error: db refused"), ("c", "Error: no input")):
        azure.add_job(name)
        azure.add_tasks(name, 5, state="completed", exit_code=1, stderr=line)
        watch(0)
        assert heard() == ["opened 0"]
        collect(account)
        watch()
    assert heard() == ["opened 0", "opened 1"]


@pytest.mark.embedded_only
def test_a_job_that_has_only_just_queued_on_an_empty_pool_keeps_its_incident_open(azure, watch):
    for pool in ("p1", "other"):
        azure.add_pool(pool, 0, ago=3600)
    azure.add_job("old", ago=3600)
    azure.add_tasks("old", 1, ago=3600)
    watch()
    first = head()
    for name, pool in (("new", "p1"), ("elsewhere", "other")):
        azure.add_job(name, pool)
        azure.add_tasks(name, 1)
    azure.jobs["old"].terminate()
    watch()
    assert (head(), head().subject, heard()) == (first, "jobs/new", ["opened 0"])
