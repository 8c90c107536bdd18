"""The components of the residuals that stand above the noise, each with its lean on the comparison."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from expr_pca.core.covariate import Covariate
from expr_pca.core.hidden.patterns import Overlap, Patterns, robust_lean
from expr_pca.core.hidden.residuals import Residuals
from expr_pca.core.types import Floats

#: Noise in a factor's loadings flattens its lean (McKennan and Nicolae 2019). That is undone up to this multiple.
_MOST_CORRECTION = 2.0


@dataclass(frozen=True, eq=False)
class Factor:
    #: The residual scores, with the part that fitting the phenotypes took out of them put back.
    scores: Floats
    #: Shares of the total variance: its own, that of the average later component, and the most that noise gives.
    share: float
    average_share: float
    noise_share: float
    overlap: Overlap


def factors(model: Residuals, phenotypes: Sequence[Covariate]) -> list[Factor]:
    """`model` holds the `phenotypes` among its columns."""
    floors, total = model.noise_floors(), model.spectrum.total
    if not floors:
        return []
    residual = model.components[0][:, : len(floors)]
    sizes = np.sum(residual**2, axis=0)
    others = replace(model, columns=tuple(column for column in model.columns if column not in phenotypes))
    tested, scores = others.axes_of(phenotypes), residual
    if tested.shape[1]:
        patterns = Patterns.of(model)
        slopes, _ = robust_lean(patterns.along(model, residual / np.sqrt(sizes)), patterns.along(model, tested))
        noise = model.rest(len(floors)) / (model.df - len(floors))
        signal, least = sizes - noise, sizes / _MOST_CORRECTION
        bounded = np.maximum(signal, least)
        correction = sizes / bounded
        scores = residual + tested @ slopes.T * (np.sqrt(sizes) * correction)
    found = []
    for j, floor in enumerate(floors):
        average = model.rest(j + 1) / (model.df - j - 1)
        overlap = Overlap.of(scores[:, j], others, tested)
        found.append(Factor(scores[:, j], float(sizes[j]) / total, average / total, floor / total, overlap))
    return found
