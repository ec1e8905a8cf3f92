"""Everything in a picture file besides the first frame's pixels, and whether another file has it too.

Each format's reader accounts for every byte of the file: it is pixels, or is named in `rewritten`, or
becomes a tag. The walks are written out here because libraries skip what they do not understand, and
that is just what has to be noticed.
"""

from knnrs.images.metadata.reader import read_metadata
from knnrs.images.metadata.tags import Metadata, Tag

__all__ = ["Metadata", "Tag", "read_metadata"]
