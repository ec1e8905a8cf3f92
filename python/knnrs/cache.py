"""Where stores and fitted models are kept."""

import os
from pathlib import Path


def cache_root() -> Path:
    """$KNNRS_CACHE, or else knnrs's part of the user's cache folder. It may not exist yet."""
    if named := os.environ.get("KNNRS_CACHE"):
        return Path(named).expanduser().absolute()
    import platformdirs

    return platformdirs.user_cache_path("knnrs", appauthor=False)
