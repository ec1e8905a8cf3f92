"""Nearest neighbours of NumPy rows: the typed and documented face of the Rust core."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
