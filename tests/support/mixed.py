"""A small study of repeated measures, for the tests of mixed models."""

from pathlib import Path

import anndata as ad
import numpy as np
import pandas as pd

FIXTURES = Path(__file__).parents[1] / "fixtures" / "mixed"
#: The models of which lmerTest's results are stored, and whether the study has gaps and weights.
LMER_CASES = {
    "intercept": ("~ group + time + (1 | subject)", False),
    "weighted": ("~ group + time + (1 | subject)", True),
    "crossed": ("~ group + (1 | subject) + (1 | run)", True),
    "nested": ("~ time + (1 | site/subject)", False),
    "slope": ("~ group * time + (time | subject)", True),
    "independent": ("~ time + (time || subject) + (1 | run)", False),
}


def repeated(visits=(6, 3, 5, 2, 7, 4, 1, 6, 5, 4, 7, 3), n_genes=12, seed=0, *, uneven=False, subject_sd=1.0):
    """Subjects with these numbers of samples, in two groups and four sites; runs cross them. No fixed term matters."""
    rng = np.random.default_rng(seed)
    subject = np.repeat(np.arange(len(visits)), visits)
    time, run = np.concatenate([np.arange(n) for n in visits]) + 0.5, rng.permutation(len(subject)) % 5
    obs = pd.DataFrame(
        {
            "subject": [f"p{i:02}" for i in subject],
            "group": np.array(["a", "b"])[subject % 2],
            "site": [f"site{i}" for i in subject * 4 // len(visits)],
            "run": [f"r{i}" for i in run],
            "visit": [f"v{int(t)}" for t in time],
            "time": time,
        },
        index=[f"s{i}" for i in range(len(subject))],
    )
    x = rng.normal(8, 0.5, (len(subject), n_genes))
    x += subject_sd * rng.normal(size=(len(visits), n_genes))[subject] * rng.uniform(0, 1, n_genes)
    adata = ad.AnnData(x, obs, pd.DataFrame(index=[f"g{i}" for i in range(n_genes)]))
    if uneven:
        adata.X[rng.random(x.shape) < 0.08] = np.nan
    adata.layers["w"] = rng.uniform(2, 20, x.shape)
    return adata


def lmer_study(uneven):
    """With variance in every term of `LMER_CASES`."""
    adata, rng = repeated(uneven=uneven), np.random.default_rng(1)
    for column, sd, along in [("run", 0.4, 1), ("site", 0.8, 1), ("subject", 0.2, adata.obs[["time"]].to_numpy())]:
        codes, levels = pd.factorize(adata.obs[column])
        adata.X += along * rng.normal(0, sd, (len(levels), adata.n_vars))[codes]
    return adata
