import io
import subprocess
import sys

import matplotlib.pyplot as plt
import numpy as np
import pytest

import expr_pca as ep
from tests.support.pictured import HOSTILE, hostile_study

GROUP, LANE = "<i>group</i>", HOSTILE[1]


@pytest.fixture(scope="module")
def arguments():
    adata = hostile_study()
    ep.tl.pca(adata)
    ep.pp.remove_batch_effect(adata, LANE, keep=GROUP)
    fit = ep.tl.ebayes(ep.tl.lm_fit(adata, f"~ `{GROUP}`"))
    table = ep.tl.top_table(fit)
    return {
        "scree": [adata],
        "scores": [adata, LANE],
        "pairs": [adata, "$age^{$"],
        "biplot": [adata, GROUP],
        "loadings": [adata],
        "pc_association": [ep.tl.pc_association(adata)],
        "variance_shares": [ep.tl.variance_shares(adata, [LANE, "$age^{$"])],
        "variance_partition": [ep.tl.variance_partition(adata, f"~ `$age^{{$` + (1 | `{GROUP}`)")],
        "sample_distances": [adata, [LANE, "$age^{$"]],
        "top_genes": [adata, table, GROUP],
        "gene": [adata, "<b>$3$</b>", LANE],
        "rle": [adata, LANE],
        "volcano": [table],
        "ma": [table],
        "forest": [ep.tl.meta_analysis(adata, f"~ `{GROUP}`", study=LANE)],
        "p_values": [table],
        "mean_variance": [fit],
        "before_after": [adata, LANE],
    }


@pytest.mark.parametrize("name", ep.pl.__all__)
def test_it_draws_hostile_names_on_the_given_axes_and_changes_no_setting(name, arguments):
    settings = dict(plt.rcParams)
    figure, given = plt.subplots(*{"pairs": (3, 3), "before_after": (1, 2)}.get(name, ()))
    returned = getattr(ep.pl, name)(*arguments[name], ax=given)
    figure.savefig(io.BytesIO(), format="svg")  # raises if a name is read as mathematics
    assert list(np.ravel(returned)) == list(np.ravel(given))
    assert np.ravel(given)[0].has_data()
    assert plt.get_fignums() == [figure.number]
    assert dict(plt.rcParams) == settings


def test_names_are_written_letter_for_letter(arguments):
    with plt.rc_context({"svg.fonttype": "none"}):
        ep.pl.scores(*arguments["scores"]).figure.savefig(svg := io.StringIO(), format="svg")
    assert f">{HOSTILE[2]}</text>" in svg.getvalue()
    assert f">{HOSTILE[4]}</text>" in svg.getvalue()


def test_the_report_and_the_palette_load_no_matplotlib():
    code = "import sys, expr_pca.report; sys.exit('matplotlib' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code], check=False).returncode == 0
