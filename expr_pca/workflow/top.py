"""`ep.top`: from a file and a design to tables of genes."""

import os
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Unpack

import pandas as pd
from anndata import AnnData

from expr_pca import io, tl
from expr_pca.formula.parsing import NAME
from expr_pca.messages import InputError, stage
from expr_pca.models.top_genes import Comparison, TopGenes, overview
from expr_pca.study import id_parts
from expr_pca.study.columns import names
from expr_pca.study.options import whole_number
from expr_pca.study.sharing import sharing
from expr_pca.workflow.asked import checked_contrasts, names_in, of_contrast
from expr_pca.workflow.estimated import add_estimated, without_estimated
from expr_pca.workflow.folder import write_tables
from expr_pca.workflow.gene_files import file_stems, write_workbook
from expr_pca.workflow.options import ComponentNumber, Contrast, Correlation, InputOptions, PcaOptions
from expr_pca.workflow.source import Source
from expr_pca.workflow.text import describe_table

_COMPONENT = re.compile(r"PC\d+|pc")


@dataclass(frozen=True, eq=False, repr=False)
class TopResult:
    #: The normalised data.
    adata: AnnData
    #: By comparison.
    top: dict[str, TopGenes]

    @property
    def table(self) -> pd.DataFrame:
        """The table of the only comparison."""
        if len(self.top) > 1:
            raise InputError(f"There are {len(self.top)} comparisons. Each has its table in `top`, by name.")
        return next(iter(self.top.values())).table

    def write(self, path: str | os.PathLike[str], n: int | None = None) -> list[Path]:
        """Write the tables, or the first `n` genes of each. Returns their paths.

        Of several comparisons, a workbook has a sheet for each. A text file has their overview, and each table is
        beside it, as in genes_<comparison>.tsv.
        """
        path, inputs = Path(path).expanduser(), io.input_paths(self.adata)
        io.check_format(path)
        rows = slice(None if n is None else whole_number("n", n, 0))
        with io.staged(path.parent, inputs=inputs) as draft:
            if len(self.top) == 1:
                tables = {path.name: self.table.iloc[rows]}
            elif path.suffix.lower() == ".xlsx":
                write_workbook(self.top, draft / path.name, rows=rows)
                return [path]
            else:
                stem, extension = re.split(r"(?i)(?=\.[tc]sv(?:\.\w+)?$)|(?=\.txt(?:\.\w+)?$)", path.name, maxsplit=1)
                tables = {path.name: overview(self.top)}
                for name, safe in file_stems(self.top).items():
                    tables[f"{stem}_{safe}{extension}"] = self.top[name].table.iloc[rows]
            write_tables(tables, draft)
        return [path.with_name(name) for name in tables]

    def __repr__(self) -> str:
        return "\n\n".join(describe_table(top) for top in self.top.values())


def top(
    source: Any,
    samples: Any = None,
    *,
    design: str = "~ PC1",
    coef: str | list[str] | None = None,
    contrasts: Contrast | Sequence[Contrast] = (),
    block: str | None = None,
    correlation: Correlation = None,
    reference: Mapping[str, str] | None = None,
    lfc: float = 0,
    confint: bool = False,
    weights: str | None = "auto",
    sample_weights: bool = False,
    trend: bool = False,
    robust: bool = False,
    allow_corrected: bool = False,
    n_comps: ComponentNumber = None,
    scale: bool = False,
    n_top_genes: int | None = None,
    **inputs: Unpack[InputOptions],
) -> TopResult:
    """Read and normalise a study, run PCA if the design names a component, and rank the genes.

    There is a table for `coef` and one for each of the `contrasts`, all from one fit. The other parameters are those
    of `ep.qc`, `tl.lm_fit`, `tl.ebayes` and `tl.top_table`.
    """
    given, components = Source(source, samples, inputs), PcaOptions(n_comps, scale, n_top_genes)
    adata = given.read()
    named = names_in(design, adata.obs.columns)
    id_parts.add_named(adata, [*NAME.findall(design), *names(block)])
    wanted = _comparisons(adata, design, [name for name in named if name in adata.obs], coef, contrasts)
    has_component = any(map(_COMPONENT.fullmatch, named))
    if components != PcaOptions() and not has_component:
        raise InputError(f"--n-comps, --scale and --n-top-genes shape the components, and {design!r} has none.")
    given.normalize(adata, design=without_estimated(design, list(adata.obs.columns)))
    with sharing(adata):
        if has_component:
            components.run(adata)
        add_estimated(adata, design)
        stage.info("Gene models")
        fit = tl.lm_fit(
            adata,
            design,
            weights=weights,
            sample_weights=sample_weights,
            block=block,
            correlation=correlation,
            reference=reference,
            allow_corrected=allow_corrected,
        )
        fit = tl.ebayes(fit, trend=trend, robust=robust)
        tables = {
            c.name: TopGenes(design, tl.top_table(fit, c.coef, contrast=c.contrast, lfc=lfc, confint=confint), fit, c)
            for c in wanted
        }
    return TopResult(adata, tables)


def _comparisons(
    adata: AnnData, design: str, columns: list[str], coef: str | list[str] | None, contrasts: Any
) -> list[Comparison]:
    wanted = [of_contrast(contrast, columns) for contrast in checked_contrasts(contrasts)]
    asked = [*names(coef), *(column for comparison in wanted for column in comparison.columns)]
    if not columns and (absent := [name for name in asked if name in adata.obs]):
        raise InputError(
            f"{absent[0]!r} is not in the design {design!r}. Give a design with it and any batch column, as in "
            f'--design "~ {absent[0]} + BATCH".'
        )
    if coef or not wanted:
        name = ", ".join(names(coef)) or design.strip("~ ")
        wanted.insert(0, Comparison(name, name, coef=coef or None))
    return wanted
