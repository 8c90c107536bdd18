"""Error rates of the batches' agreement, of meta-analysis and of shared specimens, and the two SEQC platforms merged.

All on real samples. `python -m benchmarks.validation.merging [agreement|meta|specimens|seqc]...`
"""

import logging
import sys
import warnings
from functools import cache

import numpy as np
import pandas as pd
from anndata import AnnData

import expr_pca as ep
from benchmarks.validation import planting
from expr_pca.core.shared_specimens import shared_specimens

GENES = 1500


@cache
def pools():
    return [planting.pool(name, GENES) for name in planting.POOLS]


def draws(cells, runs, rng):
    """Random samples of each pool that is large enough, with `cells[batch][group]` of them in each cell."""
    batch, group = (np.repeat(axis.ravel(), np.ravel(cells)) for axis in np.indices(np.shape(cells)))
    for pool in pools():
        for _ in range(runs if pool.n_obs >= len(batch) else 0):
            adata = pool[rng.choice(pool.n_obs, len(batch), replace=False)].copy()
            adata.obs["study"], adata.obs["group"] = np.array(list("wxyz"))[batch], np.array(list("ab"))[group]
            yield adata, batch, group


def agreement(rng):
    """A tenth of the genes have an effect (SD 1), which in the first batch is the same, absent, or in other genes."""
    rows = {}
    for cells in ([(3, 3)] * 2, [(6, 6)] * 2, [(8, 2), (2, 8)], [(3, 3)] * 4):
        for case, runs in (("same", 25), ("same, noisier", 8), ("absent", 8), ("other genes", 8)):
            found = []
            for adata, batch, group in draws(cells, runs, rng):
                effects, others = (planting.random_effects(adata.n_vars, 0.1, 1, rng) for _ in range(2))
                first = {"absent": 0 * effects, "other genes": others}.get(case, effects)
                adata = planting.plant(adata, group * (batch > 0), effects, rng)
                adata = planting.plant(adata, group * (batch == 0), first, rng)
                adata = planting.plant(adata, batch == 0, planting.random_effects(adata.n_vars, 1, 0.3, rng), rng)
                ep.pp.normalize(adata)
                if case == "same, noisier":
                    noise = 1.5 * adata.X[batch > 0][group[batch > 0] == 1].std(axis=0, ddof=1)
                    adata.X = adata.X + (batch == 0)[:, None] * rng.normal(size=adata.shape) * noise
                told = {f.kind: f.severity for f in ep.tl.batch_agreement(adata, "study", phenotype="group").findings}
                found.append(
                    ["batch_interaction" in told, told.get("batch_interaction") == "warning", "noisy_batch" in told]
                )
            rows[str(np.array(cells).tolist()), case] = [len(found), *np.mean(found, axis=0)]
    return pd.DataFrame(rows, ["runs", "batch_interaction", "as a warning", "noisy_batch"]).T


def meta(rng):
    """Three studies. A tenth of the genes have a common effect (SD 1), and some an effect of each study's own."""
    rows = {}
    tests = {"random": {}, "random, z": {"test": "z"}, "fixed": {"method": "fixed"}}
    for size, share, spread in ((3, 0, 0), (3, 1, 0.3), (3, 0.1, 1), (6, 0, 0), (6, 1, 0.3), (6, 0.1, 1)):
        figures = {}
        for adata, batch, group in draws([(size, size)] * 3, 4, rng):
            effects = planting.random_effects(adata.n_vars, 0.1, 1, rng)
            varies = rng.random(adata.n_vars) < share
            for study in range(3):
                own = effects + varies * rng.normal(0, spread, adata.n_vars)
                adata = planting.plant(adata, group * (batch == study), own, rng)
            is_null = pd.Series(effects == 0, adata.var_names)
            ep.pp.normalize(adata)
            for name, options in tests.items():
                table = ep.tl.meta_analysis(adata, "~ group", **options)
                null = is_null[table.index]
                for p, adjusted in (("P.Value", "adj.P.Val"), ("P.calibrated", "adj.P.calibrated")):
                    if p in table:
                        hit = table[adjusted] < 0.05
                        false = (hit & null).sum() / max(hit.sum(), 1)
                        figures.setdefault((name, p), []).append(
                            [(table[p][null] < 0.05).mean(), false, hit[~null].mean()]
                        )
        for test, runs in figures.items():
            rows[f"{size} v {size}", f"{share:.0%} vary, SD {spread}", *test] = [len(runs), *np.mean(runs, axis=0)]
    return pd.DataFrame(rows, ["runs", "null p < 0.05", "false discoveries", "power"]).T


def specimens(rng):
    """Two studies of one pool. The second has its own level of each gene, and perhaps a sample of the first."""
    rows = {}
    for size in (4, 6, 10, 18):
        found = []
        for adata, batch, _ in draws([(size,), (size,)], 10, rng):
            counts = np.rint(adata.X)
            half = planting.thin(counts, 0.5, rng)
            outcomes = []
            for shared, shift in ((None, 1), (half[0], 0), (half[0], 1), (counts[0] - half[0], 1)):
                adata.X = half.copy()
                if shared is not None:
                    adata.X[size] = shared
                x = ep.pp.normalize(adata, copy=True).X
                x += shift * np.outer(batch, rng.normal(size=x.shape[1]))
                pairs = list(shared_specimens([x[:size], x[size:]]))
                outcomes.append(bool(pairs) if shared is None else ((0, 0), (1, 0)) in pairs)
            found.append(outcomes)
        rows[size] = [len(found), *np.mean(found, axis=0)]
    return pd.DataFrame(rows, ["runs", "false alarm", "a copy", "copy, other levels", "other reads, other levels"]).T


def seqc(rng):
    """Libraries of the RNAs A to D on two platforms. C is 3:1 and D is 1:3 of A and B."""
    platforms = {name: planting.load(f"seqc_{name}") for name in ("illumina", "solid")}
    merged = ep.merge(platforms, sum_replicates="library", apart="library")
    merged.obs = merged.obs[["study", "rna"]]
    spikes = merged.var_names[merged.var_names.str.startswith("ERCC-")]
    qpcr = _taqman()
    options = {
        "linear": {},
        "combat": {},
        "combat-seq": {"source": _counts(merged)},
        "ruv": {"replicates": "rna"},
        "ruv, spike-ins": {"controls": spikes},
    }
    rows = {"none": _seqc_figures(merged.to_df(), merged.obs, qpcr)}
    for name, given in options.items():
        source = given.pop("source", merged)
        adata = ep.correct(source, batch="study", keep="rna", method=name.split(",")[0], **given).adata
        if name == "combat-seq":
            ep.pp.normalize(adata, layer="corrected")
        values = adata.to_df(None if name == "combat-seq" else "corrected")
        rows[name] = _seqc_figures(values, adata.obs, qpcr)
    print(f"{merged.n_obs} libraries, {merged.n_vars:,} genes, {merged.var_names.isin(qpcr.index).sum()} with TaqMan")
    print(*ep.tl.batch_agreement(merged, "study", phenotype="rna").findings, sep="\n")
    print(ep.correct(merged, batch="study", keep="rna", method="best", replicates="rna").ranking.round(3))
    return pd.DataFrame(rows).T


def _counts(merged):
    return AnnData(merged.layers["counts"], obs=merged.obs, var=merged.var)


def _taqman():
    """log2 of B over A, for the genes that were detected in all eight assays."""
    table = pd.read_csv(planting.folder("seqc_illumina") / "taqman.tsv.gz", sep="\t")
    table = table[(table.filter(regex=r"^[AB]\d_detection") == "P").all(axis=1)]
    a, b = (np.log2(table.filter(regex=rf"^{rna}\d_value")).mean(axis=1) for rna in "AB")
    return (b - a).groupby(table["Symbol"]).mean()


def _seqc_figures(values, obs, qpcr):
    """Fold changes "across" set one RNA on one platform against the other on the other, as a naive merge would."""
    adata = ep.read(values.T, obs, genes="rows")
    share = ep.tl.variance_shares(adata, ["study", "rna"]).table.loc["study"].iloc[0]
    cell = values.groupby([obs["study"], obs["rna"]], observed=True).mean()
    pooled = values.groupby(obs["rna"], observed=True).mean()
    across = [
        cell.loc[(one, "B")] - cell.loc[(other, "A")] for one, other in (("solid", "illumina"), ("illumina", "solid"))
    ]
    line = pooled.loc["B"] - pooled.loc["A"]
    place = (values - pooled.loc["A"]) @ line / (line @ line)
    ends = place.groupby(obs["rna"], observed=True).agg(["min", "max"]).loc[list("ACDB")].to_numpy().ravel()
    changed = line.abs() > 1
    steps = np.diff(pooled.loc[list("ACDB"), changed], axis=0) * np.sign(line[changed]).to_numpy()
    return {
        "platform's share": share,
        "r with TaqMan": line.corr(qpcr),
        "r, across platforms": np.mean([change.corr(qpcr) for change in across]),
        "libraries in order": float((np.diff(ends) >= 0).all()),
        "C": place[obs["rna"] == "C"].mean(),
        "D": place[obs["rna"] == "D"].mean(),
        "genes in order": (steps > 0).all(axis=0).mean(),
    }


if __name__ == "__main__":
    logging.getLogger("expr_pca").setLevel(logging.ERROR)
    warnings.simplefilter("ignore", ep.StudyWarning)
    for part in (agreement, meta, specimens, seqc):
        if part.__name__ in sys.argv[1:] or len(sys.argv) == 1:
            print(part.__doc__.splitlines()[0], part(np.random.default_rng(0)).round(3).to_string(), "", sep="\n")
