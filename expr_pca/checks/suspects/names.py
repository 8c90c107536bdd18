"""What a column records, as far as its name and its labels tell."""

import re
from collections.abc import Sequence
from enum import Enum, auto
from string import ascii_lowercase


class Meaning(Enum):
    PROCESSING = auto()
    #: Where the samples were handled or, as with a tumour's site, where in the body they are from.
    PLACE = auto()
    SUBJECT = auto()
    BIOLOGY = auto()
    UNKNOWN = auto()


def _pattern(anywhere: str, words: str) -> re.Pattern[str]:
    """Text that tells wherever it stands, and words that tell only by themselves."""
    return re.compile(rf"{'|'.join(anywhere.split())}|(?<![a-z])({'|'.join(words.split())})s?(?![a-z])", re.IGNORECASE)


_PROCESSING = _pattern(
    "batch flow.?cell extraction sequenc technician operator instrument machine layout "
    "lib(rary)?.?(type|prep) hybridi[sz] (single|paired).?(end|read)",
    "lane plate run chip slide kit lot prep pool date scan",
)
#: Words for processing that give way to any other: "study day" and "treatment protocol" are biology.
_OF_ORIGIN = _pattern("platform protocol", "cent(er|re) lab study dataset")
_PLACE = _pattern("hospital", "site")
_SUBJECT = _pattern(
    "subject patient donor individual participant volunteer cell.?line",
    "mouse mice rat animal person pair twin family litter cage clone tree plant",
)
#: Words that make a subject's column one of kinds of subject: "mouse strain".
_KIND = _pattern("genotype", "type strain model class category")
#: Material that a study often has just one of for each group.
_CULTURE = _pattern("cell.?line", "clone")
#: Words that make a date or a site a fact of the subject's life.
_OF_LIFE = _pattern("birth death diagnos surgery tumou?r biops anatom metasta onset", "body primary")
_BIOLOGY = _pattern(
    "gender tissue treatment condition disease subtype outcome ethnic timepoint",
    "sex age time hour day week month year visit dose stage grade group status region weight bmi score arm diet growth",
)
#: Labels, as in a part of the ids.
_LANE = re.compile(r"L\d+")
_BIOLOGY_LABEL = re.compile(
    r"[mf]|(fe)?male|wt|ko|het|mut|ctrl|control|tumou?r|normal|(d|day|h|w|wk|e)\d+|\d+(h|hr|d|min|[nu]m)", re.IGNORECASE
)


def meaning(name: str, levels: Sequence[str], *, is_date: bool = False) -> Meaning:
    words = re.sub("(?<=[a-z])(?=[A-Z])", " ", name)
    if _OF_LIFE.search(words):
        return Meaning.BIOLOGY
    if is_date or _PROCESSING.search(words):
        return Meaning.PROCESSING
    if _BIOLOGY.search(words) or (_SUBJECT.search(words) and _KIND.search(words)):
        return Meaning.BIOLOGY
    for pattern, meant in ((_SUBJECT, Meaning.SUBJECT), (_PLACE, Meaning.PLACE), (_OF_ORIGIN, Meaning.PROCESSING)):
        if pattern.search(words):
            return meant
    if levels and all(_PROCESSING.search(one) or _OF_ORIGIN.search(one) or _LANE.fullmatch(one) for one in levels):
        return Meaning.PROCESSING
    return Meaning.BIOLOGY if levels and all(map(_BIOLOGY_LABEL.fullmatch, levels)) else Meaning.UNKNOWN


def is_culture(name: str) -> bool:
    return bool(_CULTURE.search(name))


def are_words(levels: Sequence[str]) -> bool:
    """Whether the labels name things, as "basal" and "luminal" do. Batches and subjects have codes."""
    return all(re.fullmatch(r"[^\W\d_]{4,}", level) for level in levels)


def are_serial(levels: Sequence[str]) -> bool:
    """Whether the labels only count: 1, 2, 3 or m1, m2 or A, B. Those of a time or a dose seldom do."""
    if {level.lower() for level in levels} == set(ascii_lowercase[: len(levels)]):
        return True
    parts = [part for level in levels if (part := re.fullmatch(r"(\D*)(\d+)", level))]
    numbers = {int(part[2]) for part in parts}
    return len({part[1] for part in parts}) == 1 and numbers == set(range(1, len(levels) + 1))
