"""The comparison behind `tasks-stuck`, without a database."""

import pytest

from dashboard.triage.stuck.likeness import Run, compare, shapes
from tests.shared import workload_data
from tests.triage import real_runs
from tests.triage.conftest import HOUR, MINUTE

WORDS = "liver lung heart brain skin bone blood colon".split()  # noqa: SIM905


def runs(names, seconds, start=0, **traits):
    names = [names.format(number) for number in range(10)] if isinstance(names, str) else names
    return [Run(f"{name} {start} {n}", name, start, start, seconds, **traits) for n, name in enumerate(names)]


def said(running, finished):
    for (first, *_), usual in compare(running, finished):
        if first.seconds >= usual.notice_after:
            return "alert" if usual.alert_after and first.seconds >= usual.alert_after else "notice"
    return None


def long(*names, **traits):
    return runs(names, 3 * HOUR, **traits)


QUICK = runs("split-{}", 2 * MINUTE)
POLLS = runs(["1"] * 20, MINUTE, command=0)


@pytest.mark.parametrize(
    ("running", "finished", "expected"),
    [
        pytest.param(long("split-77"), QUICK, "alert", id="among its like"),
        pytest.param(runs(["split-77"], 25 * MINUTE), QUICK, None, id="not for long yet"),
        pytest.param(long("merge"), QUICK, None, id="a second step"),
        pytest.param(long("merge-1", "merge-2"), QUICK, None, id="a second step of several"),
        pytest.param(long("stage2-1"), runs("stage1-{}", MINUTE), None, id="a numbered step"),
        pytest.param(long("sample77-sort"), runs("sample{}-sort", MINUTE), "alert", id="a numbered input"),
        pytest.param(long("align-gut"), runs([f"align-{w}" for w in WORDS], MINUTE), "alert", id="a named input"),
        pytest.param(long("report"), runs(WORDS, MINUTE), "notice", id="steps that are each unlike the rest"),
        pytest.param(long("split-77", stage=1), QUICK, None, id="a later stage"),
        pytest.param(long("split-77", slots=8), QUICK, None, id="a larger size"),
        pytest.param(long("split-77"), [*QUICK, *runs(["split-0"], 3 * HOUR)], None, id="as long as once before"),
        pytest.param(long("split-77"), QUICK[:2], "notice", id="little to compare with"),
        pytest.param(long("2", command=1), POLLS, None, id="another command"),
        pytest.param(long("2", command=0), [*POLLS, *long("3", command=1)], "alert", id="the same command"),
        pytest.param(long("2"), runs("{}", MINUTE), "notice", id="nothing tells the steps apart"),
        pytest.param(long("2", start=HOUR), runs("{}", MINUTE), None, id="nothing does, and it came later"),
        pytest.param(runs("split-1{}", 35 * MINUTE), QUICK, None, id="most of a wave is slower"),
        pytest.param(runs("split-1{}", 35 * MINUTE, start=HOUR), QUICK, "alert", id="all that came later hang"),
    ],
)
def test_like_is_compared_with_like(running, finished, expected):
    assert said(running, finished) == expected


def test_a_command_keeps_the_words_that_name_the_work_and_loses_those_that_name_an_input():
    done = {word: f"run.py align {word}.fq --step 1".split() for word in WORDS}
    others = ("run.py align gut.fq --step 1", "run.py merge gut.fq --step 1", "run.py align gut.fq --step 2")

    found = shapes(done | {line: line.split() for line in others}, done)

    assert [found[line] == found["liver"] for line in others] == [True, False, False]


@pytest.mark.parametrize("pipeline", ["eager", "methylseq"])
def test_a_real_pipeline_pages_for_no_slow_task_and_a_hang_in_it_is_found(pipeline):
    jobs = real_runs.job_for_each_step(real_runs.timings(workload_data(f"pipelines/{pipeline}.csv")))

    assert "alert" not in {verdict for job in jobs for verdict in real_runs.false_alarms(job).values()}
    assert all(real_runs.hang(job, len(job) // 2, within=7 * 24 * HOUR)[0] for job in jobs if len(job) > 20)
