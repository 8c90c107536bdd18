"""What to test: a term, coefficients or contrasts, as weights on a design's coefficients and in plain words."""

import ast
import itertools
from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import partial
from numbers import Real
from typing import Any, NamedTuple, NoReturn

import numpy as np

from expr_pca.core.covariate import level_label
from expr_pca.core.linear.basis import Basis
from expr_pca.core.types import Floats
from expr_pca.formula.design import Design, Part, Term
from expr_pca.formula.expressions import arithmetic, syntax_tree
from expr_pca.formula.names import Coefficients, choices, find_term
from expr_pca.formula.parsing import NAME, quote_known
from expr_pca.formula.variables import Variable
from expr_pca.messages import InputError, listing, option


class Direction(NamedTuple):
    """A positive logFC is higher in `level` than in `baseline`. With no `level`, each of the others has a logFC."""

    column: str
    level: str | None
    baseline: str


@dataclass(frozen=True, eq=False, repr=False)
class Hypothesis:
    """That some combinations of the coefficients are all 0."""

    #: Design columns × k.
    contrasts: Floats
    names: list[str]
    description: str
    caveats: tuple[str, ...] = ()
    #: Those of the `names` that are a group's mean, or a sum of means, and so compare nothing.
    means: tuple[str, ...] = ()
    direction: Direction | None = None


def hypothesis(design: Design, coef: Any = None, contrast: Any = None) -> Hypothesis:
    """Read the `coef` or `contrast` of a top table."""
    if coef is not None and contrast is not None:
        raise InputError(f"Give a coefficient ({option('coef')}) or a contrast ({option('contrast')}), not both.")
    if contrast is not None:
        return _from_contrast(design, contrast)
    if coef is not None:
        return _joint([_from_coef(design, name) for name in (coef if isinstance(coef, list | tuple) else [coef])])
    terms = [term for term in design.terms if term.parts]
    if len(terms) > 1:
        raise InputError(f"Say what to test, with {option('coef')} or {option('contrast')}. {choices(design)}")
    return _from_term(design, terms[0]) if terms else _from_coef(design, design.names[0])


def comparisons(design: Design, basis: Basis, coef: Any = None, contrast: Any = None) -> list[Hypothesis]:
    """The comparisons asked for, one by one; by default all those of the model's terms that it can estimate."""
    terms = [term for term in design.terms if term.parts]
    everything = coef is None and contrast is None and len(terms) > 1
    wholes = [_from_term(design, term) for term in terms] if everything else [hypothesis(design, coef, contrast)]
    singles = [
        replace(whole, contrasts=whole.contrasts[:, [i]], names=[name])
        for whole in wholes
        for i, name in enumerate(whole.names)
    ]
    if not everything:
        return singles
    labels = []
    for term, whole in zip(terms, wholes, strict=True):
        prefix = f"{term.label}: " if any(variable.levels for variable in term.variables) else ""
        suffix = " (averaged)" if whole.caveats else ""
        labels += [f"{prefix}{name}{suffix}" for name in whole.names]
    named = [replace(one, names=[label]) for label, one in zip(labels, singles, strict=True)]
    return [one for one in named if basis.estimable(one.contrasts)[0]] or named


def check_estimable(design: Design, basis: Basis, tested: Hypothesis) -> None:
    lost = basis.inestimable_part(tested.contrasts)
    if not lost.any():
        return
    columns = [design.names[i] for i in np.flatnonzero(lost.any(axis=1))]
    terms = [term.label for term in design.terms_in(lost) if term.parts]
    if len(terms) > 1:
        why = f"{listing(terms)} are confounded"
        advice = "No analysis of these samples can separate them; leaving one out credits its effect to the other."
    else:
        why = "it needs a combination of levels that no sample has"
        advice = "Test a combination that occurs, or leave the interaction out."
    others = [name for name, gone in zip(tested.names, lost.T, strict=True) if not gone.any()]
    raise InputError(
        f"This design cannot estimate {listing(name for name in tested.names if name not in others)}: {why} "
        f"(columns {listing(columns)}). {advice}" + (f" It can estimate {listing(others)}." if others else "")
    )


def _from_term(design: Design, term: Term) -> Hypothesis:
    """That a term has no effect. A factor's levels are compared with each other, with or without an intercept."""
    only_means = all(part.variable.levels and not part.relative for part in term.parts)
    options = [_settings(replace(part, relative=True) if only_means else part) for part in term.parts]
    combinations = [combination[::-1] for combination in itertools.product(*options[::-1])]
    weights = [design.contrast(dict(zip(term.variables, (s for _, s in c), strict=True))) for c in combinations]
    names = [":".join(name for name, _ in combination) for combination in combinations]
    first, direction = term.variables[0], None
    if len(term.parts) > 1:
        description = f"the interaction {term.label} ({listing(names)})"
    elif first.levels:
        direction = Direction(first.label, first.levels[1] if len(names) == 1 else None, first.levels[0])
        description = _describe(direction)
    else:
        description = f"any trend along {first.label}" if len(names) > 1 else _slope(first)
    caveats = _interactions(design, [term], averaged=True)
    return Hypothesis(np.column_stack(weights), names, description, caveats, direction=direction)


def _settings(part: Part) -> list[tuple[str, Floats]]:
    """The name and setting of each comparison that a part stands for."""
    levels = part.variable.levels
    unit = np.eye(len(levels or part.suffixes))
    if levels and part.relative:
        return [(f"{level}_vs_{levels[0]}", unit[i] - unit[0]) for i, level in enumerate(levels) if i]
    return [(suffix if levels else part.variable.label + suffix, unit[i]) for i, suffix in enumerate(part.suffixes)]


def _from_coef(design: Design, name: Any) -> Hypothesis:
    if not isinstance(name, str):
        raise InputError(f"Give the coefficient by name, not as {name!r}. {choices(design)}")
    if term := find_term(design, name):
        whole = _from_term(design, term)
        if term.label not in design.names or not whole.caveats:
            return whole
        name = term.label  # a slope in an interaction: the coefficient of that name, as in R, and not its average
    coefficients = Coefficients(design)
    column = coefficients.find(name)
    if isinstance(column, Variable):
        raise InputError(
            f"{name!r} is the reference level of {column.label!r}, which the others are compared with. Use "
            f"{option('contrast')} with a column, a level and a baseline, or choose another with {option('reference')}."
        )
    tested = _from_weights(design, design.names[column], coefficients.unit(column), "coefficient")
    term, cell = design.owners[column]
    if len(cell) == 1 and term.parts[0].relative and (levels := term.variables[0].levels):
        direction = Direction(term.variables[0].label, cell[0], levels[0])
        return replace(tested, description=_describe(direction), direction=direction)
    return tested


def _from_contrast(design: Design, contrast: Any) -> Hypothesis:
    if isinstance(contrast, str):
        return _from_weights(design, contrast, _expression(design, contrast), "contrast")
    if isinstance(contrast, Mapping):
        named = [(str(name), _from_contrast(design, one)) for name, one in contrast.items()]
        return _joint([replace(one, names=[name]) if len(one.names) == 1 else one for name, one in named])
    if not isinstance(contrast, list | tuple) or any(isinstance(first, Real) for first in contrast[:1]):
        raise InputError(
            f'{contrast!r} is not a contrast. Give (column, level, baseline), an expression such as "groupB - groupA", '
            "or a list or dict of those."
        )
    if len(contrast) == 3 and isinstance(contrast[0], str):
        factors = [v for v in design.variables if v.levels and contrast[0] in (v.label, v.column)]
        if factors:
            return _from_levels(design, factors[0], level_label(contrast[1]), level_label(contrast[2]))
        if isinstance(contrast, tuple):
            raise InputError(
                f"{contrast[0]!r} is not a factor of the model; write factor(x) for numbers that name groups, and give "
                f"several expressions as a list. {choices(design)}"
            )
    return _joint([_from_contrast(design, one) for one in contrast])


def _from_levels(design: Design, factor: Variable, level: str, baseline: str) -> Hypothesis:
    levels = np.array(factor.levels)
    if level == baseline or not {level, baseline} <= set(levels):
        raise InputError(
            f"A contrast needs two different levels of {factor.label!r}, not {level!r} and {baseline!r}. "
            f"Its levels are {listing(levels, 20)}."
        )
    weights = design.contrast({factor: 1.0 * (levels == level) - (levels == baseline)})
    caveats = _interactions(design, [Term((Part(factor),))], averaged=True)
    direction = Direction(factor.label, level, baseline)
    return Hypothesis(weights[:, None], [f"{level}_vs_{baseline}"], _describe(direction), caveats, direction=direction)


def _expression(design: Design, text: str) -> Floats:
    """The weights of a linear combination of coefficients, such as (groupB + groupC) / 2 - groupA."""
    coefficients = Coefficients(design)
    quoted = quote_known(text, coefficients)
    if ":" in NAME.sub("", quoted):
        raise InputError(
            f'{text!r} names a combination that is not a coefficient. To compare combinations, fit "~ 0 + a:b". '
            + choices(design)
        )
    tree = syntax_tree(quoted)

    def refuse() -> NoReturn:
        raise InputError(
            f'{text!r} is not a sum of multiples of coefficients, as "(b + c) / 2 - a" is. {choices(design)}'
        )

    def value(values: Mapping[str, float], node: ast.expr) -> np.float64:
        return np.float64(values.get(node.id, 0)) if isinstance(node, ast.Name) else refuse()

    def at(values: Mapping[str, float]) -> float:
        with np.errstate(all="ignore"):
            return float(arithmetic(tree, partial(value, values)))

    origin = at({})
    slopes = {node.id: at({node.id: 1}) for node in ast.walk(tree) if isinstance(node, ast.Name)}
    targets = {name: coefficients.find(name) for name in slopes}
    probe = {name: np.pi + i for i, name in enumerate(slopes)}
    if origin != 0 or not np.isfinite(at(probe)) or not np.isclose(at(probe), sum(probe[n] * slopes[n] for n in probe)):
        refuse()
    weights = np.zeros(len(design.names))
    by_factor: dict[Variable, float] = defaultdict(float)
    for name, target in targets.items():
        if isinstance(target, Variable):
            by_factor[target] += slopes[name]
        else:
            weights[target] += slopes[name]
    for factor, weight in by_factor.items():  # a reference level is 0 only in a comparison with the other levels
        if abs(weight + weights[[term.variables == [factor] for term, _ in design.owners]].sum()) > 1e-9:
            raise InputError(f"In {text!r}, the weights on the levels of {factor.label!r} do not add up to 0.")
    if not weights.any():
        raise InputError(f"The contrast {text!r} compares nothing: it is always 0.")
    return weights


def _from_weights(design: Design, name: str, weights: Floats, kind: str) -> Hypothesis:
    caveats = _interactions(design, design.terms_in(weights[:, None]), averaged=False)
    level = [all(part.variable.levels and not part.relative for part in term.parts) for term, _ in design.owners]
    means = (name,) if abs(weights[level].sum()) > 1e-9 else ()
    return Hypothesis(weights[:, None], [name], f"the {kind} {name}", caveats, means)


def _joint(parts: list[Hypothesis]) -> Hypothesis:
    if len(parts) == 1:
        return parts[0]
    names = [name for part in parts for name in part.names]
    if not parts:
        raise InputError("The list of coefficients or contrasts to test is empty.")
    names = [name if names.count(name) == 1 else f"{name}.{i + 1}" for i, name in enumerate(names)]
    caveats = tuple(dict.fromkeys(caveat for part in parts for caveat in part.caveats))
    means = tuple(name for part in parts for name in part.means)
    return Hypothesis(np.hstack([part.contrasts for part in parts]), names, f"any of {listing(names)}", caveats, means)


def _interactions(design: Design, terms: list[Term], *, averaged: bool) -> tuple[str, ...]:
    """Where an effect was taken, if the model lets it depend on other variables."""
    own = {variable for term in terms for variable in term.variables}
    wider = [other for other in design.terms if any(t.parts and set(t.variables) < set(other.variables) for t in terms)]
    others = dict.fromkeys(variable for term in wider for variable in term.variables if variable not in own)
    if averaged:
        where = [f"averaged over the levels of {v.label}" if v.levels else f"at the mean of {v.label}" for v in others]
    else:
        where = [f"at {v.label} = {v.levels[0] if v.levels else 0}" for v in others]
    return (f"The model has an interaction, and this is the effect {' and '.join(where)}.",) if where else ()


def _describe(direction: Direction) -> str:
    column, level, baseline = direction
    if level is None:
        return f"any difference among the levels of {column}; each logFC is against {baseline}"
    return f"{column}: {level} against {baseline} (a positive logFC is higher in {level})"


def _slope(number: Variable) -> str:
    return f"the slope on {number.label} (logFC is the change per unit; a positive one rises with {number.label})"
