"""Formulas with terms added or taken out."""

from collections.abc import Iterable, Sequence

from expr_pca.formula.parsing import NAME, Formula, parse, quote, unquote


def with_columns(formula: str, names: Iterable[str]) -> str:
    return " + ".join([formula.strip(), *map(quote, names)])


def with_block(formula: str, block: str | None) -> str:
    return formula if block is None else f"{formula} + (1 | {quote(block)})"


def without_columns(formula: str, names: Sequence[str], columns: Iterable[str]) -> str:
    """Without the fixed terms that involve any of `names`. `columns` are the sheet's."""
    parsed = parse(formula, columns)
    kept = [term for term in parsed.terms if not any(unquote(name) in names for name in NAME.findall(" ".join(term)))]
    random = [f"({_sum(part.varying, part.varying.terms)} | {':'.join(part.group)})" for part in parsed.random]
    return "~ " + " + ".join([_sum(parsed, kept), *random])


def random_group(formula: str, columns: Sequence[str]) -> str | None:
    """The first column that a random effect varies by."""
    groups = (unquote(part.group[0]) for part in parse(formula, columns).random if len(part.group) == 1)
    return next((name for name in groups if name in columns), None)


def _sum(formula: Formula, terms: Sequence[Sequence[str]]) -> str:
    return " + ".join([*([] if formula.intercept else ["0"]), *map(":".join, terms)]) or "1"
