"""A folder with a file for each sample, from HTSeq, STAR, featureCounts, RSEM, Salmon, kallisto or StringTie."""

import os
import re
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from itertools import islice
from pathlib import Path

import numpy as np
import pandas as pd

from expr_pca.core.types import Floats
from expr_pca.io import files, grid, values
from expr_pca.io.cells import MISSING, Spelling, is_number
from expr_pca.io.checks import SUMMARY_ROWS
from expr_pca.io.formats.transcripts import gene_counts, genes_in_names, genes_of
from expr_pca.io.layout import Layout, is_annotation_name, is_text, spelling_of
from expr_pca.io.parsed import Parsed, Request, TableSource
from expr_pca.messages import InputError, counted, listing, option

#: By tool: the columns of ids, of counts and, for transcripts, of abundance and effective length.
_COLUMNS = {
    "Salmon": ["Name", "NumReads", "TPM", "EffectiveLength"],
    "kallisto": ["target_id", "est_counts", "tpm", "eff_length"],
    "RSEM isoforms": ["transcript_id", "expected_count", "TPM", "effective_length"],
    "RSEM": ["gene_id", "expected_count"],
    "StringTie": ["Gene ID", "TPM"],
    "STAR": ["gene_id", "unstranded", "stranded_first", "stranded_second"],  # as the GDC hands them out
}
_BIOTYPES = "featureCounts by biotype"
_STRANDS = ["unstranded", "forward", "reverse"]
#: The share of the reads on one strand from which a library counts as stranded.
_STRANDED = 0.8
_DEPTH = 3
_NOT_DATA = re.compile(
    r"^bs_abundance_\d+\.tsv|\.(bam|bai|cram|sam|f(ast)?q|fa(sta)?|gtf|gff3?|h5|html|json|log|pdf|png|bw|summary)(\.gz)?$"
)
_TOOL_SUFFIX = re.compile(
    r"([._-]?(ReadsPerGene|quant|gene[._]?abund(ances?)?|abundance|(genes|isoforms)\.results)|[._-](htseq|featureCounts|counts?|genes)"
    r"|\.rna_seq\.augmented_star_gene|\.(out|tab|sf|txt|tsv|csv|gz|bz2|xz|zst))+$",
    re.IGNORECASE,
)


@dataclass(frozen=True)
class _File:
    path: Path
    tool: str
    layout: Layout
    delimiter: str


def tool_of(path: Path) -> str | None:
    """The tool that wrote a file, if it is one that never holds more than one sample."""
    found = _recognised(path, ".", n_rows=20)
    return found.tool if found and found.tool not in ("featureCounts", _BIOTYPES, "count table") else None


def _recognised(path: Path, decimal: str | None, n_rows: int | None = None) -> _File | None:
    place, delimiter = grid.Place(str(path)), grid.delimiter_of(path)
    top, *body = grid.from_header(grid.top(islice(grid.text_rows(path, delimiter), n_rows)), place)
    first = grid.full_header(top.cells, body)
    if not body or not 2 <= len(first) <= 12:
        return None

    def file(tool: str, ids: int, numbers: list[int], *, header: bool) -> _File:
        names, rows = (first, body) if header else ([str(i + 1) for i in range(len(first))], [top, *body])
        cells = [cell for row in rows for i, cell in enumerate(row.cells) if i in numbers]
        is_as_written = delimiter == "\t" and tool in _COLUMNS and not any("," in cell for cell in cells)
        spelling = Spelling() if is_as_written else spelling_of(cells, place, delimiter, decimal)
        return _File(path, tool, Layout(names, rows[0].line, ids, [], numbers, spelling, []), delimiter)

    for tool, columns in _COLUMNS.items():
        if set(columns) <= set(first) and (tool != "StringTie" or "Coverage" in first):
            return file(tool, first.index(columns[0]), [first.index(name) for name in columns[1:]], header=True)
    if first[0] == "N_unmapped" and len(first) == 4:
        return file("STAR", 0, [1, 2, 3], header=False)
    # An id, any attributes that were asked for, and a count.
    columns_below = [[cell for row in body for cell in row.cells[i : i + 1]] for i in range(len(first))]
    are_text = [is_text(cells) or not any(cells) for cells in columns_below]
    if first[:2] == ["Geneid", "Chr"] and "Length" in first[:-1]:
        extra = range(first.index("Length") + 1, len(first) - 1)
        is_alone = [name for name in first if name.endswith((".bam", ".sam"))] == first[-1:]
        if is_alone or all(are_text[i] or is_annotation_name(first[i]) for i in extra):
            tool = _BIOTYPES if "protein_coding" in columns_below[0] else "featureCounts"
            return file(tool, 0, [len(first) - 1], header=True)
    elif all(are_text[1:-1]) and not are_text[-1]:
        has_header = not is_number(first[-1]) and first[-1] not in MISSING
        return file("count table" if has_header else "HTSeq", 0, [len(first) - 1], header=has_header)
    return None


def read_folder(
    folder: Path, request: Request, read_table: Callable[[TableSource, Request, str], pd.DataFrame]
) -> Parsed:
    found = _sample_files(folder, request)
    tool, names = found[0].tool, _sample_names(folder, [file.path for file in found])
    request.paths.extend(file.path for file in found)
    request.notes.append(f"Read {counted(len(found), 'file')} of {tool} output, as samples {listing(names, 3)}.")
    ids, table = _stacked(found, folder)
    x, var = table[0], pd.DataFrame(index=ids)
    if tool == "STAR":
        x = table[_strand(table[:, :, ~ids.isin(SUMMARY_ROWS)], names, request)]
    elif len(table) == 3:
        if request.tx2gene is not None:
            genes = genes_of(ids, read_table(request.tx2gene, request, "transcript-to-gene table"), request.notes)
            x, var = gene_counts(table, genes, request.notes)
        else:
            var = genes_in_names(ids)
            request.notes.append(f"The rows are transcripts. To sum them to genes, give {option('tx2gene')}.")
    elif tool == "StringTie":
        request.notes.append("StringTie gives no counts, so its TPM are used, summed where it lists a gene twice.")
    kind = None if tool in ("count table", "StringTie") else "counts"
    return Parsed(tool, x.copy() if len(table) > 1 else x, pd.DataFrame(index=names), var, oriented=True, values=kind)


def _candidates(folder: Path) -> Iterator[Path]:
    for root, subfolders, names in os.walk(folder, followlinks=True):
        is_deep = len(Path(root).relative_to(folder).parts) >= _DEPTH
        subfolders[:] = [] if is_deep else [name for name in subfolders if not name.startswith(".")]
        if "pc_scores.tsv" not in names:  # our own results
            paths = (Path(root, name) for name in names if not name.startswith(".") and not _NOT_DATA.search(name))
            yield from filter(Path.is_file, paths)


def _sample_files(folder: Path, request: Request) -> list[_File]:
    """The files of the one tool whose output the folder holds."""
    by_tool: dict[str, list[_File]] = {}
    others: dict[Path, str] = {}
    for path in sorted(_candidates(folder), key=_natural):
        try:
            found = _recognised(path, request.decimal)
        except InputError as error:  # an error only if it should have been a sample's file, below
            found, others[path] = None, str(error)
        if found is None:
            others.setdefault(path, f"{path} is empty or is not in their format.")
        else:
            by_tool.setdefault(found.tool, []).append(found)
    if "RSEM" in by_tool:
        by_tool.pop("RSEM" if request.tx2gene is not None and "RSEM isoforms" in by_tool else "RSEM isoforms", None)
    # A pipeline leaves these beside its counts, and its logs and sheets can have the shape of a plain table.
    for lesser in (_BIOTYPES, "count table", "HTSeq", "StringTie"):
        rivals = {tool: len(found) for tool, found in by_tool.items() if tool != lesser}
        is_outdone = any(
            n >= len(by_tool.get(lesser, [])) or (n > 1 and tool in _COLUMNS) for tool, n in rivals.items()
        )
        if lesser in by_tool and is_outdone and (lesser != "HTSeq" or set(rivals) != {"StringTie"}):
            others |= {file.path: f"{file.path} is in another format." for file in by_tool.pop(lesser)}
    if len(by_tool) != 1:
        holds = f"the output of several tools ({listing(by_tool)})" if by_tool else "no samples' files that are known"
        raise InputError(
            f"{folder} holds {holds}. Give a folder with a file for each sample from one of HTSeq, STAR, "
            "featureCounts, RSEM, Salmon, kallisto and StringTie; or give the matrix file itself."
        )
    (found_files,) = by_tool.values()
    # Salmon writes quant.genes.sf beside quant.sf, and the same columns in both.
    paths = {file.path for file in found_files}
    found_files = [
        f for f in found_files if f.path.name != "quant.genes.sf" or f.path.with_name("quant.sf") not in paths
    ]
    _check_none_lost(folder, found_files, others)
    return found_files


def _natural(path: Path) -> list[object]:
    return [part.zfill(20) if part.isdigit() else part for part in re.split(r"(\d+)", str(path))]


def _check_none_lost(folder: Path, found: list[_File], others: dict[Path, str]) -> None:
    """A file that is named like the samples' files must not be passed over because it is empty or damaged."""
    endings = {_ending(file.path) for file in found}
    stems = {re.sub(r"\d", "", file.path.name) for file in found}
    for path, problem in others.items():
        is_telling = _ending(path) in endings and re.search("reads|quant|abund|results|htseq|count|sf", _ending(path))
        if (
            is_telling
            or re.sub(r"\d", "", path.name) in stems
            or (_ending(path) in endings and not path.stat().st_size)
        ):
            raise InputError(f"{problem} It is named like the {found[0].tool} files in {folder}: replace or remove it.")


def _ending(path: Path) -> str:
    ending = _TOOL_SUFFIX.search(path.name)
    return ending[0].lower() if ending else path.suffix


def _sample_names(folder: Path, paths: list[Path]) -> list[str]:
    """From the files' names or, where those are all alike, from the level of folders in which they differ."""
    stems = [_TOOL_SUFFIX.sub("", path.name) for path in paths]
    parents = [(folder.resolve().name, *path.relative_to(folder).parts[:-1]) for path in paths]
    for names in (stems, *([parts[max(-up, -len(parts))] for parts in parents] for up in range(1, _DEPTH + 1))):
        if all(names) and len(set(names)) == len(names):
            return names
    names = ["/".join(filter(None, (*parts[1:], stem))) for parts, stem in zip(parents, stems, strict=True)]
    if repeated := [name for name, n in Counter(names).items() if n > 1]:
        clashing = [path for path, name in zip(paths, names, strict=True) if name == repeated[0]]
        raise InputError(f"{listing(clashing)} are files of one sample. Keep one of them in the folder.")
    return names


def _stacked(found: list[_File], folder: Path) -> tuple[pd.Index, Floats]:
    """The ids of the rows, and the numbers as columns of the files × samples × rows."""
    parsed = (values.read_text(file.path, file.layout, file.delimiter, file.tool, []) for file in found)
    if found[0].tool == "StringTie":
        parsed = (_by_gene(sample) for sample in parsed)
    first = next(parsed)
    ids = first.var.index
    files.check_fits(folder, first.x.nbytes * len(found))
    table = np.empty((len(first.x), len(found), len(ids)))
    table[:, 0] = first.x
    for i, (file, sample) in enumerate(zip(found[1:], parsed, strict=True), 1):
        theirs = sample.var.index
        if np.array_equal(theirs, ids):
            table[:, i] = sample.x
        elif len(theirs) == len(ids) and theirs.is_unique and ids.is_unique and theirs.isin(ids).all():
            table[:, i] = sample.x[:, theirs.get_indexer(ids)]
        else:
            raise InputError(
                f"{file.path} has {counted(len(theirs), 'row')} and {found[0].path} has {len(ids):,}; only one of them "
                f"has {listing(ids.symmetric_difference(theirs, sort=False), 3) or 'some of its repeats'}. One may be "
                "cut short, counted against another annotation, or no sample's file: replace it or move it away."
            )
    return ids, table


def _by_gene(sample: Parsed) -> Parsed:
    """StringTie lists a gene once for each stretch that its reads cover apart, which differs between samples."""
    sums = pd.DataFrame(sample.x.T, sample.var.index).groupby(level=0, sort=False).sum(min_count=1)
    return replace(sample, x=sums.to_numpy().T, var=sums[[]])


def _strand(table: Floats, names: list[str], request: Request) -> int:
    """Which of STAR's columns to take. A stranded library has nearly all its reads in one of the last two."""
    _, forward, reverse = table.sum(axis=2, where=np.isfinite(table))
    has_reads = forward + reverse > 0
    share = forward[has_reads] / (forward + reverse)[has_reads]
    verdicts = np.select([share >= _STRANDED, share <= 1 - _STRANDED], [1, 2], 0)
    if request.strand != "auto":
        chosen = _STRANDS.index(request.strand)
    elif len(set(verdicts)) > 1:
        samples = np.array(names)[has_reads]
        groups = "; ".join(f"{_STRANDS[v]}: {listing(samples[verdicts == v], 3)}" for v in sorted(set(verdicts)))
        raise InputError(
            f"The STAR files differ in strandedness ({groups}). Choose one column for all with {option('strand')} "
            '("unstranded" suits a mixture), and treat the library type as a batch.'
        )
    else:
        chosen = int(verdicts[0]) if len(verdicts) else 0
    evidence = f": {np.median(share):.0%} of the reads lie on their gene's own strand" if len(share) else ""
    request.notes.append(f"STAR's {_STRANDS[chosen]} counts (column {chosen + 2}) are used{evidence}.")
    return chosen
