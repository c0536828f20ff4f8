import sys
from pathlib import Path
from typing import Any

from django.core.management import BaseCommand, CommandError, CommandParser

from accounts.access_file import apply_access, export_access
from mango.core.errors import MangoError


class Command(BaseCommand):
    help = "Keep users, groups and grants in a YAML file."

    def add_arguments(self, parser: CommandParser) -> None:
        actions = parser.add_subparsers(dest="action", required=True)
        apply = actions.add_parser("apply", help="make those that a file names match it")
        apply.add_argument("file", metavar="FILE", help="YAML or JSON; - reads standard input")
        actions.add_parser("export", help="print all of them")

    def handle(self, *args: Any, action: str, **options: Any) -> None:
        if action == "export":
            self.stdout.write(export_access())
            return
        try:
            applied = apply_access(_read(options["file"]))
        except MangoError as error:
            raise CommandError(error.message) from error
        for warning in applied.warnings:
            self.stderr.write(f"Warning: {warning}")
        self.stdout.write(str(applied))


def _read(name: str) -> bytes:
    try:
        return sys.stdin.buffer.read() if name == "-" else Path(name).read_bytes()
    except OSError as error:
        raise CommandError(f"{name} cannot be read ({error.strerror}).") from error
