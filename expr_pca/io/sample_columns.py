"""Tell a table's samples from the ids, lengths, statistics and other measures that stand beside them.

Samples resemble one another, in their values and in the pattern of their names. A column that does so in either way is
a sample, however bad. Known names such as `Length` only settle what the values leave open.
"""

import re
from collections import Counter
from dataclasses import replace
from enum import Enum, auto

import numpy as np
import pandas as pd

from expr_pca.core.types import Floats, Mask
from expr_pca.io import checks
from expr_pca.io.cells import as_texts, text_index
from expr_pca.io.layout import is_annotation_name
from expr_pca.io.measures import Blocks, find_blocks, splits
from expr_pca.io.parsed import Parsed
from expr_pca.io.profiles import FEWEST_ROWS, Profiles, unit_length
from expr_pca.messages import InputError, counted, listing, option

#: These follow the samples' values as closely as another sample does.
_SUMMARY = re.compile(
    r"(?<![a-z])((base|row)?mean|ave?(rage|expr)?|avg|median|logcpm|s(t?d|em?|tdev)|var|m(ax|in)|sum)(?![a-z])|^total$"
)
#: Rank correlations: from this one, columns resemble each other at all; and one with this share of the samples' usual
#: correlation is like them. Gene length reaches 0.7 with the counts of a whole genome.
_RELATED, _ALIKE = 0.5, 0.8
#: Shares of the samples' range, on a log scale: the same distribution is this near; an annotation's may be this narrow.
_NEAR, _NARROW = 0.15, 0.75
#: No library of a study is this many times as deep as all the others.
_DEEPER = 30
#: What rounding leaves of a mean, as a share of the spread within a row. Technical replicates leave 0.05 or more.
_ROUNDING = 0.02
#: Columns compared with all the others. Wider tables come from programs that add no means.
_MOST_COMPARED = 300


class _Role(Enum):
    SAMPLE = auto()
    ANNOTATION = auto()
    DOUBTFUL = auto()


def sorted_columns(parsed: Parsed, named: set[str], has_sheet: bool, where: str, notes: list[str]) -> Parsed:
    """With only the samples in `obs`, and the other columns in `var`. The user has `named` some as samples."""
    names = parsed.obs.index.tolist()
    listed = {i for i, name in enumerate(names) if name in named}
    samples, unused = dict(enumerate(names)), set[int]()
    if blocks := find_blocks(names, Profiles(parsed.x), listed, parsed.measure, where):
        notes.append(
            f"Each sample has several columns, and {blocks.chosen!r} is used; {option('select')} chooses from "
            f"{listing(blocks.others)}."
        )
        samples, unused = blocks.samples, blocks.unused
        parsed = replace(parsed, measure=None, var=_without_calls(parsed.var, blocks))
    at = list(samples)
    if len(set(map(_pattern, samples.values()))) > 1 and not listed.issuperset(at):
        columns = Profiles(parsed.x[at] if blocks else parsed.x)
        roles = _roles(list(samples.values()), columns, np.array([i in listed or samples[i] in named for i in at]))
        doubtful = [names[i] for i, role in zip(at, roles, strict=True) if role is _Role.DOUBTFUL]
        if doubtful and not has_sheet:  # a sheet that lacks them says so itself
            raise InputError(
                f"{where}: cannot tell whether {listing(doubtful)} holds a sample, since neither name nor values are "
                f"like the other samples'. Leave it out with {option('exclude')}, or list it in a sample sheet."
            )
        samples = {i: samples[i] for i, role in zip(at, roles, strict=True) if role is not _Role.ANNOTATION}
    aside = [i for i in range(len(names)) if i not in samples and i not in unused]
    aside = [i for i in aside if names[i] or i in parsed.unread or not np.isnan(parsed.x[i]).all()]  # not the gaps
    var, places = parsed.var, {name: i for i, name in enumerate(parsed.header or [])}
    if aside:
        var = pd.concat([var, *(_annotation(parsed, i) for i in aside)], axis=1)
        var = var.iloc[:, np.argsort([places.get(name, -1) for name in var], kind="stable")]
    if n := var.shape[1]:
        notes.append(f"{counted(n, 'column')} taken as annotation, not values: {listing(var.columns, 20)}.")
    obs = parsed.obs.set_axis(text_index([samples.get(i, name) for i, name in enumerate(names)]))
    parsed = replace(parsed, obs=obs, var=var, unread={i: cells for i, cells in parsed.unread.items() if i in samples})
    return checks.subset(parsed, 0, np.isin(np.arange(len(names)), list(samples)))


def _without_calls(var: pd.DataFrame, blocks: Blocks) -> pd.DataFrame:
    """Without the blocks of text, such as each sample's status."""
    stems = set(blocks.samples.values())
    return var.loc[:, [not any(text in stems for tag, _, text in splits(str(name)) if tag) for name in var]]


def _annotation(parsed: Parsed, i: int) -> pd.Series:
    values = parsed.x[i]
    if i in parsed.unread:
        values = np.array(as_texts(values), dtype=object)
        values[list(parsed.unread[i].cells)] = list(parsed.unread[i].cells.values())
    elif (values == np.rint(values)).all() and np.abs(values).max() < 2**53:
        values = values.astype(np.int64)
    return pd.Series(values, parsed.var.index, name=parsed.obs.index[i])


def _pattern(name: str) -> str:
    """What the names of replicates share: all but their numbers and lone letters."""
    return re.sub(r"\d+", "0", re.sub(r"(?<![^\W\d_])[^\W\d_](?![^\W\d_])", "a", name.casefold()))


def _roles(names: list[str], columns: Profiles, listed: Mask) -> list[_Role]:
    is_known = np.array([is_annotation_name(name) for name in names]) & ~listed
    if not columns.can_tell:
        return [_Role.ANNOTATION if known else _Role.SAMPLE for known in is_known]
    patterns = np.array([_pattern(name) for name in names])
    likeness = _likeness(columns, ~is_known)
    alike = likeness >= _ALIKE
    is_summary = _are_means(columns, alike, patterns) & ~listed
    sizes = Counter(patterns[alike & ~is_summary])
    is_replicate = np.array([sizes[pattern] > 1 for pattern in patterns])
    has_replicates = 2 * (is_replicate & alike).sum() > (alike & ~is_summary & ~is_known).sum()
    lone = alike & ~is_replicate & ~listed
    is_summary |= lone & (has_replicates | is_known) & [bool(_SUMMARY.search(name.casefold())) for name in names]
    if has_replicates and columns.is_whole[is_replicate & alike & ~is_summary].all():
        is_summary |= lone & ~columns.is_whole
    sure = alike & ~is_summary & ~is_known
    if not sure.any():
        return [_Role.ANNOTATION if known else _Role.SAMPLE for known in is_known]
    is_akin = np.isin(patterns, patterns[sure]) & ~is_known
    first, last = np.flatnonzero(is_akin & ~is_summary)[[0, -1]]

    def role(i: int) -> _Role:
        if is_summary[i]:
            return _Role.ANNOTATION
        if is_akin[i] or listed[i]:
            return _Role.SAMPLE
        if not columns.known[:, i].any():
            return _Role.ANNOTATION
        found = _by_distribution(columns, i, sure, likeness[i])
        if is_known[i]:
            return _Role.SAMPLE if alike[i] and found is _Role.SAMPLE else _Role.ANNOTATION
        is_among = first < i < last and columns.kind[i] in columns.kind[sure]
        return _Role.SAMPLE if is_among or (found is _Role.DOUBTFUL and not has_replicates) else found

    return [role(i) for i in range(len(names))]


def _likeness(columns: Profiles, possible: Mask) -> Floats:
    """Each column's rank correlation with the largest set of related columns, as a share of theirs."""
    likely = possible & ~columns.is_serial & ~columns.is_probability & (columns.n_distinct > 2)
    seeds = np.flatnonzero(likely if likely.sum() >= max(2, possible.sum() / 8) else possible)
    if len(seeds) == 0:
        return np.zeros(len(possible))
    related = columns.ranks[:, seeds[:: len(seeds) // _MOST_COMPARED + 1]].T @ columns.ranks[:, seeds]
    core = seeds[related[(np.maximum(related, 0) ** 2).sum(axis=1).argmax()] > _RELATED]
    if len(core) < 2:  # centred values: samples have only their kind in common
        return 1.0 * (possible & (columns.kind == np.bincount(columns.kind[seeds]).argmax()))
    correlation = columns.ranks.T @ unit_length(columns.ranks[:, core].sum(axis=1))
    return correlation / np.median(correlation[core])


def _are_means(columns: Profiles, alike: Mask, patterns: np.ndarray) -> Mask:
    """Which columns are the mean or the sum of others. A copy of a sample, or a mixture of two, is still a sample."""
    found, at = np.zeros(len(alike), bool), np.flatnonzero(alike)
    if not 3 <= len(at) <= _MOST_COMPARED:
        return found
    x = columns.values[:, at][columns.known[:, at].all(axis=1)]
    x = x[(spread := x.std(axis=1)) > np.median(spread)] if len(x) else x  # where rounding matters least
    if len(x) < max(FEWEST_ROWS // 2, len(at) + 10):
        return found
    x = x / x.std(axis=1, keepdims=True)
    gram = x.T @ x / len(x)
    misfit = np.diag(np.linalg.inv(gram + (1e-8 + 1e-14 * np.trace(gram)) * np.eye(len(at)))) ** -0.5
    never_least = (x >= np.partition(x, 1, axis=1)[:, 1:2]).all(axis=0)
    for j in np.flatnonzero((misfit < _ROUNDING) & never_least):
        from scipy.optimize import nnls

        # Without the other candidates, if that works: a total is as much the sum of two means as of their samples.
        for others in (~(never_least & (patterns[at] == patterns[at[j]])), np.ones(len(at), bool)):
            others = others & (np.arange(len(at)) != j) & ~found[at]
            weights, residual = nnls(x[:, others], x[:, j]) if others.any() else (np.zeros(0), np.inf)
            if residual < _ROUNDING * np.sqrt(len(x)):
                members = at[others][weights > 0.1 * weights.max()]
                is_akin = patterns[at[j]] in patterns[members]
                found[at[j]] = len(members) > (2 if is_akin else 1) and (
                    not is_akin or np.ptp(weights[weights > 0.1 * weights.max()]) < _ROUNDING
                )
                break
    return found


def _by_distribution(columns: Profiles, i: int, samples: Mask, likeness: float) -> _Role:
    """What a column is whose name is unlike the samples'. A failed library is shallow or scrambled, but a library."""
    is_linear = 2 * columns.is_skewed[samples].sum() > samples.sum()
    quantiles = np.log1p(np.maximum(columns.quantiles, 0)) if is_linear else columns.quantiles
    own, theirs = quantiles[:, i], quantiles[:, samples]
    low, middle, high = own[[0, 2, 4]]
    span = np.median(theirs[-1] - theirs[0])
    if low == middle == 0 and not columns.is_signed[i] and not columns.is_probability[i]:
        return _Role.DOUBTFUL if columns.n_distinct[i] == 2 else _Role.SAMPLE  # nearly empty, unless it is a flag
    if columns.kind[i] not in columns.kind[samples] or (columns.n_distinct[i] < FEWEST_ROWS and low > 0):
        return _Role.ANNOTATION
    if np.abs(theirs - own[:, None]).max(axis=0).min() < _NEAR * span and columns.is_skewed[i] >= is_linear:
        return _Role.SAMPLE
    if not is_linear:
        if (
            abs(np.median(theirs[2])) < _NEAR * span and abs(middle) < span
        ):  # centred values need not resemble each other
            return _Role.SAMPLE
        return _Role.DOUBTFUL if theirs[0].min() <= middle <= theirs[-1].max() else _Role.ANNOTATION
    if columns.is_skewed[i] and likeness > _RELATED and (low == 0 or likeness >= _ALIKE):
        return _Role.SAMPLE
    is_unlike = high - low < _NARROW * span or middle > theirs[2].max() + np.log(_DEEPER) or not columns.is_skewed[i]
    return _Role.ANNOTATION if low > 0 and is_unlike else _Role.DOUBTFUL
