"""The arithmetic that a formula or a contrast may hold. Python parses it, and only what is listed here is computed."""

import ast
import operator
from collections.abc import Callable
from typing import Any

import numpy as np

from expr_pca.formula.parsing import NAME, unquote
from expr_pca.messages import InputError

_MAX_NODES = 600
_OPERATORS: dict[type, Callable[..., Any]] = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.Div: operator.truediv,
    ast.Pow: operator.pow,
    ast.USub: operator.neg,
    ast.UAdd: operator.pos,
}


def syntax_tree(text: str) -> ast.expr:
    """Parse an expression whose names may hold dots or backticks, and whose powers are written ^."""
    names: dict[str, str] = {}
    source = NAME.sub(lambda found: names.setdefault(unquote(found[0]), f"v{len(names)}"), text)
    try:
        tree = ast.parse(" ".join(source.replace("^", "**").split()), mode="eval").body
    except (SyntaxError, ValueError, RecursionError, MemoryError) as error:
        raise InputError(f"{text!r} cannot be read. Check its brackets and operators.") from error
    nodes, original = list(ast.walk(tree)), {hidden: name for name, hidden in names.items()}
    if len(nodes) > _MAX_NODES:
        raise InputError(f"{text[:40]!r}... is too long an expression.")
    for node in nodes:
        if isinstance(node, ast.Name):
            node.id = original.get(node.id, node.id)
        elif isinstance(node, ast.keyword):
            node.arg = original.get(node.arg or "")
    return tree


def arithmetic(node: ast.expr, operand: Callable[[ast.expr], Any]) -> Any:
    """Compute numbers and + − × / ^; `operand` gives the value of anything else, or refuses it."""
    match node:
        case ast.Constant(value=int(number) | float(number)) if abs(number) < 1e300:
            return np.float64(number)
        case ast.UnaryOp(op=op) if type(op) in _OPERATORS:
            return _OPERATORS[type(op)](arithmetic(node.operand, operand))
        case ast.BinOp(op=op) if type(op) in _OPERATORS:
            return _OPERATORS[type(op)](arithmetic(node.left, operand), arithmetic(node.right, operand))
    return operand(node)
