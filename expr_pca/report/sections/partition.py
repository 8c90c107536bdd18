"""Each gene's variance among subjects, batches and the rest."""

from expr_pca.checks.analysis import Analysis
from expr_pca.checks.partition import VariancePartition
from expr_pca.core.rle import QUANTILES
from expr_pca.messages import counted, joined
from expr_pca.models.partition import RESIDUAL
from expr_pca.pl import palette
from expr_pca.pl.labels import distinguished
from expr_pca.report.data import PageData, packed
from expr_pca.report.formats import percent
from expr_pca.report.parts import Section, figure


def section(found: VariancePartition, analysis: Analysis, data: PageData) -> Section:
    shares, medians = found.genes, found.genes.median()
    colors = dict.fromkeys(analysis.roles.batch, palette.ACCENT) | {RESIDUAL: palette.MISSING}
    boxes = figure(
        "Gene by gene",
        "spreads",
        wide=True,
        xLabel="Term",
        yLabel="Share of a gene's variance",
        names=distinguished(shares.columns, 16),
        colors=[colors.get(name, palette.MAIN) for name in shares.columns],
        quantiles=[packed(row) for row in shares.quantile(QUANTILES).to_numpy()],
    )
    parts = joined(f"{percent(medians[name])} of the variance is due to {name!r}" for name in found.random)
    summary = f"In the median gene, {parts}; {percent(medians.iloc[-1])} is left unexplained."
    spaced = "" if len(shares) == analysis.adata.n_vars else ", evenly spaced through the table"
    reading = (
        f"The mixed model {found.formula} was fitted to {counted(len(shares), 'gene')}{spaced}. Unlike a column's own "
        "share, it can part a subject or batch from the groups that it lies within, and each gene's shares add up to "
        "100%. A box holds the middle half of the genes, and its line nine in ten."
    )
    return Section("partition", "Variance partition", summary, reading, [boxes], status="info")
