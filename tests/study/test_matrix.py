import numpy as np
import pytest
from anndata import AnnData

import expr_pca as ep

X = np.random.default_rng(0).normal(8, 1, (8, 200))


@pytest.mark.parametrize(
    ("adata", "layer", "message"),
    [
        (X, None, "Expected an AnnData"),
        (AnnData(X), "nope", "no layer"),
        (AnnData(X), ["a"], "no layer"),
        (AnnData(X[:0]), None, "no values"),
        (AnnData(np.ma.masked_less(X, 7)), None, "masked"),
    ],
)
def test_what_is_no_matrix_is_refused(adata, layer, message):
    with pytest.raises(ep.InputError, match=message):
        ep.tl.pca(adata, layer=layer)


def test_voom_refuses_corrected_counts_put_in_place_of_the_raw_ones():
    adata = AnnData(np.rint(np.exp2(X)), {"group": list("ab") * 4, "lane": list("xxxxyyyy")})
    ep.pp.normalize(adata)
    ep.pp.combat_seq(adata, "lane", keep="group")
    adata.layers["counts"] = adata.layers["corrected"]
    with pytest.raises(ep.InputError, match=r"~ group \+ lane"):
        ep.tl.lm_fit(adata, "~ group", weights="voom")
