"""Tables of genes as files: their names, and the workbook that holds them all."""

import re
from collections.abc import Iterable, Mapping
from pathlib import Path

import pandas as pd

from expr_pca import io
from expr_pca.models.top_genes import TopGenes

#: Keeps a file's name well under every system's limit.
_LONGEST_NAME = 60


def file_stems(names: Iterable[str], taken: Iterable[str] = ()) -> dict[str, str]:
    """For each comparison, text that is safe in a file's name, and new even where names ignore case."""
    used, stems = {name.casefold() for name in taken}, {}
    for name in names:
        stem = re.sub(r"[^\w.+-]+", "_", name)[:_LONGEST_NAME]
        while stem.casefold() in used:
            stem += "_"
        used.add(stem.casefold())
        stems[name] = stem
    return stems


def write_workbook(
    tables: Mapping[str, TopGenes], path: Path, about: Iterable[tuple[str, str]] = (), rows: slice = slice(None)
) -> None:
    """A sheet for each comparison, after one that says what each holds. `about` is its first rows."""
    lines = list(about)
    stems = file_stems(tables, taken=["About"])
    for name, top in tables.items():
        texts = [top.outcome, f"Model: {top.formula}; {top.fit.method}.", *top.table.attrs["caveats"]]
        lines += [(stems[name], text) for text in texts]
    first = pd.DataFrame(lines, columns=["about", "text"]).set_index("about")
    io.write_workbook({"About": first} | {stems[name]: top.table.iloc[rows] for name, top in tables.items()}, path)
