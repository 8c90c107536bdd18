"""A matrix of expression values as text that the explorer reads in place, with nothing to unpack when it opens."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from expr_pca.core.types import Floats, Ints
from expr_pca.report.data import packed

#: The characters "?" to "~" are the digits: 64 in a row, and none of them means anything inside a script element.
_FIRST, _BASE = ord("?"), 64
#: Two digits give a value as one of 4,095 steps across its gene's range, and leave one code for a missing value.
DIGITS = 2
_MISSING = _BASE**DIGITS - 1
_PAIRS = np.array([bytes([_FIRST + code // _BASE, _FIRST + code % _BASE]) for code in range(_MISSING + 1)])
#: Genes are coded this many at a time, which keeps the work in the cache.
_CHUNK = 512
#: Changes that agree to this many decimals are the same, as far as the page can show.
_DECIMALS = 4


@dataclass(frozen=True, eq=False)
class Coded:
    #: Genes × distinct samples, as pairs of characters.
    characters: np.ndarray
    low: Floats
    step: Floats
    #: Each sample's place among the distinct ones.
    columns: Ints

    @classmethod
    def of(cls, values: Floats, columns: Ints | None = None) -> Self:
        """From distinct samples × genes."""
        n_samples, n_genes = values.shape
        characters = np.empty((n_genes, n_samples), _PAIRS.dtype)
        low, step = np.empty(n_genes), np.empty(n_genes)
        for start in range(0, n_genes, _CHUNK):
            genes = slice(start, start + _CHUNK)
            part = values[:, genes].astype(np.float32)
            part[np.isinf(part)] = np.nan
            low[genes] = least = np.fmin.reduce(part)
            step[genes] = size = (np.fmax.reduce(part) - least) / (_MISSING - 1)
            part -= least
            part /= np.where(size > 0, size, 1)
            codes = np.fmin(part + 0.5, _MISSING).astype(np.uint16).T  # fmin takes NaN to the missing code
            np.take(_PAIRS, codes, out=characters[genes], mode="clip")
        return cls(characters, low, step, np.arange(n_samples) if columns is None else columns)

    @property
    def text(self) -> str:
        return str(self.characters.data, "ascii")

    def as_json(self) -> dict[str, Any]:
        return {
            "low": packed(self.low),
            "step": packed(self.step),
            "columns": self.columns.tolist(),
            "nColumns": self.characters.shape[1],
            "first": _FIRST,
            "base": _BASE,
        }


def distinct_changes(before: Floats, after: Floats) -> tuple[Ints, Ints]:
    """One sample for each distinct change, and each sample's place among those.

    A linear correction moves all the samples of a batch alike, so its changes take next to no room. Changes are told
    apart by a few random projections, which are of the size of a typical gene's change; one with a gap stands alone.
    """
    n_genes = before.shape[1]
    directions = np.random.default_rng(0).standard_normal((n_genes, 4)) / np.sqrt(n_genes)
    projected = np.round(after @ directions - before @ directions, _DECIMALS)
    return np.unique(projected, axis=0, return_index=True, return_inverse=True)[1:]
