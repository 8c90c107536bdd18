"""`ep.correct`: correct a study for its batches, and audit the result."""

import warnings
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any, Unpack

import numpy as np
import pandas as pd
from anndata import AnnData

from expr_pca import pp, tl
from expr_pca.checks.check import Checks
from expr_pca.checks.correction.check import CorrectionAudit
from expr_pca.checks.correction.check import run as run_audit
from expr_pca.checks.correction.ranking import rank_corrections
from expr_pca.core.correction.removal import Removal
from expr_pca.core.normalize import log_cpm
from expr_pca.core.types import Matrix
from expr_pca.formula.parsing import quote
from expr_pca.messages import InputError, StudyWarning, listing, log, option, quoted
from expr_pca.study import columns, correcting, slots
from expr_pca.study.columns import Columns, names
from expr_pca.study.corrected import mark, origin, set_origin
from expr_pca.study.matrix import library_sizes
from expr_pca.study.options import one_of
from expr_pca.study.unpacked import Study
from expr_pca.study.unwanted import Controls
from expr_pca.workflow.options import InputOptions
from expr_pca.workflow.source import Source

#: Those that need only the batches, and then all of them; the simplest first.
METHODS = ("linear", "combat", "combat-seq")
_ALL_METHODS = (*METHODS, "ruv")
#: The audit's figures are settled by evenly spaced genes that fill this many cells.
_AUDIT_CELLS = 500_000
LAYER = "corrected"


@dataclass(frozen=True, eq=False)
class Corrected:
    #: The data, with the layer "corrected".
    adata: AnnData
    audit: CorrectionAudit
    #: With `method="best"`: each method's `batch_left`, `biology_kept`, `invented` and `loss`, the chosen one first.
    ranking: pd.DataFrame | None = None


@dataclass(frozen=True, eq=False)
class _Correction:
    """What to remove and to protect, and the methods' own options."""

    batch: list[str]
    keep: list[str]
    remove: list[str] = field(default_factory=list)
    reference: Mapping[str, str] = field(default_factory=dict)
    mean_only: bool = False
    k: int | None = None
    controls: Controls = None
    replicates: str | None = None

    @property
    def has_ruv_inputs(self) -> bool:
        return self.controls is not None or self.replicates is not None

    def check(self, method: str) -> None:
        """An option that the method would ignore is an error."""
        owners = {
            "linear": {"remove": bool(self.remove)},
            "combat": {"reference": bool(self.reference), "mean_only": self.mean_only},
            "ruv": {name: getattr(self, name) is not None for name in ("k", "controls", "replicates")},
        }
        for owner, options in owners.items():
            given = [name for name, is_given in options.items() if is_given]
            if given and method != owner and (method, owner) != ("best", "ruv"):
                raise InputError(f"{option(given[0])} is an option of {option('method', owner)}.")
        if strays := set(self.reference) - set(self.batch):
            raise InputError(
                f"{option('reference')} names the batch to keep as it is, and {listing(strays)} is not a batch column."
            )
        if not (self.batch or self.remove or method == "ruv"):
            raise InputError(f"Name the column to remove ({option('batch')}).")

    def apply(self, adata: AnnData, method: str) -> None:
        batch, keep = self.batch, self.keep
        match method:
            case "linear":
                pp.remove_batch_effect(adata, batch, keep=keep, covariates=self.remove, key_added=LAYER)
            case "combat":
                reference = next(iter(self.reference.values()), None)
                pp.combat(adata, batch, keep=keep, reference=reference, mean_only=self.mean_only, key_added=LAYER)
            case "combat-seq":
                pp.combat_seq(adata, batch, keep=keep, key_added=LAYER)
            case "ruv":
                k = self._default_k(adata) if self.k is None else self.k
                inputs: dict[str, Any] = {"controls": self.controls, "replicates": self.replicates}
                pp.remove_unwanted_variation(adata, k, keep=keep, batch=batch, key_added=LAYER, **inputs)

    def _default_k(self, adata: AnnData) -> int:
        """As many factors as it takes to describe the recorded batches."""
        if not self.batch:
            return 1
        removal = correcting.removal_of(adata, self.batch, None)
        return removal.basis.rank - 1


def correct(
    source: Any,
    samples: Any = None,
    *,
    batch: Columns = None,
    keep: Columns,
    method: str = "linear",
    covariates: Columns = None,
    remove: Columns = None,
    allow_loss: Columns = None,
    reference: Mapping[str, str] | None = None,
    mean_only: bool = False,
    k: int | None = None,
    controls: Controls = None,
    replicates: str | None = None,
    seed: int = 0,
    **inputs: Unpack[InputOptions],
) -> Corrected:
    """Read a study, normalise it as the method needs, remove `batch` while protecting `keep`, and audit the result.

    Parameters
    ----------
    method
        "linear", "combat", "combat-seq", "ruv", or "best", which tries each that applies, ranks them on held-out
        samples and gives the first one's values on a log scale.
    covariates
        Further column(s) to protect, as in `ep.qc`.
    remove
        Further column(s) to remove, such as RNA quality, by the linear method.
    allow_loss
        Column(s) that may be removed along with the batch. The loss of any other that may be biology is an error.
    reference, mean_only
        Of ComBat. `reference` is `{column: level}`.
    k, controls, replicates
        Of RUV, as for `tl.ruv`. By default k is the number of batches less one, or 1 with no `batch`.

    The other parameters are those of `ep.qc`.
    """
    protected = list(dict.fromkeys([*names(keep), *names(covariates)]))
    plan = _Correction(names(batch), protected, names(remove), reference or {}, mean_only, k, controls, replicates)
    plan.check(one_of("method", method, (*_ALL_METHODS, "best")))
    if covariates:
        warnings.warn(
            f"{option('covariates')} protects {quoted(names(covariates))}, as it does in qc. To remove a column, "
            f"give it to {option('remove')}.",
            StudyWarning,
            stacklevel=2,
        )
    given = Source(source, samples, inputs)
    adata = given.read([*protected, *plan.batch, *plan.remove, *names(replicates)])
    columns.covariates(adata, allow_loss, complete=False)
    if method == "combat-seq":
        _take_as_counts(adata, inputs)
    else:
        given.normalize(adata, keep, _formula([*protected, *plan.batch]) if keep else None)
    if method == "best":
        result = _best(adata, plan, seed)
    else:
        plan.apply(adata, method)
        result = Corrected(adata, run_audit(adata, LAYER, None, seed, _AUDIT_CELLS))
    _refuse_losses(result.audit, names(allow_loss))
    return result


def trial_correction(study: Study, earlier: Checks, method: str) -> CorrectionAudit | None:
    """For `qc`: the audit of a correction that protects the phenotypes and covariates, if there is a batch effect."""
    if method == "none" or not any(finding.kind == "batch_effect" for finding in earlier.findings):
        return None
    batches = study.typed.modelled_batches
    if tied := [column.name for column in study.typed.biology if batches and Removal(batches, (column,)).is_confounded]:
        raise InputError(f"It would remove {quoted(tied)} along with the batch, so it was not tried.")
    roles, twin = study.roles, _twin(study.adata)
    _Correction(list(roles.batch), [*roles.phenotype, *roles.covariates]).apply(twin, method)
    audit = tl.audit_correction(twin, LAYER, seed=study.seed)
    _to_log_scale(twin)
    return replace(audit, values_after=twin.layers[LAYER] if _is_logged(twin) else None)


def _formula(terms: list[str]) -> str:
    return "~ " + " + ".join(map(quote, dict.fromkeys(terms)))


def _take_as_counts(adata: AnnData, inputs: InputOptions) -> None:
    values = inputs.get("values", "auto")
    if values not in ("auto", "counts") or any(inputs.get(name) for name in ("quantile", "missing_as_zero", "rescale")):
        raise InputError(
            f"ComBat-seq takes complete counts as they are. For other values, use {option('method', 'combat')}."
        )
    if values == "counts":
        adata.layers[slots.COUNTS] = adata.X


def _twin(adata: AnnData) -> AnnData:
    """An AnnData that shares the matrices, and can be corrected without a trace in the first."""
    layers = {name: values for name, values in adata.layers.items() if name not in (None, LAYER)}
    twin = AnnData(adata.X, adata.obs, adata.var.copy(), dict(adata.uns), layers=layers)
    twin.obsm, twin.varm = dict(adata.obsm), dict(adata.varm)
    return twin


def _best(adata: AnnData, plan: _Correction, seed: int) -> Corrected:
    applies = {"combat-seq": library_sizes(adata) is not None, "ruv": plan.has_ruv_inputs or plan.k is not None}
    audits: dict[str, CorrectionAudit] = {}
    twins = {}
    for method in (method for method in _ALL_METHODS if applies.get(method, True)):
        twin = _twin(adata)
        try:
            plan.apply(twin, method)
            audits[method], twins[method] = run_audit(twin, LAYER, None, seed, _AUDIT_CELLS), twin
        except InputError as error:
            if method in ("linear", "ruv"):  # what stops the first stops all, and the other was asked for
                raise
            log.info("Not tried: %s", error)
    ranking = rank_corrections(audits)
    best = str(ranking.index[0])
    _to_log_scale(twins[best])
    return Corrected(twins[best], audits[best], ranking)


def _is_logged(adata: AnnData) -> bool:
    return (origin(adata, LAYER) or {}).get("values") == "log"


def _to_log_scale(adata: AnnData) -> None:
    """Put the corrected counts of normalised data on the scale of its `X`."""
    sizes = library_sizes(adata)
    if _is_logged(adata) or sizes is None:
        return
    made = origin(adata, LAYER) or {}
    counts: Matrix = adata.layers[LAYER]
    uncorrected: Matrix = adata.layers[slots.COUNTS]
    depth = np.ravel(counts.sum(axis=1)) / np.ravel(uncorrected.sum(axis=1))
    adata.layers[LAYER] = log_cpm(counts, sizes * depth)
    set_origin(adata, LAYER, {**made, "values": "log"})
    mark(adata, LAYER, adata.X)


def _refuse_losses(audit: CorrectionAudit, allowed: list[str]) -> None:
    lost = {
        finding.evidence["column"]: finding
        for finding in audit.findings
        if finding.evidence.get("removed") and finding.evidence["column"] not in allowed
    }
    if not lost:
        return
    lines = [f"The correction would also remove {quoted(lost)}, which may be biology."]
    lines += [f"  {finding.message} {finding.instruction}" for finding in lost.values()]
    lines.append(f"If the loss is meant, add {option('allow_loss', list(lost))}.")
    raise InputError("\n".join(lines))
