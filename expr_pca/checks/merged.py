"""Whether merged studies hold the same specimens, or different genes under one id."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import ClassVar

import numpy as np
import pandas as pd
from anndata import AnnData

from expr_pca.checks.check import Check, Checks
from expr_pca.checks.findings import Finding
from expr_pca.core.shared_specimens import shared_specimens
from expr_pca.core.types import Floats
from expr_pca.messages import counted, option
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
class SharedSpecimens(Check):
    name: ClassVar[str] = "shared_specimens"

    #: A row for each pair: `first`, `second`, and whether the values themselves are a `copy`.
    pairs: pd.DataFrame
    findings: tuple[Finding, ...]

    def _shown(self) -> tuple[list[str], pd.DataFrame]:
        return ["Specimens in two studies", *map(str, self.findings)], self.pairs


def for_qc(study: Study, earlier: Checks) -> SharedSpecimens | None:
    """What merging found, but for the pairs of which one has been left out or that are already told of."""
    told = [set(finding.samples) for finding in earlier.findings if finding.kind == "duplicate"]
    present = set(study.adata.obs_names)
    pairs = [
        pair
        for pair in (slots.record(study.adata, "merge") or {}).get("shared_specimens", [])
        if (both := {pair["first"], pair["second"]}) <= present and not any(both <= samples for samples in told)
    ]
    return SharedSpecimens(pd.DataFrame(pairs), (_finding(pd.DataFrame(pairs)),)) if pairs else None


def _finding(pairs: pd.DataFrame) -> Finding:
    named = "; ".join(f"{pair.first!r} and {pair.second!r}" for pair in pairs.head(_PAIRS_NAMED).itertuples())
    more = f"; and {len(pairs) - _PAIRS_NAMED:,} more pairs" if len(pairs) > _PAIRS_NAMED else ""
    why = "have nearly the same values" if pairs["copy"].all() else "are more alike than two individuals should be"
    return Finding(
        "duplicate",
        "warning",
        f"{counted(len(pairs), 'specimen')} may be in two studies, since these samples {why}: {named}{more}.",
        "The studies are then not independent. Leave out one of each pair, or mark both as one subject or as "
        "replicates.",
        tuple(dict.fromkeys(pairs[["first", "second"]].to_numpy().ravel())),
        {"pairs": pairs[["first", "second"]].to_numpy().tolist()},
        how=option("exclude"),
    )


def compare_studies(merged: AnnData, common: pd.Index) -> Iterator[str]:
    """What the common genes' values give reason to doubt. Shared specimens are also recorded, for `qc`."""
    if merged.n_obs > _MOST_SAMPLES_COMPARED:
        slots.say(
            merged, f"With over {_MOST_SAMPLES_COMPARED:,} samples, specimens in two studies were not looked for."
        )
        return
    genes = np.sort(merged.var_names.get_indexer(common))[spaced(len(common), _GENES_COMPARED)]
    x = np.asarray(excerpt(merged.X, np.arange(merged.n_obs), genes), dtype=np.float64)
    sizes = merged.obs[STUDY].value_counts(sort=False)
    starts = np.cumsum([0, *sizes])
    studies = [_without_gaps(values) for values in np.split(x, starts[1:-1])]
    yield from _mismatches(dict(zip(sizes.index, studies, strict=True)))
    pairs = [
        {
            "first": merged.obs_names[starts[pair.first[0]] + pair.first[1]],
            "second": merged.obs_names[starts[pair.second[0]] + pair.second[1]],
            "copy": pair.is_copy,
        }
        for pair in shared_specimens(studies)
    ]
    slots.set_record(merged, "merge", {"shared_specimens": pairs})
    if pairs:
        finding = _finding(pd.DataFrame(pairs))
        yield f"{finding.message} {finding.instruction}"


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
