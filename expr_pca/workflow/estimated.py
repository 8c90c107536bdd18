"""Terms of a design that are estimated from the data: hidden factors HF1, HF2, ... and surrogate variables SV1, ..."""

import re
from collections.abc import Sequence
from dataclasses import asdict

from anndata import AnnData

from expr_pca import tl
from expr_pca.formula.parsing import quote
from expr_pca.messages import InputError, counted, listing
from expr_pca.study.roles import Roles
from expr_pca.study.slots import say
from expr_pca.workflow.asked import names_in
from expr_pca.workflow.formulas import without_columns

_ESTIMATED = re.compile(r"(HF|SV)[1-9]\d{0,3}")


def estimated_names(design: str, columns: Sequence[str]) -> list[str]:
    """Those in a design. A column of the sheet with such a name is that column."""
    return [name for name in names_in(design, columns) if _ESTIMATED.fullmatch(name) and name not in columns]


def without_estimated(design: str, columns: Sequence[str]) -> str:
    """The design as it can be built before the data is normalised."""
    names = estimated_names(design, columns)
    return without_columns(design, names, columns) if names else design


def add_estimated(adata: AnnData, design: str, roles: Roles | None = None, seed: int = 0) -> list[str]:
    """Write to `obs` the hidden factors and surrogate variables that a design names, and return their names.

    They protect the phenotypes of `roles`, or without those every column of the design.
    """
    sheet = list(map(str, adata.obs.columns))
    if not (names := estimated_names(design, sheet)):
        return []
    roles = roles or Roles(tuple(name for name in names_in(design, sheet) if name in sheet))
    if hidden := [name for name in names if name.startswith("HF")]:
        _add_hidden_factors(adata, hidden, roles)
    if numbers := [int(name[2:]) for name in names if name.startswith("SV")]:
        adjusted = [*map(quote, roles.covariates), *(f"factor({quote(name)})" for name in roles.batch)]
        full, null = (
            "~ " + " + ".join(terms or "1") for terms in ([*map(quote, roles.phenotype), *adjusted], adjusted)
        )
        if not tl.sva(adata, full, n_sv=max(numbers), null=null, seed=seed).n_sv:
            raise InputError(f"SVA finds no surrogate variable that genes follow apart from {full}. Leave them out.")
        say(adata, f"The design has {counted(max(numbers), 'surrogate variable')}, estimated by SVA given {full}.")
    return names


def _add_hidden_factors(adata: AnnData, names: list[str], roles: Roles) -> None:
    """As `qc` finds them: faulty samples do not shape the factors."""
    named = asdict(roles)
    found = tl.hidden_factors(adata, **named, exclude=tl.check_samples(adata, **named).flagged)
    if absent := [name for name in names if name not in found.scores]:
        raise InputError(
            f"The design has {listing(absent)}, and the data has {counted(len(found.table), 'hidden factor')} above "
            "the noise. Leave out the others."
        )
    for name in names:
        adata.obs[name] = found.scores[name]
        share = found.table.loc[name, "variance_share"]
        say(adata, f"{name} is a hidden factor, estimated from the data: it holds {share:.1%} of the variance.")
