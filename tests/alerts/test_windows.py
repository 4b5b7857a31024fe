"""Maintenance windows, through a webhook on loopback."""

from datetime import UTC, datetime, timedelta

import pytest
from django.utils import timezone

from dashboard.accounts.models import Account
from dashboard.alerts.models import Window
from dashboard.audit.models import Entry
from dashboard.triage.models import Incident
from dashboard.upkeep.run import run_after_sync
from dashboard.workloads.models import Workload
from tests.alerts.conftest import change, resolve, run_alerts

WINDOWS, PAGE = "/api/v1/windows/", "/incidents/windows/"


@pytest.fixture
def window(api_as, route):
    """Makes one, which is open for the next 30 minutes unless told. A channel named `all` listens."""
    route("all", remind_minutes=15)

    def make(api=None, minutes_away=0, **given):
        Account.objects.get_or_create(name="prod")
        start = None if "schedule" in given else (timezone.now() + timedelta(minutes=minutes_away)).isoformat()
        usual = {"name": "Upgrade", "account": "prod", "starts_at": start, "duration": "PT30M"}
        reply = (api or api_as("operator")).post(WINDOWS, usual | given)
        assert reply.status_code == 201, reply.text
        return reply.json()["id"]

    return make


def test_what_is_still_wrong_at_the_end_alerts_then_and_nothing_else(later, window, own, incident, hook, pages_as):
    own("pools/p1", "pools/p2", "pools/p3", "pools/other")
    window(pools=["P*"], minutes_away=5)
    before = incident("pools/p1")
    later()
    later(5)
    brief, lasting = incident("pools/p2"), incident("pools/p3/nodes/n1")
    later(20)
    pages = pages_as("viewer")
    assert "Silenced by the maintenance window" in pages.get(lasting.get_absolute_url()).text
    assert "3 silenced" in pages.get("/").text
    assert "3 incidents" in pages.get(PAGE).text
    resolve(brief), resolve(before), incident("pools/other")
    later(9)
    assert sorted(hook.said("all")) == ["opened pools/other", "opened pools/p1", "resolved pools/p1"]
    later(1)
    assert hook.said("all")[3:] == ["opened pools/p3/nodes/n1"]
    assert [each.kind for each in lasting.entries.all()] == ["silenced"] * 2
    assert "Silenced by" not in pages.get(lasting.get_absolute_url()).text


def test_it_selects_by_id_pool_and_metadata_and_deleting_it_ends_it(
    azure, account, sync, window, incident, hook, api_as
):
    test = [{"name": "Stage", "value": "Test"}]
    for name, metadata in {"named": [], "marked": test, "other": []}.items():
        azure.add_pool(name, metadata=metadata)
        azure.add_job(f"on-{name}", name), azure.add_schedule(f"to-{name}", pool=name)
    azure.add_job("Night-1", "other"), azure.add_job("labelled", "other", metadata=test)
    sync()
    for name, chosen in {"inside": ["night-a*"], "partly": ["night-a*", "day-*"]}.items():
        Workload.objects.create(account=account, name=name, key=name, jobs=chosen)
    inside = ["pools/named", "pools/marked", "jobs/on-named", "jobs/on-marked/tasks/t", "jobs/Night-1", "jobs/labelled"]
    inside += ["jobschedules/to-named", "jobschedules/to-marked", "workloads/inside"]
    outside = ["", "pools/other", "jobs/on-other", "jobschedules/to-other", "workloads/partly"]
    for number, subject in enumerate(inside + outside):
        incident(subject, rule=f"rule-{number}")
    incident("pools/named", account="elsewhere")
    pk = window(pools=["named"], jobs=["night-*"], metadata={"stage": "te*"})
    run_alerts()
    assert sorted(each["subject"] for each in hook.received) == sorted([*outside, "pools/named"])
    silenced = api_as("viewer").get(f"/api/v1/incidents/?window={pk}").json()["results"]
    assert {each["subject"] for each in silenced if each["maintenance_until"]} == set(inside)
    assert api_as("operator").delete(f"{WINDOWS}{pk}/").status_code == 204
    run_alerts()
    assert sorted(each["subject"] for each in hook.received[len(outside) + 1 :]) == sorted(inside)


def test_a_fold_that_a_silenced_pool_leads_still_alerts(later, azure, account, sync, workers_alive, window, hook):
    for name in ("a-inside", "b-outside"):
        azure.add_pool(name, dedicated=1, ago=7200).fail_resize("AllocationFailed", dedicated=8, ago=3600)
    window(pools=["a-*"], duration="PT2M")
    sync()
    assert run_after_sync(account) == []
    assert Incident.objects.get(rule="resize-failed", caused_by=None).subject == "pools/a-inside"
    later()
    Incident.objects.update(acknowledged_at=timezone.now())
    later(2), later(1)
    assert [(each["event"], each["subject"], each["count"]) for each in hook.received] == [
        ("opened", "pools/b-outside", 1),
        ("escalated", "pools/b-outside", 2),
    ]


def test_a_fold_is_not_over_while_a_member_in_maintenance_has_the_fault(later, window, own, incident, hook):
    own("pools/inside", "pools/outside")
    window(pools=["inside"])
    head = incident("pools/outside", fold="f", peers=1)
    member = incident("pools/inside", fold="f", caused_by=head)
    later()
    resolve(head), change(member, caused_by=None)
    later(20)
    assert hook.events == ["opened"]
    resolve(member)
    later(1)
    assert hook.events == ["opened", "resolved"]


def test_a_symptom_outside_the_selection_alerts_and_leads_the_overview(later, window, own, incident, hook, pages_as):
    own("pools/p1", "jobs/on-it@p1")
    window(pools=["p1"])
    cause = incident("pools/p1")
    incident("jobs/on-it", rule="job-waiting", caused_by=cause)
    incident("workloads/night", rule="run-late", caused_by=cause, summary="night will be late.")
    later()
    assert hook.said("all") == ["opened workloads/night"]
    page = pages_as("viewer").get("/").text
    assert (" will be late." in page, "Nothing needs attention" in page) == (True, False)


def test_a_members_window_covers_only_their_team_and_is_hidden_from_others(
    later, window, route, add_team, own, incident, hook, api_as, pages_as
):
    red, green = add_team("red"), add_team("green")
    own("pools/red-1", "pools/green-1", "pools/nobodys", "jobs/green-job@red-1")
    route("green", teams=["green"])
    pk = window(api_as("operator", red), name="Secret", everything=True)
    window(api_as("operator", red), name="Secret too", pools=["*"])
    cause = incident("pools/red-1")
    incident("jobs/green-job", rule="job-waiting", caused_by=cause)
    incident("pools/green-1"), incident("pools/nobodys"), incident("", rule="sync-failing")
    later()
    assert sorted(hook.said("green")) == ["opened ", "opened jobs/green-job", "opened pools/green-1"]
    assert sorted(hook.said("all")) == [*sorted(hook.said("green")), "opened pools/nobodys"]

    api, pages = api_as("admin", green), pages_as("admin", green)
    seen = [pages.get(path).text for path in (PAGE, cause.get_absolute_url(), "/audit/")]
    assert ("Secret" in str(seen), "Silenced by a maintenance window" in seen[1]) == (False, True)
    assert api.get(f"/api/v1/incidents/{cause.pk}/").json()["window"] is None
    assert {call(f"{WINDOWS}{pk}/").status_code for call in (api.get, api.patch, api.delete)} == {404}
    assert api_as("operator", red).patch(f"{WINDOWS}{pk}/", {"team": "green"}).status_code == 400
    assert api_as("operator", red).patch(f"{WINDOWS}{pk}/", {"team": None}).json()["team"] == "red"
    assert api_as("viewer", red).delete(f"{WINDOWS}{pk}/").status_code == 403
    window(api, name="Secret", jobs=["x"])
    assert api_as("admin").delete("/api/v1/settings/teams/red/").status_code == 204
    assert [each.team for each in Window.objects.all()] == [green]


def test_a_recurring_window_opens_each_time(time_machine, later, window, own, incident, hook):
    time_machine.move_to(datetime(2027, 7, 1, 0, 59, tzinfo=UTC), tick=False)
    own("pools/p1")
    window(pools=["p1"], schedule="0 2 * * *", time_zone="europe/london")
    for day in range(2):
        later(1)
        fault = incident()
        later(29)
        assert len(hook.events) == 2 * day
        later(1)
        resolve(fault)
        later(24 * 60 - 31)
    assert hook.events == ["opened", "resolved"] * 2


@pytest.mark.parametrize(
    ("schedule", "minutes", "asked", "period"),
    [
        # 23:00 to 06:00 on the clock, which is 6 hours in spring and 8 in autumn.
        ("0 23 * * *", 420, "03-28 03:00", ("03-27 23:00", "03-28 05:00")),
        ("0 23 * * *", 420, "10-31 05:30", ("10-30 22:00", "10-31 06:00")),
        # 01:30 is skipped in spring, and comes twice in autumn.
        ("30 1 * * *", 20, "03-28 00:00", ("03-28 01:00", "03-28 01:20")),
        ("30 1 * * *", 20, "10-31 01:35", ("11-01 01:30", "11-01 01:50")),
    ],
)
def test_a_change_of_the_clocks_neither_skips_nor_doubles_it(schedule, minutes, asked, period):
    def at(text):
        return datetime.fromisoformat(f"2027-{text}Z")

    window = Window(schedule=schedule, time_zone="Europe/London", duration=timedelta(minutes=minutes))
    assert window.period_at(at(asked)) == tuple(map(at, period))


def test_a_window_that_could_silence_too_much_or_nothing_is_refused(window, api_as):
    pk, api = window(pools=["p1"]), api_as("operator")
    good = {"name": "New", "account": "prod", "pools": ["p1"], "schedule": "0 2 * * *", "duration": "PT1H"}
    for given, refusal in [
        ({"pools": []}, "pools: Choose pools, jobs or metadata, or else everything"),
        ({"everything": True}, "everything: Choose everything or a selection"),
        ({"pools": ["a b"]}, "pools: “a b” is not"),
        ({"name": "UPGRADE"}, "name: There is already"),
        ({"duration": "P8D"}, "duration: A window lasts from 1 min to 7 d"),
        ({"duration": "PT0S"}, "duration: A window lasts"),
        ({"duration": "P99999999999D"}, "duration: Give a duration"),
        ({"duration": "P1D"}, "duration: It must end before it starts again"),
        ({"schedule": "0 25 * * *"}, "schedule: “25” is not"),
        ({"time_zone": "Mars"}, "time_zone: There is no time zone"),
        ({"schedule": ""}, "starts_at: Give a start or a schedule."),
        ({"starts_at": "2020-01-01T00:00Z"}, "starts_at: Give a start or a schedule, not both"),
        ({"schedule": "", "starts_at": "2020-01-01T00:00Z"}, "starts_at: It would already be over"),
        ({"schedule": "", "starts_at": "9999-12-31T23:59Z"}, "starts_at: That is more than a year away"),
        ({"schedule": "", "starts_at": "2030-01-01T00:00"}, "starts_at: Give its offset too"),
    ]:
        reply = api.post(WINDOWS, good | given)
        assert (reply.status_code, reply.json()["detail"][: len(refusal)]) == (400, refusal)
    assert api_as("viewer").post(WINDOWS, good).status_code == 403
    assert api.patch(f"{WINDOWS}{pk}/", {"duration": "PT2H"}).json()["state"] == "open"
    Window.objects.update(starts_at=datetime(2020, 1, 1, tzinfo=UTC))
    api.post(WINDOWS, good)
    listed = [api.get(f"{WINDOWS}?over={over}").json()["results"] for over in ("true", "false")]
    assert [[each["name"] for each in some] for some in listed] == [["Upgrade"], ["New"]]
    assert (listed[0][0]["state"], listed[0][0]["closes_at"]) == ("over", None)


def test_the_form_speaks_in_days_and_clock_times(time_machine, incident, pages_as):
    time_machine.move_to(datetime(2027, 3, 1, tzinfo=UTC))
    pages, _ = pages_as("operator"), incident()
    form = {"name": "Patching", "account": "prod", "pools": "a, b", "time_zone": "Europe/London", "days": [6, 0]}
    form |= {"starts_at": "2027-03-27", "at": "23:00", "duration": "at 06:00"}
    for given, refusal in [
        ({"starts_at": "2027-03-28", "at": "01:30"}, "The clocks skip that time"),
        ({"starts_at": ""}, "This field is required"),
        ({"starts_at": "0001-01-01"}, "Enter a valid date"),
        ({"duration": "soon"}, "Give a time such as"),
        ({"repeats": "on", "at": "", "days": []}, "Give the time at which it starts"),
        ({"pools": ""}, "or else everything"),
    ]:
        reply = pages.post(f"{PAGE}add/", form | given)
        assert (reply.status_code, refusal in reply.text, 'value="Patching"' in reply.text) == (400, True, True), given
    assert pages.post(f"{PAGE}add/", form).status_code == 302
    window = Window.objects.get()
    assert (window.starts_at, window.duration) == (datetime(2027, 3, 27, 23, tzinfo=UTC), timedelta(hours=6))
    pages.post(window.get_absolute_url(), form | {"repeats": "on"})
    window.refresh_from_db()
    assert (window.starts_at, window.schedule, window.duration) == (None, "0 23 * * 0,6", timedelta(hours=7))
    assert 'value="at 06:00"' in pages.get(window.get_absolute_url()).text
    pages.post(f"{window.get_absolute_url()}delete/")
    events = Entry.objects.filter(event__startswith="window.").order_by("pk").values_list("event", flat=True)
    assert list(events) == ["window.added", "window.changed", "window.deleted"]
