"""The options of the jobs, typed."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal, TypedDict

from anndata import AnnData

from expr_pca import tl
from expr_pca.messages import stage
from expr_pca.study.gene_sets import GeneSets
from expr_pca.study.roles import Roles


class InputOptions(TypedDict, total=False):
    """How to read and normalise a matrix: the options of `ep.read` and `pp.normalize`."""

    genes: Literal["auto", "rows", "columns"]
    exclude: str | Sequence[str] | None
    annotation: Any
    sample_id: str | None
    layer: str | None
    select: str | None
    tx2gene: Any
    strand: Literal["auto", "unstranded", "forward", "reverse"]
    decimal: Literal[".", ","] | None
    lazy: Literal["auto"] | bool
    values: Literal["auto", "counts", "linear", "log", "log2"]
    quantile: bool
    rescale: bool | None
    missing_as_zero: bool
    #: Whether a column of numbers is labels or a quantity, where that is not to be guessed.
    types: Mapping[str, Literal["factor", "numeric"]]


#: (column, level, baseline), or an expression of coefficients.
type Contrast = tuple[str, str, str] | str
type Correlation = Literal["consensus"] | float | None
type ComponentNumber = int | Literal["all"] | None


@dataclass(frozen=True)
class PcaOptions:
    n_comps: ComponentNumber = None
    scale: bool = False
    n_top_genes: int | None = None

    def run(self, adata: AnnData) -> None:
        stage.info("PCA")
        tl.pca(adata, self.n_comps, scale=self.scale, n_top_genes=self.n_top_genes)


@dataclass(frozen=True, kw_only=True)
class QcOptions:
    """What `ep.qc` was asked, which describes them."""

    roles: Roles
    design: str | None = None
    contrasts: Sequence[Contrast] = ()
    interaction: bool = False
    correlation: Correlation = None
    #: None for those that are built in, if the genes are of their organism.
    gene_sets: Sequence[GeneSets] | None = None
    sum_replicates: str | None = None
    reference: Mapping[str, str] = field(default_factory=dict)
    pca: PcaOptions = PcaOptions()
    correction: str = "linear"
    seed: int = 0
