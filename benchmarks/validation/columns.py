"""How often a column without a telling name is taken for what it is: one is added to eight samples of each study.

The studies are beside $EXPR_PCA_TEST_DATA.
"""

import logging
import os
from pathlib import Path

import numpy as np
import pandas as pd

import expr_pca as ep

NAMES = [f"{group}_{i}" for group in ("WT", "KO") for i in range(1, 5)]


def annotation(x, rng):
    n, first, second = len(x), np.nanmean(x[:, :4], axis=1), np.nanmean(x[:, 4:], axis=1)
    level = 3.4 * (pd.Series(first + second).rank(pct=True).to_numpy() - 0.5)  # longer genes have more reads
    ratio = (np.abs(second) + 0.5) / (np.abs(first) + 0.5)
    return {
        "length": np.rint(np.exp(7.4 + 0.45 * level + rng.normal(0, 0.7, n))),
        "span": np.rint(np.exp(9.3 + 0.9 * level + rng.normal(0, 1.5, n))),
        "exons": 1 + rng.poisson(np.exp(1.5 + 0.5 * level + rng.normal(0, 0.5, n))),
        "position": rng.integers(10**4, 2 * 10**8, n),
        "id": rng.choice(10**5, n, replace=False),
        "row number": np.arange(n),
        "chromosome": rng.integers(1, 23, n),
        "strand": rng.choice([-1, 1], n),
        "flag": rng.binomial(1, 0.1, n),
        "GC": rng.normal(46, 7, n),
        "p-value": rng.random(n) ** 3,
        "-log p": rng.exponential(1.5, n),
        "ratio": ratio,
        "log ratio": np.log2(ratio),
        "group mean": first.round(2),
        "total": x.sum(axis=1),
        "median": np.median(x, axis=1),
        "maximum": x.max(axis=1),
        "SD": x.std(axis=1),
    }


def bad_samples(x, rng):
    good, n = x[:, 0], len(x)
    faults = {
        "scrambled": rng.permutation(good),
        "half scrambled": np.where(rng.random(n) < 0.5, good, rng.permutation(good)),
        "zeros": np.zeros(n),
        "copy": good,
        "gaps": np.where(rng.random(n) < 0.8, np.nan, good),
    }
    if np.nanmax(x) < 100:  # logs
        noise = rng.normal(0, 3 * np.nanstd(good), n)
        return faults | {"noisy": good + noise, "flat": rng.normal(np.nanmin(x) + 1, 0.3, n), "shifted": good + 3}
    return faults | {
        "noisy": np.rint(good * rng.lognormal(0, 2, n)),
        "shallow": rng.poisson(good / 300),
        "deep": np.rint(20 * good * rng.lognormal(0, 0.2, n)),
        "blank": rng.poisson(0.05, n),
    }


def outcome(frame, name, values):
    try:
        return "sample" if name in ep.read(frame.assign(**{name: values})).obs_names else "annotation"
    except ep.InputError:
        return "refused"


def main():
    logging.getLogger("expr_pca").setLevel(logging.ERROR)
    rows = []
    for path in sorted((Path(os.environ["EXPR_PCA_TEST_DATA"]).parent / "studies").glob("*/matrix.tsv.gz")):
        frame, rng = ep.read(path)[:8].to_df().T, np.random.default_rng(0)
        frame.columns = NAMES[: frame.shape[1]]
        x = frame.to_numpy()
        rows += [("annotation", kind, outcome(frame, "other", v)) for kind, v in annotation(x, rng).items()]
        for kind, values in bad_samples(x, rng).items():
            rows.append(("bad sample, named apart", kind, outcome(frame, "other", values)))
            rows.append(("bad sample, named alike", kind, outcome(frame, "KO_5", values)))
    table = pd.DataFrame(rows, columns=["truth", "kind", "outcome"])
    print(pd.crosstab([table["truth"], table["kind"]], table["outcome"]).to_string())
    print(pd.crosstab(table["truth"], table["outcome"]))


if __name__ == "__main__":
    main()
