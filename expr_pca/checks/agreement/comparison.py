"""What is found of one batch column, and the thresholds that judge it."""

from dataclasses import dataclass
from enum import StrEnum
from typing import Any

import pandas as pd

from expr_pca.core.agreement import Interaction, Replication
from expr_pca.core.covariate import Covariate

#: Well under 5%, since the test errs a little where one of two small batches is much noisier.
ALPHA = 0.02
#: Above this concordance of the strongest genes, a difference is too small to speak of, however sure it is.
_SAME = 0.95
#: Below this the batches disagree. Effects of half the size in one batch give 0.8, and none at all give 0.
_DIFFERENT = 0.75
#: With less correlation than this to expect, the batches hold too little effect to be seen to agree.
_LEAST_EXPECTED = 0.5
#: A batch is noisier from twice the variance of a typical one. Weights gain little short of that.
_NOISIER, _NOISE_ALPHA = 2.0, 0.005
#: What the precision weights leave is worth weights of its own from this ratio on.
_WORTH_WEIGHTS = 1.5


class Outcome(StrEnum):
    DISAGREE = "disagree"
    DIFFER_SLIGHTLY = "differ slightly"
    AGREE = "agree"
    CANNOT_TELL = "cannot tell"


@dataclass(frozen=True, eq=False)
class Comparison:
    """One phenotype's effects in the batches of one column."""

    phenotype: Covariate
    batch: Covariate
    interaction: Interaction
    #: The genes that it was judged on.
    genes: pd.Index
    n_tests: int = 1

    @property
    def p_value(self) -> float:
        """Adjusted for the other phenotypes and batch columns."""
        return min(self.interaction.p_value * self.n_tests, 1.0)

    @property
    def clearest(self) -> Replication:
        return self.interaction.replications[0]

    @property
    def outcome(self) -> Outcome:
        one = self.clearest
        if self.p_value <= ALPHA and one.strong_concordance < _SAME:
            is_large = min(one.concordance, one.strong_concordance) < _DIFFERENT
            return Outcome.DISAGREE if is_large else Outcome.DIFFER_SLIGHTLY
        is_seen = one.expected_correlation >= _LEAST_EXPECTED and one.concordance >= _DIFFERENT
        return Outcome.AGREE if is_seen else Outcome.CANNOT_TELL

    def batches(self, one: Replication) -> tuple[str, list[str]]:
        """The batch, and those that it is set against."""
        levels = self.batch.levels or ()
        return levels[one.batch], [levels[i] for i in one.others]

    def contrast(self, one: Replication) -> str:
        levels = self.phenotype.levels or ()
        return f"{levels[one.pair[0]]} vs {levels[one.pair[1]]}" if one.pair else "slope"

    @property
    def table(self) -> pd.DataFrame:
        """The clearest disagreement first."""
        return pd.DataFrame(
            {
                "phenotype": self.phenotype.name,
                "comparison": self.contrast(one),
                "column": self.batch.name,
                "batch": self.batches(one)[0],
                "against": ", ".join(self.batches(one)[1]),
                "correlation": one.correlation,
                "expected_correlation": one.expected_correlation,
                "concordance": min(one.concordance, one.strong_concordance),
            }
            for one in self.interaction.replications
        )

    def figures(self) -> dict[str, Any]:
        one = self.clearest
        return {
            "phenotype": self.phenotype.name,
            "columns": [self.batch.name],
            "outcome": str(self.outcome),
            "p_value": self.p_value,
            "batch": self.batches(one)[0],
            "comparison": self.contrast(one),
            "correlation": one.correlation,
            "expected_correlation": one.expected_correlation,
            "concordance": min(one.concordance, one.strong_concordance),
        }


@dataclass(frozen=True, eq=False)
class NoisyBatches:
    batch: Covariate
    #: By batch: its residual variance over a typical batch's; and the same once precision weights are allowed for.
    ratios: pd.Series
    remaining: pd.Series
    p_value: float

    @property
    def is_uneven(self) -> bool:
        return bool(self.p_value < _NOISE_ALPHA and self.ratios.max() >= _NOISIER)

    @property
    def needs_weights(self) -> bool:
        return self.is_uneven and bool(self.remaining.max() >= _WORTH_WEIGHTS)
