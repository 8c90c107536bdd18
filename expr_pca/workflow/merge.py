"""`ep.merge`: put several studies into one log-scale AnnData."""

import warnings
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from anndata import AnnData

from expr_pca import pp
from expr_pca.checks.merged import compare_studies
from expr_pca.checks.samples.replicates import find_replicates
from expr_pca.core import blocks
from expr_pca.core.types import Ints, Matrix
from expr_pca.core.values import recognise
from expr_pca.messages import InputError, StudyWarning, counted, listing, log
from expr_pca.study import slots
from expr_pca.study.columns import Columns, names
from expr_pca.study.corrected import origin, set_origin
from expr_pca.study.gene_matching import Naming, match_genes
from expr_pca.study.matrix import library_sizes
from expr_pca.study.merged import SOURCES
from expr_pca.study.options import flag
from expr_pca.study.roles import Roles
from expr_pca.study.sheet_joining import join_sheets
from expr_pca.study.units import Unit, unit
from expr_pca.workflow.source import Source

#: The column of `var` that holds the names to merge by, while a study's rows are collapsed.
_KEY = "merged_by"
_TO_LOG2 = {Unit.LN: 1 / np.log(2), Unit.LOG10: np.log2(10)}


@dataclass(frozen=True, eq=False)
class _Part:
    """One study, normalised, with a row for each gene."""

    adata: AnnData
    #: Each row's name in the merged data; missing if it has none.
    genes: pd.Index
    #: How many rows were read, had no single name, and were left once each gene's were collapsed.
    tally: dict[str, Any]

    def positions(self, genes: pd.Index) -> Ints:
        """Where these genes are; −1 for those that the study lacks."""
        named = np.flatnonzero(self.genes.notna())
        return np.append(named, -1)[self.genes[named].get_indexer(genes)]


def merge(
    studies: Mapping[str, Any],
    *,
    union: bool = False,
    rename: Mapping[str, str] | None = None,
    apart: Columns = None,
    sum_replicates: str | None = None,
) -> AnnData:
    """Normalise each study on its own, match their genes, and join them. Counts, TPM and arrays may be mixed.

    Nothing is corrected: put `study` in the model, or give it as the batch.

    Parameters
    ----------
    studies
        By name: an AnnData, anything else that `ep.read` takes, or a pair of such a matrix and its sample sheet. They
        are left unchanged. For other options, read and normalise a study first; it is then taken as it is.
    union
        Keep the genes that only some studies have, with missing values in the others. By default only those of all.
    rename
        `{old: new}`, for the names of columns and for levels, such as `{"tumour": "Tumor"}`.
    apart
        Column(s) whose labels mean something else in each study, such as patient 1. They get the study's name in front.
    sum_replicates
        The column that names each sample's library. Studies of counts that have it get their lanes summed.

    Returns
    -------
    Log-scale values, with `obs["study"]` before the sheets' columns. `uns["merge"]` is a table of what each study kept
    and lost. `lm_fit` gives the samples of counts their precision weights.
    """
    if not isinstance(studies, Mapping) or len(studies) < 2 or not all(isinstance(n, str) and n for n in studies):
        raise InputError('Give two or more studies by name, as in ep.merge({"first": adata, "second": other}).')
    sources = {name: _source(given) for name, given in studies.items()}
    read = {name: _read(name, source, sum_replicates) for name, source in sources.items()}
    if sum_replicates is not None and not any(slots.record(adata, "sum_replicates") for adata in read.values()):
        raise InputError(f"No study of counts has a column {sum_replicates!r} to sum its lanes by.")
    sheet = join_sheets({name: pd.DataFrame(adata.obs) for name, adata in read.items()}, rename or {}, names(apart))
    lanes = {name: find_replicates(adata, Roles()) for name, adata in read.items()}
    namings = match_genes({name: pd.DataFrame(adata.var) for name, adata in read.items()})
    parts = {name: _normalised(name, read.pop(name), sources[name], namings[name]) for name in sources}
    common, genes = _genes(parts, flag("union", union))
    merged = AnnData(_values(parts, genes), obs=sheet.obs, var=_annotation(parts, genes))
    _keep_records(merged, parts)
    merged.uns["merge"] = _tally(parts, genes)
    for note in (*_tally_notes(merged.uns["merge"], len(common), len(genes)), *_unit_notes(parts), *sheet.notes):
        slots.say(merged, note)
    for doubt in (*sheet.doubts, *compare_studies(merged, common, lanes)):
        slots.set_record(merged, "notes", [*slots.notes(merged), doubt])
        warnings.warn(doubt, StudyWarning, stacklevel=2)
    return merged


def _source(given: Any) -> Source:
    if isinstance(given, Source):
        return given
    return Source(*given) if isinstance(given, tuple) and len(given) == 2 else Source(given)


@contextmanager
def _about(name: str) -> Iterator[None]:
    """Put a study's name before what is said of it, and before an error."""

    def prefix(record: Any) -> bool:
        record.msg, record.args = f"{name}: {record.getMessage()}", ()
        return True

    log.addFilter(prefix)
    try:
        yield
    except InputError as error:
        raise InputError(f"Study {name!r}: {error}") from error
    finally:
        log.removeFilter(prefix)


def _read(name: str, source: Source, sum_replicates: str | None) -> AnnData:
    with _about(name):
        adata = source.read()
        if SOURCES in adata.obsm:
            raise InputError("It is itself a merge of studies. Merge all of the original studies in one call.")
        are_counts = source.options.get("values") == "counts" or recognise(adata.X) == "counts"
        if sum_replicates in adata.obs and are_counts:
            return pp.sum_replicates(adata, sum_replicates, counts=True)
        return adata


def _normalised(name: str, adata: AnnData, source: Source, naming: Naming) -> _Part:
    """Rows without a name stay until the study is normalised, since they are part of its libraries."""
    keys, n_read = naming.names, adata.n_vars
    with _about(name):
        if len(naming.distinct) < keys.count():
            adata.var[_KEY] = keys.fillna(pd.Series(range(n_read)).map("\t{}".format).astype("str")).to_numpy()
            notes = slots.notes(adata)
            with _unsaid():
                adata = pp.collapse(adata, _KEY, method=_collapsing(adata, source))
            slots.set_record(adata, "notes", notes)
            keys = pd.Series(adata.var_names).where(adata.var_names.isin(naming.distinct))
        adata.var[_KEY] = keys.to_numpy()
        source.normalize(adata)
    tally = {"by": naming.description, "rows": n_read, "unnamed": int(naming.names.isna().sum())}
    var = pd.DataFrame(adata.var)
    adata.var = var.drop(columns=_KEY)
    return _Part(adata, pd.Index(var[_KEY]), {**tally, "genes": len(naming.distinct)})


@contextmanager
def _unsaid() -> Iterator[None]:
    """For a step whose outcome the tally tells."""

    def nothing(record: Any) -> bool:
        return False

    log.addFilter(nothing)
    try:
        yield
    finally:
        log.removeFilter(nothing)


def _collapsing(adata: AnnData, source: Source) -> Any:
    """Counts and TPM add up; of probes, and of anything that is already normalised, the brightest stands."""
    values = source.options.get("values", "auto")
    if slots.record(adata, "normalize") or values not in ("auto", "counts", "linear"):
        return "max_mean"
    return "sum" if values == "counts" or recognise(adata.X) in ("counts", "abundance") else "max_mean"


def _genes(parts: Mapping[str, _Part], union: bool) -> tuple[pd.Index, pd.Index]:
    """The genes of all studies, and those to keep, in the order in which they first occur."""
    every = pd.Index(np.concatenate([part.genes.dropna() for part in parts.values()]), dtype="str")
    genes = every.unique()
    common = genes[every.value_counts()[genes].to_numpy() == len(parts)]
    if len(common) < 2:
        raise InputError(f"The studies have {counted(len(common), 'expressed gene')} in common, too few to merge them.")
    return common, genes if union else common


def _values(parts: Mapping[str, _Part], genes: pd.Index) -> Matrix:
    units = {name: unit(part.adata) for name, part in parts.items()}
    for odd in (Unit.Z_SCORE, Unit.PROPORTION):
        if (which := [name for name in units if units[name] is odd]) and len(which) < len(units):
            raise InputError(
                f"The values of {listing(which)} are {odd}s, and those of the others are not, so their differences "
                "cannot be compared. Merge the values that they were made from."
            )
    pieces = [_columns(part.adata.X, part.positions(genes)) for part in parts.values()]
    scales = [_TO_LOG2.get(each) for each in units.values()]
    return np.concatenate([piece * scale if scale else piece for piece, scale in zip(pieces, scales, strict=True)])


def _columns(x: Matrix, positions: Ints) -> Matrix:
    """Dense, or lazy if x is; missing where the position is −1."""
    taken = blocks.take_genes(x, np.maximum(positions, 0))
    taken = blocks.transform(lambda tile: tile.values, taken) if blocks.is_lazy(x) else blocks.dense(taken)
    return taken if (positions >= 0).all() else np.where(positions >= 0, taken, np.nan)


def _annotation(parts: Mapping[str, _Part], genes: pd.Index) -> pd.DataFrame:
    """Each study's own id for a gene, where that is another; and each column from the first study that fills it."""
    var = pd.DataFrame(index=genes)
    for name, part in parts.items():
        own, positions = pd.DataFrame(part.adata.var), part.positions(genes)
        ids = own["kept_id"] if "kept_id" in own else own.index.to_series()
        own = own.drop(columns=["kept_id", "n_rows"], errors="ignore")
        if (ids.to_numpy()[positions] != genes.to_numpy())[positions >= 0].any():
            own[f"id_{name}".replace("/", "_")] = ids.to_numpy()
        own = own.iloc[positions[positions >= 0]].set_axis(genes[positions >= 0]).reindex(genes)
        for column in own.columns:
            values = own[column] if pd.api.types.is_numeric_dtype(own[column]) else own[column].astype("str")
            if column not in var:
                var[column] = values
            elif var[column].dtype == values.dtype:
                var[column] = var[column].fillna(values)
    return var


def _keep_records(merged: AnnData, parts: Mapping[str, _Part]) -> None:
    """What later steps must know: the inputs, the libraries of counts, the unit, and any correction."""
    studies = [part.adata for part in parts.values()]
    sizes = [library_sizes(adata) for adata in studies]
    merged.obsm[SOURCES] = pd.DataFrame(
        {
            "study": np.repeat(np.arange(len(studies)), [adata.n_obs for adata in studies]),
            "id": np.concatenate([adata.obs_names for adata in studies]),
            "effective_size": np.concatenate(
                [
                    np.full(adata.n_obs, np.nan) if own is None else own
                    for adata, own in zip(studies, sizes, strict=True)
                ]
            ),
        },
        index=merged.obs_names,
    )
    positions = [part.positions(merged.var_names) for part in parts.values()]
    are_counts = all(
        own is not None and slots.COUNTS in adata.layers for adata, own in zip(studies, sizes, strict=True)
    )
    are_counts = are_counts and all((own >= 0).all() for own in positions)
    if are_counts:
        counts = [_columns(adata.layers[slots.COUNTS], own) for adata, own in zip(studies, positions, strict=True)]
        merged.layers[slots.COUNTS] = np.concatenate(counts)
        merged.obsm[slots.LIBRARY] = pd.concat([a.obsm[slots.LIBRARY] for a in studies]).set_axis(merged.obs_names)
    units = {Unit.LOG2 if unit(adata) in _TO_LOG2 else unit(adata) for adata in studies}
    record = {"values": "counts" if are_counts else "log", "merged": True}
    slots.set_record(merged, "normalize", {**record, "unit": str(units.pop() if len(units) == 1 else Unit.UNKNOWN)})
    inputs = [entry for adata in studies for entry in slots.record(adata, "read")["inputs"]]
    slots.set_record(merged, "read", {"inputs": inputs, "format": "merged", "dtype": "float64", "excluded": []})
    notes = [f"{name}: {note}" for name, part in parts.items() for note in slots.notes(part.adata)]
    slots.set_record(merged, "notes", notes)
    set_origin(merged, "X", next(filter(None, map(origin, studies)), None))


def _unit_notes(parts: Mapping[str, _Part]) -> Iterator[str]:
    units = {name: unit(part.adata) for name, part in parts.items()}
    if converted := [name for name in units if units[name] in _TO_LOG2]:
        yield f"The logarithms of {listing(converted)} were changed to base 2."
    if (unknown := [name for name in units if units[name] is Unit.UNKNOWN]) and len(unknown) < len(units):
        yield f"The logarithms of {listing(unknown)}, whose base is not known, are set beside log2 values unchanged."


def _tally(parts: Mapping[str, _Part], genes: pd.Index) -> pd.DataFrame:
    rows = {}
    for name, part in parts.items():
        record, expressed = slots.record(part.adata, "normalize"), int(part.genes.notna().sum())
        kept, tally = int((part.positions(genes) >= 0).sum()), part.tally
        rows[name] = {
            "samples": part.adata.n_obs,
            "values": record.get("kind", record["values"]),
            "matched_by": tally["by"],
            "rows": tally["rows"],
            "unnamed": tally["unnamed"],
            "collapsed": tally["rows"] - tally["unnamed"] - tally["genes"],
            "not_expressed": tally["genes"] - expressed,
            "not_shared": expressed - kept,
            "kept": kept,
        }
    return pd.DataFrame.from_dict(rows, orient="index")


def _tally_notes(tally: pd.DataFrame, n_common: int, n_genes: int) -> Iterator[str]:
    reasons = {
        "unnamed": "name no single gene",
        "collapsed": "were collapsed into another row of their gene",
        "not_expressed": "are not expressed",
        "not_shared": "are absent from another study, or not expressed there",
    }
    for name, row in tally.iterrows():
        lost = "; ".join(f"{row[key]:,} {reason}" for key, reason in reasons.items() if row[key])
        yield (
            f"{name!r} ({counted(row['samples'], 'sample')}, matched by {row['matched_by']}) keeps {row['kept']:,} of "
            f"its {counted(row['rows'], 'row')}" + (f": {lost}." if lost else ".")
        )
    gaps = f", of which {n_genes - n_common:,} are missing in some" if n_genes > n_common else ""
    yield f"Merged {len(tally)} studies: {counted(tally['samples'].sum(), 'sample')} and {n_genes:,} genes{gaps}."
