import time
from datetime import UTC, datetime

import pytest
from django.utils import timezone

from dashboard.alerts.announce import announce_finishes
from dashboard.alerts.models import Channel, Delivery
from dashboard.alerts.plan import plan_alerts
from dashboard.triage.models import Incident
from dashboard.upkeep.models import Heartbeat
from dashboard.upkeep.run import run_after_sync

MINUTE, HOUR, DAY = 60, 3600, 86400
API = "/api/v1/workloads/"
# A Wednesday, an hour after the nightly run is due.
NOW = datetime(2027, 3, 10, 3, 0, tzinfo=UTC)
NIGHTLY = {"name": "nightly", "account": "prod", "jobs": ["nightly-*"], "schedule": "0 2 * * *"}


@pytest.fixture(autouse=True)
def clock(time_machine):
    time_machine.move_to(NOW, tick=False)
    return time_machine


@pytest.fixture
def pool(azure):
    azure.quotas.dedicated_cores = 1000
    return azure.add_pool("p1", dedicated=4, ago=60 * DAY)


@pytest.fixture
def look(clock, account, sync, workers_alive):
    """Lets seconds pass, syncs and does all that follows. Returns the open incidents about workloads, by rule."""
    Channel.objects.create(name="On-call")

    def run(seconds=0, *, synced=True):
        clock.shift(seconds)
        Heartbeat.objects.update(seen_at=timezone.now())
        if synced:
            sync()
        assert run_after_sync(account) == []
        plan_alerts()
        announce_finishes()
        return {each.rule: each for each in Incident.objects.filter(resolved_at=None, rule__startswith="run-")}

    return run


@pytest.fixture
def api(api_as):
    return api_as("operator")


@pytest.fixture
def make(api, account):
    """Makes the nightly workload, with these changes."""

    def run(**changes):
        answer = api.post(API, NIGHTLY | changes)
        assert answer.status_code == 201, answer.json()
        return answer.json()

    return run


@pytest.fixture
def runs(api):
    """The workload's runs, newest first, or one field of each."""

    def get(field=None, name="nightly"):
        found = api.get(f"{API}{name}/runs/").json()["results"]
        return [run[field] for run in found] if field else found

    return get


@pytest.fixture
def ran(azure, pool):
    """Adds a job that began so long ago, ran its tasks on four nodes and was then terminated."""

    def add(id, ago, tasks=8, seconds=300, failing=0, ends=True, **props):
        took = -(-tasks // 4) * seconds
        job = azure.add_job(id, props.pop("pool", "p1"), ago=ago, **props)
        azure.add_tasks(id, tasks - failing, state="completed", seconds=seconds, ago=ago - took, over=took - seconds)
        if failing:
            stderr = "KeyError: 'EUR'\n"
            azure.add_tasks(id, failing, state="completed", seconds=seconds, ago=ago - took, exit_code=1, stderr=stderr)
        if ends:
            job.terminate(ago=ago - took)
        return job

    return add


def since_due(days):
    """The seconds since the nightly run of so many days ago was due."""
    return time.time() - NOW.timestamp() + HOUR + days * DAY


def sent(event="opened"):
    return [each.message for each in Delivery.objects.filter(event=event).order_by("pk")]
