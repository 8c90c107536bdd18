"""The residuals with every gene on one scale, as a gene table sees them, and how they lean on a comparison."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from expr_pca.core.hidden.residuals import Residuals
from expr_pca.core.linear.pvalues import f_upper
from expr_pca.core.types import Floats, Ints

#: A gene's variance is shrunk towards the median gene's, which counts as this many samples.
_PRIOR_DF = 2
#: Enough genes to fix a pattern; more only cost time.
_ENOUGH_GENES = 4000
#: Tukey's bisquare at 95% efficiency, the MAD of a standard normal, and the steps after which the fit has settled.
_BISQUARE, _NORMAL_MAD, _STEPS = 4.685, 0.6745, 8
#: A pattern leans on the comparison if that holds this share of it, at this level: as when two groups of 12 are
#: split 8:4 and 4:8, but not 7:5. A large study is biased by a smaller share too, if it reaches the strict level.
_LEANING_SHARE, _LEVEL, STRICT_LEVEL = 0.1, 0.25, 0.01


@dataclass(frozen=True, eq=False)
class Patterns:
    """The components of the standardised residuals."""

    #: Samples × patterns, orthonormal, and the sum of squares of each; the largest first.
    vectors: Floats
    sizes: Floats
    #: Genes × the study's components: the standardised genes are `spectrum.scores @ genes.T`.
    genes: Floats

    @classmethod
    def of(cls, model: Residuals, genes: Ints | None = None) -> Self:
        loadings = model.spectrum.loadings
        loadings = loadings[:: -(-len(loadings) // _ENOUGH_GENES)] if genes is None else loadings[genes]
        variances = gene_sums(model, loadings) / max(model.df, 1)
        variances += np.median(variances) * _PRIOR_DF / max(model.df, 1) + 1e-12 * model.spectrum.total / len(loadings)
        scaled = loadings / np.sqrt(variances)[:, None]
        scores, axes = model.components
        lengths = np.linalg.norm(scores, axis=0)
        real = lengths > 1e-6 * np.sqrt(model.spectrum.total)
        by_gene = scaled @ (axes[:, real] * lengths[real])
        sizes, rotation = np.linalg.eigh(by_gene.T @ by_gene)
        kept = np.flatnonzero(sizes > 1e-10 * sizes.max(initial=0))[::-1]
        return cls(scores[:, real] / lengths[real] @ rotation[:, kept], sizes[kept], scaled)

    def along(self, model: Residuals, vectors: Floats) -> Floats:
        """Genes × k: the standardised genes' coordinates on samples × k unit vectors."""
        return self.genes @ (model.spectrum.scores.T @ vectors)


def gene_sums(model: Residuals, loadings: Floats) -> Floats:
    """Each gene's residual sum of squares, with an even share of what lies past the leading components."""
    scores, axes = model.components
    past = model.rest(scores.shape[1]) / model.spectrum.n_genes
    return (loadings @ axes) ** 2 @ np.sum(scores**2, axis=0) + past


def robust_lean(loadings: Floats, effects: Floats) -> tuple[Floats, Floats]:
    """Regress genes × q effects on genes × k loadings: the k × q slopes, and each effect's robust residual SD.

    Most genes have no effect of their own, so what their effects share with a pattern is that pattern's lean (Wang,
    Zhao, Hastie and Owen 2017).
    """
    weights = np.ones(len(effects))
    for _ in range(_STEPS):
        weighted = loadings.T * weights
        slopes = np.linalg.lstsq(weighted @ loadings, weighted @ effects)[0]
        left = effects - loadings @ slopes
        scale = np.maximum(np.median(np.abs(left), axis=0) / _NORMAL_MAD, 1e-9)
        weights = np.maximum(1 - np.sum((left / scale) ** 2, axis=1) / (_BISQUARE**2 + len(scale) - 1), 0) ** 2
    return slopes, scale


@dataclass(frozen=True)
class Overlap:
    """How far a pattern follows what is tested."""

    share: float
    p_value: float

    @classmethod
    def of(cls, values: Floats, others: Residuals, tested: Floats) -> Self:
        """`tested` is `others.axes_of` the phenotypes."""
        left, df = others.of(values[:, None])[:, 0], tested.shape[1]
        if not df or others.df <= df or left @ left < 1e-12 * (values @ values):
            return cls(0.0, 1.0)
        share = min(float(np.sum((left @ tested) ** 2) / (left @ left)), 1 - 1e-12)
        f = share / df / ((1 - share) / (others.df - df))
        return cls(share, float(f_upper(np.array([f]), df, others.df - df)[0]))

    @property
    def leans(self) -> bool:
        return self.p_value < (_LEVEL if self.share >= _LEANING_SHARE else STRICT_LEVEL)

    @property
    def inflation(self) -> float:
        """The most by which it would multiply the variance of a comparison, if it were in the model."""
        return 1 / (1 - self.share)
