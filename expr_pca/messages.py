"""How the package speaks: its error, its warning and its log."""

import logging
import re
import sys
from collections.abc import Iterable


class InputError(ValueError):
    """Bad input. The message names the file, column, sample or gene, and the way out."""


class StudyWarning(UserWarning):
    """A step ran, but its result is likely to mislead."""


class _DefaultHandler(logging.Handler):
    """Write to standard error, unless the program has set up logging of its own."""

    def emit(self, record: logging.LogRecord) -> None:
        if not logging.getLogger().handlers:
            print(printable(self.format(record)), file=sys.stderr)


log = logging.getLogger("expr_pca")
log.addHandler(_DefaultHandler())
if log.level == logging.NOTSET:
    log.setLevel(logging.INFO)


def listing(names: Iterable[object], limit: int = 8) -> str:
    """Quote the first few names for a message, and count the rest."""
    names = list(names)
    shown = ", ".join(repr(str(name)) for name in names[:limit])
    return shown if len(names) <= limit else f"{shown} and {len(names) - limit:,} more"


def counted(n: int, noun: str, plural: str | None = None) -> str:
    """'1 sample', '2 samples'."""
    return f"{n:,} {noun if n == 1 else plural or noun + 's'}"


def printable(text: str) -> str:
    """Text without control characters, with which a name in a file could steer the terminal."""
    return re.sub(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]", "?", text)


def joined(names: Iterable[object]) -> str:
    """'a', 'a and b', 'a, b and c'."""
    *first, last = [str(name) for name in names] or [""]
    return f"{', '.join(first)} and {last}" if first else last


def sentence(text: str) -> str:
    return f"{text[:1].upper()}{text[1:]}{'' if text.endswith(('.', '?')) else '.'}"


def quoted(names: Iterable[object]) -> str:
    """All of the names, each in quotes: 'a', 'b' and 'c'."""
    return joined(repr(str(name)) for name in names)
