from datetime import timedelta

import pytest
from django.db import connection
from django.utils import timezone

from dashboard.history.models import JobSample, PoolSample
from dashboard.history.periods import Grain
from dashboard.history.sampling import take_sample
from dashboard.history.series import history_of
from dashboard.mirror.models import Poll, Pool
from dashboard.mirror.sync.foreground import sync_account
from tests.history.conftest import START


def so_far(owner):
    return history_of(owner, START, timezone.now().replace(second=0))


def test_a_sample_holds_the_nodes_by_use_and_the_queue(azure, account, observe):
    pool = azure.add_pool("p1", dedicated=3, spot=1, slots=2, ago=600)
    pool.nodes.all()[0].make_unusable()
    azure.add_job("j1")
    azure.add_tasks("j1", 10, seconds=3600, requiredSlots=2)
    observe()

    for owner in (account, account.pools.get()):
        history = so_far(owner)
        assert history.nodes_in("busy") == [3]
        assert history.nodes_in("broken") == [1]
        assert history.nodes("target") == [4]
        assert history.tasks("running") == [3]
        assert history.tasks("slots") == [6]
        assert history.tasks("queued") == [7]


def test_a_minute_is_sampled_once(azure, account, sync):
    azure.add_pool("p1")
    sync()
    take_sample(account)
    take_sample(account)

    assert sorted(PoolSample.objects.values_list("grain", "idle_dedicated")) == [(grain, 3) for grain in Grain]


def test_an_account_that_was_never_read_has_no_sample(account):
    take_sample(account)

    assert not account.samples.exists()


def test_a_failing_mirror_leaves_a_gap(azure, account, observe, clock):
    azure.add_pool("p1", ago=600)
    observe()
    fault = azure.faults.error("AuthenticationFailed", times=None)
    assert sync_account(account, threads=1)
    take_sample(account)
    clock.shift(60)
    fault.cancel()
    observe()

    assert so_far(account.pools.get()).nodes_in("idle") == so_far(account).nodes_in("idle") == [3, None, 3]


def test_a_stale_mirror_leaves_a_gap(azure, account, observe, clock):
    azure.add_pool("p1", ago=600)
    observe()
    for _ in range(3):
        take_sample(account)
        clock.shift(60)
    observe()

    assert so_far(account.pools.get()).nodes_in("idle") == [3, 3, None, None, 3]


@pytest.mark.parametrize(("away", "idle"), [(2, [3, 3, 3, 3]), (3, [3, None, None, None, 3])])
def test_only_a_short_absence_of_the_sampler_is_bridged(azure, account, observe, clock, away, idle):
    azure.add_pool("p1", ago=600)
    observe()
    clock.shift(timedelta(minutes=away))
    observe()

    assert so_far(account.pools.get()).nodes_in("idle") == idle


def test_what_cannot_be_read_spoils_only_its_own_part(azure, account, sync, clock):
    for name in ("fine", "no-nodes", "no-tasks"):
        azure.add_pool(name, ago=600)
    azure.add_job("j1", "no-tasks", ago=600)
    azure.faults.error("AuthenticationFailed", path="no-nodes/nodes|j1/tasks", times=None)
    sync_account(account, threads=1)
    take_sample(account)
    clock.shift(60)

    seen = {pool.name: (so_far(pool).nodes_in("idle"), so_far(pool).tasks("queued")) for pool in account.pools.all()}
    assert seen == {"fine": ([3], [0]), "no-nodes": ([None], [None]), "no-tasks": ([3], [None])}
    assert so_far(account).total["partial_minutes"] == 1
    assert not JobSample.objects.exists()


def test_throughput_counts_each_task_once_and_none_from_before(azure, account, observe):
    azure.add_pool("p1", dedicated=5, ago=9000)
    azure.add_job("old", ago=9000)
    azure.add_tasks("old", 50, state="completed", ago=600)
    observe()
    azure.add_tasks("old", 2, seconds=10, exit_code=1)
    azure.add_job("brief")
    azure.add_tasks("brief", 3, state="completed")
    observe(3)

    history = so_far(account.pools.get())
    assert history.tasks("succeeded") == [0, 3, 0, 0]
    assert history.tasks("failed") == [0, 0, 2, 0]


def test_busy_nodes_are_shared_between_jobs_by_their_slots(azure, account, observe):
    azure.add_pool("p1", dedicated=1, spot=1, slots=4)
    azure.add_job("wide")
    azure.add_tasks("wide", 2, seconds=3600, requiredSlots=3)
    azure.add_job("narrow")
    azure.add_tasks("narrow", 2, seconds=3600)
    observe()

    shares = JobSample.objects.filter(grain=Grain.DAY).values_list("job__name", "slots", "busy_dedicated", "busy_spot")
    assert sorted(shares) == [("narrow", 2, 0.25, 0.25), ("wide", 6, 0.75, 0.75)]


def test_sampling_500_pools_takes_a_handful_of_queries(account, sync, django_assert_max_num_queries):
    sync()
    now = timezone.now()
    pools = Pool.objects.bulk_create(
        Pool(account=account, name=f"p{n}", key=f"p{n}", changed_at=now, node_counts={"spot": {"idle": 2}})
        for n in range(500)
    )
    Poll.objects.bulk_create(Poll(account=account, kind=Poll.Kind.NODES, pool=pool, synced_at=now) for pool in pools)

    # Three are PostgreSQL's locks.
    with django_assert_max_num_queries(20 if connection.vendor == "postgresql" else 17):
        take_sample(account)

    assert account.samples.get(grain=Grain.MONTH).idle_spot == 1000


def test_the_pool_page_charts_recent_counts(azure, observe, pages_as):
    azure.add_pool("p1")
    observe(2)

    page = pages_as("viewer").get("/accounts/prod/pools/p1/").text

    assert "Nodes by state, against the target" in page
    assert "Queued tasks. The arrow keys" in page
