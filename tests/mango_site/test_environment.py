import os
import runpy
import sys

import pytest
from django.core.exceptions import ImproperlyConfigured

import mango_site.settings


@pytest.fixture
def settings_for(monkeypatch, tmp_path):
    monkeypatch.setattr(os, "environ", dict(os.environ))
    monkeypatch.chdir(tmp_path)
    del os.environ["MANGO_ENV_FILE"]

    def settings_for(**variables):
        os.environ.update(variables)
        return runpy.run_path(mango_site.settings.__file__)

    return settings_for


def test_the_defaults_are_safe(settings_for):
    settings = settings_for()
    assert settings["DEBUG"] is False
    assert settings["ALLOWED_HOSTS"] == ["127.0.0.1", "localhost", "[::1]"]
    assert settings["SECRET_KEY"] == settings_for()["SECRET_KEY"]


def test_an_env_file_is_read_as_written_and_the_shell_wins(settings_for, tmp_path):
    lines = ['MANGO_SECRET_KEY="a${b}#c"', "MANGO_RATE_LIMIT=5/min", "MANGO_TOOLS = a.B, c.D # two"]
    text = "\r\n".join(lines)
    (tmp_path / ".env").write_bytes(text.encode("utf-8-sig"))
    settings = settings_for(MANGO_RATE_LIMIT="off")
    assert settings["SECRET_KEY"] == "a${b}#c"
    assert settings["MANGO_TOOLS"] == ["a.B", "c.D"]
    assert settings["MANGO_RATE_LIMIT"] == "off"
    assert not (settings["MANGO_HOME"] / "secret_key").exists()


def test_the_many_machine_variables_choose_postgresql_and_redis(settings_for):
    settings = settings_for(DATABASE_URL="postgres://u:p%40@db/mango", REDIS_URL="redis://cache/1")
    database = settings["DATABASES"]["default"]
    assert (database["ENGINE"], database["PASSWORD"]) == ("django.db.backends.postgresql", "p@")
    assert settings["REDIS_URL"] == "redis://cache/1"


@pytest.mark.parametrize(
    ("variable", "value", "driver"),
    [("DATABASE_URL", "postgres://u@db/mango", "psycopg"), ("REDIS_URL", "redis://cache", "redis")],
)
def test_a_missing_driver_names_the_extra(settings_for, monkeypatch, variable, value, driver):
    monkeypatch.setitem(sys.modules, driver, None)
    with pytest.raises(ImproperlyConfigured, match=f"{variable}.*'cluster' extra"):
        settings_for(**{variable: value})


def test_an_https_address_is_trusted_and_gets_secure_cookies(settings_for):
    settings = settings_for(MANGO_URL="https://mango.example.com/")
    assert "mango.example.com" in settings["ALLOWED_HOSTS"]
    assert settings["CSRF_TRUSTED_ORIGINS"] == ["https://mango.example.com"]
    assert settings["SESSION_COOKIE_SECURE"]


@pytest.mark.parametrize(
    ("variable", "value"),
    [
        ("DATABASE_URL", "mongodb://user:hunter2@db/shop"),
        ("DATABASE_URL", "postgres://user:hunter2@db:port/mango"),
        ("EMAIL_URL", "pigeon://user:hunter2@mail"),
        ("MANGO_URL", "mango.example.com"),
        ("MANGO_URL", "https://example.com/mango"),
        ("MANGO_LOG_LEVEL", "loud"),
        ("MANGO_LOG_FORMAT", "xml"),
        ("REDIS_URL", "redis://:hunter2@cache:port"),
        ("CHROMA_URL", "chroma:8000"),
        ("MANGO_BEHIND_PROXY", "perhaps"),
        ("MANGO_KEEP_AUDIT_DAYS", "0"),
        ("MANGO_KEEP_CONVERSATIONS_DAYS", "-3"),
    ],
)
def test_a_bad_value_is_named_but_not_repeated(settings_for, variable, value):
    with pytest.raises(ImproperlyConfigured, match=variable) as refusal:
        settings_for(**{variable: value})
    assert "hunter2" not in str(refusal.value)


def test_an_emptied_secret_key_is_not_silently_replaced(settings_for, mango_home):
    (mango_home / "secret_key").touch()
    with pytest.raises(ImproperlyConfigured, match="Restore it from a backup"):
        settings_for()
