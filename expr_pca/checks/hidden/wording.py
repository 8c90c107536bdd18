"""The findings on the leading components, in plain words. `names` are the samples' ids."""

from collections.abc import Iterator

import numpy as np

from expr_pca.checks.findings import Finding
from expr_pca.core.covariate import Covariate
from expr_pca.core.samples.gaps import separated
from expr_pca.core.samples.hidden import Factor, Residuals, Spectrum
from expr_pca.messages import listing

#: The components that people plot.
_PLOTTED = 3


def hidden_factor(names: np.ndarray, factor: Factor, name: str, closest_pc: str, has_sheet: bool) -> Finding:
    source = "that no column of the sample sheet explains " if has_sheet else ""
    message = (
        f"A pattern {source}holds {factor.share:.0%} of the variance, where noise would give at most "
        f"{factor.noise_share:.1%}. It shows best on {closest_pc}."
    )
    samples = () if factor.split is None else tuple(names[factor.split])
    if samples:
        message += f" It sets {len(samples):,} samples apart from the rest: {listing(samples, 4)}."
    if has_sheet:
        next_step = (
            "Look for its cause in the lab's records (processing date, operator, kit, RNA quality) and add that "
            "column as a batch. If none turns up, allow for it with surrogate variables (ep.tl.sva)."
        )
    else:
        next_step = "It may be biology or a batch: give a sample sheet (samples= / --samples) to tell which."
    evidence = {"factor": name, "variance_share": factor.share, "noise_share": factor.noise_share}
    evidence |= {"closest_pc": closest_pc, "splits": bool(samples)}
    return Finding("hidden_factor", "warning" if has_sheet else "note", message, next_step, samples, evidence)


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
                f"Read the genes of PC{j + 1} as describing that sample, or look again without it "
                "(exclude= / --exclude).",
                (name,),
                {"pc": f"PC{j + 1}", "variance_share": share, "sample_share": held},
            )


def clean_separations(phenotypes: list[Covariate], spectrum: Spectrum, left_out: tuple[int, ...]) -> Iterator[Finding]:
    sound = np.delete(np.arange(len(spectrum.scores)), left_out)
    groupings = [column.take(sound) for column in phenotypes if column.is_factor]
    above_noise = len(Residuals(spectrum, (), left_out).noise_floors()) if groupings else 0
    # Each faulty sample may have taken a component for itself.
    for j in range(min(_PLOTTED, spectrum.scores.shape[1], above_noise and above_noise + len(left_out))):
        for column in groupings:
            if (level := separated(spectrum.scores[sound, j], column)) is None:
                continue
            levels, share = column.levels or (), spectrum.share(j)
            aside = ", flagged samples aside" if left_out else ""
            rest = repr(levels[1 - level]) if len(levels) == 2 else "the other groups"
            yield Finding(
                "clean_separation",
                "note",
                f"In {column.name!r}, {levels[level]!r} separates completely from {rest} on PC{j + 1} ({share:.0%} of "
                f"the variance){aside}, and no batch was named. That may be biology, but groups that were collected or "
                "processed apart look exactly the same.",
                "Check that the groups were processed together. If dates, plates or lanes were recorded, add them to "
                "the sample sheet and name them (batch= / --batch).",
                evidence={"column": column.name, "level": levels[level], "pc": f"PC{j + 1}", "variance_share": share},
            )
