"""The leading components against the sample sheet."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import ClassVar

import pandas as pd

from expr_pca.checks.check import Check, Checks
from expr_pca.checks.findings import Finding
from expr_pca.core.batch.association import associate
from expr_pca.core.linear.pvalues import adjust_bh
from expr_pca.messages import counted
from expr_pca.study import columns, corrected, slots
from expr_pca.study.columns import Columns
from expr_pca.study.options import whole_number
from expr_pca.study.pca import stored_or_new
from expr_pca.study.unpacked import Study

_COLUMNS = ["pc", "covariate", "r2", "p_value", "adj_p_value", "adj_r2", "n", "df", "variance_ratio"]


@dataclass(frozen=True, eq=False, repr=False)
class Association(Check):
    """Each leading component against each column of the sheet."""

    name: ClassVar[str] = "association"

    table: pd.DataFrame
    findings: tuple[Finding, ...] = ()

    def tables(self) -> Mapping[str, pd.DataFrame]:
        return {"pc_association.tsv": self.table}

    def methods(self, study: Study) -> Iterator[str]:
        if len(self.table):
            yield (
                f"The first {counted(self.table['pc'].nunique(), 'component')} were regressed on each usable column of "
                "the sample sheet, with Benjamini–Hochberg adjustment"
            )

    def _shown(self) -> tuple[list[str], pd.DataFrame]:
        return ["Components against the sample sheet"], self.table


def for_qc(study: Study, earlier: Checks) -> Association:
    return run(study)


def run(study: Study, covariates: Columns = None, given: Columns = None, n_pcs: int = 10) -> Association:
    n_pcs = whole_number("n_pcs", n_pcs, 1)
    adata = study.adata
    allowed = columns.covariates(adata, given, complete=False)
    if covariates is None:
        candidates, skipped = study.sheet[0], dict(study.sheet[1])
        candidates = [column for column in candidates if column.name not in columns.names(given)]
    else:
        candidates, skipped = columns.covariates(adata, covariates, complete=False), {}
    pca = stored_or_new(adata, n_pcs)
    if correction := corrected.origin(adata, pca.layer):
        slots.say(
            adata,
            f"The components are of data corrected by {corrected.describe(correction)}, so their p-values are too "
            "small for "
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
    return Association(table)
