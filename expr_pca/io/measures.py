"""Find the blocks of a table that gives each sample several columns: its counts, its FPKM, its limits, its calls."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import combinations

import numpy as np

from expr_pca.io.parsed import choose
from expr_pca.io.profiles import Profiles, unit_length

#: The words of a column's name: those of its measure (the tag), or those of its sample (the stem).
type Words = tuple[str, ...]

#: A unit is a word even where nothing sets it off, as in `S1FPKM` and `CountS1`.
_GLUED_UNIT = r"(?=(?i:[fr]pkm|tpm|count))|(?:(?<=(?i:[fr]pkm))|(?<=(?i:tpm))|(?<=(?i:count)))(?![sS](?![^\W_])|s)"
_SEPARATOR = re.compile(rf"([\s_.,:|/()\[\]]+|(?<=[^\W_])(?:-|{_GLUED_UNIT})(?=[^\W_]))")
#: What measures expression, the most useful first.
_MEASURES = [
    re.compile(r"(?!.*(norm|scaled|log|\bper\b)).*\b((raw|reads?|expected|est)?counts?|(num|raw)?reads)\b"),
    re.compile(r".*\btpms?\b"),
    re.compile(r".*\b[fr]pkms?\b"),
    re.compile(r".*(\b(log2?)?[cr]pm|counts?)\b"),
    re.compile(r".*\b(signal|intensity|(?<!over )expression|abundance|value)\b"),
]
_UNCERTAINTY = re.compile(r"\b([pq]|detection|conf|var|variance|sd|std?dev|stderr)\b")
#: A number or a letter tells replicates apart, not measures, unless the values show otherwise (`S1_x`, `S1.1`).
_REPLICATE = re.compile(r"(?!log).*\d.*|[^pq]")
_NUMBERING = re.compile(r"(rep|replicate|r)? ?\d\d?")
#: Longer names are paths or sentences; and no table has more measures than this, so a rarer tag is none.
_MOST_WORDS, _MOST_MEASURES = 12, 24
#: Scaling a sample or taking its logarithm keeps the order of its genes, but for ties that rounding makes.
_SAME_ORDER = 0.9999
#: How closely two measures of the same samples agree in what sets each sample apart.
_SAME_SAMPLES = 0.8
#: The share of the cells in which a limit may lie on the wrong side.
_STRAYING = 0.005
#: The rank correlation from which a column outside the blocks is expression too.
_EXPRESSION = 0.8


@dataclass(frozen=True)
class Blocks:
    #: The tag of the chosen block, and those of the others, as `select` takes them. None if the blocks only sum up
    #: groups: `samples` then has the other columns.
    chosen: str | None
    others: list[str]
    #: The chosen block's columns, each with the name of its sample.
    samples: dict[int, str]
    #: The columns of the other blocks.
    unused: set[int]


def splits(name: str) -> Iterator[tuple[Words, Words, str]]:
    """Each way to take a tag from a name's start, end or middle: the tag, the stem, and the stem as it is spelled."""
    parts = _SEPARATOR.split(name)  # words and separators in turn
    places = [i for i in range(0, len(parts), 2) if parts[i]]
    words, n = tuple(parts[i].casefold() for i in places), len(places)
    yield (), words, name
    for i in range(1, n if n <= _MOST_WORDS else 0):
        before, after = "".join(parts[: places[i] - 1]), "".join(parts[places[i] :])
        yield words[:i], words[i:], after.removesuffix(")") if "(" not in after else after
        yield words[i:], words[:i], before
        if i < n - 1:
            yield words[i : i + 1], words[:i] + words[i + 1 :], before + "".join(parts[places[i] + 1 :])


def find_blocks(names: list[str], columns: Profiles, listed: set[int], select: str | None, where: str) -> Blocks | None:
    """The blocks of a header whose stems recur, unless they are different samples, as `P1_tumour` and `P1_normal` are.

    `listed` are the columns that the sample sheet names.
    """
    tags: dict[Words, dict[Words, int]] = {}
    spelled: dict[tuple[Words, int], str] = {}
    for i, name in enumerate(names):
        for tag, stem, text in splits(name):
            tags.setdefault(tag, {}).setdefault(stem, i)
            spelled[tag, i] = text
    least = max(2, len(names) / _MOST_MEASURES)
    tags = {tag: at for tag, at in tags.items() if len(at) >= least}
    worded = {tag for tag in tags if not any(map(_REPLICATE.fullmatch, tag))}
    pairs = [(a, b, [stem for stem in tags[a] if stem in tags[b]]) for a, b in combinations(tags, 2)]
    for a, b, stems in sorted(pairs, key=lambda pair: (-len(pair[2]), not {*pair[:2]} <= worded)):
        if len(stems) < least:
            break
        first, second = ([tags[tag][stem] for stem in stems] for tag in (a, b))
        complete = [tag for tag, at in tags.items() if all(stem in at for stem in stems)]
        is_worded = {a, b} <= worded
        if not is_worded and len(complete) > 2:  # replicates, perhaps beside their mean
            continue
        is_named = is_worded and _are_measures(a, b, stems, columns, first, second)
        if is_named or _in_other_units(columns, first, second):
            blocks = {tag: [tags[tag][stem] for stem in stems] for tag in complete if tag in worded | {a, b}}
            chosen = _chosen(blocks, columns, listed, select, where)
            if chosen is None:
                return None
            unused = {i for tag in blocks if tag != chosen for i in (tags[tag].values() if tag else blocks[tag])}
            unused -= set(blocks[chosen])
            kept = sorted(set(tags[chosen].values()) - unused if chosen else blocks[chosen])
            inside = {i for at in blocks.values() for i in at}
            if select is None and _samples_outside(columns, kept, inside):
                others = {i: name for i, name in enumerate(names) if i in listed or i not in inside}
                return Blocks(None, [], others, set()) if is_named else None
            keeps_names = not listed.isdisjoint(kept)
            samples = {i: names[i] if keeps_names else spelled[chosen, i] for i in kept}
            return Blocks(_label(chosen), [_label(tag) for tag in blocks if tag != chosen], samples, unused)
    return None


def is_measure(name: str) -> bool:
    """Whether a column is named by its measure alone: FPKM, and not S1_FPKM."""
    _, words, _ = next(splits(name))
    return len(words) == 1 and _measure(words) < len(_MEASURES)


def _label(tag: Words) -> str:
    return "_".join(tag) or "plain"


def _measure(tag: Words) -> int:
    """Its place among the measures that are known by name, or else the last."""
    text = " ".join(tag)
    found = (i for i, pattern in enumerate(_MEASURES) if pattern.match(text) and not _UNCERTAINTY.search(text))
    return next(found, len(_MEASURES))


def _are_measures(
    a: Words, b: Words, stems: list[Words], columns: Profiles, first: list[int], second: list[int]
) -> bool:
    """Whether two tags name different measures, or one's columns are limits of the other's."""
    are_different = _measure(a) != _measure(b)
    if all(_NUMBERING.fullmatch(" ".join(stem)) for stem in stems):  # likely groups, however far apart they lie
        return are_different and max(_measure(a), _measure(b)) < len(_MEASURES)
    return are_different or _is_below(columns, first, second) or _is_below(columns, second, first)


def _is_below(columns: Profiles, lower: list[int], upper: list[int]) -> bool:
    """Whether some columns never exceed others, as a limit or an error does. Counts may, by their depth alone."""
    low, high = columns.values[:, lower], columns.values[:, upper]
    if not columns.can_tell or columns.is_whole[lower].any() or columns.is_whole[upper].any():
        return False
    return bool((low > high).sum() < _STRAYING * (low < high).sum())


def _in_other_units(columns: Profiles, first: list[int], second: list[int]) -> bool:
    """Whether two sets of columns are the same samples, pair by pair, but neither copies nor further lanes of them."""
    if not columns.can_tell or np.array_equal(columns.values[:, first], columns.values[:, second], equal_nan=True):
        return False
    a, b = columns.ranks[:, first], columns.ranks[:, second]
    if np.median((a * b).sum(axis=0)) > _SAME_ORDER:
        return True
    a, b = (unit_length(ranks - ranks.mean(axis=1, keepdims=True)) for ranks in (a, b))
    is_rescaled = (columns.is_whole[first] != columns.is_whole[second]).all()
    return bool(is_rescaled and np.median((a * b).sum(axis=0)) > _SAME_SAMPLES)


def _chosen(
    blocks: dict[Words, list[int]], columns: Profiles, listed: set[int], select: str | None, where: str
) -> Words | None:
    """Counts if there are any, or else the abundance. None if the blocks turn out to be different samples."""

    def rank(tag: Words) -> tuple[int, bool, int]:
        measure, at = _measure(tag), blocks[tag]
        is_counts = (columns.is_whole[at] & (columns.is_skewed[at] | (not columns.can_tell and not tag))).all()
        if measure < len(_MEASURES):
            return measure, not is_counts, len(tag)
        has_limits = any(_is_below(columns, low, at) for low in blocks.values()) and any(
            _is_below(columns, at, high) for high in blocks.values()
        )
        is_likely = has_limits or not tag
        return (
            0 if is_counts else measure,
            not is_counts,
            _MOST_WORDS + (not is_likely) + bool(_UNCERTAINTY.search(" ".join(tag))),
        )

    by_label = {_label(tag): tag for tag in blocks}
    if select is not None:
        wanted = _label(next(splits(select))[1])
        fitting = [wanted] if wanted in by_label else [label for label in by_label if wanted.removesuffix("s") in label]
        select = fitting[0] if len(fitting) == 1 else select
    else:
        if in_sheet := [tag for tag in blocks if tag and not listed.isdisjoint(blocks[tag])]:
            return (
                in_sheet[0]
                if listed.isdisjoint(i for tag in blocks if tag != in_sheet[0] for i in blocks[tag])
                else None
            )
        first, second, *_ = sorted(blocks, key=rank)
        if rank(first) < rank(second):
            return first
        if first[-1:] == second[-1:] and not _in_other_units(columns, blocks[first], blocks[second]):
            return None  # P1_tumour_FPKM and P1_normal_FPKM, beside P1_ratio
    return by_label[choose(list(by_label), select, what="measure of each sample", where=where, option="select")]


def _samples_outside(columns: Profiles, kept: list[int], inside: set[int]) -> bool:
    """Whether the blocks only sum up groups, whose samples are other columns."""
    outside = sorted(set(range(columns.values.shape[1])) - inside - set(kept))
    likeness = columns.ranks[:, outside].T @ unit_length(columns.ranks[:, kept].sum(axis=1))
    return columns.can_tell and (likeness > _EXPRESSION).sum() >= 2 * len(kept)
