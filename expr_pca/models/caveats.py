"""What a reader of a gene table should know about it."""

import warnings
from collections.abc import Iterable
from enum import StrEnum
from typing import NamedTuple, Self

from expr_pca.messages import StudyWarning


class CaveatKind(StrEnum):
    #: The values were corrected for batch before the fit.
    CORRECTED = "corrected"
    NOT_CONVERGED = "not_converged"
    #: The effect depends on another variable, and was taken at some setting of it.
    INTERACTION = "interaction"
    #: A level of expression was tested, not a difference.
    MEAN = "mean"
    UNTESTED = "untested"
    #: `P.Value` is too small, since a component of the same genes was tested.
    UNCALIBRATED = "uncalibrated"
    NOISY_COMPONENT = "noisy_component"
    UNSTABLE_COMPONENT = "unstable_component"


class Caveat(NamedTuple):
    kind: CaveatKind
    text: str

    def warn(self) -> Self:
        warnings.warn(self.text, StudyWarning, stacklevel=4)
        return self


def caveat_attrs(caveats: Iterable[Caveat]) -> dict[str, list[str]]:
    """For a table's `attrs`: each sentence once, and its kind."""
    distinct = dict.fromkeys(caveats)
    return {"caveats": [c.text for c in distinct], "caveat_kinds": [str(c.kind) for c in distinct]}
