"""Technical measures of each sample."""

import pandas as pd
from anndata import AnnData

from expr_pca.checks.metrics.check import run
from expr_pca.messages import log
from expr_pca.study.unpacked import Study


def sample_metrics(adata: AnnData, *, layer: str | None = None) -> pd.DataFrame:
    """What the matrix alone says of how each sample was prepared and sequenced. Nothing is written.

    It takes raw or normalised values; after `pp.normalize` it reads the counts.

    Returns
    -------
    Samples × those of these measures that the data allows. `attrs["skipped"]` says why others are absent.

    `depth`, `genes_detected`, `top50_share`
        The reads, the genes with any, and the share of the sample's 50 highest genes.
    `mitochondrial_fraction`, `ribosomal_fraction`, `haemoglobin_fraction`, `histone_fraction`
        Shares of the reads, or of the unlogged signal.
    `<tissue>_markers`, `foreign_tissue`
        How many log2 units a tissue's model-labelled markers lie above the study's lower quartile, where that varies;
        and the tissues that seem to have strayed into the sample, if any sample has one.
    `length_slope`
        The log2 change against the average sample, for each doubling of gene length.
    `inferred_sex`
        "female", "male", or "" for a sample in between.
    """
    found = run(Study.of(adata, layer=layer))
    for reason in found.not_checked().values():
        log.info("%s", reason)
    found.table.attrs["skipped"] = dict(found.not_checked())
    return found.table
