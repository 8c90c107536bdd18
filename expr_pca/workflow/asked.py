"""What a design and its contrasts ask for: the comparisons, and the roles that they give the sheet's columns."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import Any

from expr_pca.formula.parsing import NAME, parse, unquote
from expr_pca.messages import InputError, listing
from expr_pca.models.top_genes import Comparison
from expr_pca.study.roles import Roles
from expr_pca.workflow.options import Contrast, QcOptions


def checked_contrasts(given: Any) -> list[Contrast]:
    """One contrast or a list of them, as a list without repeats."""
    contrasts: list[Contrast] = []
    for one in [given] if isinstance(given, str) or _is_pair(given) else given or ():
        if isinstance(one, str):
            contrasts.append(one)
        elif isinstance(one, list | tuple) and len(one) == 3:
            contrasts.append((str(one[0]), str(one[1]), str(one[2])))
        else:
            raise InputError(
                f'{one!r} is not a contrast. Give (column, level, baseline), or text such as "groupB - groupA".'
            )
    return list(dict.fromkeys(contrasts))


def _is_pair(given: Any) -> bool:
    return isinstance(given, tuple) and len(given) == 3 and not any(isinstance(part, list | tuple) for part in given)


def of_contrast(contrast: Contrast, columns: Sequence[str]) -> Comparison:
    """`columns` are those of the design."""
    if isinstance(contrast, str):
        return Comparison(contrast, contrast, contrast=contrast, columns=mentioned(contrast, columns))
    column, level, baseline = contrast
    name, title = f"{column}_{level}_vs_{baseline}", f"{column}: {level} vs {baseline}"
    return Comparison(name, title, contrast=contrast, columns=(column,))


def mentioned(text: str, columns: Sequence[str]) -> tuple[str, ...]:
    """The columns whose coefficients a text names. A coefficient's name starts with its column's."""
    longest_first = "|".join(map(re.escape, sorted(columns, key=len, reverse=True)))
    found = re.findall(rf"(?<!\w)(?:{longest_first})", text)
    return tuple(column for column in columns if column in found)


def names_in(formula: str, columns: Iterable[str]) -> list[str]:
    """The names in a formula's fixed terms: columns, components and functions."""
    variables = (variable for term in parse(formula, columns).terms for variable in term)
    return list(dict.fromkeys(unquote(name) for variable in variables for name in NAME.findall(variable)))


def settled_roles(options: QcOptions, columns: Sequence[str]) -> Roles:
    """The roles, with one for each of the sheet's `columns` that only the design or a contrast names.

    A column that is compared is a phenotype, and the design's others are covariates. If nothing says what to compare,
    all of them are phenotypes. An option that would have no effect is refused.
    """
    roles = options.roles
    in_design = [name for name in names_in(options.design, columns) if name in columns] if options.design else []
    modelled = in_design if options.design else [*roles.phenotype, *roles.batch, *roles.covariates]
    compared = [name for contrast in options.contrasts for name in of_contrast(contrast, modelled).columns]
    if options.design and (absent := [name for name in (*roles.phenotype, *compared) if name not in in_design]):
        raise InputError(f"{listing(absent)} is to be tested, but is not in the design {options.design!r}.")
    if not (roles.phenotype or compared):
        compared = in_design
    phenotypes = dict.fromkeys(name for name in compared if name not in roles.columns)
    roles = replace(roles, phenotype=(*roles.phenotype, *phenotypes))
    roles = replace(roles, covariates=(*roles.covariates, *(name for name in in_design if name not in roles.columns)))
    _refuse_idle(options, roles)
    return roles


def _refuse_idle(options: QcOptions, roles: Roles) -> None:
    if options.contrasts and not (options.design or roles.phenotype):
        raise InputError("An expression needs a model: name the phenotype, or give a design.")
    if options.design and not (roles.phenotype or options.contrasts):
        raise InputError(f"The design {options.design!r} has no column of the sample sheet that is left to test.")
    if options.interaction and options.design:
        raise InputError('With a design, write the interaction in it, as in "~ genotype * treatment".')
    if options.interaction and len(roles.phenotype) != 2:
        raise InputError(f"An interaction takes two phenotypes, and {len(roles.phenotype)} are named.")
    if idle := [name for name in options.reference if name not in roles.columns]:
        raise InputError(f"A reference level is given for {listing(idle)}, which is not a column of the model.")
    if options.correction not in ("linear", "none") and not roles.batch:
        raise InputError(f"The correction {options.correction!r} needs a batch column to remove.")
