"""From a source to normalised data, as every job starts."""

from collections.abc import Sequence
from dataclasses import dataclass, fields
from pathlib import Path
from typing import Any

from anndata import AnnData

from expr_pca import io, pp
from expr_pca.study.columns import Columns


@dataclass(frozen=True)
class Source:
    """A matrix, its sample sheet, and the options of `ep.read` and `pp.normalize`."""

    matrix: Any
    samples: Any = None
    values: Any = "auto"
    quantile: bool = False
    missing_as_zero: bool = False
    #: Further arguments for `ep.read`.
    reading: dict[str, Any] | None = None

    @classmethod
    def of(cls, matrix: Any, samples: Any = None, **options: Any) -> Source:
        own = {field.name: options.pop(field.name) for field in fields(cls) if field.name in options}
        return cls(matrix, samples, **own, reading=options)

    def check_outputs(self, *outputs: Path) -> None:
        """Stop before any work if an output cannot be written, or is one of the input files."""
        given = (self.matrix, self.samples, *(self.reading or {}).values())
        io.check_outputs(outputs, inputs=[path for path in given if isinstance(path, Path)])

    def read(self, columns: Sequence[str] = ()) -> AnnData:
        """The data as it is, in a new AnnData. `columns` are the sheet's columns that the job will use."""
        return io.read(self.matrix, self.samples, columns=list(columns) or None, **self.reading or {})

    def normalize(self, adata: AnnData, group: Columns = None) -> AnnData:
        pp.normalize(
            adata, values=self.values, group=group, quantile=self.quantile, missing_as_zero=self.missing_as_zero
        )
        return adata
