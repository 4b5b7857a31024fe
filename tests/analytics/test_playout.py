"""Forecasts for jobs of several stages, without the database."""

from random import Random

import pytest

from benchmarks.estimates import ask, learned_from, numbered, play, repeats_of, score, trials
from dashboard.analytics.forecast import AtLeast, Bounds, Capacity, Unknown
from dashboard.analytics.graph import Graph, SeenTask
from dashboard.analytics.playout import forecast_stages
from dashboard.analytics.run_times import RunTimes
from dashboard.mirror.task_kinds import kind_of
from dashboard.simulator.engines import Step, read_graph
from tests.shared import workload_data


def stage(kind, number, seconds, after=()):
    return [Step(f"{kind}-{n}", kind, seconds, tuple(step.id for step in after)) for n in range(number)]


def said_at(steps, slots, now):
    """What is said at that time, and the time that is truly left."""
    starts = play(steps, slots)
    return ask(steps, starts, slots, now), max(starts[step.id] + step.seconds for step in steps) - now


def holds(said, left):
    return isinstance(said, Bounds) and said.least <= left <= said.most and said.most - said.least < 1.2 * left


def test_ranges_hold_on_real_workflows():
    runs = ("1000genome-8ch-100k-001", "blast-medium-001", "montage-2mass-015d-001")
    graphs = [read_graph(workload_data(f"graphs/{run}.csv")) for run in runs]
    found = score([trial for steps in graphs for slots in (6, 40) for trial in trials(steps, slots, 7, Random(1))])
    assert found.held >= 0.85
    assert found.offered >= 0.4
    assert found.median_width < 1
    assert found.not_before_held >= 0.95


@pytest.mark.parametrize("ids", [list, numbered])
def test_an_unseen_stage_gets_no_range_until_it_is_seen(ids):
    first = stage("trim", 60, 60)
    steps = ids([*first, *stage("align", 60, 900, first)])
    said, _ = said_at(steps, 6, 330)
    assert said.why is Unknown.UNSEEN_STAGES
    assert 150 < said.least < 270
    assert holds(*said_at(steps, 6, 3000))


@pytest.mark.parametrize("ids", [list, numbered])
def test_an_unseen_merge_is_allowed_for_until_it_is_most_of_what_is_left(ids):
    first = stage("map", 120, 100)
    steps = ids([*first, *stage("merge", 1, 180, first)])
    assert holds(*said_at(steps, 6, 950))
    assert said_at(steps, 6, 1990)[0].why is Unknown.UNSEEN_STAGES


def test_a_chain_takes_its_length_however_many_slots_there_are():
    steps = [Step(f"round-{n}", "", 100, (f"round-{n - 1}",) * bool(n)) for n in range(40)]
    assert holds(*said_at(steps, 50, 1050))


def test_ids_that_name_samples_are_not_taken_for_stages():
    chance = Random(1)
    names = ["".join(chance.choices("ghijklmnop", k=8)) for _ in range(100)]
    for prefix in ("", "align-"):
        assert holds(*said_at([Step(prefix + name, "", chance.uniform(50, 150)) for name in names], 5, 700))


def test_the_first_tasks_to_end_do_not_stand_for_those_still_running():
    chance, times = Random(1), RunTimes([10] * 5, ages=[500] * 15)
    assert 0.6 < sum(times.draw(chance, slow=True) > 10 for _ in range(200)) / 200 < 0.9


def seen(queued, **columns):
    """Ten tasks of 100 seconds have just run at once."""
    done = [SeenTask(str(n), "a", 0, 0, 100, True, **columns) for n in range(10)]
    return [*done, *(SeenTask(str(10 + n), "a", 0, **columns) for n in range(queued))]


@pytest.mark.parametrize(
    ("slots", "capacity", "least", "most"),
    [
        (1, Capacity(10, 10, 10), 1000, 1000),
        (1, Capacity(10, 10, 25), 400, 1000),
        (1, Capacity(5, 10, 10), 1000, 2000),
        (1, Capacity(40, 40, 40, max_tasks=10), 1000, 1000),
        (3, Capacity(40, 40, 40, slots_per_node=4), 1000, 1000),
    ],
)
def test_the_slots_set_the_pace(slots, capacity, least, most):
    said = forecast_stages(Graph(seen(100, slots=slots)), capacity, 100)
    assert 0.6 * least < said.least < least
    assert most < said.most < 1.5 * most


def test_ranges_of_ids_are_followed_and_a_missing_parent_or_a_cycle_forbids_a_range():
    def said(*parents):
        last = [SeenTask(f"z{n}", "z", 0, depends_on=each) for n, each in enumerate(parents)]
        return forecast_stages(Graph([*seen(100), *last]), Capacity(10, 10, 10), 100)

    assert said({"taskIdRanges": [{"start": 0, "end": 109}]}).most > said().most + 100
    assert said({"taskIdRanges": [{"start": 0, "end": 2**31 - 1}]}) == AtLeast(pytest.approx(700, 0.2), "arriving")
    assert said({"taskIds": ["Z1"]}, {"taskIds": ["z0"]}) is Unknown.HELD_UP


@pytest.mark.parametrize(
    ("one", "alike", "other"),
    [
        (["Align_7"], ["align_1234"], ["sort_7"]),
        (["step1-007"], ["step1-8"], ["step2-007"]),
        (["step-1"], ["step-2"], ["merge-1"]),
        (["load-3fa9c1d"], ["load-0b77e21"], ["poll-3fa9c1d"]),
        (["0a1b2c3d_" + "e" * 32 + "-1"], ["abcdefab_" + "0f" * 16 + "-2"], ["setup"]),
        (["t1", "ALIGN (liver)"], ["t2", "ALIGN (left lung)"], ["t1", "SORT (liver)"]),
        (["align-1", "17"], ["align-2", "18"], ["sort-1", "17"]),
    ],
)
def test_kinds_of_task(one, alike, other):
    assert kind_of(*one) == kind_of(*alike) != kind_of(*other)


def test_three_earlier_runs_give_a_range_from_the_start_that_holds():
    asked = []
    for path in (workload_data(f"graphs/{run}-005.csv") for run in ("blast-medium", "bwa-small")):
        usual = learned_from([read_graph(each) for each in repeats_of(path, 3)])
        asked += [trial for slots in (4, 16) for trial in trials(read_graph(path), slots, 9, usual=usual)]
    found = score(asked)
    assert found.offered >= 0.9
    assert found.held >= 0.85
    assert found.median_width < 0.4
