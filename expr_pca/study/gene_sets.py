"""Collections of gene sets, and which of a study's genes belong to them."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from functools import cache
from typing import Self

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from expr_pca.core.sets.membership import Membership
from expr_pca.core.types import Ints, Mask
from expr_pca.messages import InputError, counted, for_reader, listing
from expr_pca.study.catalogue import DATA, ENSEMBL_PREFIX, UNKNOWN
from expr_pca.study.gene_columns import SEVERAL, as_text
from expr_pca.study.genes import gene_symbols, unversioned
from expr_pca.study.identity import Identity, identify

HALLMARK = "hallmark"
_HALLMARK_PREFIX = "HALLMARK_"
_ACRONYMS = frozenset("AKT DNA E2F G2M IL2 IL6 JAK KRAS MYC PI3K STAT3 STAT5 TGF UV V1 V2".split())
_SPELLINGS = {"TNFA": "TNF", "NFKB": "NF-κB", "MTOR": "mTOR", "MTORC1": "mTORC1", "DN": "down", "WNT": "Wnt"}
#: A collection fits a study if it names this share of the study's genes, or the study has this share of its own.
_LEAST_OVERLAP = 0.1
#: A set is left out if the study has fewer of its genes than this, and under half of them.
FEW_GENES = 5
#: Names are taken as they are written, unless another kind of name matches this many times as many.
_CLEARLY_MORE = 1.25


@dataclass(frozen=True, eq=False)
class GeneSets:
    """Sets of genes by name. The genes may be given by symbol or by any id."""

    name: str
    sets: Mapping[str, list[str]]
    #: Whether the genes are given by the built-in table's human symbols.
    is_built_in: bool = False

    @classmethod
    def from_gmt(cls, name: str, lines: Iterable[str], *, is_built_in: bool = False) -> Self:
        """A line for each set: its name, a description and its genes, with tabs between them."""
        sets: dict[str, list[str]] = {}
        for number, line in enumerate(lines, 1):
            title, *fields = (cell.strip().strip('"') for cell in line.split("\t"))
            if not title or title.startswith("#"):
                continue
            if not fields:
                raise InputError(
                    f"{name}, line {number:,} is not a gene set. A GMT file has a line for each set: its name, a "
                    "description and its genes, with tabs between them."
                )
            if title in sets:
                raise InputError(f"{name} has two sets named {title!r}; the second is on line {number:,}. Rename one.")
            sets[title] = [gene.partition(",")[0] for gene in fields[1:] if gene]  # Enrichr writes 'TP53,1.0'
        return cls(name, sets, is_built_in)


@cache
def hallmark() -> GeneSets:
    lines = (DATA / "hallmark.gmt").read_text(encoding="utf-8").splitlines()
    return GeneSets.from_gmt("MSigDB Hallmark 7.5.1", lines, is_built_in=True)


def default_sets(genes: pd.DataFrame) -> list[GeneSets]:
    """Hallmark for human and mouse, and nothing for other genes."""
    return [] if identify(genes) is None else [hallmark()]


def set_title(name: str) -> str:
    """A Hallmark set's name as a sentence would have it. Other names stay as they are."""
    if not name.startswith(_HALLMARK_PREFIX):
        return name
    words = name.removeprefix(_HALLMARK_PREFIX).split("_")
    return " ".join(_SPELLINGS.get(word, word if word in _ACRONYMS else word.lower()) for word in words)


@dataclass(frozen=True, eq=False)
class MatchedSets:
    """The sets of a collection that a study has enough genes of."""

    source: str
    names: pd.Index
    membership: Membership
    #: The sets that it has almost no gene of.
    left_out: pd.Index

    @property
    def note(self) -> str:
        """Says which sets were left out, if any."""
        if self.left_out.empty:
            return ""
        return (
            f"Left out {counted(len(self.left_out), 'set')} of {self.source} with under {FEW_GENES} genes in the "
            f"study: {listing(self.left_out, 3)}."
        )


def match_sets(sets: GeneSets, genes: pd.DataFrame, usable: Mask) -> MatchedSets:
    """Find each set's members among the usable genes. Every probe of a gene belongs to its sets."""
    listed = np.array([len(members) for members in sets.sets.values()], dtype=int)
    members = pa.array(list(sets.sets.values()), pa.list_(pa.large_string())).flatten().dictionary_encode()
    genes_of_name = _genes_of(members.dictionary, genes, sets)
    membership = genes_of_name.only(usable).unions(members.indices.to_numpy(), listed)
    is_kept = (membership.sizes >= FEW_GENES) | (2 * membership.sizes >= np.maximum(listed, 1))
    n_found, n_names = np.count_nonzero(genes_of_name.sizes), len(members.dictionary)
    if not is_kept.any() or n_found < _LEAST_OVERLAP * min(n_names, len(genes)):
        raise _no_match(sets, genes, int(n_found), members.dictionary)
    names = pd.Index(list(sets.sets), name="set")
    return MatchedSets(sets.name, names[is_kept], membership.take_sets(is_kept), names[~is_kept])


def _genes_of(names: pa.Array, genes: pd.DataFrame, sets: GeneSets) -> Membership:
    """Names × genes, by the kind of name that matches best."""
    best = Membership.of(np.array([], dtype=int), np.array([], dtype=int), (len(names), len(genes)))
    for written, keys, positions in _spellings(names, genes, sets.is_built_in):
        distinct = written.dictionary_encode()
        codes = pc.index_in(keys, distinct.dictionary).fill_null(UNKNOWN).to_numpy()
        shape = (len(distinct.dictionary), len(genes))
        found = Membership.of(codes[codes != UNKNOWN], positions[codes != UNKNOWN], shape)
        found = found.take_sets(distinct.indices.to_numpy())
        if np.count_nonzero(found.sizes) > _CLEARLY_MORE * np.count_nonzero(best.sizes):
            best = found
        if _CLEARLY_MORE * np.count_nonzero(best.sizes) >= min(len(names), len(genes)):
            break
    return best


def _spellings(names: pa.Array, genes: pd.DataFrame, is_built_in: bool) -> Iterator[tuple[pa.Array, pa.Array, Ints]]:
    """Each way to spell the sets' names and the study's genes alike, with the gene that each key belongs to."""
    every = np.arange(len(genes))
    if is_built_in:
        if (identity := identify(genes)) is None:
            raise InputError(
                f"The built-in gene sets are for human and mouse, and these genes ({listing(genes.index[:3])}) are not "
                f"recognised as either. {_way_out()}"
            )
        yield names, as_text(identity.human), every
        return
    yield names, as_text(genes.index), every
    bare = pc.utf8_upper(as_text(unversioned(pd.Index(names.to_pandas()))))
    yield bare, pc.utf8_upper(as_text(unversioned(genes.index))), every
    if (symbols := gene_symbols(genes)) is not None:
        several = pc.split_pattern(pc.utf8_upper(as_text(symbols)), SEVERAL)
        yield bare, pc.list_flatten(several), pc.list_parent_indices(several).to_numpy()
    if (identity := identify(genes)) is not None:
        yield from ((bare, pc.utf8_upper(keys), every) for keys in _built_in_keys(identity))


def _built_in_keys(identity: Identity) -> Iterator[pa.Array]:
    yield as_text(identity.column("symbol"))
    yield as_text(identity.human)
    yield as_text(identity.column("entrez").astype("Int64"))
    yield as_text(
        ENSEMBL_PREFIX[identity.species] + identity.column("ensembl").astype("Int64").astype("str").str.zfill(11)
    )


def _way_out() -> str:
    annotate = for_reader(python=" (ep.pp.annotate)", terminal=" (--annotation)")
    return (
        f"For probes, add the platform's annotation{annotate}; for another organism, give a GMT file of its own genes."
    )


def _no_match(sets: GeneSets, genes: pd.DataFrame, n_found: int, names: pa.Array) -> InputError:
    return InputError(
        f"The study has {n_found:,} of the {counted(len(names), 'gene')} of {sets.name}, too few to test any set. The "
        f"sets name genes such as {listing(names[:3].to_pylist())}, and the study such as {listing(genes.index[:3])}. "
        + _way_out()
    )
