"""What every reader is given, and what it returns."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import pandas as pd

from expr_pca import messages
from expr_pca.core.types import Matrix
from expr_pca.messages import InputError, listing

#: A file's path, or a table in memory.
type TableSource = Any


@dataclass(frozen=True)
class Request:
    """The user's choices, and the running account of one call to `read`."""

    layer: str | None = None
    select: str | None = None
    tx2gene: TableSource = None
    strand: str = "auto"
    decimal: str | None = None
    lazy: bool | str = "auto"
    #: Guesses and decisions. They are said once the read has succeeded.
    notes: list[str] = field(default_factory=list)
    paths: list[Path] = field(default_factory=list)


@dataclass(frozen=True)
class Unread:
    """The cells of a column that are not numbers, by row, and the error that they are if it holds a sample."""

    problem: str
    cells: dict[int, str]


@dataclass(frozen=True)
class Parsed:
    """A matrix in the orientation usual for its format, before any check."""

    format: str
    x: Matrix  # obs × var
    obs: pd.DataFrame
    var: pd.DataFrame
    #: True if the format leaves no doubt that `obs` holds the samples.
    oriented: bool = False
    #: The kind of values, if the format fixes it.
    values: str | None = None
    #: That of a delimited file, which hints at how the numbers in `obs` and `var` are spelled.
    delimiter: str = ","
    #: An AnnData's `layers`, `obsm`, `varm`, `obsp`, `varp`, `uns` and the parts of `raw`.
    slots: dict[str, dict[str, Any]] = field(default_factory=dict)
    #: Given for a table of free form, where `obs` holds all the columns of numbers, samples or not.
    header: list[str] | None = None
    unread: dict[int, Unread] = field(default_factory=dict)
    #: The measure that the user has chosen, until a table is found to have it.
    measure: str | None = None


def part_and_measure(select: str | None, parts: list[str]) -> tuple[str | None, str | None]:
    """What `select` names: a worksheet or an object, a measure in it, or both as "part:measure"."""
    if select is None or select in parts:
        return select, None
    part, _, measure = select.rpartition(":")
    return (part, measure) if part in parts else (None, select)


def choose(candidates: list[str], chosen: str | None, *, what: str, where: object, option: str) -> str:
    """The candidate that the user named, or the only one."""
    if chosen in candidates or (chosen is None and len(candidates) == 1):
        return chosen or candidates[0]
    if not candidates:
        raise InputError(f"{where} holds no {what}.")
    problem = f"holds more than one {what}" if chosen is None else f"has no {what} named {chosen!r}"
    raise InputError(f"{where} {problem}. Choose from {listing(candidates, 20)} with {messages.option(option)}.")
