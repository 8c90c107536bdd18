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
from expr_pca.io.cells import MISSING, as_texts, is_number, text_index
from expr_pca.io.layout import DASHES, is_annotation_name, is_unnamed, name_pattern
from expr_pca.io.measures import Blocks, find_blocks, is_measure, splits
from expr_pca.io.parsed import Parsed
from expr_pca.io.profiles import FEWEST_ROWS, Profiles, unit_length
from expr_pca.io.summaries import are_means, are_statistics
from expr_pca.messages import InputError, counted, listing, option

#: These follow the samples' values as closely as another sample does.
_SUMMARY = re.compile(r"(?<![a-z])(ave?(rage|expr)?|avg|median|logcpm|s(t?d|em?|tdev)|var|sum)(?![a-z])|mean|^total$")
#: Rank correlations: from this one, columns resemble each other at all; and one with this share of the samples' usual
#: correlation is like them. Gene length reaches 0.7 with the counts of a whole genome.
_RELATED, _ALIKE = 0.5, 0.8
#: Shares of the samples' range, on a log scale: the same distribution is this near; an annotation's may be this narrow.
_NEAR, _NARROW = 0.15, 0.75
#: No library of a study is this many times as deep as all the others.
_DEEPER = 30
#: Columns that are compared with all the others.
_MOST_COMPARED = 300
#: A table has few words for a missing value; a column with more is annotation.
_MOST_WORDS = 2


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
        if blocks.chosen:
            notes.append(
                f"Each sample has several columns, and {blocks.chosen!r} is used; {option('select')} chooses from "
                f"{listing(blocks.others)}."
            )
        samples, unused = blocks.samples, blocks.unused
        parsed = replace(parsed, measure=None, var=_without_calls(parsed.var, blocks))
    if len(set(map(name_pattern, samples.values()))) > 1 and not listed.issuperset(samples):
        is_listed = np.array([i in listed or name in named for i, name in samples.items()])
        found = _roles(list(samples.values()), Profiles(parsed.x, list(samples)), is_listed)
        roles = dict(zip(samples, found, strict=True))
        doubtful = [names[i] for i, role in roles.items() if role is _Role.DOUBTFUL]
        if doubtful and not has_sheet:  # a sheet that lacks them says so itself
            raise InputError(
                f"{where}: cannot tell whether {listing(doubtful)} holds a sample, since neither name nor values are "
                f"like the other samples'. Leave it out with {option('exclude')}, or list it in a sample sheet."
            )
        samples = {i: samples[i] for i, role in roles.items() if role is not _Role.ANNOTATION}
    _check_no_sample_lost(parsed.var, named, list(samples.values()), where)
    aside = [i for i in range(len(names)) if i not in samples and i not in unused]
    aside = [i for i in aside if names[i] or i in parsed.unread or not np.isnan(parsed.x[i]).all()]  # not the gaps
    if not listed:
        _check_is_matrix(list(samples.values()), len(aside), where)
    obs = parsed.obs.set_axis(text_index([samples.get(i, name) for i, name in enumerate(names)]))
    parsed = _moved_to_var(replace(parsed, obs=obs), aside, set(range(len(names))).difference(samples))
    if n := parsed.var.shape[1]:
        notes.append(f"{counted(n, 'column')} taken as annotation, not values: {listing(parsed.var.columns, 20)}.")
    return parsed


def _check_is_matrix(samples: list[str], n_others: int, where: str) -> None:
    are_apart = len(set(map(name_pattern, samples))) == len(samples) > 1
    if (len(samples) < 2 and n_others > 2) or (are_apart and any(map(is_measure, samples))):
        raise InputError(
            f"{where} is a table of results or of one sample, not a matrix: {listing(samples)} cannot be its samples. "
            "Give the table that has a column of values for each sample."
        )


def without_words(parsed: Parsed) -> Parsed:
    """With the columns in `var` that began with numbers or gaps, but turned out to hold mostly words."""
    n_words = {
        i: sum(text not in DASHES and text != "" for text in column.cells.values())
        for i, column in parsed.unread.items()
    }
    wordy = [i for i, n in n_words.items() if n > np.isfinite(parsed.x[i]).sum()]
    return _moved_to_var(parsed, wordy, set(wordy))


def _moved_to_var(parsed: Parsed, moved: list[int], gone: set[int]) -> Parsed:
    """Without the columns that are `gone`, of which some are `moved` to `var`, in the header's order."""
    var, places = parsed.var, {name: i for i, name in enumerate(parsed.header or [])}
    if moved:
        var = pd.concat([var, *(_annotation(parsed, i) for i in moved)], axis=1)
        var = var.iloc[:, np.argsort([places.get(name, -1) for name in var], kind="stable")]
    keep = ~np.isin(np.arange(len(parsed.obs)), list(gone))
    unread = {int(keep[:i].sum()): column for i, column in parsed.unread.items() if keep[i]}
    return checks.subset(replace(parsed, var=var, unread=unread), 0, keep)


def _check_no_sample_lost(texts: pd.DataFrame, named: set[str], samples: list[str], where: str) -> None:
    """A sample's column is not annotation because most of its cells say "n.d."."""
    patterns = {pattern for pattern, n in Counter(map(name_pattern, samples)).items() if n > 1 and "0" in pattern}
    for name, column in texts.items():
        if name in named or (name_pattern(str(name)) in patterns and not is_unnamed(str(name))):
            cells = set(as_texts(column)) - MISSING
            if (words := sorted(cell for cell in cells if not is_number(cell))) and len(words) <= _MOST_WORDS:
                raise InputError(
                    f"{where} has mostly {listing(words)} for the sample {name!r}. Leave the cells empty where values "
                    "are missing, or delete the column."
                )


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


def _roles(names: list[str], columns: Profiles, listed: Mask) -> list[_Role]:
    is_known = np.array([is_annotation_name(name) for name in names]) & ~listed
    by_name = [_Role.ANNOTATION if known else _Role.SAMPLE for known in is_known]
    if not columns.can_tell:
        return by_name
    patterns = np.array([name_pattern(name) for name in names])
    likeness = _likeness(columns, ~is_known)
    alike = likeness >= _ALIKE
    is_summary = are_means(columns, alike, patterns) & ~listed
    sure = alike & ~is_summary & ~is_known
    sizes = Counter(patterns[sure])
    replicates = sure & [sizes[pattern] > 1 for pattern in patterns]
    is_worded = np.array([bool(_SUMMARY.search(name.casefold())) for name in names])
    lone = alike & ~replicates & ~listed
    if 2 * replicates.sum() > sure.sum():  # the samples' names follow a pattern, so one that breaks it stands out
        sure = replicates
        is_fractional = ~columns.is_whole & columns.is_whole[sure].all()
        is_summary |= lone & (is_worded | is_fractional | are_statistics(columns, lone, sure, names))
    elif 2 * (sure & is_worded).sum() < sure.sum():
        is_summary |= lone & is_worded
        sure &= ~is_summary
    if not sure.any():
        return by_name
    is_akin = np.isin(patterns, patterns[sure]) & ~is_known & ~is_summary

    def role(i: int) -> _Role:
        if is_akin[i] or listed[i]:
            return _Role.SAMPLE
        if is_summary[i] or not columns.known[:, i].any():
            return _Role.ANNOTATION
        found = _by_distribution(columns, i, sure, likeness[i])
        if is_known[i]:
            return _Role.SAMPLE if alike[i] and found is _Role.SAMPLE and not is_worded[i] else _Role.ANNOTATION
        return found

    return _with_neighbours([role(i) for i in range(len(names))])


def _with_neighbours(roles: list[_Role]) -> list[_Role]:
    """A doubtful column between two samples is one too, and one that annotation parts from the samples is not."""
    settled = pd.Series([None if role is _Role.DOUBTFUL else role for role in roles], dtype=object)
    found = list(roles)
    for i, (before, after) in enumerate(zip(settled.ffill(), settled.bfill(), strict=True)):
        if roles[i] is _Role.DOUBTFUL and _Role.SAMPLE not in (before, after):
            found[i] = _Role.ANNOTATION
        elif roles[i] is _Role.DOUBTFUL and roles[max(i - 1, 0) : i + 2].count(_Role.SAMPLE) == 2:
            found[i] = _Role.SAMPLE
    return found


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


def _by_distribution(columns: Profiles, i: int, samples: Mask, likeness: float) -> _Role:
    """What a column is whose name is unlike the samples'. A failed library is shallow or scrambled, but a library."""
    is_linear = 2 * columns.is_skewed[samples].sum() > samples.sum()
    quantiles = np.log1p(np.maximum(columns.quantiles, 0)) if is_linear else columns.quantiles
    own, theirs = quantiles[:, i], quantiles[:, samples]
    low, quartile, middle, _, high = own
    span = np.median(theirs[-1] - theirs[0])
    is_same_kind = columns.kind[i] in columns.kind[samples]
    is_empty = low == middle == 0 and (is_linear or high == 0 or theirs[0].min() <= 0)
    if is_empty and (is_same_kind or columns.is_whole[i]) and not columns.is_signed[i]:
        return _Role.DOUBTFUL if columns.n_distinct[i] == 2 else _Role.SAMPLE  # nearly empty, unless it is a flag
    is_near = np.abs(theirs - own[:, None]).max(axis=0).min() < _NEAR * span
    if not is_linear and not columns.is_whole[i]:  # of logs, some dip below zero and some do not
        is_same_kind |= is_near or likeness >= _ALIKE or (columns.is_signed[i] and quartile > 0)
    if not is_same_kind or (columns.n_distinct[i] < FEWEST_ROWS and low > 0):
        return _Role.DOUBTFUL if likeness >= _ALIKE and columns.is_skewed[i] else _Role.ANNOTATION
    if likeness > _RELATED and abs(middle - np.median(theirs[2])) < _NEAR * span and high - low > span:
        return _Role.SAMPLE  # with noise added
    if not is_linear:
        are_centred = abs(np.median(theirs[2])) < _NEAR * span and abs(middle) < span  # those need not be alike
        if is_near or are_centred or likeness >= _ALIKE:
            return _Role.SAMPLE
        return _Role.DOUBTFUL if theirs[0].min() <= middle <= theirs[-1].max() else _Role.ANNOTATION
    is_other_depth = likeness > _RELATED if low == 0 else likeness >= _ALIKE and columns.is_whole[i]
    if columns.is_skewed[i] and (is_near or is_other_depth):
        return _Role.SAMPLE
    is_unlike = high - low < _NARROW * span or middle > theirs[2].max() + np.log(_DEEPER) or not columns.is_skewed[i]
    return _Role.ANNOTATION if low > 0 and is_unlike and likeness < _ALIKE else _Role.DOUBTFUL
