"""Every threshold between two pictures and their verdict. Levels are those of 8-bit samples."""

# Which pairs are compared
ALIKE_DISTANCE = 150.0  # The standardised tiny images of a picture and of its resized copy are nearer.
LIKELY_SCORE = 0.45  # The self-join's pairs below this are given up unless their strongest points match.

# Alignment
RATIO = 0.85  # Lowe's ratio test, looser than his 0.8 since the geometry is checked next.
PROBE_RATIO = 0.7  # The first look at a few points has no geometry to lean on.
WEAK_TOLERANCE = 0.35  # Of the distance between two matches: what perspective adds to a turn and a scale.
MIN_INLIERS = 5  # Three points fix an affine transform; two more confirm it.
RELATED_INLIERS = 10  # Unrelated pictures have fewer by chance, so fewer need the pixels' support.
KEYPOINT_ERROR = 1.5  # In SIFT's pixels. A transform that misses most matches by more is not the right one.

# Reproduction. A block's tolerance comes from the first four, and its excess is counted in tolerances.
ROUNDING = 1.0  # Levels by which two resizers or codecs differ in rounding alone.
FULL_RANGE = 32  # Pictures that use fewer levels, such as masks, get that much less for rounding.
MODEL_ERROR = 0.25  # Of the encoding's error and of the local detail, for encoders and filters not tried.
CHROMA_TOLERANCE = 1.5  # Times that of luma, since codecs keep chroma more coarsely.
BLOCK_EXCESS = 1.8  # In the worst block. Copies stay near 1, and a changed digit or a small dot is above 2.
MEAN_EXCESS = 0.2  # Over the picture. A second shot from a tripod, with noise of 2 levels, is above 0.5.
REDUCED_MEAN_EXCESS = 0.75  # The same after a reduction, where an untried filter errs everywhere.
PATCH_SHARE = 0.02  # If all but this share of the blocks come out exactly, those were altered.
PEAK_EXCESS = 2.3  # A codec's worst error is seldom this many times that of its next few worst places.
PEAK_LEVELS = 3.0  # On plain pictures a codec has lone errors of a few levels, and a stroke has ten or more.
RATE_EXCESS = 1.3  # A WebP or HEIF this much longer than an equally faithful JPEG holds something more.
INHERITED_SHARE = 0.15  # A picture with this many more coefficients near a JPEG's lattice was made from it.
OUTSIDE_SHARE = 0.05  # A picture with more of them outside a JPEG's quantiser cells is not its source.
BELL_SHARE = 0.56  # A `bell_shaped` above that of a JPEG made from a noisy version, which is near a half.
DETAIL_LOSS = 1.25  # Such a codec errs this much more in detail than on flat ground. Added noise gives 1.
CLEAR_LEAD = 2.0  # An error is clearly less than another if it is this many times less.

# Edited or similar, from cells of 16 x 16 pixels
CORRELATION = 0.6  # Two cells show the same thing. Compression at quality 15 leaves about 0.8.
STILL_PIXELS = 0.05  # Registration is this exact for an edit. Parallax and lenses move a second shot more.
SHIFT_SHARE = 0.15  # Of a cell's difference. A shift explains this much of mere noise by chance.
UNCHANGED_SHARE = 0.65  # Of the cells with detail. Edits keep over 0.7, and second shots seldom 0.6.
CORRELATED_SHARE = 0.3  # Pictures that share only a logo, a frame or a plot's axes have less.
RULED_SHARE = 0.02  # Of a cell's slopes. With less in the mixed derivative, it has only rules.
LEAST_CELLS = 16  # With detail in fewer, such a share proves nothing.
CHANGE_EXCESS = 4.0  # A changed region differs by this many times the pair's own noise.
