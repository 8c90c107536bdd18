"""What the batches cost each phenotype comparison."""

from collections.abc import Iterator, Sequence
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

    #: By (phenotype, batch): counts of samples. If one is a number, the rows are its n, min, mean and max.
    crosstabs: dict[tuple[str, str], pd.DataFrame]
    #: A row for each pair of levels, or for a numeric phenotype's slope. `n` counts subjects where whole subjects
    #: are compared, `effective_n` is n / `variance_inflation`, and `batches` lists those that inform the comparison.
    comparisons: pd.DataFrame
    #: The largest in `comparisons`; infinite if the batches confound one, NaN with no phenotype.
    variance_inflation: float
    #: The samples to run again together, so that a design that is confounded or nearly so no longer is.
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
    rescued = rescue(audits, roles)
    rerun = tuple(map(str, study.adata.obs_names[rescued.samples])) if rescued else ()
    tables = [_table(compared, roles) for compared in audits]
    crossed = [(p, b) for p in roles.phenotypes for b in roles.batches if p.is_factor or b.is_factor]
    return DesignAudit(
        crosstabs={(p.name, b.name): _crosstab(p, b) if b.is_factor else _crosstab(b, p) for p, b in crossed},
        comparisons=pd.concat(tables, ignore_index=True) if tables else pd.DataFrame(columns=_COLUMNS),
        variance_inflation=max((float(compared.inflation.max()) for compared in audits), default=np.nan),
        rerun=rerun,
        findings=design_findings(audits, roles, rescued, rerun, study.formula),
    )


def _crosstab(column: Covariate, factor: Covariate) -> pd.DataFrame:
    if column.is_factor:
        table = pd.DataFrame(cross_table(column, factor), index=column.levels)
    else:
        table = pd.Series(column.values).groupby(factor.values).agg(n="size", min="min", mean="mean", max="max").T
    return table.set_axis(pd.Index(factor.levels, name=factor.name), axis=1).rename_axis(column.name)


def _table(compared: Comparisons, roles: TypedRoles) -> pd.DataFrame:
    levels = pd.Index(compared.phenotype.levels or ("",))
    values = [
        compared.phenotype.name,
        levels[compared.pairs[:, 0]],
        levels[compared.pairs[:, 1]],
        compared.estimable,
        compared.inflation,
        compared.size,
        np.where(compared.estimable, compared.size / compared.inflation, 0.0),
        _informing(compared, [batch for batch in roles.modelled_batches if batch.is_factor]),
    ]
    return pd.DataFrame(dict(zip(_COLUMNS, values, strict=True)))


def _informing(compared: Comparisons, batches: Sequence[Covariate]) -> np.ndarray:
    """For each pair, the batches that inform it, as text."""
    text = np.full(len(compared.pairs), "", dtype=object)
    for i, batch in enumerate(batches):
        informs = compared.informing(batch)
        # Many pairs have the same batches, and are worded once.
        packed = np.ascontiguousarray(np.packbits(informs, axis=1))
        _, first, same = np.unique(packed.view(f"V{packed.shape[1]}").ravel(), return_index=True, return_inverse=True)
        worded = np.array([", ".join(compress(batch.levels or (), row)) for row in informs[first].tolist()], object)
        separator = "; " if i else ""
        label = f"{batch.name}: " if len(batches) > 1 else ""
        text += separator + label + worded[same]
    return np.where(compared.estimable, text, "")
