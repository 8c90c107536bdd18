"""Comparisons, their tables of genes, and an overview of several."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
import pandas as pd

from expr_pca.core.types import Floats, Mask
from expr_pca.formula.contrasts import Hypothesis, hypothesis
from expr_pca.messages import counted
from expr_pca.models.fit import Fit

#: The false discovery rate at which genes are counted.
FDR = 0.05


@dataclass(frozen=True)
class Comparison:
    """One thing to test in a model: `coef` or `contrast`, as `tl.top_table` takes them."""

    #: Its key among the results, from which its file is named.
    name: str
    title: str
    coef: str | list[str] | None = None
    contrast: str | tuple[str, str, str] | None = None
    #: The sheet's columns that it is about.
    columns: tuple[str, ...] = ()


@dataclass(frozen=True, eq=False)
class TopGenes:
    """A table from `tl.top_table` (its `attrs` say what was tested), and the moderated fit behind it."""

    formula: str
    table: pd.DataFrame
    fit: Fit
    comparison: Comparison
    #: The gene sets' tests, if there are any.
    gene_sets: pd.DataFrame | None = None

    @property
    def tested(self) -> Hypothesis:
        return hypothesis(self.fit.model, self.comparison.coef, self.comparison.contrast)

    @property
    def contrasts(self) -> Floats:
        """Design columns × k: the coefficients' weights in what is tested."""
        return self.tested.contrasts

    @property
    def is_joint(self) -> bool:
        """Whether it is an F test, which has no one fold change."""
        return "logFC" not in self.table.columns

    @property
    def significant(self) -> pd.Index:
        return self.table.index[self._passes]

    @property
    def _passes(self) -> Mask:
        about = self.table.attrs
        if about["n_significant"] is None:
            return np.zeros(len(self.table), bool)
        return self.table[about["adj_p_column"]].to_numpy() < FDR

    @property
    def up_and_down(self) -> tuple[int, int] | None:
        """How many significant genes go each way, if they are counted and have one direction."""
        if self.is_joint or self.table.attrs["n_significant"] is None:
            return None
        effects = self.table["logFC"].to_numpy()[self._passes]
        return int((effects > 0).sum()), int((effects < 0).sum())

    @property
    def outcome(self) -> str:
        """What was tested and how many genes pass, unless a count would mislead, as a sentence."""
        about = self.table.attrs
        if about["n_significant"] is None:
            return f"{counted(len(self.table), 'gene')} ranked by {about['tested']}."
        passing = f"{about['n_significant']:,} of {counted(about['n_tested'], 'gene')}"
        split = (
            ": {:,} up and {:,} down".format(*self.up_and_down) if self.up_and_down and about["n_significant"] else ""
        )
        return f"{passing} have {about['adj_p_column']} under {FDR} for {about['tested']}{split}."


def gene_step(tested: str) -> str:
    """The name under which a table of genes is announced, or said to be skipped."""
    return f"Top genes for {tested!r}"


def overview(tables: Mapping[str, TopGenes]) -> pd.DataFrame:
    """By comparison: what is `tested`, in `n_tested` genes, and how many are `significant`, `up` and `down`."""
    rows = []
    for top in tables.values():
        about, (up, down) = top.table.attrs, top.up_and_down or (None, None)
        rows.append((about["tested"], about["n_tested"], about["n_significant"], up, down))
    counts = ["n_tested", "significant", "up", "down"]
    frame = pd.DataFrame(rows, pd.Index(list(tables), name="comparison"), ["tested", *counts])
    return frame.astype(dict.fromkeys(counts, "Int64"))


def overlaps(tables: Mapping[str, TopGenes]) -> pd.DataFrame:
    """Comparisons × comparisons: the number of genes that are significant in both."""
    hits = [set(top.significant) for top in tables.values()]
    shared = np.array([[len(a & b) for b in hits] for a in hits], dtype=int).reshape(len(hits), len(hits))
    return pd.DataFrame(shared, pd.Index(list(tables), name="comparison"), list(tables))
