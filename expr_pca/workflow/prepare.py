"""From a matrix and its sheet to the study that `qc` checks: the roles settled, lanes summed, the values normalised."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
from anndata import AnnData

from expr_pca import io, pp
from expr_pca.checks.findings import Finding
from expr_pca.checks.model import lanes
from expr_pca.checks.model.addition import Addition
from expr_pca.checks.samples.replicates import find_replicates
from expr_pca.core.covariate import additive_design
from expr_pca.core.groups import crossed
from expr_pca.core.linear.basis import Basis
from expr_pca.formula.parsing import NAME
from expr_pca.messages import InputError, counted
from expr_pca.study import columns, id_parts, slots
from expr_pca.study.roles import Roles, design_formula, typed_roles
from expr_pca.study.unpacked import Study
from expr_pca.workflow.asked import settled_roles
from expr_pca.workflow.estimated import without_estimated
from expr_pca.workflow.options import QcOptions
from expr_pca.workflow.source import Source

#: Two samples have one component, and nothing to compare it with.
_LEAST_SAMPLES = 3


@dataclass(frozen=True, eq=False)
class Prepared:
    #: With the roles that were named, and the same before any lanes were summed unasked.
    study: Study
    plain: Study
    #: That summing, if it was done.
    summed: Addition | None = None
    #: Whether lanes are left among the samples, and the finding if each group is one library.
    has_lanes: bool = False
    unreplicated: Finding | None = None


def prepare(source: Source, options: QcOptions) -> Prepared:
    adata, roles = _read(source, options)
    is_counts = source.options.get("values") == "counts"
    if options.sum_replicates:
        library = columns.covariate(adata, options.sum_replicates, factor=True, complete=False)
        alone = np.where(library.known, 0, np.arange(1, adata.n_obs + 1))
        if not _has_replicates(adata, roles, int(crossed(library.values + 1, alone).max()) + 1):
            study = _normalised(source, adata, roles, options)
            return Prepared(study, study, None, True, lanes.unreplicated(roles, library.n_levels, None))
        adata, roles = _summed(adata, roles, options.sum_replicates, is_counts)
    found = find_replicates(adata, roles, counts=is_counts)
    if found is None or not found.sets:
        study = _normalised(source, adata, roles, options)
        return Prepared(study, study)
    n_libraries = found.library.nunique()
    is_replicated = _has_replicates(adata, roles, n_libraries)
    may_sum = options.design is None and not slots.record(adata, "normalize")
    if may_sum and is_replicated and n_libraries >= _LEAST_SAMPLES:
        study = _normalised(source, *_summed(adata, roles, found.library, True), options)
        return Prepared(study, _normalised(source, adata, roles, options), lanes.summed(found))
    study = _normalised(source, adata, roles, options)
    return Prepared(study, study, None, True, None if is_replicated else lanes.unreplicated(roles, n_libraries, found))


def _read(source: Source, options: QcOptions) -> tuple[AnnData, Roles]:
    named = [*options.roles.columns, *columns.names(options.sum_replicates)]
    adata = source.read(named)
    contrasted = [contrast[0] for contrast in options.contrasts if isinstance(contrast, tuple)]
    id_parts.add_named(adata, [*contrasted, *NAME.findall(options.design or "")])
    io.checksums(adata)
    return adata, settled_roles(options, list(adata.obs.columns))


def _has_replicates(adata: AnnData, roles: Roles, n_libraries: int) -> bool:
    phenotypes = typed_roles(adata, Roles(roles.phenotype)).phenotypes
    return not phenotypes or n_libraries > Basis.of(additive_design(phenotypes, adata.n_obs)).rank


def _summed(adata: AnnData, roles: Roles, by: str | pd.Series, is_counts: bool) -> tuple[AnnData, Roles]:
    """A block that only held the lanes together has no more to do."""
    summed = pp.sum_replicates(adata, by, counts=is_counts)
    if roles.block and summed.obs[roles.block].is_unique:
        slots.say(summed, f"With the lanes summed, each {roles.block!r} has one sample, and needs no block.")
        roles = replace(roles, block=None)
    return summed, roles


def _normalised(source: Source, adata: AnnData, roles: Roles, options: QcOptions) -> Study:
    if adata.n_obs < _LEAST_SAMPLES:
        raise InputError(
            f"QC needs at least {_LEAST_SAMPLES} samples, and the data has {counted(adata.n_obs, 'sample')}."
        )
    roles.declare(adata, options.reference)
    if options.design:
        source.normalize(adata, design=without_estimated(options.design, list(adata.obs.columns)))
    else:
        formula = design_formula(adata, typed_roles(adata, roles)) if roles.phenotype else None
        source.normalize(adata, roles.phenotype, formula)
    return Study.of(adata, roles, seed=options.seed)
