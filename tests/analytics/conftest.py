from datetime import UTC, datetime

import pytest
import time_machine
from django.utils import timezone

from dashboard.upkeep.models import Heartbeat
from dashboard.upkeep.run import run_after_sync


@pytest.fixture
def clock():
    """Stands still at 09:00 UTC, for the dashboard and the simulator alike, until it is shifted."""
    with time_machine.travel(datetime(2027, 3, 1, 9, tzinfo=UTC), tick=False) as traveller:
        yield traveller


@pytest.fixture
def azure(clock, azure):
    return azure


@pytest.fixture
def catch_up(account, sync, clock, workers_alive):
    """Lets time pass, then does what the workers would have done."""

    def run(seconds=0):
        clock.shift(seconds)
        Heartbeat.objects.update(seen_at=timezone.now())
        sync()
        assert run_after_sync(account) == []

    return run


@pytest.fixture
def estimate(api_as):
    """Asks the API. Returns the seconds to each end of the range, or why there is none. `.said` is the whole answer."""
    client = api_as("viewer")

    def ask(job="j1"):
        ask.said = said = client.get(f"/api/v1/accounts/prod/jobs/{job}/estimate/").json()
        return [from_now(said[end]) for end in ("earliest", "latest")] if said["latest"] else said["unknown"]

    return ask


def from_now(time):
    return (datetime.fromisoformat(time) - timezone.now()).total_seconds()
