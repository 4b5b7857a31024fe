from datetime import timedelta

from django.utils import timezone

from dashboard.alerts.models import Channel, Thread
from dashboard.alerts.plan import plan_alerts
from dashboard.triage.models import Incident
from tests.alerts.conftest import change, resolve, run_alerts
from tests.batch.stub import answer


def test_a_cause_is_announced_recalled_until_acknowledged_and_ended(hook, add_channel, incident, later):
    add_channel(hook.url)
    cause = incident()
    incident("jobs/j1", caused_by=cause)
    later(0)
    later(59)
    assert hook.events == ["opened"]
    assert hook.received[0]["link"] == f"http://testserver/incidents/{cause.pk}/"
    later(2)
    later(30)
    assert hook.events == ["opened", "reminder"]
    change(cause, acknowledged_at=timezone.now())
    later(600)
    Incident.objects.update(resolved_at=timezone.now())
    later(0)
    later(600)
    assert hook.events == ["opened", "reminder", "resolved"]
    assert not Thread.objects.exists()


def test_notices_symptoms_and_silenced_incidents_wait_until_they_are_none_of_those(hook, add_channel, incident, later):
    add_channel(hook.url, remind_minutes=0)
    notice = incident("pools/idle", severity="notice")
    silenced = incident("pools/known", silenced_until=timezone.now() + timedelta(hours=1))
    symptom = incident("jobs/j1", caused_by=silenced)
    resolve(incident("pools/over"))
    later(59)
    assert hook.events == []
    change(notice, severity="warning")
    change(symptom, caused_by=None)
    later(2)
    later(6000)
    assert [each["subject"] for each in hook.received] == ["pools/idle", "pools/known", "jobs/j1"]


def test_a_channel_gets_only_its_accounts_and_severities(hook, add_channel, incident, settings):
    settings.PUBLIC_URL = "https://deck.example.com"
    warning, lab = incident(severity="warning"), incident(account="lab")
    add_channel(f"{hook.url}/all", "All")
    add_channel(f"{hook.url}/pager", "Pager", least_severity="critical")
    add_channel(f"{hook.url}/lab", "Lab", all_accounts="", accounts=[lab.account.name])
    run_alerts()
    for severity in ("critical", "warning", "critical"):
        change(warning, severity=severity)
        run_alerts()
    assert sorted(
        (seen.path, each["account"], each["event"]) for seen, each in zip(hook.seen, hook.received, strict=True)
    ) == [
        ("/all", "lab", "opened"),
        ("/all", "prod", "escalated"),
        ("/all", "prod", "opened"),
        ("/lab", "lab", "opened"),
        ("/pager", "lab", "opened"),
        ("/pager", "prod", "opened"),
    ]
    assert hook.received[0]["link"].startswith("https://deck.example.com/incidents/")


def test_a_channel_hears_the_end_of_all_that_it_heard_the_start_of(hook, add_channel, incident, later):
    add_channel(hook.url)
    folded, silenced, removed = incident("pools/a"), incident("pools/b"), incident(account="lab")
    later(0)
    change(folded, caused_by=silenced)
    change(silenced, silenced_until=timezone.now() + timedelta(days=1))
    removed.account.delete()
    later(120)
    assert hook.received[-1]["title"].startswith("No longer watched: ")
    Channel.objects.update(paused=True)
    Incident.objects.update(resolved_at=timezone.now())
    incident("pools/new")
    later(0)
    assert hook.events == ["opened"] * 3 + ["resolved"] * 3


def test_reminders_do_not_pile_up_behind_a_failing_channel_or_outlive_their_point(hook, add_channel, incident, later):
    channel, cause = add_channel(hook.url), incident()
    later(0)
    hook.will(answer(status=500))
    for _ in range(3):
        later(61)
    assert channel.deliveries.filter(event="reminder").count() == 1
    resolve(cause)
    hook.will(answer())
    later(10)
    assert hook.events == ["resolved"]


def test_a_pass_with_no_news_writes_nothing_however_many_incidents(
    hook, add_channel, incident, django_assert_num_queries
):
    add_channel(hook.url)
    for number in range(20):
        incident(f"pools/p{number}")
    plan_alerts()
    with django_assert_num_queries(7):
        plan_alerts()
