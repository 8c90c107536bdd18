"""A status line on a terminal, for a run that takes more than a moment."""

import logging
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from expr_pca.messages import printable, stage

#: A shorter run shows nothing, and does not pay for loading rich.
_QUIET_SECONDS = 2.0


class _Status(logging.Handler):
    """The latest stage and the time taken, as rich draws them."""

    def __init__(self) -> None:
        super().__init__()
        self.text, self.started = "Starting", time.monotonic()

    def emit(self, record: logging.LogRecord) -> None:
        self.text = printable(record.getMessage())

    def __rich__(self) -> Any:
        from rich.text import Text

        return Text(f"{self.text} ... {time.monotonic() - self.started:.0f} s", no_wrap=True, overflow="ellipsis")


@contextmanager
def showing_progress() -> Iterator[None]:
    if not sys.stderr.isatty():
        yield
        return
    status, finished = _Status(), threading.Event()
    thread = threading.Thread(target=_show, args=(status, finished), daemon=True)
    stage.addHandler(status)
    thread.start()
    try:
        yield
    finally:
        finished.set()
        thread.join()
        stage.removeHandler(status)


def _show(status: _Status, finished: threading.Event) -> None:
    if finished.wait(_QUIET_SECONDS):
        return
    from rich.console import Console
    from rich.live import Live

    console = Console(stderr=True, soft_wrap=True)
    with Live(status, console=console, transient=True, refresh_per_second=2, redirect_stdout=sys.stdout.isatty()):
        finished.wait()
