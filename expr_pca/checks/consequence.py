"""How far a gene table changes under another analysis, and whether that changes the answer."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from scipy import special

from expr_pca.core.linear.pvalues import adjust_bh
from expr_pca.core.types import Floats
from expr_pca.messages import counted
from expr_pca.models.top_genes import FDR

#: The answer changes if this share of a table's genes is overturned, and this many. Any change moves a tenth or so
#: across the threshold, and a handful come and go by chance in a table that should be empty.
_SHARE, _LEAST_GENES = 0.25, 5
#: A gene that enters is revealed if its adjusted p-value was past this.
_FAR_OFF = 2 * FDR
#: It also changes if samples move the typical fold change of the table's genes by this share.
_SHIFT = 0.1
#: A measured quantity that inflates a comparison's variance beyond this (R² 0.6) sets the groups apart. A real effect
#: does that to whatever it changes, so the genes that go with the quantity in the model prove nothing.
INSEPARABLE = 2.5


@dataclass(frozen=True, eq=False)
class Tested:
    """One comparison under one analysis, gene by gene."""

    p_values: Floats
    #: None for a test of several differences.
    effects: Floats | None = None
    #: The variance of the comparison, for a residual variance of 1.
    variance: float = 1.0


@dataclass(frozen=True)
class Consequence:
    """The genes of a comparison that are significant before and after some change."""

    comparison: str
    n_before: int
    n_remain: int
    n_enter: int
    #: Those that leave for a better reason than lost precision, and those that enter from far off.
    n_overturned: int
    n_revealed: int
    #: The median relative change in the fold changes of the genes that were significant.
    shift: float

    @classmethod
    def between(cls, comparison: str, before: Tested, after: Tested) -> Self:
        old, new = adjust_bh(before.p_values), adjust_bh(after.p_values)
        was, is_now = old < FDR, new < FDR
        # Fewer samples or one more term lose genes even if nothing is wrong, so judge at the old precision.
        gain = np.sqrt(max(after.variance / before.variance, 1))
        as_precise = adjust_bh(2 * special.ndtr(special.ndtri(after.p_values / 2) * gain))
        shift = 0.0
        if before.effects is not None and after.effects is not None and (was & ~np.isnan(new)).sum() >= _LEAST_GENES:
            shift = float(np.nanmedian(after.effects[was] / before.effects[was])) - 1
        masks = was, was & is_now, is_now & ~was, was & (as_precise >= FDR), is_now & (old >= _FAR_OFF)
        n_before, n_remain, n_enter, n_overturned, n_revealed = (int(mask.sum()) for mask in masks)
        return cls(comparison, n_before, n_remain, n_enter, n_overturned, n_revealed, shift)

    def weight(self, *, of_samples: bool) -> float:
        """1 or more if the answer changes.

        A term that only brings out more genes leaves those reported true. Samples that hide genes or move the fold
        changes make the table wrong.
        """
        lost = self.n_overturned / max(_SHARE * self.n_before, _LEAST_GENES)
        gained = self.n_revealed / max(_SHARE * (self.n_remain + self.n_enter), _LEAST_GENES)
        return max(lost, gained, abs(self.shift) / _SHIFT) if of_samples else lost

    def describe(self, *, of_samples: bool, whose: str) -> str:
        """A clause to follow "Without 'S23',". The genes before are `whose`: "the", or "the plain model's"."""
        if not self.n_before and not self.n_enter:
            return f"{self.comparison!r} still has no significant gene"
        if not self.n_before:
            return f"{self.comparison!r} goes from no significant gene to {self.n_enter:,}"
        genes = f"{whose} {counted(self.n_before, 'gene')} for {self.comparison!r}"
        remain, enter = ("remains" if self.n_remain == 1 else "remain"), ("enters" if self.n_enter == 1 else "enter")
        text = f"{self.n_remain:,} of {genes} {remain} and {self.n_enter:,} {enter}"
        if of_samples and abs(self.shift) >= _SHIFT:
            return f"{text}, and their fold changes {'grow' if self.shift > 0 else 'shrink'} by {abs(self.shift):.0%}"
        is_mostly_precision = self.n_remain < (1 - _SHARE) * self.n_before and self.weight(of_samples=of_samples) < 1
        if is_mostly_precision and self.n_before - self.n_remain > max(2 * self.n_overturned, _LEAST_GENES):
            return f"{text}; most that leave only lose precision"
        return text

    def figures(self) -> dict[str, Any]:
        counts = {"genes": self.n_before, "remain": self.n_remain, "enter": self.n_enter}
        return {"comparison": self.comparison, **counts, "overturned": self.n_overturned, "shift": self.shift}
