"""Whether merged studies hold the same specimens, or different genes under one id."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import chain
from typing import ClassVar

import numpy as np
import pandas as pd
from anndata import AnnData

from expr_pca.checks.check import Check, Checks
from expr_pca.checks.findings import Finding
from expr_pca.checks.samples.replicates import Replicates
from expr_pca.core.shared_specimens import shared_specimens
from expr_pca.core.types import Floats
from expr_pca.messages import counted, listing, option, quoted
from expr_pca.study import slots
from expr_pca.study.excerpts import excerpt, spaced
from expr_pca.study.merged import STUDY
from expr_pca.study.unpacked import Study

_PAIRS_NAMED = 5
#: The studies are compared on this many of their common genes, and for shared specimens up to this many samples.
_GENES_COMPARED, _MOST_SAMPLES_COMPARED = 4000, 2000
#: Genes' mean levels correlate above 0.4 even between an array and RNA-seq of different tissues. It takes this many
#: genes to tell.
_LEAST_CORRELATION, _ENOUGH_GENES = 0.15, 200


@dataclass(frozen=True, eq=False, repr=False)
class MergedSamples(Check):
    """What `ep.merge` found while it had each study's own values."""

    name: ClassVar[str] = "merged_samples"

    findings: tuple[Finding, ...]

    def _shown(self) -> tuple[list[str], pd.DataFrame]:
        return ["Samples of merged studies", *map(str, self.findings)], pd.DataFrame()


def for_qc(study: Study, earlier: Checks) -> MergedSamples | None:
    findings = _findings(study.adata, earlier.findings)
    return MergedSamples(findings) if findings else None


def _findings(adata: AnnData, earlier: Sequence[Finding]) -> tuple[Finding, ...]:
    """On the recorded samples that are still there, and that no earlier finding of the kind names together."""
    record, present = slots.record(adata, "merge") or {}, set(adata.obs_names)

    def untold(kind: str, sets: list[list[str]]) -> list[list[str]]:
        told = [set(finding.samples) for finding in earlier if finding.kind == kind]
        left = ([name for name in samples if name in present] for samples in sets)
        return [samples for samples in left if len(samples) > 1 and not any(set(samples) <= each for each in told)]

    pairs = untold("duplicate", record.get("pairs", []))
    libraries = untold("technical_replicates", record.get("lanes", []))
    return (*([_shared(pairs)] if pairs else []), *([_lanes(libraries)] if libraries else []))


def _shared(pairs: list[list[str]]) -> Finding:
    named = "; ".join(quoted(pair) for pair in pairs[:_PAIRS_NAMED])
    more = f"; and {len(pairs) - _PAIRS_NAMED:,} more pairs" if len(pairs) > _PAIRS_NAMED else ""
    return Finding(
        "duplicate",
        "warning",
        f"{counted(len(pairs), 'specimen')} may be in two studies, since these samples are more alike than two "
        f"individuals should be: {named}{more}.",
        "The studies are then not independent. Leave out one of each pair, or mark both as one subject.",
        tuple(dict.fromkeys(chain(*pairs))),
        {"pairs": pairs},
        how=option("exclude"),
    )


def _lanes(libraries: list[list[str]]) -> Finding:
    samples = tuple(chain(*libraries))
    return Finding(
        "technical_replicates",
        "warning",
        f"{len(samples):,} samples form {counted(len(libraries), 'set')} of technical replicates within their studies "
        f"(one is {listing(libraries[0], 3)}). Counted as independent samples, they make p-values far too small.",
        "Name each sample's library in a column, and have the lanes summed when the studies are merged.",
        samples,
        {"libraries": libraries},
        how=option("sum_replicates"),
    )


def compare_studies(merged: AnnData, common: pd.Index, lanes: Mapping[str, Replicates | None]) -> Iterator[str]:
    """What the values give reason to doubt. What concerns single samples is also recorded, for `qc`."""
    ids = {name: merged.obs_names[merged.obs[STUDY] == name] for name in lanes}
    libraries = [
        members.tolist()
        for name, found in lanes.items()
        if found
        for _, members in pd.Series(ids[name]).groupby(found.library.to_numpy(), sort=False)
        if len(members) > 1
    ]
    pairs = []
    if merged.n_obs > _MOST_SAMPLES_COMPARED:
        slots.say(merged, f"With over {_MOST_SAMPLES_COMPARED:,} samples, specimens in two studies were not sought.")
    else:
        genes = np.sort(merged.var_names.get_indexer(common))[spaced(len(common), _GENES_COMPARED)]
        x = np.asarray(excerpt(merged.X, np.arange(merged.n_obs), genes), dtype=np.float64)
        studies = {name: _without_gaps(x[merged.obs[STUDY] == name]) for name in ids}
        yield from _mismatches(studies)
        names = list(ids.values())
        pairs = [[names[study][sample] for study, sample in pair] for pair in shared_specimens(list(studies.values()))]
    slots.set_record(merged, "merge", {"pairs": pairs, "lanes": libraries})
    yield from (f"{finding.message} {finding.instruction}" for finding in _findings(merged, ()))


def _without_gaps(x: Floats) -> Floats:
    """A missing value becomes its gene's mean."""
    known = np.isfinite(x)
    return x if known.all() else np.where(known, x, np.sum(x, axis=0, where=known) / np.maximum(known.sum(axis=0), 1))


def _mismatches(studies: Mapping[str, Floats]) -> Iterator[str]:
    """Ratios and centred values have no levels to compare: their genes differ less than their samples do."""
    levels = {name: x.mean(axis=0) for name, x in studies.items() if x.mean(axis=0).std() > 2 * x.std(axis=0).mean()}
    for name in list(levels)[1:]:
        first = next(iter(levels))
        correlation = np.corrcoef(levels[first], levels[name])[0, 1]
        if len(levels[name]) >= _ENOUGH_GENES and correlation < _LEAST_CORRELATION:
            yield (
                f"The genes' average levels in {first!r} and {name!r} hardly correlate ({correlation:z.2f}), so the "
                "same ids may not mean the same genes in both. Check each study's ids and annotation."
            )
