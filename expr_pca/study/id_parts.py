"""Parts of the sample ids, as columns: 'LCS-039A' has `id_1` 'LCS', `id_2` '039' and `id_3` 'A'."""

import re
from collections.abc import Iterable, Sequence

from anndata import AnnData

from expr_pca.messages import InputError
from expr_pca.study.slots import say

_SEPARATORS = re.compile(r"[\W_]+")
#: A time or a dose, as in '24h'; a number with the letters before it, as in 'T2'; or letters alone.
_PIECE = re.compile(r"^\d+(?:hr?|min|[nu]M)$|[^\W\d_]*\d+|[^\W\d_]+")


def is_part_name(name: str) -> bool:
    return bool(re.fullmatch(r"id_[1-9]\d*", name))


def id_parts(ids: Sequence[str]) -> dict[str, list[str]]:
    """Each part's value in each id, by the part's name. Of ids of unequal length, the first parts and the last."""
    fields = [[field for field in _SEPARATORS.split(str(name)) if field] or [""] for name in ids]
    shortest = min(map(len, fields))
    places = [*range(shortest), *([-1] if max(map(len, fields)) > shortest else [])]
    parts: list[list[str]] = []
    for place in places:
        whole = [own[place] for own in fields]
        pieces = [_PIECE.findall(field) for field in whole]
        is_regular = len({len(own) for own in pieces}) == 1 and len(pieces[0]) > 1
        parts += map(list, zip(*pieces, strict=True)) if is_regular else [whole]
    return {f"id_{number}": values for number, values in enumerate(parts, start=1)}


def describe(name: str, adata: AnnData) -> str:
    """Which part a name stands for, by example."""
    return f"the {id_parts(list(adata.obs_names))[name][0]!r} in {adata.obs_names[0]!r}"


def add_named(adata: AnnData, names: Iterable[str]) -> None:
    """Give the sheet a column for each of these names that stands for a part of the ids. Its own columns come first."""
    wanted = [name for name in dict.fromkeys(names) if is_part_name(name) and name not in adata.obs]
    parts = id_parts(list(adata.obs_names)) if wanted else {}
    for name in wanted:
        if name not in parts:
            there = ", ".join(f"{part} ({values[0]!r})" for part, values in parts.items())
            raise InputError(f"The sample ids have no part {name!r}. The parts of {adata.obs_names[0]!r} are {there}.")
        adata.obs[name] = parts[name]
        say(adata, f"Column {name!r} is taken from the sample ids: {describe(name, adata)}.")
