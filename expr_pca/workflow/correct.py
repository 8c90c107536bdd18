"""Correct a study for its batches, and audit the result."""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

from anndata import AnnData

from expr_pca import pp, tl
from expr_pca.messages import InputError, listing
from expr_pca.study import slots
from expr_pca.workflow.load import Source
from expr_pca.workflow.roles import Roles

if TYPE_CHECKING:
    from expr_pca.tl._audit_correction import CorrectionAudit

#: Each method's function in `pp`.
METHODS = {"linear": "remove_batch_effect", "combat": "combat", "combat-seq": "combat_seq"}
LAYER = "corrected"


def method_options(method: str, roles: Roles, reference: Mapping[str, str], mean_only: bool) -> dict[str, Any]:
    """The arguments for a method's function. One that the method would ignore is an error."""
    if roles.covariates and method != "linear":
        raise InputError("Only --method linear can remove a --covariate. To protect it instead, give it to --keep.")
    if (reference or mean_only) and method != "combat":
        raise InputError("--reference and --mean-only are options of --method combat.")
    if strays := set(reference) - set(roles.batch):
        raise InputError(
            f"--reference names the batch to keep as it is, and {listing(strays)} is not a --batch column."
        )
    if method == "combat":
        return {"reference": next(iter(reference.values()), None), "mean_only": mean_only}
    return {"covariates": roles.covariates} if roles.covariates else {}


def correct_source(
    source: Source, roles: Roles, method: str, seed: int, **options: Any
) -> tuple[AnnData, CorrectionAudit]:
    """Read, normalise as the method needs, and correct, protecting the phenotypes."""
    adata = source.read(roles.columns)
    if method != "combat-seq":
        source.normalize(adata, roles.phenotype)
    elif source.values not in ("auto", "counts") or source.quantile or source.missing_as_zero:
        raise InputError("ComBat-seq takes complete counts as they are. For other values, use --method combat.")
    elif source.values == "counts":
        adata.layers[slots.COUNTS] = adata.X
    return adata, _correct(adata, method, roles.batch, roles.phenotype, seed, **options)


def preview(adata: AnnData, roles: Roles, method: str, seed: int) -> CorrectionAudit:
    """The audit of a correction that protects the phenotypes and covariates. `adata` gets no corrected layer."""
    layers = {name: values for name, values in adata.layers.items() if name not in (None, LAYER)}
    twin = AnnData(adata.X, adata.obs, adata.var.copy(), dict(adata.uns), layers=layers)
    twin.obsm, twin.varm = dict(adata.obsm), dict(adata.varm)
    return _correct(twin, method, roles.batch, [*roles.phenotype, *roles.covariates], seed)


def _correct(
    adata: AnnData, method: str, batch: Sequence[str], keep: Sequence[str], seed: int, **options: Any
) -> CorrectionAudit:
    getattr(pp, METHODS[method])(adata, list(batch), keep=list(keep) or None, key_added=LAYER, **options)
    return tl.audit_correction(adata, LAYER, seed=seed)
