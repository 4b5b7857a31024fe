"""A late night in Chromium, from the alert to the pool's return. The server shares this process's fast clock."""

import re
import time

import pytest
from django.test import Client
from playwright.sync_api import expect

from dashboard.actions.holds import end_holds
from dashboard.actions.models import Hold
from dashboard.history.models import Price
from tests.browser import PHONE, chromium
from tests.workloads.conftest import DAY, HOUR, MINUTE, sent
from tests.workloads.nights import submit_run


@pytest.mark.embedded_only
def test_a_late_run_pages_is_saved_by_its_button_and_gives_its_nodes_back(
    live_server, azure, account, pool, look, runs, carry_out, person, clock
):
    azure.timings.resize, azure.timings.boot = 90, 120
    pool.autoscale.enable("$TargetDedicatedNodes = 4;", "PT10M")
    Price.objects.create(vm_size="standard_d2s_v3", dedicated=1.2, currency="USD")
    clock.shift(23 * HOUR)
    for night in range(4):
        submit_run(azure, night)
        clock.shift(DAY)
    deadline = time.time() + 2 * HOUR
    tonight = submit_run(azure, 9, slower=4)
    look(MINUTE)
    signed_in = Client()
    signed_in.force_login(person("operator"))

    with chromium() as browser:
        context = browser.new_context(base_url=live_server.url, viewport=PHONE)
        context.add_cookies(
            [{"name": "sessionid", "value": signed_in.cookies["sessionid"].value, "url": live_server.url}]
        )
        page = context.new_page()

        # A workload takes two steps from any of its jobs.
        page.goto(f"/accounts/prod/jobs/{tonight[0].id}/")
        page.get_by_role("link", name="Make a workload").click()
        expect(page.get_by_label("Jobs", exact=True)).to_have_value("nightly-*")
        expect(page.get_by_label("At", exact=True)).to_have_value("02:00")
        expect(page.get_by_label("Must finish")).to_have_value("by 04:30")
        page.get_by_label("Must finish").fill("04:00")
        page.get_by_role("button", name="Save the workload").click()
        expect(page.get_by_role("heading", name="nightly", exact=True)).to_be_visible()

        while not sent():
            assert deadline - time.time() > HOUR
            look(8 * MINUTE)
        [alert] = sent()
        assert re.match(
            r"nightly will miss 04:00 UTC\. Its tasks are .*x slower than in its last 4 runs", alert["text"]
        )
        while "more nodes" not in (summary := look(3 * MINUTE)["run-late"].summary):
            assert deadline - time.time() > HOUR
        assert re.search(r"more nodes would finish it by 0\d:\d\d UTC, for about \d+ USD", summary)
        page.goto(alert["link"])
        page.get_by_role("link", name="Add them until it ends").click()
        expect(page.locator("#dialog")).to_contain_text("until the run of nightly ends")
        with page.expect_response(lambda response: response.request.method == "POST"):
            page.locator("#dialog button.primary").click()
        page.goto("about:blank")

        while runs("state")[0] == "running":
            carry_out(rounds=3)
            look(6 * MINUTE)
            end_holds(account)
            assert runs("state")[0] != "running" or Hold.objects.exists()
        carry_out()
        look(11 * MINUTE)
        page.goto("/workloads/nightly/")
        expect(page.locator("[data-key=summary]")).to_contain_text("Finished on time")
        expect(page.locator("[data-key=summary]")).to_contain_text(
            re.compile("nightly-simulate took .* its tasks were [34]x slower")
        )

    assert max(task.ended for job in tonight for task in job.tasks.all()) < deadline
    assert (len(pool.nodes), pool.props["autoScaleFormula"]) == (4, "$TargetDedicatedNodes = 4;")
    assert (Hold.objects.count(), len(sent()), len(sent("resolved"))) == (0, 1, 1)
