"""Type the columns that a batch test or a design audit names, and write its design as a formula."""

from collections import Counter

from anndata import AnnData

from expr_pca.core.typed_roles import TypedRoles, determines
from expr_pca.messages import InputError, listing
from expr_pca.study import columns
from expr_pca.study.columns import Columns
from expr_pca.study.corrected import holding_numbers, one_step_formula
from expr_pca.study.matrix import check_anndata

#: Every pair of a phenotype's levels is audited.
_MOST_LEVELS = 500


def typed_roles(adata: AnnData, phenotype: Columns, batch: Columns, covariates: Columns, block: Columns) -> TypedRoles:
    """The named columns, complete and typed. A batch column may also be the block."""
    check_anndata(adata)
    if len(blocks := columns.names(block)) > 1:
        raise InputError(f"block takes the one column that names each sample's subject, not {listing(blocks)}.")
    others = dict.fromkeys([*columns.names(batch), *blocks])
    named = Counter([*columns.names(phenotype), *columns.names(covariates), *others])
    if twice := [name for name, times in named.items() if times > 1]:
        raise InputError(
            f"{listing(twice)} is given in two roles. A column is a phenotype, a batch, a covariate or the block."
        )
    phenotypes = columns.covariates(adata, phenotype)
    varying = [column for column in columns.covariates(adata, covariates) if column.values.min() < column.values.max()]
    for column in (*phenotypes, *varying):
        role = "the phenotype" if column in phenotypes else "a covariate"
        if reason := columns.why_untestable(column):
            raise InputError(f"Column {column.name!r} cannot be {role}: {reason}.")
        if column in phenotypes and column.n_levels > _MOST_LEVELS:
            raise InputError(
                f"Column {column.name!r} has {column.n_levels:,} levels, and a phenotype may have {_MOST_LEVELS}. "
                "Merge some, or give it as a covariate."
            )
    batches, subjects = (columns.covariates(adata, names, factor=True) for names in (batch, blocks))
    return TypedRoles(tuple(phenotypes), tuple(varying), tuple(batches), next(iter(subjects), None))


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
            "numeric_batch": holding_numbers(adata, names),
        }
    )
