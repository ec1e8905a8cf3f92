"""Labels from the folders that pictures lie in."""

from collections.abc import Mapping, Sequence
from typing import TypeVar

Picture = TypeVar("Picture")

_SPLIT_FOLDERS = {"train", "test", "val", "valid", "validation"}


def class_folder_labels(folders: Mapping[Picture, Sequence[str]]) -> dict[Picture, str]:
    """Each picture's first folder. Where those are only such as `train` and `test`, it is the second."""
    is_split = {names[0].lower() for names in folders.values() if names} <= _SPLIT_FOLDERS
    depth = 1 if is_split and any(len(names) > 1 for names in folders.values()) else 0
    return {picture: names[depth] for picture, names in folders.items() if len(names) > depth}
