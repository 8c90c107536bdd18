"""Sex as XIST and the genes of the Y chromosome tell it."""

import re
from dataclasses import dataclass

import numpy as np

from expr_pca.core.covariate import Covariate
from expr_pca.core.samples.mixtures import Mixture, find_mixtures
from expr_pca.core.types import Floats, Mask

#: Each marker's other ids: Ensembl and Entrez for human and mouse, and Affymetrix HG-U133 probe sets.
MARKERS = {
    "XIST": "ENSG00000229807 7503 ENSMUSG00000086503 213742 214218_s_at 221728_x_at",
    "RPS4Y1": "ENSG00000129824 6192 201909_at",
    "DDX3Y": "ENSG00000067048 8653 ENSMUSG00000069045 26900 205000_at",
    "KDM5D": "ENSG00000012817 8284 ENSMUSG00000056673 20592 206700_s_at",
    "EIF1AY": "ENSG00000198692 9086 204409_s_at",
    "UTY": "ENSG00000183878 7404 ENSMUSG00000068457 22290 211149_at",
    "USP9Y": "ENSG00000114374 8287 206624_at",
    "EIF2S3Y": "ENSMUSG00000069049 26908",
}
#: The sexes differ by at least this much in the mean log2 value of the markers, and by this many standard deviations.
_LEAST_GAP, _LEAST_SEPARATION = 1.0, 6.0
_IS_MALE = {"m": True, "male": True, "man": True, "f": False, "female": False, "woman": False}


@dataclass(frozen=True, eq=False)
class SexCalls:
    """Neither is set for a sample that lies between the two, or is mostly of one sex and partly of the other."""

    male: Mask
    female: Mask
    #: The source is 1 for male RNA in a female sample, and 0 for the reverse.
    mixtures: list[Mixture]


def is_sex(column: Covariate) -> bool:
    """By its name, or by levels such as `male` and `F`."""
    if column.levels is None:
        return False
    spelt_out = all(level.casefold() in _IS_MALE for level in column.levels)
    named = re.search(r"(?<![a-z])(sex|gender)(?![a-z])", column.name.casefold()) is not None
    return (named or spelt_out) and (len(column.levels) == 2 or any(s.casefold() in _IS_MALE for s in column.levels))


def contradicted(column: Covariate, calls: SexCalls) -> Mask | None:
    """The samples whose markers contradict a sex column; None if it has codes whose meaning they do not settle."""
    meaning = [_IS_MALE.get(level.casefold()) for level in column.levels or ()]

    def wrong(meaning: list[bool | None]) -> Mask:
        male, female = (np.array([*(m is sex for m in meaning), False])[column.values] for sex in (True, False))
        return (male & calls.female) | (female & calls.male)

    if any(male is not None for male in meaning):
        return wrong(meaning)
    fewer = min(wrong([True, False]), wrong([False, True]), key=np.count_nonzero)
    return fewer if 3 * fewer.sum() <= np.sum((calls.male | calls.female) & column.known) else None


def call_sex(markers: Floats, on_y: Mask, trusted: Mask) -> SexCalls | None:
    """Call each trusted sample from samples × markers (log2); None unless they fall into two clear groups."""
    signed = np.ma.masked_invalid(markers * np.where(on_y, 1, -1))
    score = _mean_deviation(signed, signed.mean(axis=0), np.ones(len(on_y)))
    usable = trusted & ~np.isnan(score)
    ranked = np.sort(score[usable])
    if len(ranked) < 4:
        return None
    # The cut that explains the most variance.
    below = np.arange(1, len(ranked))
    cut = np.argmax(np.cumsum(ranked - ranked.mean())[:-1] ** 2 / (below * below[::-1]))
    high = score > ranked[cut]
    if not (high & usable).any():
        return None
    female = np.ma.median(signed[usable & ~high], axis=0)
    gaps = np.ma.median(signed[usable & high], axis=0) - female
    # Markers count by how well they separate, since some probes do not respond. One that is reversed is no marker.
    responding = gaps.filled(0) >= _LEAST_GAP
    if responding.sum() < min(2, len(on_y)) or gaps.min() < -_LEAST_GAP or gaps.max() < 2 * _LEAST_GAP:
        return None
    position = _mean_deviation(signed, female, np.where(responding, gaps.filled(0), 0))
    usable &= ~np.isnan(position)
    if np.sqrt(np.mean((position - (position > 0.5))[usable] ** 2)) > 1 / _LEAST_SEPARATION:
        return None
    mostly_male = _mostly_male(markers[:, responding], on_y[responding], usable & (position > 0.5))
    # One gene of known meaning is enough, and XIST is all that shows female RNA in a male sample.
    mixtures = find_mixtures(markers[:, responding], np.where(usable, mostly_male, -1), least_markers=1)
    usable[[mixture.sample for mixture in mixtures]] = False
    return SexCalls(usable & (position > 0.7), usable & (position < 0.3), mixtures)


def _mostly_male(markers: Floats, on_y: Mask, high: Mask) -> Mask:
    """On a log scale, a tenth of male RNA lifts the Y genes most of the way. So ask for half of their usual level."""
    if not on_y.any() or not high.any():
        return high
    y = np.ma.masked_invalid(markers[:, on_y])
    return high & (np.ma.median(y - np.ma.median(y[high], axis=0), axis=1).filled(0) > -1)


def _mean_deviation(values: np.ma.MaskedArray, origin: Floats, gaps: Floats) -> Floats:
    """Each sample's least-squares multiple of `gaps` from `origin`, over the markers that it has."""
    deviations = values - origin
    weight = ~np.ma.getmaskarray(deviations) @ gaps**2
    return deviations.filled(0) @ gaps / np.where(weight > 0, weight, np.nan)
