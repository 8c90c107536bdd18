"""Technical replicates among the samples, told from their counts."""

import re
from collections import Counter
from dataclasses import dataclass
from itertools import takewhile

import numpy as np
import pandas as pd
from anndata import AnnData

from expr_pca.checks.findings import Finding
from expr_pca.core.groups import crossed
from expr_pca.core.samples.lanes import find_lanes
from expr_pca.core.types import Ints, Matrix
from expr_pca.core.values import recognise
from expr_pca.messages import counted, for_reader, listing
from expr_pca.study import columns, slots
from expr_pca.study.matrix import matrix
from expr_pca.study.roles import Roles


@dataclass(frozen=True, eq=False)
class Replicates:
    #: By sample, the name of its library, as `pp.sum_replicates` takes it. A sample with no other lane keeps its name.
    library: pd.Series
    #: For each sample, the first whose counts are of the same RNA, whatever the sheet says of the two.
    same_rna: Ints
    #: The typical variance between lanes, over that of Poisson noise.
    dispersion: float

    @property
    def sets(self) -> list[list[str]]:
        """The lanes of each library that has several."""
        several = self.library[self.library.duplicated(keep=False)]
        return [lanes.index.tolist() for _, lanes in several.groupby(several, sort=False)]

    def describe(self) -> str:
        sets = self.sets
        who = f"{listing(sets[0], 4)} are technical replicates"
        if len(sets) > 1:
            samples = counted(sum(map(len, sets)), "sample")
            who = f"{samples} form {len(sets):,} sets of technical replicates (one is {listing(sets[0], 4)})"
        return (
            f"{who}: their counts differ by little more than the noise of counting ({self.dispersion:.2f} times its "
            "variance), as those of lanes of one library, or of libraries of one RNA, do."
        )

    def finding(self) -> Finding:
        """As it reads while the lanes are still taken for samples."""
        sets = self.sets
        return Finding(
            "technical_replicates",
            "warning",
            f"{self.describe()} Counted as independent samples, they make p-values far too small.",
            "Add up the counts of each library.",
            tuple(name for lanes in sets for name in lanes),
            {"libraries": sets, "n_libraries": int(self.library.nunique()), "dispersion": self.dispersion},
            how=for_reader(python="ep.pp.sum_replicates", terminal="--sum-replicates"),
        )


def find_replicates(adata: AnnData, roles: Roles, *, counts: bool = False) -> Replicates | None:
    """The samples' libraries, before or after normalising; None unless there are counts, and lanes among them.

    Lanes that differ in a phenotype or in their subject stay apart: one is mislabelled, and the data cannot say which.
    So `sets` may be empty. `counts` vouches that `X` holds counts.
    """
    x = adata.X if counts else read_counts(adata)
    if x is None or np.isnan((lanes := find_lanes(x)).dispersion):
        return None
    labels = columns.covariates(adata, [*roles.phenotype, *columns.names(roles.block)], factor=True, complete=False)
    codes = crossed(lanes.library, *(column.values + 1 for column in labels))
    return Replicates(_named(adata.obs_names, codes), lanes.library, lanes.dispersion)


def read_counts(adata: AnnData) -> Matrix | None:
    """The counts that `X` holds or was made from, if any."""
    if normalised := slots.record(adata, "normalize"):
        return adata.layers.get(slots.COUNTS) if normalised.get("values") == "counts" else None
    x = matrix(adata)
    return x if recognise(x) == "counts" or (slots.record(adata, "read") or {}).get("values") == "counts" else None


def _named(samples: pd.Index, codes: Ints) -> pd.Series:
    """Libraries are named by the words that their lanes' names begin with, or else by their first lane."""
    members = pd.Series(samples).groupby(codes).agg(list).tolist()
    stems = [_common_words(lanes) for lanes in members]
    taken = Counter([*stems, *samples])
    names = [
        stem if len(lanes) > 1 and stem and taken[stem] == 1 else lanes[0]
        for stem, lanes in zip(stems, members, strict=True)
    ]
    return pd.Series(np.array(names)[codes], index=samples, name="library")


def _common_words(names: list[str]) -> str:
    words = zip(*(re.findall(r"[\W_]*[^\W_]+", name) for name in names), strict=False)
    return "".join(word[0] for word in takewhile(lambda word: len(set(word)) == 1, words))
