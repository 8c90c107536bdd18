"""Work out each technical measure, with the genes through which it would show in a component or a comparison."""

from dataclasses import dataclass, field
from enum import Enum
from functools import cached_property

import numpy as np
import pandas as pd
from anndata import AnnData

from expr_pca.checks.samples.markers import inferred_sex
from expr_pca.core import blocks
from expr_pca.core.covariate import Covariate
from expr_pca.core.metrics.foreign import has_foreign, marker_levels
from expr_pca.core.metrics.sums import TOP_GENES, SampleSums, Unlogged, gene_means, sample_slopes, sample_sums
from expr_pca.core.sets.standing import class_shift, trend
from expr_pca.core.types import Floats, Ints, Mask, Matrix
from expr_pca.core.values import plainly_unlogged, recognise
from expr_pca.study import slots
from expr_pca.study.filtered_out import tally
from expr_pca.study.gene_classes import gene_classes, log_lengths
from expr_pca.study.identity import Identity, identify
from expr_pca.study.matrix import matrix
from expr_pca.study.tissues import ALL_MARKERS, LEAST_LEVEL, MARKERS
from expr_pca.study.unpacked import Study

#: A slope on length needs this many well-expressed genes, and the top genes' share this many genes in all.
_LEAST_GENES = 200
#: A tissue is judged by the median of at least this many markers.
_LEAST_MARKERS = 3
#: A tissue gets a column if its markers span this many log2 units.
_LEAST_SPAN = 2.0
_PROFILE_GENES = 1000
#: Log values whose genes' means have a smaller SD than this are ratios or centred, and say nothing of abundance.
_LEAST_MEAN_SD = 0.7
#: A class shows in the genes if it lies this many robust SDs from the rest, and length or expression if it has this
#: correlation with them.
_CLEAR_SHIFT, CLEAR_TREND = 2.5, 0.2
#: Any large difference in biology moves these genes too. Beside one, they must stand out this many times as clearly.
BESIDE_BIOLOGY = 1.5
#: A share this small is a few stray reads.
_NO_SHARE = 1e-4
#: The least range of a share, in log2, that can account for anything.
LEAST_FOLD = np.log2(1.5)
_CLASS_WORDS = {"ribosomal": "ribosomal-protein"}


class Kind(Enum):
    DEPTH = "depth"
    SPREAD = "spread"
    FRACTION = "fraction"
    LENGTH = "length"
    TISSUE = "tissue"
    SEX = "sex"


@dataclass(frozen=True, eq=False)
class Measure:
    #: Its column in the table, and what a sentence calls it.
    name: str
    label: str
    kind: Kind
    values: np.ndarray
    #: The genes that it is the share or the level of.
    members: Mask | None = None
    #: Or else what it grades every gene by; NaN for a gene that it leaves out.
    feature: Floats | None = None
    #: The tissue whose markers it is the level of.
    tissue: str = ""

    @cached_property
    def covariate(self) -> Covariate:
        """As it enters a model: counts and shares as log2."""
        if self.kind is Kind.SEX:
            codes, levels = pd.factorize(pd.Series(self.values).mask(self.values == ""), sort=True)
            return Covariate(self.name, codes, tuple(levels))
        if self.kind in (Kind.LENGTH, Kind.TISSUE):
            return Covariate(self.name, self.values)
        floor = _NO_SHARE if self.kind is Kind.FRACTION else np.finfo(float).eps
        return Covariate(self.name, np.log2(np.nan_to_num(self.values) + floor))

    def in_genes(self, slopes: Floats) -> Floats:
        """For each column of genes × k slopes or loadings, how clearly the genes move as this measure would move them.

        1 is clear, and the sign is the direction.
        """
        if self.kind is Kind.FRACTION and np.ptp(self.covariate.values) < LEAST_FOLD:
            return np.zeros(slopes.shape[1])
        known = np.isfinite(slopes).all(axis=1)
        if self.members is not None and (self.members & known).any():
            return class_shift(slopes[known], self.members[known]) / _CLEAR_SHIFT
        if self.feature is not None and (known := known & np.isfinite(self.feature)).any():
            return trend(slopes[known], self.feature[known]) / CLEAR_TREND
        return np.zeros(slopes.shape[1])


@dataclass(eq=False)
class Measured:
    #: Samples × genes on a log scale, and the genes' means.
    logged: Matrix
    means: Floats
    measures: list[Measure] = field(default_factory=list)
    #: For each tissue that has strayed into some samples, which.
    foreign: dict[str, Mask] = field(default_factory=dict)
    #: Why each of the other measures could not be made.
    skipped: dict[str, str] = field(default_factory=dict)

    @cached_property
    def profiles(self) -> Floats:
        """Samples × some well-expressed genes, without gaps."""
        genes = _well_expressed(self.means)
        genes = genes[:: len(genes) // _PROFILE_GENES + 1]
        values = blocks.dense(blocks.take_genes(self.logged, genes))
        return np.where(np.isfinite(values), values, self.means[genes])


def measure(study: Study) -> Measured:
    genes = pd.DataFrame(study.adata.var)
    identity = identify(genes)
    unlogged, kind, logged = _scales(study)
    found = Measured(logged, gene_means(logged))
    if kind == "log" and not np.nanstd(found.means) >= _LEAST_MEAN_SD:
        found.skipped["Shares of the reads"] = "The values are ratios or centred, and say nothing of abundance."
    else:
        _add_shares(found, study, unlogged, kind, identity)
    _add_length_slope(found, log_lengths(genes, identity))
    if (sex := _sex(study, logged)) is not None:
        found.measures.append(Measure("inferred_sex", "inferred sex", Kind.SEX, sex.to_numpy(dtype=object)))
    return found


def _scales(study: Study) -> tuple[Unlogged, str, Matrix]:
    """The values as they were measured, their kind, and the same on a log scale."""
    adata, x = study.adata, matrix(study.adata, study.layer)
    if plainly_unlogged(x):
        values = Unlogged(x)

        def log_cpm(tile: blocks.Tile) -> Floats:
            unlogged = values.of(tile.values) + 0.5
            return np.log2(unlogged * (1e6 / unlogged.sum(axis=1, keepdims=True)))

        return values, recognise(x) or "intensity", blocks.transform(log_cpm, x, split="samples")
    record = slots.record(adata, "normalize") or {}
    if record.get("values") == "counts" and slots.COUNTS in adata.layers:
        return Unlogged(adata.layers[slots.COUNTS]), "counts", x
    return (Unlogged(x, 1.0), "abundance", x) if record.get("kind") == "abundance" else (Unlogged(x, 0.0), "log", x)


def _sex(study: Study, logged: Matrix) -> pd.Series | None:
    adata = study.adata
    if logged is matrix(adata, study.layer):
        return inferred_sex(adata, study.layer)
    return inferred_sex(AnnData(logged, obs=adata.obs[[]], var=adata.var))


def _add_shares(found: Measured, study: Study, values: Unlogged, kind: str, identity: Identity | None) -> None:
    classes = gene_classes(pd.DataFrame(study.adata.var), identity)
    symbols = pd.Series(np.full(study.adata.n_vars, "")) if identity is None else identity.human
    chosen = np.flatnonzero(np.logical_or.reduce([symbols.isin(ALL_MARKERS).to_numpy(), *classes.values()]))
    sums, dropped = sample_sums(values, chosen), tally(study.adata)
    total = sums.total + dropped["total"].to_numpy()
    per_read = 1 / np.where(total > 0, total, np.nan)
    rarity = -found.means  # depth and complexity show in the genes with the fewest reads
    if kind == "counts":
        found.measures.append(Measure("depth", "library size", Kind.DEPTH, total, feature=rarity))
    if kind in ("counts", "abundance"):
        detected = (sums.detected + dropped["detected"].to_numpy()).astype(int)
        found.measures.append(
            Measure("genes_detected", "the number of genes detected", Kind.SPREAD, detected, None, rarity)
        )
    if study.adata.n_vars >= _LEAST_GENES:
        label = f"the share of the top {TOP_GENES} genes"
        found.measures.append(
            Measure(f"top{TOP_GENES}_share", label, Kind.SPREAD, sums.top * per_read, None, found.means)
        )
    for name, members in classes.items():
        shares = sums.chosen[:, members[chosen]] * per_read[:, None]
        label = f"the {_CLASS_WORDS.get(name, name)} fraction"
        if np.nansum(shares) > 0:
            found.measures.append(Measure(f"{name}_fraction", label, Kind.FRACTION, shares.sum(axis=1), members))
    if identity is None:
        found.skipped["Gene names"] = (
            "The genes are not recognised as human or mouse, so there are no built-in symbols or pathways, and no "
            "search for foreign tissue."
        )
        return
    # One read, or one in a million, is as good as none.
    floor = np.fmax(1e6 * per_read, 1) if kind == "counts" else np.ones(len(total))
    markers = _marker_values(sums, symbols.iloc[chosen], dropped).mul(np.nan_to_num(1e6 * per_read), axis=0)
    _add_tissues(found, np.log2(markers.clip(lower=floor, axis=0)), symbols)


def _marker_values(sums: SampleSums, symbols: pd.Series, dropped: pd.DataFrame) -> pd.DataFrame:
    """Samples × marker symbols, with the markers that normalising dropped."""
    values = pd.concat(
        [pd.DataFrame(sums.chosen.T, symbols.array), pd.DataFrame(dropped.to_numpy().T, dropped.columns)]
    )
    return values[values.index.isin(ALL_MARKERS)].groupby(level=0).sum().T


def _add_tissues(found: Measured, markers: pd.DataFrame, symbols: pd.Series) -> None:
    position, values = {name: i for i, name in enumerate(markers.columns)}, markers.to_numpy()
    for tissue, names in MARKERS.items():
        present = [position[name] for name in names if name in position]
        if len(present) < _LEAST_MARKERS or np.ptp(levels := marker_levels(values[:, present])) < _LEAST_SPAN:
            continue
        name, members = f"{tissue.lower().replace(' ', '_')}_markers", symbols.isin(names).to_numpy()
        found.measures.append(Measure(name, f"markers of {tissue}", Kind.TISSUE, levels, members, tissue=tissue))
        is_abundant = np.median(values[:, present], axis=1) >= np.log2(LEAST_LEVEL[tissue])
        if (strayed := has_foreign(levels, is_abundant, found.profiles)).any():
            found.foreign[tissue] = strayed


def _well_expressed(means: Floats) -> Ints:
    """The upper half of the genes that have any reads to speak of."""
    return np.flatnonzero(means >= np.nanmedian(means[means > np.nanmin(means) + 1] if np.nanstd(means) > 1 else means))


def _add_length_slope(found: Measured, lengths: Floats | None) -> None:
    if lengths is None:
        return
    genes = np.zeros(len(lengths), dtype=bool)
    genes[_well_expressed(found.means)] = True
    genes &= np.isfinite(lengths)
    if genes.sum() >= _LEAST_GENES and np.ptp(lengths[genes]) > 0:
        slopes = sample_slopes(found.logged, found.means, lengths, genes)
        feature = np.where(genes, lengths, np.nan)
        found.measures.append(Measure("length_slope", "the slope on gene length", Kind.LENGTH, slopes, None, feature))
