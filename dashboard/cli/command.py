import pkgutil
from argparse import ArgumentParser
from pathlib import Path
from typing import Any

from django.apps import apps
from django.core.exceptions import ValidationError
from django.core.management import BaseCommand, CommandError, call_command
from django.db import OperationalError, connection
from django.db.migrations.executor import MigrationExecutor
from django.db.migrations.recorder import MigrationRecorder

from dashboard.access.models import Team, User
from dashboard.accounts.models import Account
from dashboard.base.sql import migration_lock
from dashboard.base.words import listed


class Command(BaseCommand):
    """A command that finds the database ready, and reports bad input as a sentence."""

    requires_system_checks: Any = ()
    suppressed_base_arguments = {
        *("--version", "--verbosity", "--settings", "--pythonpath", "--traceback", "--no-color", "--force-color")
    }

    def execute(self, *arguments: Any, **options: Any) -> Any:
        try:
            prepare_database()
            return super().execute(*arguments, **options)
        except ValidationError as error:
            raise CommandError(" ".join(error.messages)) from error
        except OperationalError as error:
            raise CommandError(f"The database cannot be used: {error}") from error

    def say(self, text: str) -> None:
        self.stdout.write(text)
        self.stdout.flush()


def prepare_database() -> None:
    """Create or migrate the database. Processes that start together take turns."""
    if _all_migrations_recorded():
        return
    with migration_lock():
        executor = MigrationExecutor(connection)
        if executor.migration_plan(executor.loader.graph.leaf_nodes()):
            call_command("migrate", verbosity=0, skip_checks=True)


def _all_migrations_recorded() -> bool:
    """Tell from the files' names whether all are applied. Loading them would slow the start of every command."""
    applied = MigrationRecorder(connection).applied_migrations()
    return all(
        (app.label, module.name) in applied
        for app in apps.get_app_configs()
        for module in pkgutil.iter_modules([str(Path(app.path, "migrations"))])
    )


def account_named(name: str) -> Account:
    if account := Account.objects.filter(name__iexact=name).first():
        return account
    names = list(Account.objects.order_by("name").values_list("name", flat=True))
    known = f"There is {listed(names)}." if names else "Add one with `batchdeck account add`."
    raise CommandError(f"There is no account named {name}. {known}")


def team_named(name: str | None) -> Team | None:
    # An empty name is refused: it is what an unset variable leaves, and no team means a role on everything.
    if name is None:
        return None
    if team := Team.objects.filter(key=name.lower()).first():
        return team
    names = list(Team.objects.order_by("key").values_list("name", flat=True))
    known = f"There is {listed(names)}." if names else "Make one in Settings, or with `batchdeck apply`."
    raise CommandError(f"There is no team named {name}. {known}")


def person_named(name: str) -> User:
    if user := User.objects.filter(username__iexact=name).first():
        return user
    raise CommandError(f"There is nobody named {name}. Add them with `batchdeck user add`.")


def add_address(parser: ArgumentParser, *, port: int = 8000, host: bool = True) -> None:
    if host:
        parser.add_argument("--host", default="127.0.0.1", help="the address to listen on (default: %(default)s)")
    parser.add_argument("--port", type=int, default=port, help="default: %(default)s")
