"""What each named column of the sample sheet stands for, and the formula that holds them all."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd
from anndata import AnnData

from expr_pca.core.batch.audit import compare
from expr_pca.core.covariate import Covariate
from expr_pca.core.typed_roles import TypedRoles, determines
from expr_pca.core.types import Floats
from expr_pca.messages import InputError, listing
from expr_pca.study import columns, slots
from expr_pca.study.columns import Columns
from expr_pca.study.corrected import holding_numbers, one_step_formula
from expr_pca.study.design import with_reference
from expr_pca.study.matrix import check_anndata

#: Every pair of a phenotype's levels is audited.
_MOST_LEVELS = 500
#: Batches may be numbered 1.1, 1.2, 2.1, but more fractions than this are measurements.
_MOST_FRACTIONAL_LABELS = 8
#: The most stages, doses or times that a numeric covariate may have to be modelled as a factor.
_MOST_SETTINGS = 8


@dataclass(frozen=True)
class Roles:
    phenotype: tuple[str, ...] = ()
    batch: tuple[str, ...] = ()
    covariates: tuple[str, ...] = ()
    block: str | None = None

    @classmethod
    def of(
        cls, phenotype: Columns = None, batch: Columns = None, covariates: Columns = None, block: Columns = None
    ) -> Self:
        if len(blocks := columns.names(block)) > 1:
            raise InputError(f"block takes the one column that names each sample's subject, not {listing(blocks)}.")
        phenotypes, batches, others = (tuple(columns.names(given)) for given in (phenotype, batch, covariates))
        return cls(phenotypes, batches, others, next(iter(blocks), None))

    @property
    def columns(self) -> list[str]:
        return [*self.phenotype, *self.batch, *self.covariates, *columns.names(self.block)]

    def declare(self, adata: AnnData, reference: Mapping[str, str] | None = None) -> None:
        """Check the columns before any long step, and store those that are factors as categoricals.

        Every later step, the report and the saved data then see the same levels in the same order.
        """
        labels = [name for name in self.batch if batch_column(adata, name).is_factor]
        for name in [*labels, *columns.names(self.block), *(reference or {})]:
            factor = with_reference(columns.covariate(adata, name, factor=True), (reference or {}).get(name))
            levels = pd.Index(factor.levels)
            if adata.obs.dtypes.get(name, np.dtype(object)).kind in "iuf":  # advice on a design then says factor(name)
                levels = pd.to_numeric(levels)
            adata.obs[name] = pd.Categorical.from_codes(factor.values, levels)
        typed_roles(adata, self)


def typed_roles(adata: AnnData, roles: Roles) -> TypedRoles:
    """The named columns, complete and typed. A batch column may also be the block."""
    check_anndata(adata)
    blocks = columns.names(roles.block)
    named = Counter([*roles.phenotype, *roles.covariates, *dict.fromkeys([*roles.batch, *blocks])])
    if twice := [name for name, times in named.items() if times > 1]:
        raise InputError(
            f"{listing(twice)} is given in two roles. A column is a phenotype, a batch, a covariate or the block."
        )
    phenotypes = columns.covariates(adata, roles.phenotype)
    varying = [
        column for column in columns.covariates(adata, roles.covariates) if column.values.min() < column.values.max()
    ]
    for column in (*phenotypes, *varying):
        role = "the phenotype" if column in phenotypes else "a covariate"
        if reason := columns.why_untestable(column):
            raise InputError(f"Column {column.name!r} cannot be {role}: {reason}.")
        if column in phenotypes and column.n_levels > _MOST_LEVELS:
            raise InputError(
                f"Column {column.name!r} has {column.n_levels:,} levels, and a phenotype may have {_MOST_LEVELS}. "
                "Merge some, or give it as a covariate."
            )
    varying = [_as_modelled(adata, column, phenotypes, varying) for column in varying]
    subjects = columns.covariates(adata, blocks, factor=True)
    batches = [batch_column(adata, name) for name in roles.batch]
    return TypedRoles(tuple(phenotypes), tuple(varying), tuple(batches), next(iter(subjects), None))


def _as_modelled(
    adata: AnnData, column: Covariate, phenotypes: Sequence[Covariate], covariates: Sequence[Covariate]
) -> Covariate:
    """A number that was set at a few values gets a mean for each, unless that nearly confounds a phenotype.

    One slope would leave its curve to be credited to any group that is not spread evenly over those values.
    """
    if column.is_factor or _is_declared_numeric(adata, column.name):
        return column
    sizes = np.unique(column.values, return_counts=True)[1]
    n_numeric = sum(not other.is_factor for other in covariates)
    if not 2 < len(sizes) <= min(_MOST_SETTINGS, sizes.sum() / (3 * n_numeric)) or sizes.min() < 2:
        return column
    factor = columns.covariate(adata, column.name, factor=True)
    others = tuple(other for other in covariates if other is not column)
    if any(audit.is_strained for audit in compare(TypedRoles(tuple(phenotypes), others, (factor,)))):
        return column
    slots.say(adata, f"Since {column.name!r} has only {len(sizes)} values, the model gives each a mean of its own.")
    return factor


def _is_declared_numeric(adata: AnnData, name: str) -> bool:
    return (slots.record(adata, "column_types") or {}).get(name) == "numeric"


def batch_column(adata: AnnData, name: str, *, complete: bool = True) -> Covariate:
    """A batch column: labels, even if they are numbers, unless it is a measurement such as mapped reads or RIN."""
    labels = columns.covariate(adata, name, factor=True, complete=complete)
    column: pd.Series = adata.obs.get(name, pd.Series(dtype=object))
    is_numeric = column.dtype.kind in "iuf"
    if _is_declared_numeric(adata, name) or (is_numeric and _is_measured(column.dropna().to_numpy(dtype=float))):
        return columns.covariate(adata, name, complete=complete)
    return labels


def _is_measured(numbers: Floats) -> bool:
    """Fractions of many values, or whole numbers that seldom recur and are neither serial numbers nor dates."""
    distinct = np.unique(numbers)
    seldom_recur = len(distinct) > max(len(numbers) / 2, 2)
    if (distinct != np.rint(distinct)).any():
        return seldom_recur or len(distinct) > _MOST_FRACTIONAL_LABELS
    if not seldom_recur or (distinct[0] in (0, 1) and distinct[-1] <= len(distinct)):
        return False
    year, month, day = distinct // 10_000, distinct // 100 % 100, distinct % 100
    return not np.all((year > 1980) & (year < 2100) & (month >= 1) & (month <= 12) & (day >= 1) & (day <= 31))


def design_formula(adata: AnnData, roles: TypedRoles) -> str:
    """The formula that allows for every batch column. One that another is nested in adds nothing, and is left out."""
    needed = list(roles.modelled_batches)
    for batch in reversed(roles.modelled_batches):
        if any(determines(other, batch) for other in (*needed, *roles.covariates) if other is not batch):
            needed.remove(batch)
    names = [batch.name for batch in needed]
    return one_step_formula(
        {
            "keep": [column.name for column in roles.phenotypes],
            "batch": names,
            "covariates": [column.name for column in roles.covariates],
            "numeric_batch": holding_numbers(adata, [c.name for c in (*needed, *roles.covariates) if c.is_factor]),
        }
    )
