import numpy as np

import expr_pca as ep
from benchmarks.datasets import USUAL, USUAL_COUNTS, WIDE, WIDE_COUNTS, Shape
from benchmarks.harness import Job, R

MODEL = "mod <- model.matrix(~ group, obs)"
MANY_BATCHES, GAPS = Shape(400, 10_000, batches=40), Shape(100, 10_000, missing=0.3)


def correction(correct):
    def run(study, timed):
        adata = study.adata()
        with timed:
            correct(adata, "batch", keep="group")
        return adata.layers["corrected"].T

    return run


def group_design(study):
    return np.column_stack([np.ones(len(study.obs)), study.obs["group"] == "b"])


def linear_pylimma(study, timed):
    import pylimma

    x, batch, design = study.frame().to_numpy(), study.obs["batch"].to_numpy(), group_design(study)
    with timed:
        return pylimma.remove_batch_effect(x, batch=batch, design=design)


def combat_inmoose(study, timed):
    from inmoose.pycombat import pycombat_norm

    x = study.frame().to_numpy()
    with timed:
        return pycombat_norm(x, study.obs["batch"].tolist(), covar_mod=study.obs[["group"]])


def combat_seq_inmoose(study, timed):
    from inmoose.pycombat import pycombat_seq

    x = study.frame().to_numpy()
    with timed:
        return pycombat_seq(x, study.obs["batch"].tolist(), covar_mod=study.obs[["group"]])


def share_of_counts_apart(ours, theirs):
    return float(np.mean(np.abs(ours - theirs) > np.maximum(1, 0.02 * theirs)))


def sva(study, timed):
    adata = study.adata()
    with timed:
        return ep.tl.sva(adata, "~ group").variables


def least_correlation_short_of_one(ours, theirs):
    """Over the variables that both found: their number rests on random permutations, and may differ by one."""
    if abs(ours.shape[1] - theirs.shape[1]) > 1:
        return np.inf
    k = min(ours.shape[1], theirs.shape[1])
    return float(1 - np.abs(np.sum(ours[:, :k] * theirs[:, :k], axis=0)).min())


def remove_pcs(study, timed):
    adata = study.adata()
    adata.obs = adata.obs[[]]
    with timed:
        ep.pp.remove_pcs(adata, [1, 2])
    return adata.layers["corrected"].T


def apply_correction(study, timed):
    old, new = study.adata(), study.adata()
    ep.pp.combat(old, "batch", keep="group")
    with timed:
        ep.pp.apply_correction(new, old)
    return new.layers["corrected"].T


def audit(study, timed):
    adata = study.adata()
    ep.pp.remove_batch_effect(adata, "batch", keep="group")
    with timed:
        return ep.tl.audit_correction(adata).batch_left


JOBS = [
    Job(
        "removeBatchEffect",
        correction(ep.pp.remove_batch_effect),
        {
            "limma": R("limma", "y <- removeBatchEffect(x, obs$batch, design = mod)", "y", MODEL),
            "pylimma": linear_pylimma,
        },
        target=4,
        wide=(*WIDE, MANY_BATCHES, GAPS),
    ),
    Job(
        "ComBat",
        correction(ep.pp.combat),
        {"sva": R("sva", "y <- ComBat(x, obs$batch, mod)", "y", MODEL), "InMoose": combat_inmoose},
        target=10,
        wide=(*WIDE, MANY_BATCHES, GAPS),
        # InMoose itself departs from sva, the more the smaller the batches. validation/corrections.py holds us to sva.
        tolerance=0.25,
    ),
    Job(
        "ComBat-seq",
        correction(ep.pp.combat_seq),
        {"sva": R("sva", "y <- ComBat_seq(x, obs$batch, obs$group)", "y"), "InMoose": combat_seq_inmoose},
        target=4,
        shapes=USUAL_COUNTS,
        wide=(*WIDE_COUNTS, Shape(400, 2_000, batches=40)),
        counts=True,
        compare=share_of_counts_apart,
        tolerance=0.05,
    ),
    Job(
        "num.sv + sva",
        sva,
        {"sva": R("sva", "y <- sva(x, mod, mod[, 1], n.sv = num.sv(x, mod, seed = 1))", "y$sv", MODEL)},
        target=15,
        shapes=USUAL[:1],
        wide=(Shape(12, 500), Shape(24, 20_000, "F"), Shape(200, 5_000, "float32")),
        compare=least_correlation_short_of_one,
        tolerance=0.01,
    ),
    Job(
        "PCA, remove two components",
        remove_pcs,
        {"prcomp": R("stats", "p <- prcomp(t(x), rank. = 2); y <- x - tcrossprod(p$rotation, p$x)", "y")},
    ),
    Job("apply a learned ComBat", apply_correction),
    Job("audit a correction", audit),
]
