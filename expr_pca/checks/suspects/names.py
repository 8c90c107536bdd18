"""What a column records, as far as its name and its labels tell."""

import re
from collections.abc import Sequence
from enum import Enum, auto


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
    "batch flow.?cell extraction sequenc technician operator instrument machine platform protocol layout "
    "lib(rary)?.?(type|prep) hybridi[sz] (single|paired).?(end|read)",
    "lane plate run chip slide kit lot cent(er|re) lab prep pool date scan study dataset",
)
_PLACE = _pattern("hospital", "site")
_SUBJECT = _pattern(
    "subject patient donor individual participant volunteer cell.?line",
    "mouse mice rat animal person pair twin family litter cage clone tree plant",
)
#: Words that make a date or a site a fact of the subject's life.
_OF_LIFE = _pattern("birth death diagnos surgery tumou?r biops anatom metasta onset", "body primary")
_BIOLOGY = _pattern(
    "gender tissue treatment condition disease subtype outcome ethnic timepoint",
    "sex age time hour day week month year visit dose stage grade group status region weight bmi score",
)
#: Labels, as in a part of the ids.
_LANE = re.compile(r"L\d+")
_BIOLOGY_LABEL = re.compile(
    r"[mf]|(fe)?male|wt|ko|het|mut|ctrl|control|tumou?r|normal|(d|day|h|w|wk|e)\d+", re.IGNORECASE
)


def meaning(name: str, levels: Sequence[str], *, is_date: bool = False) -> Meaning:
    words = re.sub("(?<=[a-z])(?=[A-Z])", " ", name)
    if _OF_LIFE.search(words):
        return Meaning.BIOLOGY
    if is_date or _PROCESSING.search(words):
        return Meaning.PROCESSING
    for pattern, meant in ((_BIOLOGY, Meaning.BIOLOGY), (_SUBJECT, Meaning.SUBJECT), (_PLACE, Meaning.PLACE)):
        if pattern.search(words):
            return meant
    if levels and all(_PROCESSING.search(level) or _LANE.fullmatch(level) for level in levels):
        return Meaning.PROCESSING
    return Meaning.BIOLOGY if levels and all(map(_BIOLOGY_LABEL.fullmatch, levels)) else Meaning.UNKNOWN
