"""Checks on the options that steps take."""

from collections.abc import Collection
from numbers import Integral, Real
from typing import Any

import numpy as np

from expr_pca.messages import InputError, listing


def whole_number(name: str, value: Any, low: int, high: int | None = None, why: str = "") -> int:
    """The option as an int from `low` to `high`. `why` explains the limit."""
    if isinstance(value, Integral) and not isinstance(value, bool) and low <= int(value) <= (high or int(value)):
        return int(value)
    span = f"of at least {low}" if high is None else f"from {low} to {high:,}"
    raise InputError(f"{name} must be a whole number {span}{why and f' ({why})'}, not {value!r}.")


def fraction(name: str, value: Any) -> float:
    """The option as a float above 0 and at most 1."""
    if isinstance(value, Real) and 0 < float(value) <= 1:
        return float(value)
    raise InputError(f"{name} must be a fraction above 0 and at most 1, not {value!r}.")


def one_of(name: str, value: Any, choices: Collection[str]) -> str:
    if isinstance(value, str) and value in choices:
        return value
    raise InputError(f"{name} must be one of {listing(choices, 20)}, not {value!r}.")


def flag(name: str, value: Any) -> bool:
    if isinstance(value, bool | np.bool_):
        return bool(value)
    raise InputError(f"{name} must be True or False, not {value!r}.")
