"""What the batches cost each phenotype comparison."""

from dataclasses import dataclass
from itertools import compress

import numpy as np
import pandas as pd
from anndata import AnnData

from expr_pca.checks.batch.wording import design_findings
from expr_pca.checks.findings import Finding
from expr_pca.core.batch.audit import Comparisons, compare
from expr_pca.core.batch.rescue import rescue
from expr_pca.core.covariate import Covariate
from expr_pca.core.typed_roles import TypedRoles, cross_table
from expr_pca.display import Shown
from expr_pca.messages import InputError
from expr_pca.study.columns import Columns, names
from expr_pca.study.roles import design_formula, typed_roles

_COLUMNS = ["phenotype", "level", "baseline", "estimable", "variance_inflation", "n", "effective_n", "batches"]


@dataclass(frozen=True, eq=False, repr=False)
class DesignAudit(Shown):
    """What the batches cost each phenotype comparison."""

    #: By (phenotype, batch): counts of samples. A numeric phenotype has the rows n, min, mean and max.
    crosstabs: dict[tuple[str, str], pd.DataFrame]
    #: A row for each pair of levels, or for a numeric phenotype's slope. `n` counts subjects where whole subjects
    #: are compared, `effective_n` is n / `variance_inflation`, and `batches` lists those that inform the comparison.
    comparisons: pd.DataFrame
    #: The largest in `comparisons`; infinite if the batches confound one, NaN with no phenotype.
    variance_inflation: float
    #: The samples to run again together, if the design is confounded or nearly so.
    rerun: tuple[str, ...]
    findings: tuple[Finding, ...]

    @property
    def confounded(self) -> bool:
        return bool(np.isinf(self.variance_inflation))

    def _shown(self) -> tuple[list[str], pd.DataFrame]:
        sound = f"Every comparison can be estimated; batch inflates none by more than {self.variance_inflation:.2f}."
        return ["Design audit", *(map(str, self.findings) if self.findings else [sound])], self.comparisons


def audit_design(
    adata: AnnData, batch: Columns, *, phenotype: Columns, covariates: Columns = None, block: str | None = None
) -> DesignAudit:
    """Find which phenotype comparisons survive the batches, from the sample sheet alone.

    Parameters
    ----------
    adata
        Only `obs` is read, and nothing is written.
    batch
        The batch column or columns, audited together.
    phenotype
        The column or columns whose levels (or slope) the study compares.
    covariates
        Other columns of the model.
    block
        The subject column of a paired or repeated design.

    Returns
    -------
    The cross-tables, a table of the comparisons and, for a confounded study, the samples to re-run together.
    """
    if not names(phenotype):
        raise InputError("A design audit needs the column whose groups are compared (phenotype= / --phenotype).")
    return audit_roles(adata, typed_roles(adata, phenotype, batch, covariates, block))


def audit_roles(adata: AnnData, roles: TypedRoles) -> DesignAudit:
    audits = compare(roles)
    rerun = tuple(map(str, adata.obs_names[rescue(audits, roles)]))
    tables = [_table(audit, roles) for audit in audits]
    return DesignAudit(
        crosstabs={(p.name, b.name): _crosstab(p, b) for p in roles.phenotypes for b in roles.batches},
        comparisons=pd.concat(tables, ignore_index=True) if tables else pd.DataFrame(columns=_COLUMNS),
        variance_inflation=max((float(audit.inflation.max()) for audit in audits), default=np.nan),
        rerun=rerun,
        findings=design_findings(audits, roles, rerun, design_formula(adata, roles)),
    )


def _crosstab(phenotype: Covariate, batch: Covariate) -> pd.DataFrame:
    if phenotype.is_factor:
        table = pd.DataFrame(cross_table(phenotype, batch), index=phenotype.levels)
    else:
        table = pd.Series(phenotype.values).groupby(batch.values).agg(n="size", min="min", mean="mean", max="max").T
    return table.set_axis(pd.Index(batch.levels, name=batch.name), axis=1).rename_axis(phenotype.name)


def _table(audit: Comparisons, roles: TypedRoles) -> pd.DataFrame:
    batches = roles.modelled_batches
    informing = [
        [
            (f"{batch.name}: " if len(batches) > 1 else "") + ", ".join(compress(batch.levels or (), row))
            for row in audit.informing(batch).tolist()
        ]
        for batch in batches
    ]
    pairs = range(len(audit.pairs))
    level, baseline = zip(*map(audit.names, pairs), strict=True)
    text = ["; ".join(column[i] for column in informing) if audit.estimable[i] else "" for i in pairs]
    effective = np.where(audit.estimable, audit.size / audit.inflation, 0.0)
    values = [audit.phenotype.name, level, baseline, audit.estimable, audit.inflation, audit.size, effective, text]
    return pd.DataFrame(dict(zip(_COLUMNS, values, strict=True)))
