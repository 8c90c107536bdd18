"""Did a correction work, and at what price?"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import ClassVar

import numpy as np
import pandas as pd
from anndata import AnnData

from expr_pca.checks.check import Check
from expr_pca.checks.correction import wording
from expr_pca.checks.findings import Finding
from expr_pca.core import blocks
from expr_pca.core.correction import audit
from expr_pca.core.correction.removal import Removal
from expr_pca.core.normalize import expressed, sample_totals
from expr_pca.core.normalize.counts import assumed_group_size
from expr_pca.core.svd.result import component_names
from expr_pca.core.types import Floats, Ints, Matrix
from expr_pca.messages import InputError
from expr_pca.study import columns, correcting, slots
from expr_pca.study.columns import Columns
from expr_pca.study.corrected import Origin, describe, one_step_formula, origin
from expr_pca.study.matrix import expression, matrix
from expr_pca.study.options import whole_number
from expr_pca.study.pca import plain_pca
from expr_pca.study.unpacked import Study

_MAX_SAMPLES = 2000
#: Past this many values the audit uses evenly spaced genes; and it always does when it relearns the correction.
_MAX_CELLS = 5_000_000
_TRIAL_GENES = {"linear": 1000, "combat": 1000, "combat-seq": 500}
#: A smaller study gets three times the splits and shuffles, being noisier and cheaper.
_SMALL_STUDY = 60
_PHENOTYPE_FIGURES = [
    "slope",
    "correlation",
    "shuffled_before",
    "false_positives_one_step",
    "shuffled_after",
    "false_positives",
]


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class CorrectionAudit(Check):
    """What a correction removed, kept and invented."""

    name: ClassVar[str] = "correction"

    origin: Origin
    description: str
    #: The design with which to test genes on the uncorrected data.
    formula: str
    #: What the audit used; the splits and shuffles used `n_trial_genes` of these genes.
    n_samples: int
    n_genes: int
    n_trial_genes: int
    #: Samples × leading components, and each component's share of the variance.
    scores_before: pd.DataFrame
    scores_after: pd.DataFrame
    ratio_before: Floats
    ratio_after: Floats
    #: By column: `role`, and its share of the variance `before` and `after`, given the others and beyond chance.
    shares: pd.DataFrame
    #: By removed column: its share in held-out samples `before` and after (`held_out`) their correction.
    batch_left: pd.DataFrame
    #: By phenotype: `slope` and `correlation` of its effects against the one-step fit. Once shuffled, its share of
    #: the variance and of genes at p < 0.05 in the one-step fit (`shuffled_before`, `false_positives_one_step`) and
    #: after the correction (`shuffled_after`, `false_positives`).
    phenotype: pd.DataFrame
    #: By gene: the `one_step` and `corrected` effect for the `comparison`.
    effects: pd.DataFrame
    comparison: str
    findings: tuple[Finding, ...]

    def study_findings(self) -> tuple[Finding, ...]:
        """A trial correction's faults are not the study's, so they do not raise its severity."""
        return tuple(
            replace(fault, severity="note", message=f"Correcting for batch has a catch. {fault.message}")
            for fault in self.findings
            if fault.severity == "warning"
        )

    def methods(self, study: Study) -> Iterator[str]:
        yield f"For display only, the data were adjusted by {self.description}; no test used the adjusted values"

    def _shown(self) -> tuple[list[str], pd.DataFrame]:
        return [f"Audit of {self.description}", *map(str, self.findings)], self.shares


def run(adata: AnnData, layer: str, phenotype: Columns, seed: int) -> CorrectionAudit:
    corrected = matrix(adata, layer)
    correction = _auditable(adata, layer)
    rng = np.random.default_rng(whole_number("seed", seed, 0))
    judged = columns.names([*correction["keep"], *columns.names(phenotype)])
    model = correcting.removal_of(adata, correction["batch"], judged, correction["covariates"])
    samples = np.sort(rng.permutation(adata.n_obs)[:_MAX_SAMPLES])
    x, model = _uncorrected(adata, correction), model.take(samples)
    genes, sizes = _genes(x, correction, len(samples))
    raw = _excerpt(x, samples, genes)
    trial = _trial(raw, model, correction, None if sizes is None else sizes[samples])
    known = plain_pca(adata, correction["source"]) if raw is x and sizes is None else None
    before = audit.MatrixSummary.of(trial.logged(raw), model, model.design, known)
    del raw
    after = audit.MatrixSummary.of(trial.logged(_excerpt(corrected, samples, genes)), model, model.protected)
    effects = list(zip(before.effects, after.effects, strict=True))
    left, phenotypes = _resampled(trial, effects, rng)
    formula = one_step_formula({**correction, "keep": judged})
    scores = [pd.DataFrame(s.scores, adata.obs_names[samples], component_names(len(s.ratio))) for s in (before, after)]
    comparison, first = _first_comparison(model, effects, adata.var_names[genes])
    return CorrectionAudit(
        origin=correction,
        description=describe(correction),
        formula=formula,
        n_samples=len(samples),
        n_genes=len(genes),
        n_trial_genes=trial.x.shape[1],
        scores_before=scores[0],
        scores_after=scores[1],
        ratio_before=before.ratio,
        ratio_after=after.ratio,
        shares=_shares(model, before.shares, after.shares),
        batch_left=left,
        phenotype=phenotypes,
        effects=first,
        comparison=comparison,
        findings=_findings(left, phenotypes, correction, formula, len(samples)),
    )


def _auditable(adata: AnnData, layer: str) -> Origin:
    correction = origin(adata, layer)
    if correction is None or correction["method"] not in _TRIAL_GENES:
        raise InputError(
            f"Layer {layer!r} was not made by ep.pp.remove_batch_effect, combat or combat_seq, the corrections that "
            "can be audited."
        )
    if correction.get("applied"):
        raise InputError(f"The correction in layer {layer!r} was learned on other samples. Audit it on those.")
    return correction


def _uncorrected(adata: AnnData, correction: Origin) -> Matrix:
    source = correction.get("source")
    is_counts = correction["method"] == "combat-seq"
    # Normalising moves counts from X to "counts", and from there to "raw_counts" if corrected ones displace them.
    places = [slots.COUNTS, "raw_counts", None] if is_counts and source in (None, slots.COUNTS) else [source]
    for place in places:
        if (place is None or place in adata.layers) and origin(adata, place) is None:
            return matrix(adata, place) if is_counts else expression(adata, place)
    raise InputError("The audit needs the uncorrected data too, and this AnnData no longer holds it. Audit earlier.")


def _genes(x: Matrix, correction: Origin, n_samples: int) -> tuple[Ints, Floats | None]:
    """The genes to use, and the library sizes if x holds counts."""
    genes, sizes = np.arange(x.shape[1]), None
    if correction["method"] == "combat-seq":
        sizes, _ = sample_totals(x)
        enough = expressed(x, sizes, assumed_group_size(x.shape[0]))
        genes = genes[enough] if enough.sum() > 1 else genes
    return genes[_spaced(len(genes), _MAX_CELLS // n_samples)], sizes


def _spaced(n: int, at_most: int) -> Ints:
    return np.linspace(0, n - 1, min(n, at_most)).round().astype(np.intp)


def _excerpt(x: Matrix, samples: Ints, genes: Ints) -> np.ndarray:
    """Some samples and genes in memory, with infinite values made missing."""
    if len(samples) == x.shape[0] and isinstance(x, np.ndarray):
        values = x if len(genes) == x.shape[1] else blocks.take_genes(x, genes)
    else:

        def pick(tile: blocks.Tile) -> Floats:
            rows = samples[(samples >= tile.rows.start) & (samples < tile.rows.stop)] - tile.rows.start
            inside = (genes >= tile.cols.start) & (genes < tile.cols.stop)
            picked = np.zeros((len(rows), len(genes)))  # the chunks of a lazy matrix add up
            picked[:, inside] = tile.values[np.ix_(rows, genes[inside] - tile.cols.start)]
            return picked

        values = blocks.per_sample(pick, x)
    return np.where(infinite, np.nan, values) if (infinite := np.isinf(values)).any() else values


def _trial(raw: Floats, model: Removal, correction: Origin, sizes: Floats | None) -> audit.Refit:
    levels = model.remove[0].levels or ()
    return audit.Refit(
        np.ascontiguousarray(
            blocks.take_genes(raw, _spaced(raw.shape[1], _TRIAL_GENES[correction["method"]])), np.float64
        ),
        model,
        len(correction["keep"]),
        correction["method"],
        reference=levels.index(correction["reference"]) if correction.get("reference") in levels else None,
        mean_only=correction.get("mean_only", False),
        sizes=sizes,
    )


def _resampled(
    trial: audit.Refit, effects: list[tuple[Floats, Floats]], rng: np.random.Generator
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """The tables `batch_left` and `phenotype`."""
    effort = 3 if len(trial.x) < _SMALL_STUDY else 1
    removed = [column.name for column in trial.model.remove]
    left = pd.DataFrame(audit.held_out(trial, 2 * effort, rng), removed, ["before", "held_out"])
    noise = audit.shuffled(trial, 10 * effort, rng) if effects else np.empty(0)
    figures = {
        column.name: [*audit.agreement(*pair), *shuffled.ravel()]
        for column, pair, shuffled in zip(trial.model.keep, effects, noise, strict=True)
    }
    phenotypes = pd.DataFrame.from_dict(figures, orient="index", columns=_PHENOTYPE_FIGURES, dtype=float)
    return left, phenotypes.dropna(subset="slope")  # a constant column has no effects


def _shares(model: Removal, before: list[float], after: list[float]) -> pd.DataFrame:
    roles = ["kept"] * len(model.keep) + ["removed"] * len(model.remove)
    return pd.DataFrame({"role": roles, "before": before, "after": after}, [column.name for column in model.columns])


def _first_comparison(
    model: Removal, effects: list[tuple[Floats, Floats]], genes: pd.Index
) -> tuple[str, pd.DataFrame]:
    for column, (one_step, corrected) in zip(model.keep, effects, strict=True):
        if np.isfinite(one_step).any():
            name = f"{column.name}: {column.levels[1]} vs {column.levels[0]}" if column.levels else column.name
            return name, pd.DataFrame({"one_step": one_step[:, 0], "corrected": corrected[:, 0]}, index=genes)
    return "", pd.DataFrame(columns=["one_step", "corrected"], dtype=float)


def _findings(
    left: pd.DataFrame, phenotypes: pd.DataFrame, correction: Origin, formula: str, n: int
) -> tuple[Finding, ...]:
    found = [wording.batch_left(str(name), row.to_dict(), n) for name, row in left.iterrows()]
    for name, row in phenotypes.iterrows():
        found.append(wording.effects_kept(str(name), row.to_dict(), name in correction["keep"]))
        found.append(wording.invented(str(name), row.to_dict(), formula))
    return tuple(found)
