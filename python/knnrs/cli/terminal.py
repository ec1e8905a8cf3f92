"""Standard error: notes, the library's warnings, and progress."""

import logging
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field

from knnrs.progress import Advance, shown_by
from knnrs.report.text import printable

# Quick stages are never drawn, which also spares quick commands the import of rich.
_SECONDS_BEFORE_BAR = 0.4
_SECONDS_BETWEEN_FRAMES = 0.1
_SECONDS_BETWEEN_LINES = 10.0


def note(text: str) -> None:
    print(printable(text), file=sys.stderr, flush=True)


@contextmanager
def reporting() -> Iterator[None]:
    """Shows the library's progress and warnings while the block runs."""
    log, handler, board = logging.getLogger("knnrs"), _NoteHandler(), _Board()
    log.addHandler(handler)
    try:
        with shown_by(board.show):
            yield
    finally:
        board.close()
        log.removeHandler(handler)


class _NoteHandler(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        note(record.getMessage())


@dataclass(eq=False)
class _Stage:
    title: str
    total: int | None
    done: int = 0
    start: float = field(default_factory=time.monotonic)

    def advance(self, steps: int) -> None:
        self.done += steps

    def status(self) -> str:
        if self.total is None:
            return f"{self.done:,}" if self.done else ""
        count = f"{self.done:,} of {self.total:,}"
        if not self.done:
            return count
        left = round((time.monotonic() - self.start) * max(self.total - self.done, 0) / self.done)
        return f"{count}, {left // 60}:{left % 60:02} left"


class _Board:
    """Draws the innermost open stage from a thread: a bar on a terminal, or else a line now and then."""

    def __init__(self) -> None:
        self._stages: list[_Stage] = []
        self._idle = threading.Event()
        self._painter: threading.Thread | None = None

    @contextmanager
    def show(self, title: str, total: int | None) -> Iterator[Advance]:
        stage = _Stage(title, total)
        self._stages.append(stage)
        if self._painter is None:
            self._idle.clear()
            self._painter = threading.Thread(
                target=self._bars if sys.stderr.isatty() else self._lines, daemon=True
            )
            self._painter.start()
        try:
            yield stage.advance
        finally:
            self._stages.remove(stage)
            if not self._stages:
                self.close()

    def close(self) -> None:
        if self._painter is not None:
            self._idle.set()
            self._painter.join()
            self._painter = None

    def _lines(self) -> None:
        while not self._idle.wait(_SECONDS_BETWEEN_LINES):
            for stage in self._stages[-1:]:
                note(f"{stage.title}: {stage.status() or 'working'}")

    def _bars(self) -> None:
        if self._idle.wait(_SECONDS_BEFORE_BAR):
            return
        from rich.console import Console
        from rich.live import Live
        from rich.progress_bar import ProgressBar
        from rich.table import Table
        from rich.text import Text

        with Live(
            console=Console(stderr=True), auto_refresh=False, transient=True, redirect_stdout=False
        ) as live:
            while not self._idle.wait(_SECONDS_BETWEEN_FRAMES):
                row = Table.grid(padding=(0, 1))
                for stage in self._stages[-1:]:
                    bar = ProgressBar(stage.total, stage.done, width=30)
                    row.add_row(Text(stage.title), bar, Text(stage.status()))
                live.update(row, refresh=True)
