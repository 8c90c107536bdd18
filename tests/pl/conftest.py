import matplotlib
import pytest

import expr_pca as ep
from tests.support.pictured import study

matplotlib.use("Agg")


@pytest.fixture(autouse=True)
def close_figures():
    import matplotlib.pyplot as plt

    yield
    plt.close("all")


@pytest.fixture
def adata():
    data = study()
    ep.tl.pca(data)
    return data


@pytest.fixture
def fit(adata):
    return ep.tl.ebayes(ep.tl.lm_fit(adata, "~ group + lane"))
