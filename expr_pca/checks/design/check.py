"""What the batches cost each phenotype comparison."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import compress
from typing import ClassVar

import numpy as np
import pandas as pd

from expr_pca.checks.check import Check, Checks
from expr_pca.checks.design.wording import design_findings
from expr_pca.checks.findings import Finding
from expr_pca.core.batch.audit import Comparisons, compare
from expr_pca.core.batch.rescue import rescue
from expr_pca.core.covariate import Covariate
from expr_pca.core.typed_roles import TypedRoles, cross_table
from expr_pca.study.unpacked import Study

_COLUMNS = ["phenotype", "level", "baseline", "estimable", "variance_inflation", "n", "effective_n", "batches"]


@dataclass(frozen=True, eq=False, repr=False)
class DesignAudit(Check):
    """What the batches cost each phenotype comparison."""

    name: ClassVar[str] = "design"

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

    def methods(self, study: Study) -> Iterator[str]:
        if study.roles.batch and len(self.comparisons):
            yield (
                "Each phenotype comparison was checked for estimability and variance inflation with batch in the model"
            )

    def _shown(self) -> tuple[list[str], pd.DataFrame]:
        sound = f"Every comparison can be estimated; batch inflates none by more than {self.variance_inflation:.2f}."
        return ["Design audit", *(map(str, self.findings) if self.findings else [sound])], self.comparisons


def for_qc(study: Study, earlier: Checks) -> DesignAudit | None:
    return audit(study) if study.roles.phenotype or study.roles.batch else None


def audit(study: Study) -> DesignAudit:
    roles = study.typed
    audits = compare(roles)
    rerun = tuple(map(str, study.adata.obs_names[rescue(audits, roles)]))
    tables = [_table(compared, roles) for compared in audits]
    return DesignAudit(
        crosstabs={(p.name, b.name): _crosstab(p, b) for p in roles.phenotypes for b in roles.batches},
        comparisons=pd.concat(tables, ignore_index=True) if tables else pd.DataFrame(columns=_COLUMNS),
        variance_inflation=max((float(compared.inflation.max()) for compared in audits), default=np.nan),
        rerun=rerun,
        findings=design_findings(audits, roles, rerun, study.formula),
    )


def _crosstab(phenotype: Covariate, batch: Covariate) -> pd.DataFrame:
    if phenotype.is_factor:
        table = pd.DataFrame(cross_table(phenotype, batch), index=phenotype.levels)
    else:
        table = pd.Series(phenotype.values).groupby(batch.values).agg(n="size", min="min", mean="mean", max="max").T
    return table.set_axis(pd.Index(batch.levels, name=batch.name), axis=1).rename_axis(phenotype.name)


def _table(compared: Comparisons, roles: TypedRoles) -> pd.DataFrame:
    batches = roles.modelled_batches
    informing = [
        [
            (f"{batch.name}: " if len(batches) > 1 else "") + ", ".join(compress(batch.levels or (), row))
            for row in compared.informing(batch).tolist()
        ]
        for batch in batches
    ]
    pairs = range(len(compared.pairs))
    level, baseline = zip(*map(compared.names, pairs), strict=True)
    text = ["; ".join(column[i] for column in informing) if compared.estimable[i] else "" for i in pairs]
    effective = np.where(compared.estimable, compared.size / compared.inflation, 0.0)
    values = [
        compared.phenotype.name,
        level,
        baseline,
        compared.estimable,
        compared.inflation,
        compared.size,
        effective,
        text,
    ]
    return pd.DataFrame(dict(zip(_COLUMNS, values, strict=True)))
