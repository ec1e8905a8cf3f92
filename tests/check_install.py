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
import urllib.request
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
        environment |= {
            "KNNRS_CACHE": str(Path(home, "cache")),
            "KNNRS_DECISIONS": str(Path(home, "decisions")),
        }
        environment["PIP_DISABLE_PIP_VERSION_CHECK"] = "1"

        def run(program, *arguments):
            command = [programs / program, *arguments]
            return subprocess.check_output(command, cwd=scratch, env=environment, encoding="utf-8")

        for package in [*already_installed, requirement]:
            run("python", "-m", "pip", "install", "--quiet", "--no-compile", package)
        assert Path(run("python", "-c", "import knnrs; print(knnrs.__file__)")).resolve().is_relative_to(home)

        used = {"review"}

        def knnrs(command):
            used.add(command.split()[0])
            return run("knnrs", *command.split())

        use_picture_commands(lambda command: json.loads(knnrs(f"{command} --json --html page.html")))
        use_other_commands(knnrs, scratch)
        review(programs / "knnrs", scratch, environment)
        commands = run("python", "-c", "import knnrs.cli; print(*knnrs.cli.COMMANDS)").split()
        assert used == set(commands), used
        print(f"  all {len(used)} commands work", flush=True)


def names(rows):
    return {Path(row["path"]).name for row in rows}


def use_picture_commands(rows):
    assert Path(rows("search photos query.jpg")[0]["path"]).name.startswith("coffee")
    assert {"IMG_0042.jpg", "cat-mirrored.jpg"} <= names(
        rows("duplicates photos backup --prefer photos --all")
    )
    assert "coffee-cropped.jpg" in names(rows("leaks backup photos"))
    assert {"cat.jpg", "cat-from-left.jpg"} <= names(rows("cluster photos"))
    assert rows("compare photos/cat.jpg backup/cat-mirrored.jpg")[0]["kind"] == "edited"
    labels = rows("classify labelled unlabelled")
    assert sum(Path(row["path"]).name.startswith(row["label"]) for row in labels) >= 10, labels
    assert {"mislabelled", "blurry", "blank"} <= {row["issue"] for row in rows("audit dataset")}


def use_other_commands(knnrs, scratch):
    def rows(command):
        return json.loads(knnrs(f"{command} --json"))

    assert "handwriting.jpg" in names(rows("missing backup photos"))
    assert {row["split"] for row in rows("split dataset --test 0.3")} == {"train", "test"}
    assert rows("evaluate retrieval labelled")["tables"]["retrieval"]
    knnrs("duplicates photos backup --prefer photos --output list.csv")
    knnrs("quarantine list.csv aside --apply")
    assert not (scratch / "backup/IMG_0042.jpg").exists()
    knnrs("quarantine aside --undo --apply")
    assert (scratch / "backup/IMG_0042.jpg").exists()
    knnrs("index unlabelled")
    stores = len(rows("info"))
    knnrs("forget unlabelled")
    assert len(rows("info")) == stores - 1


def review(program, scratch, environment):
    command = [program, "review", "photos", "backup", "--no-browser"]
    with subprocess.Popen(command, cwd=scratch, env=environment, stdout=subprocess.PIPE, text=True) as server:
        try:
            direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
            assert b"astronaut-small.jpg" in direct.open(server.stdout.readline().strip()).read()
        finally:
            server.terminate()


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
