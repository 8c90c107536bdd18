"""What the commands print, and their exit codes."""

from collections.abc import Sequence
from pathlib import Path

import typer

from expr_pca.messages import printable

BAD_INPUT = 2
FINDING = 3


def tell(text: str, *, err: bool = False) -> None:
    typer.echo(printable(text), err=err)


def tell_written(paths: Sequence[Path]) -> None:
    others = ", ".join(path.name for path in paths[1:])
    tell(f"\nWrote {paths[0]}" + (f"\nand, beside it, {others}" if others else ""))
