"""Runs the knnrs commands on sample pictures, and gathers their pages in FOLDER/index.html.

python examples/demo.py [FOLDER]
"""

import argparse
import html
import os
import subprocess
import sys
from pathlib import Path

from demo_pictures import make_pictures

# Each command also gets `--html NAME.html`.
STEPS = {
    "search": ("Where else is this?", "search photos query.jpg -k 5"),
    "duplicates": (
        "Which files can go? The page of knnrs review, as a file",
        "duplicates photos backup --prefer photos",
    ),
    "cluster": ("Which pictures show the same thing?", "cluster photos"),
    "classify": ("Labels from six examples each", "classify labelled unlabelled"),
    "audit": ("What is wrong with this data set?", "audit dataset"),
    "leaks": ("Which pictures of one folder are in another?", "leaks backup photos"),
    "layout": (
        "The same composition under other light",
        "search photos backup/coins-brighter.jpg -k 5 --by layout",
    ),
}
PAGE = """<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<title>knnrs demo</title>
<style>
:root {{ color-scheme: light dark; }}
body {{ max-width: 1400px; margin: 24px auto; padding: 0 24px; font: 16px system-ui, sans-serif; }}
iframe {{ width: 100%; height: 640px; border: 1px solid #8886; border-radius: 8px; }}
</style>
<h1>knnrs demo</h1>
{sections}
<script>
addEventListener("load", () => document.querySelectorAll("iframe").forEach(frame => {{
  const page = frame.contentDocument.documentElement;
  new ResizeObserver(() => frame.style.height = page.offsetHeight + 1 + "px").observe(page);
}}));
</script>
</html>
"""
SECTION = """<h2>{title}</h2>
<p><code>knnrs {command}</code> &middot; <a href="{name}.html">open this page alone</a></p>
<iframe title="{title}" srcdoc="{page}"></iframe>
"""


def main(folder: Path) -> None:
    make_pictures(folder)
    # The demo's stores stay with its pictures, and so go when they do.
    environment = {**os.environ, "KNNRS_CACHE": str(folder / ".cache")}
    sections = []
    for name, (title, arguments) in STEPS.items():
        command = f"{arguments} --html {name}.html"
        print(f"\n# {title}\n$ knnrs {command}", flush=True)
        subprocess.run(
            [sys.executable, "-m", "knnrs", *command.split()], cwd=folder, env=environment, check=True
        )
        page = html.escape((folder / f"{name}.html").read_text("utf-8"))
        sections.append(SECTION.format(name=name, title=title, command=command, page=page))
    index = folder / "index.html"
    index.write_text(PAGE.format(sections="".join(sections)), "utf-8")
    print(f"\nOpen {index.as_uri()}")
    print(f"To move the copies aside and back: knnrs review {folder / 'photos'} {folder / 'backup'}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("folder", type=Path, nargs="?", default="demo")
    main(parser.parse_args().folder.resolve())
