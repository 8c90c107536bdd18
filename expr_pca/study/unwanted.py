"""The control genes and replicates that RUV is given, checked, and the factors that it finds."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from anndata import AnnData

from expr_pca.core.correction import ruv
from expr_pca.core.types import Floats, Ints, Matrix
from expr_pca.messages import InputError, counted, listing, option
from expr_pca.study import columns, slots
from expr_pca.study.genes import gene_labels
from expr_pca.study.options import whole_number

#: The name of a True/False column of `var`, a mask, or gene ids or symbols.
type Controls = str | Sequence[str] | Sequence[bool] | np.ndarray | pd.Series | pd.Index | None

#: obsm and varm: the factors that a layer's correction removed, and the control genes that it used.
FACTORS, CONTROLS = "{}_factors", "{}_controls"
#: The factors come from a samples × samples decomposition.
_MAX_SAMPLES = 10_000


@dataclass(frozen=True, eq=False)
class Unwanted:
    model: ruv.Ruv
    #: Samples × W1, W2, ...
    factors: pd.DataFrame
    #: The positions of the control genes; None for all genes.
    controls: Ints | None
    #: "RUVg", "RUVs" or "RUV-III".
    variant: str


def find_unwanted(adata: AnnData, x: Matrix, k: int, controls: Controls, replicates: str | None) -> Unwanted:
    if controls is None and replicates is None:
        raise InputError(
            f"RUV needs genes that the biology leaves alone ({option('controls')}), or the column that says which "
            f"samples are replicates of one specimen ({option('replicates')}), or both."
        )
    genes = None if controls is None else control_genes(adata, controls)
    sets = None if replicates is None else replicate_sets(adata, replicates)
    most, why = adata.n_obs - 2, "the samples must keep a residual df"
    if sets is not None and ruv.replicate_df(sets) < most:
        most, why = ruv.replicate_df(sets), "the number of differences between replicates"
    if genes is not None and len(genes) < most:
        most, why = len(genes), "the number of control genes"
    if most < 1 or adata.n_obs > _MAX_SAMPLES:
        raise InputError(f"RUV takes from 3 to {_MAX_SAMPLES:,} samples, not {adata.n_obs:,}.")
    model = ruv.learn(x, whole_number("k", k, 1, most, why), genes, sets)
    if (found := min(model.k, int(model.weights.any(axis=1).sum()))) < k:
        raise InputError(
            f"The {'control genes' if sets is None else 'replicates and control genes'} vary in only "
            f"{counted(found, 'way')}, counting the genes that have no missing values. Give a smaller k, or more."
        )
    names = [f"W{number}" for number in range(1, k + 1)]
    variant = "RUVg" if sets is None else "RUVs" if genes is None else "RUV-III"
    return Unwanted(model, pd.DataFrame(model.factors(x), adata.obs_names, names), genes, variant)


def control_genes(adata: AnnData, controls: Any) -> Ints:
    """The positions of the control genes."""
    if isinstance(controls, str):
        if controls not in adata.var:
            raise InputError(
                f"The gene annotation has no column {controls!r}. Give the control genes as a list of ids or symbols, "
                "or as the name of a column that is True for them."
            )
        marks = adata.var[controls].astype(str).str.casefold()
        chosen = marks.isin(["true", "yes", "1", "1.0"]).to_numpy()
        if not chosen.any():
            raise InputError(f"Column {controls!r} of the gene annotation is not True for any expressed gene.")
        return np.flatnonzero(chosen)
    if isinstance(controls, pd.Series) and pd.api.types.is_bool_dtype(controls):
        controls = controls.index[controls.fillna(False)]
    given = np.asarray(list(controls))
    if given.dtype == bool:
        if given.shape != (adata.n_vars,) or not given.any():
            raise InputError(f"A mask of control genes needs a value for each of {adata.n_vars:,} genes, some True.")
        return np.flatnonzero(given)
    wanted = pd.Index(given.astype(str)).unique()
    labels = [adata.var_names, pd.Index(gene_labels(pd.DataFrame(adata.var)))]
    chosen = np.any([known.isin(wanted) for known in labels], axis=0)
    if not chosen.any():
        raise InputError(
            f"None of the control genes ({listing(wanted, 3)}) is among the data's genes "
            f"({listing(adata.var_names, 3)}). Use the same kind of ids."
        )
    if len(absent := wanted[~np.any([wanted.isin(known) for known in labels], axis=0)]):
        slots.say(
            adata,
            f"{len(absent):,} of the {counted(len(wanted), 'control gene')} are absent or were filtered out: "
            f"{listing(absent, 4)}.",
        )
    return np.flatnonzero(chosen)


def replicate_sets(adata: AnnData, column: str) -> Ints:
    """A code for each sample's specimen. A sample with no value is a specimen of its own."""
    typed = columns.covariate(adata, column, factor=True, complete=False)
    sets = np.where(typed.known, typed.values, typed.n_levels + np.arange(adata.n_obs))
    if not ruv.replicate_df(sets):
        raise InputError(f"No two samples share a value of {column!r}, so it marks no replicates.")
    return sets


def store_factors(adata: AnnData, factors: pd.DataFrame) -> None:
    """Put the factors in `obs`, in place of an earlier run's. Others of such names are the user's, and stay."""
    ours = (slots.record(adata, "ruv") or {}).get("names", [])
    present = [name for name in adata.obs.columns if re.fullmatch(r"W[1-9]\d*", str(name))]
    if foreign := [name for name in present if name not in ours and name in factors]:
        raise InputError(f"The sample sheet already has {listing(foreign)}, which RUV would write over. Rename them.")
    values: dict[str, Floats] = {str(name): factors[name].to_numpy() for name in factors}
    adata.obs = pd.DataFrame(adata.obs).drop(columns=[name for name in present if name in ours]).assign(**values)
    slots.set_record(adata, "ruv", {"names": list(values)})
