"""How each kind of values is brought to a log scale, and its samples to one level."""

import math
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pandas as pd
from anndata import AnnData

from expr_pca.core.blocks import Tile, per_gene, take_genes, transform
from expr_pca.core.normalize import expressed, log_cpm, sample_totals, tmm
from expr_pca.core.normalize.counts import samples_needed
from expr_pca.core.normalize.levels import is_panel, level, levels
from expr_pca.core.normalize.origins import BASES, unit_of
from expr_pca.core.normalize.unlogged import DETECTED, composition_factors, detected, intensity_floor, totals
from expr_pca.core.types import Floats, Mask, Matrix
from expr_pca.core.values import per_million
from expr_pca.messages import InputError, counted, listing, option
from expr_pca.pp._kind_of_values import choices
from expr_pca.study.units import Unit

_AS_THEY_ARE = {
    Unit.Z_SCORE: "z-scores, so logFC is a difference in standard deviations and no fold change",
    Unit.PROPORTION: "proportions, such as beta values, so logFC is a difference of them and no fold change",
    Unit.UNKNOWN: "on a log scale, of a base that is not known",
}


@dataclass(frozen=True)
class Logged:
    """What normalising gives, worked out before the AnnData is touched."""

    x: Matrix
    note: str
    record: dict[str, Any] = field(default_factory=dict)
    #: Which genes the filter keeps, and the unlogged values of all that it judged.
    keep: Mask | None = None
    unfiltered: Matrix = None
    counts: Matrix = None
    library: pd.DataFrame | None = None

    def then(self, x: Matrix, note: str, **record: Any) -> Logged:
        """After a further step."""
        return replace(self, x=x, note=f"{self.note} {note}", record={**self.record, **record})


def from_counts(adata: AnnData, x: Matrix, group_size: float, missing_as_zero: bool, rescale: bool | None) -> Logged:
    if missing_as_zero:
        x = transform(lambda tile: np.where(np.isnan(tile.values), 0, tile.values), x)
    sizes, negatives = sample_totals(x)
    if negatives.any():
        raise InputError(
            f"Counts cannot be negative, but some are in {listing(adata.obs_names[negatives > 0])}. "
            f"Say what the values are with {choices()}."
        )
    if not np.isfinite(sizes).all():
        raise InputError(
            f"Some counts are missing or infinite in {listing(adata.obs_names[~np.isfinite(sizes)])}. If a missing "
            f"count means no reads, give {option('missing_as_zero', True)}; if not, remove those genes."
        )
    _check_reads(adata, sizes, "no reads")
    keep = expressed(x, sizes, group_size)
    counts = _kept(x, keep, "about 10 reads")
    if counts is not x:
        sizes, _ = sample_totals(counts)
        _check_reads(adata, sizes, "no reads in any expressed gene")
    factors = np.ones(len(sizes)) if rescale is False else tmm(counts, sizes)
    note = (
        f"The values are taken for counts{' (0 where missing)' if missing_as_zero else ''}: kept {keep.sum():,} of "
        f"{counted(len(keep), 'gene')} (expressed {_in_samples(group_size)}), then "
        f"{'' if rescale is False else 'TMM and '}log2-CPM."
    )
    record = {"values": "counts", "genes_before": len(keep), "group_size": group_size, "tmm": rescale is not False}
    library = pd.DataFrame({"size": sizes, "norm_factor": factors}, index=adata.obs_names)
    return Logged(log_cpm(counts, sizes * factors), note, record, keep, x, counts, library)


def _check_reads(adata: AnnData, sizes: np.ndarray, problem: str) -> None:
    if (empty := sizes == 0).any():
        raise InputError(
            f"There are {problem} for {listing(adata.obs_names[empty])}. Leave such samples out ({option('exclude')})."
        )


def from_abundances(adata: AnnData, x: Matrix, group_size: float, rescale: bool | None) -> Logged:
    whole = totals(x)
    shares = next((total for total in (1, 100) if per_million(whole * 1e6 / total)), None)
    if shares:
        x = transform(lambda tile: tile.values * (1e6 / shares), x)
    keep = detected(x, group_size)
    kept = _kept(x, keep, f"over {DETECTED}")
    may_move_together = is_panel(x) and not shares and not per_million(whole)
    scaled = not may_move_together if rescale is None else rescale
    factors = np.ones(x.shape[0])
    if scaled:
        sizes = totals(kept)
        _check_reads(adata, sizes, "no expressed genes")
        factors = composition_factors(kept, sizes)
    note = (
        f"The values are taken for unlogged abundances ({'shares, made per million' if shares else 'TPM, FPKM, CPM'}): "
        f"kept {keep.sum():,} of {counted(len(keep), 'gene')} (above {DETECTED} {_in_samples(group_size)}), "
    )
    if scaled:
        note += f"scaled for composition by TMM (factors of {factors.min():.2f} to {factors.max():.2f}), "
    note += "then log2(x + 1)."
    if may_move_together and rescale is None:
        note += f" {_panel_note()}"
    record = {"values": "linear", "kind": "abundance", "genes_before": len(keep), "group_size": group_size}
    logged = transform(lambda tile: np.log2(np.maximum(tile.values, 0) / factors[tile.rows, None] + 1), kept)
    return Logged(logged, note, {**record, "tmm": scaled}, keep, x)


def from_intensities(adata: AnnData, x: Matrix, rescale: bool | None) -> Logged:
    floor = intensity_floor(x)
    note = "The values are taken for unlogged intensities: log2."
    if floor:

        def n_below(tile: Tile) -> np.ndarray:
            return np.count_nonzero(tile.values < floor, axis=0)

        raised = int(per_gene(n_below, x).sum())
        note += (
            f" Some are zero or negative, so those under {floor:.3g} were first raised to it "
            f"({counted(raised, 'value')}, {raised / (x.shape[0] * x.shape[1]):.1%})."
        )

    def logged(offsets: Floats) -> Matrix:
        factors = np.exp2(offsets)[:, None]
        return transform(lambda tile: np.log2(np.maximum(tile.values / factors[tile.rows], floor)), x)

    done = Logged(logged(np.zeros(x.shape[0])), note, {"values": "linear", "kind": "intensity", "floor": floor})
    done = at_one_level(adata, done, rescale)
    if floor and "offsets" in done.record:  # the floor belongs after the scaling, so that it is the same for all
        return replace(done, x=logged(np.array(done.record["offsets"])))
    return done


def from_logs(x: Matrix, declared: Unit | None = None) -> Logged:
    unit = declared or Unit(unit_of(x))
    taken_for = _AS_THEY_ARE.get(unit, f"on a log scale ({unit})")
    return Logged(x, f"The values are taken to be {taken_for}.", {"values": "log", "unit": str(unit)})


def at_one_level(adata: AnnData, done: Logged, rescale: bool | None) -> Logged:
    """Take off each sample's offset: if asked to, or by default if the samples were plainly never normalised."""
    unit = done.record.get("unit", Unit.LOG2)
    if rescale is None:
        if unit in (Unit.Z_SCORE, Unit.PROPORTION) or not levels(done.x).are_uneven:
            return done
        if is_panel(done.x):
            return done.then(done.x, f"The samples differ in overall level. {_panel_note()}")
    elif not rescale:
        return done
    x, offsets = level(done.x, BASES.get(unit, 2.0))
    lowest, highest = (f"{offsets[i]:+.2f} ({adata.obs_names[i]!r})" for i in (offsets.argmin(), offsets.argmax()))
    note = (
        f"The samples were not on one scale: they lay from {lowest} to {highest} about their mean. Each was normalised "
        "by its median deviation from the genes' medians."
    )
    if not rescale:
        note += f" If such differences are real, as after normalising to spike-ins, give {option('rescale', False)}."
    return done.then(x, note, offsets=offsets.tolist())


def _panel_note() -> str:
    return f"So few genes may all move together, so the samples were not rescaled; {option('rescale', True)} does."


def _in_samples(group_size: float) -> str:
    return f"in at least {counted(math.ceil(samples_needed(group_size)), 'sample')}"


def _kept(x: Matrix, keep: Mask, enough: str) -> Matrix:
    if not keep.any():
        raise InputError(
            f"No gene has {enough} in enough samples to be analysed. If it is not that kind of data, give {choices()}."
        )
    return x if keep.all() else take_genes(x, np.flatnonzero(keep))
