"""Decide which axis of a matrix holds the samples."""

import re
from collections.abc import Sequence

from expr_pca.io import checks
from expr_pca.io.ids import Match
from expr_pca.io.parsed import Parsed
from expr_pca.io.sheet import Key, Sheet, matching
from expr_pca.messages import InputError, counted, option
from expr_pca.study.matrix import looks_transposed

#: One such column may describe genes, and samples may have such names; several beside the values describe samples.
_OF_SAMPLES = frozenset(["sample", *checks.COVARIATES])


def oriented(
    parsed: Parsed,
    sheets: list[list[Sheet]],
    genes: str,
    in_use: Sequence[str],
    sample_id: str | None,
    where: str,
    notes: list[str],
) -> tuple[Parsed, Sheet | None, Key | None]:
    """With the samples in `obs`; and the sheet that matches them, with its column of ids."""
    usual, other = ("columns", "rows") if parsed.format == "AnnData" else ("rows", "columns")
    if genes == other:
        _note_raw(parsed, notes)
        parsed = checks.transposed(parsed)
    in_doubt = genes == "auto" and not parsed.oriented
    if not sheets:
        if in_doubt:
            _check_usual(parsed, in_use, where, notes)
        return parsed, None, None
    if (first := sheets[0][0]).by_position:
        n_obs, n_var = parsed.x.shape
        sheet, key, flip = first, None, in_doubt and n_obs != len(first.table) == n_var
    else:
        sheet, key = matching(sheets, parsed.obs.index.tolist(), sample_id)
        flip = False
        is_perfect = key.match.quality == (len(parsed.obs), 0)
        n_listed = sum(max(max(sheet.table.shape) for sheet in source) for source in sheets)
        if in_doubt and not is_perfect and len(parsed.var) <= 10 * n_listed:
            across = matching(sheets, parsed.var.index.tolist(), sample_id)
            flip = _share(across[1].match, len(parsed.var)) > max(_share(key.match, len(parsed.obs)), (0.5, 0))
            sheet, key = across if flip else (sheet, key)
    if flip:
        _note_raw(parsed, notes)
        notes.append(f"The sample sheet matches the {usual} of the matrix, so its genes are taken to be in {other}.")
    return checks.transposed(parsed) if flip else parsed, sheet, key


def _note_raw(parsed: Parsed, notes: list[str]) -> None:
    if "raw" in parsed.slots:
        notes.append(
            f"An AnnData's raw cannot be transposed with it, and is left out; {option('layer', 'raw')} reads it."
        )


def _share(found: Match, n_ids: int) -> tuple[float, int]:
    return len(found.pairs) / n_ids, -found.distance if found.pairs else 0


def _check_usual(parsed: Parsed, in_use: Sequence[str], where: str, notes: list[str]) -> None:
    """With no sheet to tell, stop if the genes seem not to be where the format usually has them."""
    n_obs, n_var = parsed.x.shape
    is_table = parsed.format != "AnnData"
    misplaced = [name for name in in_use if name in parsed.var and name not in parsed.obs]
    described = [
        name for name in parsed.header or [] if re.sub(r"[\W_]*(id|name)$", "", name.casefold()) in _OF_SAMPLES
    ]
    if len(described) > 1 and not set(described) <= set(parsed.obs.index):
        misplaced += described
    if misplaced or looks_transposed(n_obs, n_var):
        axes = f"{n_var:,} rows and {n_obs:,} columns" if is_table else f"{n_obs:,} obs (rows) and {n_var:,} var"
        clue = f", and {misplaced[0]!r} describes its {'rows' if is_table else 'var'}" if misplaced else ""
        raise InputError(
            f"{where} has {axes}{clue}, so it looks transposed. Say where the genes are: "
            f"{option('genes', 'rows')} or {option('genes', 'columns')}."
        )
    if is_table:
        notes.append(
            f"The table's rows are taken as {counted(n_var, 'gene')}, its columns as {counted(n_obs, 'sample')}."
        )
