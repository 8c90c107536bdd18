"""The methods paragraph. Each sentence is made from a step's result, so a step that did not run has none."""

import platform
from collections.abc import Iterable, Iterator

import numpy as np
import scipy

import expr_pca
from expr_pca.core.normalize.unlogged import DETECTED
from expr_pca.core.svd.result import APPROXIMATE
from expr_pca.messages import counted, listing
from expr_pca.report.formats import joined, sentence
from expr_pca.study import slots
from expr_pca.study.corrected import describe, origin
from expr_pca.workflow.analysis import Analysis, TopGenes
from expr_pca.workflow.provenance import SAMPLE_CHECKS, input_files

_LISTED_INPUTS = 4


def methods(analysis: Analysis) -> str:
    steps = (_software, _values, _components, _batches, _diagnosis, _genes, _inputs)
    return " ".join(sentence(said) for step in steps for said in step(analysis))


def _quoted(names: Iterable[str]) -> str:
    return joined(map(repr, names))


def _software(analysis: Analysis) -> Iterator[str]:
    yield (
        f"Expression values for {counted(analysis.adata.n_obs, 'sample')} were analysed with expr-pca "
        f"{expr_pca.__version__} (Python {platform.python_version()}, NumPy {np.__version__}, "
        f"SciPy {scipy.__version__}; random seed {analysis.seed})"
    )
    if excluded := slots.record(analysis.adata, "read").get("excluded"):
        yield f"This leaves out {counted(len(excluded), 'sample')}: {listing(excluded, 20)}"


def _values(analysis: Analysis) -> Iterator[str]:
    done, n_genes = slots.record(analysis.adata, "normalize"), analysis.adata.n_vars
    if made := origin(analysis.adata):
        yield f"The input had already been corrected by {describe(made)}"
    if "genes_before" in done:
        rule = "by the filterByExpr rule" if done["values"] == "counts" else f"as detected (above {DETECTED})"
        yield (
            f"Of {done['genes_before']:,} genes, {n_genes:,} were kept {rule}, for a smallest group of "
            f"{done['group_size']:,.0f} samples"
        )
    if done["values"] == "counts":
        yield "Counts were normalised by TMM (Robinson and Oshlack 2010) and turned into log2 counts per million"
    elif done.get("kind") == "abundance":
        yield "Abundances were transformed to log2(x + 1)"
    elif done.get("kind") == "intensity":
        floored = f"floored at {done['floor']:.3g} and " if done["floor"] else ""
        yield f"The intensities of {n_genes:,} genes were {floored}log2-transformed"
    else:
        yield f"The values of {n_genes:,} genes were taken to be on a log scale already"
    if done.get("quantile"):
        yield "The samples were then quantile-normalised"


def _components(analysis: Analysis) -> Iterator[str]:
    pca = analysis.adata.uns[slots.PCA]
    chosen = "most variable genes" if "n_top_genes" in pca["params"] else "genes that vary"
    scaled = "centred and scaled to unit variance" if pca["params"]["scale"] else "centred but not scaled"
    yield (
        "Principal components were computed by singular value decomposition of the "
        f"{np.count_nonzero(pca['used']):,} {chosen}, {scaled}"
    )
    if pca["n_missing"]:
        yield f"For this, {counted(pca['n_missing'], 'missing value')} were filled in by an iterative low-rank fit"
    if (rough := pca["residual"] > APPROXIMATE).any():
        yield f"An iterative solver was used, and components from PC{rough.argmax() + 1} on are approximate"
    if count := analysis.components:
        how = "by permutation" if count.method == "permutation" else "with an analytic noise floor"
        yield f"Components above the noise were counted by parallel analysis, {how}"
    if len(found := analysis.association):
        yield (
            f"The first {counted(found['pc'].nunique(), 'component')} were regressed on each usable column of the "
            "sample sheet, with Benjamini–Hochberg adjustment"
        )


def _batches(analysis: Analysis) -> Iterator[str]:
    tested = [test for test in analysis.batches.values() if test.n_draws]
    for test in tested:
        given = f", given {_quoted(test.given)}," if test.given else ""
        subjects = f" that respect the subjects in {analysis.roles.block!r}" if analysis.roles.block else ""
        yield (
            f"The effect of {test.batch!r}{given} was tested by the sum over genes of its partial R², against "
            f"{test.n_draws:,} {test.method}s{subjects}"
        )
    if len(tested) > 1:
        yield "These p-values were adjusted by Holm's method"
    if analysis.batches and analysis.design is not None and len(analysis.design.comparisons):
        yield "Each phenotype comparison was checked for estimability and variance inflation with batch in the model"
    if analysis.suspects is not None and (n := int(analysis.suspects.table["p_value"].count())):
        yield f"In search of an undeclared batch, {counted(n, 'candidate')} were tested, with Holm's adjustment"


def _diagnosis(analysis: Analysis) -> Iterator[str]:
    if analysis.shares is not None:
        yield f"The variance explained by {_quoted(analysis.shares.table.index)} was estimated net of chance"
    if check := analysis.samples:
        # A check that was made for only some samples or columns is not claimed, unless it found something.
        made = [name for kind, name in SAMPLE_CHECKS.items() if kind not in check.skipped or check.table[kind].any()]
        if made:
            yield f"Samples were screened for {joined(made)}; the screen removed none"
    if analysis.hidden is not None:
        yield "The components left unexplained by the sample sheet were examined for hidden factors"
    if clusters := analysis.clusters:
        how = "hierarchically (average linkage)" if clusters.method == "hierarchical" else "by k-means"
        yield f"Samples were clustered {how} on Euclidean distances over {clusters.space.replace('genes', 'all genes')}"
    if audit := analysis.correction:
        yield f"For display only, the data were adjusted by {audit.description}; no test used the adjusted values"


def _genes(analysis: Analysis) -> Iterator[str]:
    models: dict[str, list[str]] = {}
    for name, top in analysis.top.items():
        models.setdefault(_model(top), []).append(name)
    for model, names in models.items():
        yield f"Genes were tested for {_quoted(names)} with {model}"
    if pc1 := analysis.top_pc1:
        yield f"Genes were ranked against PC1 with {_model(pc1)}"
        if pc1.table.attrs["n_significant"] is not None:
            yield "As PC1 comes from the same genes, its p-values were calibrated by cross-fitting over tenths of them"
    if analysis.top or analysis.top_pc1:
        yield (
            "Gene-wise variances were moderated by empirical Bayes, as in limma (Smyth 2004), and false discovery "
            "rates are Benjamini–Hochberg's"
        )


def _model(top: TopGenes) -> str:
    fit = top.fit
    options = {
        "voom precision weights (Law 2014)": fit.voom is not None,
        "a prior variance that follows average expression": fit.trend,
        "a robust prior (Phipson 2016)": fit.robust,
        f"a consensus correlation of {fit.correlation or 0:.3f} within {fit.block!r} (Smyth 2005)": fit.block,
    }
    used = joined(option for option, is_used in options.items() if is_used)
    return f"the linear model {top.formula}" + (f", using {used}" if used else "")


def _inputs(analysis: Analysis) -> Iterator[str]:
    files = input_files(analysis.adata)
    if len(files) > _LISTED_INPUTS:
        yield f"The input was {len(files):,} files, which the report lists with their SHA-256 checksums"
    elif files:
        named = (f"{name} ({f'SHA-256 {digest}' if digest else 'no checksum taken'})" for name, digest in files.items())
        yield f"The input was {joined(named)}"
