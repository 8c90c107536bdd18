"""The share of the variance that each column explains."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import ClassVar

import numpy as np
import pandas as pd

from expr_pca.checks.check import Check, Checks
from expr_pca.checks.findings import Finding
from expr_pca.core.batch.shares import split_variance
from expr_pca.core.curves import curved
from expr_pca.messages import InputError, counted, listing, quoted
from expr_pca.study.columns import Columns, covariate, names
from expr_pca.study.roles import batch_column
from expr_pca.study.unpacked import Study


@dataclass(frozen=True, eq=False, repr=False)
class VarianceShares(Check):
    """Shares of the total variance, each less what chance gives a column with as many levels."""

    name: ClassVar[str] = "shares"

    #: By column: its `share` given the others, its share `alone`, the `df` that it adds, and the columns `nested`
    #: in it, which its share is not given.
    table: pd.DataFrame
    #: What the columns explain but no one of them can claim, and what none explains.
    shared: float
    residual: float
    #: Genes × columns: each gene's shares.
    genes: pd.DataFrame
    findings: tuple[Finding, ...] = ()

    def methods(self, study: Study) -> Iterator[str]:
        yield f"The variance explained by {quoted(self.table.index)} was estimated net of chance"

    def _shown(self) -> tuple[list[str], pd.DataFrame]:
        rest = f"Shared among the columns: {self.shared:.1%}. Unexplained: {self.residual:.1%}."
        return [f"Variance shares over {counted(len(self.genes), 'gene')}", rest], self.table


def for_qc(study: Study, earlier: Checks) -> VarianceShares | None:
    roles = study.roles
    named = [*roles.phenotype, *roles.batch, *roles.covariates]
    return run(study, named) if named else None


def run(study: Study, columns: Columns, factors: Columns = None) -> VarianceShares:
    adata = study.adata
    if not names(columns):
        raise InputError("Name at least one column of the sample sheet to split the variance among.")
    if strays := [name for name in names(factors) if name not in names(columns)]:
        raise InputError(f"factors names {listing(strays)}, which is not among the columns.")
    others = [name for name in names(columns) if name not in study.roles.batch]
    curves = curved([covariate(adata, name, factor=name in names(factors)) for name in others])
    parts = {curve[0].name: curve for curve in curves}
    typed = [parts.get(name) or (batch_column(adata, name),) for name in names(columns)]
    shares, together = split_variance(study.x, typed)
    if np.isnan(together):
        raise InputError(
            f"No variance is left over to judge chance by, once {listing(names(columns))} are fitted to "
            f"{counted(adata.n_obs, 'sample')}. Leave out a column, such as one with another value for every sample."
        )
    table = pd.DataFrame(
        {
            "share": [share.own.share for share in shares],
            "alone": [share.alone for share in shares],
            "df": [int(share.own.df.max()) for share in shares],
            "nested": [", ".join(share.nested) for share in shares],
        },
        index=pd.Index(names(columns), name="column"),
    )
    genes = pd.DataFrame(np.column_stack([s.own.gene_shares for s in shares]), adata.var_names, names(columns))
    return VarianceShares(table, max(together - float(table["share"].sum()), 0.0), 1 - together, genes)
