from functools import partial

import numpy as np
import pandas as pd

import expr_pca as ep
from benchmarks.datasets import USUAL, Shape
from benchmarks.harness import Job, R
from benchmarks.jobs.linear import R_DESIGN, design, formula
from expr_pca.study.catalogue import catalogue

N_SETS = 1257
SETS_SHAPE = [Shape(100, 20_000)]
#: Set i holds every (i + 3)th gene from the i-th on: 10 to 300 of them.
R_SETS = f"""{R_DESIGN}
    genes_of <- function(i) unique((i + (seq_len(10 + (7 * i) %% 291) - 1) * (i + 3)) %% nrow(x)) + 1
    sets <- lapply(seq_len({N_SETS}) - 1, genes_of)
    names(sets) <- seq_along(sets)"""


def positions(study):
    steps = {str(i + 1): i + np.arange(10 + 7 * i % 291) * (i + 3) for i in range(N_SETS)}
    return {name: np.unique(genes % len(study.genes)) for name, genes in steps.items()}


def sets_ours(test, study, timed):
    """Ours fits the genes and matches the sets' names; the peers fit them too, but are given positions."""
    adata, sets = study.adata(), {name: study.genes[genes].tolist() for name, genes in positions(study).items()}
    with timed:
        table = test(ep.tl.lm_fit(adata, formula(study)), sets, "group")
    return np.log(table.loc[list(sets), "PValue"])


def sets_pylimma(name, study, timed):
    import pylimma

    x, matrix, sets = study.frame().to_numpy(), design(study), positions(study)
    with timed:
        table = getattr(pylimma, name)(x, sets, matrix, contrast=1)
    return np.log(table.loc[list(sets), "p_value"])


def set_job(name):
    peers = {
        "limma": R("limma", f"top <- {name}(x, sets, design, 2)", "log(top[names(sets), 'PValue'])", R_SETS),
        "pylimma": partial(sets_pylimma, name),
    }
    return Job(f"{name}, {N_SETS:,} sets", partial(sets_ours, getattr(ep.tl, name)), peers, 3, SETS_SHAPE, ())


def human(study):
    """The study, with Ensembl ids for its genes."""
    adata = study.adata()
    adata.var_names = [
        f"ENSG{n:011}" for n in catalogue("human").table["ensembl"].drop_null()[: adata.n_vars].to_pylist()
    ]
    return adata


def measures(study, timed):
    adata = human(study)
    with timed:
        return ep.tl.sample_metrics(adata)["top50_share"]


def explain(study, timed):
    adata = human(study)
    ep.tl.pca(adata)
    with timed:
        return ep.tl.explain_components(adata, phenotype="group")["strength"]


def probes(study):
    return pd.Series(np.arange(len(study.genes)) * 7919 % (len(study.genes) // 2), study.genes).astype(str)


def collapse(study, timed):
    adata = study.adata()
    adata.var["gene"] = probes(study)
    with timed:
        genes = ep.pp.collapse(adata, "gene", method="sum")
    return genes[:, sorted(genes.var_names)].X.T


def collapse_pandas(study, timed):
    frame, genes = study.frame(), probes(study)
    with timed:
        return frame.groupby(genes).sum()


JOBS = [
    set_job("camera"),
    set_job("fry"),
    Job("`collapse`, by sums", collapse, {"pandas": collapse_pandas}, shapes=SETS_SHAPE, wide=(), counts=True),
    Job("`sample_metrics`", measures, shapes=USUAL, wide=()),
    Job("`explain_components`", explain, shapes=USUAL, wide=()),
]
