from datetime import UTC, datetime, timedelta

import httpx
import pytest
import time_machine

from dashboard import simulator
from dashboard.access.roles import Access
from dashboard.history.sampling import take_sample
from tests.simulator.calls import Service

START = datetime(2026, 3, 30, 22, 0, 5, tzinfo=UTC)


@pytest.fixture
def clock():
    """Stands still, for the dashboard and the simulator alike, until it is shifted."""
    with time_machine.travel(START, tick=False) as traveller:
        yield traveller


@pytest.fixture
def azure(clock):
    return simulator.Account("prod")


@pytest.fixture
def access(account, person):
    return Access(person("viewer"))


@pytest.fixture
def observe(clock, account, sync):
    """Syncs and samples each minute, and stops at the start of the next."""

    def run(minutes=1):
        for _ in range(minutes):
            sync()
            take_sample(account)
            clock.shift(timedelta(minutes=1))

    return run


@pytest.fixture
def outside(account, azure, clock):
    """Sends a request straight to the simulator, as someone with another tool would."""
    with httpx.Client(base_url=account.url) as client:
        service = Service(azure, client)

        def send(*request):
            service.do(*request)
            clock.shift(1)

        yield send
