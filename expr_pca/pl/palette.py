"""The colours and markers of the plots and the report. Nothing here loads matplotlib."""

#: Okabe and Ito's colour-blind safe colours, the strongest first.
COLORS = ("#0072b2", "#e69f00", "#009e73", "#cc79a7", "#56b4e9", "#d55e00", "#333333", "#f0e442")
MARKERS = ("o", "^", "s", "D", "v", ">")
#: A level's colour and marker, by its position among its column's levels. The marker changes as the colours run out.
LEVELS = tuple((color, marker) for marker in MARKERS for color in COLORS)

MAIN = COLORS[0]
ACCENT = COLORS[5]
INK = "#1c2530"
MISSING = "#b4bac2"
#: For a numeric column: viridis, without its palest end.
RAMP = ("#440154", "#404387", "#29788e", "#22a884", "#7ad151")
