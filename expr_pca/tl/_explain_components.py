"""Say what each component is."""

import pandas as pd
from anndata import AnnData

from expr_pca.checks.explanation.check import N_COMPONENTS, run
from expr_pca.checks.hidden import check as hidden
from expr_pca.checks.metrics import check as metrics
from expr_pca.io.gene_sets import SetSource, read_gene_sets
from expr_pca.messages import InputError, log
from expr_pca.study.columns import Columns
from expr_pca.study.matrix import check_orientation
from expr_pca.study.options import flag, whole_number
from expr_pca.study.pca import stored_or_new
from expr_pca.study.roles import Roles
from expr_pca.study.sharing import sharing
from expr_pca.study.unpacked import Study


def explain_components(
    adata: AnnData,
    sets: SetSource | list[SetSource] | None = None,
    *,
    n_pcs: int = N_COMPONENTS,
    phenotype: Columns = None,
    batch: Columns = None,
    covariates: Columns = None,
    block: str | None = None,
    all_tested: bool = False,
) -> pd.DataFrame:
    """The sheet's columns, technical measures and gene sets that go with each leading component and hidden factor.

    It uses the stored PCA if there is one, and writes nothing.

    Parameters
    ----------
    sets
        "hallmark", a GMT file or a dict of gene lists, or a list of these. By default, Hallmark for human and mouse.
    n_pcs
        How many components to explain.
    phenotype, batch, covariates, block
        The columns that hidden factors are sought beyond, as in `hidden_factors`.
    all_tested
        Give every link that was tested, with the column `named`, and not only those that stand clear.

    Returns
    -------
    A row for each link: `pc`, `kind` ("column", "metric" or "gene set"), `name`, `strength`, `direction`, `p_value` and
    `adj_p_value` (Holm's, within the component and kind). The strength of a column or measure is its adjusted R², and
    that of a set the mean normal score of its genes' loadings. The direction is 1 or −1, and 0 for a factor.

    A component that nothing known explains has no row. `attrs["sentences"]` says what each one is in words.
    """
    roles = Roles.of(phenotype, batch, covariates, block)
    n_pcs, all_tested = whole_number("n_pcs", n_pcs, 1), flag("all_tested", all_tested)
    collections = None if sets is None else list(map(read_gene_sets, sets if isinstance(sets, list) else [sets]))
    check_orientation(adata)
    with sharing(adata):
        pca = stored_or_new(adata, n_pcs)
        study = Study.of(adata, roles, pca.layer)
        found = run(study, pca, metrics.run(study.with_roles(Roles())), hidden.run(study), collections, n_pcs=n_pcs)
    if collections and found.skipped:
        raise InputError(" ".join(found.skipped.values()))
    log.info("%s", "\n".join([*found.lines(), *found.skipped.values()]))
    table = found.tested if all_tested else found.table
    table.attrs["sentences"] = found.sentences
    return table
