"""What each leading component and hidden factor goes with: columns of the sheet, technical measures and gene sets."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np
import pandas as pd

from expr_pca.checks.check import Check, Checks
from expr_pca.checks.explanation import links, wording
from expr_pca.checks.explanation.links import Components
from expr_pca.checks.findings import Finding
from expr_pca.checks.hidden.check import HiddenFactors
from expr_pca.checks.metrics.check import SampleMetrics
from expr_pca.checks.n_components import ComponentCount
from expr_pca.core.metrics.sums import gene_slopes
from expr_pca.core.svd.result import Pca
from expr_pca.messages import InputError, counted, joined
from expr_pca.study.gene_classes import length_features
from expr_pca.study.gene_sets import GeneSets, MatchedSets, default_sets, match_sets
from expr_pca.study.unpacked import Study

#: The components that are tested, and the least and most that are described if nothing else speaks for them.
N_COMPONENTS, _LEAST_SHOWN, _MOST_SHOWN = 10, 2, 5
#: This many later ones are described too, if they follow a measure or have a set with this mean normal score.
_MOST_FURTHER, _STRIKING = 2, 1.0
#: A hidden factor with this correlation with a component is that component.
_SAME = 0.95


@dataclass(frozen=True, eq=False, repr=False)
class Explanation(Check):
    """What each component is."""

    name: ClassVar[str] = "explanation"

    #: Every link that was tested: `pc`, `kind`, `name`, `strength`, `direction`, `p_value`, `adj_p_value` and `named`.
    tested: pd.DataFrame
    #: One sentence for each component and hidden factor, by its name.
    sentences: dict[str, str]
    #: Those worth a reader's time: above the noise, hidden factors, and a few with a striking link.
    leading: tuple[str, ...]
    components: Components
    #: The collections of gene sets that were used, and why any other was not.
    collections: tuple[MatchedSets, ...]
    skipped: dict[str, str]
    findings: tuple[Finding, ...] = ()

    @property
    def table(self) -> pd.DataFrame:
        """The links that stand clear."""
        return self.tested[self.tested["named"]].drop(columns="named").reset_index(drop=True)

    def not_checked(self) -> Mapping[str, str]:
        return self.skipped

    def tables(self) -> Mapping[str, pd.DataFrame]:
        return {"components_explained.tsv": self.tested}

    def summary(self) -> Mapping[str, Any]:
        return {"components_explained": {name: self.sentences[name] for name in self.leading}}

    def lines(self) -> Iterator[str]:
        yield from (self.sentences[name] for name in self.leading)

    def methods(self, study: Study) -> Iterator[str]:
        if self.collections:
            sources = [sets.source for sets in self.collections]
            yield (
                f"Gene sets ({joined(sources)}) were scored on each of {counted(len(self.sentences), 'component')} by "
                "the ranks of their genes' loadings among genes of like expression, with Holm's adjustment"
            )

    def _shown(self) -> tuple[list[str], pd.DataFrame]:
        return ["What the components are", *self.lines()], self.table


def for_qc(study: Study, earlier: Checks, sets: Sequence[GeneSets] | None = None) -> Explanation:
    """If `sets` is None, Hallmark is used for human and mouse."""
    count = earlier.get(ComponentCount)
    above_noise = count.by_parallel_analysis if count else _MOST_SHOWN
    metrics, hidden = earlier.get(SampleMetrics), earlier.get(HiddenFactors)
    return run(study, study.pca(), metrics, hidden, sets, above_noise=above_noise)


def run(
    study: Study,
    pca: Pca,
    metrics: SampleMetrics | None,
    hidden: HiddenFactors | None,
    sets: Sequence[GeneSets] | None = None,
    *,
    n_pcs: int = N_COMPONENTS,
    above_noise: int = _MOST_SHOWN,
) -> Explanation:
    components, same_as = _components(study, pca, hidden, n_pcs)
    measures = metrics.measured.measures if metrics else []
    collections, skipped = _matched(study, components, sets)
    parts = [links.with_columns(components, study.sheet[0])]
    recorded = parts[0][parts[0]["named"]].groupby("pc")["strength"].max().reindex(components.names, fill_value=0)
    parts.append(links.with_measures(components, measures, recorded.to_numpy(dtype=float)))
    if collections:
        parts.append(links.with_sets(components, collections, length_features(pd.DataFrame(study.adata.var))))
    tested = pd.concat([part for part in parts if len(part)] or parts, ignore_index=True)
    tested = tested.iloc[np.argsort(pd.Index(components.names).get_indexer(tested["pc"]), kind="stable")]
    tested = tested[tested["p_value"].notna()].astype({"direction": int}).reset_index(drop=True)
    named = list(tested[tested["named"]].itertuples())
    labels = {found.name: found.label for found in measures}
    sentences = {
        name: wording.sentence_for(name, share, same_as.get(name, ""), [row for row in named if row.pc == name], labels)
        for name, share in zip(components.names, components.shares, strict=True)
    }
    n_components = min(n_pcs, pca.n_comps)
    leading = _leading(components.names[:n_components], above_noise, named, same_as) + components.names[n_components:]
    return Explanation(tested, sentences, tuple(leading), components, tuple(collections), skipped)


def _leading(names: list[str], above_noise: int, named: Sequence[Any], hidden: Collection[str]) -> list[str]:
    """The components that get a line. Among the first few, none is passed over."""
    n_first = min(max(above_noise, _LEAST_SHOWN), _MOST_SHOWN)
    striking = {
        row.pc
        for row in named
        if row.kind == links.METRIC or (row.kind == links.GENE_SET and row.strength >= _STRIKING)
    }
    later = [i for i, name in enumerate(names) if i >= n_first and name in striking][:_MOST_FURTHER]
    n_first = max([n_first, *(i + 1 for i in later if i < _MOST_SHOWN)])
    return [name for i, name in enumerate(names) if i < n_first or i in later or name in hidden]


def _components(study: Study, pca: Pca, hidden: HiddenFactors | None, n_pcs: int) -> tuple[Components, dict[str, str]]:
    """The leading components and the reported hidden factors, and the factor that each component is, if any."""
    k = min(n_pcs, pca.n_comps)
    names, scores, shares = list(pca.names[:k]), pca.scores[:, :k], pca.ratio[:k]
    loadings = np.where(pca.used[:, None], pca.loadings[:, :k], np.nan)
    same_as: dict[str, str] = {}
    if hidden is not None:
        reported = hidden.table[hidden.table["reported"]]
        is_component = (reported["pc_correlation"].abs() >= _SAME) & reported["closest_pc"].isin(names)
        same_as = dict(zip(reported.loc[is_component, "closest_pc"], reported.index[is_component], strict=True))
        if len(own := reported[~is_component]):
            more = hidden.scores[own.index].to_numpy()
            slopes = gene_slopes(study.x, pca.mean, more - more.mean(axis=0))
            slopes = np.where(pca.used[:, None], slopes / np.linalg.norm(slopes[pca.used], axis=0), np.nan)
            names, shares = [*names, *own.index], np.concatenate([shares, own["variance_share"]])
            scores, loadings = np.hstack([scores, more]), np.hstack([loadings, slopes])
    return Components(names, scores, loadings, shares, pca.mean), same_as


def _matched(
    study: Study, components: Components, sets: Sequence[GeneSets] | None
) -> tuple[list[MatchedSets], dict[str, str]]:
    genes, matched, skipped = pd.DataFrame(study.adata.var), [], {}
    for collection in default_sets(genes) if sets is None else sets:
        try:
            matched.append(match_sets(collection, genes, components.genes))
        except InputError as error:
            skipped[f"Gene sets ({collection.name})"] = str(error)
    return matched, skipped
