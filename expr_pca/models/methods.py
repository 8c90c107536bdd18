"""A gene model in words, for a methods paragraph."""

from expr_pca.messages import joined
from expr_pca.models.fit import Fit


def describe_model(fit: Fit) -> str:
    """After "tested with"."""
    options = {
        "voom precision weights (Law 2014)": fit.voom is not None,
        "a prior variance that follows average expression": fit.trend,
        "a robust prior (Phipson 2016)": fit.robust,
        f"a consensus correlation of {fit.correlation or 0:.3f} within {fit.block!r} (Smyth 2005)": fit.block,
    }
    used = joined(option for option, is_used in options.items() if is_used)
    return f"the linear model {fit.formula}" + (f", using {used}" if used else "")
