"""`expr-pca merge`."""

from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

import expr_pca as ep
from expr_pca.cli.terminal import tell, tell_written
from expr_pca.messages import InputError, counted, listing

_FORMATS = (".h5ad", ".zarr")


def _each(metavar: str, text: str) -> Any:
    return Option(metavar=f"[STUDY=]{metavar}", help=f"{text} For one study, or for all. Repeatable.")


def merge(
    matrices: Annotated[list[Path], Argument(metavar="MATRIX...", help="Two or more studies, in any format of qc.")],
    output: Annotated[Path, Option("--output", "-o", metavar="FILE", help="The .h5ad or .zarr to write.")],
    samples: Annotated[
        list[Path] | None, Option(metavar="SHEET", help="A sheet for each MATRIX, in their order, or one for all.")
    ] = None,
    name: Annotated[
        list[str] | None, Option("--name", metavar="STUDY", help="A name for each MATRIX. By default its file's.")
    ] = None,
    union: Annotated[bool, Option("--union", help="Keep the genes that only some studies have, with gaps.")] = False,
    rename: Annotated[
        list[str] | None, Option(metavar="OLD=NEW", help="Rename a column or a level, as in tumour=Tumor. Repeatable.")
    ] = None,
    apart: Annotated[
        list[str] | None, Option(metavar="COL", help="A column whose labels are each study's own. Repeatable.")
    ] = None,
    sum_replicates: Annotated[
        str | None, Option(metavar="COL", help="Sum the lanes of each library, named here.")
    ] = None,
    values: Annotated[list[str] | None, _each("KIND", "counts, linear, log or log2.")] = None,
    annotation: Annotated[list[str] | None, _each("FILE", "Gene annotation, such as a platform's table.")] = None,
    tx2gene: Annotated[list[str] | None, _each("FILE", "A transcript-to-gene table.")] = None,
    select: Annotated[list[str] | None, _each("NAME", "Which object, worksheet or block to read.")] = None,
    layer: Annotated[list[str] | None, _each("NAME", "Which layer or assay to read.")] = None,
    genes: Annotated[list[str] | None, _each("rows|columns", "Where the genes are.")] = None,
    sample_id: Annotated[list[str] | None, _each("COL", "The sheet's id column.")] = None,
    decimal: Annotated[list[str] | None, _each("MARK", "The decimal mark.")] = None,
    exclude: Annotated[list[str] | None, Option(metavar="STUDY=SAMPLE", help="Leave a sample out. Repeatable.")] = None,
) -> None:
    """Put several studies into one file.

    Each is normalised on its own, and their genes are matched. Nothing is corrected: give `study` as the batch.

    \b
      expr-pca merge a.tsv b.tsv --samples a.csv --samples b.csv -o merged.h5ad
      expr-pca qc merged.h5ad --phenotype condition --batch study -o qc
    """
    from expr_pca import io
    from expr_pca.workflow.source import Source

    if output.suffix.lower() not in _FORMATS:
        raise InputError(
            f"-o must be an .h5ad or .zarr, which can hold the sheet and the weights too; not {output.name}."
        )
    if len(matrices) < 2:
        raise InputError("Give two or more matrices to merge.")
    studies = _names(matrices, name)
    given = {"values": values, "annotation": annotation, "tx2gene": tx2gene, "select": select, "layer": layer}
    given |= {"genes": genes, "sample_id": sample_id, "decimal": decimal, "exclude": exclude}
    sources = {
        study: Source(matrix, sheet, _options_of(study, studies, given))
        for study, matrix, sheet in zip(studies, matrices, _sheets(samples or [], len(matrices)), strict=True)
    }
    for source in sources.values():
        source.check_outputs(output)
    merged = ep.merge(sources, union=union, rename=_renamings(rename or []), apart=apart, sum_replicates=sum_replicates)
    io.write_h5ad(merged, output)
    tell_written([output])
    tell("Its column 'study' is a batch: give it to qc with --batch study, or put it in the design of top.")


def _names(matrices: list[Path], given: list[str] | None) -> list[str]:
    """The files' names without their extensions; or their folders', or both, if that is what tells them apart."""
    if given:
        if len(set(given)) != len(given) or len(given) != len(matrices):
            raise InputError(f"--name needs a different name for each of the {len(matrices)} matrices.")
        return given
    paths = [path.absolute() for path in matrices]
    stems, folders = [path.name.partition(".")[0] for path in paths], [path.parent.name for path in paths]
    both = [f"{folder}_{stem}" for folder, stem in zip(folders, stems, strict=True)]
    for names in (stems, folders, both, [path.name for path in paths]):
        if len(set(names)) == len(names) and all(names):
            return names
    raise InputError("The files' names do not tell the studies apart. Give each a --name.")


def _sheets(sheets: list[Path], n_matrices: int) -> list[Path | None]:
    if len(sheets) not in (0, 1, n_matrices):
        raise InputError(
            f"There are {n_matrices} matrices and {counted(len(sheets), 'sheet')}. Give a --samples for each matrix, "
            "in the same order, or one for all. A study that needs none takes `--samples -`."
        )
    each = sheets if len(sheets) == n_matrices else [next(iter(sheets), Path("-"))] * n_matrices
    return [None if sheet == Path("-") else sheet for sheet in each]


def _options_of(study: str, studies: list[str], given: dict[str, list[str] | None]) -> Any:
    options: dict[str, Any] = {}
    for option, texts in given.items():
        own, shared = [], []
        for text in texts or ():
            owner, has_owner, value = text.partition("=")
            if (has_owner or option == "exclude") and owner not in studies:
                raise InputError(
                    f"--{option.replace('_', '-')} {text} must start with a study's name and =. The studies are "
                    f"{listing(studies)}."
                )
            if not has_owner:
                shared.append(text)
            elif owner == study:
                own.append(value)
        if not (chosen := own or shared):
            continue
        if len(chosen) > 1 and option != "exclude":
            raise InputError(f"--{option.replace('_', '-')} is given twice for {study!r}, and only one can count.")
        is_file = option in ("annotation", "tx2gene")
        options[option] = chosen if option == "exclude" else Path(chosen[0]) if is_file else chosen[0]
    return options


def _renamings(texts: list[str]) -> dict[str, str]:
    pairs = [text.partition("=")[::2] for text in texts]
    if not all(old and new for old, new in pairs) or len(dict(pairs)) < len(set(pairs)):
        raise InputError("--rename takes OLD=NEW, such as tumour=Tumor, with one new name for each old one.")
    return dict(pairs)
