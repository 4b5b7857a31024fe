from argparse import ArgumentParser
from typing import Any

from django.core.management import CommandError

from dashboard.access.groups import MAX_GROUP_LENGTH, give_group_role, group_key, take_group_role
from dashboard.access.models import GroupRole, Role
from dashboard.audit.trail import COMMAND_LINE
from dashboard.cli import command


class Command(command.Command):
    help = "Give roles to the groups and app roles of single sign-on."

    def add_arguments(self, parser: ArgumentParser) -> None:
        verbs = parser.add_subparsers(dest="verb", required=True)
        add, remove = verbs.add_parser("add"), verbs.add_parser("remove")
        for verb in (add, remove):
            verb.add_argument("group", help="as the provider sends it")
            verb.add_argument("--account", help="default: all accounts")
            verb.add_argument("--team", help="default: all that the accounts have")
        add.add_argument("--role", required=True, choices=Role.labels, type=str.lower)
        verbs.add_parser("list")

    def handle(self, *, verb: str, **options: Any) -> None:
        if verb == "list":
            for given in GroupRole.objects.select_related("account", "team").order_by("group", "pk"):
                self.say(f"{given.group}\t{given}")
            return
        group = group_key(options["group"])
        account = command.account_named(options["account"]) if options["account"] is not None else None
        team = command.team_named(options["team"])
        if not 0 < len(group) <= MAX_GROUP_LENGTH:
            raise CommandError(f"A group's name has from 1 to {MAX_GROUP_LENGTH} characters.")
        if verb == "add":
            given = give_group_role(group, Role.from_label(options["role"]), account, team=team, actor=COMMAND_LINE)
            self.say(f"The members of {group} are now {given}.")
        elif found := GroupRole.objects.filter(group=group, account=account, team=team).first():
            take_group_role(found, actor=COMMAND_LINE)
            self.say(f"The members of {group} are no longer {found}.")
        else:
            raise CommandError(f"{group} has no such role. See `batchdeck group list`.")
