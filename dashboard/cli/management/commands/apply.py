import sys
from argparse import ArgumentParser
from contextlib import nullcontext
from pathlib import Path
from typing import Any

from django.core.management import CommandError

from dashboard.audit.trail import COMMAND_LINE
from dashboard.base.words import count
from dashboard.cli import command
from dashboard.configuration.apply import apply
from dashboard.configuration.document import Document, read_document
from dashboard.configuration.mistakes import Refused


class Command(command.Command):
    help = "Make the configuration what a file says, wholly or not at all. `batchdeck export` writes such a file."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("file", help="in TOML, or - for standard input")
        parser.add_argument("--dry-run", action="store_true", help="show what would change, and change nothing")
        parser.add_argument(
            "--prune", action="store_true", help="delete what the file lacks, even an account with its history"
        )

    def handle(self, *, file: str, dry_run: bool, prune: bool, **options: Any) -> None:
        source = "standard input" if file == "-" else _printable([file])
        try:
            outcome = apply(_read(file), source=source, actor=COMMAND_LINE, prune=prune, dry_run=dry_run)
        except Refused as refused:
            summary = f"Nothing was changed, because of {count(len(refused.mistakes), 'mistake')}."
            raise CommandError(_printable([summary, *refused.describe(source)])) from None
        self.say(_printable(outcome.describe()))


def _read(file: str) -> Document:
    try:
        with nullcontext(sys.stdin.buffer) if file == "-" else Path(file).open("rb") as opened:
            return read_document(opened)
    except OSError as error:
        raise CommandError(f"{file} cannot be read: {error.strerror}.") from error


def _printable(lines: list[str]) -> str:
    """Join lines, with escapes for what the terminal would hide, act on or fail to encode."""
    text = "\n".join("".join(each if each.isprintable() else ascii(each)[1:-1] for each in line) for line in lines)
    encoding = sys.stdout.encoding or "utf-8"
    return text.encode(encoding, "backslashreplace").decode(encoding)
