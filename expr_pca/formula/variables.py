"""The variables of a formula: columns, components, and a listed set of transforms of them."""

import ast
from collections.abc import Callable
from dataclasses import dataclass
from typing import Protocol

import numpy as np

from expr_pca.core.covariate import Covariate
from expr_pca.core.linear.splines import cubic_spline, natural_spline, polynomial
from expr_pca.core.types import Floats
from expr_pca.formula.expressions import arithmetic, syntax_tree
from expr_pca.messages import InputError, option

_FACTORS = ("factor", "as.factor", "C")
_FUNCTIONS: dict[str, Callable[[Floats], Floats]] = {
    **dict.fromkeys(("I", "numeric", "as.numeric"), np.asarray),
    **{name: getattr(np, name) for name in ("log", "log2", "log10", "log1p", "sqrt", "exp", "abs")},
    "center": lambda x: x - x.mean(),
    "scale": lambda x: (x - x.mean()) / x.std(ddof=1),
}
#: Each curve's function, the name of its second argument, and that argument's least value, which is its default.
_CURVES = {"ns": (natural_spline, "df", 1), "bs": (cubic_spline, "df", 3), "poly": (polynomial, "degree", 1)}
_MAX_CURVE_DF = 50


class Source(Protocol):
    """Where a formula's names get their values."""

    def column(self, name: str, *, factor: bool) -> Covariate: ...

    def numbers(self, name: str) -> Floats: ...

    def component(self, number: int) -> Floats: ...


@dataclass(frozen=True, eq=False)
class Variable:
    label: str
    #: A factor's position in `levels` per sample, or samples × k numbers.
    values: np.ndarray
    levels: tuple[str, ...] | None = None
    #: The columns and components that it is made from.
    columns: frozenset[str] = frozenset()

    @property
    def column(self) -> str | None:
        return min(self.columns) if len(self.columns) == 1 else None


def evaluate(text: str, source: Source, *, factor: bool = False) -> Variable:
    """One variable of a formula. With `factor`, a bare column is one whatever it holds."""
    match tree := syntax_tree(text):
        case ast.Name(id=name):
            return _from_column(name, source.column(name, factor=factor))
        case ast.Call(func=ast.Name(id=function), args=[ast.Name(id=name)], keywords=[]) if function in _FACTORS:
            return _from_column(text, source.column(name, factor=True))
        case ast.Call(func=ast.Name(id="pc"), args=[ast.Constant(value=int(number))], keywords=[]):
            return _from_column(f"PC{number}", Covariate(f"PC{number}", source.component(number)))
    columns: set[str] = set()

    def operand(node: ast.expr) -> Floats:
        match node:
            case ast.Name(id=name):
                columns.add(name)
                return source.numbers(name)
            case ast.Call(func=ast.Name(id=function), args=[argument], keywords=[]) if function in _FUNCTIONS:
                return _FUNCTIONS[function](arithmetic(argument, operand))
        raise InputError(
            f"{text!r} is not allowed in a formula. It takes columns, arithmetic inside I(), and the functions "
            f"factor(x), {', '.join(_FUNCTIONS)}, ns(x, df), bs(x, df), poly(x, degree) and pc(number). "
            f"Choose a factor's reference level with {option('reference')}."
        )

    curve = tree if isinstance(tree, ast.Call) and getattr(tree.func, "id", "") in _CURVES and tree.args else None
    with np.errstate(all="ignore"):
        x = arithmetic(curve.args[0] if curve else tree, operand)
    if not columns:
        raise InputError(f"{text!r} in the formula uses no column.")
    values = _curve(text, curve, x) if curve and np.isfinite(x).all() else x[:, None]
    return Variable(text, values, columns=frozenset(columns))


def _from_column(label: str, column: Covariate) -> Variable:
    values = column.values if column.is_factor else column.values[:, None]
    return Variable(label, values, column.levels, frozenset([column.name]))


def _curve(text: str, call: ast.Call, x: Floats) -> Floats:
    name = getattr(call.func, "id", "")
    function, option, least = _CURVES[name]
    given = [*call.args[1:], *(keyword.value if keyword.arg == option else None for keyword in call.keywords)]
    size = getattr(given[0], "value", None) if given else least
    most = min(len(np.unique(x)) - 1, _MAX_CURVE_DF)
    if len(given) > 1 or not isinstance(size, int) or not least <= size <= most:
        raise InputError(
            f"{text!r} must be written {name}(x, {option}), with a whole {option} of at least {least} and at most "
            f"{most} (one less than the number of distinct values, up to {_MAX_CURVE_DF})."
        )
    return function(x, size)
