"""How the values were filtered and normalised, for a methods paragraph."""

from collections.abc import Iterator

from anndata import AnnData

from expr_pca.core.normalize.unlogged import DETECTED
from expr_pca.study import slots
from expr_pca.study.corrected import describe, origin


def methods(adata: AnnData) -> Iterator[str]:
    done, n_genes = slots.record(adata, "normalize"), adata.n_vars
    if correction := origin(adata):
        yield f"The input had already been corrected by {describe(correction)}"
    if "genes_before" in done:
        rule = "by the filterByExpr rule" if done["values"] == "counts" else f"as detected (above {DETECTED})"
        yield (
            f"Of {done['genes_before']:,} genes, {n_genes:,} were kept {rule}, for a smallest group of "
            f"{done['group_size']:,.0f} samples"
        )
    if done["values"] == "counts":
        yield "Counts were normalised by TMM (Robinson and Oshlack 2010) and turned into log2 counts per million"
    elif done.get("kind") == "abundance":
        yield "Abundances were transformed to log2(x + 1)"
    elif done.get("kind") == "intensity":
        floored = f"floored at {done['floor']:.3g} and " if done["floor"] else ""
        yield f"The intensities of {n_genes:,} genes were {floored}log2-transformed"
    else:
        yield f"The values of {n_genes:,} genes were taken to be on a log scale already"
    if done.get("quantile"):
        yield "The samples were then quantile-normalised"
