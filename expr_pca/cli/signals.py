"""End a run in one line, and with its scratch files removed, when it is told to stop."""

import signal
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from typing import NoReturn

_STOPPING = [getattr(signal, name) for name in ("SIGINT", "SIGTERM", "SIGHUP") if hasattr(signal, name)]


class _Stopped(BaseException):
    """Unwinds the run, so that every clean-up is done."""


@contextmanager
def stoppable() -> Iterator[None]:
    received: list[int] = []

    def stop(number: int, frame: object) -> NoReturn:
        received.append(number)
        raise _Stopped

    heeded = [number for number in _STOPPING if signal.getsignal(number) != signal.SIG_IGN]  # nohup ignores one
    earlier = {number: signal.signal(number, stop) for number in heeded}
    try:
        yield
    except BaseException:  # a library that is interrupted while it loads may raise anything
        if not received:
            raise
        print(f"Stopped by {signal.Signals(received[0]).name}.", file=sys.stderr)
        sys.exit(128 + received[0])
    finally:
        for number, handler in earlier.items():
            signal.signal(number, handler)
