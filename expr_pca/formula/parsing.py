"""Read a model formula as R writes it. Nothing in it is run: its variables are only looked up and transformed."""

import keyword
import re
from collections.abc import Iterable
from dataclasses import dataclass

from expr_pca.messages import InputError

_NAME = r"(?:[^\W\d]|\.(?!\d))[\w.]*"
_QUOTED = r"`(?:[^`]|``)+`"
#: A name as R allows it, or any text between backticks (with its own backticks doubled).
NAME = re.compile(rf"{_QUOTED}|(?<![\w.]){_NAME}")
_MAX_LENGTH = 10_000
_MAX_CROSSINGS = 8


@dataclass(frozen=True)
class Formula:
    intercept: bool
    #: Each term's variables as they were written, main effects first.
    terms: tuple[tuple[str, ...], ...]


def quote(column: str) -> str:
    """A column's name as a formula needs it."""
    plain = re.fullmatch(_NAME, column) and column != "." and not keyword.iskeyword(column)
    return column if plain else "`" + column.replace("`", "``") + "`"


def unquote(name: str) -> str:
    return name[1:-1].replace("``", "`") if re.fullmatch(_QUOTED, name) else name


def quote_known(text: str, names: Iterable[str]) -> str:
    """Put backticks around those of these names that need them and stand bare in the text."""
    odd = sorted((name for name in names if name.strip() and not NAME.fullmatch(name)), key=len, reverse=True)
    odd = [re.escape(name) for name in odd if name in text and re.search(r"[^\d\s.+-]", name)]
    if not odd:
        return text
    pattern = rf"{_QUOTED}|(?<![\w.])({'|'.join(odd)})(?![\w.])"
    return re.sub(pattern, lambda found: quote(found[1]) if found[1] else found[0], text)


def parse(formula: str, columns: Iterable[str] = ()) -> Formula:
    """The terms of a formula. Those of the `columns` that hold spaces or brackets are recognised without backticks."""
    if not isinstance(formula, str):
        raise InputError(f'The design must be a formula such as "~ group + batch", not a {type(formula).__name__}.')
    if len(formula) > _MAX_LENGTH:
        raise InputError(f"The formula is over {_MAX_LENGTH:,} characters long.")
    skeleton, variables = _hide_variables(quote_known(formula, (c for c in columns if not re.search("[+*:~]", c))))
    left, _, right = skeleton.rpartition("~")
    if left.strip():
        raise InputError(f"The formula {formula!r} has something before its ~. The genes are the response: begin at ~.")
    if "|" in right:
        raise InputError(
            f"The formula {formula!r} has a random effect. Name the subject with block= / --block instead."
        )
    if not right.strip() or not re.fullmatch(r"(v\d+|[\d\s+\-*:/^()])*", right):
        raise InputError(f'{formula!r} is not a formula. Join columns with + * : or /, as in "~ group + batch".')
    if re.fullmatch(r"\s*v\d+\s*(\+\s*v\d+\s*)*", right):  # a plain sum, which spares the import of the parser
        return Formula(True, tuple((variable,) for variable in variables))
    terms = _expand(formula, right)
    named = (tuple(variables[i] for i in sorted(int(v[1:]) for v in term)) for term in terms if term != ["1"])
    return Formula(["1"] in terms, tuple(named))


def _expand(formula: str, skeleton: str) -> list[list[str]]:
    import formulaic

    powers = [int(power) for power in re.findall(r"(?:\^|\*\*)[\s(]*(\d+)", skeleton)]
    if skeleton.count("*") + 2 * sum(power - 1 for power in powers) > _MAX_CROSSINGS:
        raise InputError(f"The formula {formula!r} has too many interactions to fit. Write out the terms you need.")
    advice = "Check its brackets and operators, and put `backticks` around a name that has spaces or signs."
    try:
        terms = [[factor.expr for factor in term.factors] for term in formulaic.Formula(skeleton)]
    except (formulaic.errors.FormulaicError, RecursionError, TypeError) as error:
        raise InputError(f"The formula {formula!r} cannot be read. {advice}") from error
    if not terms or any(term != ["1"] and not all(re.fullmatch(r"v\d+", v) for v in term) for term in terms):
        raise InputError(f"The formula {formula!r} has no terms, or a number for one. {advice}")
    return terms


def _hide_variables(text: str) -> tuple[str, list[str]]:
    """The formula with v0, v1, ... for its names and calls, and what each of those stands for."""
    skeleton, variables, position = "", dict[str, int](), 0
    while found := NAME.search(text, position):
        end, variable = found.end(), quote(unquote(found[0]))
        if not found[0].startswith("`") and text[end:].lstrip().startswith("("):
            end = _end_of_call(text, end)
            variable = text[found.start() : end]
        skeleton += f"{text[position : found.start()]} v{variables.setdefault(variable, len(variables))} "
        position = end
    return skeleton + text[position:], list(variables)


def _end_of_call(text: str, start: int) -> int:
    depth = 0
    for token in re.finditer(rf"{_QUOTED}|[()]", text[start:]):
        depth += {"(": 1, ")": -1}.get(token[0], 0)
        if depth == 0:
            return start + token.end()
    raise InputError(f"The formula {text!r} has a bracket that is not closed.")
