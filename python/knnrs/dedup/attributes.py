"""Extended attributes, where file managers keep a file's tags, stars and comments. Python reads Linux's."""

import os
import re
from contextlib import suppress
from pathlib import Path

# Browsers, sync clients, file servers and checksum tools write these for themselves.
_BOOKKEEPING = re.compile(
    r"user\.(xdg\.(origin|referrer)\.|com\.dropbox\.|DOSATTRIB|SAMBA_PAI|shatag\.|checksum\.|mime_type)"
)
_WORDS = {
    "user.xdg.tags": "a file manager's tags",
    "user.xdg.comment": "a file manager's comment",
    "user.baloo.rating": "a file manager's rating",
}


def lacking_attributes(member: Path, keeper: Path) -> list[str]:
    """Words for the member's attributes that the keeper does not have with the same value."""
    own = _attributes(member)
    lost = own.items() - _attributes(keeper).items() if own else ()
    return sorted({_WORDS.get(name, "an extended attribute") for name, _ in lost})


def _attributes(path: Path) -> dict[str, bytes]:
    if hasattr(os, "listxattr"):
        with suppress(OSError):  # The file system has none.
            names = (name for name in os.listxattr(path) if name.startswith("user."))
            return {name: os.getxattr(path, name) for name in names if not _BOOKKEEPING.match(name)}
    return {}
