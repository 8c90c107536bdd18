"""What a correction does to the columns of the sheet that it was not told about."""

import re
from collections.abc import Sequence
from dataclasses import replace
from enum import StrEnum

import numpy as np
import pandas as pd

from expr_pca.checks.suspects.ranking import Candidate
from expr_pca.core.batch.anova import max_width, width
from expr_pca.core.batch.audit import NEARLY_CONFOUNDED
from expr_pca.core.correction.audit import terms
from expr_pca.core.correction.overlap import Overlap
from expr_pca.core.correction.removal import Removal
from expr_pca.core.covariate import Covariate
from expr_pca.core.linear.pvalues import adjust_bh
from expr_pca.core.types import Floats

#: Effects that shrink by less than this count as kept, as those of a phenotype do; from a third on, as removed.
_TOLERATED_LOSS, _SERIOUS_LOSS = 0.15, 1 / 3
#: Past this overlap the study has little power to show that a column matters, so it is not asked to.
_INSEPARABLE = 1 - 1 / NEARLY_CONFOUNDED
#: A column matters if this share of the genes follows it at an FDR of 5%. Sex moves about as many.
_LEAST_GENES = 0.001
#: This many levels of at most two samples each are individuals, whatever the column is called.
_MANY_SMALL_LEVELS = 6

#: Only its name can tell whether a column that coincides with the batches is a record of them.
_PROCESSING = re.compile(
    r"\b(reads?|depth|mapped|counts?|librar(y|ies)|lib|rin|dv200|platform|protocol|layout|scan(ner)?|study|series"
    r"|norm|size.?factors?|sv\d+|w\d+)\b"
)
_INDIVIDUALS = re.compile(
    r"\b(subject|patient|donor|individual|participant|person|mouse|animal|pair|litter|cage|family|specimen|sample"
    r"|rep(licate)?|id)s?\d*\b"
)
_DATE = re.compile(r"\d{4}[-/.]\d\d?[-/.]\d\d?\b.*|\d\d?[-/.]\d\d?[-/.]\d{2,4}\b.*")


class Nature(StrEnum):
    #: A record of how the samples were processed: losing it is the point.
    PROCESSING = "processing"
    #: Who each sample came from: those of one batch always lose what they share by chance.
    INDIVIDUALS = "individuals"
    BIOLOGY = "possibly biology"


def other_columns(before: Floats, after: Floats, model: Removal, sheet: Sequence[Covariate]) -> pd.DataFrame:
    """A row for each of the `sheet`'s columns that loses a part of its effects worth telling."""
    rows = {}
    for column in sheet:
        known = column.known
        if known.sum() < 3 or width([*model.columns, column]) > max_width(len(known)):
            continue
        samples = slice(None) if known.all() else known
        if row := _loss(before[samples], after[samples], model.take(known), column.take(known)):
            rows[column.name] = row
    names = ["nature", "before", "after", "lost", "confounded", "removed"]
    return pd.DataFrame.from_dict(rows, orient="index", columns=names)


def _loss(before: Floats, after: Floats, model: Removal, column: Covariate) -> list[object] | None:
    overlap = Overlap.of(model, column)
    if not (overlap.shares >= _TOLERATED_LOSS).any():
        return None
    if overlap.is_confounded or overlap.shares.mean() >= _INSEPARABLE:
        lost, serious = float(overlap.shares.mean()), True
    else:
        lost = overlap.lost(before)
        serious = lost >= _SERIOUS_LOSS or overlap.shares[0] >= _INSEPARABLE
        if not (serious or lost >= _TOLERATED_LOSS) or not _matters(before, model, column):
            return None
    nature = _nature(column)
    shares = [terms(x, [column], model.keep)[0].share for x in (before, after)]
    return [str(nature), *shares, lost, overlap.is_confounded, bool(serious and nature is Nature.BIOLOGY)]


def _matters(x: Floats, model: Removal, column: Covariate) -> bool:
    """Whether genes follow the column within the batches."""
    if replace(model, keep=(*model.keep, column)).residual_df < 1:
        return False
    _, p = terms(x, [column], model.columns)[0].moderated_f_test()
    return bool(np.count_nonzero(adjust_bh(p) < 0.05) > _LEAST_GENES * len(p))


def _nature(column: Covariate) -> Nature:
    words = re.sub(r"(?<=[a-z])(?=[A-Z])|_", " ", column.name).casefold()
    is_date = column.levels is not None and all(map(_DATE.fullmatch, column.levels))
    if Candidate(column, "date" if is_date else "factor", column.name).is_technical or _PROCESSING.search(words):
        return Nature.PROCESSING
    has_small_levels = column.n_levels >= max(_MANY_SMALL_LEVELS, len(column.values) / 2)
    if column.is_factor and (has_small_levels or _INDIVIDUALS.search(words)):
        return Nature.INDIVIDUALS
    return Nature.BIOLOGY
