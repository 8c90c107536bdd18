"""Match the ids of samples to another spelling of them, where that is one-to-one and leaves no doubt."""

import re
from collections import Counter
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass

from expr_pca.core.covariate import level_label
from expr_pca.io.cells import tidy

_EXTENSIONS = re.compile(
    r"(\.(gz|bz2|xz|zip|bam|sam|cram|cel|idat|gpr|fastq|fq|txt|tsv|csv|tab|out|sf|counts?|sorted|markdup)"
    r"|aligned(\.sortedbycoord)?\.out)+$"  # STAR puts nothing between a sample's name and its own
)
_TOKEN = re.compile(r"\d+|[^\W\d_]+|\+")
_MAX_TOKENS = 40


@dataclass(frozen=True)
class Match:
    """The other spelling of each id that has one."""

    pairs: dict[str, str]
    #: 0 if all are spelled alike; higher the more had to be overlooked.
    distance: int = 0

    @property
    def quality(self) -> tuple[int, int]:
        return len(self.pairs), -self.distance


def _folded(name: str) -> str:
    return level_label(tidy(name)).casefold()


def _bare(name: str) -> str:
    """Without a folder or a file's extensions."""
    return _EXTENSIONS.sub("", re.split(r"[/\\]", _folded(name))[-1])


def _tokens(name: str) -> tuple[str, ...]:
    """Runs of digits and of letters, so that s1 is no part of s10. R puts an X before a leading digit."""
    return tuple(_TOKEN.findall(re.sub(r"^x(?=[\d.])", "", name)))


def _words(name: str) -> tuple[str, ...]:
    return _tokens(_EXTENSIONS.sub("", _folded(name)))


def _unpadded(name: str) -> tuple[str, ...]:
    """Spreadsheets drop leading zeros. Those after a decimal mark stay: a dose of 0.01 is not one of 0.1."""
    return _tokens(re.sub(r"(?<!\d)(?<!\d[.,])0+(?=\d)", "", _bare(name)))


def _dotted(name: str) -> str:
    """As R's make.names spells it, but for the X."""
    return re.sub(r"^x(?=[\d.])", "", re.sub(r"\W", ".", _bare(name)))


_KEYS: list[Callable[[str], Hashable]] = [str, _folded, _bare, _words, lambda name: _tokens(_bare(name)), _unpadded]


def match(ids: Sequence[str], others: Sequence[str], *, loosely: bool = True) -> Match:
    """Pair distinct `ids` with distinct `others`, overlooking as little as it can.

    `loosely` also lets one hold the other (treated1 in treated1fb). That applies only if no id matched otherwise:
    among ids that match, a lone s6_redo is another sample than s6.
    """
    pairs: dict[str, str] = {}
    distance = 0
    for step, key in enumerate(_KEYS):
        taken = set(pairs.values())
        if len(pairs) == min(len(ids), len(others)):
            break
        ours, theirs = _by_key(ids, key), _by_key(others, key)
        if step > _KEYS.index(_bare):  # R's CD4. may have been CD4+ or CD4-
            ours, theirs = _unmistakable(ours, others), _unmistakable(theirs, ids)
        shared = ((name, theirs[k]) for k, name in ours.items() if k in theirs)
        if found := {name: other for name, other in shared if name not in pairs and other not in taken}:
            pairs, distance = pairs | found, step
    if pairs or not loosely:
        return Match(pairs, distance)
    inside_ours = _contained(ids, others)
    inside_theirs = {name: other for other, name in _contained(others, ids).items()}
    return Match(max(inside_ours, inside_theirs, key=len), len(_KEYS))


def _by_key(names: Sequence[str], key: Callable[[str], Hashable]) -> dict[Hashable, str]:
    """The names that have a key to themselves."""
    keys = [key(name) for name in names]
    counts = Counter(keys)
    return {k: name for k, name in zip(keys, names, strict=True) if k and counts[k] == 1}


def _unmistakable(keyed: dict[Hashable, str], others: Sequence[str]) -> dict[Hashable, str]:
    """Without the names that R would have made of several of `others`."""
    counts = Counter(map(_dotted, others))
    return {k: name for k, name in keyed.items() if "." not in _bare(name) or counts[_dotted(name)] < 2}


def _contained(long: Sequence[str], short: Sequence[str]) -> dict[str, str]:
    """For each long name the one short name that it holds, as a run of whole tokens."""
    by_tokens = _unmistakable(_by_key(short, _words), long)
    lengths = sorted({len(_words(name)) for name in short}, reverse=True)
    pairs, decorations = {}, set()
    for name in _unmistakable(dict(enumerate(long)), short).values():
        tokens = _words(name)[-_MAX_TOKENS:]
        spans = [(i, i + n) for n in lengths for i in range(len(tokens) - n + 1) if tokens[i : i + n] in by_tokens]
        # WT_1_IFN_S3 holds WT_1 as well as WT_1_IFN; any other second name leaves it in doubt.
        outer = [(a, b) for a, b in spans if not any(c <= a and b <= d and (a, b) != (c, d) for c, d in spans)]
        if len({tokens[a:b] for a, b in outer}) == 1:
            a, b = outer[0]
            pairs[name] = by_tokens[tokens[a:b]]
            decorations.add((tokens[:a], tokens[b:]))
    if len(decorations) > 1 and all(other.isdigit() and len(other) < 4 for other in pairs.values()):
        return {}  # the 1 of WT_1 and the 2 of KO_2 count replicates, not samples
    claims = Counter(pairs.values())
    return {name: other for name, other in pairs.items() if claims[other] == 1}
