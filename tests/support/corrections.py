"""Studies for the tests of corrections, and R's results on them (tests/fixtures/corrections/make.R)."""

import gzip
import json
from functools import cache
from pathlib import Path

import numpy as np
import pandas as pd
from anndata import AnnData


@cache
def _stored():
    return json.loads(gzip.decompress((Path(__file__).parents[1] / "fixtures/corrections/r.json.gz").read_bytes()))


def from_r(name):
    """A stored matrix, samples × genes."""
    return np.array(_stored()[name], dtype=float).T


def r_study(name="x"):
    return _named(from_r(name), pd.DataFrame(_stored()["samples"]))


def simulate(cells=((6, 6), (6, 6)), *, genes=300, effect=1.0, batch_effect=1.0, counts=False, seed=0):
    """A study with `cells[batch][group]` samples, in batches x, y, z and groups a, b, c."""
    rng = np.random.default_rng(seed)
    batch, group = (np.repeat(axis.ravel(), np.ravel(cells)) for axis in np.indices(np.shape(cells)))
    x = rng.normal(8, 1, genes) + rng.normal(0, 0.5, (len(batch), genes))
    x += effect * (rng.normal(size=(3, genes)) * (rng.random(genes) < 0.3))[group]
    x += batch_effect * rng.normal(0, 0.5, (3, genes))[batch]
    obs = pd.DataFrame({"batch": np.array(list("xyz"))[batch], "group": np.array(list("abc"))[group]})
    return _named(rng.poisson(2**x) if counts else x, obs)


def _named(x, obs):
    genes = pd.DataFrame(index=[f"g{i}" for i in range(x.shape[1])])
    return AnnData(x, obs=obs.set_axis([f"s{i}" for i in range(len(x))]), var=genes)
