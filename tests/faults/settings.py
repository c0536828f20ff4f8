"""The real settings, but for one limit that no test could wait for."""

from mango_site.settings import *  # noqa: F403

MANGO_STALL_SECONDS = 5.0
