"""A gene model in words, for a methods paragraph."""

from expr_pca.messages import joined
from expr_pca.models.fit import Fit


def describe_model(fit: Fit) -> str:
    """After "tested with"."""
    options = {
        "voom precision weights (Law 2014)": fit.voom is not None,
        "no residual degrees of freedom for exact zeros (Lun and Smyth 2017)": fit.data.zeros,
        "precision weights from each study's own mean-variance trend": fit.data.by_study,
        "a prior variance that follows average expression": fit.trend,
        "a robust prior (Phipson 2016)": fit.robust,
        f"a consensus correlation of {fit.correlation or 0:.3f} within {fit.block!r} (Smyth 2005)": fit.data.blocking,
    }
    used = joined(option for option, is_used in options.items() if is_used)
    model = f"the linear model {fit.formula}"
    if fit.random:
        random = joined(f"({effect.label})" for effect in fit.random)
        effects = "random effect" if len(fit.random) == 1 else "random effects"
        model += f" with the {effects} {random}, fitted to each gene by REML with Satterthwaite's degrees of freedom"
    return f"{model}, using {used}" if used else model
