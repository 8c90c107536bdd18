"""Give genes their symbols, and what else is known of them."""

import pandas as pd
from anndata import AnnData

from expr_pca.io.annotation_files import read_annotation
from expr_pca.io.inputs import short_names
from expr_pca.io.parsed import Request
from expr_pca.io.staging import FilePath
from expr_pca.study import slots
from expr_pca.study.annotation import add_built_in
from expr_pca.study.matrix import check_orientation


def annotate(adata: AnnData, source: FilePath | pd.DataFrame | None = None, *, copy: bool = False) -> AnnData | None:
    """Add each gene's symbol to `var`, and what else is known of it.

    Human and mouse genes are recognised from Ensembl ids (with or without versions), Entrez ids or symbols, in the
    index or in a column. Other genes are left as they are, unless `source` describes them.

    Parameters
    ----------
    source
        A table with a column of the gene ids; a GTF or GFF3; or GEO's GPL table, .annot or family SOFT file. Its
        columns replace those of the same name. The built-in table then adds what is still lacking.
    copy
        Return a changed copy and leave `adata` alone.

    Notes
    -----
    Writes `symbol`, `chromosome`, `biotype` and `length` to `var`, each unless `var` has it already. The built-in
    length is the median of the gene's transcripts; a GTF's is what its exons cover.
    """
    check_orientation(adata)
    request = Request()
    table = None if source is None else read_annotation(source, adata.var_names.tolist(), request)
    target = adata.copy() if copy else adata
    if table is not None:
        target.var = pd.concat(
            [pd.DataFrame(target.var).drop(columns=table.columns, errors="ignore"), table.set_axis(target.var_names)],
            axis=1,
        )
    for note in request.notes:
        for path, name in short_names(request.paths).items():
            note = note.replace(str(path), name)
        slots.say(target, note)
    add_built_in(target)
    return target if copy else None
