"""One comparison's table of genes, with the fit behind it."""

from dataclasses import dataclass

import pandas as pd

from expr_pca.models.fit import Fit


@dataclass(frozen=True, eq=False)
class TopGenes:
    """A table from `tl.top_table` (its `attrs` say what was tested), and the moderated fit behind it."""

    formula: str
    table: pd.DataFrame
    fit: Fit


def gene_step(tested: str) -> str:
    """The name under which a table of genes is announced, or said to be skipped."""
    return f"Top genes for {tested!r}"
