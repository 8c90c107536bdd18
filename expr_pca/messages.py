"""How the package speaks: its error, its warning and its log."""

import logging
import re
import shlex
import sys
from collections.abc import Iterable
from contextvars import ContextVar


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


#: Names the stage that a job has reached, for the command's status line. Nothing else shows it.
stage = logging.getLogger("expr_pca.stage")
stage.propagate = False
stage.setLevel(logging.INFO)

#: True while a command runs, so that messages name its flags and not Python's arguments.
in_terminal = ContextVar("in_terminal", default=False)
#: The flags that are not simply their argument's name with hyphens.
_FLAGS = {"covariates": "covariate"}


def for_reader(*, python: str, terminal: str) -> str:
    """The wording for whoever made this run. Call it when the message is made, never on import."""
    return terminal if in_terminal.get() else python


def option(name: str, value: object = None) -> str:
    """An option as this run's user would type it: `batch='lane'` or `--batch lane`; bare, `batch=` or `--batch`."""
    if not in_terminal.get():
        return f"{name}=" if value is None else f"{name}={value!r}"
    flag = _FLAGS.get(name, name).replace("_", "-")
    if value is None or isinstance(value, bool):
        return f"--no-{flag}" if value is False else f"--{flag}"
    values = value if isinstance(value, list) else [value]
    return " ".join(f"--{flag} {shlex.quote(str(each))}" for each in values)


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
