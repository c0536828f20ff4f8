from argparse import ArgumentParser
from pathlib import Path
from typing import Any

from django.core.management import BaseCommand


class Command(BaseCommand):
    help = "Bring back everything in a file that 'mango backup' wrote."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("file", type=Path)
        parser.add_argument(
            "--replace", action="store_true", help="delete everything that this Mango holds now"
        )

    def handle(self, *args: Any, file: Path, replace: bool, **options: Any) -> None:
        from mango_site.backup.restore import restore_backup

        manifest = restore_backup(file, replace=replace)
        self.stdout.write(
            f"Restored {manifest.rows:,} rows of {len(manifest.tables)} tables, "
            f"as they were at {manifest.created_at}."
        )
