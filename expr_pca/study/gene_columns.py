"""Find what a study's own annotation says of its genes, under whatever names its columns have."""

from collections.abc import Hashable, Sequence

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

# The names that files give each kind of column, without case or punctuation, the surest first.
SYMBOL_COLUMNS = (
    *("symbol", "genesymbol", "genesymbols", "hgncsymbol", "mgisymbol", "genename", "externalgenename", "featurename"),
    *("ilmngene", "gene", "name", "description"),
)
ENSEMBL_COLUMNS = ("ensembl", "ensemblid", "ensemblgeneid", "ensemblgene", "ensgene", "geneid", "geneids", "gene")
ENTREZ_COLUMNS = ("entrez", "entrezid", "entrezgeneid", "entrezgene", "ncbigeneid", "geneid", "gene")
LENGTH_COLUMNS = ("length", "genelength", "exonlength", "transcriptlength", "effectivelength")
CHROMOSOME_COLUMNS = ("chromosome", "chr", "chrom", "chromosomename", "seqnames")
BIOTYPE_COLUMNS = ("biotype", "genebiotype", "genetype")

#: What separates the genes of a probe that has several.
SEVERAL = " /// "
#: A column of names or descriptions holds symbols only if its cells are, as a rule, no longer than this.
_LONGEST_SYMBOL = 14
_BLANKS = ["", "-", "--", "---"]


def columns_named(genes: pd.DataFrame, names: Sequence[str]) -> list[Hashable]:
    plain = {"".join(filter(str.isalnum, str(name).lower())): name for name in reversed(genes.columns)}
    return [plain[name] for name in names if name in plain]


def as_text(values: pd.Series | pd.Index) -> pa.Array:
    """As Arrow's strings, which are searched quickly. What is missing stays so."""
    if isinstance(values.dtype, pd.CategoricalDtype):
        codes = np.asarray(values.array.codes)
        return as_text(values.dtype.categories).take(pa.array(codes, mask=codes < 0))
    array = pa.array(values.array if values.dtype == "str" else values.astype("str").array, pa.large_string())
    return array.combine_chunks() if isinstance(array, pa.ChunkedArray) else array


def given_symbols(genes: pd.DataFrame) -> pd.Series | None:
    """The annotation's own symbols, if it has any."""
    for name in columns_named(genes, SYMBOL_COLUMNS):
        names = tidy_names(genes[name])
        if names.notna().any() and ("symbol" in str(name).lower() or _look_like_symbols(names.dropna())):
            return names
    return None


def tidy_names(column: pd.Series) -> pd.Series:
    """A column of gene names as text: missing where it is blank, and with no name twice in a cell."""
    if pd.api.types.is_float_dtype(column) and (column.dropna() % 1 == 0).all():  # Entrez ids with gaps
        column = column.astype("Int64")
    text = as_text(column)
    text = pc.if_else(pc.is_in(text, pa.array(_BLANKS, text.type)), None, text)
    cells = pd.Series(pd.array(text, dtype="str"), column.index, name=column.name)
    several = pc.indices_nonzero(pc.match_substring(text, "///")).to_numpy()
    if len(several):
        lists = (dict.fromkeys(map(str.strip, cell.split("///"))) for cell in cells.iloc[several])
        cells.iloc[several] = [SEVERAL.join(name for name in names if name not in _BLANKS) or None for names in lists]
    return cells


def _look_like_symbols(names: pd.Series) -> bool:
    """Short words that mostly differ, as descriptions, numbers and a column of 'na' are not."""
    sample = [name.partition(SEVERAL)[0] for name in names.iloc[:: len(names) // 200 + 1].tolist()]
    words = {name for name in sample if len(name) <= _LONGEST_SYMBOL and " " not in name and not name.isdigit()}
    return 4 * len(words) > len(sample)
