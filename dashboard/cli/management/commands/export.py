import sys
from io import TextIOWrapper
from typing import Any

from dashboard.cli import command
from dashboard.configuration.export import export


class Command(command.Command):
    help = (
        "Write accounts, teams, workloads, channels and the like as a TOML file, on standard output. It has no secrets."
    )

    def handle(self, **options: Any) -> None:
        # TOML is UTF-8, whatever the locale.
        if isinstance(sys.stdout, TextIOWrapper):
            sys.stdout.reconfigure(encoding="utf-8")
        self.say(export())
