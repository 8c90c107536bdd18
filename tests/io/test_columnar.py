import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st

from expr_pca.io.cells import Spelling
from expr_pca.io.columnar import parse_csv, parse_plain
from expr_pca.io.layout import Layout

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
    for values, texts in pieces:
        np.testing.assert_array_equal(values, expected)
        assert texts == [[f"gé{i}" for i in range(len(rows))], ["x"] * len(rows)]


def test_rows_that_are_ragged_in_opposite_ways():
    assert parse_plain(b"1,1,1\n2,2,2,2,2\n", 2, LAYOUT, ",") is None
    assert parse_plain(b'"a,1,x",2\n', 1, LAYOUT, ",") is None
