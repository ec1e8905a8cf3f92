"""Installs knnrs into clean environments outside the checkout, and uses it there as a newcomer would.

    python tests/check_install.py REQUIREMENT...

A requirement is a wheel or a git+file address. Each is tried alone, and over an older desktop OpenCV,
whose files the headless build then shares. `make test-wheel` builds the wheel and runs this.
"""

import json
import os
import subprocess
import sys
import tempfile
import venv
from pathlib import Path

DEMO_PICTURES = Path(__file__).resolve().parents[1] / "examples" / "demo_pictures.py"


def check(requirement, already_installed, scratch):
    print(f"Installing {requirement} over {already_installed or 'nothing'}", flush=True)
    with tempfile.TemporaryDirectory(dir=scratch) as home:
        builder = venv.EnvBuilder(with_pip=True)
        builder.create(home)
        programs = Path(builder.ensure_directories(home).bin_path)
        environment = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}
        environment |= {"KNNRS_CACHE": str(Path(home, "cache")), "PIP_DISABLE_PIP_VERSION_CHECK": "1"}

        def run(program, *arguments):
            command = [programs / program, *arguments]
            return subprocess.check_output(command, cwd=scratch, env=environment, encoding="utf-8")

        def knnrs(command):
            return json.loads(run("knnrs", *command.split(), "--json", "--html", Path(home, "page.html")))

        for package in [*already_installed, requirement]:
            run("python", "-m", "pip", "install", "--quiet", "--no-compile", package)
        assert Path(run("python", "-c", "import knnrs; print(knnrs.__file__)")).resolve().is_relative_to(home)

        matches = knnrs("search photos query.jpg")
        assert Path(matches[0]["path"]).name.startswith("coffee"), matches
        copies = {Path(row["path"]).name for row in knnrs("duplicates photos backup --prefer photos --all")}
        assert {"IMG_0042.jpg", "cat-mirrored.jpg", "coffee-cropped.jpg"} <= copies, copies
        labels = knnrs("classify labelled unlabelled")
        assert sum(Path(row["path"]).name.startswith(row["label"]) for row in labels) >= 10, labels
        print("  search, duplicates and classify work", flush=True)


def main(requirements):
    with tempfile.TemporaryDirectory() as scratch:
        subprocess.run([sys.executable, DEMO_PICTURES, scratch], check=True)
        for requirement in requirements:
            located = requirement if "://" in requirement else str(Path(requirement).resolve(strict=True))
            for already_installed in [], ["opencv-python<5"]:
                check(located, already_installed, Path(scratch).resolve())


if __name__ == "__main__":
    if len(sys.argv) < 2:
        sys.exit(__doc__)
    main(sys.argv[1:])
