"""Numbers and names as the page shows them. A missing number is a dash."""

import math
import re
from collections.abc import Callable
from functools import wraps

import numpy as np

ABSENT = "–"
#: A word of more characters may be broken across lines.
_LONG_WORD = 24


def _or_absent(write: Callable[[float], str]) -> Callable[[float], str]:
    @wraps(write)
    def checked(value: float) -> str:
        return ABSENT if math.isnan(value) else write(value)

    return checked


@_or_absent
def number(value: float) -> str:
    """Three significant digits."""
    if math.isinf(value):
        return "∞" if value > 0 else "−∞"
    rounded = f"{value:.2e}"
    return fixed(float(rounded), max(2 - int(rounded.partition("e")[2]), 0))


def fixed(value: float, places: int = 2) -> str:
    return ABSENT if math.isnan(value) else f"{value:z,.{places}f}".replace("-", "−")


def whole(value: float) -> str:
    return fixed(value, 0)


@_or_absent
def percent(share: float) -> str:
    return f"{share:z.1%}".replace("-", "−")


@_or_absent
def p_value(p: float) -> str:
    if p < 1e-300:
        return "<1e-300"
    return np.format_float_scientific(p, precision=1, unique=False, exp_digits=1) if p < 1e-3 else f"{p:#.2g}"


def breakable(text: str) -> list[str]:
    """The text in pieces between which a line may break: after the punctuation in a long name, not inside a word."""
    if len(text) <= _LONG_WORD:
        return [text]
    pieces = [""]
    for word in re.split(r"(\s+)", text):
        first, *rest = re.split(r"(?<=[_./|:])(?=\D)", word) if len(word) > _LONG_WORD else [word]
        pieces[-1] += first
        pieces += rest
    return pieces
