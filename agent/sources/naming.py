"""The name of the source that a URI stands for."""

import re
from urllib.parse import unquote


def name_for(uri: str) -> str:
    database = unquote(uri.partition("://")[2].partition("/")[2].partition("?")[0])
    return re.sub(r"[^A-Za-z0-9_-]", "-", database)[:64]
