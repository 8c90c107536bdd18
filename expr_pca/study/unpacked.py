"""A study as the checks take it: checked once, and unpacked as far as they need."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Self

from anndata import AnnData

from expr_pca.core.covariate import Covariate
from expr_pca.core.typed_roles import TypedRoles
from expr_pca.core.types import Floats, Matrix
from expr_pca.study import columns
from expr_pca.study.corrected import Origin, origin
from expr_pca.study.matrix import check_orientation, expression, library_sizes
from expr_pca.study.options import whole_number
from expr_pca.study.pca import StudyPca, current_pca
from expr_pca.study.roles import Roles, design_formula, typed_roles


@dataclass(frozen=True, eq=False)
class Study:
    """One matrix of an AnnData, and the roles of its sheet's columns. Each part is worked out on first use."""

    adata: AnnData
    roles: Roles = field(default_factory=Roles)
    layer: str | None = None
    seed: int = 0

    @classmethod
    def of(cls, adata: AnnData, roles: Roles | None = None, layer: str | None = None, seed: int = 0) -> Self:
        """From a user's arguments."""
        check_orientation(adata)
        return cls(adata, roles or Roles(), layer, whole_number("seed", seed, 0, 2**32 - 1))

    def with_roles(self, roles: Roles) -> Self:
        return replace(self, roles=roles)

    @cached_property
    def x(self) -> Matrix:
        """Samples × genes, on a log scale."""
        return expression(self.adata, self.layer)

    @cached_property
    def typed(self) -> TypedRoles:
        """The columns that have a role. A gap in one is an error."""
        return typed_roles(self.adata, self.roles)

    @cached_property
    def formula(self) -> str:
        """The design that holds the phenotypes, batches and covariates."""
        return design_formula(self.adata, self.typed)

    @cached_property
    def sheet(self) -> tuple[list[Covariate], dict[str, str]]:
        """Every column that can be tested, and why each other one cannot. Do not change them."""
        return columns.usable(self.adata)

    @cached_property
    def correction(self) -> Origin | None:
        """How the matrix was corrected, if it was."""
        return origin(self.adata, self.layer)

    @cached_property
    def library_sizes(self) -> Floats | None:
        return library_sizes(self.adata)

    def pca(self, n_comps: int | None = None) -> StudyPca:
        return current_pca(self.adata, self.layer, n_comps)
