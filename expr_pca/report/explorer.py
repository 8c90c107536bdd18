"""explore.html: every comparison's genes with their expression values, as one offline page."""

from dataclasses import asdict
from typing import Any

import numpy as np
import orjson
import pandas as pd

from expr_pca.checks.analysis import Analysis
from expr_pca.core import blocks
from expr_pca.core.types import Floats, Ints, Mask, Matrix
from expr_pca.models.top_genes import TopGenes
from expr_pca.pl.results import direction_label
from expr_pca.report import gene_columns
from expr_pca.report.data import PageData, packed
from expr_pca.report.document import document, title
from expr_pca.report.leading import by_best_place, changed_sets, held_sets
from expr_pca.report.values import DIGITS, Coded, distinct_changes
from expr_pca.study import slots
from expr_pca.study.gene_sets import set_title
from expr_pca.study.units import unit

#: The most that the page's data may take: with the script, the page stays under 15 MB.
MAX_BYTES = 14_850_000
#: A float32 in base64.
_NUMBER_BYTES = 16 / 3
#: The JSON around a gene set's name and members.
_SET_BYTES = 40
_SCRIPTS = ("saving.js", "values.js", "search.js", "explorer.js")


def render_explorer(analysis: Analysis) -> str:
    """The gene explorer: one HTML page that needs no other file and no network. It holds expression values."""
    data, adata = PageData(analysis), analysis.adata
    tops = [*analysis.top.values(), *([analysis.top_pc1] if analysis.top_pc1 else [])]
    lost, sets = _filtered_out(analysis), held_sets(analysis, tops)
    room = MAX_BYTES - len(orjson.dumps([data.as_json(), data.gene_names(), lost]))
    room -= sum(len(name) + int(_NUMBER_BYTES * len(members)) + _SET_BYTES for (_, name), members in sets.items())
    orders = [adata.var_names.get_indexer(top.table.index) for top in tops]
    kept, coded, correction = _values(analysis, tops, by_best_place(adata.n_vars, orders), data.shown, room)
    is_kept = np.isin(np.arange(adata.n_vars), kept)
    comparisons = [_comparison(top, order, is_kept, data) for top, order in zip(tops, orders, strict=True)]
    comparisons = comparisons or [_untested(kept, data)]
    for comparison, top in zip(comparisons, tops, strict=False):
        comparison["changedSets"] = changed_sets(top, list(sets))
    content = data.as_json()
    content["genes"]["average"] = packed(_averages(analysis, tops, kept))
    content |= {
        "comparisons": comparisons,
        "roles": asdict(analysis.study.roles),
        "unit": unit(adata).expression,
        "values": coded.as_json(),
        "correction": correction and correction.as_json(),
        "absent": [*lost, *_left_out(is_kept, data)],
        "sets": [
            {"name": set_title(name), "genes": packed(np.searchsorted(kept, members[is_kept[members]]))}
            for (_, name), members in sets.items()
        ],
    }
    return document(
        "explorer",
        _SCRIPTS,
        title=title("Genes", analysis),
        verdict=analysis.verdict,
        holds=_holds(analysis, len(data.shown), len(kept)),
        correction=correction and analysis.correction and analysis.correction.description,
        data=content,
        matrices={"values": coded.text} | ({"changes": correction.text} if correction else {}),
    )


def _values(
    analysis: Analysis, tops: list[TopGenes], ranked: Ints, samples: Ints, room: int
) -> tuple[Ints, Coded, Coded | None]:
    """The genes that fit in `room` bytes, their values, and what the trial correction changes, if there was one."""
    # A gene has its average, two numbers for each matrix, and in each table its row and all but the average.
    per_gene = DIGITS * len(samples) + _NUMBER_BYTES * (5 + sum(len(_headings(top)) for top in tops))
    kept = np.sort(ranked[: max(int(room / per_gene), 1)])
    before = _excerpt(analysis.adata.X, samples, kept)
    if analysis.correction is None or analysis.correction.values_after is None:
        return kept, Coded.of(before), None
    after = _excerpt(analysis.correction.values_after, samples, kept)
    distinct, columns = distinct_changes(before, after)
    changes = after[distinct] - before[distinct]
    if (n_genes := max(int(room / (per_gene + DIGITS * len(distinct))), 1)) < len(kept):
        fits = np.isin(kept, ranked[:n_genes])
        kept, before, changes = kept[fits], before[:, fits], changes[:, fits]
    return kept, Coded.of(before), Coded.of(changes, columns)


def _averages(analysis: Analysis, tops: list[TopGenes], kept: Ints) -> pd.Series:
    if tops:
        return tops[0].table["AveExpr"].reindex(analysis.adata.var_names[kept])
    return pd.DataFrame(blocks.dense(blocks.take_genes(analysis.adata.X, kept))).mean()


def _headings(top: TopGenes) -> dict[str, str]:
    return gene_columns.headings(top.table, n_fold_changes=0)


def _excerpt(x: Matrix, samples: Ints, genes: Ints) -> Floats:
    x = x if len(genes) == x.shape[1] else blocks.take_genes(x, genes)
    return blocks.dense(x if len(samples) == x.shape[0] else x[samples])


def _comparison(top: TopGenes, order: Ints, is_kept: Mask, data: PageData) -> dict[str, Any]:
    """`order` holds the positions of the table's genes."""
    table, shown = top.table if is_kept.all() else top.table[is_kept[order]], _headings(top)
    # The tables share one column of averages.
    columns = [c._replace(values=None) if c.key == "AveExpr" else c for c in gene_columns.gene_columns(table, shown)]
    position = data.add_genes(order[is_kept[order]], columns)
    return {
        "name": top.comparison.name,
        "title": top.comparison.title,
        "direction": direction_label(table) or top.comparison.title,
        "columns": top.comparison.columns,
        "summary": gene_columns.summary(top),
        "table": position,
        "plots": [{"title": plot.title, "spec": plot.spec} for plot in gene_columns.plots(top.table, shown, position)],
        **gene_columns.positions(table, shown),
    }


def _untested(genes: Ints, data: PageData) -> dict[str, Any]:
    """In place of the comparisons, where none could be made."""
    table = data.add_genes(genes, [gene_columns.GeneColumn("AveExpr", "Average", "number", None)])
    about = {"name": "all", "title": "None", "summary": "No genes were tested: the report says why."}
    return about | {"columns": [], "table": table, "plots": [], "effect": None, "adjusted": None}


def _filtered_out(analysis: Analysis) -> list[dict[str, Any]]:
    if not (filtered := slots.record(analysis.adata, "filtered")):
        return []
    why = "was filtered out before testing, since too few samples express it. It has no values here and no result."
    return [{"ids": filtered["ids"], "symbols": filtered["symbols"], "label": "filtered out", "why": why}]


def _left_out(is_kept: Mask, data: PageData) -> list[dict[str, Any]]:
    rest = np.flatnonzero(~is_kept)
    why = f"was tested, but is not among the {is_kept.sum():,} leading genes that this page holds. The tables have it."
    return [{**data.gene_names(rest), "label": "not on this page", "why": why}] if len(rest) else []


def _holds(analysis: Analysis, n_samples: int, n_genes: int) -> str:
    adata = analysis.adata
    genes = f"{n_genes:,} genes" if n_genes == adata.n_vars else f"the leading {n_genes:,} of {adata.n_vars:,} genes"
    samples = f"{n_samples:,}" if n_samples == adata.n_obs else f"a random {n_samples:,} of {adata.n_obs:,}"
    return f"{genes} in {samples} samples"
