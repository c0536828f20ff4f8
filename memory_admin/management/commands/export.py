import json
import tempfile
from argparse import ArgumentParser
from pathlib import Path
from typing import Any

from django.core.management import BaseCommand, CommandError

from agent.access import find_source
from agent.management.progress import profiling_progress


class Command(BaseCommand):
    help = "Write all of a source's memory as JSON, which 'train' can load."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("--output", required=True, help="a path, or - for standard output")
        parser.add_argument("--source", help="may be left out when there is only one")

    def handle(self, *args: Any, output: str, **options: Any) -> None:
        from agent.sources.manage import ensure_configured_source
        from memory_admin.transfer import export_source

        with profiling_progress(self.stderr) as progress:
            ensure_configured_source(progress)
        export = export_source(None, find_source(None, options["source"]))
        text = json.dumps(export, ensure_ascii=False, indent=2) + "\n"
        if output == "-":
            self.stdout.write(text)
            return
        try:
            _write(Path(output), text)
        except OSError as error:
            raise CommandError(f"{output} cannot be written: {error.strerror}.") from None
        self.stdout.write(f"Wrote {export['count']:,} entries to {output}.")


def _write(path: Path, text: str) -> None:
    """An earlier export stays whole if this one fails."""
    if path.exists() and not path.is_file():
        path.write_text(text, encoding="utf-8")
        return
    with tempfile.TemporaryDirectory(dir=path.resolve().parent) as folder:
        draft = Path(folder, "export")
        draft.write_text(text, encoding="utf-8")
        draft.replace(path.resolve())
