"""Tell samples that were swapped from those of an unrecorded batch that leans on the phenotype.

Both lie among the other group. But a swapped sample has nothing left of its label, while the odd ones of a batch all
still differ from their cluster, in the same genes, as their labels say.
"""

import numpy as np
from scipy import special

from expr_pca.core.groups import indicators
from expr_pca.core.linear.basis import Basis
from expr_pca.core.samples.extremes import completed
from expr_pca.core.samples.placement import Grouping
from expr_pca.core.types import Floats, Ints

#: The chance that a gene of swapped samples seems to follow their labels.
_CHANCE = 1e-4
#: A batch takes this share of the genes, far above that chance since genes vary together, and at least this number.
_LEAST_SHARE, _LEAST_GENES = 0.0025, 3
#: Any two samples share some peculiarity, so one exchanged pair is never taken for a batch. Past six, more add nothing.
_LEAST_MOVERS, _MOST_MOVERS = 3, 6
#: The degrees of freedom of the median gene's variance, as a prior.
_PRIOR_DF = 4


def genes_following_labels(values: Floats, grouping: Grouping, cluster: Ints, levels: tuple[int, int]) -> int:
    """The genes in which all samples in the wrong `cluster` of these two differ from it as labelled; 0 if few."""
    given = grouping.labels
    movers = np.flatnonzero(np.isin(given, levels) & np.isin(cluster, levels) & (given != cluster))
    # Samples of one subject agree whatever their labels.
    movers = movers[np.unique(grouping.subjects[movers], return_index=True)[1]][:_MOST_MOVERS]
    settled = (given >= 0) & (given == cluster)
    design = np.hstack([indicators(cluster, int(given.max()) + 1), grouping.nuisance])
    basis = Basis.of(design * settled[:, None])
    rows, df = design @ basis.to_coefficients, settled.sum() - basis.rank
    if len(movers) < _LEAST_MOVERS or df < 2:
        return 0
    values = completed(values, basis.q, rows)
    effects = basis.q.T @ values
    residuals = values - rows @ effects
    squares = settled @ residuals**2
    sd = np.sqrt((squares + _PRIOR_DF * np.median(squares) / df) / (df + _PRIOR_DF)) + 1e-12

    # A sample that is not quite at its cluster's centre would seem to follow its label in the genes that part the two.
    line = np.subtract(*basis.to_coefficients[list(levels)]) @ effects / sd
    deviations = residuals[movers] / sd / np.sqrt(1 + np.vecdot(rows[movers], rows[movers]))[:, None]
    deviations -= np.outer(deviations @ line / max(line @ line, 1e-12), line)
    deviations /= np.maximum(np.median(np.abs(deviations), axis=1, keepdims=True) / special.ndtri(0.75), 1)
    deviations[given[movers] == levels[1]] *= -1
    limit = -special.stdtrit(df + _PRIOR_DF, (_CHANCE / 2) ** (1 / len(movers)))
    following = int(np.count_nonzero((deviations.min(axis=0) > limit) | (deviations.max(axis=0) < -limit)))
    return following if following >= max(_LEAST_GENES, _LEAST_SHARE * len(sd)) else 0
