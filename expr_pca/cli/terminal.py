"""What the commands print, and their exit codes."""

import io
import sys
import textwrap
from collections.abc import Sequence
from pathlib import Path

from expr_pca.messages import printable

BAD_INPUT = 2
FINDING = 3


def allow_any_text() -> None:
    """Escape what the terminal's encoding lacks, as standard error does, where Python would stop."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")


def tell(text: str, *, err: bool = False) -> None:
    print(printable(text), file=sys.stderr if err else sys.stdout, flush=True)


def tell_written(paths: Sequence[Path]) -> None:
    tell(f"\nWrote {paths[0]}")
    if others := ", ".join(path.name for path in paths[1:]):
        tell(textwrap.fill(f"and, beside it, {others}", 100, break_long_words=False, break_on_hyphens=False))
