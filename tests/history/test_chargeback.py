"""Who pays, on the page, in the CSV and in the API. A node costs 1 a minute, so each cost is also node-minutes."""

from datetime import timedelta

import pytest

from dashboard.access.roles import Access
from dashboard.audit.models import Entry
from dashboard.history.models import ChargePass, JobCharge, PoolCharge
from dashboard.history.rollup import roll_up
from dashboard.teams.manage import delete_team, save_team
from dashboard.teams.owners import update_owners
from dashboard.workloads.manage import save_workload
from tests.history.test_usage import exported, price

URL = "/usage/chargeback/"


def label(team):
    return {"metadata": [{"name": "team", "value": team}]}


@pytest.fixture
def work(azure, account):
    """Each minute: red has 1 busy and 2 idle, blue 3 busy on red's pool; of 8 shared nodes red uses 1, and blue 3."""
    price("standard_d2s_v3", 60)
    azure.add_pool("own", dedicated=6, **label("red"))
    azure.add_pool("common", dedicated=8)
    for job, pool, tasks, labels in (
        ("plain", "own", 1, {}),
        ("guest", "own", 3, label("blue")),
        ("etl-1", "common", 1, label("red")),
        ("zebra-1", "common", 3, label("blue")),
    ):
        azure.add_job(job, pool, **labels)
        azure.add_tasks(job, tasks, seconds=10**8)


@pytest.fixture
def make(add_team):
    return lambda *names: [add_team(name, metadata={"team": name}) for name in names]


@pytest.fixture
def bill(api_as):
    """Each team's busy and idle cost, over all months."""

    def read(*reader, **query):
        lines = api_as(*reader or ["viewer"]).get(f"/api/v1{URL}", {"range": "12m", **query}).json()["results"]
        teams = {line["team"] + " (deleted)" * line["team_deleted"]: line for line in lines}
        assert len(teams) == len(lines)
        return {team: (line["busy_cost"], line["idle_cost"]) for team, line in teams.items()}

    return read


def test_idle_time_goes_to_the_pools_owner_or_to_its_users_in_proportion(work, make, observe, bill, pages_as, api_as):
    make("red", "blue")
    observe(2)

    assert bill() == {"blue": (12, 6), "red": (4, 6)}
    assert api_as("viewer").get("/api/v1/usage/periods/?range=today").json()["results"][0]["estimated_cost"] == 28
    lines = exported(pages_as("viewer"), f"{URL}?format=csv")
    assert [(line["month"], line["team"], line["estimated_cost"], line["currency"]) for line in lines] == [
        ("2026-03", "blue", "18.0", "EUR"),
        ("2026-03", "red", "10.0", "EUR"),
    ]
    page = pages_as("viewer").get(URL).text
    assert page.index("28.00") < page.index("<b>18.00</b>") < page.index("<b>10.00</b>")


def test_a_day_without_work_goes_to_the_last_users_and_each_month_has_its_lines(
    work, make, observe, bill, azure, clock
):
    make("red", "blue")
    observe()
    for job in ("plain", "guest", "etl-1", "zebra-1"):
        azure.jobs[job].remove()
    for _ in range(2):
        clock.shift(timedelta(days=2))
        observe()

    assert bill(range="last-month") == {"blue": (6, 3), "red": (2, 3)}
    assert bill(range="month") == {"red": (0, 16), "blue": (0, 12)}


def test_a_new_team_gets_its_unowned_past_which_then_keeps_its_owner(work, make, observe, bill, outside, account):
    observe()
    update_owners(account)
    assert bill() == {"unowned": (8, 6)}
    make("blue")
    # Both pools are nobody's so far, and blue did three quarters of the work on each.
    assert bill() == {"blue": (6, 4.5), "unowned": (2, 1.5)}
    make("red")
    assert bill() == {"blue": (6, 4.5), "red": (2, 1.5)}

    outside("PATCH", "/pools/own", label("green"))
    observe()
    make("green")

    assert {team: busy for team, (busy, _) in bill().items()} == {"blue": 12, "red": 3, "green": 1}


def test_relabelling_moves_nothing_that_is_past(work, make, observe, bill, outside, account):
    make("red", "blue")
    observe()
    outside("PATCH", "/pools/own", label("blue"))
    observe()
    update_owners(account)

    assert bill() == {"blue": (13, 8), "red": (3, 4)}


def test_a_selection_that_is_corrected_claims_what_it_missed_and_takes_from_no_team(work, add_team, observe, bill):
    observe()
    add_team("blue", metadata={"team": "blue"})
    red = add_team("red", metadata={"team": "rde"})
    observe()
    assert bill() == {"blue": (12, 9), "unowned": (4, 3)}

    save_team({"name": "crimson", "pools": ["*"], "jobs": ["*"]}, red, actor="test")

    assert bill() == {"blue": (12, 9), "crimson": (4, 3)}


def test_a_deleted_team_keeps_its_past_and_gets_it_back_when_it_is_made_again(work, make, add_team, observe, bill):
    red, _ = make("red", "blue")
    observe()
    delete_team(red, actor="test")
    assert bill() == {"blue": (6, 3), "red (deleted)": (2, 3)}
    observe()
    assert bill()["unowned"][0] == 2

    again = add_team("Red", metadata={"team": "red"})

    # For the minute in which its pool was nobody's, blue has a share of the idle time.
    assert bill() == {"blue": (12, 7.5), "Red": (4, 4.5)}
    assert bill("viewer", again) == {"Red": (4, 4.5)}


def test_an_admin_can_have_a_past_that_went_to_the_wrong_team_assigned_again(
    work, make, add_team, observe, bill, account, azure, clock, pages_as
):
    observe(2)
    azure.pools["common"].remove()
    clock.shift(timedelta(minutes=10))
    observe()
    clock.shift(timedelta(hours=1))
    roll_up(account)
    delete_team(add_team("greedy", pools=["*"]), actor="test")
    red, _ = make("red", "blue")
    assert pages_as("admin", red).post(f"{URL}restart/").status_code == 403
    assert "cannot be undone" in pages_as("admin").get(f"{URL}restart/").text
    assert bill() == {"greedy (deleted)": (20, 14)}

    pages_as("admin").post(f"{URL}restart/")
    assert bill() == {"unowned": (20, 14)}
    update_owners(account)

    assert bill() == {"blue": (15, 6), "red": (5, 8)}
    assert Entry.objects.filter(event="chargeback.restarted").count() == 1


def test_a_team_that_is_deleted_on_an_idle_day_keeps_that_day_and_no_more(work, make, observe, bill, azure, clock):
    red, _ = make("red", "blue")
    azure.pools["own"].remove()
    observe()
    for job in ("etl-1", "zebra-1"):
        azure.jobs[job].remove()
    clock.shift(timedelta(days=2))
    observe()
    delete_team(red, actor="test")
    observe()
    clock.shift(timedelta(days=1))
    observe()

    assert bill(range="month") == {"blue": (0, 18), "red (deleted)": (0, 4), "unowned": (0, 2)}


def test_samples_from_before_there_were_charges_are_charged_once(work, make, observe, bill, account, api_as, clock):
    make("red", "blue")
    observe(2)
    for model in (PoolCharge, JobCharge, ChargePass):
        model.objects.all().delete()
    observe()
    account.pools.filter(key="own").update(gone_at=account.pools.first().changed_at + timedelta(minutes=3))
    clock.shift(timedelta(hours=1))
    roll_up(account)
    assert bill() == {"unowned": (16, 12), "blue": (6, 3), "red": (2, 3)}
    assert all(line["provisional"] for line in api_as("viewer").get(f"/api/v1{URL}").json()["results"])

    for _ in range(2):
        assert not update_owners(account)
        assert bill() == {"blue": (18, 9), "red": (6, 9)}
    assert not any(line["provisional"] for line in api_as("viewer").get(f"/api/v1{URL}").json()["results"])


def test_a_workload_gets_its_jobs_past_and_a_member_sees_only_their_own(work, make, observe, person, api_as, pages_as):
    red, _ = make("red", "blue")
    observe(2)
    for name in ("etl", "zebra"):
        save_workload(Access(person("admin")), {"account": "prod", "name": name, "jobs": [f"{name}-*"]})

    def costs(reader, path, *keys):
        rows = reader.get(f"/api/v1{path}").json()["results"]
        return [(*map(row.get, keys), row["estimated_cost"]) for row in rows if row["node_hours"]]

    viewer, member, split = api_as("viewer"), api_as("viewer", red), f"{URL}?split=workload"
    lines = [("blue", "zebra", 6), ("blue", None, 12), ("red", "etl", 2), ("red", None, 8)]
    assert costs(viewer, split, "team", "workload") == lines
    for reader, only in ((member, "?team=all"), (viewer, "?team=red")):
        assert costs(reader, f"{URL}{only}&split=workload", "team", "workload") == lines[2:]
        assert costs(reader, f"/usage/{only}", "pool") == [("own", 6), ("common", 4)]
        assert costs(reader, f"/usage/periods/{only}") == [(10,)]
        assert sorted(costs(reader, f"/usage/jobs/{only}", "job")) == [("etl-1", 2), ("plain", 2)]
    assert member.get(f"/api/v1{URL}?team=blue").status_code in (400, 404)
    pages = pages_as("viewer", red)
    for url in (split, f"{split}&format=csv", "/usage/?format=csv", "/usage/jobs/", "/usage/periods/"):
        text = pages.get(url).getvalue().decode()
        assert "red" in text or "own" in text
        assert not [word for word in ("zebra", "blue", "guest", "28.0") if word in text], url


def test_a_pool_that_became_another_teams_is_still_paid_for_but_not_named(work, make, observe, outside, api_as, azure):
    red, _ = make("red", "blue")
    observe()
    outside("PATCH", "/pools/own", label("blue"))
    observe()
    member = api_as("viewer", red)

    pools = member.get("/api/v1/usage/?ordering=-cost").json()["results"]

    assert [(each["pool"], each["estimated_cost"]) for each in pools] == [("common", 4), ("(hidden)", 3)]
    assert member.get("/api/v1/usage/?search=own").json()["results"] == []


def test_what_has_no_price_or_was_not_observed_is_said(work, make, azure, observe, clock, api_as, pages_as):
    make("red", "blue")
    azure.add_pool("gpu", dedicated=6, vm_size="standard_f8s_v2", **label("red"))
    observe()
    clock.shift(timedelta(minutes=9))
    observe()

    blue, red = api_as("viewer").get(f"/api/v1{URL}").json()["results"]
    page = pages_as("viewer").get(URL).text

    assert (red["estimated_cost"], red["priced_cost"], red["unpriced_hours"]) == (None, 10, 0.2)
    assert (blue["estimated_cost"], blue["observed"]) == (18, 0.2)
    assert "0.2 node-hours have no price" in page
    assert "20% of the time was observed" in page


def test_text_stays_text_and_a_bad_query_is_refused(work, make, azure, observe, pages_as, api_as):
    make("red", "blue")
    azure.add_pool("-cmd", **label("red"))
    observe()
    PoolCharge.objects.filter(workload="").update(workload="=1+<b>")
    pages, split = pages_as("viewer"), f"{URL}?split=workload"

    assert {line["workload"] for line in exported(pages, f"{split}&format=csv")} == {"'=1+<b>"}
    assert "=1+&lt;b&gt;" in pages.get(split).text
    assert "'-cmd" in [line["pool"] for line in exported(pages, "/usage/?team=red&format=csv")]
    for query in ("split=pool", "range=soon", "from=2030-01-01"):
        assert pages.get(f"{URL}?{query}").status_code == 400
        assert api_as("viewer").get(f"/api/v1{URL}?{query}").status_code == 400
