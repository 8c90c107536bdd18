"""The leading components against the sample sheet."""

import pandas as pd
from anndata import AnnData

from expr_pca.core.batch.association import associate
from expr_pca.core.linear.pvalues import adjust_bh
from expr_pca.study import columns, corrected, slots
from expr_pca.study.columns import Columns
from expr_pca.study.matrix import check_orientation
from expr_pca.study.options import whole_number
from expr_pca.study.pca import stored_or_new

_COLUMNS = ["pc", "covariate", "r2", "p_value", "adj_p_value", "adj_r2", "n", "df", "variance_ratio"]


def pc_association(
    adata: AnnData, covariates: Columns = None, *, given: Columns = None, n_pcs: int = 10
) -> pd.DataFrame:
    """Test every leading principal component against each sample column.

    A factor gets an analysis of variance and a number a regression, on the samples that have a value. This describes
    the components; for a verdict on batch use `batch_test`, which does not mistake an unbalanced phenotype for it.

    Parameters
    ----------
    adata
        Its stored PCA is used; if it has none, one is computed and not stored.
    covariates
        The columns to test. By default, every usable one.
    given
        Columns to allow for first. `r2` is then the share of what they leave.
    n_pcs
        How many leading components to test, of those that the PCA has.

    Returns
    -------
    A row for each component and column: `pc`, `covariate`, `r2`, `p_value`, `adj_p_value` (Benjamini-Hochberg, over
    the table), `adj_r2` (less what chance explains), `n`, `df` and the component's `variance_ratio`.
    `attrs["skipped"]` gives the reason for each column that could not be tested.
    """
    n_pcs = whole_number("n_pcs", n_pcs, 1)
    check_orientation(adata)
    allowed = columns.covariates(adata, given, complete=False)
    if covariates is None:
        candidates, skipped = columns.usable(adata)
        candidates = [column for column in candidates if column.name not in columns.names(given)]
    else:
        candidates, skipped = columns.covariates(adata, covariates, complete=False), {}
    pca = stored_or_new(adata, n_pcs)
    if made := corrected.origin(adata, pca.layer):
        slots.say(
            adata,
            f"The components are of data corrected by {corrected.describe(made)}, so their p-values are too small for "
            "what was protected and too large for what was removed.",
        )
    rows = []
    for column in candidates:
        found = associate(pca.scores[:, :n_pcs], column, allowed)
        if pd.isna(found.p_value).all():
            aliased = "nothing is left to test once the given columns are allowed for"
            skipped[column.name] = columns.why_untestable(column) or aliased
            continue
        for i, (r2, p, adj_r2) in enumerate(zip(found.r2, found.p_value, found.adj_r2, strict=True)):
            rows.append((i, f"PC{i + 1}", column.name, r2, p, p, adj_r2, found.n, found.df, pca.ratio[i]))
    table = pd.DataFrame([row[1:] for row in sorted(rows, key=lambda row: row[0])], columns=_COLUMNS)
    table["adj_p_value"] = adjust_bh(table["p_value"].to_numpy(dtype=float))
    table.attrs["skipped"] = skipped
    return table
