"""Write a table as delimited text, in which every name stays text and every number keeps its digits."""

import bz2
import lzma
import zlib
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from itertools import chain, pairwise
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import orjson

from expr_pca.core import parallel
from expr_pca.io.cells import escape
from expr_pca.messages import counted, listing, log

#: Some rows of a table, from left to right: a column of text, or rows × columns of numbers (NaN or None if missing).
type Rows = list[list[str] | np.ndarray]


class Table(NamedTuple):
    """What is to be written."""

    names: list[str]
    pieces: Iterable[Rows]
    n_rows: int
    #: By position, the longest text in each column of text, as far as it is known.
    widths: dict[int, int]


#: Not gzip.open and its like: when the disk is full, their buffers complain again as they are collected.
PACKERS: dict[str, Callable[[], Any]] = {
    ".gz": partial(zlib.compressobj, level=4, wbits=31),  # without a time stamp, so equal tables give equal files
    ".bz2": bz2.BZ2Compressor,
    ".xz": lzma.LZMACompressor,
}


def write_text(path: Path, table: Table, delimiter: str, n_pieces: int) -> list[str]:
    """Returns the names that were escaped."""
    escaped: list[str] = []
    header: Rows = [[name] for name in table.names]
    packer = PACKERS[suffix]() if (suffix := path.suffix.lower()) in PACKERS else None
    with path.open("wb") as file, parallel.threads(n_pieces) as ordered_map:
        for text, changed in ordered_map(partial(_lines, delimiter), chain([header], table.pieces)):
            file.write(packer.compress(text) if packer else text)
            escaped += changed
        if packer:
            file.write(packer.flush())
    if escaped := list(dict.fromkeys(escaped)):
        log.info(
            "In %s, %s that a spreadsheet would run as a formula got a ' in front: %s.",
            *(path.name, counted(len(escaped), "name"), listing(escaped)),
        )
    return escaped


def _lines(delimiter: str, piece: Rows) -> tuple[bytes, list[str]]:
    """The text of some rows, and the names in them that were escaped."""
    escaped, mark = list[str](), delimiter.encode()
    parts = (_texts(part, delimiter, escaped) if isinstance(part, list) else number_rows(part, mark) for part in piece)
    lines = [line or b'""' for line in map(mark.join, zip(*parts, strict=True))]  # readers skip a blank line
    return b"\n".join([*lines, b""]), escaped


def _texts(texts: list[str], delimiter: str, escaped: list[str]) -> Iterator[bytes]:
    """The cells as they are written. Those that had to be escaped are added to `escaped`."""

    def has(marks: str, text: str) -> bool:
        return any(mark in text for mark in marks)

    joined, needs_quotes = "".join(texts), f'{delimiter}"\n\r'
    if has("=+-@\t\r", joined):
        escaped += [text for text in texts if escape(text) != text]
        texts = list(map(escape, texts))
    if has(needs_quotes, joined):
        texts = ['"' + text.replace('"', '""') + '"' if has(needs_quotes, text) else text for text in texts]
    return map(str.encode, texts)


def number_rows(values: np.ndarray, mark: bytes) -> list[bytes]:
    """The text of each row. orjson finds the shortest exact digits three times as fast as Arrow's CSV writer."""
    cells = values.tolist() if values.dtype == object else np.ascontiguousarray(values, values.dtype.name)
    text = orjson.dumps(cells, option=orjson.OPT_SERIALIZE_NUMPY)
    if values.dtype.kind == "f" and (values == np.rint(values)).any():
        text = text.replace(b".0,", b",").replace(b".0]", b"]")
    if values.dtype.kind == "f" and np.isinf(values).any():  # JSON has one word for them and for NaN
        words = [b"" if np.isnan(value) else b"%f" % value for value in values[~np.isfinite(values)]]
        text = b"".join(chain(*zip(text.split(b"null"), [*words, b""], strict=True)))
    if b"n" in text:
        text = text.replace(b"null", b"")
    chars = np.frombuffer(text, np.uint8)  # NumPy swaps and finds a byte several times as fast as `bytes` does
    text = (chars - (chars == ord(",")) * np.uint8(ord(",") - ord(mark))).tobytes()
    ends = np.flatnonzero(chars == ord("]")).tolist()[:-1]
    return [text[start + 3 : end] for start, end in pairwise([-1, *ends])]
