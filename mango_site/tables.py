"""Brings Mango's own database up to date before a command uses it."""

from django.conf import settings
from django.core.management import call_command
from django.db import connection
from django.db.migrations.executor import MigrationExecutor
from filelock import FileLock


def migrate_if_needed() -> None:
    # The marker outlives a first start that was killed after its last migration but before the
    # groups and permissions were made.
    unfinished = settings.MANGO_HOME / "migrating"
    with FileLock(settings.MANGO_HOME / "migrate.lock"):
        executor = MigrationExecutor(connection)
        if unfinished.exists() or executor.migration_plan(executor.loader.graph.leaf_nodes()):
            unfinished.touch()
            call_command("migrate", interactive=False, verbosity=0, skip_checks=True)
            unfinished.unlink()
