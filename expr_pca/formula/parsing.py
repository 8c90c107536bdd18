"""Read a model formula as R writes it. Nothing in it is run: its variables are only looked up and transformed."""

import keyword
import re
from collections.abc import Iterable
from dataclasses import dataclass, replace
from itertools import chain

from expr_pca.messages import InputError

_NAME = r"(?:[^\W\d]|\.(?!\d))[\w.]*"
_QUOTED = r"`(?:[^`]|``)+`"
#: A name as R allows it, or any text between backticks (with its own backticks doubled).
NAME = re.compile(rf"{_QUOTED}|(?<![\w.]){_NAME}")
_MAX_LENGTH = 10_000
_MAX_CROSSINGS = 8
_ADVICE = "Check its brackets and operators, and put `backticks` around a name that has spaces or signs."


@dataclass(frozen=True)
class Formula:
    intercept: bool
    #: Each fixed term's variables as they were written, main effects first.
    terms: tuple[tuple[str, ...], ...]
    random: tuple[RandomFormula, ...] = ()

    @property
    def variables(self) -> list[str]:
        """Those of all the terms, fixed and random, once each."""
        random = ([*part.varying.variables, *part.group] for part in self.random)
        return list(dict.fromkeys(chain(*self.terms, *random)))


@dataclass(frozen=True)
class RandomFormula:
    """`(varying | group)`: terms whose coefficients vary among the combinations of some variables."""

    varying: Formula
    group: tuple[str, ...]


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
    skeleton, variables = _hide_variables(quote_known(formula, (c for c in columns if not re.search("[+*:~|]", c))))
    left, _, right = skeleton.rpartition("~")
    if left.strip():
        raise InputError(f"The formula {formula!r} has something before its ~. The genes are the response: begin at ~.")
    if not right.strip() or not re.fullmatch(r"(v\d+|[\d\s+\-*:/^()|])*", right):
        raise InputError(f'{formula!r} is not a formula. Join columns with + * : or /, as in "~ group + batch".')
    if re.search(r"\d\s+[v\d]", right):
        raise InputError(f"The formula {formula!r} cannot be read: two terms have no sign between them. {_ADVICE}")
    reader = _Reader(formula, variables)
    fixed, random = reader.split("".join(right.split()))
    return replace(reader.terms(fixed), random=tuple(part for text in random for part in reader.random(text)))


class _Reader:
    """Reads the skeleton of a formula, which has no spaces, and v0, v1, ... for its variables."""

    def __init__(self, formula: str, variables: list[str]) -> None:
        self.formula, self.variables = formula, variables

    def split(self, skeleton: str) -> tuple[str, list[str]]:
        """The fixed part, and what is inside the brackets of each random effect."""
        fixed, random, depth, start = "", [], 0, 0
        for position, char in enumerate(skeleton + "+"):
            depth += {"(": 1, ")": -1}.get(char, 0)
            if position == len(skeleton) or (depth == 0 and char in "+-" and position > start):
                summand, start = skeleton[start:position], position
                if "|" not in summand:
                    fixed += summand
                elif found := re.fullmatch(r"\+?\(([^|]+\|\|?[^|]+)\)", summand):
                    random.append(found[1])
                else:
                    raise InputError(
                        f"The formula {self.formula!r} has a | out of place. Add each random effect in brackets of its "
                        'own, as in "~ group + (1 | subject)".'
                    )
        return fixed, random

    def random(self, skeleton: str) -> list[RandomFormula]:
        """One for each grouping, as `a/b` has two; and with `||`, for each term, so that they are independent."""
        left, bars, right = re.split(r"(\|+)", skeleton)
        varying, groups = self.terms(left), self.terms(right).terms
        if not groups:
            raise InputError(f"A random effect of {self.formula!r} has no column of groups after its |.")
        parts = [varying]
        if bars == "||":
            parts = [Formula(True, ())] if varying.intercept else []
            parts += [Formula(False, (term,)) for term in varying.terms]
        return [RandomFormula(part, group) for group in groups for part in parts]

    def terms(self, skeleton: str) -> Formula:
        intercept, skeleton = _take_intercept(skeleton)
        if re.fullmatch(r"(\+?v\d+(\+v\d+)*)?", skeleton):  # a plain sum spares formulaic's import, of 0.1 s
            terms = [[name] for name in dict.fromkeys(re.findall(r"v\d+", skeleton))]
        else:
            terms = self._expand(skeleton)
        if not terms and not intercept:
            raise InputError(f"The formula {self.formula!r} has no terms. {_ADVICE}")
        return Formula(intercept, tuple(tuple(self.variables[i] for i in sorted(int(v[1:]) for v in t)) for t in terms))

    def _expand(self, skeleton: str) -> list[list[str]]:
        import formulaic

        powers = [int(power) for power in re.findall(r"(?:\^|\*\*)\(*(\d+)", skeleton)]
        if skeleton.count("*") + 2 * sum(power - 1 for power in powers) > _MAX_CROSSINGS:
            raise InputError(
                f"The formula {self.formula!r} has too many interactions to fit. Write out the terms you need."
            )
        try:
            terms = [[factor.expr for factor in term.factors] for term in formulaic.Formula(skeleton)]
        except (formulaic.errors.FormulaicError, RecursionError, TypeError) as error:
            raise InputError(f"The formula {self.formula!r} cannot be read. {_ADVICE}") from error
        terms = [term for term in terms if term != ["1"]]
        if not all(re.fullmatch(r"v\d+", name) for term in terms for name in term):
            raise InputError(f"The formula {self.formula!r} has a number for a term. {_ADVICE}")
        return terms


def _take_intercept(skeleton: str) -> tuple[bool, str]:
    """Whether there is an intercept, and the skeleton without its 0s and 1s.

    As in R, the last of them decides, however deep in brackets it stands, and each minus before it reverses it.
    """
    skeleton = re.sub(r"(?:^|(?<=[-+]))\(([01])\)", r"\1", skeleton)
    intercept, negated, rest = True, [False], ""
    for token in re.finditer(r"([-+]*)\(|\)|(?:([-+]+)|^|(?<=\())([01])(?=[-+)]|$)|v\d+|.", skeleton):
        reverses = (token[1] or token[2] or "").count("-") % 2 == 1
        if token[3]:
            intercept = (token[3] == "1") != (negated[-1] != reverses)
            continue
        if token[0].endswith("("):
            negated.append(negated[-1] != reverses)
        elif token[0] == ")" and len(negated) > 1:
            negated.pop()
        rest += token[0]
    return intercept, rest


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
