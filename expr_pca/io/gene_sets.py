"""Read gene sets: the built-in ones, a GMT file, or lists in memory."""

import os
from collections.abc import Iterable, Mapping
from typing import Any

from expr_pca.io import files, grid
from expr_pca.io.cells import as_text
from expr_pca.messages import InputError
from expr_pca.study.gene_sets import HALLMARK, GeneSets, hallmark

#: "hallmark", the path of a GMT file, or the genes of each set by its name.
type SetSource = str | os.PathLike[str] | Mapping[str, Iterable[Any]] | GeneSets


def read_gene_sets(source: SetSource) -> GeneSets:
    if isinstance(source, GeneSets):
        return source
    if isinstance(source, Mapping):
        sets = GeneSets("the given sets", {str(name): _genes(name, genes) for name, genes in source.items()})
    elif not isinstance(source, str | os.PathLike):
        raise InputError(
            f'Gene sets are "{HALLMARK}", a GMT file or a dict of gene lists; not a {type(source).__name__}.'
        )
    elif os.fspath(source).lower() == HALLMARK:
        return hallmark()
    elif not os.path.isfile(os.path.expanduser(source)):  # noqa: PTH111, PTH113 (Path raises on a long name)
        raise InputError(f'There is no GMT file {os.fspath(source)[:300]!r}. The built-in sets are "{HALLMARK}".')
    else:
        path = files.existing(source, "GMT file")
        with files.open_text(path) as stream:
            sets = GeneSets.from_gmt(path.name, grid.lines(stream, grid.Place(str(path))))
    if not any(sets.sets.values()):
        raise InputError(f"There are no genes in {sets.name}.")
    return sets


def _genes(name: object, genes: Any) -> list[str]:
    if isinstance(genes, str) or not isinstance(genes, Iterable):
        raise InputError(f"The set {name!r} must be a list of genes, not {genes!r}.")
    listed = genes.tolist() if hasattr(genes, "tolist") else list(genes)
    try:
        "".join(listed)  # the quickest way to see that all are text
    except TypeError:
        return list(map(as_text, listed))
    return listed
