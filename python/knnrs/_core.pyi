from os import PathLike
from typing import final

import numpy as np
from numpy.typing import NDArray

_Path = str | PathLike[str]
_Description = tuple[str, str, list[int]]

__version__: str

def box_means(
    integrals: NDArray[np.float64], xs: NDArray[np.int32], ys: NDArray[np.int32], boxes: NDArray[np.int32]
) -> NDArray[np.float32]: ...
def nearest_in_groups(
    rows: NDArray[np.int8], queries: NDArray[np.int8], groups: NDArray[np.int64]
) -> NDArray[np.int64]: ...
def get_num_threads() -> int: ...
def set_num_threads(count: int) -> None: ...
def save_arrays(
    path: _Path, kind: str, arrays: list[tuple[_Description, NDArray[np.uint8]]], meta: str
) -> None: ...
def vote(
    distances: NDArray[np.float32],
    labels: NDArray[np.int64],
    offsets: NDArray[np.int64],
    background: NDArray[np.float32] | None,
    power: float,
) -> tuple[NDArray[np.int64], NDArray[np.int64], NDArray[np.float32], NDArray[np.int64]]: ...

@final
class MappedFile:
    def __new__(cls, path: _Path, kind: str) -> MappedFile: ...
    def meta(self) -> str: ...
    def arrays(self) -> list[_Description]: ...
    def read(self, name: str, start: int, end: int) -> NDArray[np.uint8]: ...
