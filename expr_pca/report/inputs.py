"""The files that a run read."""

from anndata import AnnData

from expr_pca import io


def input_files(adata: AnnData) -> dict[str, str | None]:
    """Each input's SHA-256, by a name that can be shared."""
    return {str(file["path"]): file["sha256"] for file in io.checksums(adata)}
