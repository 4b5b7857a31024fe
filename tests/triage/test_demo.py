"""The demo's faults, cured through the buttons that their incidents offer."""

from datetime import UTC, datetime

import pytest

from dashboard import simulator
from dashboard.access.roles import Access
from dashboard.demo.setup import enter_quotas
from dashboard.triage.models import Incident
from dashboard.web.components.incidents import buttons
from tests.actions.forms import IN_DIALOG


@pytest.fixture
def azure(time_machine):
    # The company's load follows the time of day, and at its peak some jobs rightly wait behind others.
    time_machine.move_to(datetime(2027, 1, 2, 8, 30, tzinfo=UTC), tick=False)
    return simulator.company()[0]


@pytest.mark.embedded_only
def test_the_demos_incidents_resolve_through_their_own_remedies(azure, account, sync, triage, press, pages_as, person):
    pages, access = pages_as("admin"), Access(person("admin"))

    def roots():
        return {each.rule: each for each in triage(several=True) if not each.caused_by_id}

    sync()
    enter_quotas(account, azure.quotas)
    found = roots()
    for incident in Incident.objects.all():
        for button in buttons(access, incident):
            assert pages.get(button.url, headers=IN_DIALOG if button.in_dialog else {}).status_code == 200, button

    cures = {
        "resize-failed": "Shrink render-preview",
        "start-task-failed": "Reboot 3 nodes",
        "nodes-unusable": "Replace 2 nodes",
        "node-failing-tasks": "Drain the node",
        "tasks-blocked": "Rerun extract-ledger",
        "jobs-leaked": "Terminate 14 idle jobs",
    }
    assert found.keys() == {*cures, "pool-idle", "tasks-failing"}
    for rule, label in cures.items():
        press(found[rule], label)
    press(roots()["resize-failed"], "Resize it now")
    azure.clock.advance(10)

    # The GPU quota is full again, now with nodes that work.
    assert roots().keys() == {"tasks-failing", "quota-near"}
    assert not account.operations.exclude(state="succeeded").exists()
