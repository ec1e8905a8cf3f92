"""Where stores and fitted models are kept."""

import hashlib
import logging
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
    """Where the models of a folder of examples, or of a list in a file, are kept with their features."""
    return cache_root() / "models" / hashlib.sha256(os.fsencode(labelled.resolve())).hexdigest()[:24]


def forget_models(labelled: Path) -> bool:
    """Deletes all that is in `models_folder`, and says whether there was any."""
    if not (folder := models_folder(labelled)).exists():
        return False
    shutil.rmtree(folder, ignore_errors=True)
    if folder.exists():  # Windows keeps files that are mapped.
        logging.getLogger(__name__).warning("Files in %s could not be deleted: forget it again later", folder)
    return True
