"""How each gene's variance divides among subjects, batches and the rest, in one mixed model."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np
import pandas as pd

from expr_pca.checks.check import Check, Checks
from expr_pca.checks.findings import Finding
from expr_pca.core import blocks
from expr_pca.core.covariate import Covariate
from expr_pca.core.linear.weighting import Weighted
from expr_pca.core.mixed.absorbed import system_size
from expr_pca.core.mixed.partition import mixed_shares
from expr_pca.core.typed_roles import same_groups
from expr_pca.formula.parsing import quote
from expr_pca.messages import InputError, counted
from expr_pca.models.partition import fixed_contrasts, term_names
from expr_pca.models.random import random_effects
from expr_pca.study.design import FormulaValues
from expr_pca.study.unpacked import Study

#: Evenly spaced genes stand for all: a median over the fewest is known to a few points. Several random terms take
#: some ten times as long for a gene as one does.
_GENES_FOR_ONE_TERM, _GENES_FOR_SEVERAL = 1000, 200
#: The most values that are read, which binds only from thousands of samples on.
_MOST_CELLS = 2**22
#: With more fixed and random columns to solve together than this, even so few genes take seconds.
_MOST_COLUMNS = 60


@dataclass(frozen=True, eq=False, repr=False)
class VariancePartition(Check):
    name: ClassVar[str] = "partition"

    formula: str
    #: Some genes × the terms and `residual`: shares of the variance in these samples, net of chance.
    genes: pd.DataFrame
    #: The terms that are random effects.
    random: tuple[str, ...]
    findings: tuple[Finding, ...] = ()

    def summary(self) -> Mapping[str, Any]:
        medians = self.genes.median().to_dict()
        return {"variance_partition": {"formula": self.formula, "n_genes": len(self.genes), "median_share": medians}}

    def methods(self, study: Study) -> Iterator[str]:
        genes = counted(len(self.genes), "gene")
        yield f"The variance of each of {genes} was partitioned by REML in the mixed model {self.formula}"

    def _shown(self) -> tuple[list[str], pd.DataFrame]:
        title = f"Variance partition of {counted(len(self.genes), 'gene')}: {self.formula}"
        return [title], self.genes.quantile([0.25, 0.5, 0.75]).T.set_axis(["lower", "median", "upper"], axis=1)


def for_qc(study: Study, earlier: Checks) -> VariancePartition | None:
    """Where the study has subjects or batches. They are random effects, and the other named columns fixed ones."""
    roles = study.typed
    groupings: list[Covariate] = []
    for column in (roles.block, *roles.modelled_batches):
        if column and column.is_factor and not any(same_groups(column, other) for other in groupings):
            groupings.append(column)
    if not groupings:
        return None
    fixed = [*roles.biology, *(batch for batch in roles.modelled_batches if not batch.is_factor)]
    terms = [*(quote(column.name) for column in fixed), *(f"(1 | {quote(column.name)})" for column in groupings)]
    return _partition(study, "~ " + " + ".join(terms))


def _partition(study: Study, formula: str) -> VariancePartition:
    values = FormulaValues(study.adata, formula)
    design, effects = values.design, random_effects(values, None)
    terms = [effect.term for effect in effects]
    if design.matrix.shape[1] + system_size(terms) > _MOST_COLUMNS:
        raise InputError("The design has too many groups for it to be quick.")
    n_samples, n_genes = study.x.shape
    wanted = min(_GENES_FOR_ONE_TERM if len(terms) == 1 else _GENES_FOR_SEVERAL, _MOST_CELLS // n_samples, n_genes)
    genes = np.linspace(0, n_genes - 1, wanted).astype(np.intp)
    fit = Weighted(blocks.dense(blocks.take_genes(study.x, genes))).fit_mixed(design.matrix, terms)
    shares = mixed_shares(fit, fixed_contrasts(design, fit.linear.basis), in_sample=True)
    table = pd.DataFrame(shares, study.adata.var_names[genes], term_names(design, effects)).dropna()
    if table.empty:
        raise InputError(f"The mixed model {formula} could not be fitted to any gene.")
    return VariancePartition(formula, table, tuple(effect.group for effect in effects))
