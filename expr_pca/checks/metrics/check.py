"""Technical measures of each sample, and those that bear on a comparison."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import ClassVar

import numpy as np
import pandas as pd

from expr_pca.checks.check import Check, Checks
from expr_pca.checks.findings import Finding
from expr_pca.checks.metrics import wording
from expr_pca.checks.metrics.measures import BESIDE_BIOLOGY, LEAST_FOLD, Kind, Measure, Measured, measure
from expr_pca.core.batch.association import associate
from expr_pca.core.blocks import is_lazy
from expr_pca.core.covariate import Covariate, additive_design
from expr_pca.core.groups import Groups, crossed
from expr_pca.core.linear.basis import orthonormal
from expr_pca.core.linear.pvalues import adjust_holm
from expr_pca.core.metrics.foreign import FOREIGN_EXCESS
from expr_pca.core.metrics.sums import gene_slopes
from expr_pca.core.types import Floats, Ints
from expr_pca.messages import InputError, for_reader
from expr_pca.study import columns
from expr_pca.study.unpacked import Study

_ALPHA = 0.05
#: The least difference between groups that is worth a word: a factor of 1.5 in a share, of 2 in depth, and in the
#: slope on length one that puts long and short genes (16-fold apart) 15% apart.
_LEAST_DIFFERENCE = {Kind.FRACTION: LEAST_FOLD, Kind.DEPTH: 1.0, Kind.LENGTH: 0.05}
#: A sample's fraction is high if it is this many times the lower quartile of its group, and this share of its reads.
#: The ribosomal one is not judged so: it spans as much among healthy cultures.
_HIGH_RATIO, _HIGH_SHARE = 2.5, 0.01
#: Where the median gene changes by this many log2 units, the groups are different tissues or cell types.
_LARGE_CHANGES = 0.3
#: The mitochondrial genes are made and lost together, so this log2 change in them counts whatever the others do.
_MITOCHONDRIAL, _MITOCHONDRIAL_CHANGE = "mitochondrial_fraction", 1.0
#: Every finding costs a refit.
_MOST = 2


@dataclass(frozen=True, eq=False, repr=False)
class SampleMetrics(Check):
    """What the matrix alone says of how each sample was prepared and sequenced."""

    name: ClassVar[str] = "metrics"

    #: Samples × measures.
    table: pd.DataFrame
    measured: Measured
    findings: tuple[Finding, ...]

    @property
    def covariates(self) -> list[Covariate]:
        """The measures as they would enter a model, under their columns' names."""
        return [found.covariate for found in self.measured.measures]

    def not_checked(self) -> Mapping[str, str]:
        return self.measured.skipped

    def tables(self) -> Mapping[str, pd.DataFrame]:
        return {"sample_metrics.tsv": self.table} if len(self.table.columns) else {}

    def methods(self, study: Study) -> Iterator[str]:
        if self.measured.measures:
            yield wording.methods(self.measured.measures)

    def _shown(self) -> tuple[list[str], pd.DataFrame]:
        return ["Technical measures", *map(str, self.findings)], self.table


def for_qc(study: Study, earlier: Checks) -> SampleMetrics:
    if is_lazy(study.adata.X):
        way = for_reader(python=" ep.tl.sample_metrics makes them.", terminal="")
        raise InputError(f"They would take several more passes over a matrix that is read from disk.{way}")
    return run(study)


def run(study: Study) -> SampleMetrics:
    measured, samples = measure(study), study.adata.obs_names
    table = pd.DataFrame({found.name: found.values for found in measured.measures}, samples.rename("sample"))
    if measured.foreign:
        tissues = np.array(list(measured.foreign))
        table["foreign_tissue"] = [", ".join(tissues[row]) for row in np.column_stack(list(measured.foreign.values()))]
    phenotypes = columns.covariates(study.adata, study.roles.phenotype, complete=False)
    factors = [column.completed().values for column in phenotypes if column.is_factor]
    groups = crossed(*factors) if factors else np.zeros(len(samples), dtype=int)
    leaning = list(_between_groups(study, measured, phenotypes))[:_MOST]
    explained = {finding.evidence["metric"] for finding in leaning}
    high = [
        finding for finding in _high_fractions(samples, measured, groups) if finding.evidence["metric"] not in explained
    ]
    return SampleMetrics(table, measured, (*list(_foreign(samples, measured, groups))[:_MOST], *leaning, *high[:_MOST]))


def _foreign(samples: pd.Index, measured: Measured, groups: Ints) -> Iterator[Finding]:
    by_tissue = {found.tissue: found for found in measured.measures if found.kind is Kind.TISSUE}
    for tissue in sorted(measured.foreign, key=lambda name: -by_tissue[name].values[measured.foreign[name]].max()):
        strayed, levels = measured.foreign[tissue], by_tissue[tissue].values
        # Markers that are as high in all of a sample's group may be what the study is about.
        lowest = pd.Series(levels).groupby(groups).transform("min").to_numpy()
        is_alone = strayed & ((levels - lowest >= FOREIGN_EXCESS) | (groups.max() == 0))
        if is_alone.any():
            yield wording.foreign_tissue(samples, by_tissue[tissue], is_alone)
        elif (lowest[strayed] >= FOREIGN_EXCESS).all():
            yield wording.foreign_in_groups(samples, by_tissue[tissue], strayed)


def _high_fractions(samples: pd.Index, measured: Measured, groups: Ints) -> Iterator[Finding]:
    for found in measured.measures:
        if found.kind is Kind.FRACTION and found.name != "ribosomal_fraction":
            usual = pd.Series(found.values).groupby(groups).transform("quantile", 0.25).to_numpy()
            if (is_high := (found.values >= _HIGH_RATIO * usual) & (found.values >= _HIGH_SHARE)).any():
                yield wording.high_fraction(samples, found, is_high)


def _between_groups(study: Study, measured: Measured, phenotypes: list[Covariate]) -> Iterator[Finding]:
    """The measures that differ with a phenotype, and move the genes in its comparison; the clearest first."""
    candidates = [found for found in measured.measures if found.kind in _LEAST_DIFFERENCE]
    if not candidates or not phenotypes:
        return
    values, roles = np.column_stack([found.covariate.values for found in candidates]), study.roles
    others = [
        *columns.covariates(study.adata, roles.batch, factor=True, complete=False),
        *columns.covariates(study.adata, roles.covariates, complete=False),
    ]
    subjects = columns.covariates(study.adata, roles.block, factor=True, complete=False)
    leaning: dict[str, tuple[float, Finding]] = {}
    for phenotype in phenotypes:
        given = [column for column in (*phenotypes, *others) if column is not phenotype]
        p_values = adjust_holm(_p_values(values, phenotype, given, subjects))
        fitted = _fitted(values, phenotype, given)
        for found, p, along in zip(candidates, p_values, fitted.T, strict=True):
            if p < _ALPHA and np.ptp(along) >= _LEAST_DIFFERENCE[found.kind]:
                clearness = _in_fold_changes(measured, found, along)
                if clearness >= max(1, leaning.get(found.name, (0, None))[0]):
                    leaning[found.name] = clearness, wording.between_groups(found, phenotype, p)
    yield from (finding for _, finding in sorted(leaning.values(), key=lambda pair: -pair[0]))


def _p_values(values: Floats, phenotype: Covariate, given: list[Covariate], subjects: list[Covariate]) -> Floats:
    """Within the subjects if the phenotype varies there, and otherwise between their means."""
    within = associate(values, phenotype, [*given, *subjects])
    if within.df or not subjects:
        return within.p_value
    codes = subjects[0].completed().values
    first = np.unique(codes, return_index=True)[1]
    return associate(Groups(codes).means(values), phenotype.take(first), [c.take(first) for c in given]).p_value


def _fitted(values: Floats, phenotype: Covariate, given: list[Covariate]) -> Floats:
    """Samples × measures: the part of each that the phenotype explains, given the other columns."""
    before, after = (
        orthonormal(additive_design([column.completed() for column in model], len(values)))
        for model in (given, [*given, phenotype])
    )
    return after @ (after.T @ values) - before @ (before.T @ values)


def _in_fold_changes(measured: Measured, found: Measure, along: Floats) -> float:
    """How clearly the fold changes, taken the way that the measure differs, bear its mark. 1 is clear."""
    changes = gene_slopes(measured.logged, measured.means, along[:, None]) * np.ptp(along)
    clearness = float(found.in_genes(changes)[0])
    if found.kind is Kind.DEPTH:  # the log of a low count may err either way
        clearness = abs(clearness)
    if np.median(np.abs(changes)) >= _LARGE_CHANGES:
        clearness /= BESIDE_BIOLOGY
    if found.name == _MITOCHONDRIAL and found.members is not None:
        clearness = max(clearness, float(np.median(changes[found.members])) / _MITOCHONDRIAL_CHANGE)
    return clearness
