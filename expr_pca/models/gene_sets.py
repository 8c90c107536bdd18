"""Test sets of genes for one comparison of a fit."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
import pandas as pd

from expr_pca.core.linear.pvalues import adjust_bh
from expr_pca.core.sets.camera import USUAL_CORRELATION, competitive, mean_correlations, normal_scores
from expr_pca.core.sets.effects import Effects
from expr_pca.core.sets.fry import self_contained, self_contained_mixed
from expr_pca.core.types import Floats
from expr_pca.formula.contrasts import Hypothesis, check_estimable
from expr_pca.messages import InputError, listing
from expr_pca.models.ebayes import ebayes
from expr_pca.models.fit import Fit
from expr_pca.study.gene_sets import GeneSets, MatchedSets, match_sets
from expr_pca.study.genes import gene_labels

#: The false discovery rate under which both tests must put a set, for `pathways` to say that it changed.
PATHWAY_FDR = 0.05
_LEADING_GENES = 6


@dataclass(frozen=True, eq=False)
class SetTests:
    """One comparison of a moderated fit, and the sets that its genes belong to."""

    fit: Fit
    tested: Hypothesis
    #: Each gene's moderated t as a normal deviate; NaN if it has none.
    z: Floats
    sets: MatchedSets

    @classmethod
    def of(cls, fit: Fit, tested: Hypothesis, sets: GeneSets) -> Self:
        if len(tested.names) > 1:
            raise InputError(
                f"Gene sets are tested for one comparison, and this is {len(tested.names)}: {listing(tested.names)}. "
                "Choose one of them, or a contrast."
            )
        check_estimable(fit.model, fit.linear.basis, tested)
        if fit.calibration and fit.calibration.tested(tested.contrasts):
            raise InputError(
                "A component is made from these same genes, so a test would find some set for any component. "
                "ep.tl.explain_components allows for that."
            )
        fit = ebayes(fit) if fit.tests is None else fit
        estimate = fit.estimate(tested.contrasts[:, 0])
        z = normal_scores(estimate.t, estimate.df)
        return cls(fit, tested, z, match_sets(sets, fit.genes, np.isfinite(z)))

    @cached_property
    def _effects(self) -> Effects:
        return Effects(self.fit.data, self.fit.model.matrix, self.tested.contrasts[:, 0])

    def camera(self, correlation: float | None = USUAL_CORRELATION) -> pd.DataFrame:
        """With no `correlation`, each set's own is estimated."""
        known = np.isfinite(self.z)
        sets = self.sets.membership.take_genes(known)
        if (sets.sizes > known.sum() - 2).all():
            raise InputError(
                "camera compares a set with the other genes, and there are none. Fit all genes, or use fry."
            )
        if correlation is not None:
            return self._table(*competitive(self.z[known], sets, correlation, np.inf))
        if self.fit.mixed:
            raise InputError(
                "The correlation between genes is not estimated in a mixed model. Give a number, or use fry."
            )
        own = mean_correlations(self._effects, self.sets.membership)
        table = self._table(*competitive(self.z[known], sets, np.nan_to_num(own), self._effects.df))
        table.insert(1, "Correlation", own)
        return table

    def fry(self) -> pd.DataFrame:
        fit, sets = self.fit, self.sets.membership
        if fit.mixed is None:
            return self._table(*self_contained(self._effects, sets, fit.moderated()))
        weights, variance = self.tested.contrasts[:, 0], fit.moderated().variance
        return self._table(
            *self_contained_mixed(fit.data, fit.linear, fit.model.matrix, fit.mixed.terms, weights, sets, variance)
        )

    def _table(self, t: Floats, p: Floats) -> pd.DataFrame:
        """In the order of the sets."""
        direction = np.where(np.isnan(t), "", np.where(t < 0, "Down", "Up"))
        columns = {"NGenes": self.sets.membership.sizes.astype(int), "Direction": direction}
        table = pd.DataFrame(columns | {"PValue": p, "FDR": adjust_bh(p)}, self.sets.names)
        table.attrs = {
            "tested": self.tested.description,
            "caveats": [*self.fit.caveats, *self.tested.caveats],
            "left_out": self.sets.left_out.tolist(),
            "p_column": "PValue",
            "adj_p_column": "FDR",
        }
        return table


def pathways(fit: Fit, tested: Hypothesis, collections: list[GeneSets]) -> pd.DataFrame:
    """Both tests of every set, with those that changed first.

    camera alone names sets whose genes merely vary together, and fry alone names every set when many genes change. A
    set has `Changed` if both find it, in the same direction. `Genes` are its members that changed most that way.
    """
    labels = gene_labels(fit.genes).to_numpy(dtype=object)
    tables = [_both_tests(SetTests.of(fit, tested, sets), labels) for sets in collections]
    table = pd.concat(tables).sort_values(["Changed", "PValue"], ascending=[False, True], kind="stable")
    table.attrs = tables[0].attrs | {"left_out": [name for part in tables for name in part.attrs["left_out"]]}
    return table


def _both_tests(tests: SetTests, labels: np.ndarray) -> pd.DataFrame:
    table, fry = tests.camera(), tests.fry()
    table.insert(0, "Collection", tests.sets.source)
    table["PValue.fry"], table["FDR.fry"] = fry["PValue"], fry["FDR"]
    is_found = (table["FDR"] < PATHWAY_FDR) & (fry["FDR"] < PATHWAY_FDR)
    table["Changed"] = is_found & (table["Direction"] == fry["Direction"])
    leading = []
    for position, direction in enumerate(table["Direction"].tolist()):
        members = tests.sets.membership.members(position)
        order = np.argsort(tests.z[members] if direction == "Down" else -tests.z[members])
        first = members[order[:_LEADING_GENES]]
        names: list[str] = labels[first].tolist()
        leading.append(", ".join(dict.fromkeys(names)))
    table["Genes"] = leading
    return table
