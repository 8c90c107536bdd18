"""The numbers that the page's script draws from: samples, their columns and scores, and gene tables."""

import base64
from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from anndata import AnnData
from numpy.typing import ArrayLike

from expr_pca.checks.analysis import Analysis
from expr_pca.core.covariate import Covariate
from expr_pca.core.svd.result import component_names
from expr_pca.core.types import Floats, Ints
from expr_pca.pl import palette
from expr_pca.pl.labels import distinguished
from expr_pca.report.gene_columns import GeneColumn
from expr_pca.study import columns, slots
from expr_pca.study.genes import gene_symbols
from expr_pca.study.roles import batch_column

#: Limits that keep the page small and quick.
MAX_SAMPLES = 5000
_MAX_FLAGGED = 200
_MAX_COLUMNS = 40
MAX_COMPONENTS = 10


def packed(values: ArrayLike) -> dict[str, str]:
    """Numbers as float32 in base64, which is smaller than JSON, far quicker to write and can hold NaN."""
    return {"f32": base64.b64encode(np.asarray(values, dtype="<f4").tobytes()).decode()}


class PageData:
    """Gathers what the sections' figures refer to by position."""

    def __init__(self, analysis: Analysis) -> None:
        self._adata = adata = analysis.adata
        check = analysis.samples
        names = (
            check.table.loc[list(check.flagged), "distance_ratio"].sort_values(ascending=False).index if check else []
        )
        flagged = adata.obs_names.get_indexer(names)  # the most distant first, as figures name only a few
        #: The samples that figures show.
        self.shown = _subsample(analysis, flagged[:_MAX_FLAGGED])
        self._flagged = np.searchsorted(self.shown, flagged[np.isin(flagged, self.shown)])
        #: Every sample's name, cut to fit in a figure.
        self.labels = pd.Series(distinguished(adata.obs_names, 16), adata.obs_names)
        self._roles = analysis.study.roles.columns
        self.columns = _columns(analysis)
        self._scores: list[dict[str, Any]] = []
        ratio = analysis.variance_ratio
        self.scores = pd.DataFrame(adata.obsm[slots.SCORES], adata.obs_names, component_names(len(ratio)))
        #: The position of the study's own scores.
        self.main = self.add_scores(self.scores, ratio)
        self._tables: list[tuple[Ints, dict[str, Any]]] = []
        symbols = gene_symbols(adata.var)
        #: Each gene's symbol or "", where the genes have symbols beside their ids.
        self.symbols = None if symbols is None else symbols.astype("str").fillna("")

    def colour(self, name: str | None) -> int | None:
        """The position of a column, to colour by."""
        return next((i for i, column in enumerate(self.columns) if column.name == name), None)

    def per_sample(self, values: pd.Series) -> dict[str, str]:
        """Values indexed by sample, for the samples shown. Those without one are not drawn."""
        return packed(values.reindex(self._adata.obs_names[self.shown]))

    def add_groups(self, name: str, labels: pd.Series) -> int:
        """A further column to colour by, and its position."""
        codes, levels = pd.factorize(labels, sort=True)
        self.columns.append(Covariate(name, codes, tuple(map(str, levels))))
        return len(self.columns) - 1

    def add_scores(self, scores: pd.DataFrame, ratio: Floats) -> int:
        leading = [self.per_sample(values) for _, values in scores.iloc[:, :MAX_COMPONENTS].items()]
        self._scores.append({"scores": leading, "ratio": packed(ratio[:MAX_COMPONENTS])})
        return len(self._scores) - 1

    def add_genes(self, rows: Ints, columns: Sequence[GeneColumn], listed: int | None = None) -> int:
        """A table of the genes at `rows`, the strongest first, and its position. Those past `listed` are only drawn."""
        made = [c._asdict() | {"values": None if c.values is None else packed(c.values)} for c in columns]
        self._tables.append((rows, {"columns": made, "listed": listed or len(rows)}))
        return len(self._tables) - 1

    def rows_of(self, genes: pd.Index) -> Ints:
        return self._adata.var_names.get_indexer(genes)

    def gene_names(self, genes: Ints | slice = slice(None)) -> dict[str, list[str] | None]:
        symbols = None if self.symbols is None else self.symbols.iloc[genes].tolist()
        return {"ids": self._adata.var_names[genes].tolist(), "symbols": symbols}

    def as_json(self) -> dict[str, Any]:
        used = np.zeros(self._adata.n_vars, dtype=bool)
        for rows, _ in self._tables:
            used[rows] = True
        place = np.cumsum(used) - 1
        return {
            "palette": {
                "colors": palette.MANY_COLORS,
                "usual": len(palette.COLORS),
                "markers": palette.MARKERS,
                "shapes": palette.SHAPES,
                "main": palette.MAIN,
                "accent": palette.ACCENT,
                "ink": palette.INK,
                "missing": palette.MISSING,
                "pale": palette.PALE,
                "ramp": palette.RAMP,
                "diverging": palette.DIVERGING,
            },
            "samples": {
                "names": self._adata.obs_names[self.shown].tolist(),
                "labels": self.labels.iloc[self.shown].tolist(),
                "flagged": self._flagged.tolist(),
                "columns": [self._column(column) for column in self.columns],
            },
            "scores": self._scores,
            "genes": self.gene_names(np.flatnonzero(used)),
            "tables": [{"rows": packed(place[rows]), **table} for rows, table in self._tables],
        }

    def _column(self, column: Covariate) -> dict[str, Any]:
        values = np.where(column.known, column.values, np.nan)[self.shown]
        # Float32 would round a date such as 20240131, so a sheet's quantities go as plain numbers.
        written = (
            packed(values)
            if column.is_factor
            else [None if np.isnan(v) else float(f"{v:.8g}") for v in values.tolist()]
        )
        labels = distinguished(column.levels[: len(palette.LEVELS)], 28) if column.levels else None
        return {
            "name": column.name,
            "levels": column.levels,
            "labels": labels,
            "ticks": distinguished(column.levels, 16) if column.levels else None,
            "values": written,
            "role": column.name in self._roles,
        }


def _subsample(analysis: Analysis, flagged: Ints) -> Ints:
    samples = analysis.adata.obs_names
    priority = np.random.default_rng(analysis.seed).random(len(samples))
    if analysis.correction is not None:  # a random subset too, and the only samples that have corrected scores
        priority[samples.get_indexer(analysis.correction.scores_after.index)] = -1
    priority[flagged] = -2
    return np.sort(np.argsort(priority, kind="stable")[:MAX_SAMPLES])


def _columns(analysis: Analysis) -> list[Covariate]:
    """The columns with a role, then suspects made from others (a date's month), then the rest of the sheet."""
    adata, roles = analysis.adata, analysis.study.roles
    found = {
        name: batch_column(adata, name)
        if name in roles.batch
        else columns.covariate(adata, name, factor=name == roles.block)
        for name in roles.columns
    }
    sheet = {column.name: column for column in columns.usable(adata)[0]}
    if analysis.suspects is not None:
        derived = columns.usable(AnnData(obs=analysis.suspects.values))[0]
        sheet = {column.name: column for column in derived} | sheet
    return list((found | sheet | found).values())[: max(_MAX_COLUMNS, len(found))]
