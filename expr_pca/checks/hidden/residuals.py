"""A study's leading components, less what its named columns explain."""

from itertools import chain

from expr_pca.core import blocks
from expr_pca.core.covariate import Covariate
from expr_pca.core.curves import curved
from expr_pca.core.hidden.residuals import Residuals, Spectrum
from expr_pca.study import columns
from expr_pca.study.pca import DEFAULT_COMPONENTS
from expr_pca.study.roles import batch_column
from expr_pca.study.unpacked import Study

#: With fewer stored, new ones are computed. That takes several passes over a lazy matrix, so there fewer do.
_ENOUGH, _ENOUGH_IF_LAZY = 30, 10


def spectrum_of(study: Study) -> Spectrum:
    n_samples, n_genes = study.x.shape
    pca = study.pca(min(_ENOUGH_IF_LAZY if blocks.is_lazy(study.x) else _ENOUGH, n_samples - 1, n_genes))
    leading = slice(DEFAULT_COMPONENTS)
    return Spectrum(pca.scores[:, leading], pca.loadings[pca.used, leading], pca.total_variance * (n_samples - 1))


def named_columns(study: Study) -> tuple[Residuals, list[Covariate]]:
    """What the batches, the block and the covariates leave, and the phenotypes. Their values may have gaps.

    A numeric column may follow any smooth curve, which would otherwise pass for a hidden factor.
    """
    adata, roles = study.adata, study.roles
    biology = columns.covariates(adata, [*roles.phenotype, *roles.covariates], complete=False)
    biology = [column if column.is_factor else column.completed() for column in biology if column.known.any()]
    biology = list(chain(*curved(biology)))
    others = [
        *(batch_column(adata, name, complete=False) for name in roles.batch),
        *columns.covariates(adata, roles.block, factor=True, complete=False),
        *(column for column in biology if column.name not in roles.phenotype),
    ]
    fitted = Residuals(spectrum_of(study), tuple(column for column in others if column.known.any()))
    return fitted, [column for column in biology if column.name in roles.phenotype]
