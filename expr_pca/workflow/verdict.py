"""The one line that a QC run is summed up in."""

from collections.abc import Mapping, Sequence

from expr_pca.core.findings import Finding, worst
from expr_pca.messages import counted, listing
from expr_pca.tl._batch_test import BatchTest

_SAMPLE_FAULTS = ("outlier", "duplicate", "possible_swap", "small_library")


def verdict(batches: Mapping[str, BatchTest], findings: Sequence[Finding]) -> Finding:
    """Is there a batch effect, and can the study survive it? The findings give the evidence."""
    kinds = {finding.kind for finding in findings if finding.severity != "ok"}
    message = _on_batches(batches, kinds) if batches else _without_batches(kinds)
    if flagged := {name for finding in findings if finding.kind in _SAMPLE_FAULTS for name in finding.samples}:
        message += f" {counted(len(flagged), 'sample')} should be checked."
    return Finding("verdict", worst(findings), message)


def _on_batches(batches: Mapping[str, BatchTest], kinds: set[str]) -> str:
    def having(status: str) -> list[BatchTest]:
        return [test for test in batches.values() if test.status == status]

    def shares(tests: list[BatchTest]) -> str:
        return " and ".join(f"{test.batch!r} ({test.variance_share:.1%} of the variance)" for test in tests)

    if having("confounded"):
        return "Phenotype and batch are confounded: no analysis of these data can tell their effects apart."
    weak = "nearly_confounded" in kinds
    if found := having("batch_effect"):
        size = "a" if any(test.severity == "warning" for test in found) else "a small"
        outlook = (
            "The design is nearly confounded, so little information is left once it is allowed for."
            if weak
            else "The study can survive it, if batch is in the model."
        )
        return f"There is {size} batch effect from {shares(found)}. {outlook}"
    if found := having("associated"):
        return f"Expression follows {shares(found)}. With no phenotype given, that could be batch or biology."
    caveat = " The design is nearly confounded." if weak else ""
    if found := having("inconclusive"):
        return f"This study cannot tell whether {listing(test.batch for test in found)} has an effect.{caveat}"
    return f"There is no evidence of a batch effect from {listing(batches)}.{caveat}"


def _without_batches(kinds: set[str]) -> str:
    if "suspect" in kinds:
        return "No batch column was named, but something else that was recorded may act as one."
    if "hidden_factor" in kinds:
        return "No batch column was named, and something that was not recorded shapes the data."
    return "No batch column was named, so batch effects could not be tested."
