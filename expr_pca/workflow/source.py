"""From a matrix and its sheet to normalised data, as every job starts."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from anndata import AnnData

from expr_pca import io, pp
from expr_pca.messages import InputError, stage
from expr_pca.study import id_parts, slots
from expr_pca.study.columns import Columns, usable
from expr_pca.study.options import one_of
from expr_pca.workflow.options import InputOptions

#: The options that `pp.normalize` takes. `ep.read` takes the others.
_NORMALISING = ("values", "quantile", "rescale", "missing_as_zero")


@dataclass(frozen=True)
class Source:
    """A matrix, its sample sheet, and how to read and normalise them."""

    matrix: Any
    samples: Any = None
    options: InputOptions = field(default_factory=InputOptions)

    def check_outputs(self, *outputs: Path) -> None:
        """Stop before any work if an output cannot be written, or is one of the input files."""
        sheets = self.samples if isinstance(self.samples, list | tuple) else [self.samples]
        given = (self.matrix, *sheets, *self.options.values())
        io.check_outputs(outputs, inputs=[path for path in given if isinstance(path, Path)])

    def read(self, columns: Sequence[str] = ()) -> AnnData:
        """The values as they are, with the genes annotated. `columns` are those of the sheet that the job will use."""
        reading: dict[str, Any] = {name: value for name, value in self.options.items() if name not in _NORMALISING}
        stage.info("Reading")
        types = reading.pop("types", {})
        of_sheet = [name for name in columns if not id_parts.is_part_name(name)]
        adata = io.read(self.matrix, self.samples, columns=of_sheet or None, **reading)
        id_parts.add_named(adata, [*columns, *types])
        pp.annotate(adata)
        if types:
            _set_types(adata, types)
        return adata

    def normalize(self, adata: AnnData, group: Columns = None, design: str | None = None) -> AnnData:
        normalising: dict[str, Any] = {name: value for name, value in self.options.items() if name in _NORMALISING}
        stage.info("Normalising")
        pp.normalize(adata, group=group, design=design, **normalising)
        return adata


def _set_types(adata: AnnData, types: Mapping[str, str]) -> None:
    """Record those that overrule a guess, so that stating what would be guessed changes nothing."""
    guessed = column_types(adata)
    for name, kind in types.items():
        one_of(f"The type of column {name!r}", kind, ("factor", "numeric"))
        if name not in adata.obs:
            raise InputError(f"A type is given for {name!r}, which is not a column of the sample sheet.")
    if overruled := {name: kind for name, kind in types.items() if guessed.get(name) != kind}:
        slots.set_record(adata, "column_types", overruled)


def column_types(adata: AnnData) -> dict[str, str]:
    return {column.name: "factor" if column.is_factor else "numeric" for column in usable(adata)[0]}
