"""Which pictures are blank or blurry, by the measures of `features.quality`.

A picture must also stand out in its data set, where all may be faint, or soft as enlarged thumbnails are.
"""

import numpy as np
from numpy.typing import NDArray

Scores = NDArray[np.float64]

# Levels of 255. A photo spans over 40, and one at a tenth of its exposure under 25.
_BLANK_CONTRAST = 24
# Stars and a far moon stand out by over 150 levels, and the noise of a dark frame by under 20.
_SUBJECT_SPECK = 64
# No sensor gives a ground this even, so a speck on it is a mark on a blank picture.
_FLAT_CONTRAST = 1
# That of a Gaussian blur of about 2 pixels. One sharp photo in a thousand has more than 0.65.
_BLURRY = 0.72
# Against the best quarter of the data set.
_FAINTER, _BLURRIER = 4, 1.25


def blank_and_blurry(measures: NDArray[np.float32]) -> tuple[Scores, Scores]:
    """Two scores for each row of measures: up to 1 for the worst, and NaN if there is no such issue."""
    blur, contrast, speck = measures.astype(np.float64).T
    faint = min(_BLANK_CONTRAST, np.quantile(contrast, 0.75) / _FAINTER)
    blank = ((contrast <= faint) & (speck < _SUBJECT_SPECK)) | (contrast < min(_FLAT_CONTRAST, faint))
    usual = 0 if blank.all() else np.quantile(blur[~blank], 0.25)
    blurry = ~blank & (blur > max(_BLURRY, _BLURRIER * usual))
    return np.where(blank, 1 - contrast / 255, np.nan), np.where(blurry, blur, np.nan)
