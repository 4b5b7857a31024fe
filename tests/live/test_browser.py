import math

import pytest
from playwright.sync_api import expect

from dashboard.audit.models import Entry
from tests.live.conftest import TASK
from tests.live.storage import upload


@pytest.mark.embedded_only
def test_an_operator_follows_a_log_reads_back_and_downloads_a_file(azure, account, sync, browser_as):
    azure.add_pool("p1", dedicated=1)
    azure.add_job("j1")
    (task,) = azure.add_tasks("j1", state="running", seconds=math.inf, dependsOn={"taskIds": ["typo"]})
    log = "".join(f"frame {number} {'.' * 100}\n" for number in range(1500))
    task.write_file("stdout.txt", log)
    task.write_file("wd/scene.bin", bytes(range(256)))
    task.write_file("wd/notes.txt", "notes")
    azure.serves_storage, account.storage_accounts = True, [azure.storage_url]
    account.save()
    azure.add_pool("p2", dedicated=1)
    azure.add_job("j2", "p2")
    uploads = [upload(f"{azure.storage_url}/work?sig=x", ".command.log", "ab/cd/.command.log")]
    azure.add_tasks("j2", ids=["nf-abcd"], state="completed", exit_code=1, stderr="Killed\n", outputFiles=uploads)
    azure.pools["p2"].remove()
    sync()
    page = browser_as("operator")

    page.goto("/accounts/prod/jobs/j2/tasks/nf-abcd/")
    expect(page.locator("[data-file]")).to_have_text([".command.log"])
    expect(page.locator("[data-source]")).to_contain_text("/work/ab/cd/.command.log")

    page.goto(TASK)
    lines = page.locator(".log .line:visible")
    expect(lines.last).to_contain_text("frame 1499")
    expect(page.locator(".late .badge")).to_have_text("Not in the job")
    expect(page.get_by_text("Reading it from Azure")).to_have_count(0)
    task.write_file("stdout.txt", log + "<b>Error</b>: token=abc123\n")
    expect(page.locator(".line.bad")).to_have_text("<b>Error</b>: token=[redacted]")
    expect(lines.last).to_be_in_viewport()
    page.get_by_text("Show earlier lines").click()
    expect(lines).to_have_count(1501)
    page.get_by_placeholder("Filter lines").fill("FRAME 77 ")
    expect(lines).to_have_count(1)
    assert Entry.objects.filter(event="file.viewed", subject="jobs/j1/tasks/t0").count() == 1

    page.get_by_text("All files").click()
    page.get_by_role("link", name="wd", exact=True).click()
    page.get_by_label("Search this list").fill("scene")
    expect(page.locator(".entry")).to_have_count(1)
    assert Entry.objects.filter(event="file.listed").count() == 2
    page.locator(".entry").click()
    expect(page.locator("[data-notice]")).to_contain_text("not UTF-8 text")
    with page.expect_download() as download:
        page.get_by_role("link", name="Download").click()
    expect(page.get_by_label("Breadcrumb").get_by_role("link").last).to_have_attribute("href", TASK)
    assert download.value.path().read_bytes() == bytes(range(256))
