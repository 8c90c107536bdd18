"""What a section is made of. All text is plain: the template escapes it."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal

import pandas as pd

from expr_pca.checks.findings import Finding, Severity
from expr_pca.messages import sentence
from expr_pca.pl import palette
from expr_pca.report import formats

#: Longer tables are cut, and say so.
MAX_ROWS = 60
#: "info" is the status of a section that describes the data and passes no judgement.
type Status = Severity | Literal["info"]
STATUS_WORDS = {"info": "Overview", "ok": "OK", "note": "Note", "warning": "Warning", "critical": "Critical"}


@dataclass(frozen=True)
class Cell:
    text: str
    #: Its CSS classes.
    kind: str = ""
    style: str = ""
    #: Shown on pointing at it.
    hint: str = ""
    #: Makes it a badge.
    severity: Severity | None = None
    #: Makes it a link to the section with this id.
    link: str = ""

    @property
    def attributes(self) -> dict[str, str | None]:
        return {"class": self.kind or None, "style": self.style or None, "title": self.hint or None}


@dataclass(frozen=True, eq=False)
class Table:
    title: str
    header: Sequence[Cell]
    rows: Sequence[Sequence[Cell]]
    remark: str = ""
    wide: bool = True
    #: Closed until the reader opens it.
    folded: bool = False
    #: A grid of shaded cells.
    is_map: bool = False
    #: The position in the page's data of the gene table whose first rows these are.
    genes: int | None = None
    #: The findings whose "Evidence" links lead here.
    shows: Sequence[Finding] = ()


@dataclass(frozen=True, eq=False)
class Figure:
    title: str
    #: Its `kind` names the function in figures.js that draws it from the rest.
    spec: Mapping[str, Any]
    #: The findings whose "Evidence" links lead here.
    shows: Sequence[Finding] = ()


type Block = Table | Figure


@dataclass(frozen=True, eq=False)
class Section:
    id: str
    title: str
    #: What it found, a paragraph on each line, and how to read it.
    summary: str
    reading: str
    blocks: Sequence[Block]
    #: Those that it gives the evidence for.
    findings: Sequence[Finding] = ()
    #: The worst of its findings takes the place of this, unless that is "ok".
    status: Status = "ok"
    #: The position, among the explorer's comparisons, of the one that it links to.
    explore: int | None = None


def figure(title: str, kind: str, *, wide: bool = False, shows: Sequence[Finding] = (), **spec: Any) -> Figure:
    return Figure(title, {"kind": kind, "wide": wide, **spec}, shows)


#: A table's heading for a column, and how its values are written: `str` for text, or else as a number or a Cell.
type Column = tuple[str, Callable[[Any], str | Cell]]


def table(
    title: str,
    frame: pd.DataFrame,
    index: str | None,
    columns: Mapping[str, Column],
    remark: str = "",
    *,
    limit: int = MAX_ROWS,
    **options: Any,
) -> Table:
    """Those of the `columns` that the frame has, after its index if that is given a heading."""
    shown = frame.iloc[:limit]
    written = [] if index is None else [(index, [Cell(str(name)) for name in shown.index])]
    for name, (heading, write) in columns.items():
        if name in frame.columns:
            written.append((heading, [_cell(write(value), is_text=write is str) for value in shown[name]]))
    header = [Cell(heading, "number" if cells and "number" in cells[0].kind else "") for heading, cells in written]
    if len(frame) > len(shown):
        remark = f"The first {len(shown)} of {len(frame):,} rows. {remark}"
    return Table(title, header, list(zip(*(cells for _, cells in written), strict=True)), remark, **options)


def reasons(title: str, heading: str, why: Mapping[str, str], **options: Any) -> list[Table]:
    """A table of what was left out and why, if anything was."""
    frame = pd.DataFrame({"why": [sentence(reason) for reason in why.values()]}, index=list(why))
    return [table(title, frame, heading, {"why": ("Why", str)}, **options)] if why else []


def _cell(value: str | Cell, *, is_text: bool) -> Cell:
    return value if isinstance(value, Cell) else Cell(value, "" if is_text else "number")


def bar(
    share: float, longest: float = 1.0, color: str = palette.MAIN, write: Callable[[float], str] = formats.percent
) -> Cell:
    """A share of variance, or another amount, as a bar that is full at `longest`."""
    length = min(share / longest, 1) if share > 0 else 0
    return Cell(write(share), "bar", f"--length:{length:.3f};--fill:{color}")


def bars(shares: pd.Series | pd.DataFrame, color: str = palette.MAIN) -> Callable[[float], Cell]:
    """How to write these shares as bars on one scale. Small ones stay short."""
    longest = max(0.25, pd.DataFrame(shares).max().max())
    return lambda share: bar(share, longest, color)


def shaded(text: str, depth: float, *, strong: bool = False, hint: str = "") -> Cell:
    """A cell of a map, from white at depth 0 to dark blue at 1."""
    depth = 0 if math.isnan(depth) else depth
    is_dark = depth > 0.6
    # Neither dark nor white text is legible on the middle shades, so the scale steps over them.
    opacity = 0.5 + 0.5 * depth if is_dark else 0.9 * depth
    classes = {"number": True, "dark": is_dark, "strong": strong}
    kind = " ".join(name for name, applies in classes.items() if applies)
    return Cell(text, kind, f"background:rgb(0 84 147/{opacity:.2f})" if depth > 0 else "", hint)


def messages_of(findings: Sequence[Finding]) -> str:
    return "\n".join(finding.message for finding in findings)
