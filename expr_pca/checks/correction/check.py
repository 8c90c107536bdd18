"""Did a correction work, and at what price?"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import ClassVar

import numpy as np
import pandas as pd
from anndata import AnnData

from expr_pca.checks.check import Check
from expr_pca.checks.correction import wording
from expr_pca.checks.correction.other_columns import other_columns
from expr_pca.checks.findings import Finding
from expr_pca.core import blocks
from expr_pca.core.correction import audit
from expr_pca.core.correction.removal import Removal
from expr_pca.core.covariate import Covariate
from expr_pca.core.curves import curved
from expr_pca.core.groups import crossed
from expr_pca.core.normalize import expressed, sample_totals
from expr_pca.core.normalize.counts import assumed_group_size
from expr_pca.core.svd.result import component_names
from expr_pca.core.types import Floats, Ints, Matrix
from expr_pca.messages import InputError, listing
from expr_pca.study import columns, correcting, slots
from expr_pca.study.columns import Columns
from expr_pca.study.corrected import Origin, describe, one_step_formula, origin
from expr_pca.study.excerpts import excerpt, spaced
from expr_pca.study.matrix import expression, matrix
from expr_pca.study.options import whole_number
from expr_pca.study.pca import plain_pca
from expr_pca.study.unpacked import Study
from expr_pca.study.unwanted import CONTROLS, FACTORS, replicate_sets

_MAX_SAMPLES = 2000
#: Past this many values the audit uses evenly spaced genes; and it always does when it relearns the correction.
_MAX_CELLS = 5_000_000
_LEAST_GENES = 2000
_TRIAL_GENES = {"linear": 1000, "combat": 1000, "combat-seq": 500, "ruv": 1000}
#: An effect under this size, on a log scale, is the rounding of a file.
_NO_EFFECT = 1e-4
#: A smaller study gets three times the splits and shuffles, being noisier and cheaper.
_SMALL_STUDY = 60
#: From this many samples or coefficients on, each refit is slow, and a few of them settle the figures.
_LARGE_STUDY, _WIDE_DESIGN = 150, 60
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
    #: The same by judged column.
    biology_left: pd.DataFrame
    #: By column of the sheet that was not named and is affected: its `nature`, its share of the variance `before` and
    #: `after`, the share of its effects `lost`, whether it is `confounded` with the batch, and whether it is `removed`.
    other_columns: pd.DataFrame
    #: By phenotype: `slope` and `correlation` of its effects against the one-step fit. Once shuffled, its share of
    #: the variance and of genes at p < 0.05 in the one-step fit (`shuffled_before`, `false_positives_one_step`) and
    #: after the correction (`shuffled_after`, `false_positives`).
    phenotype: pd.DataFrame
    #: By gene: the `one_step` and `corrected` effect for the `comparison`.
    effects: pd.DataFrame
    comparison: str
    findings: tuple[Finding, ...]
    #: For the trial in `qc`: the corrected matrix, on the scale of `X`.
    values_after: Matrix | None = None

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


def run(adata: AnnData, layer: str, phenotype: Columns, seed: int, cells: int | None = None) -> CorrectionAudit:
    """With `cells`, it uses about that many values, for speed."""
    corrected = matrix(adata, layer)
    correction = _auditable(adata, layer)
    rng = np.random.default_rng(whole_number("seed", seed, 0))
    judged = columns.names([*correction["keep"], *columns.names(phenotype)])
    model = correcting.removal_of(adata, correction["batch"], judged, correction["covariates"])
    samples = np.sort(rng.permutation(adata.n_obs)[:_MAX_SAMPLES])
    x, model = _uncorrected(adata, layer, correction), model.take(samples)
    n_genes = max(cells // len(samples), _LEAST_GENES) if cells else _MAX_CELLS // len(samples)
    genes, sizes = _genes(x, correction, n_genes)
    controls = _controls(adata, layer, correction)
    genes = genes if controls is None else np.union1d(genes, controls)
    raw = excerpt(x, samples, genes)
    tried = spaced(len(genes), _TRIAL_GENES[correction["method"]])
    tried = tried if controls is None else np.union1d(tried, np.searchsorted(genes, controls))
    trial = _trial(blocks.take_genes(raw, tried), model, correction, None if sizes is None else sizes[samples])
    if correction["method"] == "ruv":
        positions = None if controls is None else np.searchsorted(genes[tried], controls)
        trial = replace(trial, ruv=_ruv_inputs(adata, correction, positions, model, samples))
    known = plain_pca(adata, correction["source"]) if raw is x and sizes is None else None
    before = audit.MatrixSummary.of(trial.logged(raw), model, model.design, known)
    del raw
    adjusted = trial.logged(excerpt(corrected, samples, genes))
    after = audit.MatrixSummary.of(adjusted, model, model.protected)
    unnamed = [column.take(samples) for column in _unnamed_columns(adata, model, correction)]
    removed = _as_removed(adata, layer, model, samples) if correction["method"] == "ruv" else model
    others = other_columns(trial.logged(trial.x), blocks.take_genes(adjusted, tried), removed, unnamed)
    effects = list(zip(before.effects, after.effects, strict=True))
    held_out, phenotypes = _resampled(trial, effects, rng)
    left = held_out.iloc[len(model.keep) :]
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
        biology_left=held_out.iloc[: len(model.keep)],
        other_columns=others,
        phenotype=phenotypes,
        effects=first,
        comparison=comparison,
        findings=_findings(left, phenotypes, others, correction, formula, len(samples)),
    )


def _auditable(adata: AnnData, layer: str) -> Origin:
    correction = origin(adata, layer)
    if correction is None or correction["method"] not in _TRIAL_GENES:
        raise InputError(
            f"Layer {layer!r} was not made by ep.pp.remove_batch_effect, combat, combat_seq or "
            "remove_unwanted_variation, the corrections that can be audited."
        )
    if correction.get("applied"):
        raise InputError(f"The correction in layer {layer!r} was learned on other samples. Audit it on those.")
    return correction


def _uncorrected(adata: AnnData, layer: str, correction: Origin) -> Matrix:
    source = correction.get("source")
    is_counts = correction["method"] == "combat-seq"
    # Normalising moves counts from X to "counts", and from there to "raw_counts" if corrected ones displace them.
    places = [slots.COUNTS, "raw_counts", None] if is_counts and source in (None, slots.COUNTS) else [source]
    for place in places:
        if (place is None or place in adata.layers) and origin(adata, place) is None:
            return matrix(adata, place) if is_counts else expression(adata, place)
    learned: Matrix = adata.varm.get(f"{layer}_correction")
    if correction["method"] == "linear" and learned is not None and not (np.abs(learned) > _NO_EFFECT).any():
        removed = listing([*correction["batch"], *correction["covariates"]])
        raise InputError(
            f"There is nothing to remove: no gene differs with {removed}, which never happens in measured data. The "
            "matrix has already been centred or corrected; use it as it is."
        )
    raise InputError("The audit needs the uncorrected data too, and this AnnData no longer holds it. Audit earlier.")


def _genes(x: Matrix, correction: Origin, at_most: int) -> tuple[Ints, Floats | None]:
    """The genes to use, and the library sizes if x holds counts."""
    genes, sizes = np.arange(x.shape[1]), None
    if correction["method"] == "combat-seq":
        sizes, _ = sample_totals(x)
        enough = expressed(x, sizes, assumed_group_size(x.shape[0]))
        genes = genes[enough] if enough.sum() > 1 else genes
    return genes[spaced(len(genes), at_most)], sizes


def _controls(adata: AnnData, layer: str, correction: Origin) -> Ints | None:
    """As many of RUV's control genes as the audit can afford; None if the correction singled out none."""
    if correction["method"] != "ruv":
        return None
    if CONTROLS.format(layer) not in adata.varm or FACTORS.format(layer) not in adata.obsm:
        raise InputError(f"This AnnData no longer holds the factors and control genes of {layer!r}. Correct it again.")
    controls = np.flatnonzero(np.asarray(adata.varm[CONTROLS.format(layer)]))
    return None if correction["variant"] == "RUVs" else controls[spaced(len(controls), _TRIAL_GENES["ruv"])]


def _ruv_inputs(
    adata: AnnData, correction: Origin, controls: Ints | None, model: Removal, samples: Ints
) -> audit.RuvInputs:
    if correction["replicates"] is None:
        return audit.RuvInputs(correction["k"], controls, None)
    sets = replicate_sets(adata, correction["replicates"])[samples]
    groups = crossed(np.zeros_like(sets), *(column.values for column in model.keep if column.is_factor))
    are_groups = groups.any() and np.array_equal(crossed(sets, groups), groups)
    return audit.RuvInputs(correction["k"], controls, sets, bool(are_groups))


def _as_removed(adata: AnnData, layer: str, model: Removal, samples: Ints) -> Removal:
    """RUV takes out its factors, whatever the recorded batches are."""
    factors = np.asarray(adata.obsm[FACTORS.format(layer)])[samples]
    return replace(model, remove=tuple(Covariate(f"W{i + 1}", values) for i, values in enumerate(factors.T)))


def _unnamed_columns(adata: AnnData, model: Removal, correction: Origin) -> list[Covariate]:
    """The rest of the sheet; and as groups, a protected number of few values, of which only the slope is protected."""
    named = {correction.get("replicates"), *(column.name for column in model.columns)}
    sheet = columns.usable(adata)[0]
    numbers = [column for column in sheet if not column.is_factor and column.name in correction["keep"]]
    as_groups = [parts[0] for parts in curved(numbers) if parts[0].is_factor]
    return [*(column for column in sheet if column.name not in named), *as_groups]


def _trial(raw: Floats, model: Removal, correction: Origin, sizes: Floats | None) -> audit.Refit:
    levels = model.remove[0].levels or ()
    return audit.Refit(
        np.ascontiguousarray(raw, np.float64),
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
    """Every column's shares in held-out samples, and the table `phenotype`."""
    splits, shuffles = (6, 30) if len(trial.x) < _SMALL_STUDY else (2, 10)
    if len(trial.x) >= _LARGE_STUDY or trial.model.design.shape[1] >= _WIDE_DESIGN:
        splits, shuffles = 1, 3
    names = [column.name for column in trial.model.columns]
    left = pd.DataFrame(audit.held_out(trial, splits, rng), names, ["before", "held_out"])
    noise = audit.shuffled(trial, shuffles, rng) if effects else np.empty(0)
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
    left: pd.DataFrame, phenotypes: pd.DataFrame, others: pd.DataFrame, correction: Origin, formula: str, n: int
) -> tuple[Finding, ...]:
    found = [wording.batch_left(str(name), row.to_dict(), n) for name, row in left.iterrows()]
    for name, row in phenotypes.iterrows():
        found.append(wording.effects_kept(str(name), row.to_dict(), name in correction["keep"]))
        found.append(wording.invented(str(name), row.to_dict(), formula))
    found += [
        wording.other_column(str(name), row.to_dict(), name in correction["keep"]) for name, row in others.iterrows()
    ]
    return tuple(found)
