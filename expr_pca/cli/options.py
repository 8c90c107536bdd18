"""The arguments that commands share."""

import inspect
from annotationlib import Format
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import wraps
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

from typer import Argument, Option

from expr_pca.cli.startup import quick_imports
from expr_pca.messages import InputError

if TYPE_CHECKING:
    from expr_pca.workflow.source import Source


def _folder(path: Path | None) -> Path | None:
    if path and path.suffix.lower() in (".html", ".tsv", ".csv", ".xlsx", ".json", ".h5ad") and not path.is_dir():
        raise InputError(f"This command writes several files, so -o names a folder, not a file such as {path.name}.")
    return path


DESIGN_TERMS = (
    "Beside the sheet's columns it may hold (1 | subject), hidden factors HF1, surrogate variables SV1 and parts of "
    "the sample ids, id_1."
)
_FOLDER = Option("--output", "-o", metavar="DIR", callback=_folder, help="The folder to write to.")
Folder = Annotated[Path, _FOLDER]
OptionalFolder = Annotated[Path | None, _FOLDER]
Block = Annotated[str | None, Option(metavar="COL", help="The subject column of a paired or repeated design.")]
Reference = Annotated[
    list[str] | None,
    Option(metavar="COL=LEVEL", help="The level that others are compared with. By default the first, alphabetically."),
]
Components = Annotated[
    str | None, Option("--n-comps", metavar="N|all", help="How many components to keep. By default at most 50.")
]
Scale = Annotated[bool | None, Option("--scale/--no-scale", help="Scale each gene to unit variance before PCA.")]
TopVariable = Annotated[int | None, Option("--n-top-genes", metavar="N", help="Run PCA on the N most variable genes.")]
_SEED = Option(min=0, max=2**32 - 1, metavar="N", help="Seeds the permutations.")
Seed = Annotated[int, _SEED]
OptionalSeed = Annotated[int | None, _SEED]
Contrasts = Annotated[
    list[tuple[str, str, str]] | None,
    Option(metavar="COL LEVEL BASELINE", help="Compare two levels. logFC is LEVEL minus BASELINE. Repeatable."),
]
Expressions = Annotated[
    list[str] | None,
    Option(metavar="TEXT", help='Test a contrast of coefficients, such as "groupB - groupC". Repeatable.'),
]
Correlation = Annotated[
    str | None,
    Option(metavar="consensus|X", help="Allow for --block as limma does, with one correlation for all genes."),
]


def _source(
    matrix: Annotated[
        Path,
        Argument(
            metavar="MATRIX",
            help="Genes × samples: text, .xlsx, GCT, GEO series matrix, .rds, .rda, .h5ad, .zarr, or a folder of "
            "per-sample files (HTSeq, STAR, RSEM, Salmon, kallisto).",
        ),
    ],
    samples: Annotated[
        list[Path] | None,
        Option(metavar="SHEET", help="The sample sheet, a row for each sample, joined by id. Repeatable."),
    ] = None,
    genes: Annotated[Literal["auto", "rows", "columns"] | None, Option(help="Where the genes are in MATRIX.")] = None,
    values: Annotated[
        Literal["auto", "counts", "linear", "log", "log2"] | None,
        Option(help="What MATRIX holds: counts, unlogged values (TPM, intensities) or log values to use as they are."),
    ] = None,
    exclude: Annotated[list[str] | None, Option(metavar="SAMPLE", help="Leave a sample out. Repeatable.")] = None,
    annotation: Annotated[
        Path | None, Option(metavar="FILE", help="A table of gene symbols and the like, joined by gene id.")
    ] = None,
    quantile: Annotated[bool | None, Option("--quantile/--no-quantile", help="Also quantile-normalise.")] = None,
    rescale: Annotated[
        bool | None,
        Option(help="Put the samples on one scale, or never (as for spike-in normalised data). By default, if needed."),
    ] = None,
    missing_as_zero: Annotated[
        bool | None, Option("--missing-as-zero/--no-missing-as-zero", help="Read a missing count as 0.")
    ] = None,
    sample_id: Annotated[str | None, Option(metavar="COL", help="The sheet's id column, if several match.")] = None,
    decimal: Annotated[
        Literal[".", ","] | None, Option(help="The decimal mark, if numbers such as 1,234 leave it open.")
    ] = None,
    select: Annotated[
        str | None, Option(metavar="NAME", help="Which object of an R file, worksheet or measure to read.")
    ] = None,
    layer: Annotated[str | None, Option(metavar="NAME", help="Which layer or assay to read, or raw.")] = None,
    tx2gene: Annotated[
        Path | None, Option(metavar="FILE", help="A transcript-to-gene table, for Salmon or kallisto.")
    ] = None,
    strand: Annotated[
        Literal["auto", "unstranded", "forward", "reverse"] | None,
        Option(help="Which of STAR's count columns to read."),
    ] = None,
    lazy: Annotated[
        bool | None, Option("--lazy/--no-lazy", help="Read an .h5ad or .zarr a block at a time. By default, over 1 GB.")
    ] = None,
    scheduler: Annotated[
        str | None, Option(metavar="ADDRESS", help="Run the blocks of a lazy matrix on this Dask cluster.")
    ] = None,
) -> None:
    """Only its signature is used: the arguments of every command that reads a matrix."""


def reads_matrix(command: Callable[..., None]) -> Callable[..., None]:
    """Give a command the input arguments, which it receives as one `Source` in its first parameter."""
    matrix, samples, *rest = shared = list(inspect.signature(_source).parameters.values())
    _, *own = inspect.signature(command, annotation_format=Format.FORWARDREF).parameters.values()
    if any(parameter.name == "config" for parameter in own):  # the file may name the matrix
        matrix = matrix.replace(default=None)

    @wraps(command)
    def run(**arguments: Any) -> None:
        given = {parameter.name: arguments.pop(parameter.name) for parameter in shared}
        if (scheduler := given.pop("scheduler")) is not None:
            if given["lazy"] is False:
                raise InputError("--scheduler runs the blocks of a lazy matrix, so it does not go with --no-lazy.")
            given["lazy"] = True
        with _cluster(scheduler):
            command(_as_source(given), **arguments)

    parameters = [parameter.replace(kind=parameter.KEYWORD_ONLY) for parameter in (matrix, samples, *own, *rest)]
    run.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
    run.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
    return run


def _as_source(given: dict[str, Any]) -> Source:
    with quick_imports(given["matrix"] or Path()):
        from expr_pca.workflow.source import Source

    matrix, samples = given.pop("matrix"), given.pop("samples")
    return Source(matrix, samples[0] if samples and len(samples) == 1 else samples, stated(**given))


@contextmanager
def _cluster(address: str | None) -> Iterator[None]:
    if address is None:
        yield
        return
    try:
        from distributed import Client

        client = Client(address, timeout=10)
    except ImportError as error:
        raise InputError('--scheduler needs Dask. In the expr_pca folder, run: pip install ".[dask]"') from error
    except (OSError, ValueError) as error:
        raise InputError(f"No Dask scheduler answers at {address!r}: {error}") from error
    with client:
        yield


def references(given: list[str] | None) -> dict[str, str]:
    if malformed := [text for text in given or () if "=" not in text]:
        raise InputError(f"--reference takes COL=LEVEL, such as condition=control, not {malformed[0]!r}.")
    chosen: dict[str, str] = {}
    for column, _, level in (text.partition("=") for text in given or ()):
        if chosen.setdefault(column.strip(), level) != level:
            raise InputError(f"--reference gives {column!r} two levels. Name only the one to compare the others with.")
    return chosen


def component_number(text: str | None) -> Any:
    """A number, or the word as it is for `tl.pca` to judge."""
    return int(text) if text and text.isdecimal() else text


def correlation(text: str | None) -> Any:
    if text is None or text == "consensus":
        return text
    try:
        return float(text)
    except ValueError:
        raise InputError(f"--correlation takes `consensus` or a number, not {text!r}.") from None


def stated(**options: Any) -> Any:
    """The options that were given, so that the others keep the library's defaults."""
    return {name: value for name, value in options.items() if value not in (None, [], {})}
