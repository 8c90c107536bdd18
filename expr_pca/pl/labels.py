"""Users' names where there is little room. Nothing here loads matplotlib."""

import re
from collections.abc import Iterable


def shortened(name: object, limit: int) -> str:
    """A name on one line, cut in the middle if it is long."""
    text = " ".join(str(name).split())
    return text if len(text) <= limit else f"{text[: limit // 2 - 1]}…{text[-(limit // 2) :]}"


def distinguished(names: Iterable[object], limit: int) -> list[str]:
    """Names cut to about `limit` characters, and never so far that two become alike.

    Long ids mostly share their ends (a project, a file type), so the words that all of them share go first.
    """
    whole = [" ".join(str(name).split()) for name in names]
    n_distinct, longest = len(set(whole)), max(map(len, whole), default=0)
    if longest > limit and n_distinct > 1:
        start = _shared_words(whole)
        end = _shared_words([text[start:][::-1] for text in whole])
        before, after = "…" if start else "", "…" if end else ""
        whole = [before + text[start : len(text) - end] + after for text in whole]
    while len(set(cut := [shortened(text, limit) for text in whole])) < n_distinct:
        limit += limit // 2
    return cut


def _shared_words(texts: list[str]) -> int:
    """The length of the whole words that all the texts start with, leaving something of each."""
    first, last = min(texts), max(texts)  # what these two share, all do
    shared = next((i for i, (a, b) in enumerate(zip(first, last, strict=False)) if a != b), max(len(first) - 1, 0))
    words = re.match(r".*[\W_]", first[:shared])
    return words.end() if words else 0
