"""Samples that hold RNA of another group, as the genes that are on in one group and off in the other show."""

from dataclasses import dataclass
from itertools import permutations

import numpy as np

from expr_pca.core.samples.outliers import MAD_TO_SD
from expr_pca.core.types import Floats, Ints, Mask

#: A marker of one group against another is this much higher in it (log2), so that a 15% mixture doubles it. Where
#: that leaves fewer than ten, genes down to the second figure, which a 25% mixture doubles, make up the number.
_FOLD, LEAST_FOLD = 3.0, 2.3
#: The most markers for an ordered pair of groups, the number aimed for, and the fewest that stand for a whole RNA.
MOST_MARKERS, _ENOUGH_MARKERS, _LEAST_MARKERS = 50, 10, 5
#: A mixture is at least this fraction and doubles the source's markers; or is a trace, and quadruples them.
_FRACTION, _TRACE = 0.05, 0.01
#: Its markers lie this many robust SDs from those of its group, whose members are seldom quite pure themselves.
_DEVIATIONS = 4.0
#: One account of a sample is clearly better than another if it leaves at most this share of the squared error.
_CLEARLY = 0.5
#: The groups differ in the markers by this many times their noise. Among thousands of genes, less comes by chance.
_DISTINCT = 3.0
#: Unless the RNA clearly adds up, the mixture leaves at most this share of the markers' squared rise, and exceeds the
#: fraction and the rise (log2) by which sound samples differ in purity and in the strength of a response.
_CLOSE, _IMPURITY, _CLEAR_RISE = 0.125, 0.15, 1.5
#: The largest fraction that can be told where the host has no markers of its own.
_MOST_ONE_SIDED = 0.4


@dataclass(frozen=True)
class Mixture:
    sample: int
    #: The group whose RNA it holds, and the share of its RNA that is.
    source: int
    fraction: float
    #: The source's markers, and the median log2 rise in them.
    n_markers: int
    rise: float
    #: Whether RNA added up fits clearly better than a state between the two groups, in which log values are averaged.
    additive: bool


def find_mixtures(values: Floats, groups: Ints, least_markers: int = _LEAST_MARKERS) -> list[Mixture]:
    """Test each sample of log2 `values` (samples × genes) for each other group. Those of group −1 take no part."""
    members = {int(g): np.flatnonzero(groups == g) for g in np.unique(groups[groups >= 0])}
    # The lower median, since a mixture raises the genes that matter, and may be one of only two.
    centres = {g: _lower_median(values[rows]) for g, rows in members.items()}
    markers = {pair: _markers(centres[pair[1]] - centres[pair[0]]) for pair in permutations(members, 2)}
    found = []
    for host, rows in members.items():
        others = [source for source in members if source != host]
        suspects: dict[int, list[int]] = {}
        for source in others:
            if len(genes := markers[host, source]) >= least_markers and len(rows) > 1:
                for i in rows[_row_medians(values[np.ix_(rows, genes)] - centres[host][genes]) >= 1].tolist():
                    suspects.setdefault(i, []).append(source)
        if not suspects:
            continue
        telling = np.unique(np.concatenate([genes for pair, genes in markers.items() if host in pair]))
        for i, sources in suspects.items():
            # Groups share markers, so of all accounts of the sample take the one that fits the markers of all best.
            peers = values[rows[rows != i]]
            own = _lower_median(peers)
            accounts: list[tuple[Floats, Mixture | None]] = [(own, None), *((centres[g], None) for g in others)]
            for source in sources:
                pair = _Pair(
                    peers, values[members[source]], own, centres[source], markers[host, source], markers[source, host]
                )
                if mixture := pair.test(values[i], i, source, least_markers):
                    accounts.append((_mixed(own, centres[source], mixture.fraction), mixture))
            errors = [_error(values[i], expected, telling) for expected, _ in accounts]
            if best := accounts[np.argmin(errors)][1]:
                found.append(best)
    return sorted(found, key=lambda mixture: mixture.sample)


@dataclass(frozen=True, eq=False)
class _Pair:
    """The rest of a sample's group and the samples of a possible source; then the centre and markers of each."""

    peers: Floats
    donors: Floats
    host: Floats
    source: Floats
    of_source: Ints
    of_host: Ints

    def test(self, values: Floats, sample: int, source: int, least_markers: int) -> Mixture | None:
        rises, folds = values - self.host, self.source - self.host
        genes = self.of_source[np.isfinite(rises[self.of_source]) & (folds[self.of_source] > 0)]
        if len(genes) < least_markers:
            return None
        quartile, fraction = np.quantile((np.exp2(rises[genes]) - 1) / (np.exp2(folds[genes]) - 1), [0.25, 0.5])
        rise, fold = float(np.median(rises[genes])), float(np.median(folds[genes]))
        large = (fraction >= _FRACTION and rise >= 1) or (fraction >= _TRACE and rise >= 2)
        most = 1 - _FRACTION if len(self.peers) > 1 else 0.5  # an only peer may itself be the stranger in the group
        # RNA brings all of the markers with it, where a biological programme turns on some.
        if not large or fraction > most or quartile < fraction / 3:
            return None

        at_home, away = self.peers[:, genes] - self.host[genes], self.donors[:, genes] - self.source[genes]
        noise = np.median(np.sqrt(np.nanmean(np.vstack([at_home, away]) ** 2, axis=0)))
        if fold < _DISTINCT * noise or rise < _DEVIATIONS * _spread(at_home):
            return None
        # With no markers of the host's, nothing shows its RNA: this may be a pure but weak sample of the source.
        one_sided = len(self.of_host) < least_markers
        if one_sided and (fraction > _MOST_ONE_SIDED or fold - rise < _DEVIATIONS * _spread(away)):
            return None

        both, mixed = np.concatenate([genes, self.of_host]), _mixed(self.host, self.source, fraction)
        error, between = _error(values, mixed, both), _error_between(values[both], self.host[both], self.source[both])
        if error > _CLEARLY * _error(values, self.source, both) or between < _CLEARLY * error:
            return None
        additive = error < _CLEARLY * between
        close = _error(values, mixed, genes) < _CLOSE * _error(values, self.host, genes)
        if additive or (close and rise >= _CLEAR_RISE and (fraction >= _IMPURITY or one_sided)):
            return Mixture(sample, source, float(fraction), len(genes), rise, additive)
        return None


def _markers(folds: Floats) -> Ints:
    high = np.flatnonzero(folds >= LEAST_FOLD)
    number = np.clip(np.count_nonzero(folds >= _FOLD), _ENOUGH_MARKERS, MOST_MARKERS)
    return high[np.argsort(-folds[high], kind="stable")[:number]]


def _mixed(host: Floats, source: Floats, fraction: float) -> Floats:
    return np.logaddexp2(host + np.log2(1 - fraction), source + np.log2(fraction))


def _error(observed: Floats, expected: Floats, genes: Ints) -> float:
    return float(np.nansum((observed[genes] - expected[genes]) ** 2))


def _error_between(observed: Floats, host: Floats, source: Floats) -> float:
    """The squared error of the best point on the line between the groups' log values."""
    known: Mask = np.isfinite(observed + host + source)
    step, line = (observed - host)[known], (source - host)[known]
    return float(step @ step - (step @ line) ** 2 / (line @ line))


def _spread(deviations: Floats) -> float:
    """The robust SD, over samples, of their median deviation."""
    medians = _row_medians(deviations)
    return float(MAD_TO_SD * np.nanmedian(np.abs(medians - np.nanmedian(medians))))


def _middle(rows: Floats) -> tuple[Floats, Floats]:
    """The two middle values of each row's known ones. This is several times faster than `np.nanmedian`."""
    ranked, known = np.sort(rows, axis=1), np.count_nonzero(~np.isnan(rows), axis=1)
    index = np.arange(len(rows))
    return ranked[index, (known - 1) // 2], ranked[index, known // 2]


def _lower_median(samples: Floats) -> Floats:
    return _middle(samples.T)[0]


def _row_medians(rows: Floats) -> Floats:
    return np.add(*_middle(rows)) / 2
