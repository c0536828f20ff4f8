import os
from argparse import ArgumentParser
from typing import Any

from django.core.management import BaseCommand

from agent.errors import NotFound
from agent.management.progress import profiling_progress
from agent.models import Source


class Command(BaseCommand):
    help = "Add, list, refresh or remove data sources."

    def add_arguments(self, parser: ArgumentParser) -> None:
        actions = parser.add_subparsers(dest="action", required=True)
        add = actions.add_parser("add", help="Connect to a database and profile it.")
        add.add_argument("name")
        add.add_argument("uri", help="mongodb://USER:PASSWORD@HOST:PORT/DATABASE")
        actions.add_parser("list", help="Show the sources.")
        actions.add_parser("refresh", help="Profile a source again.").add_argument("name")
        remove = "Forget a source, with its conversations, grants and memory. The data stays."
        actions.add_parser("remove", help=remove).add_argument("name")

    def handle(self, *args: Any, action: str, **options: Any) -> None:
        if action == "list" and not os.environ.get("MONGODB_URI"):
            # With nothing to connect to, the driver need not be loaded.
            self._list()
            return
        from agent.sources import manage

        if action == "remove":
            _named(options["name"]).delete()
            self.stdout.write(f"Removed the source '{options['name']}'.")
            return
        with profiling_progress(self.stderr) as progress:
            if action == "add":
                source = manage.add_source(options["name"], options["uri"], progress)
            else:
                manage.ensure_configured_source(progress)
            if action == "refresh":
                source = manage.refresh_source(_named(options["name"]), progress)
        if action == "list":
            self._list()
            return
        done = "Added" if action == "add" else "Refreshed"
        self.stdout.write(f"{done} the source '{source.name}': {_collections(source)}.")
        if secrets := source.hidden_fields.filter(automatic=True, hidden=True):
            self.stdout.write(
                f"Hidden because they look like secrets: {', '.join(map(str, secrets))}. "
                "The source's page in the admin can show them again."
            )
        if source.can_write and not source.is_local:
            self.stderr.write(manage.CAN_WRITE, self.style.WARNING)

    def _list(self) -> None:
        sources = list(Source.objects.all())
        if not sources:
            self.stderr.write(
                "There is no source yet. Add one with 'mango source add NAME URI'.", str
            )
        for source in sources:
            width = max(len(other.name) for other in sources)
            when = f"{source.profiled_at:%Y-%m-%d %H:%M} UTC" if source.profiled_at else "never"
            self.stdout.write(f"{source.name:<{width}}  {_collections(source)}, profiled {when}")


def _named(name: str) -> Source:
    if (source := Source.objects.filter(name=name).first()) is None:
        raise NotFound("There is no source of that name. See 'mango source list'.")
    return source


def _collections(source: Source) -> str:
    count = source.profiles.count()
    return f"{count:,} collection{'' if count == 1 else 's'}"
