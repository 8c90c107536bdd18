"""Sum estimates for transcripts to counts of genes."""

import re

import numpy as np
import pandas as pd

from expr_pca.core.types import Floats
from expr_pca.io.annotation import unversioned
from expr_pca.io.cells import MISSING, as_texts
from expr_pca.messages import InputError, counted, listing


def genes_in_names(ids: pd.Index) -> pd.DataFrame:
    """GENCODE joins a transcript's id, its gene's id and more with bars: split off the id, the gene and its symbol."""
    if any(name.count("|") < 7 for name in ids):
        return pd.DataFrame(index=ids)
    fields = [name.split("|") for name in ids]
    genes = {"gene_id": [row[1] for row in fields], "gene_name": [row[5] for row in fields]}
    return pd.DataFrame(genes, index=[row[0] for row in fields], dtype=object)


def genes_of(ids: pd.Index, table: pd.DataFrame, notes: list[str]) -> pd.DataFrame:
    """The gene of each transcript (NaN if it has none), and then the table's further columns."""
    # The table may have no header, so its names count as a row; a real header matches no transcript.
    cells = pd.DataFrame({i: [name, *as_texts(table[name])] for i, name in enumerate(table)}, dtype=object)
    bare, keys = _bare(ids), {i: _bare(cells[i]) for i in cells}
    found = {i: bare.isin(keys[i]).sum() for i in cells}
    key = max(found, key=found.__getitem__)
    has_header = keys[key][0] not in bare and not any(char.isdigit() for char in keys[key][0])
    others = [i for i in cells if i != key and cells.at[0, i]]
    if not found[key] or not others:
        raise InputError(
            f"The transcript-to-gene table should have a column of the files' transcripts ({listing(ids, 3)}) and one "
            f"of their genes, but it begins {listing(cells.iloc[-1 if len(cells) < 2 else 1])}."
        )
    # The second column, as in tximport; but biomaRt lists a transcript's version and name beside its id.
    headings = {i: cells.at[0, i].lower() if has_header else "" for i in others}
    gene = min(others, key=lambda i: (bool(re.match("transcript|tx", headings[i])), i != 1))
    symbols = [i for i in others if i != gene and (re.search("gene.?name|symbol", headings[i]) or not has_header)][:1]
    column = repr(cells.at[0, gene]) if has_header else gene + 1
    notes.append(f"Genes are taken from column {column} of the transcript-to-gene table.")
    genes = cells[[gene, *symbols]].set_axis(["gene", "gene_name"][: 1 + len(symbols)], axis=1).set_axis(keys[key])
    genes = genes[genes.index.isin(bare) & (genes["gene"] != "")]
    pairs = genes["gene"][genes.index.duplicated(keep=False)].reset_index().drop_duplicates().iloc[:, 0]
    if pairs.duplicated().any():
        raise InputError(
            f"The transcript-to-gene table gives several genes for {listing(pairs[pairs.duplicated()].unique(), 3)}. "
            "Keep one row for each transcript."
        )
    genes = genes[~genes.index.duplicated()].reindex(bare)
    genes["gene"] = genes["gene"].mask(genes["gene"].isin(MISSING))
    if len(lost := ids[genes["gene"].isna().to_numpy()]):
        if 2 * len(lost) > len(ids):
            raise InputError(
                f"The transcript-to-gene table lacks {len(lost):,} of the {len(ids):,} transcripts, such as "
                f"{listing(lost, 3)}. Give the table of the annotation that the samples were quantified against."
            )
        notes.append(f"{counted(len(lost), 'transcript')} with no gene in the table left out: {listing(lost, 3)}.")
    return genes


def _bare(ids: pd.Index | pd.Series) -> pd.Index:
    return unversioned([name.partition("|")[0] if "|" in name else name for name in ids.tolist()])


def gene_counts(table: Floats, genes: pd.DataFrame, notes: list[str]) -> tuple[Floats, pd.DataFrame]:
    """Length-scaled counts (Soneson, Love and Robinson 2015; tximport's "lengthScaledTPM").

    `table` holds counts, abundances and effective lengths, each samples × transcripts. A gene's abundance times its
    length, averaged over the samples, is scaled to each sample's total count, so a switch of isoforms between samples
    does not pass for a change in expression.
    """
    from scipy.sparse import csr_array

    codes, names = pd.factorize(genes["gene"], sort=True)
    known = np.flatnonzero(codes >= 0)
    member = csr_array((np.ones(len(known)), (known, codes[known])), shape=(len(codes), len(names)))
    counts, abundance, length = table
    total = abundance @ member  # samples × genes
    expressed = total > 0
    weighted = np.divide((abundance * length) @ member, total, out=np.ones_like(total), where=expressed)
    # Where a gene is not expressed, its length is the geometric mean of its lengths in the other samples.
    typical = np.exp(np.log(np.maximum(weighted, 1e-300)).sum(axis=0) / np.maximum(expressed.sum(axis=0), 1))
    scaled = total * np.where(expressed, weighted, typical).mean(axis=0)
    sums = scaled.sum(axis=1, keepdims=True)
    scaled *= np.divide(counts[:, known].sum(axis=1, keepdims=True), sums, out=np.zeros_like(sums), where=sums > 0)
    notes.append(
        f"{counted(len(known), 'transcript')} summed to length-scaled counts of {counted(len(names), 'gene')}."
    )
    return scaled, genes.dropna(subset="gene").drop_duplicates("gene").set_index("gene").loc[names]
