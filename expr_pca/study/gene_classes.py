"""The classes of genes that follow how a sample was prepared, and the genes' lengths."""

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from expr_pca.core.types import Floats, Mask
from expr_pca.study.gene_columns import CHROMOSOME_COLUMNS, LENGTH_COLUMNS, as_text, columns_named
from expr_pca.study.genes import gene_labels
from expr_pca.study.identity import Identity, identify

#: By today's and older symbols.
_SYMBOLS = {
    "mitochondrial": r"MT[-:].+",
    "ribosomal": r"RP[LS]\d+[ABXY]?\d?|RPLP[012]|RPSA",
    "haemoglobin": r"HB[ABDEGMQZ]\d?|HB[AB]-[A-Z]\w{0,2}",
    # Those made at replication have no poly(A) tail, so they follow how the RNA was selected.
    "histone": r"H1[-F][1-5]|H(2A|2B|3|4)C\d+|HIST\dH\w+",
}
_MITOCHONDRION = r"(chr)?(M|MT|Mito\w*)|NC_012920\.1|NC_005089\.1"
#: NCBI's names for the mitochondrion's 13 proteins. Some are also older names of other genes, so most must be there.
_NCBI_NAMES, _MOST_OF_THEM = r"ND[1-6]|ND4L|COX[123]|ATP[68]|CYTB", 8


def gene_classes(genes: pd.DataFrame, identity: Identity | None) -> dict[str, Mask]:
    """The members of each class that the study has any of."""
    own = as_text(gene_labels(genes))
    names = own if identity is None else pc.coalesce(as_text(identity.column("symbol")), own)
    classes = {name: _matches(names, pattern) for name, pattern in _SYMBOLS.items()}
    if (is_ncbi := _matches(own, _NCBI_NAMES)).sum() >= _MOST_OF_THEM:
        classes["mitochondrial"] |= is_ncbi
    for column in columns_named(genes, CHROMOSOME_COLUMNS)[:1]:
        classes["mitochondrial"] |= _matches(as_text(genes[column]), _MITOCHONDRION)
    return {name: members for name, members in classes.items() if members.any()}


def _matches(names: pa.Array, pattern: str) -> Mask:
    """In any case. Of a list, as in 'HBA1 /// HBA2' or featureCounts' 'MT;MT', the first name counts."""
    found = pc.match_substring_regex(names, f"^({pattern})($|[ |;])", ignore_case=True)
    return found.fill_null(False).to_numpy(zero_copy_only=False)


def log_lengths(genes: pd.DataFrame, identity: Identity | None) -> Floats | None:
    """The log2 of each gene's length, NaN where it is unknown: by the annotation, or else by the built-in table.

    The table has the median length of a gene's transcripts, many of which are fragments. Its geometric mean with the
    gene's span follows the length of the whole exons better than either does.
    """
    built_in = None if identity is None else identity.numbers("length")
    for column in columns_named(genes, LENGTH_COLUMNS):
        given = pd.to_numeric(genes[column], errors="coerce").to_numpy(dtype=float, na_value=np.nan)
        is_built_in = built_in is not None and np.mean(given == built_in) > np.mean(np.isfinite(given)) / 2
        if not is_built_in and (given > 0).any():
            return np.log2(np.where(given > 0, given, np.nan))
    return None if identity is None else np.log2(identity.numbers("length") * identity.numbers("span")) / 2


def length_features(genes: pd.DataFrame) -> Floats:
    """Genes × all that is known of their lengths, as log2; there may be no column."""
    identity = identify(genes)
    known = [log_lengths(genes, identity)]
    if identity is not None:
        known += [np.log2(identity.numbers(name)) for name in ("length", "span")]
    return np.array([values for values in known if values is not None]).reshape(-1, len(genes)).T
