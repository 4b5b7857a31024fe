import sys
from argparse import ArgumentParser
from getpass import getpass
from typing import Any

from django.core.management import CommandError

from dashboard.access import people
from dashboard.access.models import Role, User, role_in_words
from dashboard.audit.trail import COMMAND_LINE
from dashboard.cli import command


class Command(command.Command):
    help = "Add, list or remove people, or set someone's password."

    def add_arguments(self, parser: ArgumentParser) -> None:
        verbs = parser.add_subparsers(dest="verb", required=True)
        add = verbs.add_parser("add")
        password = verbs.add_parser("password", help="set a new one, which also lifts a lock-out")
        for verb in (add, password):
            verb.add_argument("name")
            verb.add_argument("--password-stdin", action="store_true", help="read the password from standard input")
        add.add_argument("--role", required=True, choices=Role.labels, type=str.lower)
        add.add_argument("--account", help="give the role on this account only (default: on all)")
        add.add_argument("--team", help="give the role only on what this team owns")
        verbs.add_parser("list")
        verbs.add_parser("remove").add_argument("name")

    def handle(self, *, verb: str, name: str = "", **options: Any) -> None:
        if verb == "add":
            self._add(name, Role.from_label(options["role"]), options)
        elif verb == "password":
            user, password = command.person_named(name), _password(options["password_stdin"])
            if password is None:
                raise CommandError("There is no terminal to ask for the password on. Use --password-stdin.")
            people.set_password(user, password, actor=COMMAND_LINE)
            self.say(f"{user} has a new password.")
        elif verb == "remove":
            people.remove_user(command.person_named(name), actor=COMMAND_LINE)
            self.say(f"Removed {name}.")
        else:
            for user in User.objects.order_by("username"):
                state = "active" if user.is_active else "suspended"
                self.say(f"{user}\t{state}\t{people.roles_in_words(user.grants.all())}")

    def _add(self, name: str, role: Role, options: dict[str, Any]) -> None:
        only_on = command.account_named(options["account"]) if options["account"] is not None else None
        team = command.team_named(options["team"])
        people.check_new_name(name)
        password = _password(options["password_stdin"])
        people.add_user(name, password, role, account=only_on, team=team, actor=COMMAND_LINE)
        self.say(f"Added {name} as {role_in_words(role, only_on, team)}.")
        if password is None:
            self.say(f"They have no password, so they can use only tokens. To set one: batchdeck user password {name}")


def _password(from_stdin: bool) -> str | None:
    if from_stdin:
        return sys.stdin.readline().rstrip("\r\n")
    if not sys.stdin.isatty():
        return None
    password = getpass("Password: ")
    if password != getpass("Password again: "):
        raise CommandError("The two passwords differ.")
    return password
