"""Finding the line that states a failure's cause, and telling one cause from another."""

from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from benchmarks.causes import Grouped, score, score_file
from dashboard.mirror.models import Task
from dashboard.triage.causes.excerpt import GAP, MAX_KEPT, excerpt
from dashboard.triage.causes.signature import MAX_LINE_LENGTH, masked, signature_of

CORPUS = Path(__file__).parent / "corpus"


def signature(output, exit_code=1, name="t1", path="stderr.txt"):
    return signature_of(Task(name=name, failure_code="FailureExitCode", exit_code=exit_code), excerpt(output), path)


@pytest.mark.parametrize("path", sorted(CORPUS.glob("*.toml")), ids=lambda path: path.stem)
def test_under_one_output_in_twenty_is_wrongly_merged_or_split(path):
    found = score_file(path)
    assert len(found.merged) < 0.05 * len(found.outputs), found.merged
    assert len(found.split) < 0.05 * len(found.outputs), found.split


def test_the_score_counts_all_of_a_mixed_group_and_the_strays_of_a_cause():
    found = score([Grouped(cause, ("", int(group)), "") for cause, group in ("a1", "a1", "a2", "b2", "c3")])
    assert str(found) == "5 outputs, 3 causes; wrong merges 2 (40.0%), wrong splits 1 (20.0%)"


@pytest.mark.parametrize(
    ("output", "line"),
    [
        ("Traceback:\n  File \"x.py\", line 3\n    fail('no such')\nKeyError: 'price'\n", "KeyError: 'price'"),
        ("a.BException: no\n\tat a.B.c(B.java:1)\nCaused by: a.CException: yes\n", "Caused by: a.CException: yes"),
        ("Alpha: out of memory\nProcess exited with code 1 (error)", "Alpha: out of memory"),
        ("Every seat is taken\nCleaning up\nJob failed, see above", "Every seat is taken"),
        ("ERROR: connection reset, retrying\nERROR: disk on fire", "ERROR: disk on fire"),
        ("ls: cannot access 'a': No such file\nLoading\nSorting\nERROR: disk on fire", "ERROR: disk on fire"),
        ("[x264] width not divisible by 2\nConversion failed!", "[x264] width not divisible by 2"),
        ("Error in f(x) :\n  rows are uneven\nExecution halted", "Error in f(x) : rows are uneven"),
        ("a.BError: Refused.\nStatus: 409\nErrorCode: LeaseLost\n", "a.BError: Refused. (409 LeaseLost)"),
        ('{"level": "error", "msg": "no luck", "error": "seats taken", "id": 7}', "ERROR no luck: seats taken"),
        ("\n \n", ""),
    ],
)
def test_the_line_that_states_the_cause_is_quoted(output, line):
    assert signature(output).line == line


def test_a_cause_far_from_the_end_is_kept_with_the_end():
    frames = "\tat a.B.c(B.java:1)\n" * 500
    output = f"a.BException: no\n{frames}Caused by: java.io.IOException: Stale file handle\n{frames}Bye\n"

    kept = excerpt(output)

    assert len(kept) <= MAX_KEPT
    assert kept.index("Stale file handle") < kept.index(GAP) < kept.index("Bye")
    assert signature(output).line == "Caused by: java.io.IOException: Stale file handle"


def test_a_record_too_long_to_keep_leaves_its_error():
    output = f'{{"rows": "{"x" * 9000}", "level": "error", "msg": "disk on fire"}}\n'
    assert signature(output).line == "ERROR disk on fire"


def test_a_line_that_states_no_error_is_a_guess_and_no_cause_of_a_kill():
    assert signature("Sorting\n").is_guess
    assert signature("Job failed, see above\n").is_guess
    assert signature("Every seat is taken\n", path="stdout.txt").is_guess
    assert not signature("Every seat is taken\n").is_guess
    assert signature("Sorting\n", 137) == signature("Aligning\n", 137)
    assert signature("ERROR: no cache found\n" + "Sorting\n" * 20, 137).line == ""
    assert signature("Sorting\n", 137) != signature("Out of memory\n", 137)


def test_the_name_of_a_sample_is_learnt_from_the_task_and_its_output():
    patterns = {
        signature("ERROR: liver lacks a mate", name="pair-liver").pattern,
        signature("Processing sample lung\nERROR: lung lacks a mate").pattern,
        signature("ERROR: S12 lacks a mate").pattern,
    }
    assert len(patterns) == 1


def test_ids_paths_times_and_numbers_get_placeholders():
    line = "2027-01-02T08:00:01Z Alpha: GET https://a.example/x?y=1 to /in/a.csv took 12.5 s, 9f1c2d3e-0000"
    assert masked(line, "alpha") == "<time> <id>: GET <url> to <path> took <n> s, <id>"


@settings(max_examples=40)
@given(
    st.lists(st.sampled_from(["a", " ", "1", "/", ": ", "\n", "\\", '{"', "error", "'", "(", "Caused by:"])).map(
        "".join
    ),
    st.integers(0, 10**12),
    st.uuids(),
    st.text("ab1_/", min_size=1).map("/{}".format),
)
def test_lines_that_differ_only_in_ids_paths_and_numbers_are_alike(earlier, number, guid, path):
    output = f"{earlier}\n.\nLoading\nOSError: Failed to read {path} at byte {number} (request {guid})"
    assert signature(output).pattern == signature("OSError: Failed to read /a at byte 1 (request 2)").pattern
    assert len(signature(earlier).line) <= MAX_LINE_LENGTH


def test_a_system_error_on_the_next_line_belongs_to_the_error_above_it():
    reset, denied = (
        signature_of(Task(exit_code=1), f"Failed to open /mnt/a.mov\n{reason}\n")
        for reason in ("Connection reset by peer", "Permission denied")
    )
    assert reset.line == "Failed to open /mnt/a.mov Connection reset by peer"
    assert reset.pattern != denied.pattern
