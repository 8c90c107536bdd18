from unittest.mock import patch

import numpy as np
import openpyxl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from expr_pca import InputError, read
from expr_pca.io import grid, values
from expr_pca.io.cells import Spelling
from expr_pca.io.columnar import parse_csv, parse_plain
from expr_pca.io.layout import Layout
from tests.support.files import put

LAYOUT = Layout(["gene", "a", "notes", "b"], 2, 0, [2], [1, 3], Spelling(), [])
CELLS = st.sampled_from(["1", "-2.5", "+3e-2", ".5", "7.", "", "NA", "null", "-Inf"]) | st.text("1.-eN", max_size=3)


@settings(max_examples=200)
@given(st.lists(st.tuples(CELLS, CELLS), min_size=1, max_size=3), st.sampled_from("\t, "))
def test_fast_parsers_agree_with_the_slow_one(rows, delimiter):
    data = "".join(delimiter.join([f'"gé{i}"', a, "x", b]) + "\n" for i, (a, b) in enumerate(rows)).encode()
    pieces = [parse(data, len(rows), LAYOUT, delimiter) for parse in (parse_plain, parse_csv)]
    try:
        expected = [Spelling().numbers(list(row)) for row in rows]
    except ValueError:
        assert pieces == [None, None]
        return
    for numbers, texts, *_ in pieces:
        np.testing.assert_array_equal(numbers, expected)
        assert texts == [[f"gé{i}" for i in range(len(rows))], ["x"] * len(rows)]


def test_rows_that_are_ragged_in_opposite_ways():
    assert parse_plain(b"1,1,1\n2,2,2,2,2\n", 2, LAYOUT, ",") is None
    assert parse_plain(b'"a,1,x",2\n', 1, LAYOUT, ",") is None


TEXTS = st.sampled_from(["a", " b ", "", "NA", '"c,d"', ' "e"', "# f", "#", "'=g", "é", '"h\ni"', 'j"k', "1,2"])


@settings(max_examples=200)
@given(st.lists(st.lists(TEXTS, min_size=2, max_size=3), max_size=4), st.sampled_from("\t,"), st.booleans())
def test_a_long_sheet_is_read_as_a_short_one_is(tmp_path_factory, rows, delimiter, two_line_header):
    top = [['"gene\nid"' if two_line_header else "id", "symbol", "type"], *([f"g{i}", "S", "t"] for i in range(30))]
    text = "".join(delimiter.join(row) + "\n" for row in [*top, *rows])
    path = put(tmp_path_factory.mktemp("sheet") / "genes.txt", text)

    def outcome(limit):
        with patch.object(values, "LONG_SHEET_BYTES", limit):
            try:
                return values.read_sheet(path, grid.delimiter_of(path)).T.reset_index().to_numpy().tolist()
            except InputError as error:
                return str(error)

    assert outcome(0) == outcome(10**9)


@pytest.mark.parametrize("remark", [[], [["# a remark"]]])
def test_numbers_of_a_workbook_owe_nothing_to_the_decimal_mark(tmp_path, remark):
    book = openpyxl.Workbook()
    for row in [["gene", "a", "b"], ["g1", 1.234, 2.5], *remark, ["g2", 7.125, None]]:
        book.active.append(row)
    book.save(tmp_path / "m.xlsx")
    np.testing.assert_array_equal(read(tmp_path / "m.xlsx", decimal=",").X, [[1.234, 7.125], [2.5, np.nan]])
