"""What each named column of the sample sheet stands for."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd
from anndata import AnnData

from expr_pca.study import columns
from expr_pca.study.columns import Columns
from expr_pca.study.design import with_reference
from expr_pca.study.roles import design_formula, typed_roles


@dataclass(frozen=True)
class Roles:
    phenotype: tuple[str, ...] = ()
    batch: tuple[str, ...] = ()
    covariates: tuple[str, ...] = ()
    block: str | None = None

    @classmethod
    def of(cls, phenotype: Columns, batch: Columns, covariates: Columns = None, block: str | None = None) -> Self:
        phenotypes, batches, others = (tuple(columns.names(given)) for given in (phenotype, batch, covariates))
        return cls(phenotypes, batches, others, block)

    @property
    def columns(self) -> list[str]:
        return [*self.phenotype, *self.batch, *self.covariates, *columns.names(self.block)]

    def declare(self, adata: AnnData, reference: Mapping[str, str] | None = None) -> None:
        """Check the columns before any long step, and store those that are factors as categoricals.

        Every later step, the report and the saved data then see the same levels in the same order.
        """
        for name in [*self.batch, *columns.names(self.block), *(reference or {})]:
            factor = with_reference(columns.covariate(adata, name, factor=True), (reference or {}).get(name))
            levels = pd.Index(factor.levels)
            if adata.obs.dtypes.get(name, np.dtype(object)).kind in "iuf":  # advice on a design then says factor(name)
                levels = pd.to_numeric(levels)
            adata.obs[name] = pd.Categorical.from_codes(factor.values, levels)
        typed_roles(adata, self.phenotype, self.batch, self.covariates, self.block)

    def formula(self, adata: AnnData) -> str:
        return design_formula(adata, typed_roles(adata, self.phenotype, self.batch, self.covariates, self.block))
