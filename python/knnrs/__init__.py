"""Nearest neighbours for NumPy arrays and for folders of pictures.

Names load on first use, so that importing knnrs costs neither OpenCV nor scikit-learn.
The stub beside this file is the one list of them.
"""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
