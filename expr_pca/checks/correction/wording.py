"""The audit of a correction, in words."""

from collections.abc import Mapping

import numpy as np

from expr_pca.checks.findings import Finding, Severity

#: A share of the variance too small to speak of.
_NEGLIGIBLE = 0.01
#: With fewer samples, a third of them is too few to pass or fail a correction on.
_ENOUGH_SAMPLES = 12


def batch_left(column: str, figures: Mapping[str, float], n_samples: int) -> Finding:
    before, left = figures["before"], figures["held_out"]
    severity: Severity = "note"
    if np.isnan(left):
        message = (
            f"The study is too small to hold samples out, so how much of {column!r} the correction leaves is unknown."
        )
        step = "Do not take a clean plot as proof: on the samples that it learned from, a correction always looks good."
    else:
        message = (
            f"With the correction learned on two thirds of the samples, {column!r} accounts for {left:.1%} of the "
            f"variance in the other third, against {before:.1%} uncorrected. (On the samples that a correction learned "
            "from, batch is near zero by construction.)"
        )
        if n_samples < _ENOUGH_SAMPLES:
            step = f"With {n_samples} samples, these figures are rough."
        elif left <= max(before / 3, _NEGLIGIBLE):
            severity, step = "ok", ""
        elif left * 2 / 3 < before:  # the error of a correction learned on all samples is about this much smaller
            step = "Part remains, since few samples estimate each batch. Treat fine structure in plots with caution."
        else:
            severity = "warning"
            step = "The correction adds as much error as it removes. Look at the uncorrected data instead."
    return Finding("correction_batch_left", severity, message, step, evidence={"column": column, **figures})


def effects_kept(column: str, figures: Mapping[str, float], protected: bool) -> Finding:
    slope, correlation = figures["slope"], figures["correlation"]
    message = (
        f"The effects of {column!r} in the corrected data are {slope:.0%} of their size in one model of the "
        f"uncorrected data with batch in it, and correlate with them at {correlation:.2f}."
    )
    evidence = {"column": column, "slope": slope, "correlation": correlation}
    if abs(slope - 1) <= 0.15 and correlation >= 0.9:
        return Finding("correction_phenotype", "ok", message, evidence=evidence)
    step = (
        "The correction distorts them. The linear one (ep.pp.remove_batch_effect / --method linear) does not."
        if protected
        else f"The correction took part of them for batch. Protect the column: keep={column!r} / --keep."
    )
    return Finding("correction_phenotype", "warning", message, step, evidence=evidence)


def invented(column: str, figures: Mapping[str, float], formula: str) -> Finding:
    evidence = {"column": column, **{k: v for k, v in figures.items() if k not in ("slope", "correlation")}}
    step = f"Test genes on the uncorrected data, with the design {formula}."
    before, after = figures["shuffled_before"], figures["shuffled_after"]
    if np.isnan(after):
        message = f"{column!r} cannot be shuffled in this design, so what the correction invents is unknown."
        return Finding("correction_invented", "note", message, step, evidence=evidence)
    message = (
        f"With {column!r} shuffled so that it means nothing, the same correction makes it explain {after:.1%} of the "
        f"variance, against {before:.1%} by chance, and puts {figures['false_positives']:.0%} of genes at p < 0.05, "
        f"against {figures['false_positives_one_step']:.0%} with batch in the model."
    )
    gain, hits = after / before, figures["false_positives"] / max(figures["false_positives_one_step"], 0.05)
    severity: Severity = "warning" if gain > 2 or hits > 3 else "note" if gain > 1.25 or hits > 1.5 else "ok"
    if severity != "ok":
        step = f"Groups will look further apart in corrected plots than they are. {step}"
    return Finding("correction_invented", severity, message, step, evidence=evidence)
