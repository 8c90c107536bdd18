"""How the values were filtered and normalised, for a methods paragraph."""

import math
from collections.abc import Iterator

from anndata import AnnData

from expr_pca.core.normalize.counts import samples_needed
from expr_pca.core.normalize.unlogged import DETECTED
from expr_pca.messages import counted
from expr_pca.study import slots
from expr_pca.study.corrected import describe, origin
from expr_pca.study.units import Unit, unit


def methods(adata: AnnData) -> Iterator[str]:
    done, n_genes = slots.record(adata, "normalize"), adata.n_vars
    if correction := origin(adata):
        yield f"The input had already been corrected by {describe(correction)}"
    if "logged_as" in done:
        yield f"Counts were recovered from values of {done['logged_as']}"
    if "bases_per_read" in done:
        yield f"Sums of base coverage were divided by an estimated {done['bases_per_read']:.0f} bases a read"
    if "genes_before" in done:
        rule = (
            "as expressed, by the filterByExpr rule"
            if done["values"] == "counts"
            else f"as detected (above {DETECTED})"
        )
        yield (
            f"Of {done['genes_before']:,} genes, {n_genes:,} were kept {rule}, in at least "
            f"{counted(math.ceil(samples_needed(done['group_size'])), 'sample')}"
        )
    by_tmm = "normalised by TMM (Robinson and Oshlack 2010) and "
    if done["values"] == "counts":
        yield f"Counts were {by_tmm if done.get('tmm', True) else ''}turned into log2 counts per million"
    elif done.get("kind") == "abundance":
        yield f"Abundances were {by_tmm if done.get('tmm') else ''}transformed to log2(x + 1)"
    elif done.get("kind") == "intensity":
        floored = f"floored at {done['floor']:.3g} and " if done["floor"] else ""
        yield f"The intensities of {n_genes:,} genes were {floored}log2-transformed"
    elif unit(adata) in (Unit.Z_SCORE, Unit.PROPORTION):
        yield f"The values of {n_genes:,} genes were taken to be {unit(adata)}s, and not transformed"
    else:
        yield f"The values of {n_genes:,} genes were taken to be on a log scale already"
    if "offsets" in done:
        yield "Each sample was normalised by its median deviation from the genes' medians"
    if done.get("quantile"):
        yield "The samples were then quantile-normalised"
