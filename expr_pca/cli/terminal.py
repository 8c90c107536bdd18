"""What the commands print, and their exit codes."""

import io
import sys
from collections.abc import Sequence
from pathlib import Path

import typer

from expr_pca.messages import printable

BAD_INPUT = 2
FINDING = 3


def allow_any_text() -> None:
    """Escape what the terminal's encoding lacks, as standard error does, where Python would stop."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")


def tell(text: str, *, err: bool = False) -> None:
    typer.echo(printable(text), err=err)


def tell_written(paths: Sequence[Path]) -> None:
    others = ", ".join(path.name for path in paths[1:])
    tell(f"\nWrote {paths[0]}" + (f"\nand, beside it, {others}" if others else ""))
