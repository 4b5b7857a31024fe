import sys
from argparse import ArgumentParser
from contextlib import nullcontext
from pathlib import Path
from typing import Any

from django.conf import settings
from django.core.management import CommandError

from dashboard import environment
from dashboard.actions.models import Hold
from dashboard.audit.trail import COMMAND_LINE, record
from dashboard.base.words import count
from dashboard.cli import command
from dashboard.upkeep.backup import read_backup


class Command(command.Command):
    help = "Load a backup into an empty database, SQLite or PostgreSQL. Start Batchdeck only afterwards."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("file", help="made by `batchdeck backup`, or - for standard input")
        parser.add_argument("--key-is-lost", action="store_true", help="restore all but the encrypted secrets")

    def handle(self, *, file: str, key_is_lost: bool, **options: Any) -> None:
        # The folder's key is read with or without BATCHDECK_SECRET_KEY, which may be set for this command alone.
        key_file = settings.DATA_DIR / environment.KEY_FILE
        own_key = key_file.read_text().strip() if key_file.exists() and not environment.text("DATABASE_URL") else None
        key = own_key if own_key in settings.SECRET_KEY_FALLBACKS else settings.SECRET_KEY
        try:
            with nullcontext(sys.stdin.buffer) if file == "-" else Path(file).open("rb") as packed:
                header, rows = read_backup(packed, key, key_is_lost=key_is_lost)
        except OSError as error:
            raise CommandError(f"{file} cannot be read: {error.strerror}.") from error
        done = f"Restored {count(rows, 'row')} from the backup of {header.made_at:%Y-%m-%d %H:%M} UTC."
        record(COMMAND_LINE, "system.restore", done)
        self.say(done)
        if key == own_key:
            self.say(f"Its secrets are now encrypted with the key in {key_file}.")
        else:
            self.say("Its secrets are encrypted with BATCHDECK_SECRET_KEY, so keep that set for every later command.")
        self._name_held_pools()

    def _name_held_pools(self) -> None:
        for hold in Hold.objects.filter(pool__gone_at=None).select_related("pool__account").order_by("pool__key"):
            if hold.former_targets:
                self.say(
                    f"The pool {hold.pool.name} in {hold.pool.account.name} was being held. Batchdeck will not put its "
                    f"{sum(hold.former_targets.values()):,} nodes back by itself."
                )
                continue
            how = "The pool's page offers it" if hold.encrypted_autoscale else "Look for it in the autoscale editor"
            self.say(
                f"The pool {hold.pool.name} in {hold.pool.account.name} was being held. If its autoscale is still "
                f"off, it needs its formula back, and Batchdeck will not send that by itself. {how}."
            )
        Hold.objects.filter(encrypted_autoscale="").delete()
