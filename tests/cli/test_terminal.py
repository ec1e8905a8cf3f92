import io
import sys
import threading

import pytest

from knnrs.cli import terminal
from knnrs.progress import stage


@pytest.mark.parametrize("is_terminal", [True, False])
def test_a_slow_stage_is_shown_as_a_bar_or_as_plain_lines(monkeypatch, is_terminal):
    shown = threading.Event()

    class Screen(io.StringIO):
        def isatty(self):
            return is_terminal

        def write(self, text):
            if "3 of 10" in text:
                shown.set()
            return super().write(text)

    monkeypatch.setenv("TERM", "xterm")
    monkeypatch.setattr(sys, "stderr", screen := Screen())
    monkeypatch.setattr(terminal, "_SECONDS_BEFORE_BAR", 0.01)
    monkeypatch.setattr(terminal, "_SECONDS_BETWEEN_LINES", 0.01)
    with terminal.reporting(), stage("Reading pictures", 10) as advance:
        advance(3)
        assert shown.wait(30)
    assert "Reading pictures" in screen.getvalue()
    assert ("\x1b" in screen.getvalue()) == is_terminal
