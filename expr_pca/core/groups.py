"""Samples in groups: their indicators, sums and combinations."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from expr_pca.core.types import Floats, Ints


@dataclass(frozen=True, eq=False)
class Groups:
    """Samples in groups numbered from 0, none of them empty."""

    codes: Ints

    @cached_property
    def size(self) -> int:
        return int(self.codes.max()) + 1

    @cached_property
    def indicator(self) -> Any:
        """A sparse groups × samples matrix."""
        from scipy.sparse import csc_array

        n = len(self.codes)
        return csc_array((np.ones(n), self.codes, np.arange(n + 1)), shape=(self.size, n))

    def sums(self, values: Floats, rows: slice | None = None) -> Floats:
        """Groups × k sums of samples × k values, which may be those of some `rows` only."""
        whole = rows is None or len(values) == len(self.codes)
        return (self.indicator if whole else self.indicator[:, rows]) @ values

    def means(self, values: Floats) -> Floats:
        """Groups × k means of samples × k values."""
        return self.sums(values) / np.bincount(self.codes)[:, None]

    def less_means(self, values: Floats) -> Floats:
        return values - self.means(values)[self.codes]

    def weighted_sums(self, weights: Floats, design: Floats) -> Floats:
        """Genes × groups × columns: the sums of the design's rows, under each gene's weights (samples × genes)."""
        from scipy.sparse import csc_array

        n, p = design.shape
        places = (self.codes[:, None] * p + np.arange(p)).ravel()
        spread = csc_array((design.ravel(), places, np.arange(n + 1) * p), shape=(self.size * p, n))
        return np.ascontiguousarray((spread @ weights).T).reshape(-1, self.size, p)


def indicators(codes: Ints, n_levels: int, first: int = 0) -> Floats:
    """Samples × levels from `first` on. A sample with no level has a row of zeros."""
    return (codes[:, None] == np.arange(first, n_levels)).astype(np.float64)


def crossed(*labels: Ints) -> Ints:
    """A code for each combination of labels, numbered as they first appear."""
    codes = np.zeros(len(labels[0]), dtype=np.intp)
    for more in labels:
        _, first, codes = np.unique(codes * (more.max() + 1) + more, return_index=True, return_inverse=True)
    return np.argsort(np.argsort(first))[codes]
