"""Parse a block of clean rows through Arrow. Anything out of the ordinary gives None, and is left to slower code."""

from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute
import pyarrow.csv

from expr_pca.core.types import Floats
from expr_pca.io.cells import MISSING
from expr_pca.io.layout import Layout
from expr_pca.io.parsed import Unread

_NEWLINE = ord("\n")
_MISSING = pa.array(MISSING)


class Piece(NamedTuple):
    """Some rows of a table."""

    values: Floats  # rows × columns of numbers
    texts: list[list[str]]  # for each column of text
    unread: tuple[tuple[int, Unread], ...] = ()  # by column of numbers
    #: The cells beside the table, by the names that a spreadsheet gives them.
    strays: tuple[str, ...] = ()


def parse_plain(data: bytes, n_lines: int, layout: Layout, delimiter: str) -> Piece | None:
    """Rows in which every delimiter divides fields, and numbers stand bare with a decimal point.

    The bytes are viewed as one array of strings and cast at once, in half the time that a CSV parser takes to sort
    them into a thousand columns.
    """
    chars, width = np.frombuffer(data, np.uint8), len(layout.names)
    ends = np.flatnonzero((chars == ord(delimiter)) | (chars == _NEWLINE))
    if len(ends) != n_lines * width or (chars[ends[width - 1 :: width]] != _NEWLINE).any():
        return None
    # The strings are the fields and the delimiters after them, in turn.
    offsets = np.zeros(2 * len(ends) + 1, np.int32)
    offsets[1::2] = ends
    np.add(offsets[1::2], 1, out=offsets[2::2])
    buffers = [pa.py_buffer(offsets), pa.py_buffer(data)]
    strings = pa.Array.from_buffers(pa.string(), 2 * len(ends), [None, *buffers])
    texts = [strings.take(2 * np.arange(i, len(ends), width)).to_pylist() for i in layout.texts]
    if b'"' in data:
        if not all(_is_whole(cell) for column in texts for cell in column if '"' in cell):
            return None
        texts = [[cell.strip('"') for cell in column] for column in texts]

    is_number = np.tile(np.bincount(layout.numbers, minlength=width) > 0, n_lines)
    first = np.append(chars[0], chars[1:].take(ends[:-1], mode="clip"))  # an empty field's is the delimiter after it
    odd = np.flatnonzero(((first < ord("-")) | (first > ord("9"))) & is_number)
    missing = odd[np.asarray(pyarrow.compute.is_in(strings.take(2 * odd), _MISSING))]
    is_number[missing] = False
    valid = np.packbits(is_number.astype("<u2").view(np.uint8), bitorder="little")  # the cast skips the others
    try:
        cast = pa.Array.from_buffers(pa.string(), len(strings), [pa.py_buffer(valid), *buffers]).cast(pa.float64())
    except pa.ArrowInvalid:
        return None
    fields = np.frombuffer(cast.buffers()[1], count=len(strings))[::2]
    fields[missing] = np.nan
    start, stop = layout.numbers[0], layout.numbers[-1] + 1
    values = fields.reshape(n_lines, width)[
        :, slice(start, stop) if stop - start == len(layout.numbers) else layout.numbers
    ]
    return Piece(values, texts)


def _is_whole(cell: str) -> bool:
    return cell[0] == cell[-1] == '"' and cell.count('"') == 2


def parse_csv(data: bytes, n_lines: int, layout: Layout, delimiter: str) -> Piece | None:
    """Rows with any quoting, padded numbers or decimal commas."""
    names = [str(i) for i in range(len(layout.names))]
    numbers, texts = [names[i] for i in layout.numbers], [names[i] for i in layout.texts]
    try:
        table = pyarrow.csv.read_csv(
            pa.BufferReader(data),
            pyarrow.csv.ReadOptions(column_names=names, use_threads=False, block_size=len(data) + 1),
            pyarrow.csv.ParseOptions(delimiter=delimiter, ignore_empty_lines=False),
            pyarrow.csv.ConvertOptions(
                column_types=dict.fromkeys(numbers, pa.float64()) | dict.fromkeys(texts, pa.string()),
                include_columns=numbers + texts,
                null_values=list(MISSING),
                decimal_point=layout.spelling.decimal,
            ),
        )
    except pa.ArrowInvalid:
        return None
    if len(table) != n_lines:  # a stray quote may have joined rows
        return None
    (batch,) = table.combine_chunks().to_batches()
    values = batch.select(numbers).to_tensor(null_to_nan=True, row_major=True) if numbers else np.empty((n_lines, 0))
    return Piece(np.asarray(values), [batch[name].to_pylist() for name in texts])
