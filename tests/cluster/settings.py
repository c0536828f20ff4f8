"""The tests' settings, on PostgreSQL. The `postgresql` fixture fills in the port."""

import os
import secrets

from mango_site.environment import database_from
from tests.settings import *  # noqa: F403
from tests.settings import MANGO_HOME

POSTGRESQL_PASSWORD = secrets.token_hex(16)

os.environ["DATABASE_URL"] = f"postgres://mango:{POSTGRESQL_PASSWORD}@127.0.0.1/mango"
DATABASES = {"default": database_from(MANGO_HOME)}
del os.environ["DATABASE_URL"]
