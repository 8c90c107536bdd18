"""The findings on technical measures, in words."""

import numpy as np
import pandas as pd

from expr_pca.checks.findings import Alternative, Finding
from expr_pca.checks.metrics.measures import Kind, Measure
from expr_pca.core.covariate import Covariate
from expr_pca.core.types import Mask
from expr_pca.messages import counted, joined, listing, sentence

#: Up to this share of the samples, the remedy is to leave them out; above it, to allow for the measure.
_FEW = 0.25
#: What each measure usually follows.
_CAUSES = {
    "depth": "how deeply each library was sequenced",
    "length_slope": "RNA quality and library preparation",
    "mitochondrial_fraction": "cell stress and how the RNA was extracted",
    "ribosomal_fraction": "growth, RNA quality and library preparation",
    "haemoglobin_fraction": "blood in the tissue, or globin depletion",
    "histone_fraction": "cell division, or how well poly(A) RNA was selected",
}


def written(found: Measure, value: float) -> str:
    if found.kind is Kind.FRACTION or (found.kind is Kind.SPREAD and found.values.dtype.kind == "f"):
        return f"{value:.1%}" if value >= 0.001 else f"{value:.3%}"
    return f"{value:+.2f}" if found.kind in (Kind.LENGTH, Kind.TISSUE) else f"{value:,.0f}"


def methods(measures: list[Measure]) -> str:
    labels = [found.label for found in measures if found.kind is not Kind.TISSUE]
    if len(labels) < len(measures):
        labels.append("the levels of model-labelled tissue markers")
    return f"Each sample was described by {joined(labels)}"


def _remedy(found: Measure, samples: tuple[str, ...]) -> Alternative:
    is_few = len(samples) <= _FEW * len(found.values)
    return Alternative(without=samples) if is_few else Alternative(adding=(found.covariate,))


def _highest_first(samples: pd.Index, found: Measure, chosen: Mask) -> tuple[str, ...]:
    return tuple(samples[chosen][np.argsort(-found.values[chosen], kind="stable")])


def _have(names: tuple[str, ...]) -> str:
    return (
        f"Sample {names[0]!r} has" if len(names) == 1 else f"{counted(len(names), 'sample')} ({listing(names, 5)}) have"
    )


def _marker_evidence(found: Measure, strayed: Mask) -> tuple[str, dict[str, object]]:
    fold = float(2 ** found.values[strayed].max())
    times = f"{'up to ' if strayed.sum() > 1 else ''}{float(f'{fold:.2g}'):,.0f} times the usual level"
    return times, {"metric": found.name, "tissue": found.tissue, "fold": fold}


def foreign_tissue(samples: pd.Index, found: Measure, strayed: Mask) -> Finding:
    names, (times, evidence) = _highest_first(samples, found, strayed), _marker_evidence(found, strayed)
    return Finding(
        "foreign_tissue",
        "warning",
        f"{_have(names)} markers of {found.tissue} at {times}, and little else amiss: a sign of foreign tissue.",
        "Ask whether the dissection took in some, or whether such samples were prepared or sequenced alongside. "
        "Distrust that tissue's genes in the tables.",
        names,
        evidence,
        alternative=_remedy(found, names),
    )


def foreign_in_groups(samples: pd.Index, found: Measure, strayed: Mask) -> Finding:
    names, (times, evidence) = _highest_first(samples, found, strayed), _marker_evidence(found, strayed)
    return Finding(
        "foreign_tissue",
        "note",
        f"{_have(names)} markers of {found.tissue} at {times}, as do the others of the same group. That is either "
        "the groups' biology, or foreign tissue that went into whole groups.",
        "If it is not expected, distrust that tissue's genes in the tables.",
        names,
        evidence,
    )


def high_fraction(samples: pd.Index, found: Measure, is_high: Mask) -> Finding:
    names = _highest_first(samples, found, is_high)
    highest, usual = float(found.values[is_high].max()), float(np.nanmedian(found.values[~is_high]))
    return Finding(
        "technical_measure",
        "note",
        f"{_have(names)} a high {found.label.removeprefix('the ')}: {'up to ' if len(names) > 1 else ''}"
        f"{written(found, highest)}, against a median of {written(found, usual)} in the rest.",
        f"It follows {_CAUSES[found.name]}: see whether these samples were handled differently.",
        names,
        {"metric": found.name, "highest": highest, "usual": usual},
        alternative=_remedy(found, names),
    )


def between_groups(found: Measure, phenotype: Covariate, p: float) -> Finding:
    if phenotype.levels is None:
        how = f"goes with {phenotype.name!r}"
    else:
        medians = pd.Series(found.values).groupby(phenotype.values).median().drop(-1, errors="ignore")
        low, high = (
            f"{written(found, medians[i])} in {phenotype.levels[i]!r}" for i in (medians.idxmin(), medians.idxmax())
        )
        how = f"differs with {phenotype.name!r} ({low}, {high})"
    genes = {Kind.DEPTH: "follow how rare the genes are", Kind.LENGTH: "follow gene length"}
    effect = genes.get(found.kind, "of those genes stand out together")
    return Finding(
        "technical_measure",
        "note",
        sentence(f"{found.label} {how}, and the fold changes {effect}"),
        f"It may be biology, but it also follows {_CAUSES[found.name]}. Ask whether the groups were handled alike.",
        evidence={"metric": found.name, "phenotype": phenotype.name, "adj_p_value": float(p)},
        alternative=Alternative(adding=(found.covariate,)),
    )
