from datetime import timedelta

import pytest
from django.utils import timezone

from dashboard.demo.history import backfill
from dashboard.demo.setup import MEMBER, add_budgets
from dashboard.history.periods import Grain
from dashboard.history.sampling import take_sample
from dashboard.history.series import history_of
from dashboard.simulator.load import Load
from dashboard.teams.owners import update_owners
from dashboard.triage.review import review

DAY = 86400


def test_the_demos_week_leads_up_to_the_present_with_a_gap_events_and_prices(azure, account, sync, api_as, add_team):
    add_team(MEMBER, pools=["p1"])
    pool = azure.add_pool("p1", dedicated=10, ago=30 * DAY)
    pool.nodes.all()[0].make_unusable(ago=1800)
    azure.add_job("j1", ago=7200)
    azure.add_tasks("j1", 100, state="completed", over=7000)
    azure.add_tasks("j1", 50, seconds=3600)
    sync()

    backfill(account, {"p1": Load("Follows the day", 0.2, 0.9, scales=True)})
    take_sample(account)

    now, api = timezone.now(), api_as("viewer")
    for owner in (account, account.pools.get()):
        hour, day, week = (history_of(owner, now - timedelta(hours=hours), now) for hours in (1, 24, 168))
        assert hour.nodes_in("broken")[::20] == [0, 0, 1, 1]
        assert hour.nodes_in("busy")[-2:] == hour.tasks("running")[-2:] == [9, 9]
        assert hour.tasks("queued")[-2:] == [41, 41]
        assert len(day.gaps()) == 1
        assert week.total["minutes"] == pytest.approx(7 * 1440, rel=0.01)
        sums = {grain: sum(owner.samples.filter(grain=grain).values_list("target", flat=True)) for grain in Grain}
        assert sums[Grain.HOUR] == sums[Grain.DAY] == sums[Grain.MONTH]
    assert len(api.get("/api/v1/accounts/prod/pools/p1/timeline/").json()["events"]) > 5
    assert api.get("/api/v1/usage/").json()["results"][0]["estimated_waste"] > 0
    assert api.get("/api/v1/accounts/prod/jobs/j1/usage/").json()["succeeded_tasks"] == 100

    update_owners(account)
    add_budgets()
    review(account)
    assert {line["team"] for line in api.get("/api/v1/usage/chargeback/").json()["results"]} == {MEMBER}
    assert account.incidents.get(rule="over-budget").subject == f"teams/{MEMBER}"
