import math
import random
from datetime import UTC, datetime, timedelta

import pytest
from django.utils import timezone
from django.utils.html import strip_tags

from benchmarks import estimates, like_tasks
from dashboard.upkeep.models import Heartbeat
from dashboard.web.components.clock import between, from_now


@pytest.fixture
def job(azure):
    """100 tasks of a minute on two nodes: 3,000 seconds in all."""
    azure.add_pool("p1", dedicated=2)
    job = azure.add_job("j1", pool="p1")
    azure.add_tasks("j1", 100, seconds=60)
    return job


def test_the_range_holds_the_finish_of_varied_jobs_without_being_wide():
    trials = [trial for name, shape in like_tasks.HELD_OUT.items() for trial in like_tasks.trials(name, shape, 6, 5)]
    score = estimates.score(trials)
    assert score.held >= 0.8
    assert score.offered >= 0.8
    assert score.median_width <= 0.8


def test_a_steady_job_gets_a_close_range_on_its_page_and_none_once_done(job, catch_up, estimate, pages_as):
    catch_up(1230)
    least, most = estimate()
    assert 1400 < least < 1770 < most < 2200
    assert "Should finish today between 09:4" in strip_tags(pages_as("viewer").get("/accounts/prod/jobs/j1/").text)
    catch_up(1800)
    assert estimate() is None


def test_the_services_clock_may_differ_from_ours(azure, job, catch_up, estimate):
    azure.clock.advance(1230)
    catch_up()
    least, most = estimate()
    assert 1400 < least < 1770 < most < 2200


def test_there_is_none_while_tasks_arrive_or_too_few_have_finished(azure, job, catch_up, estimate):
    catch_up(10)
    assert estimate() == "arriving"
    catch_up(115)
    assert estimate() == "too-early"
    for _ in range(2):
        catch_up(600)
        azure.add_tasks("j1", 5)
    catch_up(500)
    assert estimate() == "arriving"
    catch_up(900)
    assert len(estimate()) == 2


@pytest.mark.parametrize(
    ("stop", "reason"),
    [
        (lambda job: [node.make_unusable() for node in job.pool.nodes.all()], "held-up"),
        (lambda job: [task.hang() for task in job.tasks.all() if task.state == "running"], "stalled"),
        (lambda job: job.disable(), "paused"),
    ],
)
def test_there_is_none_when_nothing_moves(job, catch_up, estimate, stop, reason):
    catch_up(630)
    stop(job)
    catch_up(600)
    assert estimate() == reason


def test_there_is_none_from_stale_data(job, catch_up, estimate, clock):
    catch_up(630)
    assert len(estimate()) == 2
    clock.shift(40)
    assert estimate() == "stale"
    clock.shift(200)
    Heartbeat.objects.update(seen_at=timezone.now())
    assert estimate() == "stale"


def test_a_job_manager_does_not_count_as_a_straggler(azure, catch_up, estimate):
    azure.add_pool("p1", dedicated=3)
    azure.add_job("j1", pool="p1", jobManagerTask={"id": "Boss", "commandLine": "sleep 99999"})
    if "boss" not in azure.jobs["j1"].tasks:
        azure.add_tasks("j1", 1, ids=["Boss"], seconds=math.inf)
    azure.add_tasks("j1", 40, seconds=60)
    catch_up(1110)
    least, most = estimate()
    assert least < 90 < most < 200


def test_a_client_that_deletes_tasks_before_their_ends_are_seen_still_gets_a_range(job, catch_up, estimate, clock):
    catch_up()
    for _ in range(4):
        clock.shift(300)
        for task in job.account.jobs["j1"].tasks.all():
            if task.state == "completed":
                task.remove()
        catch_up()
    least, most = estimate()
    assert 1100 < least < 1800 < most < 2900


def test_cancelling_queued_tasks_is_not_taken_for_speed(job, catch_up, estimate):
    catch_up(1200)
    for _ in range(2):
        for task in job.tasks.all()[-10:]:
            task.remove()
        catch_up(30)
    least, most = estimate()
    assert 850 < least < 1140 < most


def test_ranges_hold_for_jobs_that_the_simulator_runs(azure, catch_up, estimate, clock):
    chance, said = random.Random(8), {}
    for number in range(10):
        usual, nodes = chance.uniform(40, 200), chance.randint(1, 5)
        azure.add_pool(f"p{number}", dedicated=nodes, slots=2)
        azure.add_job(f"j{number}", pool=f"p{number}")
        lengths = lambda task, usual=usual: usual * chance.gammavariate(4, 1 / 4)  # noqa: E731
        azure.add_tasks(f"j{number}", int(2 * nodes * chance.uniform(2000, 4000) / usual), seconds=lengths)
    catch_up(1200)
    asked_at, said = timezone.now().timestamp(), {job.id: estimate(job.id) for job in azure.jobs.all()}
    clock.shift(9000)
    left = {job.id: max(task.ended for task in job.tasks.all()) - asked_at for job in azure.jobs.all()}
    assert sum(least <= left[name] <= most for name, (least, most) in said.items()) >= 8


@pytest.mark.parametrize(
    ("least", "most", "by_the_clock", "by_length"),
    [
        (0.5, 3.2, "by 10:04 today", "within 4 min"),
        (42, 71, "today between 10:40 and 11:15", "in 40 min to 1 h 15 min"),
        (600, 1000, "between 20:00 today and 02:45 tomorrow", "in 10 h to 16 h 45 min"),
        (3000, 4500, "between 12:00 on Wed 3 Mar and 14:00 on Thu 4 Mar", "in 2 d 2 h to 3 d 3 h"),
    ],
)
def test_a_range_is_said_in_the_readers_zone_rounded_outwards(clock, least, most, by_the_clock, by_length):
    ends = [datetime(2027, 3, 1, 9, tzinfo=UTC) + timedelta(minutes=minutes) for minutes in (least, most)]
    with timezone.override("Europe/Paris"):
        assert strip_tags(between(*ends)) == by_the_clock
        assert from_now(*ends) == by_length
