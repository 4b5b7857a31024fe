"""The autoscale editor, and holding a pool at a size."""

from datetime import timedelta
from html import escape

import pytest
from django.utils import timezone

from dashboard.access.models import Grant
from dashboard.actions.holds import end_holds
from dashboard.actions.models import Hold, Operation
from dashboard.formula.starters import starters
from tests.actions.examples import FORMULA

EVALUATE = "/accounts/prod/pools/p1/evaluateautoscale/"


@pytest.fixture
def pool(azure, sync):
    made = azure.add_pool("p1", dedicated=2, autoScaleFormula=FORMULA, autoScaleEvaluationInterval="PT30M", ago=600)
    sync()
    return made


@pytest.fixture
def held(pool, ask, carry_out):
    ask("pools/p1/hold", {"targetDedicatedNodes": 5, "hours": 4})
    assert carry_out().state == "succeeded"
    return pool


@pytest.fixture
def time_is_up(account, sync, carry_out):
    def run():
        Hold.objects.update(until=timezone.now())
        sync()
        end_holds(account)
        end_holds(account)
        return carry_out()

    return run


def test_a_hold_puts_the_formula_and_its_interval_back_on_time(held, account, pages_as, time_is_up, sync):
    assert abs(Hold.objects.get().until - timezone.now() - timedelta(hours=4)) < timedelta(minutes=1)
    end_holds(account)
    assert Operation.objects.count() == 1
    assert "Held at 5 nodes" in pages_as("viewer").get("/accounts/prod/pools/p1/").text
    Grant.objects.all().delete()

    assert time_is_up().state == "succeeded"
    assert Operation.objects.count() == 2
    assert held.props["autoScaleFormula"] == FORMULA
    assert held.props["autoScaleEvaluationInterval"] == "PT30M"
    sync()
    end_holds(account)
    assert not Hold.objects.exists()


def test_a_pool_resized_since_is_left_alone_and_its_formula_is_offered(
    held, azure, ask, pages_as, time_is_up, carry_out
):
    held.resize(8, 0)
    azure.clock.advance(30)
    assert "was not put back" in time_is_up().message
    assert not held.wire()["enableAutoScale"]
    assert "Put the formula back now" in pages_as("operator").get("/accounts/prod/pools/p1/").text
    ask("pools/p1/endhold")
    assert carry_out().state == "succeeded"
    assert held.props["autoScaleFormula"] == FORMULA


def test_a_formula_set_since_is_not_overwritten(held, time_is_up):
    held.autoscale.enable("$TargetDedicatedNodes = 5;")
    assert time_is_up().action == "pool.hold"
    assert held.props["autoScaleFormula"] == "$TargetDedicatedNodes = 5;"
    assert Hold.objects.count() == 0


def test_holding_again_changes_the_hold_and_keeps_the_formula(held, ask, carry_out, time_is_up):
    ask("pools/p1/hold", {"targetDedicatedNodes": 7, "hours": 9})
    assert carry_out().state == "succeeded"
    assert held.current_dedicated == 7
    assert Hold.objects.get().until > timezone.now() + timedelta(hours=8)
    assert time_is_up().state == "succeeded"
    assert held.props["autoScaleFormula"] == FORMULA


def test_a_hold_whose_resize_is_refused_gives_the_formula_back_at_once(pool, azure, account, ask, carry_out):
    azure.faults.error("InvalidPropertyValue", status=400, path="resize")
    ask("pools/p1/hold", {"targetDedicatedNodes": 5, "hours": 4})
    assert "The formula is put back now" in carry_out().message
    end_holds(account)
    assert carry_out().state == "succeeded"
    assert pool.props["autoScaleFormula"] == FORMULA


def test_an_outage_at_the_end_of_a_hold_only_delays_the_formula(held, account, work, time_is_up):
    Hold.objects.update(until=timezone.now())
    end_holds(account)
    Operation.objects.filter(automatic=True).update(expires_at=timezone.now())
    assert work(Operation.objects.get(automatic=True)).state == "expired"
    assert time_is_up().state == "succeeded"
    assert held.props["autoScaleFormula"] == FORMULA


def test_every_starter_evaluates_even_with_few_samples(pool, azure, account, ask):
    for pool.autoscale.sample_percent in (100, 10):
        for formula in starters(account.pools.get().task_slots_per_node).values():
            answer = ask("pools/p1/evaluateautoscale", {"autoScaleFormula": formula}, expect=200)
            assert answer["error"] is None
            assert "$TargetDedicatedNodes" in answer["results"]
    assert pool.props["autoScaleFormula"] == FORMULA


@pytest.mark.parametrize("line", ["$TargetDedicatedNodes = $nope;", "$TargetDedicatedNodes = ;"])
def test_a_mistake_is_shown_at_its_line_and_column(line, pool, pages_as):
    page = pages_as("operator").post(EVALUATE, {"autoScaleFormula": f"a = 1;\r\n{line}"}).text
    assert "Line 2, column 25" in page
    assert f"$TargetDedicatedNodes = <mark>{line[24]}</mark>" in page


def test_a_viewer_cannot_evaluate(pool, pages_as, api_as):
    assert pages_as("viewer").post(EVALUATE, {"autoScaleFormula": FORMULA}).status_code == 403
    assert api_as("viewer").post(f"/api/v1{EVALUATE}", {"autoScaleFormula": FORMULA}).status_code == 403


def test_a_formula_that_fails_once_applied_is_not_a_success(pool, ask, carry_out):
    ask("pools/p1/enableautoscale", {"autoScaleFormula": "$TargetDedicatedNodes = $nope;"})
    assert carry_out().error_code == "AutoScalingFormulaEvaluationError"


def test_the_editor_offers_earlier_formulas(pool, ask, carry_out, pages_as):
    ask("pools/p1/disableautoscale")
    carry_out()
    assert (
        f'data-formula="{escape(FORMULA)}"' in pages_as("operator").get("/accounts/prod/pools/p1/enableautoscale/").text
    )
