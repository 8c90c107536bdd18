"""The colours and markers of the plots and the report. Nothing here loads matplotlib."""

from collections.abc import Sequence

#: Okabe and Ito's colour-blind safe colours, the strongest first.
COLORS = ("#0072b2", "#e69f00", "#009e73", "#cc79a7", "#56b4e9", "#d55e00", "#333333", "#f0e442")
MARKERS = ("o", "^", "s", "D", "v", ">")
#: A level's colour and marker, by its position among its column's levels. The marker changes as the colours run out.
LEVELS = tuple((color, marker) for marker in MARKERS for color in COLORS)
#: For a figure with several columns: those eight, then others that are as far from them and each other as may be.
MANY_COLORS = (
    *COLORS,
    *("#882255", "#999933", "#332288", "#8c510a", "#44d7c4", "#aa44dd", "#117733", "#ffb3a7"),
    *("#e6194b", "#a6d854", "#7f7fff", "#005f66", "#f032e6", "#d8b365", "#5c0000", "#d4b9ff"),
)
#: For a column that is shown by shape.
SHAPES = (*MARKERS[:5], "P", "X", "*", ">", "<")

MAIN = COLORS[0]
ACCENT = COLORS[5]
INK = "#1c2530"
MISSING = "#b4bac2"
#: For a numeric column: viridis, without its palest end.
RAMP = ("#440154", "#404387", "#29788e", "#22a884", "#7ad151")
#: Where the scale of a second numeric column starts.
PALE = "#f1f1f1"
#: For standard scores: ColorBrewer's RdBu, from blue to red.
DIVERGING = ("#053061", "#4393c3", "#f7f7f7", "#d6604d", "#67001f")


def share_out(n_levels: Sequence[int]) -> list[tuple[str, ...]]:
    """Colours for each of the columns of one figure, no two sharing any. A numeric column (0 levels) gets a scale."""
    most = min(len(MANY_COLORS) // max(len(n_levels), 1), len(COLORS))
    shared: list[tuple[str, ...]] = []
    used = 0
    for n in n_levels:
        if n == 0 and RAMP not in shared:
            shared.append(RAMP)
            continue
        own = MANY_COLORS[used : used + min(max(n, 1), most)]
        shared.append(own if n else (PALE, *own))
        used += len(own)
    return shared
