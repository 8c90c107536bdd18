"""Give a formula the sample sheet's columns and the stored components."""

import copy
import re
from collections.abc import Mapping
from dataclasses import replace
from itertools import chain
from typing import Any

import numpy as np
import pandas as pd
from anndata import AnnData

from expr_pca.core.covariate import Covariate, level_label
from expr_pca.core.types import Floats
from expr_pca.formula.design import Design
from expr_pca.formula.parsing import Formula, RandomFormula, parse, quote
from expr_pca.formula.random import RandomEffect
from expr_pca.messages import InputError, counted, listing, option
from expr_pca.study.columns import covariate
from expr_pca.study.matrix import check_anndata
from expr_pca.study.pca import StudyPca, copied_component, stored_pca
from expr_pca.study.slots import PCA, say


def build_design(adata: AnnData, formula: str, *, reference: Mapping[str, Any] | None = None) -> Design:
    """A formula's design for these samples. `reference` gives some factors another first level."""
    values = FormulaValues(adata, formula, reference)
    if values.random:
        raise InputError(f"This step takes no random effect, and {formula!r} has one. Make it a plain term instead.")
    return values.design


class FormulaValues:
    """The values behind a formula's names. It remembers them, so the design can be made again with other components."""

    def __init__(self, adata: AnnData, formula: str, reference: Mapping[str, Any] | None = None) -> None:
        check_anndata(adata)
        if not isinstance(reference, Mapping | None):
            raise InputError(f"reference must be {{column: level}}, not {reference!r}.")
        self._adata, self._reference, self._names = adata, reference or {}, set(map(str, adata.obs.columns))
        self._columns: dict[tuple[str, bool], Covariate] = {}
        self._numbers: dict[str, Floats] = {}
        #: The stored PCA, if the formula uses it, and the scores of the components used (numbered from 1).
        self.pca: StudyPca | None = None
        self.components: dict[int, Floats] = {}
        #: For each column looked at, the component that it is a copy of, if any.
        self.copies: dict[str, int | None] = {}
        self._formula = parse(formula, self._names)
        self.design = Design.of(self._formula, self, adata.n_obs)
        self.random = [RandomEffect.of(part, self, adata.n_obs) for part in self._formula.random]
        self._check()

    def with_components(self, scores: Floats) -> Design:
        """The design with these samples × components scores in place of `components`."""
        other = copy.copy(self)
        other.components = dict(zip(self.components, scores.T, strict=True))
        return Design.of(self._formula, other, len(scores))

    def random_intercept(self, name: str) -> RandomEffect:
        """`(1 | name)`, for a column of the sheet."""
        covariate(self._adata, name, factor=True)
        return RandomEffect.of(RandomFormula(Formula(True, ()), (quote(name),)), self, self._adata.n_obs)

    def column(self, name: str, *, factor: bool) -> Covariate:
        if number := self._component_number(name):
            return Covariate(name, self.component(number))
        if (name, factor) not in self._columns:
            typed = covariate(self._adata, name, factor=factor or name in self._reference)
            self._columns[name, factor] = with_reference(typed, self._reference.get(name))
        return self._columns[name, factor]

    def numbers(self, name: str) -> Floats:
        if number := self._component_number(name):
            return self.component(number)
        if name not in self._numbers:
            typed = covariate(self._adata, name, factor=True)
            levels = pd.to_numeric(np.array(typed.levels), errors="coerce").astype(np.float64)
            if np.isnan(levels).any():
                text = np.array(typed.levels)[np.isnan(levels)]
                raise InputError(f"The formula takes column {name!r} for numbers, but it holds {listing(text)}.")
            self._numbers[name] = levels[typed.values]
        return self._numbers[name]

    def component(self, number: int) -> Floats:
        if number not in self.components:
            self.pca = self.pca or stored_pca(self._adata)
            if not 1 <= number <= self.pca.n_comps:
                raise InputError(
                    f"The formula uses PC{number}, and the PCA has {counted(self.pca.n_comps, 'component')}. "
                    f"Use an earlier one, or have the PCA keep more ({option('n_comps')})."
                )
            self.components[number] = self.pca.scores[:, number - 1].copy()
        return self.components[number]

    def _component_number(self, name: str) -> int | None:
        """Which component a name stands for: PC1, PC2, ..., or a column into which one's scores were copied."""
        if name not in self._names:
            found = re.fullmatch(r"PC([1-9]\d{0,8})", name)
            return int(found[1]) if found else None
        if name not in self.copies:
            column: pd.Series = self._adata.obs.get(name)
            is_real = pd.api.types.is_float_dtype(column)
            self.copies[name] = (
                copied_component(self._adata, column.to_numpy(float, na_value=np.nan)) if is_real else None
            )
        return self.copies[name]

    def _check(self) -> None:
        adata = self._adata
        if unused := set(self._reference) - {name for name, _ in self._columns}:
            raise InputError(f"A reference level is given for {listing(unused)}, which is not a factor of the formula.")
        for variable in chain(self.design.variables, *(effect.varying.variables for effect in self.random)):
            name, label = variable.column or "", variable.label
            if (unknown := ~np.isfinite(variable.values).reshape(adata.n_obs, -1).all(axis=1)).any():
                raise InputError(f"{label!r} is not a finite number for {listing(adata.obs_names[unknown])}.")
            if not np.ptp(variable.values, axis=0).any():
                raise InputError(f"{label!r} is the same for every sample, so it has no effect to fit. Leave it out.")
            if variable.levels and label == name and len(variable.levels) > 2 and _holds_numbers(adata, name):
                say(adata, f"For one slope along {name!r} instead, write numeric({quote(name)}) in the formula.")
            if re.fullmatch(r"PC\d+", name) and (name, False) in self._columns and PCA in adata.uns:
                say(
                    adata,
                    f"{name} is taken from the sample sheet. For this data's own component, write pc({name[2:]}).",
                )


def _holds_numbers(adata: AnnData, name: str) -> bool:
    return name in adata.obs and pd.api.types.is_numeric_dtype(adata.obs[name])


def with_reference(factor: Covariate, level: Any) -> Covariate:
    if level is None or factor.levels is None:
        return factor
    if (wanted := level_label(level)) not in factor.levels:
        raise InputError(
            f"Column {factor.name!r} has no level {wanted!r}. Its levels are {listing(factor.levels, 20)}."
        )
    order = np.argsort([name != wanted for name in factor.levels], kind="stable")
    return replace(factor, values=np.argsort(order)[factor.values], levels=tuple(factor.levels[i] for i in order))
