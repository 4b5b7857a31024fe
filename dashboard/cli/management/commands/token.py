from argparse import ArgumentParser
from typing import Any

from django.core.management import CommandError

from dashboard.access.models import Role, Token
from dashboard.access.tokens import MAX_LIFE_DAYS, issue_token, revoke_token
from dashboard.audit.trail import COMMAND_LINE
from dashboard.cli import command


class Command(command.Command):
    help = "Make, list or revoke API tokens."

    def add_arguments(self, parser: ArgumentParser) -> None:
        verbs = parser.add_subparsers(dest="verb", required=True)
        add = verbs.add_parser("add", help="print a new token; it is shown only this once")
        add.add_argument("user")
        add.add_argument("--name", default="", help="what the token is for")
        add.add_argument("--role", choices=Role.labels, type=str.lower, help="default: the highest that USER has")
        add.add_argument("--team", help="let it reach only what this team owns")
        add.add_argument("--days", type=int, help="how long it works (default: until it is revoked)")
        verbs.add_parser("list")
        verbs.add_parser("revoke").add_argument("number", type=int, help="as in the list")

    def handle(self, *, verb: str, **options: Any) -> None:
        if verb == "add":
            self.say(_issue(options["user"], options["name"], options["role"], options["team"], options["days"]))
        elif verb == "list":
            for token in Token.objects.select_related("user", "team").order_by("pk"):
                role = token.get_role_display() + (f" on the team {token.team}" if token.team else "")
                self.say(f"{token.pk}\t{token.user}\t{role}\t{token.state}\t{token.name}")
        elif found := Token.objects.filter(pk=options["number"]).first():
            revoke_token(found, actor=COMMAND_LINE)
            self.say(f"Revoked token {found.pk} of {found.user}.")
        else:
            raise CommandError(f"There is no token {options['number']}. See `batchdeck token list`.")


def _issue(user: str, name: str, role: str | None, team: str | None, days: int | None) -> str:
    owner = command.person_named(user)
    if not owner.is_active:
        raise CommandError(f"{owner} is suspended, so a token of theirs would not work.")
    if days is not None and not 1 <= days <= MAX_LIFE_DAYS:
        raise CommandError(f"--days must be from 1 to {MAX_LIFE_DAYS:,}.")
    ceiling = Role.from_label(role) if role else None
    return issue_token(owner, actor=COMMAND_LINE, name=name, role=ceiling, team=command.team_named(team), days=days)
