"""The options of the jobs, typed."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal, TypedDict

from anndata import AnnData

from expr_pca import tl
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
    values: Literal["auto", "counts", "linear", "log"]
    quantile: bool
    missing_as_zero: bool


type ComponentNumber = int | Literal["all"] | None


@dataclass(frozen=True)
class PcaOptions:
    n_comps: ComponentNumber = None
    scale: bool = False
    n_top_genes: int | None = None

    def run(self, adata: AnnData) -> None:
        tl.pca(adata, self.n_comps, scale=self.scale, n_top_genes=self.n_top_genes)


@dataclass(frozen=True, kw_only=True)
class QcOptions:
    """What `ep.qc` was asked, which describes them."""

    roles: Roles
    reference: Mapping[str, str] = field(default_factory=dict)
    pca: PcaOptions = PcaOptions()
    correction: str = "linear"
    seed: int = 0
