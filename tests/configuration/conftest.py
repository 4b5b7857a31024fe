from pathlib import Path

import pytest
from django.core.management import CommandError

from dashboard import simulator
from dashboard.access.models import GroupRole, Team
from dashboard.accounts.models import Account
from dashboard.alerts.models import Channel, Window
from dashboard.audit.models import Entry
from dashboard.history.models import Budget
from dashboard.workloads.models import Workload
from tests.cli.conftest import command  # noqa: F401

KEY_VARIABLE, URL_VARIABLE = "BATCHDECK_ACCOUNT_PROD_SECRET", "BATCHDECK_CHANNEL_ON_CALL_URL"
HOOK = "https://hooks.example.com/s3cr3t-path"


@pytest.fixture
def endpoint(azure, monkeypatch):
    """The URL of a simulated account that has not been added. Its key is in the environment."""
    monkeypatch.setenv(KEY_VARIABLE, azure.key)
    with simulator.serve(azure) as server:
        yield server.url


@pytest.fixture
def apply(command, tmp_path, monkeypatch, django_capture_on_commit_callbacks):  # noqa: F811
    """Applies this text, or these bytes, as `deck.toml`. Returns what was printed."""
    monkeypatch.chdir(tmp_path)

    def run(text, *options):
        (tmp_path / "deck.toml").write_bytes(text if isinstance(text, bytes) else text.encode())
        with django_capture_on_commit_callbacks(execute=True):
            return command("apply", "deck.toml", *options)

    return run


@pytest.fixture
def export(command):  # noqa: F811
    return lambda: command("export")


@pytest.fixture
def state(export):
    """What must stay as it is when nothing is to change."""
    return lambda: (export(), Entry.objects.count())


@pytest.fixture
def refused(apply, state):
    """Applies a file that must be refused and change nothing. Returns its mistakes."""

    def run(text, *options):
        before = state()
        with pytest.raises(CommandError, match=r"^Nothing was changed") as raised:
            apply(text, *options)
        assert state() == before
        return str(raised.value).split("\n")[1:]

    return run


@pytest.fixture
def example(endpoint, monkeypatch):
    """The file in the docs, pointed at the simulator, with its secrets in the environment."""
    monkeypatch.setenv(URL_VARIABLE, HOOK)
    page = (Path(__file__).parents[2] / "docs/configuration.md").read_text()
    return page.split("```toml\n")[1].split("```")[0].replace("https://prod.westeurope.batch.azure.com", endpoint)


def empty_database():
    for model in (Budget, Channel, Window, Workload, GroupRole, Team, Account):
        model.objects.all().delete()
