"""R's vectors, lists, frames and S4 objects, taken from a parsed file only when they are asked for.

Bioconductor's objects hold functions, environments that refer to each other and much else that need not be converted.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime
from functools import cached_property
from typing import Any
from zoneinfo import ZoneInfo

import numpy as np
import pandas as pd

from expr_pca.io.files import decoded
from expr_pca.messages import InputError

_LATIN_1, _UTF_8 = 1 << 2, 1 << 3  # a string's flags
_NULLS = ("NIL", "NILVALUE")


@dataclass(frozen=True)
class RValue:
    """One node of rdata's tree."""

    raw: Any

    @cached_property
    def node(self) -> Any:
        return self.raw.referenced_object or self.raw

    @property
    def type(self) -> str:
        return self.node.info.type.name

    @cached_property
    def attributes(self) -> dict[str, RValue]:
        """An S4 object's slots are its attributes. One that is NULL is left out."""
        pairs = _pairs(self.node.attributes)
        return {name: value for name, value in pairs if value.type != "SYM" and value.type not in _NULLS}

    @property
    def classes(self) -> list[str]:
        return self.attributes["class"].strings() if "class" in self.attributes else []

    @property
    def is_matrix(self) -> bool:
        is_plain = self.type in ("REAL", "INT") and "dim" in self.attributes
        return (is_plain and len(self.attributes["dim"].node.value) == 2) or self.is_s4_matrix

    @property
    def is_s4_matrix(self) -> bool:
        """One of the Matrix package, or a DelayedArray."""
        return self.type == "S4" and ("Dim" in self.attributes or "seed" in self.attributes)

    @property
    def n_columns(self) -> int | None:
        shape = self.attributes.get("dim") or self.attributes.get("Dim")
        return int(shape.numbers()[-1]) if shape else None

    @property
    def is_frame(self) -> bool:
        return "data.frame" in self.classes or self.classes in (["DFrame"], ["DataFrame"], ["AnnotatedDataFrame"])

    def items(self) -> dict[str, RValue]:
        """The members of a list, a pair list or an environment. Those without a name are numbered from 1."""
        if self.type == "ENV":
            table = self.node.value.hash_table
            buckets = table.value if table.info.type.name == "VEC" else [self.node.value.frame]
            return dict(sorted((pair for bucket in buckets for pair in _pairs(bucket)), key=lambda pair: pair[0]))
        if self.type != "VEC":
            return dict(_pairs(self.node))
        members = [RValue(member) for member in self.node.value]
        names = self.attributes["names"].strings() if "names" in self.attributes else [""] * len(members)
        return {name or str(i): member for i, (name, member) in enumerate(zip(names, members, strict=True), 1)}

    def strings(self) -> list[Any]:
        """A character vector, with None for NA."""
        return [_text(char) for char in self.node.value] if self.type == "STR" else []

    def numbers(self) -> np.ndarray:
        """A numeric or logical vector, with NaN for NA."""
        value = self.node.value
        return np.ma.filled(value.astype(np.float64), np.nan) if np.ma.isMaskedArray(value) else np.asarray(value)

    def column(self) -> Any:
        """A vector as a column of a DataFrame, or None if it is none."""
        if self.type == "STR":
            return np.array(self.strings(), dtype=object)
        if self.classes == ["Rle"]:
            runs = self.attributes["values"].column()
            return None if runs is None else runs.repeat(self.attributes["lengths"].numbers().astype(int))
        if self.type not in ("REAL", "INT", "LGL") or "dim" in self.attributes:
            return None
        numbers = self.numbers()
        if "levels" in self.attributes:
            levels = np.array([*self.attributes["levels"].strings(), None], dtype=object)
            codes = np.nan_to_num(numbers).astype(int) - 1
            return pd.Categorical(levels[codes], categories=[level for level in levels if level is not None])
        if "Date" in self.classes:
            return pd.to_datetime(numbers, unit="D").to_numpy()
        if "POSIXct" in self.classes:  # as R prints them: in their own time zone, or else in this machine's
            name = self.attributes["tzone"].strings()[0] if "tzone" in self.attributes else ""
            zone = ZoneInfo(name) if name else None
            times = [datetime.fromtimestamp(s, zone).replace(tzinfo=None) if np.isfinite(s) else None for s in numbers]
            return pd.to_datetime(times).to_numpy()
        return numbers

    def frame(self) -> pd.DataFrame:
        """A data.frame or one of Bioconductor's, without columns that are lists. Row numbers give a RangeIndex."""
        if self.classes == ["AnnotatedDataFrame"]:
            return self.attributes["data"].frame()
        body = self.attributes.get("listData", self)
        names = body.attributes["names"].strings() if "names" in body.attributes else []
        columns = [(name, RValue(member).column()) for name, member in zip(names, body.node.value, strict=True)]
        columns = [(name, column) for name, column in columns if column is not None]
        frame = pd.DataFrame({i: column for i, (_, column) in enumerate(columns)})
        frame = frame.set_axis([name for name, _ in columns], axis=1)
        rows = self.attributes.get("row.names") or self.attributes.get("rownames")
        if rows is None or (rows.type != "STR" and np.isnan(rows.numbers()[:1]).all()):  # NA, n stands for 1 to n
            return frame.set_axis(pd.RangeIndex(1, len(frame) + 1))
        index = pd.Index(rows.column())
        return frame.set_axis(index) if columns else pd.DataFrame(index=index)

    def matrix(self) -> tuple[Any, list[Any], list[Any]]:
        """A matrix as columns × rows, which is how R stores it, and the names of its columns and of its rows."""
        if self.classes == ["dgeMatrix"]:
            x = self.attributes["x"].numbers().reshape(self.attributes["Dim"].numbers()[::-1])
        elif self.classes == ["dgCMatrix"]:
            from scipy.sparse import csr_matrix

            values, rows, starts, shape = (self.attributes[slot].numbers() for slot in ("x", "i", "p", "Dim"))
            x = csr_matrix((values, rows, starts), shape=tuple(shape[::-1]))
            x.check_format()
        elif self.type == "S4":
            kind = (
                "a DelayedArray, whose values R computes or keeps in another file"
                if "seed" in self.attributes
                else f"a {self.classes[0]}"
            )
            raise InputError(f"The matrix in the R file is {kind}. Convert it with as.matrix(), and save it again.")
        else:
            x = self.numbers().reshape(self.attributes["dim"].numbers()[::-1])
        names = self.attributes.get("dimnames") or self.attributes.get("Dimnames")
        genes, samples = (RValue(axis).strings() for axis in names.node.value) if names else ([], [])
        return x, samples, genes


def _pairs(node: Any) -> Iterator[tuple[str, RValue]]:
    while node is not None and node.info.type.name == "LIST":
        yield _text(RValue(node.tag).node.value) if node.tag else "", RValue(node.value[0])
        node = node.value[1]


def _text(char: Any) -> Any:
    if char.value is None:
        return None
    if char.info.gp & (_LATIN_1 | _UTF_8):
        return char.value.decode("utf-8" if char.info.gp & _UTF_8 else "cp1252")  # R's latin1 is Windows'
    return decoded(char.value)
