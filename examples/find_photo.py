"""Says where else a picture is, and how each match relates to it.

python examples/find_photo.py PICTURE FOLDER...
"""

import sys

import knnrs

if len(sys.argv) < 3:
    sys.exit(__doc__)
picture, *folders = sys.argv[1:]

# The first run indexes the folders; later ones only look at what changed.
photos = knnrs.Collection.open(folders)
for match in photos.search(picture, k=5):
    comparison = knnrs.compare(match.path, picture)
    print(f"{match.score:.2f}  {comparison.kind:9}  {match.path}")
