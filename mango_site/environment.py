"""Reads the variables that the settings are made from."""

import logging
import os
from pathlib import Path
from typing import Any

import environ
from django.core.exceptions import ImproperlyConfigured
from dotenv import load_dotenv

POSTGRESQL = "django.db.backends.postgresql"
SQLITE = "django.db.backends.sqlite3"


def load_env_file() -> None:
    """Add the variables of `.env` to those already set, which win."""
    named = os.environ.get("MANGO_ENV_FILE")
    path = Path(named or ".env")
    if not named and not path.is_file():
        return
    try:
        # No interpolation: a password may hold a dollar sign.
        with path.open(encoding="utf-8-sig") as stream:
            load_dotenv(stream=stream, interpolate=False)
    except OSError as error:
        raise ImproperlyConfigured(f"{path} cannot be read ({error.strerror}).") from error
    except UnicodeError as error:
        raise ImproperlyConfigured(f"{path} is not UTF-8 text. Save it as UTF-8.") from error


def names_in(variable: str) -> list[str]:
    """The items of a comma-separated variable."""
    return [name.strip() for name in os.environ.get(variable, "").split(",") if name.strip()]


def log_level() -> str:
    level = (os.environ.get("MANGO_LOG_LEVEL") or "WARNING").upper()
    if level not in logging.getLevelNamesMapping():
        raise ImproperlyConfigured("MANGO_LOG_LEVEL must be debug, info, warning or error.")
    return level


def database_from(home: Path) -> dict[str, Any]:
    """Django's own database: DATABASE_URL, or else a SQLite file in `home`."""
    url = os.environ.get("DATABASE_URL")
    database = _parse(url) if url else {"ENGINE": SQLITE, "NAME": home / "mango.sqlite3"}
    if database["ENGINE"] == SQLITE:
        database["OPTIONS"] = {
            # A transaction that began by reading fails at once, unretried, when it tries to write.
            "transaction_mode": "IMMEDIATE",
            "timeout": 30,
            "init_command": "PRAGMA journal_mode=WAL; PRAGMA synchronous=NORMAL",
        }
        # Threads cannot share an in-memory database without locking each other out.
        database["TEST"] = {"NAME": str(home / "test.sqlite3")}
    return database


def _parse(url: str) -> dict[str, Any]:
    problem = ImproperlyConfigured(
        "DATABASE_URL must look like postgres://user:password@host:5432/name, with any special "
        "characters in the password percent-encoded. Unset it to use SQLite in MANGO_HOME."
    )
    if environ.Env.DB_SCHEMES.get(url.partition("://")[0]) not in (POSTGRESQL, SQLITE):
        raise problem
    try:
        return dict(environ.Env.db_url_config(url))
    except ValueError:
        raise problem from None


def email_from(url: str) -> dict[str, Any]:
    """Django's EMAIL_* settings for an EMAIL_URL."""
    if not url:
        return {"EMAIL_BACKEND": "django.core.mail.backends.dummy.EmailBackend"}
    problem = ImproperlyConfigured("EMAIL_URL must look like smtp+tls://user:password@host:587.")
    if url.partition("://")[0] not in environ.Env.EMAIL_SCHEMES:
        raise problem
    try:
        return {"EMAIL_TIMEOUT": 30, **environ.Env.email_url_config(url)}
    except ValueError:
        raise problem from None
