from datetime import UTC, datetime, timedelta

import pytest
from django.core.exceptions import ValidationError

from dashboard import simulator
from dashboard.audit.models import Entry
from dashboard.history.budgets.forecast import store_forecasts
from dashboard.history.budgets.manage import delete_budget, save_budget
from dashboard.history.budgets.serializers import BudgetParameters
from dashboard.history.models import AccountSample, Budget, ChargePass, PoolSample, Price
from dashboard.history.periods import Grain, minute_of, time_of
from dashboard.history.store import columns_of, store_past
from dashboard.teams.manage import delete_team
from dashboard.teams.owners import update_owners
from dashboard.triage.models import Incident
from dashboard.triage.review import review
from tests.history.test_usage import exported, price

URL = "/usage/budgets/"
# April has 30 days. A node costs 24 a day.
NOON = datetime(2026, 4, 21, 12, tzinfo=UTC)


@pytest.fixture
def lived(azure, account, sync, clock, add_team):
    """Gives the team red and its pool a past. `nodes` says how many it had at a time, or None if that was not seen."""

    def live(nodes=lambda at: 1, *, until=NOON, days=31):
        clock.move_to(until)
        price("standard_d2s_v3", 1)
        azure.add_pool("red-pool", ago=days * 86400)
        sync()
        last = minute_of(until) - 60
        periods = [(Grain.HOUR, at) for at in range(last + 60 - days * Grain.DAY, last, 60)]
        periods += [(Grain.MINUTE, at) for at in range(last, last + 60)]
        seen = [
            {"grain": grain.value, "start": at, "minutes": grain.value, "idle_dedicated": grain * number}
            for grain, at in periods
            if (number := nodes(time_of(at))) is not None
        ]
        for model, owner in ((AccountSample, account), (PoolSample, account.pools.get())):
            store_past(model, owner.pk, [tuple(row.get(name, 0) for name in columns_of(model)[1:]) for row in seen])
        return add_team("red")

    return live


@pytest.fixture
def standing(api_as):
    """Sets a budget, the team red's unless told, and returns how it stands."""

    def put(amount, **holder):
        answer = api_as("admin").post(f"/api/v1{URL}", {"amount": amount, **(holder or {"team": "red"})})
        assert answer.status_code == 201, answer.text
        return answer.json()

    return put


def warnings(*accounts):
    for step in (store_forecasts, review):
        for account in accounts:
            step(account)
    return list(Incident.objects.filter(rule="over-budget", resolved_at=None))


def test_a_team_has_one_budget_whose_changes_are_audited(add_team):
    team = add_team("red")
    for amount in (100, 100, 250.5):
        budget = save_budget(BudgetParameters.parse({"team": "RED", "amount": amount}), actor="ann")
    assert Budget.objects.get().amount == 250.5
    delete_budget(budget, actor="ann")
    assert [each.summary for each in Entry.objects.filter(team_pk=team.pk).order_by("pk")] == [
        "Set the budget of the team red to 100.00 USD a month.",
        "Set the budget of the team red from 100.00 to 250.50 USD a month.",
        "Deleted the budget of the team red, which was 250.50 USD a month.",
    ]
    with pytest.raises(ValidationError, match="already been deleted"):
        delete_budget(budget, actor="ann")


def test_a_budget_goes_with_its_team(add_team):
    team = add_team("red")
    save_budget({"team": "red", "amount": 1}, actor="ann")
    delete_team(team, actor="ann")
    assert not Budget.objects.exists()


def test_a_bad_budget_is_refused(add_team):
    add_team("red")
    for values, why in (
        ({"amount": 1}, "either a team or an account"),
        ({"team": "red", "account": "prod", "amount": 1}, "either a team or an account"),
        ({"account": "red", "amount": 1}, "no account named red"),
        *(({"team": "red", "amount": amount}, "Give an amount") for amount in (0, -1, 1e13, float("nan"))),
    ):
        with pytest.raises(ValidationError, match=why):
            save_budget(values, actor="ann")


@pytest.mark.parametrize("holder", [{"team": "red"}, {"account": "prod"}])
def test_a_budget_warns_when_the_forecast_passes_it_until_it_is_raised(lived, standing, account, pages_as, holder):
    lived()
    who, pages = " ".join(*holder.items()).capitalize(), pages_as("viewer")

    within = standing(721, **holder)
    assert [within[name] for name in ("state", "spent", "forecast", "doubts")] == ["within", 492, 720, []]
    assert "Within budget" in pages.get(URL).text
    assert warnings(account) == []

    assert standing(700, **holder)["state"] == "forecast_over"
    [incident] = warnings(account)
    assert incident.summary == f"{who} is forecast to cost 720 EUR in April, over its budget of 700 EUR."
    assert incident.summary in pages.get(incident.get_absolute_url()).text
    assert [pages.get(remedy.url).status_code for remedy in incident.remedies] == [200, 200]

    assert standing(400, **holder)["state"] == "spent"
    assert [(each.pk, each.summary) for each in warnings(account)] == [
        (incident.pk, f"{who} has cost 492 EUR so far in April, over its budget of 400 EUR.")
    ]
    assert [(line["state"], line["amount"]) for line in exported(pages, f"{URL}?format=csv")] == [("spent", "400.0")]

    standing(800, **holder)
    assert warnings(account) == []


def test_a_warning_outlasts_an_outage_and_ends_with_its_month_or_its_budget(lived, standing, account, clock, api_as):
    lived()
    standing(700)
    [incident] = warnings(account)

    # With these days unseen, the forecast is under the budget.
    clock.shift(timedelta(days=4))
    assert (standing(700)["state"], standing(700)["forecast"] < 700) == ("unknown", True)
    assert warnings(account) == [incident]
    clock.move_to(NOON.replace(month=5, day=1))
    assert warnings(account) == []

    clock.move_to(NOON)
    assert len(warnings(account)) == 1
    assert api_as("admin").delete(f"/api/v1{URL}{standing(700)['id']}/").status_code == 204
    assert warnings(account) == []


def test_a_month_that_begins_with_a_weekend_is_forecast_from_a_whole_week(lived, standing):
    lived(lambda at: 7 if at.weekday() < 5 else 0, until=datetime(2026, 8, 3, 1, tzinfo=UTC), days=9)

    found = standing(1000)

    assert (found["state"], found["spent"], found["forecast"]) == ("forecast_over", 7, 29 * 5 * 24)


@pytest.mark.parametrize(
    ("past", "amount", "doubt"),
    [
        ({"days": 1}, 9999, "needs 36 observed hours"),
        ({"days": 3, "until": NOON.replace(day=3)}, 9999, "the week that sets the pace"),
        ({"nodes": lambda at: None if at.day < 5 else 1}, 9999, "Only 80.4% of the month"),
        ({"nodes": lambda at: None if at.day == 2 else 1}, 710, "Only 95.1% of the month"),
        ({"nodes": lambda at: None if at > NOON - timedelta(minutes=20) else 1}, 9999, "not been read lately"),
        ({"nodes": lambda at: 10 if at.date() == NOON.date() else 1}, 1000, "pace of its latest day"),
    ],
)
def test_thin_data_never_reads_as_within_budget(lived, standing, account, past, amount, doubt):
    lived(**past)

    for holder in ({"team": "red"}, {"account": "prod"}):
        found = standing(amount, **holder)
        assert found["state"] == "unknown"
        assert doubt in " ".join(found["doubts"])
    assert warnings(account) == []


def test_nor_does_a_missing_price_an_unread_pool_or_account_or_an_unassigned_past(
    lived, standing, account, azure, sync, add_account, pages_as
):
    lived()

    def doubts():
        found = standing(9999)
        assert (found["state"] == "within") == (not found["doubts"])
        return " ".join(found["doubts"])

    other = add_account(simulator.Account("other"))
    update_owners(other)
    assert "Some of other has not been read" in doubts()
    other.paused = True
    other.save()
    assert doubts() == ""

    ChargePass.objects.all().delete()
    assert "still being assigned" in doubts()
    update_owners(account)

    Price.objects.update(starts_on=NOON.replace(day=2).date())
    assert doubts() == "24 node-hours have no price."
    assert "Within budget" not in pages_as("viewer").get(URL).text
    Price.objects.update(starts_on=NOON.replace(day=1).date())

    azure.add_pool("red-unread", ago=3600)
    sync()
    assert doubts() == "Some of prod has not been read lately."


def test_a_team_has_one_incident_for_all_accounts(lived, standing, account, add_account):
    lived()
    other = add_account(simulator.Account("other"))
    standing(700)

    [incident] = warnings(other, account)

    assert (incident.account, incident.subject) == (account, "teams/red")
    assert "at least 720 EUR" in incident.summary
    assert warnings(other, account) == [incident]


def test_a_member_sees_only_their_teams_budget_and_only_an_admin_changes_one(
    lived, standing, account, add_team, api_as, pages_as
):
    red, blue = lived(), add_team("blue")
    own, others = standing(700), [standing(1, team="blue"), standing(1, account="prod")]
    warnings(account)
    member = api_as("admin", red)

    assert member.get(f"/api/v1{URL}").json()["results"] == [own]
    assert [member.get(f"/api/v1{URL}{each['id']}/").status_code for each in others] == [404, 404]
    for team, subjects in ((red, ["teams/red"]), (blue, [])):
        incidents = api_as("viewer", team).get("/api/v1/incidents/?rule=over-budget").json()["results"]
        assert [each["subject"] for each in incidents] == subjects
    assert member.put(f"/api/v1{URL}{own['id']}/", {"amount": 9999}).status_code == 403
    assert pages_as("admin", red).post(f"{URL}{own['id']}/", {"amount": 9999}).status_code == 403

    pages = pages_as("admin")
    pages.post(f"{URL}{own['id']}/", {"amount": 800})
    pages.post(f"{URL}{others[1]['id']}/delete/")
    pages.post(f"{URL}add/", {"holder": "team:blue", "amount": 5})
    assert "Give an amount" in pages.post(f"{URL}add/", {"holder": "account:prod", "amount": -5}).text
    assert set(Budget.objects.values_list("team__name", "amount")) == {("red", 800), ("blue", 5)}
