"""Where stores and fitted models are kept."""

import hashlib
import os
import shutil
from pathlib import Path


def cache_root() -> Path:
    """$KNNRS_CACHE, or else knnrs's part of the user's cache folder. It may not exist yet."""
    if named := os.environ.get("KNNRS_CACHE"):
        return Path(named).expanduser().absolute()
    import platformdirs

    return platformdirs.user_cache_path("knnrs", appauthor=False)


def models_folder(labelled: Path) -> Path:
    """Where the models that were fitted on a folder, or on a list in a file, are kept."""
    return cache_root() / "models" / hashlib.sha256(os.fsencode(labelled.resolve())).hexdigest()[:24]


def forget_models(labelled: Path) -> bool:
    """Deletes the models of `models_folder`, and says whether there were any."""
    try:
        shutil.rmtree(models_folder(labelled))
    except FileNotFoundError:
        return False
    return True
