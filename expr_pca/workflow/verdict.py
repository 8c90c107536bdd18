"""The few sentences that a QC run is summed up in. They are drawn from the findings, and so agree with them."""

from collections.abc import Mapping, Sequence

import numpy as np

from expr_pca.checks.batch.check import BatchTest, BatchTests
from expr_pca.checks.batch.evidence import UNSETTLING_SHARE
from expr_pca.checks.check import Checks
from expr_pca.checks.design.check import DesignAudit
from expr_pca.checks.findings import SAMPLE_FAULTS, Finding, worst
from expr_pca.checks.phrases import share_text
from expr_pca.messages import counted, listing
from expr_pca.study.corrected import Origin, describe

_DESIGN_FAULTS = ("nearly_confounded", "confounded_covariate", "suspect_confounded")


def verdict(checks: Checks, findings: Sequence[Finding], corrected: Origin | None) -> Finding:
    """Is there a batch effect, can the study survive it, and what else stands in the way?"""
    doubts, batches = _doubts(findings), checks.get(BatchTests)
    if batches and batches.design.confounded:
        answer = _confounded(batches.design)
    elif corrected:
        answer = (
            f"This matrix was already corrected, by {describe(corrected)}: it is fit for plots, but not for testing "
            "batches or genes."
        )
    elif batches:
        answer = _on_batches(batches.tests, findings)
    else:
        answer = _without_batches(findings, in_doubt=bool(doubts))
    flagged = {name for finding in findings if finding.kind in SAMPLE_FAULTS for name in finding.samples}
    samples = [f"{counted(len(flagged), 'sample')} should be checked."] if flagged else []
    return Finding("verdict", worst(findings), " ".join([answer, *doubts, *samples]))


def _of_kind(findings: Sequence[Finding], kind: str) -> list[Finding]:
    return [finding for finding in findings if finding.kind == kind]


def _confounded(design: DesignAudit) -> str:
    lost, total = int(np.isinf(design.comparisons["variance_inflation"]).sum()), len(design.comparisons)
    part = f" in {lost:,} of the {total:,} comparisons" if lost < total else ""
    return f"Phenotype and batch are confounded{part}: no analysis of these data can tell their effects apart."


def _on_batches(batches: Mapping[str, BatchTest], findings: Sequence[Finding]) -> str:
    if found := _of_kind(findings, "batch_effect"):
        size = "a small" if worst(found) == "note" else "a"
        in_doubt = any(finding.kind in _DESIGN_FAULTS for finding in findings)
        outlook = "" if in_doubt else " The study can survive it, if batch is in the model."
        return f"There is {size} batch effect from {_shares(found)}.{outlook}"
    if found := _of_kind(findings, "associated"):
        return f"Expression follows {_shares(found)}. With no phenotype given, that could be batch or biology."
    found = _of_kind(findings, "inconclusive")
    if alike := [finding for finding in found if finding.evidence.get("too_alike")]:
        return (
            f"The batches of {_columns(alike)} are more alike than chance allows: the matrix may have been corrected "
            "already."
        )
    if not found:
        other = [
            f", but expression tracks {_suspect(f)}" for f in _of_kind(findings, "suspect") if f.severity == "note"
        ]
        return f"There is no evidence of a batch effect from {listing(batches)}{''.join(other)}."
    if large := [finding for finding in found if finding.evidence.get("variance_share", 0) >= UNSETTLING_SHARE]:
        return f"There may be a batch effect from {_shares(large)}, but this study cannot tell. Keep it in the model."
    return f"This study cannot tell whether there is a batch effect from {_columns(found)}."


def _without_batches(findings: Sequence[Finding], *, in_doubt: bool) -> str:
    if in_doubt:
        return "No batch column was named."
    if found := _of_kind(findings, "suspect"):
        return f"No batch column was named. Expression tracks {_suspect(found[0])}, which may be batch or biology."
    if _of_kind(findings, "hidden_factor"):
        return "No batch column was named, and the data has a large pattern that may be batch or biology."
    if found := _of_kind(findings, "no_suspect"):
        if worst(found) == "ok":
            return f"No batch column was named. Expression shows no link with {_columns(found)}."
        return "No batch column was named, and this study cannot rule out a batch effect."
    return "No batch column was named, so batch effects could not be tested."


def _doubts(findings: Sequence[Finding]) -> list[str]:
    """A sentence on each serious thing that putting the named batches in the model would not mend."""
    sentences = []
    for finding in (finding for finding in findings if finding.severity in ("warning", "critical")):
        match finding.kind:
            case "nearly_confounded":
                sentences.append("The design is nearly confounded, so little is left once batch is allowed for.")
            case "confounded_covariate":
                phenotype = finding.evidence["phenotype"]
                sentences.append(f"The effect of {phenotype!r} cannot be told from that of {_columns([finding])}.")
            case "suspect_confounded":
                sentences.append(f"If {_columns([finding])} marks batches, the study is confounded.")
            case "suspect":
                sentences.append(f"Expression tracks {_suspect(finding)}, which may be a batch to allow for.")
            case "hidden_factor":
                sentences.append("There is a large pattern that nothing recorded explains.")
    return list(dict.fromkeys(sentences))


def _columns(findings: Sequence[Finding]) -> str:
    return listing((name for finding in findings for name in finding.evidence["columns"]), 4)


def _suspect(finding: Finding) -> str:
    return f"{finding.evidence['columns'][0]!r} ({share_text(finding.evidence['variance_share'])} of the variance)"


def _shares(findings: Sequence[Finding]) -> str:
    """Each column with its share, but for those that a finding on several together covers."""
    groups = [(finding.evidence["columns"], finding.evidence["variance_share"]) for finding in findings]
    return " and ".join(
        f"{' and '.join(map(repr, names))} ({share_text(share)} of the variance{' together' * (len(names) > 1)})"
        for names, share in groups
        if not any(set(names) < set(others) for others, _ in groups)
    )
