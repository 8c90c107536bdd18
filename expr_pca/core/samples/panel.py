"""The few genes that the sample checks read one by one, chosen from the PCA so that a lazy matrix is read once."""

from dataclasses import dataclass
from itertools import permutations

import numpy as np

from expr_pca.core.groups import Groups
from expr_pca.core.samples.mixtures import LEAST_FOLD, MOST_MARKERS
from expr_pca.core.svd.result import Pca
from expr_pca.core.types import Floats, Ints, Mask

#: Genes enough to measure a share of 1.5%; fewer, down to the second figure, where they would fill too many cells.
_GENES, _FEWEST_GENES, _CELLS = 2000, 250, 2**22
#: Every ordered pair of groups is compared, so mixtures are sought among at most this many.
MOST_GROUPS = 40


@dataclass(frozen=True, eq=False)
class Panel:
    """Samples × genes."""

    #: Evenly spaced genes of the better-expressed half.
    expressed: Floats
    #: Genes that may be on in one group and off in another, on a log2 scale.
    contrasting: Floats
    #: The sex markers, on a log2 scale, and which of them are on the Y chromosome.
    sex: Floats
    on_y: Mask


def well_expressed(pca: Pca) -> Ints:
    known = np.flatnonzero(np.isfinite(pca.mean))
    upper = known[pca.mean[known] >= np.median(pca.mean[known])]
    return upper[np.linspace(0, len(upper) - 1, min(len(upper), _allowed(pca))).astype(np.intp)]


def contrasting(pca: Pca, groups: Ints, to_log2: float) -> Ints:
    """The genes that differ most between each two groups. A mixed sample narrows a gap, so half of it is enough."""
    levels, codes = np.unique(groups[groups >= 0], return_inverse=True)
    if not 2 <= len(levels) <= MOST_GROUPS:
        return np.zeros(0, np.intp)
    means = Groups(codes).means(pca.scores[groups >= 0]) @ pca.loadings.T * (pca.scale * to_log2)
    varying = np.flatnonzero(np.ptp(means, axis=0) >= LEAST_FOLD / 2)
    each = int(np.clip(_allowed(pca) // len(levels), MOST_MARKERS // 5, 2 * MOST_MARKERS))
    chosen, means = np.zeros(len(varying), bool), means[:, varying]
    for low, high in permutations(means, 2):
        apart = np.flatnonzero(high - low >= LEAST_FOLD / 2)
        chosen[apart if len(apart) <= each else apart[np.argpartition((low - high)[apart], each)[:each]]] = True
    return varying[chosen]


def _allowed(pca: Pca) -> int:
    return int(np.clip(_CELLS // len(pca.scores), _FEWEST_GENES, _GENES))
