"""The built-in tables of human and mouse genes. data_manifests/genes.json gives their sources."""

from dataclasses import dataclass
from functools import cache, cached_property
from pathlib import Path
from typing import Literal

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from expr_pca.core.types import Ints

type Species = Literal["human", "mouse"]

DATA = Path(__file__).parent / "data"
#: What comes before the digits of each species' Ensembl gene ids.
ENSEMBL_PREFIX: dict[Species, str] = {"human": "ENSG", "mouse": "ENSMUSG"}
RELEASE: dict[Species, str] = {"human": "GENCODE 48", "mouse": "GENCODE M37"}
#: The row of a gene that the table lacks.
UNKNOWN = -1


@dataclass(frozen=True)
class Catalogue:
    """One species' genes, a row each.

    The columns are `ensembl` (the id's number), `entrez`, `symbol`, `chromosome`, `biotype`, `length` (the median of
    the transcripts), `span` (on the genome) and, for mouse, `human` (the orthologue's symbol).
    """

    species: Species

    @cached_property
    def table(self) -> pa.Table:
        return _read(self.species)

    @cached_property
    def _aliases(self) -> pa.Table:
        return _read(f"{self.species}_aliases")

    def rows(self, column: str, keys: pa.Array) -> Ints:
        """The first row that has each key in a column."""
        return _positions(keys, self.table[column])

    def rows_by_name(self, names: pa.Array) -> Ints:
        """The row of each symbol, or else of the gene that it is an older name of."""
        rows = self.rows("symbol", names)
        if len(missing := np.flatnonzero(rows == UNKNOWN)):
            found = _positions(names.take(missing), self._aliases["alias"])
            rows[missing] = np.where(found == UNKNOWN, UNKNOWN, self._aliases["row"].to_numpy()[found])
        return rows

    def take(self, column: str, rows: Ints) -> pd.Series:
        """A column's values in some rows; missing where the row is unknown."""
        values = self.table[column].take(pa.array(rows, mask=rows == UNKNOWN))
        return (values.cast(pa.string()) if pa.types.is_dictionary(values.type) else values).to_pandas()


@cache
def catalogue(species: Species) -> Catalogue:
    return Catalogue(species)


def _read(name: str) -> pa.Table:
    options = pa.ipc.IpcReadOptions(use_threads=False)
    return pa.ipc.open_file(pa.py_buffer((DATA / f"{name}.arrow").read_bytes()), options=options).read_all()


def _positions(keys: pa.Array, column: pa.ChunkedArray) -> Ints:
    """Where each key first stands in a column. The keys are hashed, since they are fewer."""
    encoded = keys.cast(column.type).dictionary_encode()
    codes = pc.index_in(column, encoded.dictionary).fill_null(UNKNOWN).to_numpy()
    first = np.full(len(encoded.dictionary) + 1, UNKNOWN)  # the last place is for missing keys
    held = np.flatnonzero(codes != UNKNOWN)[::-1]
    first[codes[held]] = held
    return first[encoded.indices.fill_null(UNKNOWN).to_numpy()]
