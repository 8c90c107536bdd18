"""Mixed models against a loop of lmerTest fits, as variancePartition's dream runs them.

R would take twenty minutes, so it fits the first `N_FITTED` genes, and its time is scaled up to all of them.
"""

import shutil
from functools import partial

import expr_pca as ep
from benchmarks.datasets import Shape, run_r
from benchmarks.harness import Job

N_FITTED = 40
#: Subjects have two samples each, so a slope is fitted by batch, of which there are then 20.
_USUAL, _MANY_BATCHES = [Shape(100, 20_000)], [Shape(100, 20_000, batches=20)]


def table(formula, study, timed):
    adata = study.adata()
    with timed:
        top = ep.tl.top_table(ep.tl.ebayes(ep.tl.lm_fit(adata, formula)), "group")
    return top.loc[adata.var_names[:N_FITTED], "logFC"]


def partition(formula, study, timed):
    adata = study.adata()
    with timed:
        shares = ep.tl.variance_partition(adata, formula)
    return shares["residual"].iloc[:N_FITTED]


def loop(package, formula, result, study, timed):
    if not shutil.which("Rscript"):
        raise ModuleNotFoundError("R")
    printed = run_r(f"""
        if (!suppressMessages(require({package}))) quit()
        {study.r_code}
        one <- function(gene) {{ obs$y <- x[gene, ]; model <- suppressWarnings(lmer(y {formula}, obs)); {result} }}
        invisible(replicate(3, one(1)))
        seconds <- system.time(found <- sapply(1:{N_FITTED}, one))[["elapsed"]]
        cat(seconds, sum(gc()[, 6]), found)
    """)
    if not printed:
        raise ModuleNotFoundError(package)
    seconds, megabytes, *found = map(float, printed.split())
    timed.seconds, timed.peak = seconds * study.shape.genes / N_FITTED, megabytes * 2**20
    return found


def tested(name, formula, target, shapes, wide=()):
    peer = partial(loop, "lmerTest", formula, "coef(summary(model))['groupb', 1]")
    return Job(name, partial(table, formula), {"lmerTest": peer}, target, shapes, wide, tolerance=1e-3)


_PARTS = "~ (1 | group) + (1 | subject) + (1 | batch)"
JOBS = [
    tested(
        "mixed model, one intercept",
        "~ group + (1 | subject)",
        300,
        _USUAL,
        [Shape(12, 20_000), Shape(1_000, 20_000), Shape(100, 20_000, missing=0.02)],
    ),
    tested("mixed model, crossed intercepts", "~ group + (1 | subject) + (1 | batch)", 100, _USUAL),
    tested("mixed model, a slope", "~ group + scale(age) + (scale(age) | batch)", 100, _MANY_BATCHES),
    Job(
        "variance partition",
        partial(partition, _PARTS),
        {"lme4": partial(loop, "lme4", _PARTS, "v <- as.data.frame(VarCorr(model))$vcov; v[length(v)] / sum(v)")},
        target=100,
        shapes=_USUAL,
        wide=(),
        tolerance=1e-3,
    ),
]
