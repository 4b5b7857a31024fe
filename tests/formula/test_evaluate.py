"""The dates that a formula may name, and formulas of the kinds that Microsoft documents and the engines write."""

from datetime import UTC, datetime

import pytest

from dashboard.formula.evaluate import Interpreter
from dashboard.formula.parse import FormulaError, parse
from dashboard.formula.results import variables

MONDAY_NOON = datetime(2027, 1, 4, 12, tzinfo=UTC).timestamp()
METRICS = {"PendingTasks": 9, "ActiveTasks": 7, "RunningTasks": 2, "PreemptedNodeCount": 1, "TaskSlotsPerNode": 4}


def run(formula):
    interpreter = Interpreter(METRICS, (2, 0), MONDAY_NOON, age=7200, sample_percent=100)
    return interpreter.run(parse(formula))[:2], variables(interpreter.results())


@pytest.mark.parametrize(
    ("written", "meant"),
    [
        ("Mon, 04 Jan 2027 09:30:15 GMT", "2027-01-04T09:30:15Z"),
        ("4 Jan 2027 09:30 +0100", "2027-01-04T08:30:00Z"),
        ("Mon, 04 Jan 2027 09:30:15 EST", "2027-01-04T14:30:15Z"),
        ("2026", "2026-01-01T00:00:00Z"),
        ("2026-07", "2026-07-01T00:00:00Z"),
        ("2026-07-16", "2026-07-16T00:00:00Z"),
        ("2026-07-16T19:20+01:00", "2026-07-16T18:20:00Z"),
        ("2026-07-16T19:20:30-05:00", "2026-07-17T00:20:30Z"),
        ("2026-07-16T19:20:30.45Z", "2026-07-16T19:20:30.45Z"),
        ("2026-07-16T19:20:30.123456789Z", "2026-07-16T19:20:30.123456Z"),
        ("", "2027-01-04T12:00:00Z"),
    ],
)
def test_time_takes_w3c_dtf_and_rfc_1123(written, meant):
    assert run(f'$at = time("{written}");')[1]["$at"] == meant


@pytest.mark.parametrize("written", ['"soon"', '"2026-13"', '"Mon, 32 Jan 2027 09:30:15 GMT"', '"04/01/2027"', "0"])
def test_anything_else_is_a_mistake_with_its_place(written):
    with pytest.raises(FormulaError, match="Line 1, Col 7"):
        run(f"$at = time({written});")


@pytest.mark.parametrize(
    ("formula", "targets"),
    [
        # A first size for a while after a date, as TES and Nextflow set one.
        (
            'age = time() - time("Mon, 04 Jan 2027 11:59:00 GMT");\r\n'
            "$TargetDedicated = (age > TimeInterval_Minute * 2 ? min($PendingTasks.GetSample(age, 10)) : 1);",
            (1, 0),
        ),
        (
            'age = time() - time("Mon, 04 Jan 2027 11:00:00 GMT"); recent = TimeInterval_Second * 90;'
            "$TargetLowPriorityNodes = (age > recent ? min($PendingTasks.GetSample(recent, 10)) : 1);",
            (2, 9),
        ),
        (
            'age = time() - time("2027-01-04T11:00:00.880011Z"); step = TimeInterval_Minute * 5; // $ActiveTasks\n'
            "$n = $PendingTasks.GetSamplePercent(step) < 70 ? 0 : max($PendingTasks.GetSample(1), 3);"
            "$TargetDedicatedNodes = age < step ? 1 : $n > 0? $n:max(0, $TargetDedicatedNodes/2);"
            "$NodeDeallocationOption = taskcompletion;",
            (9, 0),
        ),
        ("$t = time() + (-6 * TimeInterval_Hour); $TargetDedicatedNodes = $t.hour < 8 && $t.weekday == 1", (1, 0)),
        (
            "$TargetDedicatedNodes = min(5, $PreemptedNodeCount.GetSample(180 * TimeInterval_Second));"
            "$TargetLowPriorityNodes = 5 - $TargetDedicatedNodes;",
            (1, 4),
        ),
        ("$TargetDedicatedNodes = ceil(max($ActiveTasks.GetSample(1)) / $TaskSlotsPerNode);", (2, 0)),
        ("$TargetDedicatedNodes = val(lg(vec(8)), 0) + len(vec(1, $RunningTasks.GetSample(2)));", (6, 0)),
    ],
)
def test_everyday_formulas_give_their_targets(formula, targets):
    assert run(formula)[0] == targets
