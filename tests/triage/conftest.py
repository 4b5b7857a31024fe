import time

import pytest
import time_machine

from dashboard.access.roles import Access
from dashboard.actions.catalog import ACTIONS
from dashboard.bulk.run import advance
from dashboard.bulk.select import bulk_action, matching
from dashboard.mirror.lookup import find, ids_in
from dashboard.triage.models import Incident
from dashboard.upkeep.periodic import PERIODIC_TASKS
from dashboard.web.components.incidents import buttons
from dashboard.web.forms.action_fields import typed_values
from tests.actions.forms import fill_in
from tests.triage import job_remedies
from tests.triage.pool_remedies import POOL_RULES, is_pressed

MINUTE, HOUR, DAY = 60, 3600, 86400

TRIAGE = [each for each in PERIODIC_TASKS.values() if each.after_sync and "triage" in each.work.__module__]


@pytest.fixture
def triage(account, sync):
    """Syncs, runs triage's periodic tasks, and returns the open incidents by rule, which must not repeat."""

    def run(*, synced=True, several=False):
        if synced:
            sync()
        for periodic in TRIAGE:
            while periodic.work(account) is True:
                pass
        found = list(Incident.objects.filter(account=account, resolved_at=None).order_by("pk"))
        for incident in found:
            check_remedies(incident)
        by_rule = {incident.rule: incident for incident in found}
        assert several or len(by_rule) == len(found), [incident.summary for incident in found]
        return found if several else by_rule

    return run


@pytest.fixture
def press(account, carry_out, pages_as, person):
    """Presses an incident's button as an admin, confirms its dialog, and carries out what that queued.

    With `wait=False` that is left to `press.finish()`, so that several presses can share it.
    """
    pages, access = pages_as("admin"), Access(person("admin"))

    def run(incident, label, *, wait=True, **typed):
        [url] = [button.url for button in buttons(access, incident) if button.label == label]
        before = account.operations.count() + account.bulks.count()
        answer = fill_in(pages, url, **typed)
        assert account.operations.count() + account.bulks.count() > before, answer.text
        return finish() if wait else None

    def finish():
        while account.bulks.filter(finished_at=None).exists():
            advance(account)
            if account.operations.exists():
                carry_out()
        return carry_out() if account.operations.exists() else None

    run.finish = finish
    return run


@pytest.fixture
def later():
    """Lets seconds pass, for the simulator and the dashboard alike."""
    with time_machine.travel(time.time()) as traveller:
        yield traveller.shift


@pytest.fixture
def frozen():
    """Like `later`, but no time passes by itself."""
    with time_machine.travel(int(time.time()) + 1, tick=False) as traveller:
        yield traveller.shift


def check_remedies(incident):
    """Whatever any test's incident offers must be an action that can be done, with values that its form takes."""
    for remedy in incident.remedies:
        if not remedy.action:
            continue
        action = ACTIONS[remedy.action]
        assert incident.rule not in POOL_RULES or is_pressed(incident.rule, remedy), "Add it to pool_remedies.CASES."
        assert typed_values(action, {name: str(value) for name, value in remedy.values.items()}).keys() == set(
            remedy.values
        )
        if incident.rule in job_remedies.JOB_RULES:
            assert (incident.rule, action.name) in job_remedies.PRESSED, "Add it to job_remedies.CASES."
        if remedy.filters:
            # It raises for a filter or a parent that the list does not have.
            reader = Access.of_teams([None])
            matching(reader, incident.account, bulk_action(action.name), remedy.subject, remedy.filters)
        elif remedy.targets:
            assert bulk_action(action.name).target.objects.filter(pk__in=remedy.targets).count() == len(remedy.targets)
        elif remedy.subject:
            assert isinstance(find(incident.account, *ids_in(remedy.subject), deleted=True), action.target)


def labels(incident):
    return [remedy.label for remedy in incident.remedies]


def only(found, rule):
    """The one root cause, which must be of this rule."""
    assert [incident.rule for incident in found.values() if not incident.caused_by_id] == [rule]
    return found[rule]
