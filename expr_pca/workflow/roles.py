"""What each named column of the sample sheet stands for."""

from collections import Counter
from dataclasses import dataclass
from typing import Self

from anndata import AnnData

from expr_pca.core.linear.formula import quote
from expr_pca.messages import InputError, listing
from expr_pca.study import columns
from expr_pca.study.columns import Columns


@dataclass(frozen=True)
class Roles:
    phenotype: tuple[str, ...] = ()
    batch: tuple[str, ...] = ()
    covariates: tuple[str, ...] = ()
    block: str | None = None

    @classmethod
    def of(cls, phenotype: Columns, batch: Columns, covariates: Columns, block: Columns) -> Self:
        blocks = columns.names(block)
        if len(blocks) > 1:
            raise InputError(f"block takes the one column that names each sample's subject, not {listing(blocks)}.")
        phenotypes, batches, others = (tuple(columns.names(given)) for given in (phenotype, batch, covariates))
        roles = cls(phenotypes, batches, others, next(iter(blocks), None))
        if twice := [name for name, times in Counter(roles.columns).items() if times > 1]:
            raise InputError(
                f"{listing(twice)} is given in two roles. A column is a phenotype, a batch, a covariate or the block."
            )
        return roles

    @property
    def columns(self) -> list[str]:
        return [*self.phenotype, *self.batch, *self.covariates, *filter(None, [self.block])]

    def check(self, adata: AnnData) -> None:
        """Stop, before any long step, at a column that is absent, incomplete or no use as a phenotype."""
        columns.covariates(adata, [*self.batch, *columns.names(self.block)], factor=True)
        columns.covariates(adata, self.covariates)
        for phenotype in columns.covariates(adata, self.phenotype):
            if reason := columns.why_untestable(phenotype):
                raise InputError(f"Column {phenotype.name!r} cannot be the phenotype: {reason}.")

    def formula(self, adata: AnnData) -> str:
        """Phenotypes, batches and covariates, added up. A column with one value adds nothing and is left out."""
        terms = []
        for name in (*self.phenotype, *self.batch, *self.covariates):
            typed = columns.covariate(adata, name, factor=name in self.batch)
            if typed.values.min() < typed.values.max():
                numbered_batch = name in self.batch and adata.obs[name].dtype.kind in "iuf"
                terms.append(f"factor({quote(name)})" if numbered_batch else quote(name))
        return "~ " + " + ".join(terms)
