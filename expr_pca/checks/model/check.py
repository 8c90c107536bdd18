"""The model that the gene tables come from, and the reasons for it."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from itertools import groupby
from typing import Any, ClassVar

import pandas as pd

from expr_pca.checks.check import Check
from expr_pca.checks.findings import Finding
from expr_pca.checks.model.addition import Addition, Kind
from expr_pca.messages import joined
from expr_pca.study.unpacked import Study

#: Beside a table's own adjusted p-value, that of the plain model.
PLAIN_COLUMN = "adj.P.Val.plain"
_HOW_FOUND = {
    Kind.LANES: "Technical replicates, whose counts differed by Poisson noise alone, were summed",
    Kind.SUBJECTS: "Samples of one subject ({name!r}) were modelled by a random intercept",
    Kind.BATCH: "{name!r} was added to the model after the data were seen, since {reason}",
    Kind.WEIGHTS: "Samples were weighted by their batch's precision, since {reason}",
    Kind.HIDDEN_BATCH: "{name!r} was estimated from the data and added to the model, since {reason}",
}


@dataclass(frozen=True, eq=False, repr=False)
class Model(Check):
    """Which model was fitted, and why."""

    name: ClassVar[str] = "model"

    #: As fitted, with any block as a random effect, and as the named columns or the given design have it.
    formula: str
    plain_formula: str
    #: Whether `qc` was free to choose. If not, the additions are advice.
    chosen: bool
    additions: tuple[Addition, ...]
    #: Samples × the columns of the additions.
    columns: pd.DataFrame
    findings: tuple[Finding, ...]

    @property
    def added(self) -> tuple[Addition, ...]:
        return self.additions if self.chosen else ()

    @property
    def is_estimated(self) -> bool:
        """Whether it rests on something that is in neither the sheet nor the ids, so that no design can repeat it."""
        return any(not addition.is_recorded for addition in self.added)

    def describe(self) -> str:
        if not self.chosen:
            against = joined(_change(addition) for addition in self.additions)
            return f"The model is {self.formula}, as given" + (
                f", but the study calls for {against}." if against else "."
            )
        reasons = "; ".join(
            f"{joined(map(_change, alike))}, since {reason}"
            for reason, alike in groupby(self.additions, lambda addition: addition.reason)
        )
        return f"The model is {self.formula}" + (f". It has {reasons}." if reasons else ", as named.")

    def summary(self) -> Mapping[str, Any]:
        listed = [{"kind": str(one.kind), "column": one.name or None, "reason": one.reason} for one in self.additions]
        model = {"formula": self.formula, "plain_formula": self.plain_formula, "chosen": self.chosen}
        return {"model": model | {"added": listed if self.chosen else [], "advised": [] if self.chosen else listed}}

    def tables(self) -> Mapping[str, pd.DataFrame]:
        return {"model_columns.tsv": self.columns} if self.columns.shape[1] else {}

    def methods(self, study: Study) -> Iterator[str]:
        for addition in self.added:
            yield _HOW_FOUND[addition.kind].format(name=addition.name, reason=addition.reason)

    def _shown(self) -> tuple[list[str], pd.DataFrame]:
        return [self.describe(), *map(str, self.findings)], self.columns.head()


def _change(addition: Addition) -> str:
    if addition.kind is Kind.LANES:
        return "the lanes of each library summed"
    if addition.kind is Kind.WEIGHTS:
        return "sample weights"
    role = "the block" if addition.kind is Kind.SUBJECTS else "a batch"
    return f"{addition.name!r} as {role}"
