"""`read`: from any source and its sample sheet to one checked AnnData."""

import os
from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import Any, Literal

import pandas as pd
from anndata import AnnData

from expr_pca.core.blocks import is_lazy
from expr_pca.io import checks, inputs, sources
from expr_pca.io.annotation_files import read_annotation
from expr_pca.io.cells import as_text, as_texts
from expr_pca.io.column_types import typed
from expr_pca.io.ids import match
from expr_pca.io.orientation import oriented
from expr_pca.io.parsed import Parsed, Request
from expr_pca.io.sample_columns import sorted_columns, without_words
from expr_pca.io.sheet import Key, Sheet, joined, matching
from expr_pca.io.sidecar import read_sidecar
from expr_pca.io.staging import FilePath
from expr_pca.messages import InputError, counted, listing, option
from expr_pca.study import slots
from expr_pca.study.columns import Columns, names
from expr_pca.study.corrected import describe, set_origin


def read(
    source: FilePath | pd.DataFrame | AnnData,
    samples: FilePath | pd.DataFrame | Sequence[FilePath | pd.DataFrame] | None = None,
    *,
    genes: Literal["auto", "rows", "columns"] = "auto",
    annotation: FilePath | pd.DataFrame | None = None,
    exclude: str | Iterable[str] | None = None,
    columns: Columns = None,
    sample_id: str | None = None,
    layer: str | None = None,
    select: str | None = None,
    tx2gene: FilePath | pd.DataFrame | None = None,
    strand: Literal["auto", "unstranded", "forward", "reverse"] = "auto",
    decimal: Literal[".", ","] | None = None,
    lazy: Literal["auto"] | bool = "auto",
) -> AnnData:
    """Read an expression matrix, and join its sample sheet by id.

    Parameters
    ----------
    source
        Delimited text (plain or compressed), a workbook, a GEO series matrix, a GCT, .rds or .rda, .h5ad or .zarr;
        a folder of HTSeq, STAR, featureCounts, RSEM, Salmon or kallisto files; a DataFrame or an AnnData.
        The source is left unchanged. A matrix in memory is shared with the result, not copied.
    samples
        The sample sheet: delimited text, a workbook, a GEO series matrix, a CLS, .rds or .rda, or a DataFrame.
        A list of sheets may describe different samples, or give different columns for the same ones.
    genes
        Whether the source has its genes in "rows" (an AnnData's `obs`) or in "columns". With "auto" the sheet's ids
        decide; without a sheet, a table has them in rows and an AnnData in `var`.
    annotation
        A table with a column of gene ids, a GTF or GFF3, or GEO's GPL table, .annot or family SOFT file, for `var`.
    exclude
        Samples to leave out, by their ids in the matrix or in the sheet.
    columns
        The sheet's columns that will be used. Repeated rows of a sample must agree on them.
    sample_id
        The sheet's column of ids, if several fit.
    layer
        The layer of an AnnData ("raw" for its `raw`), or the assay of an R object, that holds the values.
    select
        The object of an .rda or the worksheet of a workbook that holds the matrix, if several could; the measure to
        take from a table with several columns for each sample ("FPKM"); or both ("Sheet1:FPKM").
    tx2gene
        A table of transcripts and their genes. With it, transcripts are summed to length-scaled counts of genes.
    strand
        Which of STAR's three columns to take. "auto" judges by the counts.
    decimal
        The decimal mark, for a file in which 1,234 or 1.234 could be read in two ways.
    lazy
        Whether an .h5ad or .zarr stays on disk, as a Dask array. "auto": if it takes over 1 GB.

    Returns
    -------
    AnnData of samples × genes, with the sheet in `obs` and gene annotation in `var`. Each guess is logged, and kept
    in `uns["expr_pca"]` with the names of the inputs.
    """
    _check_choice("genes", genes, ("auto", "rows", "columns"))
    _check_choice("strand", strand, ("auto", "unstranded", "forward", "reverse"))
    _check_choice("decimal", decimal, (None, ".", ","))
    _check_choice("lazy", lazy, ("auto", True, False))
    in_use, request = names(columns), Request(layer, select, tx2gene, strand, decimal, lazy)
    where = os.fspath(source) if isinstance(source, str | os.PathLike) else f"The {type(source).__name__}"
    notes, unwanted = request.notes, _as_list(exclude)

    parsed = without_words(checks.with_numbers(sources.read_matrix(source, request), where))
    _check_used(parsed, request, where)
    correction = read_sidecar(request.paths[0]) if len(request.paths) == 1 else None
    sheets = _sample_sheets(samples, request)
    if decimal and parsed.format in ("AnnData", "R data") and not sheets and annotation is None:
        raise InputError(f"{option('decimal')} is for numbers written as text, and {where} has none. Leave it out.")
    if sample_id is not None and (not sheets or sheets[0][0].by_position):
        raise InputError(f"{option('sample_id')} names a column of a sample sheet, and no sheet with ids was given.")
    parsed, sheet, key = oriented(parsed, sheets, genes, in_use, sample_id, where, notes)
    if parsed.header:
        before = parsed.obs.index
        parsed = sorted_columns(parsed, _named(parsed, sheet, key, unwanted), key is not None, where, notes)
        if key and not parsed.obs.index.equals(before):
            sheet, key = matching(sheets, parsed.obs.index.tolist(), sample_id)
    checks.check_read(parsed.unread)
    if parsed.measure is not None:
        raise InputError(f"{where} has nothing named {parsed.measure!r} to choose. Leave out {option('select')}.")
    parsed = checks.without_summary_rows(parsed, notes)
    if parsed.format != "AnnData":
        parsed = _sorted_out(parsed, [name for name in in_use if not sheet or name not in sheet.table], request)
    checks.check_sample_ids(parsed.obs.index, where)
    if sheet and not key:
        parsed = replace(parsed, obs=_beside(parsed.obs, _in_order(sheet, parsed.obs.index, notes), notes))
    excluded = _excluded(parsed.obs.index.tolist(), unwanted, key, notes)
    parsed = checks.subset(parsed, 0, ~parsed.obs.index.isin(excluded))
    if 0 in parsed.x.shape:
        raise InputError(f"{where} has no values left: {parsed.x.shape[0]} samples and {parsed.x.shape[1]} genes.")
    if sheet and key:
        table = joined(sheet, key, parsed.obs.index.tolist(), in_use, decimal, notes)
        parsed = replace(parsed, obs=_beside(parsed.obs, table, notes))
    if annotation is not None:
        table = read_annotation(annotation, parsed.var.index.tolist(), request)
        parsed = replace(parsed, var=_beside(parsed.var, table.set_axis(parsed.var.index), notes))
    parsed = checks.without_infinities(checks.with_distinct_genes(parsed, notes), notes)
    return _assembled(parsed, request, correction, excluded)


def _check_choice(name: str, value: object, choices: tuple[object, ...]) -> None:
    if not any(type(value) is type(choice) and value == choice for choice in choices):
        raise InputError(f"{option(name)} takes {', '.join(map(repr, choices))}; not {value!r}.")


def _check_used(parsed: Parsed, request: Request, where: str) -> None:
    """An option that the format has no use for would otherwise seem to have been honoured."""
    uses = {
        "layer": (request.layer is not None, ("AnnData", "R data")),
        "select": (request.select is not None and not parsed.header, ("a table", "workbook", "R data")),
        "lazy": (request.lazy is True and not is_lazy(parsed.x), ("an .h5ad or .zarr file",)),
        "tx2gene": (request.tx2gene is not None, ("Salmon", "kallisto", "RSEM isoforms")),
        "strand": (request.strand != "auto", ("STAR",)),
    }
    for name, (given, formats) in uses.items():
        if given and parsed.format not in formats:
            raise InputError(
                f"{option(name)} is for {' or '.join(formats)}, and {where} is {parsed.format}. Leave it out."
            )


def _sample_sheets(samples: object, request: Request) -> list[list[Sheet]]:
    """The tables in each source that was given."""
    given = samples if isinstance(samples, list | tuple) else [samples]
    sheets = [sources.read_sheets(source, request, "sample sheet") for source in given if source is not None]
    if len(sheets) > 1 and (unnamed := [source[0].name for source in sheets if source[0].by_position]):
        raise InputError(f"{unnamed[0]} holds no ids, so it cannot be joined to another sheet. Give it alone.")
    return sheets


def _as_list(exclude: Any) -> list[str]:
    is_several = isinstance(exclude, Iterable) and not isinstance(exclude, str)
    return [] if exclude is None else list(dict.fromkeys(map(as_text, exclude if is_several else [exclude])))


def _named(parsed: Parsed, sheet: Sheet | None, key: Key | None, unwanted: list[str]) -> set[str]:
    """The columns of a table that the user has named as samples."""
    listed = [text for text in dict.fromkeys(sheet.texts(key.column)) if text] if sheet and key else []
    header = list(dict.fromkeys(parsed.header or []))
    return {*match(header, listed, loosely=False).pairs, *match(header, unwanted, loosely=False).pairs}


def _sorted_out(parsed: Parsed, covariates: list[str], request: Request) -> Parsed:
    """A table mixes samples, genes and what describes either: put each in its place, and type the descriptions."""
    notes, marks = request.notes, (parsed.delimiter, request.decimal)
    parsed = checks.without_covariates(parsed, covariates, notes)
    parsed = replace(parsed, obs=typed(parsed.obs, notes, *marks, of_samples=True), var=typed(parsed.var, [], *marks))
    return checks.without_empty_samples(parsed, notes)


def _in_order(sheet: Sheet, ids: pd.Index, notes: list[str]) -> pd.DataFrame:
    if len(sheet.table) != len(ids):
        raise InputError(f"{sheet.name} labels {counted(len(sheet.table), 'sample')}, but the matrix has {len(ids):,}.")
    notes.append(f"{sheet.name} holds no ids, so its labels are given to the samples in the matrix's order.")
    return sheet.table.set_axis(ids)


def _excluded(ids: list[str], wanted: list[str], key: Key | None, notes: list[str]) -> list[str]:
    """The matrix's ids of the samples to leave out."""
    if not wanted:
        return []
    spellings = {other: name for name, other in (key.match.pairs if key else {}).items()} | {name: name for name in ids}
    found = match(wanted, list(spellings), loosely=False).pairs
    if unknown := [name for name in wanted if name not in found]:
        raise InputError(f"Cannot exclude {listing(unknown)}: no such sample. The samples are {listing(ids)}.")
    if excluded := list(dict.fromkeys(spellings[found[name]] for name in wanted)):
        notes.append(f"{counted(len(excluded), 'sample')} excluded: {listing(excluded, 20)}.")
    return excluded


def _beside(own: pd.DataFrame, given: pd.DataFrame, notes: list[str]) -> pd.DataFrame:
    """The source's own columns and those of a table given with it, which take their place."""
    shared = [name for name in given if name in own]
    if differing := [name for name in shared if as_texts(own[name]) != as_texts(given[name])]:
        notes.append(f"The matrix has columns of its own that the given table replaces: {listing(differing)}.")
    return pd.concat([own.drop(columns=shared), given.set_axis(own.index)], axis=1)


def _assembled(
    parsed: Parsed, request: Request, correction: tuple[Any, dict[str, Any]] | None, excluded: list[str]
) -> AnnData:
    parts: dict[str, Any] = dict(parsed.slots)
    for axis, frame in (("obsm", parsed.obs), ("varm", parsed.var)):
        parts[axis] = {
            key: item.set_axis(frame.index) if isinstance(item, pd.DataFrame) else item
            for key, item in parts.get(axis, {}).items()
        }
    adata = AnnData(parsed.x, obs=parsed.obs, var=parsed.var, **parts)
    values = parsed.values
    if correction is not None:
        path, made = correction
        request.paths.append(path)
        set_origin(adata, "X", made)
        values = made.get("values")
        request.notes.append(f"{path.name} says that this table was corrected by {describe(made)}.")
    earlier = slots.record(adata, "read") or {}  # an AnnData in memory is still made from its first inputs
    shown = inputs.short_names(request.paths)
    entries = [*earlier.get("inputs", []), *(inputs.described(*item) for item in shown.items())]
    record = {
        "inputs": list({entry.get("absolute", entry["path"]): entry for entry in entries}.values()),
        "format": parsed.format,
        "dtype": str(parsed.x.dtype),
        "excluded": earlier.get("excluded", []) + excluded,
    }
    slots.set_record(adata, "read", record | ({"values": values} if values else {}))
    for note in request.notes:
        for path, name in shown.items():  # notes go into reports, which are passed on
            note = note.replace(str(path), name) if len(path.parts) > 1 else note
        slots.say(adata, note)
    return adata
