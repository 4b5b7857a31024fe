"""What on-call does, on a phone, against real workers. A step is a click, a filled field or a shortcut."""

import pytest
from playwright.sync_api import expect

from dashboard.simulator import SUCCESS
from dashboard.upkeep.run import run_after_sync
from tests.browser import PHONE
from tests.triage.conftest import DAY, HOUR


def break_things(azure):
    azure.add_pool("gpu", 0, ago=HOUR).fail_resize("AccountCoreQuotaReached", dedicated=8, ago=HOUR)
    for name in ("render-1", "render-2"):
        azure.add_job(name, "gpu", ago=HOUR)
        azure.add_tasks(name, 4, ago=HOUR)
    azure.add_pool("cpu", 6).nodes.all()[0].make_unusable("DiskFull")
    azure.add_job("encode", "cpu")
    azure.add_tasks("encode", 100, state="completed")
    failed = {"state": "completed", "exit_code": 1, "rerun": SUCCESS, "seconds": 0.1, "ago": 60}
    azure.add_tasks("encode", 4, prefix="flaky", stderr="error: connection reset", **failed)
    azure.add_tasks("encode", 3, prefix="corrupt", stderr="error: bad header", **failed)
    for name in ("left-open", "wakes-up"):
        azure.add_job(name, "cpu", ago=3 * DAY)
    azure.timings.resize = azure.timings.terminate = 0.1


@pytest.mark.embedded_only
def test_on_call_finds_and_cures_faults_in_a_few_steps(transactional_db, azure, account, sync, request):
    break_things(azure)
    sync()
    assert run_after_sync(account) == []
    page = request.getfixturevalue("browser_as")("operator", viewport=PHONE)
    dialog = page.locator("#dialog")

    def confirm():
        with page.expect_navigation():
            dialog.locator("button.primary").click()

    # Is anything broken, and why will the pool not grow? No step.
    page.goto("/")
    expect(page.get_by_role("heading", name="1 critical incident and 1 warning")).to_be_visible()
    first = page.locator(".incident").first
    expect(first).to_be_in_viewport(ratio=1)
    expect(first).to_contain_text("Pool gpu stopped at 0 of 8 nodes because it hit the account's quota of dedicated")
    assert page.evaluate("document.documentElement.scrollWidth <= innerWidth")

    # Replace the bad nodes: 2 steps.
    page.get_by_role("link", name="Replace 1 node").click()
    confirm()

    # Free the job quota: 3 steps. One job gets a task meanwhile.
    page.goto("/")
    page.get_by_text("1 notice").click()
    page.get_by_role("link", name="Terminate 2 idle jobs").click()
    expect(dialog).to_contain_text("wakes-up")
    azure.add_tasks("wakes-up", 1, seconds=HOUR)
    confirm()

    # Why is this job waiting? 2 steps.
    page.keyboard.press("/")
    page.get_by_role("combobox", name="Id or URL").fill("render-2")
    page.keyboard.press("Enter")
    expect(page.get_by_text("4 tasks are waiting because pool gpu stopped at 0 of 8 nodes")).to_be_visible()

    # Understand the failures and rerun some: 2 steps to reach the job, and 2 more.
    page.goto("/accounts/prod/jobs/encode/")
    page.locator(".failure-group", has_text="connection reset").get_by_role("link", name="Rerun 4").click()
    confirm()

    while account.bulks.filter(finished_at=None).exists():
        page.wait_for_timeout(100)
    assert [node.state for node in azure.pools["cpu"].nodes.all()].count("unusable") == 0
    assert azure.pools["cpu"].target_dedicated == 6
    assert (azure.jobs["left-open"].state, azure.jobs["wakes-up"].state) == ("completed", "active")
    rerun_tasks = [task.id for task in azure.jobs["encode"].tasks.all() if task.history.reactivations]
    assert rerun_tasks == ["flaky0", "flaky1", "flaky2", "flaky3"]
    page.goto("/accounts/prod/jobs/encode/tasks/flaky0/")
    expect(page.locator(".evidence")).to_contain_text("error: connection reset")

    # A note survives the page's refreshes, and the dialog silences.
    page.goto("/")
    page.get_by_role("link", name="Pool gpu stopped").click()
    page.get_by_label("Note").fill("Asked Azure for more cores")
    with page.expect_response(lambda response: response.request.headers.get("hx-target") == "live"):
        pass
    page.get_by_role("button", name="Add", exact=True).click()
    expect(page.locator(".remark")).to_have_text("Asked Azure for more cores")
    page.get_by_role("link", name="Silence").click()
    confirm()
    expect(page.get_by_text("Silenced it for 4 h.")).to_be_visible()
