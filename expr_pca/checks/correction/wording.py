"""The audit of a correction, in words."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from expr_pca.checks.correction.other_columns import Nature
from expr_pca.checks.findings import Finding, Severity
from expr_pca.checks.phrases import share_text
from expr_pca.messages import option
from expr_pca.study.correcting import linear_method

#: A share of the variance too small to speak of.
_NEGLIGIBLE = 0.01
#: With fewer samples, a third of them is too few to pass or fail a correction on.
_ENOUGH_SAMPLES = 12
#: A correction learned on all samples has about this much of the error of one learned on two thirds of them.
_ERROR_WITH_ALL = 2 / 3
#: A batch is gone if no more than this much of its share is left.
_GONE = 1 / 3
#: Effects are kept if their size changes by no more than this, and they correlate this well.
_SIZE_TOLERANCE, _LEAST_CORRELATION = 0.15, 0.9
#: How many times a shuffled phenotype's share of the variance, and of genes at p < 0.05, may grow: for a note, and
#: for a warning.
_SHARE_GROWTH, _HIT_GROWTH = (1.25, 2), (1.5, 3)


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
        if left > before and left > _NEGLIGIBLE:
            message = f"The correction made the batch effect worse in samples that it had not seen. {message}"
        if n_samples < _ENOUGH_SAMPLES:
            step = f"With {n_samples} samples, these figures are rough."
        elif left <= max(before * _GONE, _NEGLIGIBLE):
            severity, step = "ok", ""
        elif left <= before:
            step = "Part remains, since few samples estimate each batch. Treat fine structure in plots with caution."
        elif left * _ERROR_WITH_ALL < before:
            step = "Learned on all samples it errs less, but still gains little. The uncorrected data will do as well."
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
    if abs(slope - 1) <= _SIZE_TOLERANCE and correlation >= _LEAST_CORRELATION:
        return Finding("correction_phenotype", "ok", message, evidence=evidence)
    if protected:
        step = "The correction distorts them. The linear one does not."
        how = linear_method()
    else:
        step, how = "The correction took part of them for batch. Protect the column.", option("keep", column)
    return Finding("correction_phenotype", "warning", message, step, evidence=evidence, how=how)


def other_column(column: str, figures: Mapping[str, Any], slope_is_kept: bool) -> Finding:
    """On a column that was neither removed nor protected, and lost some of its effects."""
    change = f"from {share_text(figures['before'])} of the variance to {share_text(figures['after'])}"
    subject = f"Only a straight line along {column!r} is protected. Its curve" if slope_is_kept else repr(column)
    if figures["confounded"]:
        message = f"{subject} changes with what is removed and cannot be told from it, so it goes too: {change}."
    else:
        message = f"{subject} overlaps what is removed, and loses {figures['lost']:.0%} of its effects: {change}."
    step, how = "", ""
    if figures["nature"] == Nature.PROCESSING:
        step = "It seems to describe the processing, so this is no loss."
    elif figures["confounded"]:
        step = "No correction can keep it, so its values could not be compared between batches afterwards."
    elif slope_is_kept:
        step = "To protect each of its values, write them in the sheet as labels, with a letter."
    else:
        step, how = "If it is biology, protect it.", option("keep", column)
    severity: Severity = "warning" if figures["removed"] else "note"
    return Finding("correction_other_column", severity, message, step, evidence={"column": column, **figures}, how=how)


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
    severity: Severity = "ok"
    if gain > _SHARE_GROWTH[1] or hits > _HIT_GROWTH[1]:
        severity = "warning"
    elif gain > _SHARE_GROWTH[0] or hits > _HIT_GROWTH[0]:
        severity = "note"
    if severity != "ok":
        step = f"Groups will look further apart in corrected plots than they are. {step}"
    return Finding("correction_invented", severity, message, step, evidence=evidence)
