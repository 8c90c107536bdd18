"""In how many samples a gene must be expressed to be kept, for a study's groups and design."""

import re
from collections.abc import Sequence

import numpy as np
from anndata import AnnData

from expr_pca.core.covariate import Covariate
from expr_pca.core.groups import crossed, indicators
from expr_pca.core.normalize.counts import assumed_group_size, design_group_size, least_nuisance_size
from expr_pca.core.types import Floats
from expr_pca.formula.parsing import NAME, parse, unquote
from expr_pca.study.design import build_design


def group_size(adata: AnnData, groups: Sequence[Covariate], formula: str | None) -> float:
    """The size of the smallest group, which for a design is the inverse of its largest leverage.

    A formula alone gives edgeR's figure. Beside `groups`, its other terms are nuisance, and lower the figure only so
    far: a batch of one sample or an extreme age must not let in every gene that is seen once.
    """
    n = adata.n_obs
    design, has_components = _known_design(adata, formula) if formula is not None else (np.empty((n, 0)), False)
    groups = [column for column in groups if column.known.any()]
    if groups:
        size = _size_for_groups(groups, design)
    elif design.size:
        size = design_group_size(design)
    else:
        return assumed_group_size(n)
    return min(size, assumed_group_size(n)) if has_components else size


def _size_for_groups(groups: Sequence[Covariate], design: Floats) -> float:
    """The smallest combination of the factors' levels, or less for the numbers and the design. Gaps are left out."""
    groups = [column.completed() if not column.is_factor else column for column in groups]
    factors = [column for column in groups if column.is_factor]
    n = len(design)
    known = np.all([np.ones(n, dtype=bool), *(factor.known for factor in factors)], axis=0)
    if not known.any():
        return min(_size_for_groups([factor], design) for factor in factors)
    cells = crossed(np.zeros(known.sum(), dtype=np.intp), *(factor.values[known] for factor in factors))
    smallest = int(np.bincount(cells).min())
    others = np.hstack([design, *(column.columns() for column in groups if not column.is_factor)])[known]
    if others.size == 0 or smallest <= least_nuisance_size(n):
        return smallest
    whole = np.hstack([indicators(cells, int(cells.max()) + 1), others])
    return max(design_group_size(whole), least_nuisance_size(n))


def _known_design(adata: AnnData, formula: str) -> tuple[Floats, bool]:
    """The fixed terms' matrix without the components, which come after the filter, and whether there were any."""
    columns = set(map(str, adata.obs.columns))
    parsed = parse(formula, columns)
    terms = [tuple(variable for variable in term if not _is_component(variable, columns)) for term in parsed.terms]
    has_components = terms != list(parsed.terms)
    written = list(dict.fromkeys(":".join(term) for term in terms if term))
    if not written:
        return np.empty((adata.n_obs, 0)), has_components
    intercept = [] if parsed.intercept else ["0"]
    return build_design(adata, "~ " + " + ".join([*intercept, *written])).matrix, has_components


def _is_component(variable: str, columns: set[str]) -> bool:
    names = [unquote(name) for name in NAME.findall(variable)]
    return bool(re.match(r"pc\s*\(", variable)) or any(re.fullmatch(r"PC\d+", n) and n not in columns for n in names)
