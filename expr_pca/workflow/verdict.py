"""The headline of a QC run: three answers, which are drawn from the findings and so agree with them."""

from collections.abc import Mapping, Sequence

import numpy as np

from expr_pca.checks.analysis import Answer
from expr_pca.checks.batch.check import BatchTests
from expr_pca.checks.batch.evidence import UNSETTLING_SHARE
from expr_pca.checks.check import Checks
from expr_pca.checks.consequence import INSEPARABLE
from expr_pca.checks.design.check import DesignAudit
from expr_pca.checks.findings import Finding, worst
from expr_pca.checks.model.addition import Kind
from expr_pca.checks.model.check import Model
from expr_pca.checks.phrases import share_text
from expr_pca.checks.samples.check import SampleCheck
from expr_pca.messages import listing
from expr_pca.models.top_genes import TopGenes
from expr_pca.study.corrected import describe
from expr_pca.study.unpacked import Study

#: The most samples or columns that the headline names.
_NAMED = 4


def answers(
    study: Study, checks: Checks, findings: Sequence[Finding], tables: Mapping[str, TopGenes]
) -> tuple[Answer, ...]:
    """Do the samples pass, which model is used and why, and can the result be trusted?"""
    return _on_samples(study, checks), _on_model(study, checks, findings), _on_result(study, checks, findings, tables)


def _of_kind(findings: Sequence[Finding], *kinds: str) -> list[Finding]:
    return [finding for finding in findings if finding.kind in kinds]


def _on_samples(study: Study, checks: Checks) -> Answer:
    n, samples = study.adata.n_obs, checks.get(SampleCheck)
    if samples is None:
        return Answer("Samples", f"The {n:,} samples could not be checked.", "note")
    if not (flagged := samples.flagged):
        reach = " the checks that could be made" if "outlier" in samples.skipped else ""
        return Answer("Samples", f"All {n:,} samples pass{reach}.", "ok")
    text = f"{len(flagged):,} of the {n:,} samples should be checked: {listing(flagged, _NAMED)}."
    return Answer(
        "Samples", text, worst(finding for finding in samples.findings if finding.kind != "technical_replicates")
    )


def _on_model(study: Study, checks: Checks, findings: Sequence[Finding]) -> Answer:
    model, batches = checks.get(Model), checks.get(BatchTests)
    sentences = [model.describe()] if model else []
    if study.correction or (batches and batches.design.confounded):
        pass  # the result says all there is to say
    elif batches:
        sentences.append(_on_batches(list(batches.tests), findings))
    elif not (model and any(one.kind in (Kind.BATCH, Kind.HIDDEN_BATCH) for one in model.additions)):
        sentences.append(_without_batches(findings))
    own = [f for check in (model, batches) if check for f in check.findings if f.kind != "no_replicates"]
    return Answer("Model", " ".join(sentences) or "No model was fitted.", worst(own))


def _on_batches(names: Sequence[str], findings: Sequence[Finding]) -> str:
    if found := _of_kind(findings, "batch_effect"):
        return f"There is a batch effect from {_shares(found)}."
    if found := _of_kind(findings, "associated"):
        return f"Expression follows {_shares(found)}. With no phenotype given, that could be batch or biology."
    found = _of_kind(findings, "inconclusive")
    if alike := [finding for finding in found if finding.evidence.get("too_alike")]:
        return (
            f"The batches of {_columns(alike)} are more alike than chance allows: the matrix may have been corrected "
            "already."
        )
    if not found:
        return f"There is no evidence of a batch effect from {listing(names)}."
    if large := [finding for finding in found if finding.evidence.get("variance_share", 0) >= UNSETTLING_SHARE]:
        return f"There may be a batch effect from {_shares(large)}, but this study cannot tell."
    return f"This study cannot tell whether there is a batch effect from {_columns(found)}."


def _without_batches(findings: Sequence[Finding]) -> str:
    if tracked := [f for f in _of_kind(findings, "suspect") if not f.evidence["columns"][0].startswith("library size")]:
        what = "is biology" if all(f.evidence.get("is_biology") for f in tracked) else "may be batch or biology"
        return f"No batch column was named. Expression tracks {_columns(tracked)}, which {what}."
    if any(
        f.severity == "warning" for f in _of_kind(findings, "hidden_factor", "suspect_confounded", "nearly_confounded")
    ):
        return "No batch column was named."
    if undecided := [name for f in _of_kind(findings, "no_suspect") for name in f.evidence["undecided"]]:
        return f"No batch column was named, and this study cannot rule out an effect of {listing(undecided, _NAMED)}."
    if hidden := _of_kind(findings, "hidden_factor"):
        if "variance_inflation" in hidden[0].evidence:
            return "No batch column was named, and no batch that would bias the comparison was found."
        return "No batch column was named, and the data has a large pattern that may be batch or biology."
    if _of_kind(findings, "suspect"):  # library size
        return "No batch column was named."
    return "No batch column was named, and no batch shows in the sheet, the ids or the data."


def _on_result(study: Study, checks: Checks, findings: Sequence[Finding], tables: Mapping[str, TopGenes]) -> Answer:
    design = checks.get(DesignAudit)
    if design and design.confounded:
        return Answer("Result", _confounded(design), "critical")
    if study.correction:
        text = f"This matrix was already corrected, by {describe(study.correction)}: it is fit for plots, but not for"
        return Answer("Result", f"{text} testing batches or genes.", "note")
    if _of_kind(findings, "no_replicates"):
        outcome = "its p-values mean nothing" if any(t.table.attrs["n_tested"] for t in tables.values()) else None
        text = f"This study has no biological replicates, so {outcome or 'it gives fold changes and no p-values'}."
        return Answer("Result", text, "critical")
    if not study.roles.phenotype:
        return Answer("Result", "No phenotype was named, so no groups were compared.", "ok")
    open_findings = [f for f in findings if f.severity in ("warning", "critical") and not _is_allowed_for(f)]
    doubts = list(dict.fromkeys(_doubt(finding, checks) for finding in open_findings))
    if not tables:
        return Answer(
            "Result", " ".join(["No genes could be tested.", *doubts]), worst(open_findings) if doubts else "note"
        )
    if doubts:
        return Answer("Result", " ".join(["The result is in doubt.", *doubts]), worst(open_findings))
    return Answer("Result", _trusted(study, findings), "ok")


def _confounded(design: DesignAudit) -> str:
    lost, total = int(np.isinf(design.comparisons["variance_inflation"]).sum()), len(design.comparisons)
    whole, part = ("all of ", f" in {lost:,} of the {total:,} comparisons") if lost < total else ("", "")
    return (
        f"This study cannot answer {whole}its question. Phenotype and batch are confounded{part}: no analysis of these "
        "data can tell their effects apart."
    )


def _is_allowed_for(finding: Finding) -> bool:
    """Whether the tables are already free of what it warns of."""
    in_model = finding.evidence.get("in_model", finding.kind == "batch_effect")
    return in_model and finding.evidence.get("labels_hold", True)


def _doubt(finding: Finding, checks: Checks) -> str:
    evidence = finding.evidence
    match finding.kind:
        case "nearly_confounded":
            return (
                f"The design is nearly confounded with {_columns([finding])}, which multiplies the variance by "
                f"{evidence['variance_inflation']:.1f}."
            )
        case "confounded_covariate":
            return f"The effect of {evidence['phenotype']!r} cannot be told from that of {_columns([finding])}."
        case "suspect_confounded":
            return f"If {_columns([finding])} marks batches, the study is confounded."
        case "batch_interaction":
            return (
                f"The effect differs between the batches of {_columns([finding])}, so one table does not describe them."
            )
        case "hidden_factor" if not evidence.get("labels_hold", True):
            return "The two clusters may instead be the true groups, with some labels wrong."
        case "hidden_factor":
            return "It depends on a pattern that nothing recorded explains."
        case "single_subject":
            return f"A group has only one {_columns([finding])}, so the genes may not hold for others."
        case "related_samples" if "pairs" in evidence:
            return "Many samples seem to come in related pairs, and are counted as independent."
        case "leaning_batch":
            return "It depends on what seems to be an unrecorded batch."
        case "technical_replicates":
            return "Lanes of one library are counted as independent samples."
    if (samples := checks.get(SampleCheck)) and finding in samples.findings:
        return "It depends on the flagged samples." if "consequence" in evidence else "It may depend on some samples."
    if "columns" in evidence:
        return f"It depends on {_columns([finding])}, which the model leaves out."
    return f"See the warning on {finding.kind.replace('_', ' ')}."


def _trusted(study: Study, findings: Sequence[Finding]) -> str:
    if any(finding.severity == "warning" for finding in findings):
        return "With that model the result can be trusted; a simpler one would mislead."
    if any(finding.kind == "possible_swap" for finding in findings):
        return "The genes hardly depend on the flagged samples, but settle their labels before reporting them."
    if any(finding.evidence.get("in_model") is False for finding in findings):
        return "What the design leaves out makes few false genes, though it can hide true ones."
    for column in study.typed.phenotypes:
        sizes = zip(column.levels, np.bincount(column.values), strict=False) if column.levels else ()
        if alone := [level for level, size in sizes if size == 1]:
            return (
                f"Nothing speaks against the result, but {column.name!r} has only one sample of "
                f"{listing(alone, _NAMED)}, and a fault in that would pass for an effect."
            )
    hidden = _of_kind(findings, "hidden_factor")
    if not study.roles.batch or any(f.evidence.get("variance_inflation", 1) > INSEPARABLE for f in hidden):
        return "The result can be trusted, provided that the groups were processed together."
    return "The result can be trusted."


def _columns(findings: Sequence[Finding]) -> str:
    return listing((name for finding in findings for name in finding.evidence["columns"]), _NAMED)


def _shares(findings: Sequence[Finding]) -> str:
    """Each column with its share, but for those that a finding on several together covers."""
    groups = [(finding.evidence["columns"], finding.evidence["variance_share"]) for finding in findings]
    parts = []
    for names, share in groups:
        if not any(set(names) < set(others) for others, _ in groups):
            together = " together" if len(names) > 1 else ""
            parts.append(f"{' and '.join(map(repr, names))} ({share_text(share)} of the variance{together})")
    return " and ".join(parts)
