"""The findings on the leading components, in plain words. `names` are the samples' ids."""

from collections.abc import Iterator, Mapping

import numpy as np

from expr_pca.checks.consequence import INSEPARABLE
from expr_pca.checks.findings import Alternative, Finding
from expr_pca.core.covariate import Covariate
from expr_pca.core.hidden.factors import Factor
from expr_pca.core.hidden.residuals import Residuals, Spectrum
from expr_pca.formula.parsing import quote
from expr_pca.messages import joined, listing, option, quoted
from expr_pca.study.unpacked import Study

#: The components that people plot.
_PLOTTED = 3


def hidden_factor(
    study: Study, factors: Mapping[str, Factor], closest_pc: str, apart: tuple[str, ...], has_sheet: bool
) -> Finding:
    """One finding on the first of the factors, which names the others. `apart` are the samples that it splits off."""
    (name, factor), *others = factors.items()
    source = " that no column of the sample sheet explains" if has_sheet else ""
    message = f"A pattern{source} ({name}) holds {factor.share:.0%} of the variance, and shows best on {closest_pc}."
    if apart:
        message += f" It sets {len(apart):,} samples apart from the rest: {listing(apart, 4)}."
    if others:
        message += f" Beside it: {joined(f'{other} ({one.share:.0%})' for other, one in others)}."
    evidence = {"factor": name, "factors": list(factors), "variance_share": factor.share, "closest_pc": closest_pc}
    evidence |= {"noise_share": factor.noise_share, "splits": bool(apart)}
    if not (phenotypes := study.roles.phenotype):
        role = "phenotype" if has_sheet else "samples"
        step = f"It may be biology or a batch: {'name the phenotype' if has_sheet else 'give a sample sheet'} to tell."
        return Finding("hidden_factor", "note", message, step, apart, evidence, option(role))

    overlap, groups = factor.overlap, quoted(phenotypes)
    evidence["variance_inflation"] = overlap.inflation
    adding = tuple(Covariate(other, one.scores) for other, one in factors.items())
    is_separable = overlap.inflation <= INSEPARABLE
    if not overlap.leans:
        message += f" It is balanced across {groups}, so it can hide genes but is unlikely to make false ones."
        step = "Nothing needs doing. It can be added to the design."
    elif is_separable:
        message += (
            f" It leans on {groups} (R² {overlap.share:.2f}). It may be an unrecorded batch or biology, and the data "
            "cannot tell which, so the model leaves it out."
        )
        step = (
            "Look for its cause in the lab's records (processing date, operator, kit, RNA quality), and name that "
            "column as a batch. Until then, trust most the genes that also hold with it in the design."
        )
    else:
        message += (
            f" It follows {groups} closely (R² {overlap.share:.2f}), as a real effect does whose strength varies "
            "between samples, and as processing the groups apart would. The model leaves it out."
        )
        step = "Check that the groups were processed together. If they were, do not adjust for it."
    evidence["terms"] = list(factors) if is_separable or not overlap.leans else []
    may_bias = overlap.leans and is_separable
    alternative = Alternative(adding=adding, decisive=may_bias)
    return Finding("hidden_factor", "warning" if may_bias else "note", message, step, apart, evidence, "", alternative)


def interaction(phenotype: str, other: str) -> Finding:
    message = (
        f"The effect of {phenotype!r} differs with {other!r}: that makes one of the leading patterns. The model has "
        "no interaction, so its tables give the average effect."
    )
    evidence = {"columns": [phenotype, other], "terms": [f"{quote(phenotype)}:{quote(other)}"]}
    return Finding("interaction", "note", message, "To test where it differs, add the interaction.", evidence=evidence)


def single_sample_components(names: np.ndarray, spectrum: Spectrum) -> Iterator[Finding]:
    plain = Residuals(spectrum)
    for j in range(min(_PLOTTED, spectrum.scores.shape[1])):
        if driver := plain.driver(j):
            name, held, share = names[driver[0]], driver[1], spectrum.share(j)
            yield Finding(
                "single_sample_component",
                "note",
                f"PC{j + 1} ({share:.0%} of the variance) is mostly one sample: {name!r} accounts for {held:.0%} of "
                "it. It is not a pattern across the study.",
                f"Read the genes of PC{j + 1} as describing that sample, or look again without it.",
                (name,),
                {"pc": f"PC{j + 1}", "variance_share": share, "sample_share": held},
                option("exclude", [name]),
            )
