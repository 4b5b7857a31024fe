import io

import pytest
from django.core.management import CommandError
from django.test import Client

from dashboard.access.models import User
from dashboard.accounts.models import Account
from tests.conftest import PASSWORD


def test_people_are_managed_by_command(command, monkeypatch):
    Account.objects.create(name="prod")
    monkeypatch.setattr("sys.stdin", io.StringIO(f"{PASSWORD}\r\nshort\nanother long phrase\n"))
    command("user", "add", "oncall", "--role", "Operator", "--account", "PROD", "--password-stdin")
    assert User.objects.get().check_password(PASSWORD)
    assert command("user", "list") == "oncall\tactive\toperator on prod\n"
    with pytest.raises(CommandError, match="too short"):
        command("user", "password", "oncall", "--password-stdin")
    command("user", "password", "oncall", "--password-stdin")
    assert User.objects.get().check_password("another long phrase")
    with pytest.raises(CommandError, match=r"no account named test\. There is prod"):
        command("user", "add", "other", "--role", "viewer", "--account", "test")
    command("user", "remove", "oncall")
    assert command("user", "list") == ""


def test_people_groups_and_tokens_take_a_team(command, add_team):
    add_team("risk")
    command("user", "add", "ann", "--role", "operator", "--team", "Risk")
    command("group", "add", "quants", "--role", "viewer", "--team", "risk")
    command("token", "add", "ann", "--team", "risk")
    assert all("the team risk" in command(kind, "list") for kind in ("user", "group", "token"))
    with pytest.raises(CommandError, match="no team named rsik"):
        command("user", "add", "bob", "--role", "viewer", "--team", "rsik")
    # As from `--team "$TEAM"` with no such variable.
    for option in ("team", "account"):
        for kind in ("user", "group"):
            with pytest.raises(CommandError, match=f"no {option} named"):
                command(kind, "add", "bob", "--role", "admin", f"--{option}", "")


def test_a_token_is_printed_alone_and_can_be_revoked(command, person):
    person("operator")
    [secret] = command("token", "add", "operator", "--role", "viewer", "--days", 1, "--name", "wall").splitlines()
    api = Client(headers={"Authorization": f"Bearer {secret}"})
    assert api.get("/api/v1/accounts/").status_code == 200
    number, *rest = command("token", "list").split()
    assert rest == ["operator", "viewer", "active", "wall"]
    command("token", "revoke", number)
    assert api.get("/api/v1/accounts/").status_code == 401
    with pytest.raises(CommandError, match="nobody named absent"):
        command("token", "add", "absent")


def test_groups_are_given_roles_by_command(command):
    command("group", "add", "ops", "--role", "admin")
    assert command("group", "list") == "ops\tadmin on all accounts\n"
    with pytest.raises(CommandError, match="from 1 to 300 characters"):
        command("group", "add", "x" * 301, "--role", "admin")
    command("group", "add", "ops", "--role", "viewer", "--account", Account.objects.create(name="prod").name.upper())
    command("group", "remove", "ops")
    assert command("group", "list") == "ops\tviewer on prod\n"
    with pytest.raises(CommandError, match="ops has no such role"):
        command("group", "remove", "ops")
