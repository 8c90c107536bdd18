"""`ep.correct`: correct a study for its batches, and audit the result."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Unpack

from anndata import AnnData

from expr_pca import pp, tl
from expr_pca.checks.check import Checks
from expr_pca.checks.correction.check import CorrectionAudit
from expr_pca.messages import InputError, listing
from expr_pca.study import slots
from expr_pca.study.columns import Columns
from expr_pca.study.options import one_of
from expr_pca.study.roles import Roles
from expr_pca.study.unpacked import Study
from expr_pca.workflow.options import InputOptions
from expr_pca.workflow.source import Source

METHODS = ("linear", "combat", "combat-seq")
LAYER = "corrected"


@dataclass(frozen=True, eq=False)
class Corrected:
    #: The data, with the layer "corrected".
    adata: AnnData
    audit: CorrectionAudit


def correct(
    source: Any,
    samples: Any = None,
    *,
    batch: Columns,
    keep: Columns,
    method: str = "linear",
    covariates: Columns = None,
    reference: Mapping[str, str] | None = None,
    mean_only: bool = False,
    seed: int = 0,
    **inputs: Unpack[InputOptions],
) -> Corrected:
    """Read a study, normalise it as the method needs, remove `batch` while protecting `keep`, and audit the result.

    The parameters are those of `ep.qc` and of the method's function in `pp`. `reference` is `{column: level}`.
    """
    given, roles = Source(source, samples, inputs), Roles.of(keep, batch, covariates)
    _check_options(one_of("method", method, METHODS), roles, reference or {}, mean_only)
    adata = given.read(roles.columns)
    values = inputs.get("values", "auto")
    if method != "combat-seq":
        given.normalize(adata, roles.phenotype)
    elif values not in ("auto", "counts") or inputs.get("quantile") or inputs.get("missing_as_zero"):
        raise InputError("ComBat-seq takes complete counts as they are. For other values, use --method combat.")
    elif values == "counts":
        adata.layers[slots.COUNTS] = adata.X
    _apply(adata, method, roles, next(iter((reference or {}).values()), None), mean_only)
    return Corrected(adata, tl.audit_correction(adata, LAYER, seed=seed))


def trial_correction(study: Study, earlier: Checks, method: str) -> CorrectionAudit | None:
    """For `qc`: the audit of a correction that protects the phenotypes and covariates, if there is a batch effect."""
    if method == "none" or not any(finding.kind == "batch_effect" for finding in earlier.findings):
        return None
    adata, roles = study.adata, study.roles
    layers = {name: values for name, values in adata.layers.items() if name not in (None, LAYER)}
    twin = AnnData(adata.X, adata.obs, adata.var.copy(), dict(adata.uns), layers=layers)
    twin.obsm, twin.varm = dict(adata.obsm), dict(adata.varm)
    _apply(twin, method, Roles((*roles.phenotype, *roles.covariates), roles.batch))
    return tl.audit_correction(twin, LAYER, seed=study.seed)


def _check_options(method: str, roles: Roles, reference: Mapping[str, str], mean_only: bool) -> None:
    """An option that the method would ignore is an error."""
    if roles.covariates and method != "linear":
        raise InputError("Only --method linear can remove a --covariate. To protect it instead, give it to --keep.")
    if (reference or mean_only) and method != "combat":
        raise InputError("--reference and --mean-only are options of --method combat.")
    if strays := set(reference) - set(roles.batch):
        raise InputError(
            f"--reference names the batch to keep as it is, and {listing(strays)} is not a --batch column."
        )


def _apply(adata: AnnData, method: str, roles: Roles, reference: str | None = None, mean_only: bool = False) -> None:
    batch, keep = list(roles.batch), list(roles.phenotype) or None
    match method:
        case "linear":
            pp.remove_batch_effect(adata, batch, keep=keep, covariates=roles.covariates, key_added=LAYER)
        case "combat":
            pp.combat(adata, batch, keep=keep, reference=reference, mean_only=mean_only, key_added=LAYER)
        case "combat-seq":
            pp.combat_seq(adata, batch, keep=keep, key_added=LAYER)
