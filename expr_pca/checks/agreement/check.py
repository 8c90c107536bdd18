"""Does the effect hold in every batch?"""

from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any, ClassVar

import numpy as np
import pandas as pd

from expr_pca.checks.agreement import wording
from expr_pca.checks.agreement.comparison import Comparison, NoisyBatches
from expr_pca.checks.check import Check, Checks
from expr_pca.checks.findings import Finding
from expr_pca.core.agreement import Crossing, batch_noise, interaction
from expr_pca.core.batch.anova import width
from expr_pca.core.correction.surrogates import completed
from expr_pca.core.covariate import Covariate, additive_design
from expr_pca.core.groups import crossed
from expr_pca.core.linear.fit import least_squares
from expr_pca.core.linear.voom import NoTrendError, voom_weights
from expr_pca.core.typed_roles import TypedRoles
from expr_pca.core.types import Floats, Ints
from expr_pca.messages import InputError
from expr_pca.models.merged import has_study_weights, study_weights
from expr_pca.study.excerpts import excerpt, spaced
from expr_pca.study.unpacked import Study

#: The test inverts a samples × samples matrix. This many already show a disagreement far smaller than matters.
_MAX_SAMPLES = 300
#: A larger study keeps at least this many samples of each group in a batch, and so perhaps fewer batches.
_LEAST_PER_CELL = 3
#: Evenly spaced genes stand for all: as many as fill this many cells, within these limits.
_CELLS, _GENES = 300_000, (2000, 10_000)
_NOISE_GENES = 1000
#: A gene with a larger share of missing values is left out, and the test needs this many genes.
_MOST_GAPS, _LEAST_GENES = 0.1, 20


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class BatchAgreement(Check):
    """Each batch's fold changes against the others', and each batch's noise."""

    name: ClassVar[str] = "agreement"

    #: One for each phenotype and batch column whose batches can be compared.
    comparisons: tuple[Comparison, ...]
    noise: tuple[NoisyBatches, ...]
    #: The batch column whose unequal noise the gene models should allow for, and each sample's weight for it.
    weighted_by: str | None
    sample_weights: pd.Series | None
    findings: tuple[Finding, ...]

    @property
    def table(self) -> pd.DataFrame:
        """A row for each comparison in each batch."""
        tables = [comparison.table for comparison in self.comparisons]
        return pd.concat(tables, ignore_index=True) if tables else pd.DataFrame()

    def tables(self) -> Mapping[str, pd.DataFrame]:
        return {"batch_agreement.tsv": self.table} if self.comparisons else {}

    def summary(self) -> Mapping[str, Any]:
        return {
            "batch_agreement": [comparison.figures() for comparison in self.comparisons],
            "batch_noise": {one.batch.name: one.ratios.dropna().to_dict() for one in self.noise},
        }

    def methods(self, study: Study) -> Iterator[str]:
        if self.comparisons:
            yield (
                "The interaction of phenotype and batch was tested over all genes together, against random multipliers "
                "of the samples' contrasts"
            )

    def _shown(self) -> tuple[list[str], pd.DataFrame]:
        return ["Agreement of the batches", *map(str, self.findings)], self.table


def for_qc(study: Study, earlier: Checks) -> BatchAgreement | None:
    return None if study.correction or not study.roles.phenotype else run(study)


def run(study: Study) -> BatchAgreement | None:
    """None if no batch column can be compared in either way."""
    rng, comparisons, noise = np.random.default_rng(study.seed), [], []
    for position, batch in enumerate(study.typed.batches):
        if not batch.is_factor or batch not in study.typed.modelled_batches:
            continue
        samples = _samples(study.typed, batch)
        roles = _taken(study.typed, samples)
        if width([*roles.biology, *roles.batches]) >= len(samples):
            continue
        x, genes = _values(study, roles, samples)
        part = roles.batches[position]
        others = tuple(column for column in roles.given([part]) if column not in roles.biology)
        for phenotype in roles.phenotypes:
            biology = tuple(column for column in roles.biology if column is not phenotype)
            crossing = Crossing(phenotype, part, biology, others, roles.block)
            if crossing.pairs() and (found := interaction(x, crossing, rng)) and found.replications:
                comparisons.append(Comparison(phenotype, part, found, study.adata.var_names[genes]))
        if measured := _noise(study, x[:, spaced(x.shape[1], _NOISE_GENES)], samples, roles, part, others):
            noise.append(measured)
    if not comparisons and not noise:
        return None
    comparisons = [replace(comparison, n_tests=len(comparisons)) for comparison in comparisons]
    uneven = max((one for one in noise if one.needs_weights), key=lambda one: one.remaining.max(), default=None)
    return BatchAgreement(
        comparisons=tuple(comparisons),
        noise=tuple(noise),
        weighted_by=uneven.batch.name if uneven else None,
        sample_weights=_sample_weights(study, uneven) if uneven else None,
        findings=(
            *(finding for finding in map(wording.agreement, comparisons) if finding),
            *(wording.noisy(one, is_weighted=one is uneven) for one in noise if one.is_uneven),
        ),
    )


def _samples(roles: TypedRoles, batch: Covariate) -> Ints:
    """All of a small study. Of a large one, as many from each group in each batch, and the same subjects in all."""
    n = len(batch.values)
    if n <= _MAX_SAMPLES:
        return np.arange(n)
    cells = crossed(batch.values, *(column.values for column in roles.phenotypes if column.is_factor))
    order = np.lexsort((roles.block.values if roles.block else np.arange(n), cells))
    rank = np.empty(n, dtype=np.intp)
    ordered = cells[order]
    firsts = np.searchsorted(ordered, ordered)
    places = np.arange(n) - firsts
    rank[order] = places
    chosen = np.flatnonzero(rank < max(int(np.sort(rank)[_MAX_SAMPLES]), _LEAST_PER_CELL))
    return np.sort(chosen[np.argsort(batch.values[chosen], kind="stable")][:_MAX_SAMPLES])


def _taken(roles: TypedRoles, samples: Ints) -> TypedRoles:
    return roles.take(np.isin(np.arange(len(roles.batches[0].values)), samples))


def _values(study: Study, roles: TypedRoles, samples: Ints) -> tuple[Floats, Ints]:
    """Some genes' values, with any gaps filled as one effect for all batches predicts; and which genes."""
    genes = spaced(study.adata.n_vars, int(np.clip(_CELLS // len(samples), *_GENES)))
    x = np.asarray(excerpt(study.x, samples, genes), dtype=np.float64)
    gaps = np.isnan(x).mean(axis=0)
    if not gaps.any():
        return x, genes
    usable = gaps <= _MOST_GAPS
    if usable.sum() < _LEAST_GENES:
        raise InputError(f"Under {_LEAST_GENES} genes have values in {1 - _MOST_GAPS:.0%} of the samples.")
    return completed(x[:, usable], additive_design([*roles.biology, *roles.batches], len(x))), genes[usable]


def _noise(
    study: Study, x: Floats, samples: Ints, roles: TypedRoles, batch: Covariate, others: tuple[Covariate, ...]
) -> NoisyBatches | None:
    found = batch_noise(x, batch, roles.biology, others, None)
    if found is None:
        return None
    ratios = pd.Series(found.ratios, batch.levels)
    result = NoisyBatches(batch, ratios, ratios, found.p_value)
    if not result.is_uneven:
        return result
    weights = _precision_weights(study, x, samples, additive_design([*roles.biology, batch, *others], len(x)))
    beyond = None if weights is None else batch_noise(x, batch, roles.biology, others, weights)
    return result if beyond is None else replace(result, remaining=pd.Series(beyond.ratios, batch.levels))


def _precision_weights(study: Study, x: Floats, samples: Ints, design: Floats) -> Floats | None:
    """Those that the gene models have in any case."""
    with suppress(NoTrendError):
        if has_study_weights(study.adata):
            return study_weights(study.adata[samples], x, design)
        if study.library_sizes is not None:
            return voom_weights(x, least_squares(x, design), study.library_sizes[samples])[0][:, :]
    return None


def _sample_weights(study: Study, noise: NoisyBatches) -> pd.Series:
    batch = next(column for column in study.typed.batches if column.name == noise.batch.name)
    variances = noise.remaining.reindex(batch.levels).fillna(1).to_numpy()[batch.values]
    return pd.Series(np.exp(np.log(variances).mean()) / variances, study.adata.obs_names, name="weight")
