"""Extended attributes, where file managers keep a file's tags, stars and comments."""

import re
from pathlib import Path

from knnrs.platforms import extended_attributes

# Systems, browsers, sync clients, file servers and checksum tools write these for themselves.
_BOOKKEEPING = re.compile(
    r"user\.(xdg\.(origin|referrer)\.|com\.dropbox\.|DOSATTRIB|SAMBA_PAI|shatag\.|checksum\.|mime_type)"
    r"|com\.apple\.(quarantine|lastuseddate|macl|provenance|cscachefs|fileprovider\.)"
    r"|com\.apple\.metadata:(kMDItemWhereFroms|kMDItemDownloadedDate|kMDLabel_)"
    r"|com\.(dropbox|google\.drivefs)\."
)
_WORDS = {
    "user.xdg.tags": "a file manager's tags",
    "user.xdg.comment": "a file manager's comment",
    "user.baloo.rating": "a file manager's rating",
    "com.apple.metadata:_kMDItemUserTags": "the Finder's tags",
    "com.apple.metadata:kMDItemFinderComment": "the Finder's comment",
}


def lacking_attributes(member: Path, keeper: Path) -> list[str]:
    """Words for the member's attributes that the keeper does not have with the same value."""
    own = _attributes(member)
    lost = own.items() - _attributes(keeper).items() if own else ()
    return sorted({_WORDS.get(name, "an extended attribute") for name, _ in lost})


def _attributes(path: Path) -> dict[str, bytes]:
    return {name: value for name, value in extended_attributes(path).items() if not _BOOKKEEPING.match(name)}
