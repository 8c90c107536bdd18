"""The commands, gathered, and how a run ends."""

import sys
import warnings
from collections import Counter
from collections.abc import Sequence
from typing import Annotated, Any

import typer
from typer.core import TyperCommand

from expr_pca import __version__
from expr_pca.cli import correct, merge, pca, qc, top
from expr_pca.cli.progress import showing_progress
from expr_pca.cli.terminal import BAD_INPUT, allow_any_text, tell
from expr_pca.messages import InputError, StudyWarning, in_terminal, log


class _Command(TyperCommand):
    """Refuses a repeated option of which only the last would count."""

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        _, _, given = self.make_parser(ctx).parse_args(args=list(args))
        for option, times in Counter(given).items():
            if times > 1 and not option.multiple:
                names = " or ".join([*option.opts, *option.secondary_opts])
                raise InputError(f"{names} is given {times} times, and only one can count.")
        return super().parse_args(ctx, args)


app = typer.Typer(
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110},
)
for command in (qc.demo, qc.qc, pca.pca, top.top, correct.correct, merge.merge):
    app.command(cls=_Command)(command)

_LIST_OPTIONS = {
    "--phenotype",
    "--batch",
    "--covariate",
    "--keep",
    "--exclude",
    "--reference",
    "--remove",
    "--allow-loss",
}


def _show_version(asked: bool) -> None:
    if asked:
        tell(f"expr-pca {__version__}")
        raise typer.Exit


@app.callback()
def _root(
    version: Annotated[bool, typer.Option("--version", callback=_show_version, help="Show the version.")] = False,
) -> None:
    """PCA, batch-effect QC and top genes for microarray and bulk RNA-seq studies.

    Start with `expr-pca demo`. Exit codes: 0 done, 2 bad input or usage, 3 a finding at or above --fail-on.
    """


def run(arguments: Sequence[str] | None = None) -> None:
    allow_any_text()
    words = _repeat_list_options(sys.argv[1:] if arguments is None else arguments)
    with warnings.catch_warnings(), in_terminal.set(True):
        warnings.simplefilter("default", StudyWarning)
        warnings.showwarning = lambda message, *_, **__: log.warning("Warning: %s", message)
        try:
            with showing_progress():
                app(words, prog_name="expr-pca")
        except (InputError, OSError) as error:
            _fail(str(error))
        except MemoryError:
            _fail("Out of memory. Save the matrix as .h5ad or .zarr and give --lazy, to work on it a block at a time.")


def _fail(message: str) -> None:
    tell(f"Error: {message}", err=True)
    sys.exit(BAD_INPUT)


def _repeat_list_options(arguments: Sequence[str]) -> list[str]:
    """Read `--batch a b` as `--batch a --batch b`, where MATRIX or its config comes first, so `b` is no matrix."""
    words = list(arguments[:2])
    matrix_is_first = (
        len(words) == 2 and words[0] != "merge" and (words[1] == "--config" or not words[1].startswith("-"))
    )
    for word in arguments[2:]:
        if matrix_is_first and words[-2] in _LIST_OPTIONS and not word.startswith("-"):
            words.append(words[-2])
        words.append(word)
    return words
