"""The commands that have no race of their own, beside what people use for each job."""

import shutil
import sys
from pathlib import Path

from benchmarks.harness import case, data_folder, scratch_folders, show_figure, show_ratio
from benchmarks.processes import KNNRS, run

_CLEANVISION = "import sys, cleanvision; cleanvision.Imagelab(data_path=sys.argv[1]).find_issues()"
_PERCEPTUAL_HASHES = """
import sys, pathlib, imagehash, PIL.Image
def hashes(folder):
    return {imagehash.phash(PIL.Image.open(path)) for path in pathlib.Path(folder).rglob("*.jpg")}
print(len(hashes(sys.argv[1]) & hashes(sys.argv[2])))
"""
_CHECKSUMS = 'find "$1" "$2" -type f -exec sha256sum {} + | sort'


@case
def other_commands() -> None:
    """On 30 and on 1,515 Caltech pictures, from an empty store. The peers do less: see the results page."""
    for classes in (2, 101):
        with scratch_folders() as (folder, stores):
            for part in ("train", "test"):
                for source in sorted((data_folder("caltech101") / part).iterdir())[:classes]:
                    shutil.copytree(source, folder / part / source.name)
            shutil.copytree(folder / "train", folder / "backup")
            print(f"{15 * classes} pictures a folder")
            _race_commands(folder, stores)


def _race_commands(folder: Path, stores: Path) -> None:
    train, test, backup = (folder / name for name in ("train", "test", "backup"))

    def seconds(name: str, *arguments: object) -> float:
        return run(*KNNRS, name, *arguments, "--store", stores / name).wall

    for name, arguments, peer, command in [
        ("audit", [train], "cleanvision", [sys.executable, "-c", _CLEANVISION, train]),
        ("leaks", [test, train], "ImageHash", [sys.executable, "-c", _PERCEPTUAL_HASHES, test, train]),
        ("missing", [train, backup], "sha256sum", ["sh", "-c", _CHECKSUMS, "sh", train, backup]),
    ]:
        show_ratio(name, seconds(name, *arguments, "--csv"), {peer: run(*command).wall}, target=2)
    show_figure("split, s", seconds("split", train, "--csv"))
    listed, aside = folder / "list.csv", folder / "aside"
    show_figure("duplicates, s", seconds("duplicates", train, backup, "--prefer", train, "--output", listed))
    show_figure("quarantine, s", seconds("quarantine", listed, aside, "--apply"))
    show_figure("quarantine --undo, s", seconds("quarantine", aside, "--undo", "--apply"))
