"""The user's cache, which all projects share."""

import os
from pathlib import Path

from platformdirs import user_cache_path


def cache_folder() -> Path:
    return Path(os.environ.get("ONCEQL_CACHE") or user_cache_path("onceql")).absolute()
