"""Did a correction work, and at what price?"""

from anndata import AnnData

from expr_pca.checks.correction.check import CorrectionAudit, run
from expr_pca.study.columns import Columns


def audit_correction(
    adata: AnnData, layer: str = "corrected", *, phenotype: Columns = None, seed: int = 0
) -> CorrectionAudit:
    """Audit a layer made by `remove_batch_effect`, `combat`, `combat_seq` or `remove_unwanted_variation`.

    It measures the batch left in samples held out from the correction, compares the phenotype's effects with those
    of one model of the uncorrected data, and finds how much separation the same correction invents from a shuffled
    phenotype. It also names every other column of the sheet that loses its effects. Counts are judged as log-CPM. A
    large study is judged on 2,000 samples and evenly spaced genes. Nothing is written to `adata`.

    Parameters
    ----------
    layer
        The corrected layer. The data that it was made from must still be there.
    phenotype
        Column(s) to judge by, besides those that the correction protected.
    seed
        For the splits and shuffles.
    """
    return run(adata, layer, phenotype, seed)
