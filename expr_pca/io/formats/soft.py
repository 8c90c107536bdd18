"""GEO's descriptions of a platform: a GPL table, an .annot file, or the platforms of a family SOFT file."""

import re
from collections.abc import Iterator
from itertools import chain
from pathlib import Path

import pandas as pd

from expr_pca.io import files, grid
from expr_pca.io.cells import distinct, tidied
from expr_pca.messages import InputError
from expr_pca.study.gene_columns import SEVERAL, SYMBOL_COLUMNS, columns_named

_BEGIN, _END = "!platform_table_begin", "!platform_table_end"
_START = re.compile(r"\^(DATABASE|PLATFORM|SERIES|Annotation)\b|#ID =", re.IGNORECASE)
#: Columns of pages of text, which no table of results has room for.
_BULKY = re.compile(r"^GO[:_ ]|Ontology|sequence|_assignment$", re.IGNORECASE)


def is_soft(start: str) -> bool:
    return _START.match(start) is not None


def read_platforms(path: Path) -> dict[str, pd.DataFrame]:
    """Each platform's table of probes, with its gene symbols as `symbol`."""
    tables: dict[str, pd.DataFrame] = {}
    with files.open_text(path) as stream:
        lines, name = grid.lines(stream, grid.Place(str(path))), "platform"
        for line in lines:
            if line.upper().startswith("^PLATFORM"):
                name = line.partition("=")[2].strip()
            elif line.lower().startswith(_BEGIN):
                tables[name] = _table(_until_end(lines, path))
            elif line.startswith("ID\t"):  # the table alone, below the notes on its columns
                tables[name] = _table(chain([line], lines))
            elif line.upper().startswith("^SAMPLE") and tables:  # the rest is values
                break
    if not tables:
        raise InputError(
            f"{path} holds no table of probes, as is usual for sequencing. Give the platform's full table or its "
            ".annot file from GEO, or a GTF."
        )
    return tables


def _until_end(lines: Iterator[str], path: Path) -> Iterator[str]:
    for line in lines:
        if line.lower().startswith(_END):
            return
        yield line
    raise InputError(f"{path} lacks the line that ends its table, {_END}. It is cut short: download it again.")


def _table(lines: Iterator[str]) -> pd.DataFrame:
    names = distinct(tidied(next(lines, "ID").rstrip("\n").split("\t")))
    kept = [i for i, name in enumerate(names) if name == "gene_assignment" or not _BULKY.search(name)]
    padded = (line.rstrip("\n").split("\t") + [""] * len(names) for line in lines if line.strip())
    rows = [[cells[i] for i in kept] for cells in padded]
    table = pd.DataFrame(rows, columns=[names[i] for i in kept], dtype=object).replace("---", "")
    if "gene_assignment" in table:
        table["symbol"] = table.pop("gene_assignment").map(_assigned)
    named = [name for name in columns_named(table, SYMBOL_COLUMNS) if "symbol" in str(name).lower()]
    return table.rename(columns=dict.fromkeys(named[:1], "symbol"))


def _assigned(cell: str) -> str:
    """The symbols in Affymetrix's `accession // symbol // title // ... /// accession // ...`."""
    entries = (entry.split(" // ") for entry in cell.split(SEVERAL))
    return SEVERAL.join(dict.fromkeys(fields[1].strip() for fields in entries if len(fields) > 1))
