"""What `ep.merge` leaves in an AnnData for later steps."""

import numpy as np
import pandas as pd
from anndata import AnnData

from expr_pca.core.types import Floats, Ints
from expr_pca.study import slots

#: obs: the study that each sample came from.
STUDY = "study"
#: obsm: each sample's `study` by number and, for counts, its `effective_size`. It outlives changes to the sheet.
SOURCES = "merged_from"


def merged_libraries(adata: AnnData) -> tuple[Ints, Floats] | None:
    """Each sample's study and effective library size (NaN unless it was counts), while `X` is as merged."""
    if SOURCES not in adata.obsm or not (slots.record(adata, "normalize") or {}).get("merged"):
        return None
    sources = pd.DataFrame(adata.obsm[SOURCES])
    return sources["study"].to_numpy(np.intp), sources["effective_size"].to_numpy(float)
