"""R's .rds and .rda: a matrix, data frame, ExpressionSet, DGEList, EList or SummarizedExperiment."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

import pandas as pd

from expr_pca.io.cells import as_text, as_texts, text_index
from expr_pca.io.files import check_fits, damaged, open_bytes
from expr_pca.io.formats.r_objects import RValue
from expr_pca.io.formats.table import read_frame
from expr_pca.io.ids import match
from expr_pca.io.parsed import Parsed, Request, choose, part_and_measure
from expr_pca.messages import InputError, listing, option

MAGIC = (b"RDX2\n", b"RDX3\n", b"RDA2\n", b"RDA3\n", b"X\n\0\0\0", b"A\n2\n", b"A\n3\n")
_FORMAT = "R data"
WEIGHTS = "weights"
_BLOCK_BYTES = 2**24
#: The member that holds the values in edgeR's and limma's lists, and the one that describes the samples.
_LISTS = {"DGEList": ("counts", "samples"), "EList": ("E", "targets"), "EListRaw": ("E", "targets")}


@contextmanager
def _objects(path: Path) -> Iterator[dict[str, RValue]]:
    """The objects in a file, by name; the members of a plain list count as objects."""
    import rdata

    with open_bytes(path) as stream:
        pieces: list[bytes] = []
        while block := stream.read(_BLOCK_BYTES):
            pieces.append(block)
            check_fits(path, len(pieces) * _BLOCK_BYTES)
    data = b"".join(pieces)
    del pieces
    is_rda = data.startswith(b"RD")
    with damaged(path, "R data", Exception):
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", module="rdata")  # of its guesses at the kind of file
            root = RValue(rdata.parser.parse_data(data, extension=".rda" if is_rda else ".rds").object)
        del data
        named = root.items() if is_rda else {path.name.partition(".")[0]: root}
        objects: dict[str, RValue] = {}
        for name, value in named.items():
            if value.type == "VEC" and not value.classes:
                objects |= {f"{name}${key}" if is_rda else key: member for key, member in value.items().items()}
            else:
                objects[name] = value
        yield objects


def frames(path: Path) -> dict[str, pd.DataFrame]:
    with _objects(path) as objects:
        return {name: value.frame() for name, value in objects.items() if value.is_frame}


def read_r(path: Path, request: Request) -> Parsed:
    with _objects(path) as objects:
        tables = {name: value.frame() for name, value in objects.items() if value.is_frame}
        matrices = [name for name, value in objects.items() if value.is_matrix or _assays(value)]
        # A frame as long as a matrix is wide describes its samples, and one that is mostly text describes something.
        sizes = {objects[name].n_columns for name in matrices}
        numeric = [name for name, frame in tables.items() if _is_numeric(frame) and len(frame) not in sizes]
        if len(numeric) > 1:
            numeric = [a for a in numeric if not any(_describes(tables[a], tables[b]) for b in numeric)] or numeric
        select, measure = part_and_measure(request.select, list(objects))
        candidates = [*matrices, *tables] if select in tables else [*matrices, *numeric]
        if not candidates:
            held = listing(f"{name} ({(value.classes or [value.type.lower()])[0]})" for name, value in objects.items())
            raise InputError(
                f"{path} holds no matrix, numeric data frame, ExpressionSet, DGEList or SummarizedExperiment, "
                f"only {held or 'an empty list'}."
            )
        name = choose(
            candidates, select or (measure if len(candidates) > 1 else None), what="matrix", where=path, option="select"
        )
        if len(objects) > 1:
            request.notes.append(f"The matrix is the object {name!r} of {path.name}.")
        value, where = objects.pop(name), f"{path} ({name})"
        if assays := _assays(value):
            return replace(_experiment(value, assays, where, request), measure=measure)
        if request.layer is not None:
            raise InputError(f"{where} is one matrix, with no assays to choose from. Leave out {option('layer')}.")
        parsed = _frame(tables.pop(name), where) if name in tables else _matrix(value)
        return _with_companions(replace(parsed, measure=measure), objects, tables, request)


def _is_numeric(frame: pd.DataFrame) -> bool:
    n_numeric = sum(dtype.kind in "fiu" for dtype in frame.dtypes)
    return n_numeric > 1 and 2 * n_numeric > frame.shape[1]


def _describes(sheet: pd.DataFrame, matrix: pd.DataFrame) -> bool:
    return sheet is not matrix and _by_ids(sheet, matrix.select_dtypes("number").columns) is not None


def _frame(frame: pd.DataFrame, where: str) -> Parsed:
    return replace(read_frame(frame, Request(), where), format=_FORMAT)


def _matrix(value: RValue) -> Parsed:
    if value.is_frame:  # nf-core's assays
        return _frame(value.frame(), "The assay")
    x, *names = value.matrix()
    obs, var = (
        pd.DataFrame(index=text_index(ids or [str(i + 1) for i in range(size)]))
        for ids, size in zip(names, x.shape, strict=True)
    )
    return Parsed(_FORMAT, x, obs, var)


def _assays(value: RValue) -> dict[str, RValue]:
    """The matrices of a container of expression data, the usual one first. Subclasses have the same slots."""
    slots = value.attributes
    if value.classes[:1] and value.classes[0] in _LISTS:
        members = {key: member for key, member in value.items().items() if key == _LISTS[value.classes[0]][0]}
    elif "assayData" in slots:
        members = slots["assayData"].items()
    elif "assays" in slots and "colData" in slots:
        assays = slots["assays"]  # before Bioconductor 3.10, a reference class that keeps its fields in an environment
        fields = assays.attributes[".xData"].items() if ".xData" in assays.attributes else assays.items()
        data = assays.attributes.get("data") or fields.get(".->data") or fields["data"]
        members = data.attributes["listData"].items()
    else:
        return {}
    return {key: member for key, member in members.items() if member.is_matrix or member.is_frame}


def _experiment(value: RValue, assays: dict[str, RValue], where: str, request: Request) -> Parsed:
    usual = next((name for name in ("exprs", "counts") if name in assays), None)
    name = choose(list(assays), request.layer or usual, what="assay", where=where, option="layer")
    if len(assays) > 1:
        request.notes.append(f"Of the assays {listing(assays)}, {name!r} is used; {option('layer')} chooses another.")
    parsed, slots, kind = _matrix(assays[name]), value.attributes, value.classes[0]
    sample_ids, gene_ids = [], []
    if kind in _LISTS:
        samples, genes = value.items().get(_LISTS[kind][1]), value.items().get("genes")
    elif "assayData" in slots:
        samples, genes = slots.get("phenoData"), slots.get("featureData")
    else:
        samples, genes, ids = slots["colData"], slots.get("elementMetadata"), slots.get("NAMES")
        if ranges := slots.get("rowRanges"):  # a GRanges, or a list of them
            genes = ranges.attributes.get("elementMetadata")
            named = ranges.attributes.get("partitioning") or ranges.attributes["ranges"]
            ids = named.attributes.get("NAMES")
        gene_ids = ids.strings() if ids else []
        sample_ids = names.strings() if (names := slots["colData"].attributes.get("rownames")) else []
    obs, var = _described(parsed.obs, samples), _described(parsed.var, genes)
    for axis, shown in ((obs, sample_ids), (var, gene_ids)):  # they are what R shows, whatever the assay's own say
        if len(shown) == len(axis):
            axis.index = text_index(shown)
    if sample_ids != (own := parsed.obs.index.tolist()) and sorted(sample_ids) == sorted(own):
        request.notes.append("colData names the samples in another order than the assay. As in R, colData holds.")
    if kind == "DGEList":  # pp.normalize computes them afresh; they are not covariates
        if "norm.factors" in obs and (obs["norm.factors"] != 1).any():
            request.notes.append("The DGEList's normalisation factors are not used: they are computed again, by TMM.")
        obs = obs.drop(columns=["lib.size", "norm.factors"], errors="ignore")
    if kind == "EList" and (weights := value.items().get("weights")) and weights.is_matrix:
        parsed = replace(parsed, slots={"layers": {WEIGHTS: weights.matrix()[0]}})
        request.notes.append(f"The EList's precision weights are kept as the layer {WEIGHTS!r}.")
    return replace(parsed, obs=obs, var=var, oriented=True, values="counts" if kind == "DGEList" else None)


def _described(axis: pd.DataFrame, table: RValue | None) -> pd.DataFrame:
    """A container keeps its tables in the matrix's order, and may keep the names only there."""
    frame = table.frame() if table is not None and table.is_frame else axis
    if len(frame) != len(axis):
        return axis
    is_numbered = axis.index[:3].tolist() == ["1", "2", "3"][: len(axis)]
    return frame if is_numbered and not isinstance(frame.index, pd.RangeIndex) else frame.set_axis(axis.index)


def _by_ids(frame: pd.DataFrame, ids: pd.Index) -> pd.DataFrame | None:
    """A frame's rows in the order of `ids`, if its row names or one of its columns are exactly those."""
    if len(frame) != len(ids) or not ids.is_unique:
        return None
    keys: list[Any] = [frame.index, *(column for _, column in frame.items())]
    for key in keys[isinstance(frame.index, pd.RangeIndex) :]:
        texts = text_index(as_texts(key))
        if texts.is_unique and texts.isin(ids).all():
            return frame.set_axis(texts).loc[ids]
    return None


def _with_companions(
    parsed: Parsed, objects: dict[str, RValue], tables: dict[str, pd.DataFrame], request: Request
) -> Parsed:
    """Add the tables saved beside a matrix that name its samples or genes, and the vectors with a label a sample."""
    axes = {"obs": parsed.obs, "var": parsed.var}
    for name, value in objects.items():
        if name in tables:
            matched = {axis: _by_ids(tables[name], own.index) for axis, own in axes.items()}
            for axis, frame in matched.items():
                if frame is not None:
                    axes[axis] = pd.concat([axes[axis], frame.set_axis(axes[axis].index)], axis=1)
                    request.notes.append(
                        f"The table {name!r} is joined to the {'columns' if axis == 'obs' else 'rows'}."
                    )
            if len(tables[name]) == len(parsed.obs) and matched["obs"] is None:
                request.notes.append(
                    f"The table {name!r} does not spell the samples' ids as the matrix does, so it is not used. "
                    f"To join it, give this file as the sample sheet too ({option('samples')})."
                )
        elif (column := value.column()) is not None and len(column) == len(parsed.obs) != len(parsed.var):
            vector, label = pd.DataFrame({name.rpartition("$")[2]: column}), "in their order"
            if "names" in value.attributes:
                names = [as_text(name) for name in value.attributes["names"].strings()]
                pairs = match(parsed.obs.index.tolist(), names).pairs
                if len(pairs) < len(vector):
                    request.notes.append(f"The names of the vector {name!r} are not the samples', so it is not used.")
                    continue
                vector, label = vector.set_axis(names).loc[parsed.obs.index.map(pairs)], "by name"
            axes["obs"] = pd.concat([axes["obs"], vector.set_axis(parsed.obs.index)], axis=1)
            request.notes.append(f"The vector {name!r} has a value for each column, and is given to them {label}.")
    return replace(parsed, obs=axes["obs"], var=axes["var"])
