"""Coverage-guided fuzzing of the parsers that are written in Python. `make fuzz` runs it.

python tests/fuzz_parsers.py pictures|lists [LIBFUZZER OPTION...]
"""

import io
import runpy
import sys
import tempfile
from contextlib import suppress
from pathlib import Path

import atheris

with atheris.instrument_imports(include=["knnrs"]):
    from knnrs.evaluate.vector_files import read_vectors
    from knnrs.images.integrity import find_damage
    from knnrs.images.metadata import read_metadata
    from knnrs.quarantine.rows import read_rows
    from knnrs.sources.label_csv import read_entries

LISTS = [
    b'Labels\r\npath;label\r\n"a;b.jpg";cat\r\nc.jpg;dog\r\n',
    b"path,keeper,sha256,keeper_sha256,removable\n/a,/b,%s,%s,true\n" % (b"a" * 64, b"b" * 64),
    b"\x02\0\0\0abcdefgh" * 2,
]


def pictures(scratch):
    """These never raise."""
    samples = runpy.run_path(str(Path(__file__).parent / "images/test_metadata.py"))
    seeds = [samples["rich"](format) for format in samples["FORMATS"]]
    return seeds, lambda data: (read_metadata(io.BytesIO(data)), find_damage(data))


def lists(scratch):
    """These raise only ValueError."""
    readers = [
        ("a.csv", lambda file: list(read_entries(file))),
        ("b.csv", read_rows),
        ("c.fvecs", read_vectors),
    ]

    def parse(data):
        for name, read in readers:
            (scratch / name).write_bytes(data)
            with suppress(ValueError):
                read(scratch / name)

    return LISTS, parse


if __name__ == "__main__":
    scratch = Path(tempfile.mkdtemp(prefix="knnrs-fuzz-"))
    seeds, parse = {"pictures": pictures, "lists": lists}[sys.argv[1]](scratch)
    (scratch / "corpus").mkdir()
    for number, seed in enumerate(seeds):
        (scratch / "corpus" / str(number)).write_bytes(seed)
    options = [f"-artifact_prefix={scratch}/", "-timeout=5", *sys.argv[2:]]
    atheris.Setup([sys.argv[0], str(scratch / "corpus"), *options], parse)
    atheris.Fuzz()
