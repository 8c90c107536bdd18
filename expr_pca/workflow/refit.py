"""Fit the genes again under the alternative that a finding declares."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from itertools import islice
from typing import Any

import numpy as np
import pandas as pd
from anndata import AnnData

from expr_pca import tl
from expr_pca.checks.consequence import Consequence, Tested
from expr_pca.checks.findings import Alternative
from expr_pca.formula.contrasts import hypothesis
from expr_pca.messages import InputError
from expr_pca.models.fit import Fit
from expr_pca.models.gene_tests import run_tests
from expr_pca.models.top_genes import TopGenes
from expr_pca.study.unpacked import Study
from expr_pca.workflow.formulas import with_columns, without_columns
from expr_pca.workflow.quiet import quietly

#: Each comparison costs a test of every gene, so only the first are followed.
_MOST_COMPARISONS = 12


@dataclass(frozen=True, eq=False)
class Outcome:
    """What an alternative does to the comparison that it changes most."""

    consequence: Consequence
    of_samples: bool = False
    #: The factor by which it multiplies the variance of a comparison, at most.
    inflation: float = 1.0

    @property
    def changes_answer(self) -> bool:
        return self.consequence.weight(of_samples=self.of_samples) >= 1

    def describe(self, whose: str) -> str:
        return self.consequence.describe(of_samples=self.of_samples, whose=whose)


@dataclass(frozen=True, eq=False)
class Refits:
    """A study's gene tables, and what alternatives make of them. Each alternative is fitted once."""

    study: Study
    tables: Mapping[str, TopGenes]
    _outcomes: dict[Alternative, Outcome | None] = field(default_factory=dict)

    @property
    def fit(self) -> Fit:
        """All the tables come from it."""
        return next(iter(self.tables.values())).fit

    def outcome(self, alternative: Alternative) -> Outcome | None:
        """None if it cannot be fitted. Where it drops a column, the change is from it to the tables."""
        if alternative not in self._outcomes:
            self._outcomes[alternative] = self._outcome(alternative)
        return self._outcomes[alternative]

    @cached_property
    def _own(self) -> dict[str, Tested]:
        followed = islice(self.tables.items(), _MOST_COMPARISONS)
        return {name: in_table(top, self.study.adata.var_names) for name, top in followed}

    def _outcome(self, alternative: Alternative) -> Outcome | None:
        kept: dict[str, Any] = {"correlation": self.fit.correlation, "sample_weights": self.fit.sample_weights}
        try:
            with quietly():
                adata, formula = _altered(self.study.adata, self.fit.formula, alternative)
                fit = tl.ebayes(tl.lm_fit(adata, formula, block=self.study.roles.block, **kept))
        except InputError:
            return None
        pairs = {}
        for name, own in self._own.items():
            if other := _in_fit(fit, self.tables[name]):
                pairs[name] = (other, own) if alternative.dropping else (own, other)
        return most_changed(pairs, of_samples=bool(alternative.without))


def most_changed(pairs: Mapping[str, tuple[Tested, Tested]], *, of_samples: bool = False) -> Outcome | None:
    """Of comparisons before and after a change, the one that changes most; or if none does, the one of most genes."""
    inflation = max((after.variance / before.variance for before, after in pairs.values()), default=1.0)
    outcomes = [
        Outcome(Consequence.between(name, before, after), of_samples, inflation)
        for name, (before, after) in pairs.items()
    ]

    def rank(outcome: Outcome) -> tuple[float, int]:
        found = outcome.consequence
        return found.weight(of_samples=of_samples) if outcome.changes_answer else 0, found.n_before + found.n_enter

    return max(outcomes, key=rank, default=None)


def in_table(top: TopGenes, genes: pd.Index) -> Tested:
    table = top.table[["P.Value"] if top.is_joint else ["P.Value", "logFC"]].reindex(genes)
    effects = None if top.is_joint else table["logFC"].to_numpy(float)
    return Tested(table["P.Value"].to_numpy(float), effects, _variance(top.fit, top.contrasts))


def _in_fit(fit: Fit, top: TopGenes) -> Tested | None:
    try:
        with quietly():
            tested = hypothesis(fit.model, top.comparison.coef, top.comparison.contrast)
            tests = run_tests(fit, tested, lfc=0, calibrate=False, adjust="none")
    except InputError:
        return None
    if tested.names != hypothesis(top.fit.model, top.comparison.coef, top.comparison.contrast).names:
        return None  # a group has gone
    effects = None if top.is_joint else tests.estimates[0].value
    return Tested(tests.p_values["P.Value"], effects, _variance(fit, tested.contrasts))


def _variance(fit: Fit, contrasts: np.ndarray) -> float:
    return float(fit.linear.basis.unscaled_variance(contrasts).mean())


def _altered(adata: AnnData, formula: str, alternative: Alternative) -> tuple[AnnData, str]:
    """The data, which shares its matrices if it keeps all its samples, and the formula."""
    obs = pd.DataFrame(adata.obs).copy()
    names = [f"added column {i}" for i in range(len(alternative.adding))]
    for name, column in zip(names, alternative.adding, strict=True):
        whole = column.completed()
        obs[name] = pd.Categorical(whole.values.astype(str)) if whole.is_factor else _as_quantity(whole.values)
    if alternative.dropping:
        formula = without_columns(formula, alternative.dropping, obs.columns)
    layers = {name: values for name, values in adata.layers.items() if name is not None}
    twin = AnnData(adata.X, obs, pd.DataFrame(index=adata.var_names), dict(adata.uns), layers=layers)
    twin.obsm, twin.varm = dict(adata.obsm), dict(adata.varm)
    if alternative.without:
        twin = twin[~adata.obs_names.isin(alternative.without)].copy()
    return twin, with_columns(formula, names)


def _as_quantity(values: np.ndarray) -> np.ndarray:
    """Whole numbers might be taken for labels."""
    return values - values.min() + 0.5
