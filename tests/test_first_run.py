"""A new installation, from the link that `serve` prints to its first account."""

import base64
import re

from playwright.sync_api import expect

from dashboard import simulator
from tests.browser import chromium
from tests.conftest import PASSWORD
from tests.processes import running
from tests.services import free_port

WRONG_KEY = base64.b64encode(b"wrong" * 13).decode()


def test_a_first_run_says_what_to_do_with_no_account_a_wrong_key_and_an_empty_account(tmp_path, azure):
    fresh = {"BATCHDECK_DATA_DIR": tmp_path / "data", "DATABASE_URL": None, "REDIS_URL": None}
    with (
        simulator.serve(azure) as server,
        running("serve", "--port", free_port(), until="/setup/", **fresh) as serve,
        chromium() as browser,
    ):
        page = browser.new_page()
        page.goto(re.search(r"http://\S+/setup/\S+", serve.output)[0])
        page.locator("[name=username]").fill("chief")
        page.locator("[name=password]").fill(PASSWORD)
        page.get_by_role("button", name="Create and sign in").click()
        expect(page.get_by_role("heading", name="Connect your first Batch account")).to_be_visible()

        page.get_by_role("main").get_by_role("link", name="Add an account").click()
        page.locator("[name=name]").fill(azure.name)
        page.get_by_label("Account endpoint").fill(server.url)
        page.get_by_label("Key or client secret").fill(WRONG_KEY)
        page.get_by_role("button", name="Check and add").click()
        expect(page.get_by_role("alert")).to_contain_text("Azure rejected the key for the account named prod")
        expect(page.get_by_label("Account endpoint")).to_have_value(server.url)

        page.get_by_label("Key or client secret").fill(azure.key)
        page.get_by_role("button", name="Check and add").click()
        expect(page.get_by_text("No work is stopped or at risk.")).to_be_visible()
        page.get_by_role("link", name="pool", exact=True).click()
        expect(page.get_by_text(re.compile("no pools", re.IGNORECASE))).to_be_visible()
        assert "Traceback" not in serve.output
