"""study.toml: the arguments of a `qc` run, as data. Its keys are the parameters of `ep.qc`."""

import difflib
import os
import tomllib
from collections.abc import Callable, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import tomli_w
from anndata import AnnData

from expr_pca.core.covariate import level_label
from expr_pca.messages import InputError, listing
from expr_pca.study.columns import names
from expr_pca.workflow.asked import names_in
from expr_pca.workflow.source import column_types

NAME = "study.toml"
_HEADER = "# Repeat this run with: expr-pca qc --config study.toml\n# Paths are relative to this file.\n\n"
_IN_MEMORY = "# Given in memory, and so to be given again: {}\n"


def _is_text(value: Any) -> bool:
    return isinstance(value, str)


def _are_texts(value: Any) -> bool:
    return _is_text(value) or (isinstance(value, list) and all(map(_is_text, value)))


def _are_contrasts(value: Any) -> bool:
    return isinstance(value, list) and all(_is_text(one) or (_are_texts(one) and len(one) == 3) for one in value)


def _is_table(value: Any) -> bool:
    return isinstance(value, dict) and all(type(item) in (str, int, float) for item in value.values())


#: What a key may hold, in words and as a test.
type _Kind = tuple[str, Callable[[Any], bool]]
_TEXT: _Kind = ("text in quotes", _is_text)
_TEXTS: _Kind = ('a list such as ["a", "b"]', _are_texts)
_FLAG: _Kind = ("true or false", lambda value: type(value) is bool)
_WHOLE: _Kind = ("a whole number", lambda value: type(value) is int)
_KEYS: dict[str, _Kind] = {
    **dict.fromkeys(["matrix", "annotation", "tx2gene"], _TEXT),
    **dict.fromkeys(["samples", "phenotype", "batch", "covariates", "exclude", "gene_sets"], _TEXTS),
    **dict.fromkeys(["block", "design", "sum_replicates", "correction", "values"], _TEXT),
    **dict.fromkeys(["genes", "sample_id", "layer", "select", "strand", "decimal"], _TEXT),
    **dict.fromkeys(["interaction", "scale", "quantile", "missing_as_zero", "rescale"], _FLAG),
    **dict.fromkeys(["n_top_genes", "seed"], _WHOLE),
    **dict.fromkeys(["reference", "types"], ('a table such as { column = "text" }', _is_table)),
    "contrasts": ('a list such as [["group", "KO", "WT"], "groupB - groupC"]', _are_contrasts),
    "correlation": ('"consensus" or a number', lambda value: value == "consensus" or type(value) in (int, float)),
    "n_comps": ('"all" or a whole number', lambda value: value == "all" or type(value) is int),
    "lazy": ("true or false", lambda value: value == "auto" or type(value) is bool),
}
#: The keys that name files. Of the gene sets, those that are built in do not.
_FILES = ("matrix", "samples", "annotation", "tx2gene", "gene_sets")
_BUILT_IN_SETS = ("hallmark", "none")


def read_config(path: str | os.PathLike[str]) -> dict[str, Any]:
    """The arguments that a study.toml holds, for `ep.qc(**arguments)`."""
    path = Path(path).expanduser()
    try:
        stored = tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}.") from error
    except ValueError as error:
        raise InputError(f"{path} is not a TOML file in UTF-8: {error}.") from error
    for key, value in stored.items():
        _check(path, key, value)
    for key in stored.keys() & _FILES:
        stored[key] = _with_files(key, stored[key], lambda name: path.parent / Path(name).expanduser())
    return {"source" if key == "matrix" else key: value for key, value in stored.items()}


def _check(path: Path, key: str, value: Any) -> None:
    if key not in _KEYS:
        close = difflib.get_close_matches(key.lower(), _KEYS, n=1)
        hint = f"Did you mean {close[0]!r}?" if close else f"Its keys are {listing(_KEYS, len(_KEYS))}."
        raise InputError(f"{path} has the unknown key {key!r}. {hint}")
    words, allows = _KEYS[key]
    if not allows(value):
        raise InputError(f"In {path}, {key!r} must be {words}, not {value!r}.")


def _with_files(key: str, value: Any, change: Callable[[Any], Any]) -> Any:
    if isinstance(value, list | tuple):
        return [_with_files(key, item, change) for item in value]
    return value if key == "gene_sets" and str(value).lower() in _BUILT_IN_SETS else change(value)


def anchored(arguments: Mapping[str, Any]) -> dict[str, Any]:
    """The arguments that were given, with absolute paths, and without the data that was given in memory."""

    def absolute(value: Any) -> Path | None:
        return Path(value).expanduser().absolute() if isinstance(value, str | os.PathLike) else None

    given = {"matrix" if key == "source" else key: value for key, value in arguments.items() if value is not None}
    return {key: _with_files(key, value, absolute) if key in _FILES else value for key, value in given.items()}


def as_text(arguments: Mapping[str, Any], adata: AnnData, folder: Path) -> str:
    """The study.toml for a folder, from `anchored` arguments. One that says the same is kept, with its comments."""
    in_memory = [key for key in _FILES if key in arguments and None in np.atleast_1d(arguments[key]).tolist()]
    stored = {key: _plain(arguments[key]) for key in _KEYS if key in arguments and key not in in_memory}
    for key in stored.keys() & _FILES:
        stored[key] = _with_files(key, stored[key], lambda path: _relative(path, folder))
    stored["types"] = _column_types(arguments, adata) | stored.get("types", {})
    stored = {key: value for key, value in stored.items() if value not in ([], {})}
    with suppress(OSError, ValueError):
        if tomllib.loads(earlier := (folder / NAME).read_text(encoding="utf-8")) == stored:
            return earlier
    return _HEADER + (_IN_MEMORY.format(", ".join(in_memory)) if in_memory else "") + tomli_w.dumps(stored)


def _plain(value: Any) -> Any:
    if isinstance(value, Mapping):
        return {str(key): level_label(item) for key, item in value.items()}
    if isinstance(value, list | tuple | set | np.ndarray | pd.Index | pd.Series):
        return [_plain(item) for item in value]
    return value.item() if isinstance(value, np.generic) else value


def _relative(path: Path, folder: Path) -> str:
    """The file keeps its own name even if it is a link, since results are labelled with it."""
    path = path.parent.resolve() / path.name
    if path.anchor != folder.resolve().anchor:  # another drive
        return path.as_posix()
    return path.relative_to(folder.resolve(), walk_up=True).as_posix()


def _column_types(arguments: Mapping[str, Any], adata: AnnData) -> dict[str, str]:
    """Of the named columns whose role leaves it open."""
    named = [*names(arguments.get("phenotype")), *names(arguments.get("covariates"))]
    if "design" in arguments:
        named += names_in(arguments["design"], adata.obs.columns)
    return {name: kind for name, kind in column_types(adata).items() if name in named}
