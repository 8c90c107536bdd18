"""GTF and GFF3: a table of their genes, and one of their transcripts."""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from expr_pca.io import files
from expr_pca.messages import InputError

_FIELDS = ["chromosome", "source", "type", "start", "end", "score", "strand", "frame", "attributes"]
_FEATURE = re.compile(r"^[^#\t\n][^\t\n]*\t[^\t\n]*\t[^\t\n]+\t\d+\t\d+\t[^\t\n]*\t[-+.?]\t[012.]\t", re.MULTILINE)
_GTF_ATTRIBUTE = re.compile(r'[\t ;]gene_id +"?[^\s=]')
#: Parts of transcripts that say nothing more of a gene than its exons do.
_IGNORED = r"(?i)UTR|codon|intron|Selenocysteine|region|match|chromosome|scaffold"
# The attributes that may hold each fact, the surest first.
_SYMBOL = ("gene_name", "gene_symbol", "gene", "Name")
_BIOTYPE = ("gene_biotype", "gene_type", "biotype")


def is_gtf(start: str) -> bool:
    return start.startswith(("##gff-version", "#gtf-version")) or _FEATURE.search(start) is not None


def read_gtf(path: Path, start: str) -> dict[str, pd.DataFrame]:
    """Genes and transcripts, with their symbol, chromosome, biotype and the length that their exons cover."""
    genes, exons = _from_gtf(path) if _GTF_ATTRIBUTE.search(start) else _from_gff3(path)
    if genes.empty:
        raise InputError(f"{path} describes no genes. Give the annotation that the reads were counted with.")
    genes = genes.set_index("gene_id")
    genes["length"] = _covered(exons, "gene_id").reindex(genes.index).fillna(genes["end"] - genes["start"] + 1)
    genes = genes.drop(columns=["start", "end"]).dropna(axis=1, how="all").astype({"length": int}).reset_index()
    transcripts = exons[["transcript_id", "gene_id"]].dropna().drop_duplicates("transcript_id")
    transcripts = transcripts.merge(genes.drop(columns="length"), on="gene_id")
    transcripts["length"] = transcripts["transcript_id"].map(_covered(exons, "transcript_id"))
    return {"genes": genes, "transcripts": transcripts}


def _from_gtf(path: Path) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Every line names its gene, and some files have no lines but exons."""
    genes, exons = [], []
    for lines in _features(path):
        places = _places(lines).assign(gene_id=_attribute(lines, ["gene_id"], " "))
        first = np.flatnonzero(~places["gene_id"].duplicated() & places["gene_id"].notna())
        genes.append(_described(lines.take(first), places["gene_id"].iloc[first], " "))
        is_exon = pc.equal(lines["type"], "exon")
        transcript = _attribute(lines.filter(is_exon), ["transcript_id"], " ")
        exons.append(places[is_exon.to_numpy(zero_copy_only=False)].assign(transcript_id=transcript.array))
    return pd.concat(genes).drop_duplicates("gene_id"), pd.concat(exons, ignore_index=True)


def _from_gff3(path: Path) -> tuple[pd.DataFrame, pd.DataFrame]:
    """An exon names only its transcripts, and a transcript its gene."""
    genes, children = [], []
    for lines in _features(path):
        ids, parents = _attribute(lines, ["ID"], "="), _attribute(lines, ["Parent"], "=")
        kinds = lines["type"].to_pandas()
        top = np.flatnonzero(parents.isna() & ids.notna() & kinds.str.contains("gene"))
        genes.append(_described(lines.take(top), ids.iloc[top], "="))
        children.append(_places(lines).assign(id=ids, parent=parents, kind=kinds)[parents.notna()])
    found, parts = pd.concat(genes).drop_duplicates("gene_id"), pd.concat(children, ignore_index=True)
    exons = parts[parts["kind"] == "exon"]
    if exons["parent"].str.contains(",", regex=False).any():
        exons = exons.assign(parent=exons["parent"].str.split(",")).explode("parent", ignore_index=True)
    gene_of = parts[parts["kind"] != "exon"].dropna(subset="id").drop_duplicates("id").set_index("id")["parent"]
    gene = exons["parent"].map(gene_of)
    exons = exons.assign(
        gene_id=_unprefixed(gene.fillna(exons["parent"])),
        transcript_id=_unprefixed(exons["parent"].where(gene.notna())),
    )
    return found.assign(gene_id=_unprefixed(found["gene_id"])).drop_duplicates("gene_id"), exons


def _unprefixed(ids: pd.Series) -> pd.Series:
    """Ensembl writes `gene:ENSG...`, and NCBI `gene-TP53`."""
    return ids.astype("str").str.replace(r"^(gene|transcript|rna)[:-]", "", regex=True)


def _features(path: Path) -> Iterator[pa.RecordBatch]:
    """The file's lines, some megabytes at a time."""
    from pyarrow import csv

    def on_other_line(row: Any) -> str:  # comments, and the sequences that may follow a GFF3
        return "skip" if row.actual_columns == 1 or row.text.startswith("#") else "error"

    types = {"chromosome": pa.string(), "type": pa.string(), "start": pa.int64(), "end": pa.int64()}
    types["attributes"] = pa.string()
    with files.open_bytes(path) as stream, files.damaged(path, "GTF or GFF3", pa.ArrowInvalid):
        for lines in csv.open_csv(
            stream,
            csv.ReadOptions(column_names=_FIELDS, block_size=2**23, use_threads=False),
            csv.ParseOptions(delimiter="\t", quote_char=False, invalid_row_handler=on_other_line),
            csv.ConvertOptions(column_types=types, include_columns=list(types)),
        ):
            yield lines.filter(pc.invert(pc.match_substring_regex(lines["type"], _IGNORED)))


def _places(lines: pa.RecordBatch) -> pd.DataFrame:
    return lines.select(["chromosome", "start", "end"]).to_pandas()


def _attribute(lines: pa.RecordBatch, names: tuple[str, ...] | list[str], separator: str) -> pd.Series:
    patterns = (rf'(?:^|;) *{name}{separator} *"?(?P<value>[^";]+)' for name in names)
    found = (pc.struct_field(pc.extract_regex(lines["attributes"], pattern), "value") for pattern in patterns)
    return pc.coalesce(*found).to_pandas()


def _described(lines: pa.RecordBatch, ids: pd.Series, separator: str) -> pd.DataFrame:
    entrez = pc.struct_field(pc.extract_regex(lines["attributes"], r"GeneID:(?P<value>\d+)"), "value")
    facts = {
        "gene_id": ids.array,
        "symbol": _attribute(lines, _SYMBOL, separator),
        "entrez": entrez.to_pandas(),
        "biotype": _attribute(lines, _BIOTYPE, separator),
    }
    return pd.concat([pd.DataFrame(facts), _places(lines)], axis=1)


def _covered(exons: pd.DataFrame, by: str) -> pd.Series:
    """The bases in any exon of each gene or transcript, as featureCounts reports them."""
    exons = exons.dropna(subset=by)
    codes, names = pd.factorize(exons[by])
    places = pd.factorize(codes * len(exons) + pd.factorize(exons["chromosome"])[0])[0]
    # Laid end to end on one line, the exons of all genes are merged in one sweep.
    offsets = places * (int(exons["end"].max()) + 1 if len(exons) else 0)
    starts, ends = exons["start"].to_numpy() - 1 + offsets, exons["end"].to_numpy() + offsets
    order = np.argsort(starts)
    reached = np.maximum.accumulate(ends[order])
    gained = reached - np.maximum(starts[order], np.concatenate([[0], reached[:-1]])[: len(order)])
    return pd.Series(np.bincount(codes[order], gained, len(names)).astype(int), names)
