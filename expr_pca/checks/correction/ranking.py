"""Which of several corrections does best?"""

from collections.abc import Mapping

import numpy as np
import pandas as pd

from expr_pca.checks.correction.check import CorrectionAudit

#: A phenotype with under this share of the variance has too little effect to tell how much of it is kept.
_LEAST_SHARE = 0.005
#: Losses this close are within the noise of the splits, and the simpler method comes first.
_TIE = 0.02


def rank_corrections(audits: Mapping[str, CorrectionAudit]) -> pd.DataFrame:
    """By method, the best first. The audits are given simplest first.

    `batch_left` is the part of the batches' variance that is left in held-out samples, `biology_kept` the size of the
    phenotypes' effects there, and `invented` what a shuffled phenotype gains, as a part of its share by chance. `loss`
    adds up their distances from 0, 1 and 0.
    """
    table = pd.DataFrame.from_dict({method: _figures(audit) for method, audit in audits.items()}, orient="index")
    distances = [table["batch_left"], (table["biology_kept"] - 1).abs(), table["invented"].clip(lower=0)]
    # A figure counts only if every method has it.
    table["loss"] = pd.concat(distances, axis=1).dropna(axis=1).sum(axis=1)
    is_tied = table["loss"] <= table["loss"].min() + _TIE
    return pd.concat([table[is_tied], table[~is_tied].sort_values("loss")]).rename_axis("method")


def _figures(audit: CorrectionAudit) -> dict[str, float]:
    batch, biology = audit.batch_left.sum(min_count=1), audit.biology_left.sum(min_count=1)
    shuffled = audit.phenotype[["shuffled_before", "shuffled_after"]].sum(min_count=1)
    has_effect = biology["before"] >= _LEAST_SHARE
    return {
        "batch_left": batch["held_out"] / max(batch["before"], _LEAST_SHARE),
        "biology_kept": np.sqrt(biology["held_out"] / biology["before"]) if has_effect else np.nan,
        "invented": shuffled["shuffled_after"] / shuffled["shuffled_before"] - 1,
    }
