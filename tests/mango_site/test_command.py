import errno
import sqlite3
import stat
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest
from django.core.management import CommandError
from django.db import OperationalError

from mango.core.errors import MangoError
from mango_site import cli
from tests.support.installation import Installation


@pytest.mark.slow
def test_two_first_commands_at_once_share_one_private_migrated_home(tmp_path):
    mango = Installation(tmp_path / "new" / "home")
    script = "from django.conf import settings; print(settings.SECRET_KEY)"
    with ThreadPoolExecutor() as pool:
        runs = list(pool.map(lambda _: mango.run("shell", "-v0", "-c", script), range(2)))

    key = mango.home / "secret_key"
    assert [(run.stdout.strip(), run.stderr) for run in runs] == [(key.read_text(), "")] * 2
    assert stat.S_IMODE(key.stat().st_mode) == 0o600
    assert stat.S_IMODE(mango.home.stat().st_mode) == 0o700
    with closing(sqlite3.connect(mango.home / "mango.sqlite3")) as sql:
        assert sql.execute("PRAGMA journal_mode").fetchone() == ("wal",)
        assert ("Askers",) in sql.execute("SELECT name FROM auth_group").fetchall()


def test_a_home_that_cannot_be_made_gets_one_line(tmp_path):
    (tmp_path / "file").touch()
    done = Installation(tmp_path / "file" / "home").run("source", "list", check=False)
    assert done.returncode == 1
    [line] = done.stderr.splitlines()
    assert "Set MANGO_HOME" in line


def test_help_leads_with_mangos_commands_and_imports_nothing_heavy(installation):
    done = installation.run("--help", PYTHONPROFILEIMPORTTIME=1)
    assert (
        done.stdout.index("  serve ") < done.stdout.index("  ask ") < done.stdout.index("migrate")
    )
    imported = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    assert "django" in imported
    assert not imported & {"anthropic", "openai", "chromadb", "onnxruntime", "rattler", "twisted"}


@pytest.fixture
def failure_of(monkeypatch, capsys):
    monkeypatch.setenv("DJANGO_SETTINGS_MODULE", "tests.settings")

    def failure_of(*arguments):
        with pytest.raises(SystemExit) as stopped:
            cli.main(arguments)
        assert stopped.value.code
        [line] = capsys.readouterr().err.splitlines()
        return line

    return failure_of


def test_a_mistyped_command_gets_a_suggestion(failure_of):
    assert "Did you mean 'serve'?" in failure_of("srve")


@pytest.mark.parametrize(
    ("error", "message"),
    [
        (MangoError("Add a source first."), "Add a source first."),
        (CommandError("Name a file."), "Name a file."),
        (OperationalError("database or disk is full"), "disk is full). Check MANGO_HOME"),
        (FileNotFoundError(errno.ENOENT, "No such file", "a.yaml"), "a.yaml: No such file."),
        (ValueError("mongodb://user:secret@db"), "--traceback"),
    ],
)
def test_a_failure_is_one_line_without_secrets(failure_of, monkeypatch, error, message):
    def fail(*args, **options):
        raise error

    monkeypatch.setattr("django.core.management.commands.check.Command.handle", fail)
    line = failure_of("check")
    assert message in line
    assert "secret" not in line
