import io
import json
from pathlib import Path

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from knnrs.report.records import write_csv, write_json, write_table
from knnrs.report.text import file_size, printable


def test_a_spreadsheet_runs_no_cell():
    out = io.BytesIO()
    write_csv(out, [{"label": "=1+1", "margin": -0.5}, {"label": "@x", "margin": None}], ["label", "margin"])
    assert out.getvalue().split() == [b"label,margin", b"'=1+1,-0.5", b"'@x,"]


def test_json_is_strict_and_takes_numpy_values_and_paths():
    out, record = io.StringIO(), {"a": np.float32(0.5), "b": float("nan"), "c": Path("x"), "d": np.True_}
    write_json(out, [record], list(record))
    assert json.loads(out.getvalue()) == [{"a": 0.5, "b": None, "c": "x", "d": True}]


def test_columns_line_up_under_wide_characters():
    out = io.StringIO()
    write_table(out, [{"name": "写真", "n": 1}, {"name": "abcde", "n": 100}], ["name", "n"])
    assert out.getvalue().splitlines() == ["name     n", "写真     1", "abcde  100"]


@given(st.text(st.characters()))
def test_printable_text_is_one_line_that_can_be_encoded(text):
    shown = printable(text)
    assert len(shown.encode().decode().splitlines()) <= 1 and "\x1b" not in shown


def test_file_sizes():
    assert [file_size(size) for size in (0, 999, 999_900, 7.25e9)] == [
        "0 bytes",
        "999 bytes",
        "1 MB",
        "7.25 GB",
    ]
