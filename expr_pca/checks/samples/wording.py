"""The findings of the sample checks, in plain words. `names` are the samples' ids."""

from collections.abc import Sequence

import numpy as np

from expr_pca.checks.findings import Finding
from expr_pca.core.covariate import Covariate
from expr_pca.core.samples.duplicates import Duplicate, linked
from expr_pca.core.samples.outliers import Outliers
from expr_pca.core.samples.sex import SexCalls
from expr_pca.core.samples.swaps import Swap
from expr_pca.core.types import Floats, Mask
from expr_pca.messages import counted, listing

#: More findings of a kind than this become one.
_MOST = 3
_EXCLUDE = "(exclude= / --exclude)"
_CHECK_LABEL = (
    "Check the tube labels and the sample sheet. Relabel only on outside evidence, such as records or genotypes; "
    f"otherwise see whether your conclusions hold without the sample {_EXCLUDE}."
)


def bounded(findings: Sequence[Finding], headline: str) -> list[Finding]:
    """A few findings as they are; more as one that holds all their samples. `headline` follows '12 samples'."""
    if len(findings) <= _MOST:
        return list(findings)
    first = findings[0]
    samples = tuple(dict.fromkeys(name for finding in findings for name in finding.samples))
    message = f"{counted(len(samples), 'sample')} {headline}: {listing(samples)}. For example: {first.message}"
    evidence = {"cases": [list(finding.samples) for finding in findings]}
    return [Finding(first.kind, first.severity, message, first.next_step, samples, evidence)]


def small_libraries(names: list[str], sizes: Floats, small: Mask) -> list[Finding]:
    median = float(np.median(sizes))
    findings = [
        Finding(
            "small_library",
            "warning",
            f"{names[i]!r} has {sizes[i]:,.0f} reads, {median / max(sizes[i], 1):,.0f} times fewer than the median "
            f"library ({median:,.0f}), so its values are much noisier than the others'.",
            f"Sequence it again, or leave it out {_EXCLUDE}.",
            (names[i],),
            {"reads": float(sizes[i]), "median_reads": median},
        )
        for i in sorted(np.flatnonzero(small), key=lambda i: sizes[i])
    ]
    return bounded(findings, "have far fewer reads than the rest")


def outliers(names: list[str], found: Outliers, small: Mask) -> list[Finding]:
    findings = [
        Finding(
            "outlier",
            "warning",
            f"{names[i]!r} resembles no other sample: it is {found.ratio[i]:.1f} times as far from its nearest "
            f"neighbours as comparable samples are from theirs ({found.distance[i]:.2f} log2 units a gene)."
            + " Its small library is the likely cause."
            * bool(small[i]),
            "Check its RNA quality and processing records. If they show a fault, run again without it "
            f"{_EXCLUDE}; if not, keep it and see whether your conclusions depend on it.",
            (names[i],),
            {"distance": float(found.distance[i]), "distance_ratio": float(found.ratio[i])},
        )
        for i in sorted(np.flatnonzero(found.flagged), key=lambda i: -found.ratio[i])
    ]
    return bounded(findings, "are outliers")


def duplicates(names: list[str], pairs: Sequence[Duplicate], phenotypes: Sequence[Covariate]) -> list[Finding]:
    codes = linked(np.arange(len(names)), [(pair.first, pair.second) for pair in pairs])
    # A set of copies is described by its loosest pair.
    loosest = {codes[pair.first]: pair for pair in sorted(pairs, key=lambda pair: pair.distance)}
    findings = []
    for code, pair in loosest.items():
        members = np.flatnonzero(codes == code)
        samples = tuple(names[i] for i in members)
        who = " and ".join(map(repr, samples)) if len(samples) == 2 else listing(samples)
        if pair.identical:
            message = f"{who} hold the same values: one sample was probably entered more than once."
            next_step = f"Keep one copy {_EXCLUDE}: copies count as independent samples and make p-values too small."
        else:
            message = (
                f"{who} look like the same specimen: they differ by {pair.distance:.2g} log2 units a gene, where "
                f"nearest neighbours usually differ by {pair.usual:.2g}."
            )
            next_step = (
                "If they are technical replicates or from one subject, say so in a subject column (block= / --block); "
                f"otherwise keep one {_EXCLUDE}. Counted as independent, they make p-values too small."
            )
        if clashes := [c.name for c in phenotypes if len(set(c.values[members][c.known[members]])) > 1]:
            message += f" Yet they differ in {listing(clashes)}, so a label or a file is probably wrong."
        evidence = {"distance": pair.distance, "usual_distance": pair.usual, "identical": pair.identical}
        findings.append(Finding("duplicate", "warning", message, next_step, samples, evidence))
    return bounded(findings, f"form {len(findings):,} sets of duplicates")


def swaps(names: list[str], column: Covariate, found: Sequence[Swap]) -> list[Finding]:
    levels, findings = column.levels or (), []
    for swap in sorted(found, key=lambda swap: -swap.deviations):
        own = column.values[swap.sample]
        label, other = levels[own], levels[swap.level]
        message = (
            f"{names[swap.sample]!r} is labelled {label!r} in {column.name!r} but looks like {other!r}: on a line "
            f"from the typical {label!r} sample (0) to the typical {other!r} one (1), it lies at {swap.position:.2f}."
        )
        if partners := [names[s.sample] for s in found if s.level == own and column.values[s.sample] == swap.level]:
            message += f" The reverse holds for {listing(partners, 3)}: they may have been exchanged."
        evidence = {"column": column.name, "label": label, "resembles": other}
        evidence_figures = {"position": swap.position, "deviations": swap.deviations}
        findings.append(_swap(message, names[swap.sample], evidence | evidence_figures))
    return findings


def wrong_sex(names: list[str], column: Covariate, calls: SexCalls, wrong: Mask, genes: str) -> list[Finding]:
    findings = []
    for i in np.flatnonzero(wrong):
        label, sex = (column.levels or ())[column.values[i]], "male" if calls.male[i] else "female"
        message = f"{names[i]!r} is recorded as {label!r} in {column.name!r}, but its sex markers ({genes}) say {sex}."
        findings.append(_swap(message, names[i], {"column": column.name, "label": label, "resembles": sex}))
    return findings


def wrong_subject(names: list[str], column: Covariate, strays: Sequence[tuple[int, int]]) -> list[Finding]:
    findings = []
    for i, match in strays:
        label, other = ((*(column.levels or ()), "unknown")[column.values[k]] for k in (i, match))
        message = (
            f"{names[i]!r} does not match the rest of {label!r} in {column.name!r}, as samples of one subject do in "
            f"this study. It matches {names[match]!r} of {other!r}, so one of the two may be mislabelled."
        )
        findings.append(_swap(message, names[i], {"column": column.name, "label": label, "resembles": other}))
    return findings


def _swap(message: str, name: str, evidence: dict) -> Finding:
    return Finding("possible_swap", "warning", message, _CHECK_LABEL, (name,), evidence)
