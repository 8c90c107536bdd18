"""The findings of the sample checks, in plain words. `names` are the samples' ids."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from expr_pca.checks.findings import Alternative, Finding, Severity
from expr_pca.core.covariate import Covariate
from expr_pca.core.samples.duplicates import Duplicate, linked
from expr_pca.core.samples.matching import Related
from expr_pca.core.samples.mixtures import Mixture
from expr_pca.core.samples.screen import Leaning, Screen
from expr_pca.core.samples.sex import SexCalls
from expr_pca.core.samples.swaps import Swap
from expr_pca.core.types import Floats, Mask
from expr_pca.messages import counted, listing, option

#: More findings of a kind than this become one.
_MOST = 3
#: An outlier whose distance ratio is under this has neighbours as close as any sample has.
_ORDINARY_RATIO = 1.15
_CHECK_LABEL = (
    "Check the tube labels, the sample sheet and the processing records. Relabel only on outside evidence, such as "
    "records or genotypes; without any, leaving a sample out is the safe course."
)


def bounded(findings: Sequence[Finding], headline: str) -> list[Finding]:
    """A few findings as they are; more as one that holds all their samples. `headline` follows '12 samples'."""
    if len(findings) <= _MOST:
        return list(findings)
    first = findings[0]
    samples = tuple(dict.fromkeys(name for finding in findings for name in finding.samples))
    without = tuple(dict.fromkeys(name for f in findings if f.alternative for name in f.alternative.without))
    merged = replace(
        first,
        message=f"{counted(len(samples), 'sample')} {headline}: {listing(samples)}. For example: {first.message}",
        samples=samples,
        evidence={"cases": [list(finding.samples) for finding in findings]},
        how=option("exclude") if without else first.how,
        alternative=Alternative(without=without) if without else None,
    )
    return [merged]


def _fault(kind: str, message: str, next_step: str, name: str, evidence: dict) -> Finding:
    """A warning about one sample, which `qc` settles by refitting without it."""
    without = Alternative(without=(name,))
    return Finding(kind, "warning", message, next_step, (name,), evidence, how=option("exclude"), alternative=without)


def small_libraries(names: list[str], sizes: Floats, small: Mask) -> list[Finding]:
    median = float(np.median(sizes))
    findings = [
        _fault(
            "small_library",
            f"{names[i]!r} has {sizes[i]:,.0f} reads, {median / max(sizes[i], 1):,.0f} times fewer than the median "
            f"library ({median:,.0f}), so its values are much noisier than the others'.",
            "Sequence it again, or leave it out.",
            names[i],
            {"reads": float(sizes[i]), "median_reads": median},
        )
        for i in sorted(np.flatnonzero(small), key=lambda i: sizes[i])
    ]
    return bounded(findings, "have far fewer reads than the rest")


def outliers(names: list[str], found: Screen, small: Mask, units: str) -> list[Finding]:
    distant, extreme, findings = found.outliers, found.extremes, []
    worst_first = np.lexsort((-np.nan_to_num(distant.ratio), -np.nan_to_num(extreme.share)))
    for i in worst_first[found.faulty[worst_first]]:
        signs, evidence = [], {}
        if distant.flagged[i]:
            signs.append(
                f"it is {distant.ratio[i]:.1f} times as far from its nearest neighbours as comparable samples are from "
                f"theirs ({distant.distance[i]:.2f} {units} a gene)"
            )
        if extreme.flagged[i]:
            signs.append(
                f"{extreme.share[i]:.1%} of its well-expressed genes lie far outside the range of its group, against "
                f"{extreme.usual[i]:.1%} in comparable samples"
            )
        for key, values in (
            ("distance", distant.distance),
            ("distance_ratio", distant.ratio),
            ("extreme_share", extreme.share),
        ):
            if np.isfinite(values[i]):
                evidence[key] = float(values[i])
        message = f"{names[i]!r} is an outlier: {', and '.join(signs)}."
        nearest = found.near.index[i, 0]
        if small[i]:
            message += " Its small library is the likely cause."
        elif found.faulty[nearest] and distant.ratio[i] < _ORDINARY_RATIO:
            message += f" It resembles {names[nearest]!r}: they may share a fault, or be a subgroup that is real."
        next_step = (
            "Check its RNA quality and processing records. Leave it out if they show a fault; if not, report the "
            "results with and without it."
        )
        findings.append(_fault("outlier", message, next_step, names[i], evidence))
    return bounded(findings, "are outliers")


def far_end(names: list[str], column: str, far: Mask) -> Finding:
    samples = tuple(names[i] for i in np.flatnonzero(far))
    return Finding(
        "far_end_of_range",
        "note",
        f"At the far end of {column!r}, {counted(len(samples), 'sample')} ({listing(samples)}) went much further than "
        "the rest along the trend that the rest show. That looks like a response to the design, and not like a fault.",
        f"Keep such samples unless their records show a fault. A straight line in {column!r} would fit them "
        "badly, where a curve or a level for each value does not.",
        samples,
        {"column": column},
    )


def mixture(name: str, found: Mixture, source: str) -> Finding:
    """`source` is as in the table: "tissue = liver"."""
    message = (
        f"{name!r} seems to hold about {found.fraction:.0%} RNA from a sample with {source}: "
        f"{counted(found.n_markers, 'gene')} that such samples have on and its own have off "
        f"{'are' if found.n_markers > 1 else 'is'} up {2**found.rise:.1f}-fold."
    )
    if not found.additive:
        message += " A specimen that is truly between the two would look much the same."
    return _fault(
        "mixture",
        message,
        "Check how it was dissected, pooled and indexed. Do not relabel it; leave it out if it is contaminated.",
        name,
        {"fraction": found.fraction, "source": source, "markers": found.n_markers, "additive": found.additive},
    )


def duplicates(names: list[str], pairs: Sequence[Duplicate], labels: Sequence[Covariate], units: str) -> list[Finding]:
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
            next_step = "Keep one copy: copies count as independent samples and make p-values too small."
            how = option("exclude")
        else:
            message = (
                f"{who} look like the same specimen: they differ by {pair.distance:.2g} {units} a gene, where "
                f"nearest neighbours usually differ by {pair.usual:.2g}."
            )
            next_step = (
                "Counted as independent, they make p-values too small. Keep one, or, if they are technical replicates "
                "or from one subject, say so in a subject column."
            )
            how = option("block")
        evidence = {"distance": pair.distance, "usual_distance": pair.usual, "identical": pair.identical}
        without = Alternative(without=samples[1:])
        finding = Finding("duplicate", "warning", message, next_step, samples, evidence, how=how, alternative=without)
        if clashes := _clashes(labels, members):
            finding = _clashing(finding, clashes)
        findings.append(finding)
    return bounded(findings, f"form {len(findings):,} sets of duplicates")


def clashing_lanes(names: list[str], members: np.ndarray, labels: Sequence[Covariate]) -> Finding:
    samples = tuple(names[i] for i in members)
    message = f"{listing(samples)} are of one RNA: their counts differ by little more than the noise of counting."
    return _clashing(Finding("duplicate", "warning", message, samples=samples), _clashes(labels, members))


def _clashes(labels: Sequence[Covariate], members: np.ndarray) -> list[str]:
    return [c.name for c in labels if len(set(c.values[members][c.known[members]])) > 1]


def _clashing(finding: Finding, clashes: list[str]) -> Finding:
    """Which copy is right is not known, so there is no one analysis to set beside this one."""
    return replace(
        finding,
        message=f"{finding.message} Yet they differ in {listing(clashes)}, so a label or a file is probably wrong.",
        next_step="Find out which from the records, and correct it or leave it out.",
        how=option("exclude"),
        alternative=None,
    )


def related(
    names: list[str], pairs: Sequence[Related], subject: Covariate | None, *, has_phenotype: bool
) -> list[Finding]:
    findings = []
    strays = [pair for pair in pairs if pair.stray and subject is not None]
    for pair in strays:
        assert subject is not None
        label, other = (_label(subject, i) for i in (pair.first, pair.second))
        message = (
            f"{names[pair.first]!r} does not match the rest of {label!r} in {subject.name!r}, but matches "
            f"{names[pair.second]!r} of {other!r} as samples of one subject do: it may have been taken from that one."
        )
        evidence = {"column": subject.name, "label": label, "resembles": other, "similarity": pair.similarity}
        findings.append(_fault("related_samples", message, _CHECK_LABEL, names[pair.first], evidence))
    findings = bounded(findings, "match another subject than their own")
    if sets := [[names[pair.first], names[pair.second]] for pair in pairs if pair not in strays]:
        first = " and ".join(map(repr, sets[0]))
        who = first if len(sets) == 1 else f"{len(sets):,} pairs of samples, such as {first},"
        # A few pairs among many samples take next to nothing from the degrees of freedom. With no phenotype, pairs
        # may be the replicates of the groups.
        severity: Severity = "warning" if has_phenotype and 4 * len(sets) >= len(names) else "note"
        findings.append(
            Finding(
                "related_samples",
                severity,
                f"{who} share far more with each other than with any other sample, as samples of one subject, of close "
                "relatives or of one preparation do.",
                "If so, they are not independent: say so in a subject column.",
                tuple(name for pair in sets for name in pair),
                {"pairs": sets},
                how=option("block"),
            )
        )
    return findings


def leaning(names: list[str], column: Covariate, found: Leaning) -> Finding:
    samples = tuple(names[swap.sample] for swap in found.moved)
    cluster = Covariate(f"cluster across {column.name}", found.cluster, column.levels)
    return Finding(
        "leaning_batch",
        "warning",
        f"{counted(len(samples), 'sample')} ({listing(samples)}) lie among another group of {column.name!r}, yet still "
        f"differ from it as their labels say, in {found.n_genes} of the genes checked. So the labels seem right, and "
        f"an unrecorded batch or subtype that leans on {column.name!r} sets the samples apart.",
        "Do not relabel them. Look in the records for what they share with that group, and name it as a batch.",
        samples,
        {"column": column.name, "genes": found.n_genes},
        how=option("batch"),
        alternative=Alternative(adding=(cluster,)),
    )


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
            message += (
                f" The reverse holds for {listing(partners, 3)}: they may have been exchanged. Or the labels are "
                "right, and what sets the groups apart is an unrecorded batch."
            )
        else:
            message += " It may be mislabelled, or truly unlike its group."
        evidence = {"column": column.name, "label": label, "resembles": other}
        evidence_figures = {"position": swap.position, "deviations": swap.deviations}
        # Half of an exchange, left in, would spoil the refit.
        both = Alternative(without=tuple(sorted((names[swap.sample], *partners))))
        findings.append(replace(_swap(message, names[swap.sample], evidence | evidence_figures), alternative=both))
    return findings


def wrong_sex(names: list[str], column: Covariate, calls: SexCalls, wrong: Mask, genes: str) -> list[Finding]:
    findings = []
    for i in np.flatnonzero(wrong).tolist():
        label, sex = _label(column, i), "male" if calls.male[i] else "female"
        message = f"{names[i]!r} is recorded as {label!r} in {column.name!r}, but its sex markers ({genes}) say {sex}."
        findings.append(_swap(message, names[i], {"column": column.name, "label": label, "resembles": sex}))
    return findings


def wrong_subject(names: list[str], column: Covariate, strays: Sequence[tuple[int, int]]) -> list[Finding]:
    findings = []
    for i, match in strays:
        label, other = _label(column, i), _label(column, match)
        message = (
            f"{names[i]!r} does not match the rest of {label!r} in {column.name!r}, as samples of one subject do in "
            f"this study. It matches {names[match]!r} of {other!r}, so one of the two may be mislabelled."
        )
        findings.append(_swap(message, names[i], {"column": column.name, "label": label, "resembles": other}))
    return findings


def _label(column: Covariate, sample: int) -> str:
    return (*(column.levels or ()), "unknown")[column.values[sample]]


def _swap(message: str, name: str, evidence: dict) -> Finding:
    return _fault("possible_swap", message, _CHECK_LABEL, name, evidence)
