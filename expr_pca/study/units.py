"""The unit of the analysed values, so that no label claims one that is not known."""

from enum import StrEnum

from anndata import AnnData

from expr_pca.study import slots


class Unit(StrEnum):
    LOG2 = "log2"
    LN = "ln"
    LOG10 = "log10"
    Z_SCORE = "z-score"
    #: Values between 0 and 1, such as methylation's beta values.
    PROPORTION = "proportion"
    #: Taken for a log scale, whose base nothing tells.
    UNKNOWN = "unknown"

    @property
    def expression(self) -> str:
        """What a value is, for an axis or after "Average": "log₂ expression"."""
        return _WORDS[self][0]

    @property
    def effect(self) -> str:
        """What `logFC` is: "log₂ fold change"."""
        return _WORDS[self][1]

    @property
    def units(self) -> str:
        """For after a number: "0.3 log2 units"."""
        return _WORDS[self][2]


_WORDS = {
    Unit.LOG2: ("log₂ expression", "log₂ fold change", "log2 units"),
    Unit.LN: ("ln expression", "ln fold change", "ln units"),
    Unit.LOG10: ("log₁₀ expression", "log₁₀ fold change", "log10 units"),
    Unit.Z_SCORE: ("z-score", "difference in z-score", "standard deviations"),
    Unit.PROPORTION: ("proportion", "difference in proportion", "in proportion"),
    Unit.UNKNOWN: ("expression (input's scale)", "logFC (input's scale)", "units of the input"),
}


def unit(adata: AnnData) -> Unit:
    """The unit of `X`, and of layers made from it, as `pp.normalize` recorded it."""
    record = slots.record(adata, "normalize") or {}
    logged_here = record.get("values") in ("counts", "linear")
    return Unit(record.get("unit", Unit.LOG2 if logged_here else Unit.UNKNOWN))
