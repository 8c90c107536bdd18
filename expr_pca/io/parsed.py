"""What every reader is given, and what it returns."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import pandas as pd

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
    #: An AnnData's `layers`, `obsm`, `varm`, `obsp`, `varp` and `uns`.
    slots: dict[str, dict[str, Any]] = field(default_factory=dict)


def choose(candidates: list[str], chosen: str | None, *, what: str, where: object, option: str) -> str:
    """The candidate that the user named, or the only one."""
    if chosen in candidates or (chosen is None and len(candidates) == 1):
        return chosen or candidates[0]
    if not candidates:
        raise InputError(f"{where} holds no {what}.")
    problem = f"holds more than one {what}" if chosen is None else f"has no {what} named {chosen!r}"
    raise InputError(f"{where} {problem}. Choose from {listing(candidates, 20)} with {option}= / --{option}.")
